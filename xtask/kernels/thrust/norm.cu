#include "common.cuh"

__global__ void normalize_rows(float *rows, int width) {
  using Reduce = cub::BlockReduce<float, block>;
  __shared__ Reduce::TempStorage storage;
  __shared__ float scale;
  float *row = rows + blockIdx.x * width, own = 0;
  for (int i = threadIdx.x; i < width; i += block) own += row[i] * row[i];
  float sum = Reduce(storage).Sum(own);
  if (threadIdx.x == 0) scale = rsqrtf(sum / width + 1e-5f);
  __syncthreads();
  for (int i = threadIdx.x; i < width; i += block) row[i] *= scale;
}

void normalize(float *rows, int count, int width) { normalize_rows<<<count, block>>>(rows, width); }

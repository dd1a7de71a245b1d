#include "common.cuh"

__global__ void keep_positive(const float *in, float *out, int *kept, int count) {
  using Scan = cub::BlockScan<int, block>;
  __shared__ Scan::TempStorage storage;
  __shared__ int base;
  int index = blockIdx.x * block + threadIdx.x, offset, total;
  int keeps = index < count && in[index] > 0;
  Scan(storage).ExclusiveSum(keeps, offset, total);
  if (threadIdx.x == 0) base = atomicAdd(kept, total);
  __syncthreads();
  if (keeps) out[base + offset] = in[index];
}

void compact(const float *in, float *out, int *kept, int count) {
  keep_positive<<<blocks_for(count), block>>>(in, out, kept, count);
}

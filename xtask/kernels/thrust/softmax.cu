#include "common.cuh"

__global__ void softmax_of_warps(float *values) {
  using Reduce = cub::WarpReduce<float>;
  __shared__ Reduce::TempStorage storage[block / 32];
  float &value = values[blockIdx.x * block + threadIdx.x];
  float weight = __expf(value * 1);
  value = weight / __shfl_sync(~0u, Reduce(storage[threadIdx.x / 32]).Sum(weight), 0);
}

void softmax(float *values, int count) { softmax_of_warps<<<blocks_for(count), block>>>(values); }

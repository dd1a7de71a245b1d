// A second source, so that calls, variables and kernels cross a device link.
#include "other_source.cuh"

__device__ int other_counter = 100;
__constant__ int other_table[4] = {2, 3, 5, 7};

/// The first source has a variable of the same name.
static __device__ int private_value = 2000;

__device__ int other_scale(int value) { return value * other_table[value & 3] + private_value; }

__device__ int other_reverse(int value) {
  __shared__ int values[64];
  values[threadIdx.x] = value;
  __syncthreads();
  return values[63 - threadIdx.x];
}

__global__ void other_kernel(int* out) {
  out[threadIdx.x] = first_offset(threadIdx.x);
  atomicAdd(&other_counter, 1);
}

#pragma once

#include <cstdio>
#include <cuda_runtime.h>

constexpr int kBlock = 256;

inline int blocks_for(int n) { return (n + kBlock - 1) / kBlock; }

inline bool launched(const char *name) {
  cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) std::fprintf(stderr, "%s: %s\n", name, cudaGetErrorString(status));
  return status == cudaSuccess;
}

__device__ __forceinline__ int global_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class T> __device__ T warp_sum(T value) {
  for (int offset = 16; offset > 0; offset /= 2) value += __shfl_xor_sync(~0u, value, offset);
  return value;
}

template <class T> __device__ T block_sum(T value) {
  __shared__ T partial[32];
  value = warp_sum(value);
  __syncthreads();
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : T(0));
}

#include <check.h>
#include <reduce.cuh>

#include "sum.h"

template <class T> __global__ void add_up(T *total) {
  T sum = warp_sum(T(threadIdx.x));
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

template <class T, int Tile> T sum_of_tile() {
  T *total, result;
  CHECK(cudaMalloc(&total, sizeof(T)));
  CHECK(cudaMemset(total, 0, sizeof(T)));
  add_up<<<1, Tile>>>(total);
  CHECK(cudaMemcpy(&result, total, sizeof(T), cudaMemcpyDeviceToHost));
  CHECK(cudaFree(total));
  return result;
}

template TYPE sum_of_tile<TYPE, TILE>();

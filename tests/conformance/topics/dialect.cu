// What C++ leaves undefined, or what clang's headers do otherwise, and kernels for nvcc rely on.
#include <cmath>

#include "harness.cuh"

__device__ unsigned tickets;
__device__ float cells[64];
__device__ u64 published;

/// Only the first lane has a value before the shuffle.
__device__ unsigned tickets_taken_by_warps() {
  unsigned first;
  if (threadIdx.x % 32 == 0) first = atomicAdd(&tickets, 32);
  first = __shfl_sync(all_lanes, first, 0);
  __syncthreads();
  return atomicAdd(&tickets, first % 32);
}

/// Both pointers lead to the same cell.
__device__ __noinline__ float punned(float* cell, int* bits) {
  *cell = 1;
  *bits = 0x40000000;
  return *cell;
}

template <class Load>
__device__ u64 loaded_twice(Load load) {
  const u64 before = load(&published);
  __syncthreads();
  if (threadIdx.x == 0) published = before + 5;
  __syncthreads();
  return load(&published) - before;
}

template <class T>
__device__ T converted(float value) { return T(value); }

__global__ void dialect(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<int>();
  float* cell = cells + threadIdx.x;
  CASE(tickets_taken_by_warps());
  CASE(punned(cell, reinterpret_cast<int*>(cell)));
  CASE(loaded_twice([](const u64* address) { return __ldca(address); }));
  CASE(loaded_twice([](const u64* address) { return __ldcg(address); }));
  CASE(loaded_twice([](const u64* address) { return __ldcs(address); }));
  CASE(__ldcv(reinterpret_cast<const size_t*>(&published)));
  CASE(converted<int>(1e20f));
  CASE(converted<int>(-INFINITY));
  CASE(converted<unsigned>(-1.0f));
  CASE(i64(__reduce_add_sync(all_lanes, a % 8 - 8)));
  NEAR(ulps(2), pow(1e30f + b % 2, 2));
  NEAR(ulps(2), std::pow(1e30f + c % 2, 3));
  CASE(malloc(64 << 20) == nullptr);
}

void run_topic() { run("dialect", dialect, random_rows(64)); }

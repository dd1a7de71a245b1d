// What every example needs to check its own numbers.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define CHECK(call) check_status((call), #call, __FILE__, __LINE__)

inline void check_status(cudaError_t status, const char *call, const char *file, int line) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s:%d: %s failed: %s\n", file, line, call, cudaGetErrorString(status));
  std::exit(1);
}

// Says so if there is no GPU.
inline bool have_gpu(const char *program) {
  int count = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return true;
  std::printf("%s: no GPU is available (%s), so nothing was computed\n", program, cudaGetErrorString(status));
  return false;
}

// Prints the verdict on one number, and returns whether it is right.
inline bool expect(const char *what, double got, double wanted) {
  std::printf("%s: %.1f, %s\n", what, got, got == wanted ? "correct" : "WRONG");
  return got == wanted;
}

#pragma once

#include "check.h"

// Runs `kernel` on n threads that add to one total, and returns it.
static int total_of(void (*kernel)(int *), int n) {
  int *total, result = 0;
  CHECK(cudaMalloc(&total, sizeof(int)));
  CHECK(cudaMemset(total, 0, sizeof(int)));
  kernel<<<n, 1>>>(total);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(&result, total, sizeof(int), cudaMemcpyDeviceToHost));
  CHECK(cudaFree(total));
  return result;
}

#include "common.cuh"

float total(const float *values, int count, float *result) {
  size_t bytes = 0;
  void *scratch = nullptr;
  cub::DeviceReduce::Sum(scratch, bytes, values, result, count);
  cudaMalloc(&scratch, bytes);
  cub::DeviceReduce::Sum(scratch, bytes, values, result, count);
  float sum = 0;
  cudaMemcpy(&sum, result, sizeof sum, cudaMemcpyDeviceToHost);
  cudaFree(scratch);
  return sum;
}

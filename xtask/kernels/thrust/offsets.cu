#include "common.cuh"

void offsets(const int *lengths, int *starts, int count) {
  size_t bytes = 0;
  void *scratch = nullptr;
  cub::DeviceScan::ExclusiveSum(scratch, bytes, lengths, starts, count);
  cudaMalloc(&scratch, bytes);
  cub::DeviceScan::ExclusiveSum(scratch, bytes, lengths, starts, count);
  cudaFree(scratch);
}

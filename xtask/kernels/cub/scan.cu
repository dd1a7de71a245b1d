#include <cub/device/device_scan.cuh>

cudaError_t prefix_sum(void *scratch, size_t &bytes, const int *in, int *out, int n) {
  return cub::DeviceScan::ExclusiveSum(scratch, bytes, in, out, n);
}

#include <cuda.h>

#include "check.h"
#include "kernels.h"

int main() {
  std::printf("embedded: the fatbin has %zu bytes\n", sizeof kernels_scale);
  if (!have_gpu("embedded")) return 0;
#ifdef HAVE_DRIVER
  int *value, result = 14;
  CHECK(cudaMalloc(&value, sizeof(int)));
  CHECK(cudaMemcpy(value, &result, sizeof(int), cudaMemcpyHostToDevice));
  CUmodule module;
  CUfunction scale;
  void *arguments[] = {&value};
  if (cuModuleLoadData(&module, kernels_scale) || cuModuleGetFunction(&scale, module, "scale") ||
      cuLaunchKernel(scale, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr)) {
    std::fprintf(stderr, "embedded: the driver refused the fatbin\n");
    return 1;
  }
  CHECK(cudaMemcpy(&result, value, sizeof(int), cudaMemcpyDeviceToHost));
  return expect("embedded: 14 times the factor", result, 14 * FACTOR) ? 0 : 1;
#else
  std::fprintf(stderr, "embedded: this program was built without the driver's library\n");
  return 1;
#endif
}

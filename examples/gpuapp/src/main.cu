#include <cublas_v2.h>

#include "check.h"
#include "ramp.cuh"

__global__ void fill(float *values, int limit) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = ramp(i, limit);
}

int main() {
  if (!have_gpu("gpuapp")) return 0;
  const int n = 1024, limit = 100;
  float *values, dot = 0;
  CHECK(cudaMalloc(&values, n * sizeof(float)));
  fill<<<n / 256, 256>>>(values, limit);
  CHECK(cudaGetLastError());

  cublasHandle_t blas;
  if (cublasCreate(&blas) != CUBLAS_STATUS_SUCCESS || cublasSdot(blas, n, values, 1, values, 1, &dot) != CUBLAS_STATUS_SUCCESS) {
    std::fprintf(stderr, "gpuapp: cuBLAS failed\n");
    return 1;
  }
  cublasDestroy(blas);

  double wanted = 0;
  for (int i = 0; i < n; i++) wanted += i < limit ? i * i : limit * limit;
  return expect("gpuapp: the ramp's dot product with itself", dot, wanted) ? 0 : 1;
}

#include <cublas_v2.h>

extern __device__ float element(int i);

static __global__ void fill(float *values) { values[blockIdx.x] = element(blockIdx.x); }

extern "C" int gpu_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

// The length of the vector (4, 3, 4, 3, ...) with n elements, or -1 if CUDA fails.
extern "C" float vector_length(int n) {
  float *values, length = -1;
  cublasHandle_t blas;
  if (cudaMalloc(&values, n * sizeof(float)) != cudaSuccess) return length;
  fill<<<n, 1>>>(values);
  if (cudaGetLastError() == cudaSuccess && cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS) {
    cublasSnrm2(blas, n, values, 1, &length);
    cublasDestroy(blas);
  }
  cudaFree(values);
  return length;
}

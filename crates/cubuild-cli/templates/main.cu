#include <cstdio>
#include <cuda_runtime.h>

__global__ void square(int *values, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = i * i;
}

int main() {
  int devices = 0;
  cudaError_t status = cudaGetDeviceCount(&devices);
  if (status != cudaSuccess || devices == 0) {
    std::printf("No GPU is available (%s), so the kernel did not run.\n", cudaGetErrorString(status));
    return 0;
  }

  const int count = 1000;
  int *values = nullptr, last = 0;
  status = cudaMalloc(&values, count * sizeof(int));
  if (status == cudaSuccess) {
    square<<<(count + 255) / 256, 256>>>(values, count);
    status = cudaGetLastError();
  }
  if (status == cudaSuccess) status = cudaMemcpy(&last, values + count - 1, sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(values);
  if (status != cudaSuccess) {
    std::printf("CUDA failed: %s\n", cudaGetErrorString(status));
    return 1;
  }
  std::printf("The GPU says that %d squared is %d.\n", count - 1, last);
  return last == (count - 1) * (count - 1) ? 0 : 1;
}

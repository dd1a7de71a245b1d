#include <vector>

#include "check.h"

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

int main() {
  if (!have_gpu("saxpy")) return 0;
  const int n = 1 << 16;
  const size_t bytes = n * sizeof(float);
  std::vector<float> values(n);
  for (int i = 0; i < n; i++) values[i] = i;

  float *x, *y;
  CHECK(cudaMalloc(&x, bytes));
  CHECK(cudaMalloc(&y, bytes));
  CHECK(cudaMemcpy(x, values.data(), bytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(y, values.data(), bytes, cudaMemcpyHostToDevice));
  saxpy<<<n / 256, 256>>>(n, 2.0f, x, y);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(values.data(), y, bytes, cudaMemcpyDeviceToHost));

  int right = 0;
  for (int i = 0; i < n; i++) right += values[i] == 3.0f * i;
  return expect("saxpy: elements that equal 3i", right, n) ? 0 : 1;
}

#include "common.cuh"

template <int Tile> __global__ void matmul(const float *a, const float *b, float *c, int n) {
  __shared__ float left[Tile][Tile], right[Tile][Tile];
  int row = blockIdx.y * Tile + threadIdx.y, column = blockIdx.x * Tile + threadIdx.x;
  float sum = 0;
  for (int base = 0; base < n; base += Tile) {
    left[threadIdx.y][threadIdx.x] = a[row * n + base + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(base + threadIdx.y) * n + column];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < Tile; k++) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void transpose(const float *in, float *out, int n) {
  __shared__ float tile[32][33];
  for (int y = threadIdx.y; y < 32; y += 8) tile[y][threadIdx.x] = in[(blockIdx.y * 32 + y) * n + blockIdx.x * 32 + threadIdx.x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8) out[(blockIdx.x * 32 + y) * n + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][y];
}

bool run_matmul(const float *a, float *b, float *c, int n) {
  transpose<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(a, b, n);
  if (n % 32 == 0) matmul<32><<<dim3(n / 32, n / 32), dim3(32, 32)>>>(a, b, c, n);
  else matmul<16><<<dim3(n / 16, n / 16), dim3(16, 16)>>>(a, b, c, n);
  return launched("matmul");
}

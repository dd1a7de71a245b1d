// Times two kernels and a plain loop, and prints the best seconds of each. A wrong result fails it.
#include <algorithm>
#include <chrono>
#include <cstdio>

constexpr int kElements = 16 << 20;
constexpr int kSide = 512, kTile = 16;

__global__ void saxpy(int count, float factor, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = factor * x[i] + y[i];
}

__attribute__((noinline)) void plain_saxpy(int count, float factor, const float* x, float* y) {
  for (int i = 0; i < count; i++) y[i] = factor * x[i] + y[i];
}

__global__ void product(const float* a, const float* b, float* c, int side) {
  __shared__ float left[kTile][kTile], right[kTile][kTile];
  int row = blockIdx.y * kTile + threadIdx.y, column = blockIdx.x * kTile + threadIdx.x;
  float sum = 0;
  for (int start = 0; start < side; start += kTile) {
    left[threadIdx.y][threadIdx.x] = a[row * side + start + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * side + column];
    __syncthreads();
    for (int k = 0; k < kTile; k++) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[row * side + column] = sum;
}

constexpr int kRounds = 5;

template <typename Work>
void measure(const char* name, Work work) {
  double best = 1e9;
  for (int round = 0; round < kRounds; round++) {
    auto start = std::chrono::steady_clock::now();
    work();
    cudaDeviceSynchronize();
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::printf("%s %f\n", name, best);
}

int main() {
  float *x, *y, *c;
  for (float** array : {&x, &y, &c}) cudaMallocManaged(array, kElements * sizeof(float));
  std::fill_n(x, kElements, 1.0f);
  std::fill_n(y, kElements, 0.0f);
  measure("loop", [&] { plain_saxpy(kElements, 2, x, y); });
  measure("saxpy", [&] { saxpy<<<kElements / 256, 256>>>(kElements, 2, x, y); });
  dim3 grid(kSide / kTile, kSide / kTile), block(kTile, kTile);
  measure("product", [&] { product<<<grid, block>>>(x, y, c, kSide); });
  const float each = 2 * 2 * kRounds;
  bool is_right = std::all_of(y, y + kElements, [&](float value) { return value == each; }) &&
                  std::all_of(c, c + kSide * kSide, [&](float value) { return value == each * kSide; });
  return is_right ? 0 : 1;
}

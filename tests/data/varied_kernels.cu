// Kernels that differ in registers, spills, stack, shared memory, barriers and launch bounds.
// On a GPU, the program prints the runtime's occupancy of each: its symbol, the block's size, the
// dynamic shared memory, and the blocks on a multiprocessor.
#include <cstdio>

__constant__ float table[100];

template <class T, int N> __device__ __forceinline__ void juggle(T *p) {
  T a[N];
#pragma unroll
  for (int i = 0; i < N; i++) a[i] = p[i * threadIdx.x];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < N; i++) p[i] = a[i] * a[N - 1 - i] + a[i * 7 % N];
}

template <class T, int N> __global__ void registers(T *p) { juggle<T, N>(p); }

template <class T, int N, int Threads> __global__ void __launch_bounds__(Threads) bounded(T *p) { juggle<T, N>(p); }

template <int Floats> __global__ void shared(float *p, int n) {
  __shared__ float tile[Floats];
  tile[threadIdx.x % Floats] = p[0] + table[n];
  __syncthreads();
  p[1] = tile[n];
}

template <int Barrier> __global__ void barriers(float *p) {
  p[threadIdx.x] = 1;
  asm volatile("bar.sync %0;" ::"n"(Barrier));
  p[0] = p[1];
}

__device__ __noinline__ float pick(const float *p, int n) {
  float a[20];
  for (int i = 0; i < 20; i++) a[i] = p[i];
  return a[n % 20];
}

__global__ void stack(float *p, int n) { p[0] = pick(p, n); }

extern "C" __global__ void dynamic(float *p) {
  extern __shared__ float tile[];
  p[0] = tile[3];
}

namespace {
__global__ void nothing() {}
}  // namespace

int main() {
  const void *kernels[] = {
      (void *)registers<float, 8>,       (void *)registers<float, 30>,      (void *)registers<float, 45>,
      (void *)registers<float, 70>,      (void *)registers<float, 100>,     (void *)registers<double, 80>,
      (void *)registers<double, 150>,    (void *)bounded<float, 90, 1024>,  (void *)bounded<double, 60, 1024>,
      (void *)bounded<float, 20, 128>,   (void *)shared<3>,                 (void *)shared<1000>,
      (void *)shared<1800>,              (void *)shared<5000>,              (void *)shared<12288>,
      (void *)barriers<1>,               (void *)barriers<3>,               (void *)barriers<15>,
      (void *)stack,                     (void *)dynamic,                   (void *)nothing,
  };
  for (const void *kernel : kernels) {
    const char *name;
    if (cudaFuncGetName(&name, kernel) != cudaSuccess) return 77;
    for (int bytes : {0, 7000, 100000}) {
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
      for (int size : {32, 100, 256, 640, 1024}) {
        int blocks = -1;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, size, bytes);
        std::printf("%s %d %d %d\n", name, size, bytes, blocks);
      }
    }
  }
}

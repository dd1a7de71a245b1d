#include "common.cuh"

template <class T> __global__ void sum(const T *__restrict__ in, int n, T *total) {
  T own = 0;
  for (int i = global_thread(); i < n; i += gridDim.x * blockDim.x) own += in[i];
  own = block_sum(own);
  if (threadIdx.x == 0) atomicAdd(total, own);
}

__global__ void histogram(const unsigned char *in, int n, unsigned *bins) {
  __shared__ unsigned local[kBlock];
  local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = global_thread(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&local[in[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}

bool run_sums(const float *f, const double *d, const int *i, int n, float *ft, double *dt, int *it) {
  sum<<<128, kBlock>>>(f, n, ft);
  sum<<<128, kBlock>>>(d, n, dt);
  sum<<<128, kBlock>>>(i, n, it);
  return launched("sums");
}

bool run_histogram(const unsigned char *in, int n, unsigned *bins) {
  histogram<<<128, kBlock>>>(in, n, bins);
  return launched("histogram");
}

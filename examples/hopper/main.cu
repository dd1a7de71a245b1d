#include "check.h"

extern __device__ int twice(int x);
void count_warpgroup(int *total);

__global__ void add_twice(int *total) { atomicAdd(total, twice(threadIdx.x)); }

static int take(int *total) {
  int value = 0;
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(&value, total, sizeof(int), cudaMemcpyDeviceToHost));
  CHECK(cudaMemset(total, 0, sizeof(int)));
  return value;
}

int main() {
  if (!have_gpu("hopper")) return 0;
  int *total;
  CHECK(cudaMalloc(&total, sizeof(int)));
  take(total);
  add_twice<<<1, 100>>>(total);
  bool right = expect("hopper: twice the numbers below 100", take(total), 9900);

#ifndef CUBUILD_OMITTED_WARPGROUP
  int major = 0;
  CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major == 9) {
    count_warpgroup(total);
    right &= expect("hopper: the threads of a warpgroup", take(total), 128);
  }
#endif
  return right ? 0 : 1;
}

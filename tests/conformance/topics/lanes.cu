// Which lanes are together, and what is the same in all of them.
#include "harness.cuh"

__global__ void rounds(Sheet sheet, int count) {
  const int key = threadIdx.x % 4;
  unsigned in_round = 0, in_inner_round = 0;
  for (int round = 0; round < count; ++round) {
    if (key == round) in_round = __activemask();
  }
  __syncwarp();
  for (int outer = 0; outer < count / 2; ++outer) {
    for (int inner = 0; inner < count / 2; ++inner) {
      if (key == 2 * outer + inner) in_inner_round = __activemask();
    }
  }
  __syncwarp();
  CASE(in_round);
  CASE(in_inner_round);
}

__global__ void local_addresses(Sheet sheet) {
  volatile int own = threadIdx.x;
  const u64 address = reinterpret_cast<u64>(&own);
  const u64 first = __shfl_sync(all_lanes, address, 0);
  CASE(first == address);
  CASE(*reinterpret_cast<volatile int*>(first));
}

/// The values of absent lanes are taken, and dropped.
__global__ void partial_warp(Sheet sheet) {
  const unsigned lanes = (1u << blockDim.x) - 1;
  int sum = threadIdx.x + 1;
  for (unsigned step = 16; step > 0; step /= 2) {
    const int other = __shfl_down_sync(lanes, sum, step);
    if (threadIdx.x + step < blockDim.x) sum += other;
  }
  CASE(sum);
}

__device__ __noinline__ void leave_if(bool leaves) {
  if (leaves) asm volatile("exit;");
}

__global__ void early_exit(Sheet sheet) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  CASE(threadIdx.x);
  leave_if(threadIdx.x >= 8);
  atomicAdd(&count, 1);
  __syncwarp(0xff);
  assert(count == 8);
}

void run_topic() {
  run("rounds", rounds, random_rows(32), 4);
  run("local addresses", local_addresses, random_rows(32));
  run("partial warp", partial_warp, random_rows(20));
  run("early exit", early_exit, random_rows(32));
}

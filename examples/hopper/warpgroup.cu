// wgmma exists on sm_90a and nowhere else.
static __global__ void count(int *total) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  atomicAdd(total, 1);
}

void count_warpgroup(int *total) { count<<<1, 128>>>(total); }

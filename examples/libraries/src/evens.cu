#include "evens.h"

#include "total.cuh"

static __global__ void add_if_even(int *total) { atomicAdd(total, blockIdx.x % 2 == 0); }

int count_evens(int n) { return total_of(add_if_even, n); }

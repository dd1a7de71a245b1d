#include "squares.h"

#include "total.cuh"

extern __device__ int square(int x);

static __global__ void add_square(int *total) { atomicAdd(total, square(blockIdx.x)); }

int sum_of_squares(int n) { return total_of(add_square, n); }

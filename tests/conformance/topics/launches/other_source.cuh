// What the second source of the launches topic defines, for the first to use.
#pragma once

extern __device__ int other_counter;
extern __constant__ int other_table[4];

__device__ int other_scale(int value);
/// Has a barrier and shared memory of its own. The block must have 64 threads.
__device__ int other_reverse(int value);
__global__ void other_kernel(int* out);

/// Defined in the first source, and called from the second.
__device__ int first_offset(int value);

#pragma once

// The sum of `value` over a warp. Only the warp's first thread gets all of it.
template <class T> __device__ T warp_sum(T value) {
#if REDUCE_UNROLL
#pragma unroll
#else
#pragma unroll 1
#endif
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down_sync(~0u, value, distance);
  return value;
}

#include "ramp.cuh"

#include <algorithm>

// std::min is a constexpr host function, which --expt-relaxed-constexpr lets device code call.
__device__ float ramp(int i, int limit) { return static_cast<float>(std::min(i, limit)); }

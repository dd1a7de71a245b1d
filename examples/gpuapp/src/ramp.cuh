#pragma once

// i, but no more than limit.
__device__ float ramp(int i, int limit);

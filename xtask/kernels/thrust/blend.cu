#include "common.cuh"

struct Blend {
  float share;
  __device__ float operator()(float a, float b) const { return share * a + (1 - share) * b; }
};

void blend(float *a, float *b, int count, float share) {
  thrust::device_ptr<float> first(a), second(b);
  thrust::transform(thrust::device, first, first + count, second, first, Blend{share});
}

#include "common.cuh"

__constant__ float weights[7][7];

__global__ void convolve(const float *in, float *out, int width, int height) {
  int x = global_thread(), y = blockIdx.y;
  if (x >= width) return;
  float sum = 0;
  for (int dy = -3; dy <= 3; dy++)
    for (int dx = -3; dx <= 3; dx++)
      sum += weights[dy + 3][dx + 3] * in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
  out[y * width + x] = sum;
}

__global__ void diffuse(const double *in, double *out, int n, double rate) {
  int x = global_thread() + 1, y = blockIdx.y + 1, z = blockIdx.z + 1, at = (z * n + y) * n + x;
  if (x < n - 1) out[at] = in[at] + rate * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n] - 6 * in[at]);
}

bool run_stencils(const float *image, float *blurred, const double *heat, double *next, int n) {
  convolve<<<dim3(blocks_for(n), n), kBlock>>>(image, blurred, n, n);
  diffuse<<<dim3(blocks_for(n), n - 2, n - 2), kBlock>>>(heat, next, n, 0.1);
  return launched("stencils");
}

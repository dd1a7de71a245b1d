#include "common.cuh"

__global__ void accelerate(const float4 *bodies, float3 *velocities, int n, float step) {
  __shared__ float4 tile[kBlock];
  float4 own = bodies[global_thread()];
  float3 pull = {0, 0, 0};
  for (int base = 0; base < n; base += kBlock) {
    tile[threadIdx.x] = bodies[base + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < kBlock; j++) {
      float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
      float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-4f), force = tile[j].w * inverse * inverse * inverse;
      pull = {pull.x + dx * force, pull.y + dy * force, pull.z + dz * force};
    }
    __syncthreads();
  }
  float3 &velocity = velocities[global_thread()];
  velocity = {velocity.x + step * pull.x, velocity.y + step * pull.y, velocity.z + step * pull.z};
}

__global__ void advance(float4 *bodies, const float3 *velocities, float step) {
  float4 &body = bodies[global_thread()];
  float3 velocity = velocities[global_thread()];
  body = {body.x + step * velocity.x, body.y + step * velocity.y, body.z + step * velocity.z, body.w};
}

bool run_nbody(float4 *bodies, float3 *velocities, int n) {
  accelerate<<<n / kBlock, kBlock>>>(bodies, velocities, n, 0.01f);
  advance<<<n / kBlock, kBlock>>>(bodies, velocities, 0.01f);
  return launched("nbody");
}

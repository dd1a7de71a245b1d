#pragma once

#include <cuda_fp16.h>

// Attention with a running softmax, unrolled over the head's dimension.
template <class T, int Dim, int Tile, bool Causal>
__global__ void attention(const T *q, const T *k, const T *v, T *out, int length) {
  __shared__ float keys[Tile][Dim], values[Tile][Dim];
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float query[Dim], result[Dim] = {}, largest = -1e30f, total = 0;
#pragma unroll
  for (int d = 0; d < Dim; d++) query[d] = q[row * Dim + d];
  for (int base = 0; base < length; base += Tile) {
    for (int i = threadIdx.x; i < Tile * Dim; i += blockDim.x) {
      keys[i / Dim][i % Dim] = k[base * Dim + i];
      values[i / Dim][i % Dim] = v[base * Dim + i];
    }
    __syncthreads();
#pragma unroll
    for (int j = 0; j < Tile; j++) {
      if (Causal && base + j > row) continue;
      float score = 0;
#pragma unroll
      for (int d = 0; d < Dim; d++) score += query[d] * keys[j][d];
      float next = fmaxf(largest, score), shrink = __expf(largest - next), weight = __expf(score - next);
      largest = next, total = total * shrink + weight;
#pragma unroll
      for (int d = 0; d < Dim; d++) result[d] = result[d] * shrink + weight * values[j][d];
    }
    __syncthreads();
  }
#pragma unroll
  for (int d = 0; d < Dim; d++) out[row * Dim + d] = result[d] / total;
}

template <class T, int... Dims> void attend(const T *q, const T *k, const T *v, T *out, int length, int dim, bool causal) {
  ((dim == Dims ? (causal ? attention<T, Dims, 4, true> : attention<T, Dims, 4, false>)<<<length / 64, 64>>>(q, k, v, out, length) : void()), ...);
}

#pragma once

#include <utility>

#include "api.h"

// A product of packed weights and floats. Each thread has a tile of Rows by Columns in registers.
template <int Bits, int Rows, int Columns> __global__ void __launch_bounds__(128) quantized(Problem p) {
  constexpr int packed = 32 / Bits;
  __shared__ float inputs[Columns][packed];
  int row = (blockIdx.x * blockDim.x + threadIdx.x) * Rows, column = blockIdx.y * Columns, words = p.depth / packed;
  float sums[Rows][Columns] = {};
  for (int word = 0; word < words; word++) {
    for (int i = threadIdx.x; i < Columns * packed; i += blockDim.x)
      inputs[i / packed][i % packed] = p.inputs[(column + i / packed) * p.depth + word * packed + i % packed];
    __syncthreads();
#pragma unroll
    for (int r = 0; r < Rows; r++) {
      std::uint32_t bits = p.weights[(row + r) * words + word];
      float scale = p.scales[(row + r) * words + word];
#pragma unroll
      for (int k = 0; k < packed; k++) {
        float weight = scale * (int(bits >> k * Bits & (1 << Bits) - 1) - (1 << Bits - 1));
#pragma unroll
        for (int c = 0; c < Columns; c++) sums[r][c] += weight * inputs[c][k];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int r = 0; r < Rows; r++)
#pragma unroll
    for (int c = 0; c < Columns; c++)
      if (row + r < p.rows && column + c < p.columns) p.outputs[(column + c) * p.rows + row + r] = sums[r][c];
}

// There is one kernel for each width of a batch, as in libraries for language models.
template <int Bits, int... Steps> void multiply(const Problem &p, std::integer_sequence<int, Steps...>) {
  void (*kernels[])(Problem) = {quantized<Bits, 4, 2 * (Steps + 1)>...};
  int step = min(p.columns / 2, int(sizeof...(Steps))) - 1;
  kernels[step]<<<dim3(p.rows / 512, p.columns / (2 * step + 2)), 128>>>(p);
}

#pragma once

#include <cstdint>

// What the library offers. Every source includes this.
struct Problem {
  const std::uint32_t *weights;
  const float *scales, *inputs;
  float *outputs;
  int rows, columns, depth;
};

void multiply_2_bits(const Problem &problem);
void multiply_4_bits(const Problem &problem);

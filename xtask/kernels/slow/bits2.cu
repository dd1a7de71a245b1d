#include "quantized.cuh"

void multiply_2_bits(const Problem &problem) { multiply<2>(problem, std::make_integer_sequence<int, 16>()); }

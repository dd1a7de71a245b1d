#include "quantized.cuh"

void multiply_4_bits(const Problem &problem) { multiply<4>(problem, std::make_integer_sequence<int, 16>()); }

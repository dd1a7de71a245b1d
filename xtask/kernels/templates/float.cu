#include "attention.cuh"

template void attend<float, 16, 32, 64>(const float *, const float *, const float *, float *, int, int, bool);

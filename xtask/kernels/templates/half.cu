#include "attention.cuh"

template void attend<__half, 16, 32, 64>(const __half *, const __half *, const __half *, __half *, int, int, bool);

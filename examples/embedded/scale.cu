extern "C" __global__ void scale(int *value) { *value *= FACTOR; }

// Host code reads a managed variable without a call, so this file compiles at once.

#include "check.h"

__managed__ int total;

__global__ void read_total(int* result) { *result = total; }

void use_managed(int* result) {
    total = 3;
    read_total<<<1, 1>>>(result);
    expect(result, 3);
}

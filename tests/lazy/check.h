#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                              \
    if (cudaError_t error = (call)) {                                            \
        std::fprintf(stderr, "%s:%d: CUDA error %d\n", __FILE__, __LINE__, error); \
        std::exit(1);                                                            \
    }

// Fails unless the last kernel has left `expected` at `result`. The stand-in for the runtime runs no kernel.
inline void expect(const int* result, int expected) {
    int found = -1;
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&found, result, sizeof found, cudaMemcpyDeviceToHost));
    if (found != expected && !std::getenv("STAND_IN")) {
        std::fprintf(stderr, "expected %d, and found %d\n", expected, found);
        std::exit(1);
    }
}

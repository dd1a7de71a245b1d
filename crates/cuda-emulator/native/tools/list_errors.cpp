// Prints the errors of the toolkit's own runtime, with their names and descriptions.
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <string.h>

int main() {
  for (int code = cudaSuccess; code <= cudaErrorUnknown; code++) {
    const char* name = cudaGetErrorName(static_cast<cudaError_t>(code));
    if (strncmp(name, "cuda", 4) != 0) continue;
    printf("{%d, \"%s\", R\"(%s)\"},\n", code, name,
           cudaGetErrorString(static_cast<cudaError_t>(code)));
  }
}

// What the parts of the driver API share. Most of its functions are the runtime's under another name,
// and its errors have the same numbers.
#pragma once

#include <cuda.h>

#include "../api/api.h"

// Defines a function under exactly this name, whatever the toolkit's header declares or renames.
#define DRIVER(name, ...)                                     \
  EXPORTED cudaError_t driver_##name(__VA_ARGS__) asm(#name); \
  cudaError_t driver_##name(__VA_ARGS__)

namespace emulator {

// Does the body of a function that needs a current context.
cudaError_t in_context(Body body);

inline void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

}  // namespace emulator

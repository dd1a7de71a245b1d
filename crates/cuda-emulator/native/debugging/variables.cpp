// This file alone is compiled with debug information, which is how a debugger knows `threadIdx`.
#include "../runtime/context.h"

__thread emulator::Index threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

#define EXPORT_VARIABLE(name) [[gnu::alias(#name)]] extern __thread Index cubuild_##name

extern "C" {
__thread Context cubuild_context;
EXPORT_VARIABLE(threadIdx);
EXPORT_VARIABLE(blockIdx);
EXPORT_VARIABLE(blockDim);
EXPORT_VARIABLE(gridDim);
}

}  // namespace emulator

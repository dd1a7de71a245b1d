// The thread-local variables that translated code reads. A debugger knows four of them by CUDA's names.
#pragma once

#include <cuda_runtime_api.h>

#include "../common/records.h"

#define KERNEL_VARIABLE \
  [[gnu::visibility("default"), gnu::tls_model("initial-exec")]] extern __thread

KERNEL_VARIABLE uint3 threadIdx asm("cubuild_threadIdx");
KERNEL_VARIABLE uint3 blockIdx asm("cubuild_blockIdx");
KERNEL_VARIABLE uint3 blockDim asm("cubuild_blockDim");
KERNEL_VARIABLE uint3 gridDim asm("cubuild_gridDim");
KERNEL_VARIABLE emulator::Context cubuild_context;

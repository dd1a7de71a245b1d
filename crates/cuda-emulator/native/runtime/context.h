// The thread-local variables that translated code reads.
#pragma once

#include <cuda_runtime_api.h>

#include "../common/records.h"

// A debugger finds these by CUDA's names. Translated code has them as `cubuild_threadIdx` and so on.
[[gnu::tls_model("initial-exec")]] extern __thread uint3 threadIdx, blockIdx, blockDim, gridDim;

[[gnu::visibility("default"), gnu::tls_model("initial-exec")]]
extern __thread emulator::Context cubuild_context;

// The thread-local variables that translated code reads.
#pragma once

#include "../common/interface.h"

// A debugger finds these by CUDA's names. Translated code has them as `cubuild_threadIdx` and so on.
[[gnu::tls_model("initial-exec")]] extern __thread emulator::Index threadIdx, blockIdx, blockDim,
    gridDim;

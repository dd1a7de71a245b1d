// The handler of segmentation faults, by which host code's uses of device memory are seen.
#pragma once

#include <ucontext.h>

#include "report.h"

namespace emulator {

// Puts the handler before any that the program has set. What is not the emulator's goes on to that one.
void take_signals();

// The calls that the interrupted code is in.
HostCalls calls_at(const ucontext_t& context);

}  // namespace emulator

// A kernel whose threads never wait needs no switches between them. A block of it is a plain loop.
#pragma once

#include "runtime_calls.h"

namespace emulator {

// Whether a translated kernel, and all that it can call, leaves the runtime's record of a thread alone.
bool can_be_loop(const llvm::Function& kernel);

// Repeats the call of a kernel for each thread of the block.
void repeat_for_each_thread(RuntimeCalls& runtime, llvm::CallInst& call);

}  // namespace emulator

// The steps that turn a module for the GPU into one for the CPU, in the order in which they run.
#pragma once

#include "runtime_calls.h"

namespace emulator {

// Gives LLVM's own arithmetic the results that it has on a GPU.
void match_gpu_arithmetic(llvm::Module& module);

// Replaces inline PTX, the GPU's intrinsics and the functions that its driver provides.
void lower_gpu_calls(RuntimeCalls& runtime);

// Lets other threads run where one may be waiting for them.
void add_scheduling_points(RuntimeCalls& runtime);

// Checks addresses, targets of indirect calls, and the depth of the stack.
void add_access_checks(RuntimeCalls& runtime);

// A `__shared__` variable, and the word that holds its place in the window.
struct SharedVariable {
  std::string name;
  llvm::GlobalVariable* offset;
  uint32_t size;
  uint32_t alignment;
};

// Moves shared variables into the block's window, and all other variables into ordinary memory.
std::vector<SharedVariable> flatten_address_spaces(RuntimeCalls& runtime);

}  // namespace emulator

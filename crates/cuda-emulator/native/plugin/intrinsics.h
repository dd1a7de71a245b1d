// What LLVM's intrinsics for NVIDIA's GPUs mean, said in PTX. So each operation is implemented once.
#pragma once

#include <llvm/IR/Instructions.h>

#include <string>

namespace emulator {

// The PTX for a call of `llvm.nvvm.*`. Its results and then its arguments are `$0`, `$1` and so on.
// It is empty for an intrinsic that has no translation.
std::string ptx_of_intrinsic(const llvm::CallInst& call);

}  // namespace emulator

// Translating a piece of PTX into LLVM instructions for the CPU.
#pragma once

#include <string>

#include "ptx_syntax.h"
#include "runtime_calls.h"

namespace emulator {

// A load with this metadata may be a thread's way to wait for another, but it is not `volatile` in
// the source. So the threads of a warp need not take it in step.
constexpr char kPollsOnly[] = "cubuild.polls_only";

// How the operands of a call are named in its PTX.
struct Binding {
  // For each argument, the number of its operand. The results have the first numbers.
  std::vector<unsigned> operand_numbers;
  // For each argument, whether it is an immediate, which has a sign.
  std::vector<bool> is_immediate;
};

// The types of the values that a call gives.
llvm::SmallVector<llvm::Type*> result_types(const llvm::CallInst& call);

// Replaces `call` by the translation of `program`. If a part of that is not implemented, the call
// stays, and the part is returned. `operands` is the function's room for the runtime's operands.
std::string lower_ptx(RuntimeCalls& runtime, llvm::CallInst& call, const ptx::Program& program,
                      const Binding& binding, llvm::Value* operands, uint32_t order);

}  // namespace emulator

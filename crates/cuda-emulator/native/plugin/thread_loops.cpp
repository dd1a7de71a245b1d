#include "thread_loops.h"

#include <llvm/IR/InstIterator.h>

#include "../common/records.h"

namespace emulator {
namespace {

using namespace llvm;

// The runtime's functions that know a thread only by `threadIdx`.
constexpr StringRef kHarmlessFunctions[] = {"cubuild_check_access", "cubuild_stack_overflow",
                                            "cubuild_unsupported", "cubuild_assertfail",
                                            "cubuild_vprintf"};

constexpr uint64_t kIndexBytes = 3 * sizeof(uint32_t);

}  // namespace

bool can_be_loop(const Function& kernel) {
  SmallSetVector<const Function*, 16> reached;
  reached.insert(&kernel);
  for (size_t next = 0; next < reached.size(); next++) {
    for (const llvm::Instruction& instruction : instructions(reached[next])) {
      const auto* call = dyn_cast<CallBase>(&instruction);
      if (!call) continue;
      const Function* callee = call->getCalledFunction();
      if (!callee) return false;
      if (callee->isIntrinsic() || is_contained(kHarmlessFunctions, callee->getName())) continue;
      if (callee->isDeclaration() || callee->isInterposable()) return false;
      reached.insert(callee);
    }
  }
  return true;
}

void repeat_for_each_thread(RuntimeCalls& runtime, CallInst& call) {
  BasicBlock* before = call.getParent();
  BasicBlock* body = before->splitBasicBlock(&call);
  BasicBlock* after = body->splitBasicBlock(call.getNextNode());
  Builder builder(before->getTerminator());
  llvm::Type* pointer = builder.getPtrTy();
  Value* first = runtime.load(builder, "context", offsetof(Context, indices), pointer);
  Value* end = runtime.load(builder, "context", offsetof(Context, indices_end), pointer);

  builder.SetInsertPoint(&call);
  PHINode* index = builder.CreatePHI(pointer, 2);
  builder
      .CreateMemCpy(runtime.variable(builder, "threadIdx"), Align(4), index, Align(4), kIndexBytes)
      ->setNoSanitizeMetadata();
  body->getTerminator()->eraseFromParent();
  builder.SetInsertPoint(body);
  Value* following = builder.CreatePtrAdd(index, builder.getInt64(kIndexBytes));
  builder.CreateCondBr(builder.CreateICmpEQ(following, end), after, body);
  index->addIncoming(first, before);
  index->addIncoming(following, body);
}

}  // namespace emulator

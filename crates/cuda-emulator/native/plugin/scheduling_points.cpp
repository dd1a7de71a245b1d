// The threads of a block take turns on one core. So one that waits in a loop for another must give
// up its turn, and the runtime is told of each access that such a loop can be built on.
#include <llvm/Analysis/ValueTracking.h>

#include "passes.h"
#include "ptx_lowering.h"

namespace emulator {
namespace {

using namespace llvm;

// The address that an access reads, if another thread's write can be awaited there.
Value* polled_address(llvm::Instruction& access) {
  if (auto* update = dyn_cast<AtomicRMWInst>(&access)) return update->getPointerOperand();
  if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&access)) return exchange->getPointerOperand();
  auto* load = dyn_cast<LoadInst>(&access);
  return load && !load->isSimple() ? load->getPointerOperand() : nullptr;
}

// A 64-bit value that changes when the one that was read does, nearly always.
Value* fingerprint(Builder& builder, llvm::Instruction& access) {
  Value* value = isa<AtomicCmpXchgInst>(access) ? builder.CreateExtractValue(&access, 0) : &access;
  if (value->getType()->isAggregateType()) return builder.getInt64(0);
  const unsigned bits = access.getDataLayout().getTypeSizeInBits(value->getType());
  value = builder.CreateBitOrPointerCast(value, builder.getIntNTy(bits));
  if (bits > 64) value = builder.CreateXor(value, builder.CreateLShr(value, 64));
  return builder.CreateZExtOrTrunc(value, builder.getInt64Ty());
}

// Older code lets the threads of a warp exchange values through `volatile` memory with no barrier.
// It works if they all make one such access before any makes the next.
bool keeps_warp_in_step(const llvm::Instruction& access) {
  const Value* address = getLoadStorePointerOperand(&access);
  return address && access.isVolatile() && !access.getMetadata(kPollsOnly) &&
         !isa<AllocaInst>(getUnderlyingObject(address));
}

}  // namespace

void add_scheduling_points(RuntimeCalls& runtime) {
  for (llvm::Instruction* access : all_of_kind<llvm::Instruction>(runtime.module())) {
    // Scopes such as the block's have no meaning on a CPU.
    if (access->isAtomic() && getAtomicSyncScopeID(access) != SyncScope::SingleThread) {
      setAtomicSyncScopeID(access, SyncScope::System);
    }
    Value* address = polled_address(*access);
    const bool polls =
        address && !access->use_empty() && !isa<AllocaInst>(getUnderlyingObject(address));
    const bool is_in_step = keeps_warp_in_step(*access);
    // A loop may also wait with a fence and a plain load.
    const bool is_fence =
        isa<FenceInst>(access) && getAtomicSyncScopeID(access) == SyncScope::System;
    if (!polls && !is_in_step && !is_fence) continue;
    Builder builder(access->getNextNode());
    builder.SetCurrentDebugLocation(access->getDebugLoc());
    if (polls) {
      runtime.call(
          builder, "poll",
          {runtime.place(*access), builder.CreateAddrSpaceCast(address, builder.getPtrTy()),
           fingerprint(builder, *access), builder.getInt32(is_in_step)});
    } else {
      runtime.call(builder, "yield", {});
    }
  }
}

}  // namespace emulator

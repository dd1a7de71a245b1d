// A CPU reads host memory and misaligned values without complaint, so a kernel that would fail on a
// GPU could pass here. These checks prevent that. The usual case costs two tests.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "../common/records.h"
#include "passes.h"

namespace emulator {
namespace {

using namespace llvm;

bool is_dynamic_shared(const Value& object) {
  const auto* variable = dyn_cast<GlobalVariable>(&object);
  return variable && variable->getAddressSpace() == kSharedSpace && variable->isDeclaration();
}

// Whether an address is computed from a variable or a parameter, which the device can always reach.
bool is_in_known_object(const Value* address) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(address, objects, nullptr, /*MaxLookup=*/0);
  return all_of(objects, [](const Value* object) {
    const auto* parameter = dyn_cast<Argument>(object);
    if (is_dynamic_shared(*object)) return false;
    return isa<AllocaInst, GlobalVariable>(object) || (parameter && parameter->hasByValAttr());
  });
}

// LLVM's own analysis stops at a cast between address spaces, which every shared variable is behind.
Align known_alignment(Value* address, const DataLayout& layout) {
  if (auto* cast = dyn_cast<AddrSpaceCastOperator>(address)) {
    return known_alignment(cast->getPointerOperand(), layout);
  }
  auto* element = dyn_cast<GEPOperator>(address);
  const unsigned bits = layout.getIndexTypeSizeInBits(address->getType());
  SmallMapVector<Value*, APInt, 4> scaled_indices;
  APInt constant(bits, 0);
  if (!element || !element->collectOffset(layout, bits, scaled_indices, constant)) {
    return getKnownAlignment(address, layout);
  }
  unsigned zeros =
      std::min(Log2(known_alignment(element->getPointerOperand(), layout)), constant.countr_zero());
  for (const auto& [index, scale] : scaled_indices) {
    const unsigned of_index = computeKnownBits(index, layout).countMinTrailingZeros();
    zeros = std::min(zeros, of_index + scale.countr_zero());
  }
  return Align(uint64_t{1} << zeros);
}

class AccessChecks {
 public:
  explicit AccessChecks(RuntimeCalls& runtime) : runtime_(runtime) {}

  void check(llvm::Instruction& instruction) {
    if (instruction.hasMetadata(LLVMContext::MD_nosanitize)) return;
    if (auto* load = dyn_cast<LoadInst>(&instruction)) {
      check_address(*load, 0, size_of(*load), load->getAlign(), false);
    } else if (auto* store = dyn_cast<StoreInst>(&instruction)) {
      check_address(*store, 1, size_of(*store->getValueOperand()), store->getAlign(), true);
    } else if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
      check_address(*update, 0, size_of(*update), update->getAlign(), true);
    } else if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
      check_address(*exchange, 0, size_of(*exchange->getNewValOperand()), exchange->getAlign(),
                    true);
    } else if (auto* fill = dyn_cast<MemIntrinsic>(&instruction)) {
      check_address(*fill, 0, fill->getLength(), fill->getDestAlign().valueOrOne(), true);
      if (auto* copy = dyn_cast<MemTransferInst>(fill)) {
        check_address(*copy, 1, copy->getLength(), copy->getSourceAlign().valueOrOne(), false);
      }
    } else if (auto* call = dyn_cast<CallInst>(&instruction); call && call->isIndirectCall()) {
      Builder builder(call);
      runtime_.call(builder, "check_function", {runtime_.place(*call), call->getCalledOperand()});
    }
  }

  // A thread's stack has no guard page, since a process may have only so many mappings.
  void check_stack(Function& function) {
    BasicBlock& entry = function.getEntryBlock();
    llvm::Instruction& first = *entry.getFirstNonPHIOrDbgOrAlloca();
    for (llvm::Instruction& instruction :
         make_early_inc_range(make_range(first.getIterator(), entry.end()))) {
      const auto* slot = dyn_cast<AllocaInst>(&instruction);
      if (slot && slot->isStaticAlloca()) instruction.moveBeforePreserving(first.getIterator());
    }
    Builder builder(&first);
    builder.SetCurrentDebugLocation({});
    Value* top = builder.CreatePtrToInt(builder.CreateStackSave(), builder.getInt64Ty());
    Value* overflows = builder.CreateICmpULT(top, context(builder, offsetof(Context, stack_limit)));
    enter_rare_case(builder, overflows);
    runtime_.call(builder, "stack_overflow", runtime_.place(first))->setDoesNotReturn();
  }

 private:
  Value* size_of(const Value& value) {
    const Module& module = runtime_.module();
    return Builder(module.getContext())
        .getInt64(module.getDataLayout().getTypeStoreSize(value.getType()));
  }

  Value* context(Builder& builder, size_t offset) {
    return runtime_.load(builder, "context", offset, builder.getInt64Ty());
  }

  // A range's size follows its start in the context.
  Value* is_outside(Builder& builder, Value* address, size_t start) {
    return builder.CreateICmpUGE(builder.CreateSub(address, context(builder, start)),
                                 context(builder, start + sizeof(uintptr_t)));
  }

  // Moves the builder into a new block, which runs only if `condition` holds.
  static void enter_rare_case(Builder& builder, Value* condition) {
    const DebugLoc location = builder.getCurrentDebugLocation();
    MDNode* weights = MDBuilder(builder.getContext()).createUnlikelyBranchWeights();
    builder.SetInsertPoint(
        SplitBlockAndInsertIfThen(condition, builder.GetInsertPoint(), false, weights));
    builder.SetCurrentDebugLocation(location);
  }

  void check_address(llvm::Instruction& access, unsigned operand, Value* size, Align declared,
                     bool writes) {
    Value* pointer = access.getOperand(operand);
    const Align alignment = std::min(declared, Align(kWidestAccess));
    const bool is_aligned = known_alignment(pointer, access.getDataLayout()) >= alignment;
    const bool is_known = is_in_known_object(pointer);
    if (is_aligned && is_known) return;

    Builder builder(&access);
    pointer = builder.CreateAddrSpaceCast(pointer, builder.getPtrTy());
    Value* address = builder.CreatePtrToInt(pointer, builder.getInt64Ty());
    Value* is_misaligned =
        is_aligned ? builder.getFalse()
                   : builder.CreateIsNotNull(builder.CreateAnd(address, alignment.value() - 1));
    if (is_known) {
      enter_rare_case(builder, is_misaligned);
    } else {
      // The likeliest range comes first.
      std::array starts = {offsetof(Context, heap_start), offsetof(Context, block_start),
                           offsetof(Context, dynamic_start)};
      if (is_dynamic_shared(*getUnderlyingObject(pointer, 0))) std::ranges::reverse(starts);
      for (const size_t start : starts) {
        enter_rare_case(builder,
                        builder.CreateOr(is_misaligned, is_outside(builder, address, start)));
      }
    }
    runtime_.call(
        builder, "check_access",
        {runtime_.place(access), pointer, builder.CreateZExtOrTrunc(size, builder.getInt64Ty()),
         builder.getInt32(alignment.value()), builder.getInt32(writes)});
  }

  RuntimeCalls& runtime_;
};

// On a GPU, variables lie so that a wide access to the start of one works, and programs rely on that.
void align_variables(Module& module) {
  for (GlobalVariable& variable : module.globals()) {
    if (RuntimeCalls::is_own(variable) || variable.getName().starts_with("llvm.")) continue;
    variable.setAlignment(std::max(variable.getAlign().valueOrOne(), Align(kWidestAccess)));
  }
  for (AllocaInst* slot : all_of_kind<AllocaInst>(module)) {
    if (!slot->getAllocatedType()->isAggregateType()) continue;
    slot->setAlignment(std::max(slot->getAlign(), Align(kWidestAccess)));
  }
}

}  // namespace

void add_access_checks(RuntimeCalls& runtime) {
  align_variables(runtime.module());
  AccessChecks checks(runtime);
  const std::vector<llvm::Instruction*> original = all_of_kind<llvm::Instruction>(runtime.module());
  for (Function& function : runtime.module()) {
    if (!function.isDeclaration()) checks.check_stack(function);
  }
  for (llvm::Instruction* instruction : original) checks.check(*instruction);
}

}  // namespace emulator

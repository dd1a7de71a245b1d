// Finding every call that only a GPU understands, and replacing it.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Transforms/Utils/Local.h>

#include <map>

#include "../common/instruction.h"
#include "intrinsics.h"
#include "passes.h"
#include "ptx_lowering.h"

namespace emulator {
namespace {

using namespace llvm;

// The functions that a GPU's driver provides. The runtime has each as `cubuild_<name>`, with the
// place of the call as one more argument.
constexpr StringRef kDriverFunctions[] = {"vprintf", "malloc", "free", "__assertfail"};

Binding binding_of(const InlineAsm& assembly) {
  Binding binding;
  unsigned number = 0;
  for (const InlineAsm::ConstraintInfo& constraint : assembly.ParseConstraints()) {
    if (constraint.Type == InlineAsm::isInput) {
      // A digit ties the input to an output, as `"+r"` does.
      const StringRef code = constraint.Codes.front();
      unsigned tied = 0;
      binding.operand_numbers.push_back(code.getAsInteger(10, tied) ? number : tied);
      binding.is_immediate.push_back(code == "n" || code == "i");
    }
    number++;
  }
  return binding;
}

Binding binding_in_order(const CallInst& call) {
  Binding binding;
  for (unsigned index = 0; index < call.arg_size(); index++) {
    binding.operand_numbers.push_back(result_types(call).size() + index);
    binding.is_immediate.push_back(false);
  }
  return binding;
}

// Whether a function that is only declared is one of CUDA's own, such as those that launch a kernel
// from a kernel. Any other may be in another object.
bool is_cudas_own(StringRef name) {
  const bool is_api = name.starts_with("cuda") && name.size() > 4 && isUpper(name[4]);
  return is_api || name.starts_with("__");
}

// A GPU's atomic sum in single precision flushes subnormal numbers, and LLVM's does not.
void write_as_ptx(AtomicRMWInst& update) {
  if (update.getOperation() != AtomicRMWInst::FAdd || !update.getType()->isFloatTy()) return;
  Builder builder(&update);
  Value* address = builder.CreateAddrSpaceCast(update.getPointerOperand(), builder.getPtrTy());
  auto* type = FunctionType::get(update.getType(), {address->getType(), update.getType()}, false);
  const char* text = update.use_empty() ? "red.add.f32 [$1], $2;" : "atom.add.f32 $0, [$1], $2;";
  update.replaceAllUsesWith(builder.CreateCall(InlineAsm::get(type, text, "=f,l,f", true),
                                               {address, update.getValOperand()}));
  update.eraseFromParent();
}

class GpuCalls {
 public:
  explicit GpuCalls(RuntimeCalls& runtime) : runtime_(runtime) {}

  void lower(Function& function) {
    removeUnreachableBlocks(function);
    std::vector<CallInst*> calls;
    for (BasicBlock* block : ReversePostOrderTraversal(&function)) {
      for (llvm::Instruction& instruction : *block) {
        if (auto* call = dyn_cast<CallInst>(&instruction)) calls.push_back(call);
      }
    }
    Builder at_entry(&*function.getEntryBlock().begin());
    at_entry.SetCurrentDebugLocation({});
    operands_ =
        at_entry.CreateAlloca(ArrayType::get(at_entry.getInt64Ty(), kMostOutputs + kMostInputs));
    for (CallInst* call : calls) lower(*call);
    if (operands_->use_empty()) operands_->eraseFromParent();
  }

 private:
  void lower(CallInst& call) {
    if (const auto* assembly = dyn_cast<InlineAsm>(call.getCalledOperand())) {
      const std::string missing = lower_text(call, assembly->getAsmString(), binding_of(*assembly));
      if (!missing.empty()) runtime_.replace_unsupported(call, "the PTX `" + missing + "`");
      return;
    }
    const auto* callee = dyn_cast<Function>(call.getCalledOperand());
    if (!callee || !callee->isDeclaration()) return;
    const StringRef name = callee->getName();
    if (name.starts_with("llvm.nvvm.")) {
      const auto [known, is_new] = intrinsics_.try_emplace(callee);
      if (is_new) known->second = ptx_of_intrinsic(call);
      if (known->second.empty() ||
          !lower_text(call, known->second, binding_in_order(call)).empty()) {
        runtime_.replace_unsupported(call, "the intrinsic `" + name + "`");
      }
    } else if (name == "llvm.trap" || name == "llvm.debugtrap") {
      lower_text(call, "trap;", {});
    } else if (is_contained(kDriverFunctions, name)) {
      SmallVector<Value*> arguments(call.args());
      arguments.push_back(runtime_.place(call));
      Builder builder(&call);
      call.replaceAllUsesWith(runtime_.call(builder, name.ltrim('_'), arguments, call.getType()));
      call.eraseFromParent();
    } else if (is_cudas_own(name)) {
      runtime_.replace_unsupported(call, "the device function `" + demangle(name) + "`");
    }
  }

  std::string lower_text(CallInst& call, StringRef text, const Binding& binding) {
    return lower_ptx(runtime_, call, ptx::parse(text), binding, operands_, order_++);
  }

  RuntimeCalls& runtime_;
  AllocaInst* operands_ = nullptr;
  uint32_t order_ = 0;
  std::map<const Function*, std::string> intrinsics_;
};

}  // namespace

void lower_gpu_calls(RuntimeCalls& runtime) {
  for (AtomicRMWInst* update : all_of_kind<AtomicRMWInst>(runtime.module())) write_as_ptx(*update);
  std::vector<Function*> defined;
  for (Function& function : runtime.module()) {
    if (!function.isDeclaration()) defined.push_back(&function);
  }
  GpuCalls calls(runtime);
  for (Function* function : defined) calls.lower(*function);
}

}  // namespace emulator

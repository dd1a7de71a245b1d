#include "runtime_calls.h"

#include <llvm/Analysis/PostDominators.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/DiagnosticInfo.h>

#include "../common/records.h"

namespace emulator {
namespace {

using namespace llvm;

// How much a user wants to hear of a file. One of the toolkit tells more than one of clang's.
int interest_in(const DILocation& location) {
  const std::string path = (location.getDirectory() + "/" + location.getFilename()).str();
  const StringRef view = path;
  if (view.contains("/__clang_cuda_") || view.contains("/cubuild_prelude")) return 0;
  return view.contains(EMULATOR_TOOLKIT_HEADERS) ? 1 : 2;
}

// A function such as `__shfl_sync` is inlined from a header, and the user wants the line that calls it.
std::string describe_place(const llvm::Instruction& instruction) {
  const DILocation* location = instruction.getDebugLoc();
  for (const DILocation* caller = location; caller; caller = caller->getInlinedAt()) {
    if (interest_in(*caller) > interest_in(*location)) location = caller;
  }
  if (!location || location->getLine() == 0) return demangle(instruction.getFunction()->getName());
  return (location->getFilename() + ":" + Twine(location->getLine())).str();
}

// Whether every thread of a kernel comes to this instruction.
bool is_surely_reached(llvm::Instruction& instruction) {
  Function& function = *instruction.getFunction();
  return function.getCallingConv() == CallingConv::PTX_Kernel &&
         PostDominatorTree(function).dominates(instruction.getParent(), &function.getEntryBlock());
}

}  // namespace

Constant* RuntimeCalls::text(StringRef value) {
  Constant*& known = texts_[value];
  if (!known)
    known = Builder(module_.getContext()).CreateGlobalString(value, "cubuild.text", 0, &module_);
  return known;
}

Constant* RuntimeCalls::place(const llvm::Instruction& instruction) {
  return text(describe_place(instruction));
}

CallInst* RuntimeCalls::call(Builder& builder, const Twine& name, ArrayRef<Value*> arguments,
                             llvm::Type* result) {
  SmallVector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  FunctionType* type = FunctionType::get(result ? result : builder.getVoidTy(), types, false);
  CallInst* call =
      builder.CreateCall(module_.getOrInsertFunction(("cubuild_" + name).str(), type), arguments);
  call->setDoesNotThrow();
  // The runtime tells divergent threads apart by their callers, so no frame may be left out.
  call->setTailCallKind(CallInst::TCK_NoTail);
  return call;
}

Value* RuntimeCalls::variable(Builder& builder, const Twine& name) {
  GlobalVariable* global =
      module_.getOrInsertGlobal(("cubuild_" + name).str(), ArrayType::get(builder.getInt8Ty(), 0));
  global->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
  return builder.CreateThreadLocalAddress(global);
}

LoadInst* RuntimeCalls::load(Builder& builder, const Twine& name, size_t offset, llvm::Type* type) {
  Value* address = variable(builder, name);
  LoadInst* value =
      builder.CreateLoad(type, builder.CreateConstGEP1_64(builder.getInt8Ty(), address, offset));
  value->setNoSanitizeMetadata();
  return value;
}

Value* RuntimeCalls::shared_window(Builder& builder) {
  LoadInst* window = load(builder, "context", offsetof(Context, shared), builder.getPtrTy());
  window->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(module_.getContext(), {}));
  return window;
}

Value* RuntimeCalls::in_shared_window(Builder& builder, Value* offset) {
  Value* narrow = builder.CreateZExtOrTrunc(offset, builder.getInt32Ty());
  return builder.CreatePtrAdd(shared_window(builder),
                              builder.CreateZExt(narrow, builder.getInt64Ty()));
}

Value* RuntimeCalls::shared_offset_of(Builder& builder, Value* address) {
  return builder.CreatePtrDiff(builder.getInt8Ty(), address, shared_window(builder));
}

void RuntimeCalls::replace_unsupported(llvm::Instruction& instruction, const Twine& what) {
  if (is_surely_reached(instruction)) {
    const std::string message = describe_place(instruction) + ": " + what.str() +
                                " is not emulated, so the kernel " +
                                demangle(instruction.getFunction()->getName()) + " cannot run";
    module_.getContext().diagnose(DiagnosticInfoGeneric(message, DS_Warning));
  }
  Builder builder(&instruction);
  call(builder, "unsupported", {place(instruction), text(what.str())});
  if (!instruction.use_empty()) {
    instruction.replaceAllUsesWith(Constant::getNullValue(instruction.getType()));
  }
  instruction.eraseFromParent();
}

bool RuntimeCalls::is_own(const GlobalValue& value) {
  return value.getName().starts_with("cubuild.") ||
         (value.getName().starts_with("cubuild_") && value.isDeclaration());
}

}  // namespace emulator

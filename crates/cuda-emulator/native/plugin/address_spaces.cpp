// A GPU has several address spaces, and a CPU has one.
//
// Blocks run side by side, so a shared variable cannot be an ordinary global. It is an offset in the
// window of the running block, as on a GPU. That also gives the 32-bit addresses that PTX takes.
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ReplaceConstant.h>

#include <map>

#include "../common/records.h"
#include "passes.h"

namespace emulator {
namespace {

using namespace llvm;

// Where a shared variable is, as one function has worked it out.
struct SharedPlace {
  Value* generic;
  Value* in_window;
};

// Lets a debugger show a shared variable among the locals of the function that uses it.
void describe_as_local(const GlobalVariable& variable, Builder& builder, Value* address) {
  DISubprogram* function = builder.GetInsertBlock()->getParent()->getSubprogram();
  SmallVector<DIGlobalVariableExpression*> descriptions;
  variable.getDebugInfo(descriptions);
  if (!function || descriptions.empty()) return;
  const DIGlobalVariable* global = descriptions.front()->getVariable();
  BasicBlock& entry = *builder.GetInsertBlock();
  AllocaInst* slot = Builder(&entry, entry.begin()).CreateAlloca(builder.getPtrTy());
  builder.CreateStore(address, slot);
  DIBuilder debug(*entry.getModule());
  DILocalVariable* local = debug.createAutoVariable(function, global->getName(), global->getFile(),
                                                    global->getLine(), global->getType());
  debug.insertDeclare(slot, local, debug.createExpression(dwarf::DW_OP_deref),
                      DILocation::get(builder.getContext(), global->getLine(), 0, function),
                      builder.GetInsertPoint());
}

// The debugger would otherwise list the variable a second time, as optimised out.
void forget_as_global(const GlobalVariable& variable) {
  SmallVector<DIGlobalVariableExpression*> descriptions;
  variable.getDebugInfo(descriptions);
  if (descriptions.empty()) return;
  for (DICompileUnit* unit : variable.getParent()->debug_compile_units()) {
    SmallVector<Metadata*> kept;
    for (DIGlobalVariableExpression* global : unit->getGlobalVariables()) {
      if (!is_contained(descriptions, global)) kept.push_back(global);
    }
    unit->replaceGlobalVariables(MDTuple::get(variable.getContext(), kept));
  }
}

// `offset_word` holds the variable's offset. Dynamic shared memory has none.
SharedPlace locate(RuntimeCalls& runtime, Function& function, GlobalVariable& variable,
                   GlobalVariable* offset_word) {
  Builder builder(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  builder.SetCurrentDebugLocation({});
  Value* offset = builder.getInt32(kDynamicSharedOffset);
  if (offset_word) {
    LoadInst* load = builder.CreateLoad(builder.getInt32Ty(), offset_word);
    load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(builder.getContext(), {}));
    load->setNoSanitizeMetadata();
    offset = load;
  }
  Value* generic = runtime.in_shared_window(builder, offset);
  describe_as_local(variable, builder, generic);
  return {generic, builder.CreateIntToPtr(builder.CreateZExt(offset, builder.getInt64Ty()),
                                          variable.getType())};
}

// The word for a variable's offset is linked as the variable would be, so objects can share it.
GlobalVariable* offset_word_for(GlobalVariable& variable) {
  if (variable.isDeclaration() &&
      variable.getDataLayout().getTypeAllocSize(variable.getValueType()) == 0) {
    return nullptr;
  }
  llvm::Type* word = llvm::Type::getInt32Ty(variable.getContext());
  Constant* initial = variable.isDeclaration() ? nullptr : Constant::getNullValue(word);
  return new GlobalVariable(*variable.getParent(), word, false, variable.getLinkage(), initial,
                            variable.getName() + ".offset");
}

void move_into_window(RuntimeCalls& runtime, GlobalVariable& variable,
                      GlobalVariable* offset_word) {
  convertUsersOfConstantsToInstructions({&variable});
  std::map<Function*, SharedPlace> places;
  for (Use* use : to_vector(make_pointer_range(variable.uses()))) {
    auto* user = dyn_cast<llvm::Instruction>(use->getUser());
    if (!user) continue;
    const auto [place, is_new] = places.try_emplace(user->getFunction());
    if (is_new) place->second = locate(runtime, *user->getFunction(), variable, offset_word);
    if (isa<AddrSpaceCastInst>(user)) {
      user->replaceAllUsesWith(place->second.generic);
      user->eraseFromParent();
    } else {
      use->set(place->second.in_window);
    }
  }
  forget_as_global(variable);
  // No initial value can hold the address of a shared variable, so no use that matters is left.
  variable.replaceAllUsesWith(PoisonValue::get(variable.getType()));
  variable.eraseFromParent();
}

void move_into_ordinary_memory(GlobalVariable& variable) {
  // The host may write a `__constant__` variable.
  const bool is_constant = variable.isConstant() && !variable.isExternallyInitialized();
  auto* moved = new GlobalVariable(*variable.getParent(), variable.getValueType(), is_constant,
                                   variable.getLinkage(),
                                   variable.hasInitializer() ? variable.getInitializer() : nullptr);
  moved->copyAttributesFrom(&variable);
  moved->takeName(&variable);
  SmallVector<DIGlobalVariableExpression*> descriptions;
  variable.getDebugInfo(descriptions);
  for (DIGlobalVariableExpression* description : descriptions) {
    // Its expression names the address space.
    description->replaceOperandWith(1, DIExpression::get(variable.getContext(), {}));
    moved->addDebugInfo(description);
  }
  variable.replaceAllUsesWith(ConstantExpr::getAddrSpaceCast(moved, variable.getType()));
  variable.eraseFromParent();
}

// AddressSanitizer sees only accesses through generic pointers.
void access_through_generic_pointers(Module& module) {
  for (llvm::Instruction* access : all_of_kind<llvm::Instruction>(module)) {
    if (!isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(access)) continue;
    Use& address = access->getOperandUse(isa<StoreInst>(access) ? 1 : 0);
    Builder builder(access);
    address = builder.CreateAddrSpaceCast(address, builder.getPtrTy());
  }
}

void translate_shared_casts(RuntimeCalls& runtime) {
  for (AddrSpaceCastInst* cast : all_of_kind<AddrSpaceCastInst>(runtime.module())) {
    Builder builder(cast);
    Value *from = cast->getOperand(0), *to = nullptr;
    if (cast->getSrcAddressSpace() == kSharedSpace) {
      to = runtime.in_shared_window(builder, builder.CreatePtrToInt(from, builder.getInt64Ty()));
    } else if (cast->getDestAddressSpace() == kSharedSpace) {
      to = builder.CreateIntToPtr(runtime.shared_offset_of(builder, from), cast->getType());
    } else {
      continue;
    }
    cast->replaceAllUsesWith(to);
    cast->eraseFromParent();
  }
}

// The locations of locals name their address space too.
void drop_spaces_from_debug_records(Module& module) {
  for (llvm::Instruction* instruction : all_of_kind<llvm::Instruction>(module)) {
    for (DbgVariableRecord& record : filterDbgVars(instruction->getDbgRecordRange())) {
      unsigned space = 0;
      const DIExpression* rest = DIExpression::extractAddressClass(record.getExpression(), space);
      record.setExpression(DIExpression::get(module.getContext(),
                                             rest ? rest->getElements() : ArrayRef<uint64_t>()));
    }
  }
}

}  // namespace

std::vector<SharedVariable> flatten_address_spaces(RuntimeCalls& runtime) {
  Module& module = runtime.module();
  drop_spaces_from_debug_records(module);
  access_through_generic_pointers(module);
  std::vector<SharedVariable> shared;
  for (GlobalVariable* variable : to_vector(make_pointer_range(module.globals()))) {
    if (variable->getAddressSpace() == kSharedSpace) {
      GlobalVariable* offset_word = offset_word_for(*variable);
      if (!variable->isDeclaration()) {
        const auto size = module.getDataLayout().getTypeAllocSize(variable->getValueType());
        shared.push_back({demangle(variable->getName()), offset_word, static_cast<uint32_t>(size),
                          static_cast<uint32_t>(variable->getAlign().valueOrOne().value())});
      }
      move_into_window(runtime, *variable, offset_word);
    } else if (variable->getAddressSpace() != 0) {
      move_into_ordinary_memory(*variable);
    }
  }
  translate_shared_casts(runtime);
  return shared;
}

}  // namespace emulator

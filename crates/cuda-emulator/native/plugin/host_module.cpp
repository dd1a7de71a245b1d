#include "host_module.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace emulator {
namespace {

using namespace llvm;

void erase_function(Module& host, StringRef name) {
  if (Function* function = host.getFunction(name)) function->eraseFromParent();
}

}  // namespace

std::optional<Registrations> take_registrations(Module& host) {
  GlobalVariable* wrapper = host.getNamedGlobal("__cuda_fatbin_wrapper");
  Function* constructor = host.getFunction("__cuda_module_ctor");
  if (!wrapper || !constructor) return std::nullopt;

  Registrations result;
  auto* embedded = cast<GlobalVariable>(wrapper->getInitializer()->getOperand(2));
  result.device_code = cast<ConstantDataArray>(embedded->getInitializer())->getAsString().str();
  result.is_separable = embedded->getSection() == "__nv_relfatbin";
  if (Function* registration = host.getFunction("__cuda_register_globals")) {
    // Each call has the fatbin, the stand-in, and the name on the device.
    for (const llvm::Instruction& instruction : instructions(registration)) {
      const auto* call = dyn_cast<CallInst>(&instruction);
      StringRef name;
      if (call && getConstantStringInfo(call->getArgOperand(2), name)) {
        result.handles[name.str()] = cast<GlobalValue>(call->getArgOperand(1));
      }
    }
  }

  transformGlobalCtors(host, [&](Constant* entry) -> Constant* {
    return entry->getOperand(1) == constructor ? nullptr : entry;
  });
  constructor->removeDeadConstantUsers();
  for (const char* name : {"__cuda_module_ctor", "__cuda_module_dtor", "__cuda_register_globals"}) {
    erase_function(host, name);
  }
  for (GlobalAlias& alias : make_early_inc_range(host.aliases())) {
    if (alias.getAliasee() == wrapper) alias.eraseFromParent();
  }
  wrapper->eraseFromParent();
  embedded->removeDeadConstantUsers();
  embedded->eraseFromParent();
  return result;
}

}  // namespace emulator

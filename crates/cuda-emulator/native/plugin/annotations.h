// The prelude turns the attributes of nvcc that clang would drop into annotations.
#pragma once

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include <set>
#include <string>

namespace emulator {

// The names of the functions and variables that have the annotation `wanted`.
inline std::set<std::string> annotated_with(const llvm::Module& module, llvm::StringRef wanted) {
  std::set<std::string> names;
  const llvm::GlobalVariable* annotations = module.getNamedGlobal("llvm.global.annotations");
  if (!annotations) return names;
  for (const llvm::Value* entry : annotations->getInitializer()->operand_values()) {
    const auto* fields = llvm::cast<llvm::Constant>(entry);
    llvm::StringRef text;
    if (llvm::getConstantStringInfo(fields->getOperand(1), text) && text == wanted) {
      names.insert(fields->getOperand(0)->stripPointerCasts()->getName().str());
    }
  }
  return names;
}

}  // namespace emulator

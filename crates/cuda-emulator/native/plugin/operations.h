// Finding the line of `operations.def` that accounts for every word of an instruction.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <optional>

#include "../common/instruction.h"
#include "ptx_syntax.h"

namespace emulator {

// An instruction that the emulator runs.
struct Operation {
  llvm::StringRef name;
  bool is_direct = false;
  bool has_result = false;
  Instruction instruction;
  llvm::SmallVector<llvm::StringRef> words;

  bool has_word(llvm::StringRef word) const;
};

std::optional<Operation> find_operation(const ptx::Statement& statement);

// The type that has this name, or `Type::none`.
Type type_named(llvm::StringRef name);

}  // namespace emulator

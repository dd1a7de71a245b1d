// Reading the text of an inline PTX statement. This file knows the syntax, and no instruction.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace emulator::ptx {

struct Operand {
  enum class Kind {
    Name,     // A register or a label. The operands of the C++ statement are `$0`, `$1` and so on.
    Integer,  // `bits` has its value.
    Single,   // `bits` has those of a float.
    Double,   // `bits` has those of a double.
    Sum,      // Of `parts`.
    Address,  // The sum of `parts`, in brackets.
    List,     // `{a, b}`, or two results as in `d|p`.
  };
  Kind kind = Kind::Name;
  std::string name;
  uint64_t bits = 0;
  bool is_inverted = false;  // As in `!p`.
  std::vector<Operand> parts;
};

struct Statement {
  enum class Kind { Declaration, Label, Instruction };
  Kind kind = Kind::Instruction;
  unsigned scope = 0;
  std::optional<Operand> guard;
  // An instruction's words, a label, or the type of the declared registers.
  std::string name;
  std::vector<Operand> operands;
};

struct Program {
  std::vector<Statement> statements;
  // For each pair of braces, the one around it. Scope 0 is the whole text.
  std::vector<unsigned> outer_scopes = {0};
  // The first statement that could not be read. It is empty if all could.
  std::string unreadable;
};

Program parse(llvm::StringRef text);

}  // namespace emulator::ptx

// The registers of one piece of PTX, and the values of its operands. Each register is an integer.
#pragma once

#include <map>
#include <string>

#include "../common/instruction.h"
#include "ptx_syntax.h"
#include "runtime_calls.h"

namespace emulator {

class Registers {
 public:
  Registers(RuntimeCalls& runtime, Builder& builder, const ptx::Program& program)
      : runtime_(runtime), builder_(builder), program_(program) {}

  // Says in which pair of braces names are declared and looked up from now on.
  void enter(unsigned scope) { scope_ = scope; }

  llvm::AllocaInst* declare(const std::string& name, unsigned bits);

  // The bits of an operand that is no list, cut or filled with zeros to this width. A floating
  // literal takes the format of `type`.
  llvm::Value* read(const ptx::Operand& operand, unsigned bits, Type type = Type::none);

  // Stores an integer. If the register is wider, `is_signed` says how it is filled.
  void write(const ptx::Operand& operand, llvm::Value* value, bool is_signed = false);

  // The width of a declared register, and 0 for any other operand.
  unsigned width(const ptx::Operand& operand) const;

  const std::vector<llvm::AllocaInst*>& slots() const { return slots_; }

  // The first operand that is not understood. Until it is asked for, such operands count as 0.
  const std::string& unknown() const { return unknown_; }

 private:
  llvm::AllocaInst* find(const std::string& name) const;
  llvm::Value* read_name(const std::string& name);
  llvm::Value* read_special(llvm::StringRef name);

  RuntimeCalls& runtime_;
  Builder& builder_;
  const ptx::Program& program_;
  unsigned scope_ = 0;
  std::map<std::pair<unsigned, std::string>, llvm::AllocaInst*> declared_;
  std::vector<llvm::AllocaInst*> slots_;
  std::string unknown_;
};

}  // namespace emulator

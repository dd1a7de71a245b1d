#include "ptx_registers.h"

#include <llvm/ADT/StringSwitch.h>

namespace emulator {
namespace {

using namespace llvm;

// The bits of a literal in an instruction on values of `type`.
uint64_t literal_bits(const ptx::Operand& literal, Type type) {
  using Kind = ptx::Operand::Kind;
  if (literal.kind == Kind::Single && type == Type::f64) {
    return bit_cast<uint64_t>(double{bit_cast<float>(static_cast<uint32_t>(literal.bits))});
  }
  if (literal.kind == Kind::Double && bits_of(type) == 32) {
    return bit_cast<uint32_t>(static_cast<float>(bit_cast<double>(literal.bits)));
  }
  return literal.bits;
}

}  // namespace

AllocaInst* Registers::declare(const std::string& name, unsigned bits) {
  BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
  Builder at_entry(&entry, entry.begin());
  AllocaInst* slot = at_entry.CreateAlloca(at_entry.getIntNTy(bits));
  at_entry.CreateStore(at_entry.getIntN(bits, 0), slot);
  slots_.push_back(slot);
  return declared_[{scope_, name}] = slot;
}

AllocaInst* Registers::find(const std::string& name) const {
  for (unsigned scope = scope_;; scope = program_.outer_scopes[scope]) {
    if (const auto found = declared_.find({scope, name}); found != declared_.end()) {
      return found->second;
    }
    if (scope == 0) return nullptr;
  }
}

unsigned Registers::width(const ptx::Operand& operand) const {
  const AllocaInst* slot = find(operand.name);
  return slot ? slot->getAllocatedType()->getIntegerBitWidth() : 0;
}

Value* Registers::read(const ptx::Operand& operand, unsigned bits, Type type) {
  using Kind = ptx::Operand::Kind;
  Value* value = builder_.getInt64(0);
  switch (operand.kind) {
    case Kind::Name: value = read_name(operand.name); break;
    case Kind::Integer:
    case Kind::Single:
    case Kind::Double: value = builder_.getInt64(literal_bits(operand, type)); break;
    case Kind::Sum:
    case Kind::Address:
      for (const ptx::Operand& part : operand.parts) {
        if (part.kind == Kind::Single || part.kind == Kind::Double) unknown_ = "a floating sum";
        value = builder_.CreateAdd(value, read(part, 64));
      }
      break;
    case Kind::List: unknown_ = "{...}"; break;
  }
  if (operand.is_inverted) value = builder_.CreateIsNull(value);
  return builder_.CreateZExtOrTrunc(value, builder_.getIntNTy(bits));
}

void Registers::write(const ptx::Operand& operand, Value* value, bool is_signed) {
  if (AllocaInst* slot = find(operand.name)) {
    builder_.CreateStore(builder_.CreateIntCast(value, slot->getAllocatedType(), is_signed), slot);
  } else if (operand.name != "_") {
    unknown_ = operand.name.empty() ? "[...]" : operand.name;
  }
}

Value* Registers::read_name(const std::string& name) {
  if (AllocaInst* slot = find(name)) return builder_.CreateLoad(slot->getAllocatedType(), slot);
  if (name == "WARP_SZ") return builder_.getInt32(32);
  if (Value* special = read_special(name)) return special;
  unknown_ = name;
  return builder_.getInt64(0);
}

Value* Registers::read_special(StringRef name) {
#define X(special)                                                                     \
  if (name == "%" #special) {                                                          \
    Value* number = builder_.getInt32(static_cast<int>(SpecialRegister::special));     \
    return runtime_.call(builder_, "special_register", number, builder_.getInt64Ty()); \
  }
  EMULATOR_SPECIAL_REGISTERS(X)
#undef X
  const auto [vector, axis] = name.split('.');
  const StringRef variable = StringSwitch<StringRef>(vector)
                                 .Case("%tid", "threadIdx")
                                 .Case("%ctaid", "blockIdx")
                                 .Case("%ntid", "blockDim")
                                 .Case("%nctaid", "gridDim")
                                 .Default("");
  if (variable.empty() || (axis != "x" && axis != "y" && axis != "z")) return nullptr;
  const size_t offset = (axis[0] - 'x') * sizeof(uint32_t);
  LoadInst* value = runtime_.load(builder_, variable, offset, builder_.getInt32Ty());
  // A kernel that is made into a loop changes `threadIdx`.
  if (vector != "%tid") {
    value->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(builder_.getContext(), {}));
  }
  return value;
}

}  // namespace emulator

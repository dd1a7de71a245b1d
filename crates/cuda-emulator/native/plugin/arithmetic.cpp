// LLVM leaves some results open that a GPU defines, and that real kernels rely on. x86 gives other
// results there, or ends the program.
#include <llvm/IR/IntrinsicInst.h>

#include "passes.h"

namespace emulator {
namespace {

using namespace llvm;

void replace_instruction(llvm::Instruction& old, Value* value) {
  old.replaceAllUsesWith(value);
  old.eraseFromParent();
}

// A GPU shifts all bits out where x86 wraps the count.
void clamp_shift(BinaryOperator& shift) {
  Value *value = shift.getOperand(0), *count = shift.getOperand(1);
  if (isa<Constant>(count)) return;
  Builder builder(&shift);
  Constant* last = ConstantInt::get(shift.getType(), shift.getType()->getScalarSizeInBits() - 1);
  Value* beyond = shift.getOpcode() == llvm::Instruction::AShr
                      ? builder.CreateAShr(value, last)
                      : Constant::getNullValue(shift.getType());
  Value* within = builder.CreateBinOp(shift.getOpcode(), value, count);
  replace_instruction(shift,
                      builder.CreateSelect(builder.CreateICmpULE(count, last), within, beyond));
}

// A division by zero gives all ones, and that of the least integer by -1 wraps.
void guard_division(BinaryOperator& division) {
  Value *dividend = division.getOperand(0), *divisor = division.getOperand(1);
  if (isa<Constant>(divisor)) return;
  Builder builder(&division);
  llvm::Type* type = division.getType();
  const auto opcode = division.getOpcode();
  Value *ones = Constant::getAllOnesValue(type), *is_zero = builder.CreateIsNull(divisor);
  Value* would_trap = is_zero;
  if (opcode == llvm::Instruction::SDiv || opcode == llvm::Instruction::SRem) {
    Value* least = ConstantInt::get(type, APInt::getSignedMinValue(type->getScalarSizeInBits()));
    Value* overflows = builder.CreateAnd(builder.CreateICmpEQ(dividend, least),
                                         builder.CreateICmpEQ(divisor, ones));
    would_trap = builder.CreateOr(would_trap, overflows);
  }
  Value* safe = builder.CreateSelect(would_trap, ConstantInt::get(type, 1), divisor);
  replace_instruction(
      division, builder.CreateSelect(is_zero, ones, builder.CreateBinOp(opcode, dividend, safe)));
}

// A conversion to an integer saturates. One to fewer than 32 bits goes by way of 32.
void saturate_conversion(llvm::Instruction& conversion, Intrinsic::ID intrinsic) {
  Builder builder(&conversion);
  Value* value = conversion.getOperand(0);
  const unsigned bits = std::max(32u, conversion.getType()->getScalarSizeInBits());
  llvm::Type* type = conversion.getType()->getWithNewBitWidth(bits);
  Value* result = builder.CreateIntrinsic(type, intrinsic, value);
  // NaN gives 0 only between 32-bit types.
  if (bits == 64 || value->getType()->getScalarType()->isDoubleTy()) {
    Value* sign_bit = ConstantInt::get(type, APInt::getSignMask(bits));
    result = builder.CreateSelect(builder.CreateFCmpUNO(value, value), sign_bit, result);
  }
  replace_instruction(conversion, builder.CreateTrunc(result, conversion.getType()));
}

BinaryOperator* as_fusable_product(Value* value) {
  auto* product = dyn_cast<BinaryOperator>(value);
  const bool fuses =
      product && product->getOpcode() == llvm::Instruction::FMul && product->hasAllowContract();
  return fuses ? product : nullptr;
}

// Like nvcc, this fuses a product into each sum that uses it. x86's own choice would be another.
void fuse_product(BinaryOperator& sum) {
  BinaryOperator* left = as_fusable_product(sum.getOperand(0));
  BinaryOperator* right = as_fusable_product(sum.getOperand(1));
  if (!sum.hasAllowContract() || (!left && !right)) return;
  Builder builder(&sum);
  const auto with_sign = [&](Value* value) {
    return sum.getOpcode() == llvm::Instruction::FSub ? builder.CreateFNeg(value) : value;
  };
  replace_instruction(sum, left ? builder.CreateFMA(left->getOperand(0), left->getOperand(1),
                                                    with_sign(sum.getOperand(1)))
                                : builder.CreateFMA(with_sign(right->getOperand(0)),
                                                    right->getOperand(1), sum.getOperand(0)));
}

// A GPU takes -0 to be less than +0.
void order_zeros(IntrinsicInst& call) {
  const auto intrinsic =
      call.getIntrinsicID() == Intrinsic::minnum ? Intrinsic::minimumnum : Intrinsic::maximumnum;
  call.setCalledFunction(
      Intrinsic::getOrInsertDeclaration(call.getModule(), intrinsic, call.getType()));
}

Value* flushed(Builder& builder, Value* value) {
  Value* zero = builder.CreateCopySign(ConstantFP::getZero(value->getType()), value);
  return builder.CreateSelect(builder.createIsFPClass(value, fcSubnormal), zero, value);
}

// Under `-ftz=true`, arithmetic in single precision takes and gives subnormal numbers as zeros.
void flush_subnormals(llvm::Instruction& instruction) {
  const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
  const bool computes = isa<BinaryOperator, FCmpInst, FPExtInst, FPTruncInst>(instruction) ||
                        (intrinsic && !intrinsic->getCalledFunction()->isTargetIntrinsic() &&
                         intrinsic->getIntrinsicID() != Intrinsic::copysign);
  if (!computes) return;
  Builder builder(&instruction);
  for (Use& operand : instruction.operands()) {
    if (operand->getType()->isFloatTy()) operand = flushed(builder, operand);
  }
  if (!instruction.getType()->isFloatTy()) return;
  const SmallVector<Use*> uses(make_pointer_range(instruction.uses()));
  builder.SetInsertPoint(instruction.getNextNode());
  Value* result = flushed(builder, &instruction);
  for (Use* use : uses) use->set(result);
}

bool flushes_subnormals(const Function& function) {
  return function.getDenormalMode(APFloat::IEEEsingle()).outputsAreZero();
}

}  // namespace

void match_gpu_arithmetic(Module& module) {
  for (BinaryOperator* operation : all_of_kind<BinaryOperator>(module)) {
    const auto opcode = operation->getOpcode();
    if (operation->isShift()) {
      clamp_shift(*operation);
    } else if (operation->isIntDivRem()) {
      guard_division(*operation);
    } else if (opcode == llvm::Instruction::FAdd || opcode == llvm::Instruction::FSub) {
      fuse_product(*operation);
    }
  }
  for (IntrinsicInst* call : all_of_kind<IntrinsicInst>(module)) {
    const Intrinsic::ID id = call->getIntrinsicID();
    if (id == Intrinsic::minnum || id == Intrinsic::maxnum) order_zeros(*call);
    if (id == Intrinsic::fptosi_sat || id == Intrinsic::fptoui_sat) saturate_conversion(*call, id);
  }
  for (CastInst* conversion : all_of_kind<CastInst>(module)) {
    if (isa<FPToSIInst>(conversion)) {
      saturate_conversion(*conversion, Intrinsic::fptosi_sat);
    } else if (isa<FPToUIInst>(conversion)) {
      saturate_conversion(*conversion, Intrinsic::fptoui_sat);
    }
  }
  for (llvm::Instruction* instruction : all_of_kind<llvm::Instruction>(module)) {
    if (isa<FPMathOperator>(instruction)) instruction->setHasAllowContract(false);
    if (flushes_subnormals(*instruction->getFunction())) flush_subnormals(*instruction);
  }
}

}  // namespace emulator

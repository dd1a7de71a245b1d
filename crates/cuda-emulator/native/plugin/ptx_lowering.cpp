#include "ptx_lowering.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "operations.h"
#include "ptx_registers.h"

namespace emulator {
namespace {

using namespace llvm;
using ptx::Operand;
using ptx::Statement;

// The registers of an operand: those of a list, or else itself.
ArrayRef<Operand> elements(const Operand& operand) {
  return operand.kind == Operand::Kind::List ? ArrayRef(operand.parts) : ArrayRef(operand);
}

// An access may have a policy for the cache as its last operand, which changes no result.
Statement without_cache_policy(Statement statement) {
  const StringRef word = ".L2::cache_hint";
  const size_t place = statement.name.find(word);
  if (place == std::string::npos || statement.operands.empty()) return statement;
  statement.name.erase(place, word.size());
  statement.operands.pop_back();
  return statement;
}

// The translation is a function of its own until it is known to be whole.
class Lowering {
 public:
  Lowering(RuntimeCalls& runtime, CallInst& call, const ptx::Program& program, uint32_t order)
      : runtime_(runtime),
        call_(call),
        program_(program),
        order_(order),
        builder_(call.getContext()),
        registers_(runtime, builder_, program) {
    SmallVector<llvm::Type*> parameters(call.getFunctionType()->params());
    parameters.push_back(builder_.getPtrTy());
    function_ = Function::Create(FunctionType::get(call.getType(), parameters, false),
                                 GlobalValue::InternalLinkage, "cubuild.ptx", runtime.module());
    builder_.SetInsertPoint(new_block());
  }
  Lowering(const Lowering&) = delete;
  ~Lowering() { function_->eraseFromParent(); }

  std::string translate(const Binding& binding) {
    bind_operands(binding);
    for (const Statement& statement : program_.statements) {
      if (statement.kind == Statement::Kind::Label) {
        labels_[{statement.scope, statement.name}] = new_block();
      }
    }
    for (const Statement& statement : program_.statements) {
      registers_.enter(statement.scope);
      if (!lower(statement)) return statement.name;
      if (!registers_.unknown().empty()) return statement.name + " with " + registers_.unknown();
    }
    return_results();
    DominatorTree dominators(*function_);
    PromoteMemToReg(registers_.slots(), dominators);
    return "";
  }

  void replace_call(Value* operands) {
    SmallVector<Value*> arguments(call_.args());
    arguments.push_back(operands);
    CallInst* replacement = Builder(&call_).CreateCall(function_, arguments);
    call_.replaceAllUsesWith(replacement);
    call_.eraseFromParent();
    InlineFunctionInfo unused;
    InlineFunction(*replacement, unused, false, nullptr, false);
  }

 private:
  BasicBlock* new_block() { return BasicBlock::Create(call_.getContext(), "", function_); }

  unsigned bits_in(llvm::Type* type) const {
    return function_->getDataLayout().getTypeSizeInBits(type);
  }

  static std::string operand_name(unsigned number) { return "$" + std::to_string(number); }

  void bind_operands(const Binding& binding) {
    for (llvm::Type* type : result_types(call_)) {
      results_.push_back(registers_.declare(operand_name(results_.size()), bits_in(type)));
    }
    for (const auto [index, number] : enumerate(binding.operand_numbers)) {
      Value* value = function_->getArg(index);
      value = builder_.CreateBitOrPointerCast(value, builder_.getIntNTy(bits_in(value->getType())));
      if (binding.is_immediate[index]) {
        value = builder_.CreateIntCast(value, builder_.getInt64Ty(), bits_in(value->getType()) > 1);
      }
      AllocaInst* slot = number < results_.size()
                             ? results_[number]
                             : registers_.declare(operand_name(number), bits_in(value->getType()));
      builder_.CreateStore(builder_.CreateZExtOrTrunc(value, slot->getAllocatedType()), slot);
    }
  }

  void return_results() {
    Value* whole = results_.empty() ? nullptr : PoisonValue::get(call_.getType());
    const auto types = result_types(call_);
    for (const auto [index, slot] : enumerate(results_)) {
      Value* value = builder_.CreateLoad(slot->getAllocatedType(), slot);
      value = builder_.CreateBitOrPointerCast(value, types[index]);
      whole =
          call_.getType()->isStructTy() ? builder_.CreateInsertValue(whole, value, index) : value;
    }
    builder_.Insert(ReturnInst::Create(call_.getContext(), whole));
  }

  bool lower(const Statement& statement) {
    if (statement.kind == Statement::Kind::Declaration) {
      const unsigned bits = bits_of(type_named(statement.name));
      if (bits == 0) return false;
      for (const Operand& operand : statement.operands) registers_.declare(operand.name, bits);
      return true;
    }
    if (statement.kind == Statement::Kind::Label) {
      continue_at(labels_[{statement.scope, statement.name}]);
      return true;
    }
    if (!statement.guard) return lower_instruction(statement);
    BasicBlock *guarded = new_block(), *after = new_block();
    builder_.CreateCondBr(registers_.read(*statement.guard, 1), guarded, after);
    builder_.SetInsertPoint(guarded);
    const bool is_known = lower_instruction(statement);
    continue_at(after);
    return is_known;
  }

  void continue_at(BasicBlock* block) {
    builder_.CreateBr(block);
    builder_.SetInsertPoint(block);
  }

  bool lower_instruction(const Statement& written) {
    const Statement statement = without_cache_policy(written);
    const std::optional<Operation> operation = find_operation(statement);
    if (!operation) return false;
    const ArrayRef<Operand> operands = statement.operands;
    const StringRef name = operation->name;
    if (!operation->is_direct) return call_runtime(*operation, operands);
    if (name == "branch") return branch(statement);
    if (name == "fence") builder_.CreateFence(AtomicOrdering::SequentiallyConsistent);
    if (name == "cache_policy") registers_.write(operands[0], builder_.getInt64(0));
    if (name == "fence" || name == "hint" || name == "cache_policy") return true;
    if (operands.size() != 2) return false;
    if (name == "move") return move(*operation, operands[0], operands[1]);
    if (name == "load") return load(*operation, operands[0], operands[1]);
    if (name == "store") return store(*operation, operands[0], operands[1]);
    return convert_address(*operation, operands[0], operands[1]);
  }

  bool branch(const Statement& statement) {
    for (unsigned scope = statement.scope;; scope = program_.outer_scopes[scope]) {
      if (auto label = labels_.find({scope, statement.operands[0].name}); label != labels_.end()) {
        builder_.CreateBr(label->second);
        builder_.SetInsertPoint(new_block());
        return true;
      }
      if (scope == 0) return false;
    }
  }

  // The registers of an operand as one vector, whose elements have this many bits.
  Value* read_vector(const Operand& operand, unsigned bits, Type type) {
    const ArrayRef<Operand> parts = elements(operand);
    Value* vector = PoisonValue::get(FixedVectorType::get(builder_.getIntNTy(bits), parts.size()));
    for (const auto [index, part] : enumerate(parts)) {
      vector = builder_.CreateInsertElement(vector, registers_.read(part, bits, type), index);
    }
    return vector;
  }

  // Divides the bits of `value` evenly among the registers of an operand.
  void write_vector(const Operand& operand, Value* value, bool fills_with_sign) {
    const ArrayRef<Operand> parts = elements(operand);
    llvm::Type* element = builder_.getIntNTy(bits_in(value->getType()) / parts.size());
    Value* vector = builder_.CreateBitCast(value, FixedVectorType::get(element, parts.size()));
    for (const auto [index, part] : enumerate(parts)) {
      registers_.write(part, builder_.CreateExtractElement(vector, index), fills_with_sign);
    }
  }

  bool move(const Operation& operation, const Operand& to, const Operand& from) {
    const Type type = operation.instruction.types[0];
    const unsigned bits = bits_of(type);
    if (bits % elements(to).size() != 0 || bits % elements(from).size() != 0) return false;
    write_vector(to, read_vector(from, bits / elements(from).size(), type), false);
    return true;
  }

  Value* address(const Operand& operand, bool is_shared) {
    Value* value = registers_.read(operand, 64);
    return is_shared ? runtime_.in_shared_window(builder_, value)
                     : builder_.CreateIntToPtr(value, builder_.getPtrTy());
  }

  // The type in which a load or store moves all its values at once, as a GPU does. It is null if
  // the operand has another number of registers than the instruction says.
  llvm::Type* access_type(const Operation& operation, const Operand& values) {
    const unsigned count = operation.has_word("v4") ? 4 : operation.has_word("v2") ? 2 : 1;
    const unsigned bits = count * bits_of(operation.instruction.types[0]);
    if (count != elements(values).size()) return nullptr;
    if (bits <= 64) return builder_.getIntNTy(bits);
    return FixedVectorType::get(builder_.getInt64Ty(), bits / 64);
  }

  // Whether an access must really happen where it stands. x86 orders such accesses strongly enough
  // for every modifier, so only the compiler must be told.
  bool is_strong(const Operation& operation) const {
    const auto* assembly = dyn_cast<InlineAsm>(call_.getCalledOperand());
    const auto has = [&](StringRef word) { return operation.has_word(word); };
    return has("volatile") || has("relaxed") || has("acquire") || has("release") || has("cv") ||
           (assembly && assembly->hasSideEffects() && !has("nc"));
  }

  void order_for_compiler(const Operation& operation) {
    if (!operation.has_word("acquire") && !operation.has_word("release")) return;
    builder_.CreateFence(AtomicOrdering::AcquireRelease, SyncScope::SingleThread);
  }

  void mark_unless_volatile(const Operation& operation, llvm::Instruction* access) {
    if (operation.has_word("volatile")) return;
    access->setMetadata(kPollsOnly, MDNode::get(call_.getContext(), {}));
  }

  bool load(const Operation& operation, const Operand& to, const Operand& from) {
    llvm::Type* type = access_type(operation, to);
    if (!type) return false;
    Value* source = address(from, operation.instruction.has(Modifier::shared));
    LoadInst* value =
        builder_.CreateAlignedLoad(type, source, Align(bits_in(type) / 8), is_strong(operation));
    mark_unless_volatile(operation, value);
    order_for_compiler(operation);
    write_vector(to, value, is_signed(operation.instruction.types[0]));
    return true;
  }

  bool store(const Operation& operation, const Operand& to, const Operand& from) {
    llvm::Type* type = access_type(operation, from);
    if (!type) return false;
    const Type element = operation.instruction.types[0];
    Value* value = builder_.CreateBitCast(read_vector(from, bits_of(element), element), type);
    Value* target = address(to, operation.instruction.has(Modifier::shared));
    order_for_compiler(operation);
    mark_unless_volatile(
        operation,
        builder_.CreateAlignedStore(value, target, Align(bits_in(type) / 8), is_strong(operation)));
    return true;
  }

  // Only shared memory has addresses of its own.
  bool convert_address(const Operation& operation, const Operand& to, const Operand& from) {
    const bool is_shared = operation.instruction.has(Modifier::shared);
    const bool is_to_space = operation.has_word("to");
    Value* generic = address(from, is_shared && !is_to_space);
    registers_.write(to, is_shared && is_to_space
                             ? runtime_.shared_offset_of(builder_, generic)
                             : builder_.CreatePtrToInt(generic, builder_.getInt64Ty()));
    return true;
  }

  Value* operand_slot(unsigned index) {
    Value* operands = function_->getArg(function_->arg_size() - 1);
    return builder_.CreateConstInBoundsGEP1_32(builder_.getInt64Ty(), operands, index);
  }

  // The type of an instruction's input, as far as floating literals need it.
  static Type source_type(const Operation& operation, unsigned input) {
    const Type* types = operation.instruction.types;
    const bool is_choice = operation.name == "select_by_sign" && input < 2;
    return is_floating(types[1]) && !is_choice ? types[1] : types[0];
  }

  bool call_runtime(const Operation& operation, ArrayRef<Operand> operands) {
    Instruction instruction = operation.instruction;
    // Only the type of its register tells what the last operand of a copy means.
    if (operation.name == "copy_async" && registers_.width(operands.back()) == 1) {
      instruction.set(Modifier::ignore_src);
    }
    bool is_shared = instruction.has(Modifier::shared);
    unsigned slot = kMostOutputs;
    for (const Operand& operand : operands.drop_front(operation.has_result ? 1 : 0)) {
      for (const Operand& part : elements(operand)) {
        Value* value = nullptr;
        if (part.kind == Operand::Kind::Address) {
          // Of the two addresses of a copy, only the first is in shared memory.
          value = builder_.CreatePtrToInt(address(part, is_shared), builder_.getInt64Ty());
          is_shared = false;
        } else {
          value = registers_.read(part, 64, source_type(operation, slot - kMostOutputs));
        }
        builder_.CreateStore(value, operand_slot(slot++));
      }
    }
    Value* arguments[] = {record(instruction), operand_slot(0)};
    runtime_.call(builder_, "ptx_" + operation.name, arguments)->setConvergent();
    for (unsigned index = 0; index < instruction.output_count; index++) {
      Value* value = builder_.CreateLoad(builder_.getInt64Ty(), operand_slot(index));
      registers_.write(elements(operands[0])[index], value);
    }
    return true;
  }

  // The `Instruction` that the runtime gets. All but its pointer is copied as bytes.
  Constant* record(Instruction instruction) {
    instruction.order = order_;
    const auto* bytes = reinterpret_cast<const uint8_t*>(&instruction);
    const auto part = [&](size_t from, size_t to) {
      return ConstantDataArray::get(call_.getContext(), ArrayRef(bytes + from, bytes + to));
    };
    Constant* value = ConstantStruct::getAnon(
        {part(0, offsetof(Instruction, place)), runtime_.place(call_),
         part(offsetof(Instruction, order), offsetof(Instruction, input_count) + 1)});
    auto* variable = new GlobalVariable(runtime_.module(), value->getType(), true,
                                        GlobalValue::PrivateLinkage, value, "cubuild.instruction");
    variable->setAlignment(Align(alignof(Instruction)));
    return variable;
  }

  RuntimeCalls& runtime_;
  CallInst& call_;
  const ptx::Program& program_;
  uint32_t order_;
  Builder builder_;
  Registers registers_;
  Function* function_;
  std::vector<AllocaInst*> results_;
  std::map<std::pair<unsigned, std::string>, BasicBlock*> labels_;
};

}  // namespace

SmallVector<llvm::Type*> result_types(const CallInst& call) {
  if (auto* several = dyn_cast<StructType>(call.getType())) return to_vector(several->elements());
  if (call.getType()->isVoidTy()) return {};
  return {call.getType()};
}

std::string lower_ptx(RuntimeCalls& runtime, CallInst& call, const ptx::Program& program,
                      const Binding& binding, Value* operands, uint32_t order) {
  if (!program.unreadable.empty()) return program.unreadable;
  Lowering lowering(runtime, call, program, order);
  const std::string missing = lowering.translate(binding);
  if (missing.empty()) lowering.replace_call(operands);
  return missing;
}

}  // namespace emulator

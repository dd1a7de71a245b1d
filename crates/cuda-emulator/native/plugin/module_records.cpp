#include "module_records.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "annotations.h"
#include "thread_loops.h"

namespace emulator {
namespace {

using namespace llvm;

constexpr unsigned kConstantSpace = 4;
constexpr uint32_t kMostParameterBytes = 32764;
constexpr uint32_t kMostStaticSharedBytes = 48 << 10;
constexpr char kHandlePrefix[] = "cubuild.handle.";
// Kernels may be launched from the constructors of globals, which run after this priority.
constexpr int kRegistrationPriority = 101;

// The product of launch bounds such as `128,1,1`, or 0 without any.
uint32_t bound_on_threads(const Function& kernel) {
  const StringRef bounds = kernel.getFnAttribute("nvvm.maxntid").getValueAsString();
  uint32_t product = bounds.empty() ? 0 : 1;
  for (const StringRef text : split(bounds, ',')) {
    uint32_t factor = 0;
    product *= text.getAsInteger(10, factor) ? 0 : factor;
  }
  return product;
}

// nvcc refuses such a kernel too.
void require_at_most(const Function& kernel, StringRef what, uint32_t bytes, uint32_t limit) {
  if (bytes <= limit) return;
  kernel.getContext().emitError("the kernel " + demangle(kernel.getName()) + " has " +
                                Twine(bytes) + " bytes of " + what + ", and a GPU allows " +
                                Twine(limit));
}

// A kernel that is inlined keeps its lines only in a function that has debug information.
void describe_entry(Function& entry, const Function& kernel, Builder& builder) {
  const DISubprogram* own = kernel.getSubprogram();
  if (!own) return;
  DIBuilder debug(*entry.getParent(), true, own->getUnit());
  DISubprogram* description = debug.createFunction(
      own->getFile(), "cubuild_entry", "", own->getFile(), 0, debug.createSubroutineType({}), 0,
      DINode::FlagArtificial, DISubprogram::SPFlagDefinition | DISubprogram::SPFlagLocalToUnit);
  entry.setSubprogram(description);
  debug.finalizeSubprogram(description);
  builder.SetCurrentDebugLocation(DILocation::get(entry.getContext(), 0, 0, description));
}

}  // namespace

ModuleRecords::ModuleRecords(RuntimeCalls& runtime, const Registrations& host)
    : runtime_(runtime),
      host_(host),
      managed_(annotated_with(runtime.module(), "cubuild managed")) {
  for (Function& function : runtime.module()) {
    if (function.isDeclaration() || function.getCallingConv() != CallingConv::PTX_Kernel) continue;
    architecture_ = function.getFnAttribute("target-cpu").getValueAsString().str();
    if (host.handles.count(function.getName().str()) != 0) kernels_.push_back(measure(function));
  }
  for (const GlobalVariable& variable : runtime.module().globals()) {
    if (variable.getAddressSpace() == kConstantSpace) constants_.insert(variable.getName().str());
  }
}

// Adds up the shared and local variables of a kernel and of all that it can call in this module.
ModuleRecords::Kernel ModuleRecords::measure(Function& function) {
  Kernel result{&function};
  const DataLayout& layout = function.getDataLayout();
  SmallSetVector<const Constant*, 32> reached;
  reached.insert(&function);
  const auto reach_operands = [&](const User& user) {
    for (const Value* operand : user.operand_values()) {
      if (isa<GlobalValue, ConstantExpr>(operand)) reached.insert(cast<Constant>(operand));
    }
  };
  for (size_t next = 0; next < reached.size(); next++) {
    if (const auto* callee = dyn_cast<Function>(reached[next])) {
      for (const llvm::Instruction& instruction : instructions(callee)) {
        reach_operands(instruction);
        if (const auto* slot = dyn_cast<AllocaInst>(&instruction)) {
          result.local_bytes += slot->getAllocationSize(layout).value_or(TypeSize::getZero());
        }
      }
    } else if (const auto* variable = dyn_cast<GlobalVariable>(reached[next])) {
      if (variable->getAddressSpace() != kSharedSpace) continue;
      const uint64_t size = layout.getTypeAllocSize(variable->getValueType());
      if (size == 0) continue;
      result.static_shared_bytes =
          alignTo(result.static_shared_bytes, variable->getAlign().valueOrOne()) + size;
    } else {
      reach_operands(*reached[next]);
    }
  }
  return result;
}

Constant* ModuleRecords::word(uint32_t value) {
  return Builder(runtime_.module().getContext()).getInt32(value);
}

// A declaration that `connect` replaces, since the stand-in may be private to the host's half.
Constant* ModuleRecords::handle(StringRef name) {
  Builder builder(runtime_.module().getContext());
  if (host_.handles.count(name.str()) == 0) return ConstantPointerNull::get(builder.getPtrTy());
  return runtime_.module().getOrInsertGlobal((kHandlePrefix + name).str(), builder.getInt8Ty());
}

Constant* ModuleRecords::table(ArrayRef<Constant*> records) {
  Module& module = runtime_.module();
  if (records.empty()) return ConstantPointerNull::get(PointerType::get(module.getContext(), 0));
  Constant* array =
      ConstantArray::get(ArrayType::get(records[0]->getType(), records.size()), records);
  return new GlobalVariable(module, array->getType(), true, GlobalValue::PrivateLinkage, array,
                            "cubuild.records");
}

// The entry function takes the parameters from one buffer, laid out as on a GPU.
Constant* ModuleRecords::kernel_record(const Kernel& kernel) {
  Module& module = runtime_.module();
  Function& function = *kernel.function;
  Builder builder(module.getContext());
  Function* entry =
      Function::Create(FunctionType::get(builder.getVoidTy(), builder.getPtrTy(), false),
                       GlobalValue::InternalLinkage, "cubuild.entry", module);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", entry));
  describe_entry(*entry, function, builder);
  std::vector<Value*> arguments;
  std::vector<Constant*> parameters;
  uint32_t offset = 0;
  for (Argument& parameter : function.args()) {
    const bool is_aggregate = parameter.hasByValAttr();
    llvm::Type* type = is_aggregate ? parameter.getParamByValType() : parameter.getType();
    const Align natural = module.getDataLayout().getABITypeAlign(type);
    offset = alignTo(offset, is_aggregate ? parameter.getParamAlign().value_or(natural) : natural);
    Value* address = builder.CreatePtrAdd(entry->getArg(0), builder.getInt64(offset));
    arguments.push_back(is_aggregate ? address : builder.CreateLoad(type, address));
    // Threads that only read a parameter need no copies of their own.
    if (is_aggregate && parameter.onlyReadsMemory()) parameter.removeAttr(Attribute::ByVal);
    const uint32_t size = module.getDataLayout().getTypeAllocSize(type);
    parameters.push_back(ConstantStruct::getAnon({word(offset), word(size)}));
    offset += size;
  }
  require_at_most(function, "parameters", offset, kMostParameterBytes);
  // Only an architecture such as 90a allows more.
  if (!StringRef(architecture_).ends_with("a")) {
    require_at_most(function, "static shared memory", kernel.static_shared_bytes,
                    kMostStaticSharedBytes);
  }
  CallInst* call = builder.CreateCall(&function, arguments);
  call->setAttributes(function.getAttributes().removeFnAttributes(module.getContext()));
  builder.CreateRetVoid();
  const bool is_loop = can_be_loop(function);
  if (is_loop) repeat_for_each_thread(runtime_, *call);
  return ConstantStruct::getAnon({handle(function.getName()), runtime_.text(function.getName()),
                                  entry, table(parameters), word(parameters.size()),
                                  word(kernel.static_shared_bytes), word(kernel.local_bytes),
                                  word(bound_on_threads(function)), word(is_loop)});
}

Constant* ModuleRecords::variable_record(GlobalObject& object, uint64_t size, VariableKind kind) {
  return ConstantStruct::getAnon(
      {handle(object.getName()), runtime_.text(demangle(object.getName())), &object,
       Builder(object.getContext()).getInt64(size), word(static_cast<uint32_t>(kind))});
}

// All that device code may have a pointer to.
std::vector<Constant*> ModuleRecords::variable_records() {
  Module& module = runtime_.module();
  std::vector<Constant*> records;
  for (GlobalVariable* variable : to_vector(make_pointer_range(module.globals()))) {
    const std::string name = variable->getName().str();
    if (variable->isDeclaration() || RuntimeCalls::is_own(*variable)) continue;
    const VariableKind kind = managed_.count(name) != 0     ? VariableKind::Managed
                              : constants_.count(name) != 0 ? VariableKind::Constant
                                                            : VariableKind::Global;
    const uint64_t size = module.getDataLayout().getTypeAllocSize(variable->getValueType());
    records.push_back(variable_record(*variable, size, kind));
  }
  for (Function& function : module) {
    if (function.getCallingConv() != CallingConv::PTX_Kernel && function.hasAddressTaken()) {
      records.push_back(variable_record(function, 1, VariableKind::Function));
    }
  }
  return records;
}

Function* ModuleRecords::caller_of(StringRef function, Constant* argument) {
  Builder builder(argument->getContext());
  Function* caller =
      Function::Create(FunctionType::get(builder.getVoidTy(), false), GlobalValue::InternalLinkage,
                       "cubuild.host." + function, runtime_.module());
  builder.SetInsertPoint(BasicBlock::Create(builder.getContext(), "", caller));
  runtime_.call(builder, function, argument);
  builder.CreateRetVoid();
  return caller;
}

void ModuleRecords::emit(const std::vector<SharedVariable>& shared) {
  const std::vector<Constant*> variables = variable_records();
  std::vector<Constant*> kernels, places;
  for (const Kernel& kernel : kernels_) kernels.push_back(kernel_record(kernel));
  for (const SharedVariable& variable : shared) {
    places.push_back(ConstantStruct::getAnon({runtime_.text(variable.name), variable.offset,
                                              word(variable.size), word(variable.alignment)}));
  }
  StringRef architecture = StringRef(architecture_).substr(strlen("sm_"));
  uint32_t number = 0;
  architecture.consumeInteger(10, number);
  Constant* record = table(ConstantStruct::getAnon(
      {table(kernels), table(variables), table(places), word(kernels.size()),
       word(variables.size()), word(places.size()), word(number), word(architecture == "a")}));
  appendToGlobalCtors(runtime_.module(), caller_of("register_module", record),
                      kRegistrationPriority);
  appendToGlobalDtors(runtime_.module(), caller_of("unregister_module", record),
                      kRegistrationPriority);
}

void ModuleRecords::connect(Module& host) const {
  for (const auto& [name, stand_in] : host_.handles) {
    if (GlobalVariable* placeholder = host.getNamedGlobal(kHandlePrefix + name)) {
      placeholder->replaceAllUsesWith(stand_in);
      placeholder->eraseFromParent();
    }
    // Since CUDA 13, each source launches its own instance of a template, with its own variables.
    if (auto* stub = dyn_cast<Function>(stand_in);
        stub && stub->hasLinkOnceLinkage() && !host_.is_separable && EMULATOR_TOOLKIT_MAJOR >= 13) {
      stub->setComdat(nullptr);
      stub->setLinkage(GlobalValue::InternalLinkage);
    }
    GlobalVariable* on_device = host.getNamedGlobal(name + kDeviceSuffix);
    if (managed_.count(name) == 0 || !on_device) continue;
    auto* variable = cast<GlobalVariable>(stand_in);
    variable->replaceInitializer(on_device->getInitializer());
    variable->setAlignment(on_device->getAlign());
    on_device->replaceAllUsesWith(variable);
    // The device code of other sources knows it by the device's name.
    if (on_device->hasExternalLinkage()) {
      GlobalAlias::create(GlobalValue::ExternalLinkage, "", variable)->takeName(on_device);
    }
    on_device->eraseFromParent();
  }
}

}  // namespace emulator

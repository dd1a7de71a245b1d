// A plugin for clang, which makes an object for the CPU of both halves of a CUDA source.
//
// clang first compiles the device's half to LLVM bitcode. It then compiles the host's half, and
// embeds that bitcode where the fatbin would go. This pass takes the bitcode out again, translates
// it for the CPU, and links it into the host's module before that is optimised.
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>

#include "annotations.h"
#include "module_records.h"

namespace emulator {
namespace {

using namespace llvm;

// It has fused multiply-adds and conversions of half precision. The runtime checks the processor.
constexpr char kProcessor[] = "x86-64-v3";

void erase_global(Module& module, StringRef name) {
  if (GlobalVariable* variable = module.getNamedGlobal(name)) {
    variable->removeDeadConstantUsers();
    variable->eraseFromParent();
  }
}

// Removes the lists that keep unused things alive. The module's table does that from here on.
void drop_bookkeeping(Module& device) {
  for (const char* name : {"llvm.used", "llvm.compiler.used", "llvm.global.annotations",
                           "__clang_gpu_used_external"}) {
    erase_global(device, name);
  }
  for (GlobalVariable* variable : to_vector(make_pointer_range(device.globals()))) {
    if (variable->getSection() == "llvm.metadata") erase_global(device, variable->getName());
  }
  for (NamedMDNode* node : to_vector(make_pointer_range(device.named_metadata()))) {
    if (node->getName() != "llvm.dbg.cu") device.eraseNamedMetadata(node);
  }
}

// With separable code, clang 22 renames a `static __device__` variable that the host uses. Device
// code that stands before that use still has the old name.
void join_renamed_variables(Module& device) {
  for (GlobalVariable& variable : device.globals()) {
    const auto [name, unique] = variable.getName().split("__static__");
    GlobalVariable* old = unique.empty() ? nullptr : device.getNamedGlobal(name);
    if (old && old->isDeclaration()) old->replaceAllUsesWith(&variable);
  }
}

// A kernel with one of these attributes is launched in clusters. It stops at its first line.
void refuse_clusters(RuntimeCalls& runtime) {
  for (const std::string attribute : {"__cluster_dims__", "__block_size__"}) {
    for (const std::string& name : annotated_with(runtime.module(), "cubuild " + attribute)) {
      Function* kernel = runtime.module().getFunction(name);
      if (!kernel || kernel->isDeclaration()) continue;
      Builder first(&*kernel->getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
      runtime.replace_unsupported(*first.CreateFence(AtomicOrdering::Acquire),
                                  "`" + attribute + "`");
    }
  }
}

// What was true of a function on a GPU may be false now that it calls the runtime.
AttributeMask outdated_attributes() {
  AttributeMask mask;
  for (const auto kind : {Attribute::Memory, Attribute::NoSync, Attribute::WillReturn,
                          Attribute::Speculatable, Attribute::NoFree, Attribute::NoCallback}) {
    mask.addAttribute(kind);
  }
  for (const char* name : {"target-features", "denormal-fp-math-f32"}) mask.addAttribute(name);
  return mask;
}

void make_functions_native(Module& device, bool sanitizes_addresses) {
  const AttributeMask outdated = outdated_attributes();
  for (Function& function : device) {
    if (function.isIntrinsic() || function.getName().starts_with("cubuild.host.")) continue;
    if (function.getCallingConv() == CallingConv::PTX_Kernel) {
      function.setCallingConv(CallingConv::C);
      if (!function.hasOptNone()) function.removeFnAttr(Attribute::NoInline);
    }
    function.removeFnAttrs(outdated);
    if (function.isDeclaration()) continue;
    function.addFnAttr("target-cpu", kProcessor);
    function.addFnAttr("frame-pointer", "all");
    function.setUWTableKind(UWTableKind::Default);
    function.setDoesNotThrow();
    if (sanitizes_addresses) function.addFnAttr(Attribute::SanitizeAddress);
  }
  for (CallInst* call : all_of_kind<CallInst>(device)) {
    if (!isa<IntrinsicInst>(call)) call->removeFnAttrs(outdated);
    if (call->getCallingConv() == CallingConv::PTX_Kernel) call->setCallingConv(CallingConv::C);
  }
}

// A declaration that nothing can define. The variables such as `threadIdx` are empty, and only
// their addresses are passed around.
void define_or_report(GlobalObject& object, bool is_separable) {
  auto* variable = dyn_cast<GlobalVariable>(&object);
  if (variable && variable->hasExternalWeakLinkage()) {
    variable->setInitializer(Constant::getNullValue(variable->getValueType()));
    variable->setLinkage(GlobalValue::InternalLinkage);
  } else if (object.getName().starts_with("__cxa_") || object.getName().starts_with("_ZTV")) {
    // The table of a class names functions of the C++ library that are never called.
    object.replaceAllUsesWith(Constant::getNullValue(object.getType()));
  } else if (!is_separable) {
    object.getContext().emitError("device code uses `" + demangle(object.getName()) +
                                  "`, which this source does not define; if another one does, set "
                                  "`separable = true`");
  }
}

void settle_declarations(Module& device, bool is_separable) {
  for (GlobalObject* object : to_vector(make_pointer_range(device.global_objects()))) {
    if (!object->isDeclaration() || RuntimeCalls::is_own(*object)) continue;
    object->removeDeadConstantUsers();
    if (!object->use_empty() && !object->getName().starts_with("llvm.")) {
      define_or_report(*object, is_separable);
    }
    if (object->use_empty()) object->eraseFromParent();
  }
}

// Separable code keeps its global names, so that the ordinary linker does the device link.
void rename_for_linking(Module& device, bool is_separable) {
  for (GlobalValue& value : device.global_values()) {
    if (RuntimeCalls::is_own(value) || value.getName().starts_with("llvm.")) continue;
    value.setName(value.getName() + kDeviceSuffix);
    auto* object = dyn_cast<GlobalObject>(&value);
    if (object) object->setComdat(nullptr);
    if (!is_separable && !value.isDeclaration()) value.setLinkage(GlobalValue::InternalLinkage);
    if (value.hasLocalLinkage()) continue;
    value.setDSOLocal(false);
    value.setVisibility(GlobalValue::HiddenVisibility);
  }
}

bool is_sanitized(const Module& host) {
  return any_of(host,
                [](const Function& own) { return own.hasFnAttribute(Attribute::SanitizeAddress); });
}

void translate(Module& host, const Registrations& registrations) {
  LLVMContext& context = host.getContext();
  // clang has ended the embedded file with a zero byte.
  const StringRef bytes = StringRef(registrations.device_code);
  auto parsed = parseBitcodeFile(
      MemoryBufferRef(bytes.take_front(bytes.size() / 4 * 4), "device code"), context);
  if (!parsed)
    return context.emitError("the device code is no bitcode: " + toString(parsed.takeError()));
  Module& device = **parsed;

  RuntimeCalls runtime(device);
  join_renamed_variables(device);
  ModuleRecords records(runtime, registrations);
  refuse_clusters(runtime);
  drop_bookkeeping(device);
  match_gpu_arithmetic(device);
  lower_gpu_calls(runtime);
  add_scheduling_points(runtime);
  add_access_checks(runtime);
  const std::vector<SharedVariable> shared = flatten_address_spaces(runtime);
  device.setTargetTriple(host.getTargetTriple());
  device.setDataLayout(host.getDataLayout());
  settle_declarations(device, registrations.is_separable);
  records.emit(shared);
  make_functions_native(device, is_sanitized(host));
  rename_for_linking(device, registrations.is_separable);

  if (!host.getModuleFlag("Debug Info Version")) {
    host.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  }
  if (Linker::linkModules(host, std::move(*parsed))) return;
  records.connect(host);
  if (verifyModule(host, &errs())) {
    report_fatal_error("cubuild's emulator has translated this source wrongly", false);
  }
}

struct EmulationPass : PassInfoMixin<EmulationPass> {
  static PreservedAnalyses run(Module& host, ModuleAnalysisManager& /*analyses*/) {
    if (const std::optional<Registrations> registrations = take_registrations(host)) {
      translate(host, *registrations);
    }
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

void register_pass(PassBuilder& builder) {
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager& passes, OptimizationLevel) { passes.addPass(EmulationPass()); });
}

}  // namespace
}  // namespace emulator

extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "cubuild-emulator", "1", emulator::register_pass};
}

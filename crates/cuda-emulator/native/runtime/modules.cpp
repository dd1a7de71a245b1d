#include "modules.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>

#include "device.h"
#include "memory.h"
#include "report.h"
#include "sanitizer.h"

namespace emulator {
namespace {

struct Variable {
  const VariableRecord& record;
  const ModuleRecord& module;
  // Its first value, without the zeros at the end.
  std::vector<char> initial;
};

// Several objects can have the same instance of a template. The first one serves.
struct Modules {
  std::mutex mutex;
  std::multimap<const void*, Kernel> kernels;
  std::multimap<const void*, Variable> variables;
  std::vector<SharedPlace> shared;
  uint32_t shared_end = kStaticSharedOffset;
};

Modules& modules() {
  static Modules& instance = *new Modules;
  return instance;
}

MemoryKind memory_kind(VariableKind kind) {
  switch (kind) {
    case VariableKind::Constant: return MemoryKind::ConstantVariable;
    case VariableKind::Managed: return MemoryKind::ManagedVariable;
    case VariableKind::Function: return MemoryKind::Function;
    default: return MemoryKind::Variable;
  }
}

std::vector<char> initial_value(const VariableRecord& variable) {
  const char* start = static_cast<const char*>(variable.address);
  const char* end = start + variable.size;
  while (end != start && end[-1] == 0) end--;
  return {start, end};
}

void place_in_window(Modules& all, const SharedRecord& variable) {
  if (*variable.offset != 0) return;
  const uint32_t gap = sanitizer::is_present() ? kSharedGuardBytes : 0;
  const uint32_t offset = (all.shared_end + gap + variable.alignment - 1) & -variable.alignment;
  all.shared_end = offset + variable.size;
  if (all.shared_end + gap > kSharedWindowBytes) {
    stop(nullptr, "the shared variables of all the program's kernels together exceed 1 GiB");
  }
  *variable.offset = offset;
  all.shared.push_back({variable.name, offset, variable.size});
}

}  // namespace

EXPORTED void cubuild_register_module(const ModuleRecord& module) {
  Modules& all = modules();
  const std::lock_guard lock(all.mutex);
  for (uint32_t index = 0; index < module.kernel_count; index++) {
    const KernelRecord& kernel = module.kernels[index];
    all.kernels.emplace(std::piecewise_construct, std::tuple(kernel.handle),
                        std::tie(kernel, module));
  }
  for (uint32_t index = 0; index < module.variable_count; index++) {
    const VariableRecord& variable = module.variables[index];
    add_region(
        {reinterpret_cast<uintptr_t>(variable.address), variable.size, memory_kind(variable.kind)});
    if (variable.handle) {
      all.variables.emplace(variable.handle, Variable{variable, module, initial_value(variable)});
    }
  }
  for (uint32_t index = 0; index < module.shared_count; index++) {
    place_in_window(all, module.shared[index]);
  }
}

EXPORTED void cubuild_unregister_module(const ModuleRecord& module) {
  Modules& all = modules();
  const std::lock_guard lock(all.mutex);
  const auto is_its = [&](const auto& entry) { return &entry.second.module == &module; };
  std::erase_if(all.kernels, is_its);
  std::erase_if(all.variables, is_its);
  for (uint32_t index = 0; index < module.variable_count; index++) {
    release(module.variables[index].address, memory_kind(module.variables[index].kind));
  }
}

Kernel* find_kernel(const void* handle) {
  Modules& all = modules();
  const std::lock_guard lock(all.mutex);
  const auto [first, end] = all.kernels.equal_range(handle);
  return first == end ? nullptr : &first->second;
}

const VariableRecord* find_variable(const void* handle) {
  Modules& all = modules();
  const std::lock_guard lock(all.mutex);
  const auto [first, end] = all.variables.equal_range(handle);
  return first == end ? nullptr : &first->second.record;
}

void reset_modules() {
  Modules& all = modules();
  const std::lock_guard lock(all.mutex);
  for (auto& [handle, kernel] : all.kernels)
    kernel.dynamic_shared_limit = kernel.preferred_carveout = -1;
  for (const auto& [handle, variable] : all.variables) {
    // One that is `const` never differs, and cannot be written.
    if (initial_value(variable.record) == variable.initial) continue;
    std::memset(variable.record.address, 0, variable.record.size);
    std::copy(variable.initial.begin(), variable.initial.end(),
              static_cast<char*>(variable.record.address));
  }
}

std::vector<SharedPlace> shared_places(size_t first) {
  Modules& all = modules();
  const std::lock_guard lock(all.mutex);
  return {all.shared.begin() + first, all.shared.end()};
}

std::string Kernel::name() const {
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(record.name, nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : record.name;
}

bool Kernel::runs_on_device() const {
  const unsigned own = device().architecture;
  return module.is_specific ? module.architecture == own : module.architecture <= own;
}

unsigned Kernel::thread_limit() const {
  return record.max_threads == 0 ? kMostThreadsInBlock
                                 : std::min(record.max_threads, kMostThreadsInBlock);
}

size_t Kernel::most_dynamic_shared() const {
  if (dynamic_shared_limit >= 0) return dynamic_shared_limit;
  return kDefaultSharedLimit - std::min(kDefaultSharedLimit, record.static_shared_bytes);
}

}  // namespace emulator

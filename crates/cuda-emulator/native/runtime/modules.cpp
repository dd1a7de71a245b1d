#include "modules.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>

#include "device.h"
#include "races/shadow.h"
#include "report.h"
#include "settings.h"
#include "translator.h"

namespace emulator {
namespace {

constexpr uint32_t kFatbinMagic = 0xba55ed50;

struct FatbinHeader {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t size;
};

struct Name {
  Module* module;
  std::string name;
};

// Several sources can have the same instance of a template. The first one serves.
struct Modules {
  std::recursive_mutex mutex;
  std::list<Module> storage;
  std::vector<Module*> present;
  std::multimap<const void*, Name> kernels, variables;
};

Modules& modules() {
  static Modules& instance = *new Modules;
  return instance;
}

template <typename Header>
Header header_at(const void* start) {
  Header header;
  std::memcpy(&header, start, sizeof header);
  return header;
}

bool is_fatbin(const void* start) {
  return std::strncmp(static_cast<const char*>(start), reinterpret_cast<const char*>(&kFatbinMagic),
                      sizeof kFatbinMagic) == 0;
}

// The bits of an address that a variable starts with.
struct InitialAddress {
  size_t variable;
  uint64_t offset, size, shift, target, addend;
};

void write_initial_value(const Variable& variable) {
  if (variable.name.empty()) return;
  char* bytes = bytes_at(variable.address());
  std::memset(bytes, 0, variable.region.size);
  variable.initial.copy(bytes, variable.region.size);
}

Region allocate_for_module(uint64_t size, MemoryKind kind) {
  const void* start = allocate(std::max<uint64_t>(size, 1), kind);
  if (!start) stop(nullptr, format("the device has no room for a variable of %lu bytes", size));
  return {reinterpret_cast<uintptr_t>(start), size, kind};
}

void read_variables(Module& module, Exchange& answer) {
  const Region functions = allocate_for_module(answer.number(), MemoryKind::Variable);
  std::vector<InitialAddress> addresses;
  module.variables.resize(answer.number());
  for (Variable& variable : module.variables) {
    variable.name = answer.text();
    const uint64_t size = answer.number();
    const bool is_constant = answer.number() != 0, is_managed = answer.number() != 0;
    const MemoryKind kind = is_constant  ? MemoryKind::ConstantVariable
                            : is_managed ? MemoryKind::ManagedVariable
                                         : MemoryKind::Variable;
    if (!variable.name.empty()) variable.region = allocate_for_module(size, kind);
    variable.initial = answer.text();
    for (uint64_t count = answer.number(); count > 0; count--) {
      addresses.push_back({module.addresses.size(), answer.number(), answer.number(),
                           answer.number(), answer.number(), answer.number()});
    }
    module.addresses.push_back(variable.region.start);
  }
  module.addresses.push_back(functions.start);
  for (const auto [variable, offset, size, shift, target, addend] : addresses) {
    const uint64_t value = (module.addresses[target] + addend) >> shift;
    std::memcpy(&module.variables[variable].initial[offset], &value, size);
  }
  for (const Variable& variable : module.variables) write_initial_value(variable);
}

void describe(Kernel& kernel) {
  Exchange exchange(Question::DescribeKernel);
  const std::string refusal = exchange.put(kernel.module->number).put(kernel.number).refusal();
  if (!refusal.empty())
    stop(nullptr,
         format("%s is not emulated, since %s", demangled(kernel.name).c_str(), refusal.c_str()));
  kernel.cluster_attribute = exchange.text();
  kernel.most_threads = exchange.number();
  kernel.static_shared_bytes = exchange.number();
  kernel.dynamic_shared_offset = exchange.number();
  kernel.local_bytes = exchange.number();
  kernel.prints = exchange.number() != 0;
  kernel.allocates = exchange.number() != 0;
  kernel.parameters.resize(exchange.number());
  for (auto& parameter : kernel.parameters) parameter = {exchange.number(), exchange.number()};
  kernel.shared.resize(exchange.number());
  for (SharedVariable& variable : kernel.shared)
    variable = {exchange.text(), exchange.number(), exchange.number()};
  kernel.is_described = true;
}

void load_code(Kernel& kernel, bool is_final) {
  Exchange exchange(is_final ? Question::TranslateForGood : Question::TranslateQuickly);
  const std::string refusal = exchange.put(kernel.module->number).put(kernel.number).refusal();
  void* library = refusal.empty() ? dlopen(exchange.text().c_str(), RTLD_NOW) : nullptr;
  if (!library) {
    stop(nullptr, format("the kernel %s cannot be translated: %s", demangled(kernel.name).c_str(),
                         refusal.empty() ? dlerror() : refusal.c_str()));
  }
  const auto* code = static_cast<const KernelCode*>(dlsym(library, "cubuild_kernel"));
  for (uint32_t index = 0; settings().checks_races && index < code->site_count; index++)
    code->sites[index].tag = tag_of(code->sites[index]);
  kernel.microseconds_left = static_cast<int64_t>(exchange.number());
  kernel.code = code;
}

// The name that a handle stands for. Its module is loaded, or else the program stops.
const Name* look_up(const std::multimap<const void*, Name>& names, const void* handle) {
  const auto [first, end] = names.equal_range(handle);
  if (first == end) return nullptr;
  if (const std::string refusal = load_module(*first->second.module); !refusal.empty())
    stop(nullptr, format("%s is not emulated, since %s", demangled(first->second.name).c_str(),
                         refusal.c_str()));
  return &first->second;
}

}  // namespace

std::string_view image_at(const void* start) {
  const char* bytes = static_cast<const char*>(start);
  if (is_fatbin(start)) {
    const auto header = header_at<FatbinHeader>(start);
    return {bytes, header.header_size + header.size};
  }
  // Nothing in a cubin is of use, so its header stands for it.
  return std::strncmp(bytes, ELFMAG, SELFMAG) == 0 ? std::string_view(bytes, sizeof(Elf64_Ehdr))
                                                   : bytes;
}

Module& add_module(std::vector<std::string_view> images) {
  const std::lock_guard lock(modules().mutex);
  Module& module = modules().storage.emplace_back();
  module.images = std::move(images);
  modules().present.push_back(&module);
  return module;
}

void remove_module(Module& module) {
  Modules& all = modules();
  const std::lock_guard lock(all.mutex);
  const auto is_its = [&](const auto& entry) { return entry.second.module == &module; };
  std::erase_if(all.kernels, is_its);
  std::erase_if(all.variables, is_its);
  std::erase(all.present, &module);
}

std::string load_module(Module& module) {
  const std::lock_guard lock(modules().mutex);
  if (module.is_loaded) return "";
  Exchange exchange(Question::LoadModule);
  exchange.put(device().architecture).put(module.images.size());
  for (const std::string_view image : module.images) exchange.put(image);
  if (std::string refusal = exchange.refusal(); !refusal.empty()) return refusal;
  module.number = exchange.number();
  module.architecture = exchange.number();
  module.is_specific = exchange.number() != 0;
  for (uint64_t count = exchange.number(); count > 0; count--) {
    const uint64_t number = exchange.number();
    module.kernel_numbers[exchange.text()] = number;
  }
  read_variables(module, exchange);
  module.is_loaded = true;
  for (const auto& [pointer, name] : module.managed_pointers) {
    if (const Variable* variable = find_variable(module, name)) {
      *pointer = variable->address();
      register_variable(module, *pointer, name.c_str());
    }
  }
  return "";
}

void register_kernel(Module& module, const void* handle, const char* name) {
  const std::lock_guard lock(modules().mutex);
  modules().kernels.emplace(handle, Name{&module, name});
}

void register_variable(Module& module, const void* handle, const char* name) {
  const std::lock_guard lock(modules().mutex);
  modules().variables.emplace(handle, Name{&module, name});
}

Kernel* find_kernel(const void* handle) {
  const std::lock_guard lock(modules().mutex);
  const Name* name = look_up(modules().kernels, handle);
  return name ? find_kernel(*name->module, name->name) : nullptr;
}

Kernel* find_kernel(Module& module, const std::string& name) {
  const std::lock_guard lock(modules().mutex);
  const auto number = module.kernel_numbers.find(name);
  if (number == module.kernel_numbers.end()) return nullptr;
  Kernel& kernel = module.kernels[name];
  if (kernel.is_described) return &kernel;
  kernel.module = &module;
  kernel.name = name;
  kernel.number = number->second;
  describe(kernel);
  register_kernel(module, &kernel, name.c_str());
  return &kernel;
}

const Variable* find_variable(const void* handle) {
  const std::lock_guard lock(modules().mutex);
  const Name* name = look_up(modules().variables, handle);
  return name ? find_variable(*name->module, name->name) : nullptr;
}

const Variable* find_variable(Module& module, const std::string& name) {
  for (const Variable& variable : module.variables) {
    if (variable.name == name) return &variable;
  }
  return nullptr;
}

std::string name_of_variable(uintptr_t address) {
  const std::lock_guard lock(modules().mutex);
  for (const Module* module : modules().present) {
    for (const Variable& variable : module->variables) {
      if (variable.region.start == address) return demangled(variable.name);
    }
  }
  return "";
}

void translate(Kernel& kernel) {
  const std::lock_guard lock(modules().mutex);
  // Counts of lines would be lost with the first code.
  if (!kernel.code) load_code(kernel, !settings().coverage_file.empty());
}

void charge(Kernel& kernel, double seconds) {
  const auto used = static_cast<int64_t>(seconds * 1e6) + 1;
  const int64_t before = kernel.microseconds_left.fetch_sub(used);
  if (before > 0 && before <= used) load_code(kernel, true);
}

void reset_modules() {
  const std::lock_guard lock(modules().mutex);
  for (Module* module : modules().present) {
    for (auto& [name, kernel] : module->kernels)
      kernel.dynamic_shared_limit = kernel.preferred_carveout = -1;
    for (const Variable& variable : module->variables) write_initial_value(variable);
  }
}

std::vector<Module*> all_modules() {
  const std::lock_guard lock(modules().mutex);
  return modules().present;
}

bool Module::runs_on_device() const {
  const unsigned own = device().architecture;
  return is_specific ? architecture == own : architecture <= own;
}

unsigned Kernel::thread_limit() const {
  return most_threads == 0 ? kMostThreadsInBlock : std::min(most_threads, kMostThreadsInBlock);
}

size_t Kernel::most_dynamic_shared() const {
  if (dynamic_shared_limit >= 0) return dynamic_shared_limit;
  return kDefaultSharedLimit - std::min<uint64_t>(kDefaultSharedLimit, static_shared_bytes);
}

}  // namespace emulator

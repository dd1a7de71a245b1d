// The device code that the program has registered or loaded. Each part is read when it is first used.
#pragma once

#include <atomic>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "../common/records.h"
#include "memory.h"

namespace emulator {

struct Module;

struct SharedVariable {
  std::string name;
  uint64_t offset;
  uint64_t size;
};

struct Kernel {
  Module* module = nullptr;
  std::string name;  // It is mangled.

  // These are known once it is described.
  bool is_described = false;
  uint64_t number = 0;
  std::string cluster_attribute;
  unsigned most_threads = 0;  // From its launch bounds. It is 0 without any.
  uint64_t static_shared_bytes = 0, dynamic_shared_offset = 0, local_bytes = 0;
  bool prints = false, allocates = false;
  // The offset and the size of each parameter.
  std::vector<std::pair<uint64_t, uint64_t>> parameters;
  std::vector<SharedVariable> shared;

  // It is null until it is translated.
  std::atomic<const KernelCode*> code = nullptr;
  // A long kernel is first compiled without optimisation. It is compiled again once it has run for
  // as long as that will take. This is what is left of that time, and no more than 0 if the code is final.
  std::atomic<int64_t> microseconds_left = 0;

  // These are the attributes that a program can set. They are negative until it does.
  std::atomic<int> dynamic_shared_limit = -1;
  std::atomic<int> preferred_carveout = -1;

  unsigned thread_limit() const;
  size_t most_dynamic_shared() const;
};

struct Variable {
  std::string name;
  Region region;
  // Its first value, without the zeros at the end.
  std::string initial;

  void* address() const { return reinterpret_cast<void*>(region.start); }
};

struct Module {
  // A fatbin or a text of PTX for each source. They must last until it is loaded.
  std::vector<std::string_view> images;
  // Host code reaches a managed variable through a pointer, which is set when the module is loaded.
  std::vector<std::pair<void**, std::string>> managed_pointers;

  // These are known once it is loaded.
  bool is_loaded = false;
  uint64_t number = 0;
  unsigned architecture = 0;  // Such as 80.
  bool is_specific = false;   // Whether it is one such as 90a, which no later GPU runs.
  std::map<std::string, uint64_t> kernel_numbers;
  std::vector<Variable> variables;
  // The address of each variable, and then that of the functions.
  std::vector<uint64_t> addresses;

  std::map<std::string, Kernel> kernels;

  bool runs_on_device() const;
};

// The bytes of the fatbin, cubin or PTX that starts here.
std::string_view image_at(const void* start);

Module& add_module(std::vector<std::string_view> images);

// Its handles become invalid. It stays itself, since work that names its kernels may be left.
void remove_module(Module& module);

// The reason why a module cannot be used, or an empty text.
std::string load_module(Module& module);

// Programs name a kernel or a variable by the address of its stand-in on the host.
void register_kernel(Module& module, const void* handle, const char* name);
void register_variable(Module& module, const void* handle, const char* name);

// These give null for what is unknown. A kernel is described, and is a handle of itself too.
Kernel* find_kernel(const void* handle);
Kernel* find_kernel(Module& module, const std::string& name);
const Variable* find_variable(const void* handle);
const Variable* find_variable(Module& module, const std::string& name);

// The demangled name of the variable at this address, or an empty text.
std::string name_of_variable(uintptr_t address);

void translate(Kernel& kernel);

// Notes that code which is not final has run for so long, and replaces it in time.
void charge(Kernel& kernel, double seconds);

// Gives variables their first values again, and kernels their first attributes.
void reset_modules();

// Those that have not been removed.
std::vector<Module*> all_modules();

}  // namespace emulator

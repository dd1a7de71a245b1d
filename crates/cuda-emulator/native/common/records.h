// What the plugin writes into each object about its device code, and what the runtime reads there.
// The plugin builds these structures field by field, so their order matters.
#pragma once

#include <cstdint>

namespace emulator {

// A block's shared memory is one window. It opens with the bytes that CUDA keeps for itself.
// Dynamic shared memory follows, and then each static variable of the process has a place.
constexpr uint32_t kDynamicSharedOffset = 1024;
constexpr uint32_t kStaticSharedOffset = 512 << 10;
constexpr uint32_t kSharedWindowBytes = 1 << 30;

// No load or store of a GPU needs more alignment than this.
constexpr uint32_t kWidestAccess = 16;

struct ParameterRecord {
  uint32_t offset;
  uint32_t size;
};

struct KernelRecord {
  const void* handle;  // The host function by which programs name the kernel.
  const char* name;    // It is mangled.
  void (*entry)(const char* parameters);
  const ParameterRecord* parameters;
  uint32_t parameter_count;
  uint32_t static_shared_bytes;
  uint32_t local_bytes;
  uint32_t max_threads;  // From its launch bounds. It is 0 without any.
  // Whether no thread ever waits. `entry` then runs a whole block, and otherwise one thread.
  uint32_t is_loop;
};

enum class VariableKind : uint32_t { Global, Constant, Managed, Function };

struct VariableRecord {
  const void* handle;  // The host variable by which programs name it, if there is one.
  const char* name;
  void* address;
  uint64_t size;
  VariableKind kind;
};

struct SharedRecord {
  const char* name;
  uint32_t* offset;  // The runtime stores the variable's place in the window here.
  uint32_t size;
  uint32_t alignment;
};

struct ModuleRecord {
  const KernelRecord* kernels;
  const VariableRecord* variables;
  const SharedRecord* shared;
  uint32_t kernel_count;
  uint32_t variable_count;
  uint32_t shared_count;
  uint32_t architecture;  // Such as 80.
  uint32_t is_specific;   // Whether it is one such as 90a, which no later GPU runs.
};

// What device code reads without a call, from the thread-local variable `cubuild_context`.
struct Context {
  char* shared;
  uintptr_t stack_limit;
  // Accesses within these ranges need no closer look. The last is the start of the shared window,
  // up to the end of the launch's dynamic memory.
  uintptr_t heap_start;
  uintptr_t heap_size;
  uintptr_t block_start;
  uintptr_t block_size;
  uintptr_t dynamic_start;
  uintptr_t dynamic_size;
  // For a kernel that is a loop: the values that `threadIdx` takes in turn, of three words each.
  const void* indices;
  const void* indices_end;
};

}  // namespace emulator

// The kernels and variables that the objects of the program have registered.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "../common/records.h"

namespace emulator {

struct Kernel {
  const KernelRecord& record;
  const ModuleRecord& module;
  // These are the attributes that a program can set. The first is negative until it does.
  std::atomic<int> dynamic_shared_limit = -1;
  std::atomic<int> preferred_carveout = -1;

  std::string name() const;
  bool runs_on_device() const;
  unsigned thread_limit() const;
  size_t most_dynamic_shared() const;
};

// A handle is the address of the host's stand-in. An unknown one gives null.
Kernel* find_kernel(const void* handle);
const VariableRecord* find_variable(const void* handle);

// Gives variables their first values again, and kernels their first attributes.
void reset_modules();

struct SharedPlace {
  std::string name;
  uint32_t offset;
  uint32_t size;
};

// The static shared variables from the one with this index on, in the order of their offsets.
std::vector<SharedPlace> shared_places(size_t first = 0);

// No variable lies in this many bytes after each, so that AddressSanitizer can see an overflow.
constexpr uint32_t kSharedGuardBytes = 4096;

}  // namespace emulator

// The calls by which the code that nvcc adds to each source makes its kernels and variables known.
#include "../runtime/ending.h"
#include "../runtime/modules.h"
#include "api.h"

namespace emulator {
namespace {

struct FatbinWrapper {
  // That of a device link lists the fatbins of its sources, which have the PTX.
  static constexpr int kVersionOfLink = 2;

  int magic;
  int version;
  const void* fatbin;
  const void* const* linked_fatbins;
};

}  // namespace

EXPORTED Module* __cudaRegisterFatBinary(const FatbinWrapper* wrapper) {
  std::vector<std::string_view> images;
  if (wrapper->version == FatbinWrapper::kVersionOfLink && wrapper->linked_fatbins) {
    for (const void* const* fatbin = wrapper->linked_fatbins; *fatbin; fatbin++)
      images.push_back(image_at(*fatbin));
  } else {
    images.push_back(image_at(wrapper->fatbin));
  }
  return &add_module(std::move(images));
}

EXPORTED void __cudaRegisterFatBinaryEnd(Module*) {}

EXPORTED void __cudaUnregisterFatBinary(Module* module) { unload_module(*module); }

EXPORTED void __cudaRegisterFunction(Module* module, const void* handle, const char* /*function*/,
                                     const char* name) {
  register_kernel(*module, handle, name);
}

EXPORTED void __cudaRegisterVar(Module* module, const void* handle, const char* /*address*/,
                                const char* name) {
  register_variable(*module, handle, name);
}

EXPORTED void __cudaRegisterManagedVar(Module* module, void** pointer, const char* /*address*/,
                                       const char* name) {
  module->managed_pointers.emplace_back(pointer, name);
  register_variable(*module, static_cast<const void*>(pointer), name);
}

// Host code calls this before its first use of a managed variable.
EXPORTED char __cudaInitModule(Module* module) {
  const std::string refusal = load_module(*module);
  if (!refusal.empty()) stop(nullptr, "a managed variable is not emulated, since " + refusal);
  return 1;
}

}  // namespace emulator

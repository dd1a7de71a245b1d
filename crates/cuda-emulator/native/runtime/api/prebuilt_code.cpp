// Objects that nvcc has compiled register their kernels when they are loaded. A program may have
// such objects, but it cannot use their kernels, since those are machine code for a GPU.
#include <map>

#include "api.h"

namespace emulator {
namespace {

struct PrebuiltNames {
  std::mutex mutex;
  std::map<const void*, const char*> by_handle;
};

PrebuiltNames& prebuilt_names() {
  static PrebuiltNames& instance = *new PrebuiltNames;
  return instance;
}

void note_prebuilt(const void* handle, const char* name) {
  const std::lock_guard lock(prebuilt_names().mutex);
  prebuilt_names().by_handle[handle] = name;
}

[[noreturn]] void stop_for_prebuilt(const char* name) {
  stop(nullptr,
       format("%s is not emulated, since nvcc has compiled it; build its source with `--emulate`",
              name));
}

}  // namespace

void refuse_if_prebuilt(const void* handle) {
  const std::lock_guard lock(prebuilt_names().mutex);
  const auto found = prebuilt_names().by_handle.find(handle);
  if (found != prebuilt_names().by_handle.end()) stop_for_prebuilt(found->second);
}

EXPORTED void** __cudaRegisterFatBinary(void* fatbin) { return static_cast<void**>(fatbin); }
EXPORTED void __cudaRegisterFatBinaryEnd(void**) {}
EXPORTED void __cudaUnregisterFatBinary(void**) {}
EXPORTED void __cudaRegisterFunction(void**, const void* handle, const char* name) {
  note_prebuilt(handle, name);
}
EXPORTED void __cudaRegisterVar(void**, const void* handle, const char* name) {
  note_prebuilt(handle, name);
}

// Since CUDA 13, a launch asks for its kernel first.
EXPORTED cudaError_t __cudaGetKernel(void*, const void* handle) {
  refuse_if_prebuilt(handle);
  return remember(cudaErrorInvalidDeviceFunction);
}

EXPORTED cudaError_t __cudaLaunchKernel() { return remember(cudaErrorInvalidDeviceFunction); }

}  // namespace emulator

// The driver API: the device and its contexts. All contexts share the one device's memory and streams.
#include <dlfcn.h>

#include <cstring>

#include "../runtime/memory.h"
#include "../stand_ins/error_texts.h"
#include "../stand_ins/foreign_callers.h"
#include "build.h"
#include "driver.h"

struct CUctx_st {
  unsigned flags = 0;
};

namespace emulator {
namespace {

using Contexts = Handles<CUctx_st>;

// The newest form of a function that programs for this version of CUDA expect. Most others end in `_v2`.
struct Form {
  std::string_view name;
  int version;
  const char* suffix;
};

constexpr Form kForms[] = {
    {"cuCtxCreate", 12050, "_v4"},      {"cuCtxCreate", 11040, "_v3"},
    {"cuStreamGetCtx", 12050, "_v2"},   {"cuStreamGetCtx", 0, ""},
    {"cuCtxGetDevice", 13000, "_v2"},   {"cuCtxGetDevice", 0, ""},
    {"cuCtxSynchronize", 13000, "_v2"}, {"cuCtxSynchronize", 0, ""},
    {"cuGetProcAddress", 12000, "_v2"}, {"cuGetProcAddress", 0, ""},
};

// It has no destructor, since those of a program's globals may use the driver after it would have run.
struct StackedContext {
  CUcontext context;
  StackedContext* below;
};
thread_local StackedContext* stack = nullptr;

CUcontext primary_context() {
  static CUcontext context = nullptr;
  [[maybe_unused]] static const cudaError_t created = Contexts::all().create(&context, {});
  return context;
}

cudaError_t push(CUcontext context) {
  if (!Contexts::all().has(context)) return cudaErrorDeviceUninitialized;
  stack = new StackedContext{context, stack};
  return cudaSuccess;
}

CUcontext current_context() {
  if (std::exchange(has_used_device, false) && !stack) push(primary_context());
  return stack ? stack->context : nullptr;
}

CUcontext pop() {
  CUcontext context = current_context();
  if (stack) delete std::exchange(stack, stack->below);
  return context;
}

cudaError_t create(CUcontext* context, unsigned flags, CUdevice device) {
  if (const cudaError_t error = check_ordinal(device)) return error;
  if (const cudaError_t error = Contexts::all().create(context, {flags})) return error;
  return push(*context);
}

template <typename Value>
cudaError_t give_of_device(CUdevice device, Value* target, Value value) {
  return device == 0 ? give(target, value) : cudaErrorInvalidDevice;
}

cudaError_t give_error_text(int code, const char** target, const char* text) {
  const bool is_known = driver_error_name(code) != nullptr;
  return give(target, is_known ? text : nullptr) == cudaSuccess ? require(is_known)
                                                                : cudaErrorInvalidValue;
}

// A function that is not emulated is found too, and stops the program when it is called.
cudaError_t find_function(const char* name, void** function, int version, uint64_t flags,
                          int* status) {
  if (!name || !function) return cudaErrorInvalidValue;
  static void* const library = dlopen(kRuntimeLibrary, RTLD_NOW | RTLD_NOLOAD);
  const char* suffix = "_v2";
  for (const Form& form : kForms) {
    if (form.name != name || form.version > version) continue;
    suffix = form.suffix;
    break;
  }
  const char* of_stream =
      (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0 ? "_ptsz" : "";
  *function = dlsym(library, format("%s%s%s", name, suffix, of_stream).c_str());
  if (!*function) *function = dlsym(library, format("%s%s", name, of_stream).c_str());
  if (status) *status = *function ? 0 : 1;
  return cudaSuccess;
}

}  // namespace

cudaError_t in_context(Body body) {
  return quietly([&] { return current_context() ? body() : cudaErrorDeviceUninitialized; });
}

DRIVER(cuInit, unsigned flags) {
  return can_do_without_driver(__builtin_return_address(0)) ? cudaErrorNoDevice
                                                            : require(flags == 0);
}

DRIVER(cuDriverGetVersion, int* version) {
  return give(version, can_do_without_driver(__builtin_return_address(0)) ? 0 : CUDA_VERSION);
}

DRIVER(cuGetProcAddress_v2, const char* name, void** function, int version, uint64_t flags,
       int* status) {
  return find_function(name, function, version, flags, status);
}

DRIVER(cuGetProcAddress, const char* name, void** function, int version, uint64_t flags) {
  return find_function(name, function, version, flags, nullptr);
}

DRIVER(cudaGetDriverEntryPoint, const char* name, void** function, uint64_t flags, int* status) {
  return remember(
      find_function(name, function, CUDA_VERSION, flags, CUDA_VERSION >= 12000 ? status : nullptr));
}

DRIVER(cudaGetDriverEntryPointByVersion, const char* name, void** function, int version,
       uint64_t flags, int* status) {
  return remember(find_function(name, function, version, flags, status));
}

DRIVER(cuGetErrorName, int code, const char** name) {
  return give_error_text(code, name, driver_error_name(code));
}

DRIVER(cuGetErrorString, cudaError_t code, const char** text) {
  return give_error_text(code, text, cudaGetErrorString(code));
}

DRIVER(cuDeviceGetCount, int* count) { return give(count, 1); }
DRIVER(cuDeviceGet, CUdevice* device, int ordinal) { return give_of_device(ordinal, device, 0); }
DRIVER(cuDeviceTotalMem_v2, size_t* bytes, CUdevice device) {
  return give_of_device(device, bytes, total_memory());
}
DRIVER(cuDeviceGetUuid_v2, CUuuid* uuid, CUdevice device) {
  return give_of_device(device, uuid, {});
}
DRIVER(cuDeviceGetUuid, CUuuid* uuid, CUdevice device) { return give_of_device(device, uuid, {}); }

DRIVER(cuDeviceGetAttribute, int* value, cudaDeviceAttr attribute, CUdevice device) {
  // The driver has attributes beyond the runtime's, for features that this device lacks.
  if (attribute >= cudaDevAttrMax && attribute < +CU_DEVICE_ATTRIBUTE_MAX)
    return give_of_device(device, value, 0);
  return quietly([&] { return cudaDeviceGetAttribute(value, attribute, device); });
}

DRIVER(cuDeviceGetName, char* name, int size, CUdevice device) {
  cudaDeviceProp properties;
  if (const cudaError_t error =
          quietly([&] { return cudaGetDeviceProperties(&properties, device); }))
    return error;
  return require(name && size > 0 && std::snprintf(name, size, "%s", properties.name) >= 0);
}

DRIVER(cuDeviceComputeCapability, int* major, int* minor, CUdevice device) {
  driver_cuDeviceGetAttribute(major, cudaDevAttrComputeCapabilityMajor, device);
  return driver_cuDeviceGetAttribute(minor, cudaDevAttrComputeCapabilityMinor, device);
}

DRIVER(cuDeviceGetPCIBusId, char* text, int size, CUdevice device) {
  return quietly([&] { return cudaDeviceGetPCIBusId(text, size, device); });
}

DRIVER(cuDeviceCanAccessPeer, int* can_access, CUdevice device, CUdevice peer) {
  return quietly([&] { return cudaDeviceCanAccessPeer(can_access, device, peer); });
}

DRIVER(cuDevicePrimaryCtxRetain, CUcontext* context, CUdevice device) {
  return give_of_device(device, context, primary_context());
}
DRIVER(cuDevicePrimaryCtxRelease_v2, CUdevice device) { return check_ordinal(device); }
DRIVER(cuDevicePrimaryCtxSetFlags_v2, CUdevice device, unsigned flags) {
  return give_of_device(device, &primary_context()->flags, flags);
}
DRIVER(cuDevicePrimaryCtxReset_v2, CUdevice device) {
  return device == 0 ? quietly([] { return cudaDeviceReset(); }) : cudaErrorInvalidDevice;
}

DRIVER(cuDevicePrimaryCtxGetState, CUdevice device, unsigned* flags, int* is_active) {
  give(flags, primary_context()->flags);
  return give_of_device(device, is_active, 1);
}

DRIVER(cuCtxCreate_v2, CUcontext* context, unsigned flags, CUdevice device) {
  return create(context, flags, device);
}
DRIVER(cuCtxCreate_v3, CUcontext* context, void*, int, unsigned flags, CUdevice device) {
  return create(context, flags, device);
}
DRIVER(cuCtxCreate_v4, CUcontext* context, void*, unsigned flags, CUdevice device) {
  return create(context, flags, device);
}

DRIVER(cuCtxDestroy_v2, CUcontext context) {
  if (context == primary_context() || !Contexts::all().has(context))
    return cudaErrorDeviceUninitialized;
  quietly([] { return cudaDeviceSynchronize(); });
  if (current_context() == context) pop();
  return Contexts::all().destroy(context);
}

DRIVER(cuCtxGetCurrent, CUcontext* context) { return give(context, current_context()); }

DRIVER(cuCtxSetCurrent, CUcontext context) {
  pop();
  return context ? push(context) : cudaSuccess;
}

DRIVER(cuCtxPushCurrent_v2, CUcontext context) {
  current_context();
  return push(context);
}

DRIVER(cuCtxPopCurrent_v2, CUcontext* context) {
  CUcontext popped = pop();
  give(context, popped);
  return require(popped != nullptr, cudaErrorDeviceUninitialized);
}

DRIVER(cuCtxGetDevice, CUdevice* device) {
  return in_context([&] { return give(device, 0); });
}
DRIVER(cuCtxGetDevice_v2, CUdevice* device, CUcontext) { return give(device, 0); }
DRIVER(cuCtxGetFlags, unsigned* flags) {
  return in_context([&] { return give(flags, current_context()->flags); });
}
DRIVER(cuCtxGetApiVersion, CUcontext, unsigned* version) { return give(version, 3020); }

DRIVER(cuCtxGetId, CUcontext context, unsigned long long* id) {
  return give(id, reinterpret_cast<uintptr_t>(context ? context : current_context()));
}

DRIVER(cuCtxSynchronize) {
  return in_context([] { return cudaDeviceSynchronize(); });
}
DRIVER(cuCtxSynchronize_v2, CUcontext) {
  return quietly([] { return cudaDeviceSynchronize(); });
}

DRIVER(cuStreamGetCtx, CUstream stream, CUcontext* context) {
  CUcontext own = current_context() ? current_context() : primary_context();
  return quietly(
      [&] { return is_stream(stream) ? give(context, own) : cudaErrorInvalidResourceHandle; });
}

DRIVER(cuStreamGetCtx_v2, CUstream stream, CUcontext* context, void** green_context) {
  give(green_context, nullptr);
  return driver_cuStreamGetCtx(stream, context);
}

}  // namespace emulator

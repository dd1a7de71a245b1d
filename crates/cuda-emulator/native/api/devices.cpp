// Choosing, setting up and resetting the one device.
#include <cstdio>
#include <map>

#include "../runtime/memory.h"
#include "../runtime/modules.h"
#include "api.h"
#include "limits.h"
#include "streams.h"

namespace emulator {
namespace {

// The program can read these back. Only the size of the heap changes how a kernel runs here.
struct Preferences {
  unsigned flags = 0;
  cudaFuncCache cache = cudaFuncCachePreferNone;
  std::map<int, size_t> limits = {{cudaLimitStackSize, 1024},
                                  {cudaLimitPrintfFifoSize, 1 << 20},
                                  {cudaLimitMallocHeapSize, kDefaultKernelHeapBytes},
                                  {cudaLimitDevRuntimePendingLaunchCount, 2048},
                                  {cudaLimitMaxL2FetchGranularity, 64},
                                  {cudaLimitPersistingL2CacheSize, 0}};
  std::set<int> fixed_limits;
};

std::mutex preferences_mutex;

Preferences& preferences() {
  static Preferences& instance = *new Preferences;
  return instance;
}

template <typename Body>
cudaError_t with_preferences(Body body) {
  const std::lock_guard lock(preferences_mutex);
  return with_device([&] { return body(preferences()); });
}

}  // namespace

void fix_limits_for(const Kernel& kernel) {
  const std::lock_guard lock(preferences_mutex);
  if (kernel.prints) preferences().fixed_limits.insert(cudaLimitPrintfFifoSize);
  if (kernel.allocates) preferences().fixed_limits.insert(cudaLimitMallocHeapSize);
}

EXPORTED cudaError_t cudaGetDeviceCount(int* count) { return remember(give(count, 1)); }
EXPORTED cudaError_t cudaGetDevice(int* ordinal) { return remember(give(ordinal, 0)); }
EXPORTED cudaError_t cudaSetDevice(int ordinal) {
  has_used_device = true;
  return remember(check_ordinal(ordinal));
}
EXPORTED cudaError_t cudaChooseDevice(int* ordinal, const cudaDeviceProp*) {
  return cudaGetDevice(ordinal);
}
EXPORTED cudaError_t cudaInitDevice(int ordinal, unsigned, unsigned) {
  return cudaSetDevice(ordinal);
}
EXPORTED cudaError_t cudaDriverGetVersion(int* version) {
  return remember(give(version, CUDART_VERSION));
}
EXPORTED cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }
EXPORTED cudaError_t cudaDeviceSynchronize() {
  return with_device([] {
    const cudaError_t error = check_not_capturing();
    return error != cudaSuccess ? error : synchronize_device();
  });
}

EXPORTED cudaError_t cudaDeviceReset() {
  synchronize_device();
  release_all();
  reset_modules();
  clear_sticky_error();
  limit_kernel_heap(kDefaultKernelHeapBytes);
  with_preferences([](Preferences& own) { return give(&own, Preferences{}); });
  cudaGetLastError();
  return cudaSuccess;
}

#if CUDART_VERSION < 13000
EXPORTED cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
EXPORTED cudaError_t cudaThreadExit() { return cudaDeviceReset(); }
#endif

EXPORTED cudaError_t cudaSetDeviceFlags(unsigned flags) {
  if ((flags & ~cudaDeviceMask) != 0) return remember(cudaErrorInvalidValue);
  return with_preferences([&](Preferences& own) { return give(&own.flags, flags); });
}

EXPORTED cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return with_preferences(
      [&](Preferences& own) { return give(flags, own.flags | cudaDeviceMapHost); });
}

EXPORTED cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache cache) {
  return with_preferences([&](Preferences& own) { return give(&own.cache, cache); });
}

EXPORTED cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* cache) {
  return with_preferences([&](Preferences& own) { return give(cache, own.cache); });
}

EXPORTED cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return with_preferences([&](Preferences& own) {
    if (own.fixed_limits.contains(limit)) return cudaErrorInvalidValue;
    if (limit == cudaLimitMallocHeapSize) limit_kernel_heap(value);
    return own.limits.contains(limit) ? give(&own.limits[limit], value) : cudaErrorUnsupportedLimit;
  });
}

EXPORTED cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return with_preferences([&](Preferences& own) {
    return own.limits.contains(limit) ? give(value, own.limits[limit]) : cudaErrorUnsupportedLimit;
  });
}

EXPORTED cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int ordinal) {
  if (ordinal != 0 || !text || size <= 0)
    return remember(ordinal != 0 ? cudaErrorInvalidDevice : cudaErrorInvalidValue);
  std::snprintf(text, size, "0000:00:00.0");
  return cudaSuccess;
}

// A device is not its own peer.
EXPORTED cudaError_t cudaDeviceCanAccessPeer(int* can_access, int ordinal, int peer) {
  return remember(ordinal == 0 && peer == 0 ? give(can_access, 0) : cudaErrorInvalidDevice);
}

EXPORTED cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned) {
  return remember(peer == 0 ? cudaErrorPeerAccessUnsupported : cudaErrorInvalidDevice);
}

// These concern caches and profilers, which the device does not have.
EXPORTED cudaError_t cudaCtxResetPersistingL2Cache() { return remember(sticky_error()); }
EXPORTED cudaError_t cudaProfilerStart() { return remember(sticky_error()); }
EXPORTED cudaError_t cudaProfilerStop() { return remember(sticky_error()); }

}  // namespace emulator

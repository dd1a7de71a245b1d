// Getting and freeing each kind of memory, and asking what a pointer is.
#include <algorithm>
#include <map>

#include "../runtime/memory.h"
#include "../runtime/races/shadow.h"
#include "api.h"
#include "streams.h"

// All pools take from the one heap. Their attributes say how much to keep, which has no effect here.
struct CUmemPoolHandle_st {
  std::map<int, uint64_t> attributes = {{cudaMemPoolReuseFollowEventDependencies, 1},
                                        {cudaMemPoolReuseAllowOpportunistic, 1},
                                        {cudaMemPoolReuseAllowInternalDependencies, 1},
                                        {cudaMemPoolAttrReleaseThreshold, 0}};
};

namespace emulator {
namespace {

using Pools = Handles<CUmemPoolHandle_st>;

constexpr size_t kPitchAlignment = 512;

cudaError_t allocate_into(void** pointer, size_t size, MemoryKind kind, unsigned flags = 0) {
  return with_device([&] {
    if (!pointer) return cudaErrorInvalidValue;
    if (const cudaError_t error = kind == MemoryKind::Pooled ? cudaSuccess : check_not_capturing())
      return error;
    *pointer = size == 0 ? nullptr : allocate(size, kind, flags);
    return require(size == 0 || *pointer, cudaErrorMemoryAllocation);
  });
}

bool is_host_memory(const std::optional<Region>& region) { return region && region->is_of_host(); }
bool is_managed(const std::optional<Region>& region) { return region && region->is_managed(); }

// Memory is freed when all work that may use it is done. `kinds` are those that the call is for.
cudaError_t wait_and_release(const void* start, std::initializer_list<MemoryKind> kinds,
                             cudaError_t otherwise = cudaErrorInvalidValue) {
  if (const cudaError_t error = cudaDeviceSynchronize()) return error;
  return remember(
      require(std::ranges::any_of(kinds, [&](MemoryKind kind) { return release(start, kind); }),
              otherwise));
}

cudaMemPool_t default_pool() {
  static cudaMemPool_t pool = nullptr;
  [[maybe_unused]] static const cudaError_t created = Pools::all().create(&pool, {});
  return pool;
}

// Advice about managed memory moves nothing here, so it is only checked.
cudaError_t check_advice(const void* start, size_t size, cudaStream_t stream) {
  return in_stream(stream, [&] {
    const std::optional<Region> region = find_region(start);
    return require(is_managed(region) && size != 0 && region->holds(start, size));
  });
}

template <typename Body>
cudaError_t with_pool_attribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, const void* value,
                                Body body) {
  return with_device([&] {
    if (!Pools::all().has(pool) || !value) return cudaErrorInvalidValue;
    if (!pool->attributes.contains(attribute))
      stop(nullptr, "the statistics of a memory pool are not emulated");
    return body(pool->attributes[attribute], attribute == cudaMemPoolAttrReleaseThreshold);
  });
}

}  // namespace

EXPORTED cudaError_t cudaMalloc(void** pointer, size_t size) {
  return allocate_into(pointer, size, MemoryKind::Device);
}

EXPORTED cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
  if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
    return remember(cudaErrorInvalidValue);
  return allocate_into(pointer, size, MemoryKind::Managed);
}

EXPORTED cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  if (!pitch) return remember(cudaErrorInvalidValue);
  *pitch = (width + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
  size_t size = 0;
  return __builtin_mul_overflow(*pitch, height, &size) ? remember(cudaErrorMemoryAllocation)
                                                       : cudaMalloc(pointer, size);
}

EXPORTED cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  if (!pointer) return remember(cudaErrorInvalidValue);
  *pointer = {nullptr, 0, extent.width, extent.height};
  return cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width,
                         extent.height * extent.depth);
}

EXPORTED cudaError_t cudaFree(void* pointer) {
  if (!pointer) return with_device([] { return cudaSuccess; });
  return wait_and_release(pointer, {MemoryKind::Device, MemoryKind::Managed, MemoryKind::Pooled});
}

EXPORTED cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
  constexpr unsigned kKnown =
      cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined;
  if ((flags & ~kKnown) != 0) return remember(cudaErrorInvalidValue);
  return allocate_into(pointer, size, MemoryKind::Pinned, flags);
}

EXPORTED cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return cudaHostAlloc(pointer, size, 0);
}

EXPORTED cudaError_t cudaFreeHost(void* pointer) {
  return pointer ? wait_and_release(pointer, {MemoryKind::Pinned}) : cudaFree(nullptr);
}

EXPORTED cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
  return with_device([&] {
    if (!pointer || size == 0) return cudaErrorInvalidValue;
    return require(
        add_region({reinterpret_cast<uintptr_t>(pointer), size, MemoryKind::Registered, flags}),
        cudaErrorHostMemoryAlreadyRegistered);
  });
}

EXPORTED cudaError_t cudaHostUnregister(void* pointer) {
  return wait_and_release(pointer, {MemoryKind::Registered}, cudaErrorHostMemoryNotRegistered);
}

EXPORTED cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return with_device([&] {
    return flags == 0 && is_host_memory(find_region(on_host)) ? give(on_device, on_host)
                                                              : cudaErrorInvalidValue;
  });
}

// With unified addressing, all pinned memory is mapped.
EXPORTED cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return with_device([&] {
    const std::optional<Region> region = find_region(pointer);
    return is_host_memory(region) ? give(flags, region->flags | cudaHostAllocMapped)
                                  : cudaErrorInvalidValue;
  });
}

EXPORTED cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  if (free) *free = free_memory();
  if (total) *total = total_memory();
  return remember(sticky_error());
}

EXPORTED cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes,
                                              const void* pointer) {
  return with_device([&] {
    const std::optional<Region> region = find_region(pointer);
    cudaPointerAttributes result = {};
    result.type = !region                  ? cudaMemoryTypeUnregistered
                  : is_host_memory(region) ? cudaMemoryTypeHost
                  : is_managed(region)     ? cudaMemoryTypeManaged
                                           : cudaMemoryTypeDevice;
    result.device = region ? 0 : cudaInvalidDeviceId;
    result.devicePointer = region ? const_cast<void*>(pointer) : nullptr;
    result.hostPointer = result.type != cudaMemoryTypeDevice ? const_cast<void*>(pointer) : nullptr;
    return give(attributes, result);
  });
}

#if CUDART_VERSION >= 13000
EXPORTED cudaError_t cudaMemPrefetchAsync(const void* start, size_t size, cudaMemLocation to,
                                          unsigned, cudaStream_t stream) {
  if (to.type == cudaMemLocationTypeDevice && to.id != 0) return remember(cudaErrorInvalidDevice);
  return check_advice(start, size, stream);
}

EXPORTED cudaError_t cudaMemAdvise(const void* start, size_t size, cudaMemoryAdvise,
                                   cudaMemLocation) {
  return check_advice(start, size, nullptr);
}
#else
EXPORTED cudaError_t cudaMemPrefetchAsync(const void* start, size_t size, int to,
                                          cudaStream_t stream) {
  if (to != 0 && to != cudaCpuDeviceId) return remember(cudaErrorInvalidDevice);
  return check_advice(start, size, stream);
}

EXPORTED cudaError_t cudaMemAdvise(const void* start, size_t size, cudaMemoryAdvise, int) {
  return check_advice(start, size, nullptr);
}
#endif

EXPORTED cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* start, size_t size,
                                              unsigned) {
  return check_advice(start, std::max<size_t>(size, 1), stream);
}

EXPORTED cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) {
  return in_stream(stream, [&] { return allocate_into(pointer, size, MemoryKind::Pooled); });
}

EXPORTED cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return in_stream(stream, [&] {
    const std::optional<Region> region = find_region(pointer);
    if (!region || region->start != reinterpret_cast<uintptr_t>(pointer)) return require(!pointer);
    // A graph keeps its memory from one launch to the next.
    if (is_capturing(stream)) return cudaSuccess;
    return submit(stream, [pointer, region] {
      WatchedWork("cudaFreeAsync").free(pointer, region->size);
      release(pointer, region->kind);
      return cudaSuccess;
    });
  });
}

EXPORTED cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t pool,
                                             cudaStream_t stream) {
  return Pools::all().has(pool) ? cudaMallocAsync(pointer, size, stream)
                                : remember(cudaErrorInvalidValue);
}

EXPORTED cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int ordinal) {
  return with_device(
      [&] { return ordinal == 0 ? give(pool, default_pool()) : cudaErrorInvalidDevice; });
}

EXPORTED cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int ordinal) {
  return cudaDeviceGetDefaultMemPool(pool, ordinal);
}

EXPORTED cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return with_device([&] {
    if (!properties) return cudaErrorInvalidValue;
    const bool is_plain = properties->handleTypes == cudaMemHandleTypeNone &&
                          properties->location.type == cudaMemLocationTypeDevice;
    if (!is_plain)
      stop(nullptr, "a memory pool on the host, or one that processes share, is not emulated");
    return Pools::all().create(pool, {});
  });
}

EXPORTED cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return with_device(
      [&] { return pool == default_pool() ? cudaErrorInvalidValue : Pools::all().destroy(pool); });
}

EXPORTED cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t) {
  return with_device([&] { return require(Pools::all().has(pool)); });
}

EXPORTED cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute,
                                             void* value) {
  return with_pool_attribute(pool, attribute, value, [&](uint64_t& own, bool is_wide) {
    return give(&own, is_wide ? *static_cast<uint64_t*>(value) : *static_cast<int*>(value));
  });
}

EXPORTED cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute,
                                             void* value) {
  return with_pool_attribute(pool, attribute, value, [&](uint64_t own, bool is_wide) {
    return is_wide ? give(static_cast<uint64_t*>(value), own) : give(static_cast<int*>(value), own);
  });
}

}  // namespace emulator

// The driver API: memory.
#include "../api/copies.h"
#include "../runtime/memory.h"
#include "driver.h"

namespace emulator {
namespace {

void** as_pointers(CUdeviceptr* addresses) { return reinterpret_cast<void**>(addresses); }

template <typename Host>
void* side_of(CUmemorytype type, Host* on_host, CUdeviceptr on_device) {
  if (type == CU_MEMORYTYPE_ARRAY) stop(nullptr, "a CUDA array is not emulated");
  return type == CU_MEMORYTYPE_HOST ? const_cast<void*>(on_host) : pointer_to(on_device);
}

cudaMemcpy3DParms in_3d(const CUDA_MEMCPY2D& copy) {
  cudaMemcpy3DParms result = {};
  result.srcPtr = {side_of(copy.srcMemoryType, copy.srcHost, copy.srcDevice), copy.srcPitch,
                   copy.WidthInBytes, copy.Height};
  result.dstPtr = {side_of(copy.dstMemoryType, copy.dstHost, copy.dstDevice), copy.dstPitch,
                   copy.WidthInBytes, copy.Height};
  result.srcPos = {copy.srcXInBytes, copy.srcY, 0};
  result.dstPos = {copy.dstXInBytes, copy.dstY, 0};
  result.extent = {copy.WidthInBytes, copy.Height, 1};
  result.kind = cudaMemcpyDefault;
  return result;
}

// What the driver does not know has no attributes, and they are 0 where that is no error.
cudaError_t give_attribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const std::optional<Region> found = find_region(pointer_to(address));
  const Region region = found.value_or(Region{});
  const auto put = [&](auto own) {
    return give(static_cast<decltype(own)*>(value), found ? own : decltype(own){});
  };
  CUcontext context = nullptr;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return cuCtxGetCurrent(&context) == CUDA_SUCCESS ? put(context) : cudaErrorInvalidValue;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put(unsigned{region.is_of_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE});
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return put(address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return put(region.is_visible_to_host() ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return put(unsigned{region.is_managed()});
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return put(0);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return put(region.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return put(region.size);
    default: stop(nullptr, format("the pointer attribute %d is not emulated", attribute));
  }
}

}  // namespace

DRIVER(cuMemAlloc_v2, CUdeviceptr* address, size_t size) {
  return in_context(
      [&] { return size == 0 ? cudaErrorInvalidValue : cudaMalloc(as_pointers(address), size); });
}
DRIVER(cuMemAllocPitch_v2, CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
       unsigned) {
  return in_context([&] { return cudaMallocPitch(as_pointers(address), pitch, width, height); });
}
DRIVER(cuMemAllocManaged, CUdeviceptr* address, size_t size, unsigned flags) {
  return in_context([&] { return cudaMallocManaged(as_pointers(address), size, flags); });
}
DRIVER(cuMemAllocAsync, CUdeviceptr* address, size_t size, CUstream stream) {
  return in_context([&] { return cudaMallocAsync(as_pointers(address), size, stream); });
}
DRIVER(cuMemAllocHost_v2, void** pointer, size_t size) {
  return in_context([&] { return cudaMallocHost(pointer, size); });
}
DRIVER(cuMemHostAlloc, void** pointer, size_t size, unsigned flags) {
  return in_context([&] { return cudaHostAlloc(pointer, size, flags); });
}
DRIVER(cuMemFree_v2, void* pointer) {
  return in_context([&] { return cudaFree(pointer); });
}
DRIVER(cuMemFreeAsync, void* pointer, CUstream stream) {
  return in_context([&] { return cudaFreeAsync(pointer, stream); });
}
DRIVER(cuMemFreeHost, void* pointer) {
  return in_context([&] { return cudaFreeHost(pointer); });
}
DRIVER(cuMemHostRegister_v2, void* pointer, size_t size, unsigned flags) {
  return in_context([&] { return cudaHostRegister(pointer, size, flags); });
}
DRIVER(cuMemHostUnregister, void* pointer) {
  return in_context([&] { return cudaHostUnregister(pointer); });
}
DRIVER(cuMemHostGetDevicePointer_v2, void** on_device, void* on_host, unsigned flags) {
  return in_context([&] { return cudaHostGetDevicePointer(on_device, on_host, flags); });
}
DRIVER(cuMemGetInfo_v2, size_t* free, size_t* total) {
  return in_context([&] { return cudaMemGetInfo(free, total); });
}

// A device address is passed just as a pointer is.
DRIVER(cuMemcpy, void* to, const void* from, size_t size) {
  return in_context([&] { return cudaMemcpy(to, from, size, cudaMemcpyDefault); });
}
DRIVER(cuMemcpyAsync, void* to, const void* from, size_t size, CUstream stream) {
  return in_context([&] { return cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream); });
}
DRIVER(cuMemcpyHtoD_v2, void* to, const void* from, size_t size) {
  return in_context([&] { return cudaMemcpy(to, from, size, cudaMemcpyHostToDevice); });
}
DRIVER(cuMemcpyHtoDAsync_v2, void* to, const void* from, size_t size, CUstream stream) {
  return in_context(
      [&] { return cudaMemcpyAsync(to, from, size, cudaMemcpyHostToDevice, stream); });
}
DRIVER(cuMemcpyDtoH_v2, void* to, const void* from, size_t size) {
  return in_context([&] { return cudaMemcpy(to, from, size, cudaMemcpyDeviceToHost); });
}
DRIVER(cuMemcpyDtoHAsync_v2, void* to, const void* from, size_t size, CUstream stream) {
  return in_context(
      [&] { return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToHost, stream); });
}
DRIVER(cuMemcpyDtoD_v2, void* to, const void* from, size_t size) {
  return in_context([&] { return cudaMemcpy(to, from, size, cudaMemcpyDeviceToDevice); });
}
DRIVER(cuMemcpyDtoDAsync_v2, void* to, const void* from, size_t size, CUstream stream) {
  return in_context(
      [&] { return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream); });
}
DRIVER(cuMemsetD8_v2, void* start, uint8_t value, size_t count) {
  return in_context(
      [&] { return fill_with_words(start, {value, sizeof value}, count, nullptr, false); });
}
DRIVER(cuMemsetD8Async, void* start, uint8_t value, size_t count, CUstream stream) {
  return in_context(
      [&] { return fill_with_words(start, {value, sizeof value}, count, stream, true); });
}
DRIVER(cuMemsetD16_v2, void* start, uint16_t value, size_t count) {
  return in_context(
      [&] { return fill_with_words(start, {value, sizeof value}, count, nullptr, false); });
}
DRIVER(cuMemsetD16Async, void* start, uint16_t value, size_t count, CUstream stream) {
  return in_context(
      [&] { return fill_with_words(start, {value, sizeof value}, count, stream, true); });
}
DRIVER(cuMemsetD32_v2, void* start, uint32_t value, size_t count) {
  return in_context(
      [&] { return fill_with_words(start, {value, sizeof value}, count, nullptr, false); });
}
DRIVER(cuMemsetD32Async, void* start, uint32_t value, size_t count, CUstream stream) {
  return in_context(
      [&] { return fill_with_words(start, {value, sizeof value}, count, stream, true); });
}

DRIVER(cuMemcpy2D_v2, const CUDA_MEMCPY2D* copy) {
  const cudaMemcpy3DParms whole = in_3d(*copy);
  return in_context([&] { return cudaMemcpy3D(&whole); });
}

DRIVER(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D* copy, CUstream stream) {
  const cudaMemcpy3DParms whole = in_3d(*copy);
  return in_context([&] { return cudaMemcpy3DAsync(&whole, stream); });
}

DRIVER(cuMemGetAddressRange_v2, CUdeviceptr* start, size_t* size, CUdeviceptr address) {
  const std::optional<Region> region = find_region(pointer_to(address));
  if (!region) return cudaErrorSymbolNotFound;
  give(start, region->start);
  give(size, region->size);
  return cudaSuccess;
}

DRIVER(cuPointerGetAttribute, void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return find_region(pointer_to(address)) ? give_attribute(value, attribute, address)
                                          : cudaErrorInvalidValue;
}

DRIVER(cuPointerGetAttributes, unsigned count, const CUpointer_attribute* attributes, void** values,
       CUdeviceptr address) {
  for (unsigned index = 0; index < count; index++) {
    if (const cudaError_t error = give_attribute(values[index], attributes[index], address))
      return error;
  }
  return cudaSuccess;
}

}  // namespace emulator

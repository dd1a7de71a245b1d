// The attributes and properties of the device. What the emulator lacks, the device does not claim.
#include <climits>
#include <cstdio>
#include <map>

#include "../runtime/device.h"
#include "../runtime/memory.h"
#include "api.h"

namespace emulator {
namespace {

constexpr int kRegisters = 64 << 10;
constexpr int kKilohertz = 1'000'000;

struct Description {
  cudaDeviceProp properties = {};
  // Every other attribute is 0.
  std::map<int, int> attributes;

  template <typename Field>
  void set(cudaDeviceAttr attribute, Field& field, unsigned value) {
    field = attributes[attribute] = static_cast<int>(value);
  }

  // The attributes of one array have consecutive numbers.
  void set(cudaDeviceAttr first, int* fields, std::initializer_list<int> values) {
    int number = first;
    for (const int value : values) *fields++ = attributes[number++] = value;
  }
};

// A program that uses textures is told so by name, and not sent away by limits of 0.
void describe_textures(Description& all) {
  cudaDeviceProp& own = all.properties;
  all.set(cudaDevAttrTextureAlignment, own.textureAlignment, 512);
  all.set(cudaDevAttrTexturePitchAlignment, own.texturePitchAlignment, 32);
  all.set(cudaDevAttrSurfaceAlignment, own.surfaceAlignment, 512);
  all.set(cudaDevAttrMaxTexture1DWidth, own.maxTexture1D, 131072);
  all.set(cudaDevAttrMaxTexture1DMipmappedWidth, own.maxTexture1DMipmap, 32768);
  all.set(cudaDevAttrMaxTexture1DLayeredWidth, own.maxTexture1DLayered, {32768, 2048});
  all.set(cudaDevAttrMaxTexture2DWidth, own.maxTexture2D, {131072, 65536});
  all.set(cudaDevAttrMaxTexture2DMipmappedWidth, own.maxTexture2DMipmap, {32768, 32768});
  all.set(cudaDevAttrMaxTexture2DLinearWidth, own.maxTexture2DLinear, {131072, 65000, 2097120});
  all.set(cudaDevAttrMaxTexture2DGatherWidth, own.maxTexture2DGather, {32768, 32768});
  all.set(cudaDevAttrMaxTexture2DLayeredWidth, own.maxTexture2DLayered, {32768, 32768, 2048});
  all.set(cudaDevAttrMaxTexture3DWidth, own.maxTexture3D, {16384, 16384, 16384});
  all.set(cudaDevAttrMaxTexture3DWidthAlt, own.maxTexture3DAlt, {8192, 8192, 32768});
  all.set(cudaDevAttrMaxTextureCubemapWidth, own.maxTextureCubemap, 32768);
  all.set(cudaDevAttrMaxTextureCubemapLayeredWidth, own.maxTextureCubemapLayered, {32768, 2046});
  all.set(cudaDevAttrMaxSurface1DWidth, own.maxSurface1D, 32768);
  all.set(cudaDevAttrMaxSurface1DLayeredWidth, own.maxSurface1DLayered, {32768, 2048});
  all.set(cudaDevAttrMaxSurface2DWidth, own.maxSurface2D, {131072, 65536});
  all.set(cudaDevAttrMaxSurface2DLayeredWidth, own.maxSurface2DLayered, {32768, 32768, 2048});
  all.set(cudaDevAttrMaxSurface3DWidth, own.maxSurface3D, {16384, 16384, 16384});
  all.set(cudaDevAttrMaxSurfaceCubemapWidth, own.maxSurfaceCubemap, 32768);
  all.set(cudaDevAttrMaxSurfaceCubemapLayeredWidth, own.maxSurfaceCubemapLayered, {32768, 2046});
  all.attributes[cudaDevAttrMaxTexture1DLinearWidth] = 1 << 28;
}

void describe_limits(Description& all, const Device& limits) {
  cudaDeviceProp& own = all.properties;
  all.set(cudaDevAttrComputeCapabilityMajor, own.major, limits.architecture / 10);
  all.set(cudaDevAttrComputeCapabilityMinor, own.minor, limits.architecture % 10);
  all.set(cudaDevAttrMultiProcessorCount, own.multiProcessorCount, kMultiprocessors);
  all.set(cudaDevAttrWarpSize, own.warpSize, kWarpSize);
  all.set(cudaDevAttrMaxThreadsPerBlock, own.maxThreadsPerBlock, kMostThreadsInBlock);
  all.set(cudaDevAttrMaxBlockDimX, own.maxThreadsDim,
          {kLargestBlock[0], kLargestBlock[1], kLargestBlock[2]});
  all.set(cudaDevAttrMaxGridDimX, own.maxGridSize,
          {kLargestGrid[0], kLargestGrid[1], kLargestGrid[2]});
  all.set(cudaDevAttrMaxThreadsPerMultiProcessor, own.maxThreadsPerMultiProcessor,
          limits.warps * kWarpSize);
  all.set(cudaDevAttrMaxBlocksPerMultiprocessor, own.maxBlocksPerMultiProcessor, limits.blocks);
  all.set(cudaDevAttrMaxRegistersPerBlock, own.regsPerBlock, kRegisters);
  all.set(cudaDevAttrMaxRegistersPerMultiprocessor, own.regsPerMultiprocessor, kRegisters);
  all.set(cudaDevAttrMaxSharedMemoryPerBlock, own.sharedMemPerBlock, kDefaultSharedLimit);
  all.set(cudaDevAttrMaxSharedMemoryPerBlockOptin, own.sharedMemPerBlockOptin,
          limits.shared_limit());
  all.set(cudaDevAttrMaxSharedMemoryPerMultiprocessor, own.sharedMemPerMultiprocessor,
          limits.shared_kib << 10);
  all.set(cudaDevAttrReservedSharedMemoryPerBlock, own.reservedSharedMemPerBlock,
          limits.reserved_shared_bytes());
  all.set(cudaDevAttrTotalConstantMemory, own.totalConstMem, 64 << 10);
  all.set(cudaDevAttrMaxPitch, own.memPitch, INT_MAX);
  all.set(cudaDevAttrL2CacheSize, own.l2CacheSize, 4 << 20);
  all.set(cudaDevAttrGlobalMemoryBusWidth, own.memoryBusWidth, 128);
  all.attributes[cudaDevAttrClockRate] = all.attributes[cudaDevAttrMemoryClockRate] = kKilohertz;
  all.attributes[cudaDevAttrSingleToDoublePrecisionPerfRatio] = 1;
#if CUDART_VERSION < 13000
  own.clockRate = own.memoryClockRate = kKilohertz;
  own.singleToDoublePrecisionPerfRatio = own.deviceOverlap = 1;
#endif
}

Description describe_device() {
  Description all;
  cudaDeviceProp& own = all.properties;
  std::snprintf(own.name, sizeof own.name, "cubuild emulator (sm_%u)", device().architecture);
  own.totalGlobalMem = total_memory();
  describe_limits(all, device());
  describe_textures(all);
  all.set(cudaDevAttrUnifiedAddressing, own.unifiedAddressing, 1);
  all.set(cudaDevAttrCanMapHostMemory, own.canMapHostMemory, 1);
  all.set(cudaDevAttrCanUseHostPointerForRegisteredMem, own.canUseHostPointerForRegisteredMem, 1);
  all.set(cudaDevAttrManagedMemory, own.managedMemory, 1);
  all.set(cudaDevAttrConcurrentManagedAccess, own.concurrentManagedAccess, 1);
  all.set(cudaDevAttrConcurrentKernels, own.concurrentKernels, 1);
  all.set(cudaDevAttrAsyncEngineCount, own.asyncEngineCount, 2);
  all.attributes[cudaDevAttrGpuOverlap] = 1;
  all.set(cudaDevAttrCooperativeLaunch, own.cooperativeLaunch, 1);
  all.set(cudaDevAttrStreamPrioritiesSupported, own.streamPrioritiesSupported, 1);
  all.set(cudaDevAttrGlobalL1CacheSupported, own.globalL1CacheSupported, 1);
  all.set(cudaDevAttrLocalL1CacheSupported, own.localL1CacheSupported, 1);
  all.attributes[cudaDevAttrHostRegisterSupported] = 1;
  all.attributes[cudaDevAttrMemoryPoolsSupported] = 1;
#if CUDART_VERSION >= 12000
  own.hostRegisterSupported = own.memoryPoolsSupported = 1;
#endif
  return all;
}

// A module that is loaded later may raise the device's architecture.
const Description& description() {
  static std::mutex mutex;
  static auto& known = *new std::map<unsigned, Description>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(device().architecture);
  if (is_new) entry->second = describe_device();
  return entry->second;
}

}  // namespace

EXPORTED cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  return remember(ordinal != 0 ? cudaErrorInvalidDevice
                               : give(properties, description().properties));
}

EXPORTED cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  if (ordinal != 0) return remember(cudaErrorInvalidDevice);
  if (attribute < 1 || attribute >= cudaDevAttrMax) return remember(cudaErrorInvalidValue);
  const std::map<int, int>& attributes = description().attributes;
  return remember(give(value, attributes.contains(attribute) ? attributes.at(attribute) : 0));
}

}  // namespace emulator

// Launching kernels, and their attributes and occupancy.
#include <cstring>
#include <utility>

#include "../runtime/device.h"
#include "../runtime/grid.h"
#include "api.h"
#include "limits.h"
#include "streams.h"

namespace emulator {
namespace {

// The emulator has no registers. With this many, they would not limit a kernel's occupancy either.
constexpr int kReportedRegisters = 32;

// CUDA 13 has other errors for a launch whose sizes are out of range, and for what is no kernel.
constexpr cudaError_t kBadSizes =
    CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration;
constexpr cudaError_t kNoKernel =
    CUDART_VERSION >= 13000 ? cudaErrorInvalidResourceHandle : cudaErrorInvalidDeviceFunction;

struct Configuration {
  dim3 grid_size;
  dim3 block_size;
  size_t shared_bytes;
  cudaStream_t stream;
};

// What `<<<...>>>` has given. The arguments of one launch may make another. This has no destructor,
// since those of a program's globals may launch kernels after it would have run.
struct PendingConfiguration {
  Configuration given;
  PendingConfiguration* outer;
};
thread_local PendingConfiguration* pending = nullptr;

bool fits(Index size, const int (&largest)[3]) {
  const auto within = [](unsigned value, unsigned limit) { return value >= 1 && value <= limit; };
  return within(size.x, largest[0]) && within(size.y, largest[1]) && within(size.z, largest[2]);
}

template <typename Body>
cudaError_t with_kernel(const void* handle, Body body) {
  return with_device([&] {
    Kernel* kernel = find_kernel(handle);
    if (!kernel) return kNoKernel;
    return kernel->module->runs_on_device() ? body(*kernel) : cudaErrorNoKernelImageForDevice;
  });
}

cudaError_t check_launch(const Launch& launch) {
  if (!fits(launch.grid_size, kLargestGrid) || !fits(launch.block_size, kLargestBlock) ||
      launch.thread_count() > kMostThreadsInBlock) {
    return kBadSizes;
  }
  if (launch.thread_count() > launch.kernel->thread_limit() ||
      launch.dynamic_shared_bytes > launch.kernel->most_dynamic_shared()) {
    return cudaErrorInvalidValue;
  }
  return require(!launch.is_cooperative || launch.block_count() <= launch.resident_blocks(),
                 cudaErrorCooperativeLaunchTooLarge);
}

cudaError_t launch_kernel(const void* handle, const Configuration& given, void** arguments,
                          bool is_cooperative) {
  return with_kernel(handle, [&](Kernel& kernel) {
    if (!is_stream(given.stream)) return cudaErrorInvalidResourceHandle;
    if (!arguments && !kernel.parameters.empty()) return cudaErrorInvalidValue;
    if (!kernel.cluster_attribute.empty()) {
      stop(HostCalls::here().describe().c_str(),
           format("`%s` is not emulated, so the kernel %s cannot run",
                  kernel.cluster_attribute.c_str(), demangled(kernel.name).c_str()));
    }
    const auto index_of = [](dim3 size) { return Index{size.x, size.y, size.z}; };
    Launch launch{{&kernel, index_of(given.grid_size), index_of(given.block_size)},
                  given.shared_bytes,
                  is_cooperative};
    if (const cudaError_t error = check_launch(launch)) return error;
    for (const auto& [offset, size] : kernel.parameters) {
      launch.parameters.resize(offset + size);
      std::memcpy(launch.parameters.data() + offset, *arguments++, size);
    }
    translate(kernel);
    fix_limits_for(kernel);
    // As on a GPU, the launch succeeds, and a fault shows in the calls after it.
    return submit(given.stream, [launch = std::move(launch)] { return Grid::run(launch); });
  });
}

// Whether a launch attribute asks for something other than speed, which the emulator lacks.
bool asks_for_clusters(const cudaLaunchAttribute& attribute) {
  const auto& size = attribute.val.clusterDim;
  return attribute.id == cudaLaunchAttributeClusterDimension && size.x * size.y * size.z > 1;
}

bool is_hint(cudaLaunchAttributeID id) {
#if CUDART_VERSION >= 12000
  if (id == cudaLaunchAttributeMemSyncDomain || id == cudaLaunchAttributeMemSyncDomainMap)
    return true;
#endif
  return id != cudaLaunchAttributeProgrammaticEvent && id <= cudaLaunchAttributePriority;
}

}  // namespace

EXPORTED unsigned __cudaPushCallConfiguration(dim3 grid_size, dim3 block_size, size_t shared_bytes,
                                              cudaStream_t stream) {
  pending = new PendingConfiguration{{grid_size, block_size, shared_bytes, stream}, pending};
  return 0;
}

EXPORTED cudaError_t __cudaPopCallConfiguration(dim3* grid_size, dim3* block_size,
                                                size_t* shared_bytes, cudaStream_t* stream) {
  if (!pending) return remember(cudaErrorMissingConfiguration);
  const Configuration& last = pending->given;
  std::tie(*grid_size, *block_size, *shared_bytes, *stream) =
      std::tie(last.grid_size, last.block_size, last.shared_bytes, last.stream);
  delete std::exchange(pending, pending->outer);
  return cudaSuccess;
}

EXPORTED cudaError_t cudaLaunchKernel(const void* handle, dim3 grid_size, dim3 block_size,
                                      void** arguments, size_t shared_bytes, cudaStream_t stream) {
  return launch_kernel(handle, {grid_size, block_size, shared_bytes, stream}, arguments, false);
}

// Since CUDA 13, a launch asks for its kernel first. Any handle of it serves.
EXPORTED cudaError_t __cudaGetKernel(const void** kernel, const void* handle) {
  return give(kernel, handle);
}

EXPORTED cudaError_t __cudaLaunchKernel(const void* handle, dim3 grid_size, dim3 block_size,
                                        void** arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
  return cudaLaunchKernel(handle, grid_size, block_size, arguments, shared_bytes, stream);
}

EXPORTED cudaError_t cudaGetFuncBySymbol(cudaFunction_t* function, const void* handle) {
  return with_kernel(handle, [&](Kernel& kernel) {
    return give(function, reinterpret_cast<cudaFunction_t>(&kernel));
  });
}

EXPORTED cudaError_t cudaLaunchCooperativeKernel(const void* handle, dim3 grid_size,
                                                 dim3 block_size, void** arguments,
                                                 size_t shared_bytes, cudaStream_t stream) {
  return launch_kernel(handle, {grid_size, block_size, shared_bytes, stream}, arguments, true);
}

EXPORTED cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* given, const void* handle,
                                         void** arguments) {
  if (!given) return remember(cudaErrorInvalidValue);
  bool is_cooperative = false;
  for (unsigned index = 0; index < given->numAttrs; index++) {
    const cudaLaunchAttribute& attribute = given->attrs[index];
    if (asks_for_clusters(attribute)) stop(nullptr, "a launch in clusters is not emulated");
    if (!is_hint(attribute.id))
      stop(nullptr, format("the launch attribute %d is not emulated", attribute.id));
    if (attribute.id == cudaLaunchAttributeCooperative)
      is_cooperative = attribute.val.cooperative != 0;
  }
  return launch_kernel(handle,
                       {given->gridDim, given->blockDim, given->dynamicSmemBytes, given->stream},
                       arguments, is_cooperative);
}

EXPORTED cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* handle) {
  return with_kernel(handle, [&](const Kernel& kernel) {
    cudaFuncAttributes result = {};
    result.sharedSizeBytes = kernel.static_shared_bytes;
    result.localSizeBytes = kernel.local_bytes;
    result.maxThreadsPerBlock = static_cast<int>(kernel.thread_limit());
    result.numRegs = kReportedRegisters;
    result.ptxVersion = static_cast<int>(kernel.module->architecture);
    result.binaryVersion = static_cast<int>(device().architecture);
    result.maxDynamicSharedSizeBytes = static_cast<int>(kernel.most_dynamic_shared());
    result.preferredShmemCarveout = kernel.preferred_carveout;
    return give(attributes, result);
  });
}

EXPORTED cudaError_t cudaFuncSetAttribute(const void* handle, cudaFuncAttribute attribute,
                                          int value) {
  return with_kernel(handle, [&](Kernel& kernel) {
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      const bool has_room =
          value >= 0 && kernel.static_shared_bytes + value <= device().shared_limit();
      return has_room ? give(&kernel.dynamic_shared_limit, value) : cudaErrorInvalidValue;
    }
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) {
      return value >= -1 && value <= 100 ? give(&kernel.preferred_carveout, value)
                                         : cudaErrorInvalidValue;
    }
    if (static_cast<unsigned>(attribute) >= cudaFuncAttributeMax) return cudaErrorInvalidValue;
    stop(nullptr, format("the function attribute %d is not emulated", attribute));
  });
}

EXPORTED cudaError_t cudaFuncSetCacheConfig(const void* handle, cudaFuncCache) {
  return with_kernel(handle, [](const Kernel&) { return cudaSuccess; });
}

EXPORTED cudaError_t cudaFuncGetName(const char** name, const void* handle) {
  return with_kernel(handle, [&](const Kernel& kernel) { return give(name, kernel.name.c_str()); });
}

EXPORTED cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* count, const void* handle,
                                                                   int threads,
                                                                   size_t shared_bytes) {
  return with_kernel(handle, [&](const Kernel& kernel) {
    if (threads <= 0) return cudaErrorInvalidValue;
    if (shared_bytes > kernel.most_dynamic_shared()) return give(count, 0);
    return give(count,
                device().resident_blocks(threads, kernel.static_shared_bytes + shared_bytes));
  });
}

EXPORTED cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* count, const void* handle, int threads, size_t shared_bytes, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(count, handle, threads, shared_bytes);
}

}  // namespace emulator

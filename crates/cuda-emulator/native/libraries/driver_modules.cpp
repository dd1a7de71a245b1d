// The driver API: modules and launches. A library is a module, and a kernel a function.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "../runtime/device.h"
#include "../runtime/ending.h"
#include "../runtime/modules.h"
#include "driver.h"

namespace emulator {
namespace {

constexpr int kWrapperMagic = 0x466243b1;

cudaError_t load(Module** result, std::string_view image) {
  if (!result) return cudaErrorInvalidValue;
  Module& module = add_module({image});
  const std::string refusal = load_module(module);
  if (refusal.empty() && module.runs_on_device()) return give(result, &module);
  remove_module(module);
  // A program may try several images, and go on with the one that loads.
  if (!refusal.empty())
    print_report("warning", nullptr, "a module cannot be loaded, since " + refusal);
  return refusal.empty() ? cudaErrorInvalidPtx : cudaErrorNoKernelImageForDevice;
}

// The image may be in the wrapper that nvcc gives a fatbin.
cudaError_t load_from_memory(Module** module, const void* image) {
  if (!image) return cudaErrorInvalidValue;
  const bool is_wrapped =
      std::strncmp(static_cast<const char*>(image), reinterpret_cast<const char*>(&kWrapperMagic),
                   sizeof kWrapperMagic) == 0;
  return load(module, image_at(is_wrapped ? static_cast<const void* const*>(image)[1] : image));
}

cudaError_t load_from_file(Module** module, const char* path) {
  FILE* file = path ? std::fopen(path, "re") : nullptr;
  if (!file) return cudaErrorFileNotFound;
  std::string image;
  char part[BUFSIZ];
  while (!std::feof(file) && !std::ferror(file))
    image.append(part, std::fread(part, 1, sizeof part, file));
  std::fclose(file);
  return load(module, image);
}

bool is_module(Module* module) { return std::ranges::count(all_modules(), module) != 0; }

cudaError_t unload(Module* module) {
  if (!is_module(module)) return cudaErrorInvalidResourceHandle;
  cudaDeviceSynchronize();
  unload_module(*module);
  return cudaSuccess;
}

cudaError_t give_kernel(Kernel** result, Module* module, const char* name) {
  if (!is_module(module) || !name) return cudaErrorInvalidResourceHandle;
  Kernel* kernel = find_kernel(*module, name);
  return kernel ? give(result, kernel) : cudaErrorSymbolNotFound;
}

cudaError_t give_variable(void** address, size_t* size, Module* module, const char* name) {
  if (!is_module(module) || !name) return cudaErrorInvalidResourceHandle;
  const Variable* variable = find_variable(*module, name);
  if (!variable) return cudaErrorSymbolNotFound;
  give(address, variable->address());
  give(size, variable->region.size);
  return cudaSuccess;
}

// The arguments may also come in one buffer, which a list of keys and values points to.
std::vector<void*> arguments_in(const Kernel& kernel, void** extra) {
  std::vector<void*> arguments;
  for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
    if (*extra != CU_LAUNCH_PARAM_BUFFER_POINTER) continue;
    for (const auto& [offset, size] : kernel.parameters)
      arguments.push_back(static_cast<char*>(extra[1]) + offset);
  }
  return arguments;
}

// The driver has one error for all sizes that are out of range.
cudaError_t as_driver_error(cudaError_t error) {
  return error == cudaErrorInvalidConfiguration ? cudaErrorInvalidValue : error;
}

// Calls one of NVRTC's own functions.
int call_nvrtc(const char* name, void* program, void* result) {
  auto* function = reinterpret_cast<int (*)(void*, void*)>(dlsym(RTLD_DEFAULT, name));
  if (!function) stop(nullptr, format("%s is not linked", name));
  return function(program, result);
}

}  // namespace

DRIVER(cuModuleLoad, Module** module, const char* path) {
  return in_context([&] { return load_from_file(module, path); });
}
DRIVER(cuModuleLoadData, Module** module, const void* image) {
  return in_context([&] { return load_from_memory(module, image); });
}
DRIVER(cuModuleLoadFatBinary, Module** module, const void* image) {
  return driver_cuModuleLoadData(module, image);
}

// The options are for the compiler of machine code. Its logs stay empty.
DRIVER(cuModuleLoadDataEx, Module** module, const void* image, unsigned count,
       const CUjit_option* options, void** values) {
  for (unsigned index = 0; index < count; index++) {
    const bool is_log =
        options[index] == CU_JIT_INFO_LOG_BUFFER || options[index] == CU_JIT_ERROR_LOG_BUFFER;
    if (is_log && values[index]) *static_cast<char*>(values[index]) = 0;
  }
  return driver_cuModuleLoadData(module, image);
}

DRIVER(cuModuleUnload, Module* module) {
  return in_context([&] { return unload(module); });
}
DRIVER(cuModuleGetFunction, Kernel** kernel, Module* module, const char* name) {
  return in_context([&] { return give_kernel(kernel, module, name); });
}
DRIVER(cuModuleGetGlobal_v2, void** address, size_t* size, Module* module, const char* name) {
  return in_context([&] { return give_variable(address, size, module, name); });
}

DRIVER(cuLibraryLoadData, Module** module, const void* image) {
  return load_from_memory(module, image);
}
DRIVER(cuLibraryLoadFromFile, Module** module, const char* path) {
  return load_from_file(module, path);
}
DRIVER(cuLibraryUnload, Module* module) {
  return quietly([&] { return unload(module); });
}
DRIVER(cuLibraryGetKernel, Kernel** kernel, Module* module, const char* name) {
  return give_kernel(kernel, module, name);
}
DRIVER(cuLibraryGetGlobal, void** address, size_t* size, Module* module, const char* name) {
  return give_variable(address, size, module, name);
}
DRIVER(cuKernelGetFunction, Kernel** function, Kernel* kernel) { return give(function, kernel); }

DRIVER(cuLaunchKernel, const void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
       void** arguments, void** extra) {
  return in_context([&] {
    const Kernel* kernel = find_kernel(function);
    if (!kernel) return cudaErrorInvalidResourceHandle;
    std::vector<void*> unpacked = extra ? arguments_in(*kernel, extra) : std::vector<void*>();
    return as_driver_error(
        cudaLaunchKernel(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                         arguments ? arguments : unpacked.data(), shared_bytes, stream));
  });
}

DRIVER(cuLaunchCooperativeKernel, const void* function, unsigned grid_x, unsigned grid_y,
       unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
       CUstream stream, void** arguments) {
  return in_context([&] {
    return as_driver_error(cudaLaunchCooperativeKernel(function, {grid_x, grid_y, grid_z},
                                                       {block_x, block_y, block_z}, arguments,
                                                       shared_bytes, stream));
  });
}

// The attributes of a launch have the same form in both APIs.
DRIVER(cuLaunchKernelEx, const CUlaunchConfig* given, const void* function, void** arguments,
       void** extra) {
  return in_context([&] {
    const Kernel* kernel = find_kernel(function);
    if (!kernel || !given) return kernel ? cudaErrorInvalidValue : cudaErrorInvalidResourceHandle;
    std::vector<void*> unpacked = extra ? arguments_in(*kernel, extra) : std::vector<void*>();
    const cudaLaunchConfig_t own = {{given->gridDimX, given->gridDimY, given->gridDimZ},
                                    {given->blockDimX, given->blockDimY, given->blockDimZ},
                                    given->sharedMemBytes,
                                    given->hStream,
                                    reinterpret_cast<cudaLaunchAttribute*>(given->attrs),
                                    given->numAttrs};
    return as_driver_error(
        cudaLaunchKernelExC(&own, function, arguments ? arguments : unpacked.data()));
  });
}

DRIVER(cuFuncGetAttribute, int* value, CUfunction_attribute attribute, const void* function) {
  return in_context([&] {
    cudaFuncAttributes all;
    if (const cudaError_t error = cudaFuncGetAttributes(&all, function)) return error;
    // They stand in the order of their numbers.
    const int values[] = {all.maxThreadsPerBlock,
                          static_cast<int>(all.sharedSizeBytes),
                          static_cast<int>(all.constSizeBytes),
                          static_cast<int>(all.localSizeBytes),
                          all.numRegs,
                          all.ptxVersion,
                          all.binaryVersion,
                          all.cacheModeCA,
                          all.maxDynamicSharedSizeBytes,
                          all.preferredShmemCarveout};
    return give(value, static_cast<size_t>(attribute) < std::size(values) ? values[attribute] : 0);
  });
}

DRIVER(cuFuncSetAttribute, const void* function, cudaFuncAttribute attribute, int value) {
  return in_context([&] { return cudaFuncSetAttribute(function, attribute, value); });
}

DRIVER(cuFuncSetCacheConfig, const void* function, cudaFuncCache cache) {
  return in_context([&] { return cudaFuncSetCacheConfig(function, cache); });
}

DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, int* count, const void* function, int threads,
       size_t shared_bytes) {
  return in_context([&] {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(count, function, threads, shared_bytes);
  });
}

// The largest block among those that keep most threads on the device.
DRIVER(cuOccupancyMaxPotentialBlockSize, int* grid_size, int* block_size, const void* function,
       CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes, int limit) {
  const Kernel* kernel = find_kernel(function);
  if (!kernel || !grid_size || !block_size) return cudaErrorInvalidValue;
  const int most =
      limit > 0 ? std::min<int>(limit, kernel->thread_limit()) : kernel->thread_limit();
  *grid_size = *block_size = 0;
  for (int threads = most; threads > 0; threads = (threads - 1) / kWarpSize * kWarpSize) {
    int count = 0;
    const size_t bytes = shared_bytes_for ? shared_bytes_for(threads) : shared_bytes;
    if (const cudaError_t error =
            driver_cuOccupancyMaxActiveBlocksPerMultiprocessor(&count, function, threads, bytes))
      return error;
    const int blocks = count * static_cast<int>(kMultiprocessors);
    if (blocks * threads > *grid_size * *block_size)
      std::tie(*grid_size, *block_size) = std::pair(blocks, threads);
  }
  return cudaSuccess;
}

// A program that asks NVRTC for machine code gets PTX, which the driver's functions take just as well.
EXPORTED int nvrtcGetCUBINSize(void* program, size_t* size) {
  return call_nvrtc("nvrtcGetPTXSize", program, size);
}
EXPORTED int nvrtcGetCUBIN(void* program, char* code) {
  return call_nvrtc("nvrtcGetPTX", program, code);
}

}  // namespace emulator

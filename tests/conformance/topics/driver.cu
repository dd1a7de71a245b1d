// The driver API: contexts, memory, and modules of PTX that is written by hand.
#include <cuda.h>

#include "harness.cuh"

#define DRIVER(...) check(#__VA_ARGS__, name_of(__VA_ARGS__))

namespace {

// It has what nvcc does not write: arguments in registers, a table of jumps, and expressions.
constexpr char kModule[] = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .global .u32 table[] = {10, 0x14, 036};
.global .u64 to_second = generic(table) + 4;

.func (.reg .u32 result) scaled(.reg .u32 value, .reg .u32 factor) {
  mul.lo.u32 result, value, factor; /* No return follows. */
}

.visible .entry fill(.param .u8 factor, .param .u64 .ptr .global .align 4 target) {
  .reg .u32 lane, value, wide;
  .reg .u64 address<2>;
  ld.param.u8 wide, [factor];
  ld.param.u64 address0, [target];
  mov.u32 lane, %tid.x;
  targets: .branchtargets first, second, third;
  brx.idx lane, targets;
first:
  ld.global.u32 value, [table + 2 * 4];
  bra done;
second:
  ld.global.u64 address1, [to_second];
  ld.u32 value, [address1];
  bra done;
third:
  mov.u32 value, (WARP_SZ << 1) - 1;
done:
  call (value), scaled, (value, wide);
  mad.wide.u32 address0, lane, 4, address0;
  st.global.u32 [address0], value;
})";

const char* name_of(CUresult result) {
  const char* name = "no name";
  cuGetErrorName(result, &name);
  return name;
}

CUcontext current() {
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  return context;
}

std::vector<unsigned> words_at(CUdeviceptr address) {
  std::vector<unsigned> words(3);
  cuMemcpyDtoH(words.data(), address, 12);
  return words;
}

void contexts() {
  CUcontext primary, popped, of_stream;
  CUdevice device;
  CUdeviceptr address;
  cudaStream_t stream;
  DRIVER(cuInit(0));
  DRIVER(cuDeviceGet(&device, 99));
  DRIVER(cuDevicePrimaryCtxRetain(&primary, 0));
  DRIVER(cuCtxSetCurrent(nullptr));
  DRIVER(cuMemAlloc(&address, 4));
  DRIVER(cuCtxPopCurrent(&popped));
  MUST(cudaStreamCreate(&stream));
  CHECK(current() == primary);
  DRIVER(cuStreamGetCtx(stream, &of_stream));
  DRIVER(cuCtxPushCurrent(of_stream));
  DRIVER(cuCtxGetDevice(&device));
  cuCtxPopCurrent(&popped);
  CHECK(popped == primary && current() == primary);
  CHECK(cudaGetLastError());
}

void memory() {
  CUdeviceptr address, start;
  size_t size;
  unsigned type = 0;
  DRIVER(cuMemAlloc(&address, 0));
  DRIVER(cuMemAlloc(&address, 12));
  DRIVER(cuMemsetD32(address, 0x01020304, 3));
  DRIVER(cuMemsetD16(address + 2, 0xabcd, 3));
  CHECK(words_at(address));
  DRIVER(cuMemGetAddressRange(&start, &size, address + 5));
  CHECK(start == address && size == 12);
  DRIVER(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address));
  CHECK(type);
  DRIVER(cuMemFree(address + 4));
  DRIVER(cuMemFree(address));
}

void modules() {
  CUmodule module;
  CUfunction fill;
  CUdeviceptr target, table;
  size_t size = 0;
  unsigned char factor = 2;
  cuMemAlloc(&target, 12);
  DRIVER(cuModuleLoadData(&module, kModule));
  DRIVER(cuModuleGetFunction(&fill, module, "missing"));
  DRIVER(cuModuleGetFunction(&fill, module, "fill"));
  DRIVER(cuModuleGetGlobal(&table, &size, module, "table"));
  CHECK(size);
  CHECK(words_at(table));
  void* arguments[] = {&factor, &target};
  DRIVER(cuLaunchKernel(fill, 1, 1, 1, 2000, 1, 1, 0, nullptr, arguments, nullptr));
  DRIVER(cuLaunchKernel(fill, 1, 1, 1, 3, 1, 1, 0, nullptr, arguments, nullptr));
  check("with a list of arguments", words_at(target));

  struct {
    unsigned char factor;
    CUdeviceptr target;
  } buffer = {3, target};
  size = sizeof buffer;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  DRIVER(cuLaunchKernel(fill, 1, 1, 1, 3, 1, 1, 0, nullptr, nullptr, extra));
  check("with a buffer of arguments", words_at(target));
  DRIVER(cuModuleUnload(module));
  DRIVER(cuModuleLoad(&module, "no such file"));
}

}  // namespace

void run_topic() {
  run("contexts", contexts);
  run("memory", memory);
  run("modules", modules);
}

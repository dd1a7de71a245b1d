// The runtime API: the results and error codes that are the same on every GPU.
#include <cstdio>
#include <cstdlib>

#include "harness.cuh"

/// Lists the last error after a launch, and then the result of waiting for it.
#define LAUNCH(...) ((__VA_ARGS__), check_launch(#__VA_ARGS__))

void check_launch(const char* launch) {
  const std::string launched = cudaGetErrorName(cudaGetLastError());
  check(launch, launched + ", then " + cudaGetErrorName(cudaDeviceSynchronize()));
}

using Bytes = std::vector<unsigned char>;
constexpr auto to_device = cudaMemcpyHostToDevice, to_host = cudaMemcpyDeviceToHost;
constexpr auto on_device = cudaMemcpyDeviceToDevice, inferred = cudaMemcpyDefault;

Bytes counting(size_t count) {
  Bytes bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = i + 1;
  return bytes;
}

Bytes bytes_at(const void* pointer, size_t count) {
  Bytes bytes(count);
  MUST(cudaMemcpy(bytes.data(), pointer, count, inferred));
  return bytes;
}

std::string attributes_of(const void* pointer) {
  cudaPointerAttributes attributes;
  MUST(cudaPointerGetAttributes(&attributes, pointer));
  const auto relation = [&](void* other) {
    return !other ? "null" : other == pointer ? "same" : "other";
  };
  return "type " + std::to_string(attributes.type) + ", device " +
         std::to_string(attributes.device) + ", device pointer " +
         relation(attributes.devicePointer) + ", host pointer " + relation(attributes.hostPointer);
}

__global__ void nothing() {}
__global__ void __launch_bounds__(64) bounded() {}

/// Doubles each byte and adds to it, so that the order of launches shows.
__global__ void step(unsigned char* bytes, int term) {
  bytes[threadIdx.x] = 2 * bytes[threadIdx.x] + term;
}

/// Uses 1,024 bytes of static shared memory, and the last byte of the dynamic.
__global__ void use_shared(unsigned char* out, int dynamic_bytes) {
  __shared__ volatile unsigned char fixed[1024];
  extern __shared__ volatile unsigned char dynamic[];
  fixed[dynamic_bytes % 1024] = 3;
  dynamic[dynamic_bytes - 1] = 4;
  *out = fixed[dynamic_bytes % 1024] + dynamic[dynamic_bytes - 1];
}

void devices() {
  int count = 0, device = -1, value = 0;
  size_t free_bytes = 0, total_bytes = 0, limit = 0;
  unsigned flags = 0;
  char bus[32] = "";
  cudaFuncCache cache;
  cudaDeviceProp properties;
  CALL(cudaGetDeviceCount(&count));
  CALL(cudaSetDevice(0));
  CALL(cudaGetDevice(&device));
  CHECK(device);
  CALL(cudaSetDevice(count));
  CALL(cudaSetDevice(-1));
  CALL(cudaGetDeviceProperties(&properties, count));
  CALL(cudaGetDeviceProperties(&properties, 0));
  CHECK(properties.major >= 8);
  CHECK(properties.warpSize);
  CHECK(properties.maxThreadsPerBlock);
  CHECK(std::vector<int>(properties.maxThreadsDim, properties.maxThreadsDim + 3));
  CHECK(std::vector<int>(properties.maxGridSize, properties.maxGridSize + 3));
  CHECK(properties.sharedMemPerBlock);
  CHECK(properties.totalConstMem);
  CHECK(properties.regsPerBlock);
  CHECK(properties.unifiedAddressing);
  CHECK(properties.managedMemory);
  CHECK(properties.canMapHostMemory);
  CALL(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
  CHECK(value == properties.multiProcessorCount);
  CALL(cudaDeviceGetAttribute(&value, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
  CHECK(size_t(value) == properties.sharedMemPerBlockOptin);
  CALL(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, count));
  CALL(cudaDeviceGetAttribute(&value, cudaDeviceAttr(0), 0));
  CALL(cudaDeviceGetAttribute(nullptr, cudaDevAttrWarpSize, 0));
  CALL(cudaDeviceCanAccessPeer(&value, 0, 0));
  CHECK(value);
  CALL(cudaDeviceEnablePeerAccess(0, 0));
  CALL(cudaRuntimeGetVersion(&value));
  CHECK(value == CUDART_VERSION);
  CALL(cudaDriverGetVersion(&value));
  CHECK(value / 1000 >= CUDART_VERSION / 1000);
  CALL(cudaMemGetInfo(&free_bytes, &total_bytes));
  CHECK(0 < free_bytes && free_bytes <= total_bytes);
  CALL(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  CALL(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
  CHECK(limit);
  CALL(cudaDeviceSetCacheConfig(cudaFuncCachePreferShared));
  CALL(cudaDeviceGetCacheConfig(&cache));
  CHECK(int(cache));
  CALL(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  CALL(cudaGetDeviceFlags(&flags));
  CHECK(flags);
  CALL(cudaChooseDevice(&device, &properties));
  CALL(cudaInitDevice(count, 0, 0));
  CALL(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
  CHECK(strlen(bus));
  CALL(cudaCtxResetPersistingL2Cache());
}

void linear_memory() {
  const Bytes source = counting(16);
  Bytes copy(16);
  unsigned char *first = nullptr, *second = nullptr;
  CALL(cudaMalloc(&first, 16));
  CALL(cudaMalloc(&second, 16));
  CHECK(size_t(first) % 256);
  CHECK(attributes_of(first + 3));
  CHECK(attributes_of(source.data()));
  CALL(cudaMemcpy(first, source.data(), 16, to_device));
  CALL(cudaMemset(second, 0x1ab, 16));
  CALL(cudaMemcpy(second + 1, first + 5, 7, on_device));
  CALL(cudaMemcpyPeer(second + 12, 0, first, 0, 2));
  CALL(cudaMemcpyPeerAsync(second + 14, 0, first + 9, 0, 1));
  CALL(cudaMemcpy(copy.data(), second, 16, to_host));
  CALL(cudaMemcpy(copy.data(), source.data() + 9, 1, cudaMemcpyHostToHost));
  CHECK(copy);
  CALL(cudaMemcpy(nullptr, nullptr, 0, to_device));
  CALL(cudaMemcpy(nullptr, source.data(), 16, to_device));
  CALL(cudaMemcpy(first, source.data(), 16, cudaMemcpyKind(7)));
  CALL(cudaMemcpy(first, Bytes(1 << 22).data(), 1 << 22, to_device));
  CALL(cudaMemset(nullptr, 0, 0));
  CALL(cudaMemset(nullptr, 0, 16));
  CALL(cudaMemset(first, 0, 1 << 30));
  CALL(cudaFree(first + 1));
  CALL(cudaFree(copy.data()));
  CALL(cudaFreeHost(first));
  CALL(cudaFree(first));
  CALL(cudaFree(first));
  CALL(cudaFree(second));
  CALL(cudaFree(nullptr));
  CALL(cudaMalloc(&first, 0));
  CHECK(first == nullptr);
  CALL(cudaMalloc(&first, size_t(1) << 50));
  CALL(cudaMalloc(static_cast<void**>(nullptr), 16));
}

void pitched_memory() {
  Bytes source = counting(60), copy(60);
  unsigned char* plane = nullptr;
  size_t pitch = 0;
  CALL(cudaMallocPitch(&plane, &pitch, 10, 6));
  CHECK(pitch >= 10 && pitch % 32 == 0);
  CALL(cudaMemcpy2D(plane, pitch, source.data(), 10, 10, 6, to_device));
  CALL(cudaMemset2D(plane + pitch + 2, pitch, 0xee, 3, 2));
  CALL(cudaMemset2DAsync(plane + 8, pitch, 0xdd, 1, 6));
  CALL(cudaMemcpy2DAsync(plane + 4 * pitch, pitch, plane, pitch, 4, 2, on_device));
  CALL(cudaMemcpy2D(copy.data(), 10, plane, pitch, 9, 6, to_host));
  CHECK(copy);
  CALL(cudaMemcpy2D(copy.data(), 5, plane, pitch, 10, 6, to_host));
  CALL(cudaMemset2D(plane, 5, 0, 10, 6));
  CALL(cudaFree(plane));

  const cudaExtent extent = make_cudaExtent(5, 4, 3);
  cudaPitchedPtr volume;
  CALL(cudaMalloc3D(&volume, extent));
  CHECK(volume.xsize);
  CHECK(volume.ysize);
  CALL(cudaMemset3D(volume, 0xcc, extent));
  CALL(cudaMemset3DAsync(volume, 0xbb, make_cudaExtent(2, 2, 2)));
  cudaMemcpy3DParms in = {}, out = {};
  in.srcPtr = make_cudaPitchedPtr(source.data(), 5, 5, 4);
  in.srcPos = make_cudaPos(1, 0, 1);
  in.dstPtr = volume;
  in.dstPos = make_cudaPos(2, 1, 0);
  in.extent = make_cudaExtent(3, 2, 2);
  in.kind = to_device;
  out.srcPtr = volume;
  out.dstPtr = make_cudaPitchedPtr(copy.data(), 5, 5, 4);
  out.extent = extent;
  out.kind = to_host;
  CALL(cudaMemcpy3DAsync(&in));
  CALL(cudaMemcpy3D(&out));
  CHECK(copy);
  CALL(cudaFree(volume.ptr));
}

/// Writes on the host, changes on the device, and reads on the host.
Bytes round_trip(unsigned char* host, unsigned char* device) {
  memcpy(host, counting(8).data(), 8);
  step<<<1, 8>>>(device, 1);
  MUST(cudaDeviceSynchronize());
  return Bytes(host, host + 8);
}

void host_memory() {
  unsigned char *host = nullptr, *device = nullptr;
  unsigned flags = 0;
  CALL(cudaMallocHost(&host, 64));
  CHECK(attributes_of(host));
  CHECK(round_trip(host, host));
  CALL(cudaFree(host));
  CALL(cudaFreeHost(host));
  CALL(cudaFreeHost(nullptr));
  CALL(cudaHostAlloc(&host, 64, cudaHostAllocMapped | cudaHostAllocPortable));
  CALL(cudaHostGetFlags(&flags, host));
  CHECK(flags);
  CALL(cudaHostGetDevicePointer(&device, host + 8, 0));
  CHECK(round_trip(host + 8, device));
  CALL(cudaFreeHost(host));
  CALL(cudaHostAlloc(&host, 64, 0x100));

  host = static_cast<unsigned char*>(aligned_alloc(4096, 4096));
  CALL(cudaFreeHost(host));
  CALL(cudaHostUnregister(host));
  CALL(cudaHostRegister(host, 4096, cudaHostRegisterMapped));
  CALL(cudaHostRegister(host, 4096, cudaHostRegisterMapped));
  CHECK(attributes_of(host).substr(0, 6));
  CALL(cudaHostGetDevicePointer(&device, host, 0));
  CHECK(round_trip(host, device));
  CALL(cudaHostUnregister(host));
  CHECK(attributes_of(host));
  free(host);
}

void managed_memory() {
  unsigned char* managed = nullptr;
  const cudaMemLocation gpu{cudaMemLocationTypeDevice, 0};
  CALL(cudaMallocManaged(&managed, 64));
  CHECK(attributes_of(managed));
  CHECK(round_trip(managed, managed));
  CALL(cudaMemAdvise(managed, 64, cudaMemAdviseSetPreferredLocation, gpu));
  CALL(cudaMemPrefetchAsync(managed, 64, gpu, 0));
  CALL(cudaMemPrefetchAsync(managed, 64, {cudaMemLocationTypeDevice, 99}, 0));
  CALL(cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachGlobal));
  CALL(cudaMemset(managed, 9, 4));
  CHECK(bytes_at(managed, 8));
  CALL(cudaFree(managed));
  CALL(cudaMallocManaged(&managed, 64, 0x100));
}

void pooled_memory() {
  unsigned char* bytes = nullptr;
  cudaStream_t stream;
  cudaMemPool_t pool;
  u64 threshold = 1 << 20, kept = 0;
  MUST(cudaStreamCreate(&stream));
  CALL(cudaMallocAsync(&bytes, 8, stream));
  CALL(cudaMemsetAsync(bytes, 3, 8, stream));
  LAUNCH(step<<<1, 4, 0, stream>>>(bytes, 1));
  CHECK(attributes_of(bytes));
  CHECK(bytes_at(bytes, 8));
  CALL(cudaFreeAsync(bytes, stream));
  CALL(cudaDeviceGetDefaultMemPool(&pool, 0));
  CALL(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
  CALL(cudaMallocFromPoolAsync(&bytes, 8, pool, stream));
  CALL(cudaStreamSynchronize(stream));
  CALL(cudaFree(bytes));
  CALL(cudaMemPoolTrimTo(pool, 0));
  CALL(cudaDeviceGetMemPool(&pool, 0));
  CALL(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
  CHECK(kept);
  cudaMemPoolProps wanted = {};
  wanted.allocType = cudaMemAllocationTypePinned;
  wanted.location = {cudaMemLocationTypeDevice, 0};
  CALL(cudaMemPoolCreate(&pool, &wanted));
  CALL(cudaMemPoolDestroy(pool));
  MUST(cudaStreamDestroy(stream));
}

__device__ unsigned char variable[8] = {1, 2, 3};
__constant__ unsigned char constant[12];
unsigned char host_variable[8];

void symbols() {
  const Bytes source = counting(16);
  Bytes copy(8);
  void* address = nullptr;
  size_t size = 0;
  CALL(cudaGetSymbolSize(&size, constant));
  CHECK(size);
  CALL(cudaGetSymbolAddress(&address, variable));
  CHECK(attributes_of(address));
  CALL(cudaMemcpyToSymbol(variable, source.data() + 10, 2, 5));
  LAUNCH(step<<<1, 8>>>(static_cast<unsigned char*>(address), 0));
  CALL(cudaMemcpyFromSymbol(copy.data(), variable, 8));
  CHECK(copy);
  CALL(cudaMemcpyToSymbolAsync(constant, address, 8, 4, on_device));
  CALL(cudaMemcpyFromSymbolAsync(copy.data(), constant, 8, 2));
  CALL(cudaStreamSynchronize(0));
  CHECK(copy);
  CALL(cudaMemcpyToSymbol(variable, source.data(), 9));
  CALL(cudaMemcpyFromSymbol(copy.data(), variable, 4, 6));
  CALL(cudaMemcpyToSymbol(variable, source.data(), 8, 0, to_host));
  CALL(cudaMemcpyToSymbol(host_variable, source.data(), 8));
  CALL(cudaGetSymbolAddress(&address, host_variable));
}

void streams() {
  cudaStream_t first, second, urgent;
  cudaEvent_t copied;
  unsigned flags = 0;
  int least = 0, greatest = 0, priority = 0;
  unsigned char* host = nullptr;
  const Buffer<unsigned char> bytes(4);
  MUST(cudaMallocHost(&host, 4));
  MUST(cudaDeviceSynchronize());
  memcpy(host, counting(4).data(), 4);
  CALL(cudaStreamCreate(&first));
  CALL(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  CALL(cudaStreamGetFlags(second, &flags));
  CHECK(flags);
  CALL(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  CALL(cudaStreamCreateWithPriority(&urgent, cudaStreamDefault, greatest - 100));
  CALL(cudaStreamGetPriority(urgent, &priority));
  CHECK(least == 0 && priority == greatest);
  u64 first_id = 0, second_id = 0;
  int device = -1;
  cudaStreamAttrValue given = {}, kept = {};
  given.syncPolicy = cudaSyncPolicyYield;
  CALL(cudaStreamGetId(first, &first_id));
  CALL(cudaStreamGetId(second, &second_id));
  CHECK(first_id != second_id);
  CALL(cudaStreamGetDevice(first, &device));
  CHECK(device);
  CALL(cudaStreamSetAttribute(first, cudaStreamAttributeSynchronizationPolicy, &given));
  CALL(cudaStreamGetAttribute(first, cudaStreamAttributeSynchronizationPolicy, &kept));
  CHECK(int(kept.syncPolicy));

  // The work passes from a stream to the default one, back, and by an event to another.
  const auto add_one = [](void* byte) { ++*static_cast<unsigned char*>(byte); };
  const auto add_status = [](cudaStream_t, cudaError_t status, void* byte) {
    *static_cast<unsigned char*>(byte) += 0x80 + status;
  };
  CALL(cudaEventCreateWithFlags(&copied, cudaEventDisableTiming));
  CALL(cudaMemcpyAsync(bytes.data, host, 4, to_device, first));
  step<<<1, 4>>>(bytes.data, 1);
  step<<<1, 4, 0, first>>>(bytes.data, 2);
  CALL(cudaEventRecord(copied, first));
  CALL(cudaStreamWaitEvent(second, copied));
  step<<<1, 4, 0, second>>>(bytes.data, 3);
  CALL(cudaMemcpyAsync(host, bytes.data, 4, inferred, second));
  CALL(cudaLaunchHostFunc(second, add_one, host));
  CALL(cudaStreamAddCallback(second, add_status, host + 1, 0));
  CALL(cudaStreamSynchronize(second));
  CHECK(Bytes(host, host + 4));

  CALL(cudaStreamQuery(second));
  LAUNCH(step<<<1, 4, 0, cudaStreamPerThread>>>(bytes.data, 0));
  LAUNCH(step<<<1, 4, 0, cudaStreamLegacy>>>(bytes.data, 1));
  CHECK(bytes.read());
  cudaStreamCaptureStatus capturing;
  CALL(cudaStreamIsCapturing(first, &capturing));
  CHECK(int(capturing));
  CALL(cudaStreamAddCallback(second, add_status, host, 1));
  for (cudaStream_t stream : {first, second, urgent}) CALL(cudaStreamDestroy(stream));
  CALL(cudaStreamDestroy(0));
  CALL(cudaStreamCreateWithFlags(&first, 0x100));
  MUST(cudaEventDestroy(copied));
  MUST(cudaFreeHost(host));
}

void events() {
  cudaEvent_t start, stop, untimed;
  float milliseconds = -1;
  CALL(cudaEventCreate(&start));
  CALL(cudaEventCreateWithFlags(&stop, cudaEventBlockingSync));
  CALL(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  CALL(cudaEventQuery(start));
  CALL(cudaEventSynchronize(start));
  CALL(cudaStreamWaitEvent(0, start));
  CALL(cudaEventElapsedTime(&milliseconds, start, stop));
  CALL(cudaEventRecord(start));
  nothing<<<1, 1>>>();
  CALL(cudaEventRecord(untimed));
  CALL(cudaEventRecordWithFlags(stop, 0, cudaEventRecordDefault));
  CALL(cudaEventSynchronize(stop));
  CALL(cudaEventQuery(stop));
  CALL(cudaEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds >= 0);
  CALL(cudaEventElapsedTime(&milliseconds, start, untimed));
  CALL(cudaEventElapsedTime(nullptr, start, stop));
  for (cudaEvent_t event : {start, stop, untimed}) CALL(cudaEventDestroy(event));
  CALL(cudaEventRecord(nullptr));
  CALL(cudaEventCreateWithFlags(&start, 0x100));
}

void last_error() {
  CHECK(cudaSetDevice(-1));
  CHECK(cudaPeekAtLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaPeekAtLastError());
  CHECK(cudaMemset(nullptr, 0, 1));
  nothing<<<1, 1>>>();
  CHECK(cudaGetLastError());
  CHECK(cudaGetLastError());
}

void error_texts() {
  for (int code : {0,   1,   2,   3,   4,   9,   12,  13,  17,  21,  35,  52,  98,  100, 101,
                   209, 217, 400, 500, 600, 700, 701, 702, 704, 710, 712, 713, 715, 716, 717,
                   719, 720, 800, 801, 999, 12345})
    check(std::to_string(code), std::string(cudaGetErrorName(cudaError_t(code))) + ": " +
                                    cudaGetErrorString(cudaError_t(code)));
}

void functions() {
  constexpr auto dynamic_limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
  constexpr int kib = 1024;
  const Buffer<unsigned char> out(1);
  cudaFuncAttributes attributes;
  int blocks = 0, block_size = 0;
  CALL(cudaFuncGetAttributes(&attributes, bounded));
  CHECK(attributes.maxThreadsPerBlock);
  CALL(cudaFuncGetAttributes(&attributes, use_shared));
  CHECK(attributes.maxThreadsPerBlock);
  CHECK(attributes.sharedSizeBytes);
  CHECK(attributes.maxDynamicSharedSizeBytes);
  CHECK(attributes.ptxVersion);
  CALL(cudaFuncGetAttributes(&attributes, functions));
  const char* name = "";
  CALL(cudaFuncGetName(&name, bounded));
  CHECK(name);
  LAUNCH(use_shared<<<1, 1, 47 * kib>>>(out.data, 47 * kib));
  LAUNCH(use_shared<<<1, 1, 47 * kib + 1>>>(out.data, 1));
  CALL(cudaFuncSetAttribute(use_shared, dynamic_limit, 90 * kib));
  CALL(cudaFuncGetAttributes(&attributes, use_shared));
  CHECK(attributes.maxDynamicSharedSizeBytes);
  LAUNCH(use_shared<<<1, 1, 90 * kib>>>(out.data, 90 * kib));
  CHECK(out.read());
  LAUNCH(use_shared<<<1, 1, 90 * kib + 1>>>(out.data, 1));
  CALL(cudaFuncSetAttribute(use_shared, dynamic_limit, 1024 * kib));
  CALL(cudaFuncSetAttribute(use_shared, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
  CALL(cudaFuncSetAttribute(use_shared, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
  CALL(cudaFuncSetCacheConfig(use_shared, cudaFuncCachePreferL1));
  CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 128, 0));
  CHECK(blocks > 0);
  CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 128, 1024 * kib));
  CHECK(blocks);
  CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 0, 0));
  CALL(cudaOccupancyMaxPotentialBlockSize(&blocks, &block_size, bounded));
  CHECK(block_size);
}

void launches() {
  Buffer<unsigned char> bytes(4);
  int term = 5;
  void* arguments[] = {&bytes.data, &term};
  cudaLaunchConfig_t configuration = {};
  configuration.gridDim = 1;
  configuration.blockDim = 2;
  CALL(cudaLaunchKernel(step, 1, 4, arguments));
  CALL(cudaLaunchKernelEx(&configuration, step, bytes.data, 1));
  CALL(cudaLaunchCooperativeKernel(step, 1, 1, arguments));
  CHECK(bytes.read());
  LAUNCH(nothing<<<1, 1024>>>());
  LAUNCH(nothing<<<1, dim3(1, 1, 64)>>>());
  LAUNCH(nothing<<<0, 1>>>());
  LAUNCH(nothing<<<1, 0>>>());
  LAUNCH(nothing<<<dim3(1, 0, 1), 1>>>());
  LAUNCH(nothing<<<1, 1025>>>());
  LAUNCH(nothing<<<1, dim3(32, 32, 2)>>>());
  LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
  LAUNCH(nothing<<<0x80000000u, 1>>>());
  LAUNCH(nothing<<<dim3(1, 65536, 1), 1>>>());
  LAUNCH(nothing<<<dim3(1, 1, 65536), 1>>>());
  LAUNCH(nothing<<<1, 1, 1 << 20>>>());
  LAUNCH(bounded<<<1, 64>>>());
  LAUNCH(bounded<<<1, 65>>>());
  CALL(cudaLaunchKernel(nothing, 1, 2048, nullptr));
  CALL(cudaLaunchKernel(launches, 1, 1, nullptr));
  CALL(cudaLaunchCooperativeKernel(nothing, 1 << 20, 1024, nullptr));
}

__global__ void allocate_and_print(void** kept) {
  *kept = malloc(16);
  printf("%s", "");
}

void late_limits() {
  void** kept = nullptr;
  cudaMemPool_t pool;
  MUST(cudaMalloc(&kept, 64));
  CALL(cudaMemset2D(kept, 0, 1, 64, 1));
  CALL(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
  LAUNCH(allocate_and_print<<<1, 1>>>(kept));
  CALL(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
  CALL(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 4 << 20));
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  CALL(cudaMemPoolDestroy(pool));
}

void reset() {
  void *address = nullptr, *pooled = nullptr;
  size_t limit = 0;
  MUST(cudaMallocAsync(&pooled, 4, 0));
  MUST(cudaMemcpyToSymbol(variable, counting(8).data(), 8));
  CALL(cudaDeviceReset());
  CALL(cudaFree(pooled));
  MUST(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
  CHECK(limit);
  CALL(cudaGetSymbolAddress(&address, variable));
  CHECK(bytes_at(address, 8));
}

__global__ void require_positive(int value) { assert(value > 0); }

/// The error stays for the rest of the process, so this must be the last group.
void failed_assertion() {
  void* pointer = nullptr;
  LAUNCH(require_positive<<<1, 1>>>(1));
  require_positive<<<1, 1>>>(0);
  CALL(cudaDeviceSynchronize());
  CHECK(cudaGetLastError());
  CALL(cudaDeviceSynchronize());
  CALL(cudaMalloc(&pointer, 16));
  CALL(cudaStreamQuery(0));
  LAUNCH(nothing<<<1, 1>>>());
}

void run_topic() {
  run("devices", devices);
  run("linear memory", linear_memory);
  run("pitched memory", pitched_memory);
  run("host memory", host_memory);
  run("managed memory", managed_memory);
  run("pooled memory", pooled_memory);
  run("symbols", symbols);
  run("streams", streams);
  run("events", events);
  run("last error", last_error);
  run("error texts", error_texts);
  run("functions", functions);
  run("launches", launches);
  run("late limits", late_limits);
  run("reset", reset);
  run("failed assertion", failed_assertion);
}

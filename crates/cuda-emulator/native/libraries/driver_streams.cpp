// The driver API: streams, events, graphs and limits, all of which are the runtime's.
#include "driver.h"

namespace emulator {

DRIVER(cuStreamCreate, CUstream* stream, unsigned flags) {
  return in_context([&] { return cudaStreamCreateWithFlags(stream, flags); });
}
DRIVER(cuStreamCreateWithPriority, CUstream* stream, unsigned flags, int priority) {
  return in_context([&] { return cudaStreamCreateWithPriority(stream, flags, priority); });
}
DRIVER(cuStreamDestroy_v2, CUstream stream) {
  return in_context([&] { return cudaStreamDestroy(stream); });
}
DRIVER(cuStreamSynchronize, CUstream stream) {
  return in_context([&] { return cudaStreamSynchronize(stream); });
}
DRIVER(cuStreamQuery, CUstream stream) {
  return in_context([&] { return cudaStreamQuery(stream); });
}
DRIVER(cuStreamWaitEvent, CUstream stream, CUevent event, unsigned flags) {
  return in_context([&] { return cudaStreamWaitEvent(stream, event, flags); });
}
DRIVER(cuStreamGetFlags, CUstream stream, unsigned* flags) {
  return in_context([&] { return cudaStreamGetFlags(stream, flags); });
}
DRIVER(cuStreamGetPriority, CUstream stream, int* priority) {
  return in_context([&] { return cudaStreamGetPriority(stream, priority); });
}
DRIVER(cuStreamGetId, CUstream stream, unsigned long long* id) {
  return in_context([&] { return cudaStreamGetId(stream, id); });
}
DRIVER(cuStreamAddCallback, CUstream stream, cudaStreamCallback_t callback, void* data,
       unsigned flags) {
  return in_context([&] { return cudaStreamAddCallback(stream, callback, data, flags); });
}
DRIVER(cuLaunchHostFunc, CUstream stream, cudaHostFn_t function, void* data) {
  return in_context([&] { return cudaLaunchHostFunc(stream, function, data); });
}

DRIVER(cuEventCreate, CUevent* event, unsigned flags) {
  return in_context([&] { return cudaEventCreateWithFlags(event, flags); });
}
DRIVER(cuEventDestroy_v2, CUevent event) {
  return in_context([&] { return cudaEventDestroy(event); });
}
DRIVER(cuEventRecord, CUevent event, CUstream stream) {
  return in_context([&] { return cudaEventRecord(event, stream); });
}
DRIVER(cuEventSynchronize, CUevent event) {
  return in_context([&] { return cudaEventSynchronize(event); });
}
DRIVER(cuEventQuery, CUevent event) {
  return in_context([&] { return cudaEventQuery(event); });
}
DRIVER(cuEventElapsedTime, float* milliseconds, CUevent start, CUevent end) {
  return in_context([&] { return cudaEventElapsedTime(milliseconds, start, end); });
}
DRIVER(cuEventElapsedTime_v2, float* milliseconds, CUevent start, CUevent end) {
  return in_context([&] { return cudaEventElapsedTime(milliseconds, start, end); });
}

DRIVER(cuStreamBeginCapture_v2, CUstream stream, cudaStreamCaptureMode mode) {
  return in_context([&] { return cudaStreamBeginCapture(stream, mode); });
}
DRIVER(cuStreamEndCapture, CUstream stream, CUgraph* graph) {
  return in_context([&] { return cudaStreamEndCapture(stream, graph); });
}
DRIVER(cuStreamIsCapturing, CUstream stream, cudaStreamCaptureStatus* status) {
  return in_context([&] { return cudaStreamIsCapturing(stream, status); });
}
DRIVER(cuGraphInstantiateWithFlags, CUgraphExec* executable, CUgraph graph,
       unsigned long long flags) {
  return in_context([&] { return cudaGraphInstantiateWithFlags(executable, graph, flags); });
}
DRIVER(cuGraphLaunch, CUgraphExec executable, CUstream stream) {
  return in_context([&] { return cudaGraphLaunch(executable, stream); });
}
DRIVER(cuGraphExecDestroy, CUgraphExec executable) {
  return in_context([&] { return cudaGraphExecDestroy(executable); });
}
DRIVER(cuGraphDestroy, CUgraph graph) {
  return in_context([&] { return cudaGraphDestroy(graph); });
}

DRIVER(cuCtxGetStreamPriorityRange, int* least, int* greatest) {
  return in_context([&] { return cudaDeviceGetStreamPriorityRange(least, greatest); });
}
DRIVER(cuCtxSetLimit, cudaLimit limit, size_t value) {
  return in_context([&] { return cudaDeviceSetLimit(limit, value); });
}
DRIVER(cuCtxGetLimit, size_t* value, cudaLimit limit) {
  return in_context([&] { return cudaDeviceGetLimit(value, limit); });
}
DRIVER(cuCtxSetCacheConfig, cudaFuncCache cache) {
  return in_context([&] { return cudaDeviceSetCacheConfig(cache); });
}
DRIVER(cuCtxGetCacheConfig, cudaFuncCache* cache) {
  return in_context([&] { return cudaDeviceGetCacheConfig(cache); });
}

}  // namespace emulator

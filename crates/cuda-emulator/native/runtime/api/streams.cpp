// Streams and events. A stream is always empty, since its work is done when it is given.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <optional>

#include "api.h"

struct CUstream_st {
  unsigned flags = 0;
  int priority = 0;
  unsigned long long id = 0;
  std::map<int, cudaStreamAttrValue> attributes;
};

struct CUevent_st {
  unsigned flags = 0;
  std::optional<std::chrono::steady_clock::time_point> time;
};

namespace emulator {
namespace {

using Streams = Handles<CUstream_st>;
using Events = Handles<CUevent_st>;

constexpr int kGreatestPriority = -5;

bool is_default(cudaStream_t stream) {
  return stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

CUstream_st& object_of(cudaStream_t stream) {
  static CUstream_st& default_stream = *new CUstream_st{.id = 1, .attributes = {}};
  return is_default(stream) ? default_stream : *stream;
}

cudaError_t check_event(cudaEvent_t event) {
  return require(Events::all().has(event), cudaErrorInvalidResourceHandle);
}

}  // namespace

bool is_stream(cudaStream_t stream) { return is_default(stream) || Streams::all().has(stream); }

EXPORTED cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags,
                                                  int priority) {
  static std::atomic<unsigned long long> last_id = 1;
  return with_device([&] {
    if ((flags & ~cudaStreamNonBlocking) != 0) return cudaErrorInvalidValue;
    return Streams::all().create(
        stream, {flags, std::clamp(priority, kGreatestPriority, 0), ++last_id, {}});
  });
}

EXPORTED cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

EXPORTED cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, 0);
}

EXPORTED cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return with_device([&] { return Streams::all().destroy(stream); });
}

EXPORTED cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return in_stream(stream, [] { return cudaSuccess; });
}

EXPORTED cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

EXPORTED cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return in_stream(stream, [&] { return check_event(event); });
}

EXPORTED cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = kGreatestPriority;
  return cudaSuccess;
}

EXPORTED cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return in_stream(stream, [&] { return give(priority, object_of(stream).priority); });
}

EXPORTED cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return in_stream(stream, [&] { return give(flags, object_of(stream).flags); });
}

EXPORTED cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return in_stream(stream, [&] { return give(id, object_of(stream).id); });
}

EXPORTED cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* ordinal) {
  return in_stream(stream, [&] { return give(ordinal, 0); });
}

// A stream's attributes are hints for caches and for scheduling.
EXPORTED cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID id,
                                            const cudaStreamAttrValue* value) {
  return in_stream(stream, [&] {
    return value ? give(&object_of(stream).attributes[id], *value) : cudaErrorInvalidValue;
  });
}

EXPORTED cudaError_t cudaStreamGetAttribute(cudaStream_t stream, cudaStreamAttrID id,
                                            cudaStreamAttrValue* value) {
  return in_stream(stream, [&] { return give(value, object_of(stream).attributes[id]); });
}

// No capture can have begun.
EXPORTED cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return in_stream(stream, [&] { return give(status, cudaStreamCaptureStatusNone); });
}

EXPORTED cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                           void* data, unsigned flags) {
  return in_stream(stream, [&] {
    if (!callback || flags != 0) return cudaErrorInvalidValue;
    callback(stream, cudaSuccess, data);
    return cudaSuccess;
  });
}

EXPORTED cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return in_stream(stream, [&] {
    if (!function) return cudaErrorInvalidValue;
    function(data);
    return cudaSuccess;
  });
}

EXPORTED cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return with_device([&] {
    constexpr unsigned kKnown =
        cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess;
    const bool is_timed_and_shared =
        (flags & cudaEventInterprocess) != 0 && (flags & cudaEventDisableTiming) == 0;
    if ((flags & ~kKnown) != 0 || is_timed_and_shared) return cudaErrorInvalidValue;
    return Events::all().create(event, {flags, {}});
  });
}

EXPORTED cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, 0);
}

EXPORTED cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return with_device([&] { return Events::all().destroy(event); });
}

EXPORTED cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return in_stream(stream, [&] {
    if (const cudaError_t error = check_event(event)) return error;
    if ((event->flags & cudaEventDisableTiming) == 0)
      event->time = std::chrono::steady_clock::now();
    return cudaSuccess;
  });
}

EXPORTED cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                              unsigned flags) {
  return flags == 0 ? cudaEventRecord(event, stream) : remember(cudaErrorIllegalState);
}

EXPORTED cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return with_device([&] { return check_event(event); });
}

EXPORTED cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

EXPORTED cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return with_device([&] {
    if (check_event(start) || check_event(end) || !start->time || !end->time)
      return cudaErrorInvalidResourceHandle;
    return give(milliseconds,
                std::chrono::duration<float, std::milli>(*end->time - *start->time).count());
  });
}

}  // namespace emulator

// Events, each of which names a point in a stream or in a capture.
#include "../runtime/settings.h"
#include "api.h"
#include "streams.h"

struct CUevent_st {
  unsigned flags = 0;
  emulator::Ticket last;
  // When the stream has come to the point, in seconds. It is null for an event without a time.
  std::shared_ptr<double> time;
  emulator::CapturePoint point;
};

namespace emulator {
namespace {

using Events = Handles<CUevent_st>;

// Gives the body a copy of the event, which it may use without the lock.
cudaError_t with_event(cudaEvent_t event,
                       const std::function<cudaError_t(const CUevent_st&)>& body) {
  return with_device([&] {
    std::unique_lock lock(stream_mutex());
    if (!Events::all().has(event)) return cudaErrorInvalidResourceHandle;
    const CUevent_st copy = *event;
    lock.unlock();
    return body(copy);
  });
}

// The stream joins the capture, if it is not in it yet.
cudaError_t wait_in_capture(cudaStream_t stream, const CapturePoint& awaited) {
  const std::lock_guard lock(stream_mutex());
  CapturePoint& own = object_of(stream).point;
  if (!own.is_open()) own = {awaited.capture, {}};
  if (own.capture != awaited.capture) return cudaErrorStreamCaptureMerge;
  own.last.insert(awaited.last.begin(), awaited.last.end());
  return cudaSuccess;
}

}  // namespace

EXPORTED cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return with_device([&] {
    constexpr unsigned kKnown =
        cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess;
    const bool is_timed_and_shared =
        (flags & cudaEventInterprocess) != 0 && (flags & cudaEventDisableTiming) == 0;
    if ((flags & ~kKnown) != 0 || is_timed_and_shared) return cudaErrorInvalidValue;
    return Events::all().create(event, {flags});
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
    if (!Events::all().has(event)) return cudaErrorInvalidResourceHandle;
    CUevent_st recorded = {event->flags};
    if (!is_capturing(stream)) {
      if ((event->flags & cudaEventDisableTiming) == 0) recorded.time = std::make_shared<double>();
      const Work note_time = [time = recorded.time] {
        *time = seconds_now();
        return cudaSuccess;
      };
      if (const cudaError_t error = submit(stream, recorded.time ? note_time : nullptr))
        return error;
    }
    const std::lock_guard lock(stream_mutex());
    recorded.last = object_of(stream).last;
    if (is_capturing(stream)) recorded.point = object_of(stream).point;
    return give(event, recorded);
  });
}

EXPORTED cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                              unsigned flags) {
  return in_stream(stream, [&] {
    if (flags != 0 && is_capturing(stream))
      stop(nullptr, "an external event in a graph is not emulated");
    return flags == 0 ? cudaEventRecord(event, stream) : cudaErrorIllegalState;
  });
}

EXPORTED cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return with_event(event, [&](const CUevent_st& own) {
    if (!is_stream(stream)) return cudaErrorInvalidResourceHandle;
    if (own.point.is_open()) return wait_in_capture(stream, own.point);
    if (is_capturing(stream)) return require(!own.last, cudaErrorStreamCaptureIsolation);
    return submit(stream, nullptr, {own.last});
  });
}

EXPORTED cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return with_event(event, [](const CUevent_st& own) {
    if (own.point.is_open()) return cudaErrorCapturedEvent;
    wait_for(own.last);
    return sticky_error();
  });
}

EXPORTED cudaError_t cudaEventQuery(cudaEvent_t event) {
  return with_event(event, [](const CUevent_st& own) {
    if (own.point.is_open()) return cudaErrorCapturedEvent;
    return is_done(own.last) ? sticky_error() : cudaErrorNotReady;
  });
}

EXPORTED cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return with_event(start, [&](const CUevent_st& first) {
    return with_event(end, [&](const CUevent_st& last) {
      if (!first.time || !last.time) return cudaErrorInvalidResourceHandle;
      if (!is_done(last.last)) return cudaErrorNotReady;
      // The start may be in another stream. A GPU would long have passed it.
      wait_for(first.last);
      return give(milliseconds, static_cast<float>(1000 * (*last.time - *first.time)));
    });
  });
}

}  // namespace emulator

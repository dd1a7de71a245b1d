#include "streams.h"

#include <algorithm>
#include <atomic>

#include "api.h"

namespace emulator {
namespace {

constexpr int kGreatestPriority = -5;

CUstream_st& new_stream(unsigned flags, int priority) {
  const std::lock_guard lock(stream_mutex());
  return **all_streams().insert(new CUstream_st{flags, priority, new_stream_id()}).first;
}

CUstream_st& legacy_stream() {
  static CUstream_st& stream = new_stream(0, 0);
  return stream;
}

// These two stand for the streams with each flag that have been destroyed, whose work goes on.
CUstream_st& heir_of(unsigned flags) {
  static CUstream_st* const heirs[] = {&new_stream(0, 0), &new_stream(cudaStreamNonBlocking, 0)};
  return *heirs[flags];
}

bool is_default(cudaStream_t stream) {
  return stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}

// The legacy stream and the blocking ones take turns.
std::vector<Ticket> work_before(const CUstream_st& stream) {
  std::vector<Ticket> before = {stream.last};
  if (&stream != &legacy_stream()) {
    if (stream.flags == 0) before.push_back(legacy_stream().last);
    return before;
  }
  for (const CUstream_st* other : all_streams()) {
    if (other->flags == 0 && other != &stream) before.push_back(other->last);
  }
  return before;
}

// Spoils the open captures that `is_concerned`, and gives `error` if there are any.
cudaError_t spoil_captures(cudaError_t error,
                           const std::function<bool(const CUstream_st&)>& is_concerned) {
  const std::lock_guard lock(stream_mutex());
  cudaError_t result = cudaSuccess;
  for (const CUstream_st* stream : all_streams()) {
    if (!stream->point.is_open() || !is_concerned(*stream)) continue;
    stream->point.capture->is_valid = false;
    result = error;
  }
  return result;
}

cudaError_t check_use_of(const CUstream_st& stream) {
  if (&stream != &legacy_stream()) return cudaSuccess;
  return spoil_captures(cudaErrorStreamCaptureImplicit,
                        [](const CUstream_st& other) { return other.flags == 0; });
}

// Gives what the host waits for when it waits for a stream.
cudaError_t find_awaited(cudaStream_t handle, std::vector<Ticket>& awaited) {
  const std::lock_guard lock(stream_mutex());
  const CUstream_st& stream = object_of(handle);
  awaited = &stream == &legacy_stream() ? work_before(stream) : std::vector{stream.last};
  if (const cudaError_t error = check_use_of(stream)) return error;
  return spoil_captures(cudaErrorStreamCaptureUnsupported,
                        [&](const CUstream_st& other) { return &other == &stream; });
}

// Waiting for one point behind them all leaves their order open.
cudaError_t wait_for_all(const std::vector<Ticket>& awaited) {
  const auto count =
      std::ranges::count_if(awaited, [](const Ticket& one) { return one != nullptr; });
  if (count > 1) wait_for(add_operation(0, nullptr, awaited));
  if (count == 1) std::ranges::for_each(awaited, wait_for);
  return sticky_error();
}

// A callback at the end of the program would find its data gone.
cudaError_t submit_callback(cudaStream_t stream, std::function<void()> callback) {
  return submit(stream, [callback = std::move(callback)] {
    if (!is_finishing_work()) callback();
    return cudaSuccess;
  });
}

}  // namespace

std::recursive_mutex& stream_mutex() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

std::set<CUstream_st*>& all_streams() {
  static auto& streams = *new std::set<CUstream_st*>;
  return streams;
}

uint64_t new_stream_id() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

bool is_stream(cudaStream_t stream) {
  const std::lock_guard lock(stream_mutex());
  return is_default(stream) || all_streams().contains(stream);
}

CUstream_st& object_of(cudaStream_t stream) {
  if (!is_default(stream)) return *stream;
  const std::lock_guard lock(stream_mutex());
  if (stream == cudaStreamLegacy || (stream == nullptr && !emulator_is_per_thread_call))
    return legacy_stream();
  static thread_local CUstream_st& own = new_stream(0, 0);
  return own;
}

cudaError_t submit(cudaStream_t handle, Work work, const std::vector<Ticket>& also_after) {
  std::unique_lock lock(stream_mutex());
  CUstream_st& stream = object_of(handle);
  if (const cudaError_t error = check_use_of(stream)) return error;
  if (CapturePoint& point = stream.point; point.is_open()) {
    if (!point.capture->is_valid) return cudaErrorStreamCaptureInvalidated;
    auto& nodes = point.capture->graph->nodes;
    nodes.push_back(std::make_shared<CUgraphNode_st>(CUgraphNode_st{std::move(work), point.last}));
    point.last = {nodes.size() - 1};
    return cudaSuccess;
  }
  std::vector<Ticket> before = work_before(stream);
  before.insert(before.end(), also_after.begin(), also_after.end());
  const Ticket added = stream.last = add_operation(stream.id, std::move(work), before);
  lock.unlock();
  keep_pace_with(added);
  return cudaSuccess;
}

bool is_capturing(cudaStream_t stream) {
  const std::lock_guard lock(stream_mutex());
  return object_of(stream).point.is_open();
}

cudaError_t synchronize(cudaStream_t stream) {
  std::vector<Ticket> awaited;
  const cudaError_t error = find_awaited(stream, awaited);
  return error != cudaSuccess ? error : wait_for_all(awaited);
}

cudaError_t synchronize_device() {
  std::vector<Ticket> awaited;
  std::unique_lock lock(stream_mutex());
  for (const CUstream_st* stream : all_streams()) awaited.push_back(stream->last);
  lock.unlock();
  return wait_for_all(awaited);
}

cudaError_t check_not_capturing() {
  if (own_capture_mode != cudaStreamCaptureModeGlobal) return cudaSuccess;
  return spoil_captures(cudaErrorStreamCaptureUnsupported, [](const CUstream_st& stream) {
    return stream.point.capture->mode == cudaStreamCaptureModeGlobal;
  });
}

EXPORTED cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags,
                                                  int priority) {
  return with_device([&] {
    if (!stream || (flags & ~cudaStreamNonBlocking) != 0) return cudaErrorInvalidValue;
    return give(stream, &new_stream(flags, std::clamp(priority, kGreatestPriority, 0)));
  });
}

EXPORTED cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

EXPORTED cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, 0);
}

EXPORTED cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return with_device([&] {
    const std::lock_guard lock(stream_mutex());
    if (all_streams().erase(stream) == 0) return cudaErrorInvalidResourceHandle;
    CUstream_st& heir = heir_of(stream->flags);
    if (stream->last) heir.last = add_operation(heir.id, nullptr, {heir.last, stream->last});
    delete stream;
    return cudaSuccess;
  });
}

EXPORTED cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return in_stream(stream, [&] { return synchronize(stream); });
}

EXPORTED cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return in_stream(stream, [&] {
    std::vector<Ticket> awaited;
    if (const cudaError_t error = find_awaited(stream, awaited)) return error;
    return std::ranges::count_if(awaited, is_done) == std::ssize(awaited) ? sticky_error()
                                                                          : cudaErrorNotReady;
  });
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

EXPORTED cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                           void* data, unsigned flags) {
  return in_stream(stream, [&] {
    if (!callback || flags != 0) return cudaErrorInvalidValue;
    return submit_callback(stream, [=] { callback(stream, cudaSuccess, data); });
  });
}

EXPORTED cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return in_stream(stream, [&] {
    return function ? submit_callback(stream, [=] { function(data); }) : cudaErrorInvalidValue;
  });
}

}  // namespace emulator

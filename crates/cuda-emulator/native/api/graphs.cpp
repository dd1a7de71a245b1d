// Graphs that are made by capturing streams.
#include <algorithm>

#include "api.h"
#include "streams.h"

struct CUgraphExec_st {
  CUgraph_st graph;
};

namespace emulator {
namespace {

using Graphs = Handles<CUgraph_st>;
using Executables = Handles<CUgraphExec_st>;

cudaStreamCaptureStatus status_of(const CapturePoint& point) {
  if (!point.is_open()) return cudaStreamCaptureStatusNone;
  return point.capture->is_valid ? cudaStreamCaptureStatusActive
                                 : cudaStreamCaptureStatusInvalidated;
}

// Whether every node leads to the end of the stream that began the capture.
bool is_joined(const CUgraph_st& graph, std::set<size_t> reached) {
  for (const auto& node : graph.nodes) reached.insert(node->before.begin(), node->before.end());
  return reached.size() == graph.nodes.size();
}

bool has_same_shape(const CUgraph_st& one, const CUgraph_st& other) {
  return std::ranges::equal(one.nodes, other.nodes, {}, &CUgraphNode_st::before,
                            &CUgraphNode_st::before);
}

// In a capture, a graph's nodes are recorded one after another.
cudaError_t submit_in_order(const CUgraph_st& graph, cudaStream_t stream) {
  for (const auto& node : graph.nodes) {
    if (const cudaError_t error = submit(stream, node->work)) return error;
  }
  return cudaSuccess;
}

// Each chain of nodes runs as a stream of its own, between two points in the one that launches them.
cudaError_t submit_as_chains(const CUgraph_st& graph, cudaStream_t stream) {
  if (const cudaError_t error = submit(stream, nullptr)) return error;
  std::unique_lock lock(stream_mutex());
  const Ticket start = object_of(stream).last;
  lock.unlock();
  std::vector<Ticket> added;
  // For each node, its chain if no node continues that yet.
  std::vector<uint64_t> open_chains;
  for (const auto& node : graph.nodes) {
    std::vector<Ticket> before = {start};
    for (const size_t index : node->before) before.push_back(added[index]);
    const uint64_t continued =
        node->before.empty() ? 0 : std::exchange(open_chains[*node->before.begin()], 0);
    open_chains.push_back(continued != 0 ? continued : new_stream_id());
    added.push_back(add_operation(open_chains.back(), node->work, before));
  }
  return submit(stream, nullptr, added);
}

cudaError_t update(cudaGraphExec_t executable, cudaGraph_t graph,
                   cudaGraphExecUpdateResult* result) {
  return with_device([&] {
    if (!Executables::all().has(executable) || !Graphs::all().has(graph) || !result)
      return cudaErrorInvalidValue;
    const bool fits = has_same_shape(executable->graph, *graph);
    *result = fits ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged;
    return fits ? give(&executable->graph, *graph) : cudaErrorGraphExecUpdateFailure;
  });
}

}  // namespace

EXPORTED cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return in_stream(stream, [&] {
    const std::lock_guard lock(stream_mutex());
    CUstream_st& own = object_of(stream);
    if (&own == &object_of(cudaStreamLegacy)) return cudaErrorStreamCaptureUnsupported;
    if (own.point.is_open()) return cudaErrorIllegalState;
    own.point = {std::make_shared<Capture>(Capture{new_stream_id(), &own, mode}), {}};
    return Graphs::all().create(&own.point.capture->graph, {});
  });
}

EXPORTED cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return in_stream(stream, [&] {
    const std::lock_guard lock(stream_mutex());
    CUstream_st& own = object_of(stream);
    if (!own.point.is_open()) return cudaErrorIllegalState;
    Capture& capture = *own.point.capture;
    if (capture.origin != &own) return cudaErrorStreamCaptureUnmatched;
    capture.has_ended = true;
    const cudaError_t error = capture.is_valid ? require(is_joined(*capture.graph, own.point.last),
                                                         cudaErrorStreamCaptureUnjoined)
                                               : cudaErrorStreamCaptureInvalidated;
    if (error != cudaSuccess) Graphs::all().destroy(std::exchange(capture.graph, nullptr));
    if (graph) *graph = capture.graph;
    return error;
  });
}

EXPORTED cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return in_stream(stream, [&] {
    const std::lock_guard lock(stream_mutex());
    return give(status, status_of(object_of(stream).point));
  });
}

// Its later parameters differ among toolkits. Those for the dependencies are for adding nodes by hand.
EXPORTED cudaError_t capture_info(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                  unsigned long long* id)
#if CUDART_VERSION / 1000 == 12
    asm("cudaStreamGetCaptureInfo_v2");
#else
    asm("cudaStreamGetCaptureInfo");
#endif

cudaError_t capture_info(cudaStream_t stream, cudaStreamCaptureStatus* status,
                         unsigned long long* id) {
  return in_stream(stream, [&] {
    const std::lock_guard lock(stream_mutex());
    const CapturePoint& point = object_of(stream).point;
    if (id && point.is_open()) *id = point.capture->id;
    return give(status, status_of(point));
  });
}

EXPORTED cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return remember(mode ? give(mode, std::exchange(own_capture_mode, *mode))
                       : cudaErrorInvalidValue);
}

EXPORTED cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return with_device(
      [&] { return flags == 0 ? Graphs::all().create(graph, {}) : cudaErrorInvalidValue; });
}

EXPORTED cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return with_device([&] {
    return Graphs::all().has(graph) ? Graphs::all().create(clone, *graph) : cudaErrorInvalidValue;
  });
}

EXPORTED cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return with_device([&] { return require(Graphs::all().destroy(graph) == cudaSuccess); });
}

EXPORTED cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return with_device([&] {
    if (!Graphs::all().has(graph) || !count) return cudaErrorInvalidValue;
    const size_t present = graph->nodes.size();
    for (size_t index = 0; nodes && index < *count; index++)
      nodes[index] = index < present ? graph->nodes[index].get() : nullptr;
    return give(count, nodes ? std::min(*count, present) : present);
  });
}

EXPORTED cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                                   unsigned long long) {
  return with_device([&] {
    return Graphs::all().has(graph) ? Executables::all().create(executable, {*graph})
                                    : cudaErrorInvalidValue;
  });
}

#if CUDART_VERSION >= 12000
EXPORTED cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

EXPORTED cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                         cudaGraphExecUpdateResultInfo* details) {
  if (details) *details = {};
  return update(executable, graph, details ? &details->result : nullptr);
}
#else
EXPORTED cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          cudaGraphNode_t*, char*, size_t) {
  return cudaGraphInstantiateWithFlags(executable, graph, 0);
}

EXPORTED cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                         cudaGraphNode_t* node, cudaGraphExecUpdateResult* result) {
  if (node) *node = nullptr;
  return update(executable, graph, result);
}
#endif

EXPORTED cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return with_device(
      [&] { return require(Executables::all().destroy(executable) == cudaSuccess); });
}

EXPORTED cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return in_stream(stream, [&] { return require(Executables::all().has(executable)); });
}

EXPORTED cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return in_stream(stream, [&] {
    if (!Executables::all().has(executable)) return cudaErrorInvalidValue;
    return is_capturing(stream) ? submit_in_order(executable->graph, stream)
                                : submit_as_chains(executable->graph, stream);
  });
}

}  // namespace emulator

// Streams, which order work, or else record it for a graph.
#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "../runtime/work.h"

struct CUgraphNode_st {
  emulator::Work work;
  // The indices of the nodes that it follows.
  std::set<size_t> before;
};

struct CUgraph_st {
  std::vector<std::shared_ptr<CUgraphNode_st>> nodes;
};

namespace emulator {

struct Capture {
  unsigned long long id;
  cudaStream_t origin;
  cudaStreamCaptureMode mode;
  cudaGraph_t graph;
  bool is_valid = true;
  bool has_ended = false;
};

// A point in a capture: the nodes that whatever comes next must follow.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::set<size_t> last;

  bool is_open() const { return capture && !capture->has_ended; }
};

}  // namespace emulator

struct CUstream_st {
  unsigned flags = 0;
  int priority = 0;
  unsigned long long id = 0;
  std::map<int, cudaStreamAttrValue> attributes;
  emulator::Ticket last;
  emulator::CapturePoint point;
};

namespace emulator {

// It guards all streams, events and captures. Nobody waits for the device while holding it.
std::recursive_mutex& stream_mutex();

uint64_t new_stream_id();

// The object of a valid handle. A null handle is the legacy stream, or the thread's own if the program
// was built so.
CUstream_st& object_of(cudaStream_t stream);

// Adds work to a stream, or to the graph that it is captured for. It follows `also_after` too.
cudaError_t submit(cudaStream_t stream, Work work, const std::vector<Ticket>& also_after = {});

bool is_capturing(cudaStream_t stream);

// Waits until a stream's work is done, or all that the device has.
cudaError_t synchronize(cudaStream_t stream);
cudaError_t synchronize_device();

// A call that may wait for the device is refused during a capture, and spoils that.
cudaError_t check_not_capturing();

// The mode that this thread has chosen for that.
inline thread_local cudaStreamCaptureMode own_capture_mode = cudaStreamCaptureModeGlobal;

// All that there are, with the default ones.
std::set<CUstream_st*>& all_streams();

}  // namespace emulator

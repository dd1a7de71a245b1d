// Graphs that are made by capturing streams, and the rules of a capture.
#include "harness.cuh"

namespace {

/// The order of launches shows in the result.
__global__ void step(int* value, int term) { *value = 10 * *value + term; }
__global__ void add(int* values) { values[2] = values[0] + values[1]; }

cudaStream_t origin, other;
cudaEvent_t event;
int *values, *pinned;

int status_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status;
  MUST(cudaStreamIsCapturing(stream, &status));
  return status;
}

size_t node_count(cudaGraph_t graph) {
  size_t count = 0;
  MUST(cudaGraphGetNodes(graph, nullptr, &count));
  return count;
}

std::vector<int> after_launch(cudaGraphExec_t executable) {
  MUST(cudaGraphLaunch(executable, other));
  MUST(cudaStreamSynchronize(other));
  return {pinned, pinned + 4};
}

cudaGraph_t capture_two_branches(int term) {
  cudaGraph_t graph;
  MUST(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  step<<<1, 1, 0, origin>>>(values, term);
  MUST(cudaEventRecord(event, origin));
  MUST(cudaStreamWaitEvent(other, event));
  step<<<1, 1, 0, origin>>>(values, 2);
  step<<<1, 1, 0, other>>>(values + 1, 3);
  MUST(cudaEventRecord(event, other));
  MUST(cudaStreamWaitEvent(origin, event));
  add<<<1, 1, 0, origin>>>(values);
  MUST(cudaMemcpyAsync(pinned, values, 12, cudaMemcpyDefault, origin));
  MUST(cudaLaunchHostFunc(origin, [](void*) { pinned[3]++; }, nullptr));
  MUST(cudaStreamEndCapture(origin, &graph));
  return graph;
}

void launches() {
  cudaGraphExec_t executable;
  cudaGraphExecUpdateResultInfo update;
  cudaGraph_t graph = capture_two_branches(1), empty;
  CHECK(node_count(graph));
  CALL(cudaGraphInstantiate(&executable, graph));
  CALL(cudaGraphDestroy(graph));
  check("first launch", after_launch(executable));
  check("second launch", after_launch(executable));
  CALL(cudaGraphExecUpdate(executable, capture_two_branches(7), &update));
  check("updated launch", after_launch(executable));
  MUST(cudaGraphCreate(&empty, 0));
  CALL(cudaGraphExecUpdate(executable, empty, &update));
  CALL(cudaGraphExecDestroy(executable));
}

void rules() {
  cudaGraph_t graph;
  void* pointer;
  const auto begin = [] { MUST(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal)); };
  const auto end = [&](const char* name) {
    check_call(name, cudaStreamEndCapture(origin, &graph));
  };
  CALL(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal));
  end("the end of no capture");
  begin();
  check("status in a capture", status_of(origin));
  CALL(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  CALL(cudaStreamSynchronize(origin));
  check("status after a wait", status_of(origin));
  end("the end after a wait");
  begin();
  CALL(cudaMalloc(&pointer, 16));
  end("the end after an allocation");
  begin();
  CALL(cudaMemsetAsync(values, 0, 4, cudaStreamLegacy));
  end("the end after work in the legacy stream");
  begin();
  MUST(cudaEventRecord(event, origin));
  MUST(cudaStreamWaitEvent(other, event));
  check("status of a stream that has joined", status_of(other));
  step<<<1, 1, 0, other>>>(values, 1);
  end("the end with a loose branch");
  check("status afterwards", status_of(other));
}

}  // namespace

void run_topic() {
  MUST(cudaStreamCreate(&origin));
  MUST(cudaStreamCreate(&other));
  MUST(cudaEventCreate(&event));
  MUST(cudaMalloc(&values, 12));
  MUST(cudaMemset(values, 0, 12));
  MUST(cudaMallocHost(&pinned, 16));
  pinned[3] = 0;
  run("launches", launches);
  run("rules", rules);
}

// Each instance of `put` is first used in another way.

#include <thread>
#include <vector>

#include "check.h"

void launch_from_cxx(const void* kernel, int* result);

static const __device__ int squares[] = {0, 1, 4, 9};

template <int N>
__device__ int number() {
    return N;
}

template <int N>
__global__ void __launch_bounds__(64) put(int* result) {
    *result = number<N>();
}

template <>
__global__ void put<0>(int* result) {
    *result = 100;
}

template __global__ void put<20>(int*);

extern "C" __global__ void look_up(int* result, int index) { *result = squares[index]; }

namespace {
template <class Function>
__global__ void apply(int* result, Function function) {
    *result = function();
}
}  // namespace

static void launches(int* result) {
    void* arguments[] = {&result};
    put<0><<<1, 1>>>(result);
    expect(result, 100);
    put<1><<<1, 1>>>(result);
    expect(result, 1);
    CHECK(cudaLaunchCooperativeKernel(put<2>, 1, 1, arguments));
    expect(result, 2);
    const cudaLaunchConfig_t configuration{1, 1};
    CHECK(cudaLaunchKernelEx(&configuration, put<3>, result));
    expect(result, 3);
    launch_from_cxx(reinterpret_cast<const void*>(put<4>), result);
    expect(result, 4);
    look_up<<<1, 1>>>(result, 3);
    expect(result, 9);
    apply<<<1, 1>>>(result, [] __device__ { return 21; });
    expect(result, 21);
    apply<<<1, 1>>>(result, [] __device__ { return 22; });
    expect(result, 22);
}

static void queries(int* result) {
    int blocks = 0;
    cudaFuncAttributes attributes{};
    CHECK(cudaFuncGetAttributes(&attributes, put<5>));
    CHECK(cudaMemcpy(result, &attributes.maxThreadsPerBlock, sizeof(int), cudaMemcpyHostToDevice));
    expect(result, 64);
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, put<6>, 64, 0));
    CHECK(cudaFuncSetAttribute(put<7>, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    put<7><<<1, 1, 60000>>>(result);
    expect(result, 7);
}

static void run(cudaGraph_t graph) {
    cudaGraphExec_t runnable;
    CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    CHECK(cudaGraphLaunch(runnable, nullptr));
}

static void graphs(int* result) {
    void* arguments[] = {&result};
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    put<8><<<1, 1, 0, stream>>>(result);
    CHECK(cudaStreamEndCapture(stream, &graph));
    run(graph);
    expect(result, 8);

    const cudaKernelNodeParams kernel{reinterpret_cast<void*>(put<9>), 1, 1, 0, arguments};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
    run(graph);
    expect(result, 9);

    cudaGraphNodeParams any{cudaGraphNodeTypeKernel};
    any.kernel = {reinterpret_cast<void*>(put<10>), 1, 1, 0, arguments};
    CHECK(cudaGraphCreate(&graph, 0));
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &any));
#else
    CHECK(cudaGraphAddNode(&node, graph, nullptr, 0, &any));
#endif
    run(graph);
    expect(result, 10);
}

static void threads(int* results) {
    std::vector<std::thread> all;
    for (int index = 0; index < 8; index++) {
        all.emplace_back([=] {
            (index % 2 ? put<11> : put<12>)<<<1, 1>>>(results + index);
            expect(results + index, index % 2 ? 11 : 12);
        });
    }
    for (std::thread& thread : all) thread.join();
}

int main() {
    int* results;
    CHECK(cudaMalloc(&results, 8 * sizeof(int)));
    launches(results);
    queries(results);
    graphs(results);
    threads(results);
}

// Planted races. `races NAME` runs one, and `races NAME mended` its correct form.
//
// The two lines of a race have its name in a comment. Those whose names start with `shared` are in shared
// memory, where compute-sanitizer can judge them too.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include <cstdio>
#include <cstring>
#include <cuda/atomic>
#include <cuda/barrier>

namespace cg = cooperative_groups;

#define KERNEL(name) __global__ void name(int* data, bool mended)
#define T threadIdx.x

// In shared memory.

KERNEL(shared_read_after_write) {
  __shared__ int tile[64];
  tile[T] = T;  // shared_read_after_write
  if (mended) __syncthreads();
  data[T] = tile[63 - T];  // shared_read_after_write
}

KERNEL(shared_write_after_read) {
  __shared__ int tile[64];
  for (int round = 0; round < data[100] + 2; round++) {
    tile[T] = data[T] + round;  // shared_write_after_read
    __syncthreads();
    data[T] += tile[(T + 32) % 64];  // shared_write_after_read
    if (mended) __syncthreads();
  }
}

KERNEL(shared_two_writers) {
  __shared__ int winner;
  if (T == 0) winner = 1;  // shared_two_writers
  if (mended) __syncthreads();
  if (T == 40) winner = 2;  // shared_two_writers
  __syncthreads();
  data[T] = winner;
}

KERNEL(shared_lost_update) {
  __shared__ int count;
  if (T == 0) count = 0;
  __syncthreads();
  if (mended) atomicAdd(&count, 1);
  if (!mended) count++;  // shared_lost_update
  __syncthreads();
  data[T] = count;
}

KERNEL(shared_clear_before_atomics) {
  __shared__ int bins[64];
  bins[T] = 0;  // shared_clear_before_atomics
  if (mended) __syncthreads();
  atomicAdd(&bins[(T + 33) % 64], 1);  // shared_clear_before_atomics
  __syncthreads();
  data[T] = bins[T];
}

KERNEL(shared_within_warp) {
  __shared__ int tile[64];
  tile[T] = T;  // shared_within_warp
  if (mended) __syncwarp();
  data[T] = tile[T ^ 1];  // shared_within_warp
}

KERNEL(shared_warp_barrier_for_block) {
  __shared__ int tile[64];
  tile[T] = T;  // shared_warp_barrier_for_block
  mended ? __syncthreads() : __syncwarp();
  data[T] = tile[T ^ 32];  // shared_warp_barrier_for_block
}

KERNEL(shared_barrier_of_half_a_warp) {
  __shared__ int tile[64];
  tile[T] = T;  // shared_barrier_of_half_a_warp
  cg::tiled_partition<16>(cg::this_thread_block()).sync();
  data[T] = tile[T ^ (mended ? 8 : 16)];  // shared_barrier_of_half_a_warp
}

KERNEL(shared_shuffle_for_barrier) {
  __shared__ int tile[64];
  tile[T] = T;  // shared_shuffle_for_barrier
  const int other = __shfl_xor_sync(~0u, T, 1);
  if (mended) __syncwarp();
  data[T] = tile[other];  // shared_shuffle_for_barrier
}

KERNEL(shared_volatile_sum) {
  __shared__ volatile int tile[64];
  tile[T] = T;
  __syncthreads();
  for (int step = 16; step > 0 && T < 32; step /= 2) {
    const int sum = tile[T] + tile[T + step];  // shared_volatile_sum
    if (mended) __syncwarp();
    tile[T] = sum;  // shared_volatile_sum
    if (mended) __syncwarp();
  }
  if (T == 0) data[0] = tile[0];
}

KERNEL(shared_bytes_of_a_word) {
  __shared__ __align__(4) unsigned char bytes[64];
  bytes[T] = T;  // shared_bytes_of_a_word
  if (mended) __syncthreads();
  if (T == 40) data[0] = *reinterpret_cast<int*>(bytes);  // shared_bytes_of_a_word
}

KERNEL(shared_dynamic_overlap) {
  extern __shared__ int parts[];
  parts[T] = T;  // shared_dynamic_overlap
  parts[T + (mended ? 64 : 32) + data[100]] = -1;  // shared_dynamic_overlap
  __syncthreads();
  data[T] = parts[T];
}

KERNEL(shared_named_barrier) {
  __shared__ int tile[32];
  if (T < 32) {
    if (!mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
    tile[T] = T;  // shared_named_barrier
    if (mended) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    data[T] = tile[T - 32];  // shared_named_barrier
  }
}

KERNEL(shared_copy_of_another_thread) {
  __shared__ int tile[64];
  __pipeline_memcpy_async(&tile[T], &data[64 + T], sizeof(int));  // shared_copy_of_another_thread
  __pipeline_commit();
  if (!mended) __syncthreads();
  __pipeline_wait_prior(0);
  if (mended) __syncthreads();
  data[T] = tile[63 - T];  // shared_copy_of_another_thread
}

KERNEL(shared_write_after_arrival) {
  __shared__ int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (T == 0) init(&barrier, 64);
  __syncthreads();
  if (mended) tile[T] = T;
  auto token = barrier.arrive();
  if (!mended) tile[T] = T + 1;  // shared_write_after_arrival
  barrier.wait(cuda::std::move(token));
  data[T] = tile[63 - T];  // shared_write_after_arrival
}

// In global memory, within a block.

KERNEL(global_neighbour) {
  data[T] = T;  // global_neighbour
  if (mended) __syncthreads();
  data[64 + T] = data[63 - T];  // global_neighbour
}

KERNEL(global_fence_for_barrier) {
  data[T] = T;  // global_fence_for_barrier
  mended ? __syncthreads() : __threadfence();
  data[64 + T] = data[T ^ 32];  // global_fence_for_barrier
}

// Between blocks.

KERNEL(blocks_lost_update) {
  if (T == 0 && mended) atomicAdd(data, 1);
  if (T == 0 && !mended) data[0] += 1;  // blocks_lost_update
}

KERNEL(blocks_first_one_clears) {
  if (!mended && blockIdx.x == 0 && T == 0) data[0] = 7;  // blocks_first_one_clears
  __syncthreads();
  atomicAdd(data, 1);  // blocks_first_one_clears
}

KERNEL(blocks_stencil_in_place) {
  const int index = blockIdx.x * 64 + T;
  const int right = data[index + 1];  // blocks_stencil_in_place
  __syncthreads();
  data[index + (mended ? 512 : 0)] = right + 1;  // blocks_stencil_in_place
}

KERNEL(blocks_last_one_sums) {
  __shared__ bool is_last;
  if (T == 0) {
    data[1 + blockIdx.x] = 1;  // blocks_last_one_sums
    if (mended) __threadfence();
    is_last = atomicAdd(data, 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && T < gridDim.x) data[100 + T] = data[1 + T];  // blocks_last_one_sums
}

KERNEL(blocks_lock_with_narrow_fence) {
  if (T != 0) return;
  while (atomicCAS(data, 0, 1) != 0) continue;
  __threadfence();
  data[1] += 1;  // blocks_lock_with_narrow_fence
  mended ? __threadfence() : __threadfence_block();
  atomicExch(data, 0);
}

KERNEL(blocks_atomics_of_one_block) {
  if (mended) atomicAdd(data, 1);
  if (!mended) atomicAdd_block(data, 1);  // blocks_atomics_of_one_block
}

KERNEL(blocks_relaxed_flag) {
  cuda::atomic_ref<int, cuda::thread_scope_device> flag(data[0]);
  if (T == 0 && blockIdx.x == 3) {
    data[1] = 42;  // blocks_relaxed_flag
    flag.store(1, mended ? cuda::memory_order_release : cuda::memory_order_relaxed);
  } else if (T == 0 && blockIdx.x == 0) {
    while (flag.load(cuda::memory_order_acquire) == 0) continue;
    data[2] = data[1];  // blocks_relaxed_flag
  }
}

KERNEL(blocks_overwrite_before_a_read) {
  __shared__ int tile[64];
  volatile int* flag = data + 100;
  if (blockIdx.x == 0) {
    tile[T] = data[T];  // blocks_overwrite_before_a_read
    __syncthreads();
    if (T == 0) *flag = 1 + tile[63];
  } else if (blockIdx.x == 1) {
    if (mended) while (*flag == 0) continue;
    data[T] = 5;  // blocks_overwrite_before_a_read
  }
}

KERNEL(blocks_block_barrier_for_grid) {
  const int index = blockIdx.x * 64 + T;
  data[index] = index;  // blocks_block_barrier_for_grid
  mended ? cg::this_grid().sync() : __syncthreads();
  data[512 + index] = data[255 - index];  // blocks_block_barrier_for_grid
}

// Between streams, and with the host. Each of these lines is the call that a report names.

__global__ void produce(int* data) { data[T] = T + 1; }
__global__ void consume(int* data) { data[64 + T] = data[T]; }

struct Setting {
  int *device, *pinned, *managed;
  cudaStream_t one, other;
  cudaEvent_t event;
  bool mended;
};

void streams_two_kernels(const Setting& own) {
  produce<<<1, 64, 0, own.one>>>(own.device);  // streams_two_kernels
  cudaEventRecord(own.event, own.one);
  if (own.mended) cudaStreamWaitEvent(own.other, own.event);
  consume<<<1, 64, 0, own.other>>>(own.device);  // streams_two_kernels
}

void streams_event_too_early(const Setting& own) {
  if (!own.mended) cudaEventRecord(own.event, own.one);
  produce<<<1, 64, 0, own.one>>>(own.device);  // streams_event_too_early
  if (own.mended) cudaEventRecord(own.event, own.one);
  cudaStreamWaitEvent(own.other, own.event);
  cudaMemcpyAsync(own.pinned, own.device, 256, cudaMemcpyDefault, own.other);  // streams_event_too_early
}

void streams_fill_in_default_stream(const Setting& own) {
  cudaMemset(own.device, 0, 256);  // streams_fill_in_default_stream
  consume<<<1, 64, 0, own.mended ? nullptr : own.one>>>(own.device);  // streams_fill_in_default_stream
}

void streams_free_in_another(const Setting& own) {
  int* data;
  cudaMallocAsync(&data, 512, own.one);
  produce<<<1, 64, 0, own.one>>>(data);  // streams_free_in_another
  cudaFreeAsync(data, own.mended ? own.one : own.other);  // streams_free_in_another
}

void streams_branches_of_a_graph(const Setting& own) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(own.one, cudaStreamCaptureModeGlobal);
  if (!own.mended) cudaEventRecord(own.event, own.one);
  produce<<<1, 64, 0, own.one>>>(own.device);
  if (own.mended) cudaEventRecord(own.event, own.one);
  cudaStreamWaitEvent(own.other, own.event);
  consume<<<1, 64, 0, own.other>>>(own.device);
  cudaEventRecord(own.event, own.other);
  cudaStreamWaitEvent(own.one, own.event);
  cudaStreamEndCapture(own.one, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, own.one);  // streams_branches_of_a_graph
}

void host_reads_a_copy(const Setting& own) {
  cudaMemcpyAsync(own.pinned, own.device, 256, cudaMemcpyDefault, own.one);  // host_reads_a_copy
  cudaStreamSynchronize(own.mended ? own.one : own.other);
  own.managed[0] = own.pinned[5];  // host_reads_a_copy
}

void host_reuses_a_buffer(const Setting& own) {
  cudaMemcpyAsync(own.device, own.pinned, 256, cudaMemcpyDefault, own.one);  // host_reuses_a_buffer
  if (own.mended) cudaStreamSynchronize(own.one);
  own.pinned[9] = 1;  // host_reuses_a_buffer
}

void host_reads_managed_memory(const Setting& own) {
  produce<<<1, 64, 0, own.one>>>(own.managed);  // host_reads_managed_memory
  // The rest of the same page is the host's to use.
  own.pinned[0] = own.managed[own.mended ? 64 : 63];  // host_reads_managed_memory
}

struct Case {
  const char* name;
  void (*kernel)(int*, bool);
  void (*on_host)(const Setting&);
};

#define ON_DEVICE(name) {#name, name, nullptr}
#define ON_HOST(name) {#name, nullptr, name}

const Case kCases[] = {
    ON_DEVICE(shared_read_after_write),
    ON_DEVICE(shared_write_after_read),
    ON_DEVICE(shared_two_writers),
    ON_DEVICE(shared_lost_update),
    ON_DEVICE(shared_clear_before_atomics),
    ON_DEVICE(shared_within_warp),
    ON_DEVICE(shared_warp_barrier_for_block),
    ON_DEVICE(shared_barrier_of_half_a_warp),
    ON_DEVICE(shared_shuffle_for_barrier),
    ON_DEVICE(shared_volatile_sum),
    ON_DEVICE(shared_bytes_of_a_word),
    ON_DEVICE(shared_dynamic_overlap),
    ON_DEVICE(shared_named_barrier),
    ON_DEVICE(shared_copy_of_another_thread),
    ON_DEVICE(shared_write_after_arrival),
    ON_DEVICE(global_neighbour),
    ON_DEVICE(global_fence_for_barrier),
    ON_DEVICE(blocks_lost_update),
    ON_DEVICE(blocks_first_one_clears),
    ON_DEVICE(blocks_stencil_in_place),
    ON_DEVICE(blocks_last_one_sums),
    ON_DEVICE(blocks_lock_with_narrow_fence),
    ON_DEVICE(blocks_atomics_of_one_block),
    ON_DEVICE(blocks_relaxed_flag),
    ON_DEVICE(blocks_overwrite_before_a_read),
    ON_DEVICE(blocks_block_barrier_for_grid),
    ON_HOST(streams_two_kernels),
    ON_HOST(streams_event_too_early),
    ON_HOST(streams_fill_in_default_stream),
    ON_HOST(streams_free_in_another),
    ON_HOST(streams_branches_of_a_graph),
    ON_HOST(host_reads_a_copy),
    ON_HOST(host_reuses_a_buffer),
    ON_HOST(host_reads_managed_memory),
};

int run(const Case& chosen, bool mended) {
  constexpr size_t kBytes = 4096;
  Setting own = {};
  own.mended = mended;
  cudaMalloc(&own.device, kBytes);
  cudaMallocHost(&own.pinned, kBytes);
  cudaMallocManaged(&own.managed, kBytes);
  cudaStreamCreateWithFlags(&own.one, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&own.other, cudaStreamNonBlocking);
  cudaEventCreate(&own.event);
  cudaMemset(own.device, 0, kBytes);
  cudaDeviceSynchronize();
  if (chosen.on_host) {
    chosen.on_host(own);
  } else {
    void* arguments[] = {&own.device, &mended};
    const int blocks = std::strncmp(chosen.name, "blocks", 6) == 0 ? 4 : 1;
    cudaLaunchCooperativeKernel(chosen.kernel, blocks, 64, arguments, 512);
  }
  return cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess;
}

// Without a name, it lists them all.
int main(int count, char** words) {
  for (const Case& each : kCases) {
    if (count == 1) std::puts(each.name);
    if (count > 1 && std::strcmp(each.name, words[1]) == 0) return run(each, count > 2);
  }
  return count > 1;
}

// Asynchronous copies from global to shared memory, through each of their interfaces.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cuda_pipeline.h>

#include <cuda/barrier>
#include <cuda/pipeline>

#include "harness.cuh"

namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

constexpr int threads = 64, stages = 2, batches = 5;
/// Each thread has a cell of 16 bytes in each stage.
__shared__ uint4 cells[stages][threads];

__device__ unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

/// A number that depends on every word of another thread's cell.
__device__ unsigned digest(int stage = 0) {
  const uint4 cell = cells[stage][threads - 1 - threadIdx.x];
  return cell.x + 3 * cell.y + 5 * cell.z + 7 * cell.w;
}

__device__ void reset_cells() {
  __syncthreads();
  for (auto& stage : cells) stage[threadIdx.x] = make_uint4(1, 1, 1, 1);
  __syncthreads();
}

/// Runs statements that copy into the first stage and wait, and lists what has arrived.
#define COPY(...) COPY_AS(#__VA_ARGS__, __VA_ARGS__)
#define COPY_AS(name, ...)     \
  if (sheet.wants(name)) {     \
    reset_cells();             \
    __VA_ARGS__;               \
    __syncthreads();           \
    sheet.put(name, digest()); \
  }
/// %0 is the thread's cell, %1 its source, and %2 a size from 0 to 16.
#define COPY_IN_PTX(code) \
  COPY_AS(code, asm volatile(code ::"r"(shared_address(to)), "l"(from), "r"(size) : "memory"))

__global__ void in_ptx(Sheet sheet, const uint4* source) {
  uint4* to = &cells[0][threadIdx.x];
  const uint4* from = source + threadIdx.x;
  const unsigned size = sheet.inputs().a % 17;
  COPY_IN_PTX("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;")
  COPY_IN_PTX("cp.async.ca.shared.global [%0+8], [%1], 8; cp.async.wait_all;")
  COPY_IN_PTX("cp.async.ca.shared.global [%0], [%1+16], 16; cp.async.wait_all;")
  COPY_IN_PTX("cp.async.cg.shared.global.L2::128B [%0], [%1], 16; cp.async.commit_group; "
              "cp.async.wait_group 0;")
  COPY_IN_PTX("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;")
  COPY_IN_PTX("cp.async.ca.shared.global [%0], [%1], 8, 0; cp.async.wait_all;")
  COPY_IN_PTX("{.reg .pred p; setp.lt.u32 p, %2, 8; cp.async.ca.shared.global [%0], [%1], 16, p; "
              "cp.async.wait_all;}")
  COPY_IN_PTX("{.reg .pred p; setp.lt.u32 p, %2, 8; @p cp.async.cg.shared.global [%0], [%1], 16; "
              "cp.async.wait_all;}")
}

/// Sums over batches, with the copy of the next batch under way.
__device__ unsigned with_primitives(const uint4* source) {
  unsigned sum = 0;
  for (int batch = 0; batch <= batches; ++batch) {
    if (batch < batches)
      __pipeline_memcpy_async(&cells[batch % stages][threadIdx.x],
                              source + batch * threads + threadIdx.x, sizeof(uint4));
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    if (batch > 0) sum = 3 * sum + digest((batch - 1) % stages);
    __syncthreads();
  }
  return sum;
}

__global__ void primitives(Sheet sheet, const uint4* source) {
  uint4* to = &cells[0][threadIdx.x];
  const uint4* from = source + threadIdx.x;
  COPY(__pipeline_memcpy_async(to, from, 4), __pipeline_commit(), __pipeline_wait_prior(0))
  COPY(__pipeline_memcpy_async(to, from, 8, 3), __pipeline_commit(), __pipeline_wait_prior(0))
  COPY(__pipeline_memcpy_async(to, from, 16, 16), __pipeline_commit(), __pipeline_wait_prior(0))
  reset_cells();
  CASE(with_primitives(source));
}

__device__ void with_thread_pipeline(uint4* to, const uint4* from) {
  auto pipeline = cuda::make_pipeline();
  pipeline.producer_acquire();
  cuda::memcpy_async(to, from, cuda::aligned_size_t<16>(sizeof *to), pipeline);
  pipeline.producer_commit();
  cuda::pipeline_consumer_wait_prior<0>(pipeline);
  pipeline.consumer_release();
}

using PipelineState = cuda::pipeline_shared_state<cuda::thread_scope_block, stages>;

// The objects in shared memory are set up by init and make_pipeline, not by their constructors.
#pragma nv_diag_suppress static_var_with_dynamic_init

__device__ unsigned with_block_pipeline(const uint4* source) {
  __shared__ PipelineState state;
  const auto block = cg::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  unsigned sum = 0;
  for (int batch = 0, fetched = 0; batch < batches; ++batch) {
    for (; fetched < batches && fetched < batch + stages; ++fetched) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, cells[fetched % stages], source + fetched * threads,
                         sizeof cells[0], pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    sum = 3 * sum + digest(batch % stages);
    pipeline.consumer_release();
  }
  return sum;
}

/// The first warp only copies, and the second only reads.
__device__ unsigned with_roles(const uint4* source) {
  __shared__ PipelineState state;
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  auto pipeline = cuda::make_pipeline(block, &state, size_t(32));
  unsigned sum = 0;
  for (int batch = 0; batch < batches; ++batch) {
    if (threadIdx.x < 32) {
      pipeline.producer_acquire();
      cuda::memcpy_async(warp, cells[batch % stages], source + batch * threads, sizeof cells[0],
                         pipeline);
      pipeline.producer_commit();
    } else {
      pipeline.consumer_wait();
      sum = 3 * sum + digest(batch % stages);
      pipeline.consumer_release();
    }
  }
  return sum;
}

__global__ void pipelines(Sheet sheet, const uint4* source) {
  COPY(with_thread_pipeline(&cells[0][threadIdx.x], source + threadIdx.x))
  CASE(reset_cells(), with_block_pipeline(source));
  CASE(reset_cells(), with_roles(source));
}

__device__ unsigned over_phases(Barrier& barrier, unsigned value) {
  for (int phase = 0; phase < 3; ++phase) {
    cells[0][threadIdx.x].x = value;
    barrier.wait(barrier.arrive());
    value += digest();
    barrier.arrive_and_wait();
  }
  return value;
}

/// The second warp leaves the barrier for good, and the first goes on with it.
__device__ unsigned after_drop(Barrier& barrier, unsigned value) {
  cells[0][threadIdx.x].x = value;
  if (threadIdx.x >= 32) {
    barrier.arrive_and_drop();
    return 0;
  }
  barrier.arrive_and_wait();
  barrier.arrive_and_wait();
  return digest();
}

__device__ void with_raw_barrier(uint4* to, const uint4* from) {
  __shared__ __mbarrier_t barrier;
  if (threadIdx.x == 0) __mbarrier_init(&barrier, threads);
  __syncthreads();
  __pipeline_memcpy_async(to, from, sizeof *to);
  __pipeline_arrive_on(&barrier);
  const __mbarrier_token_t token = __mbarrier_arrive(&barrier);
  while (!__mbarrier_test_wait(&barrier, token)) {}
  __syncthreads();
  if (threadIdx.x == 0) __mbarrier_inval(&barrier);
}

__global__ void barriers(Sheet sheet, const uint4* source) {
  __shared__ Barrier barrier;
  const auto block = cg::this_thread_block();
  uint4* to = &cells[0][threadIdx.x];
  const uint4* from = source + threadIdx.x;
  if (threadIdx.x == 0) init(&barrier, threads);
  COPY(cuda::memcpy_async(to, from, sizeof *to, barrier), barrier.arrive_and_wait())
  COPY(cuda::memcpy_async(block, cells[0], source, 992, barrier), barrier.arrive_and_wait())
  COPY(with_raw_barrier(to, from))
  CASE(reset_cells(), over_phases(barrier, sheet.inputs().a));
  CASE(reset_cells(), after_drop(barrier, sheet.inputs().a));
}

__global__ void groups(Sheet sheet, const uint4* source) {
  const auto block = cg::this_thread_block();
  const auto tile = cg::tiled_partition<16>(block);
  const unsigned start = 16 * tile.meta_group_rank();
  char* to = reinterpret_cast<char*>(cells);
  const char* from = reinterpret_cast<const char*>(source);
  COPY(cg::memcpy_async(block, cells[0], source, sizeof cells[0]), cg::wait(block))
  COPY(cg::memcpy_async(block, cells[0], 50, source, 40), cg::wait(block))
  COPY(cg::memcpy_async(block, to + 2, from + 1, 777), cg::wait(block))
  COPY(cg::memcpy_async(tile, cells[0] + start, source + 2 * start, 256), cg::wait_prior<0>(tile))
}

void run_topic() {
  const Buffer<unsigned> words(Random().between<unsigned>(0, 1 << 28, 4 * threads * batches));
  const uint4* source = reinterpret_cast<const uint4*>(words.data);
  run("PTX", in_ptx, random_rows(threads), source);
  run("primitives", primitives, random_rows(threads), source);
  run("cuda::pipeline", pipelines, random_rows(threads), source);
  run("cuda::barrier", barriers, random_rows(threads), source);
  run("cooperative groups", groups, random_rows(threads), source);
}

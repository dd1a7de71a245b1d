// Cooperative groups, from tiles of one thread to the whole grid.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "harness.cuh"

namespace cg = cooperative_groups;

__device__ unsigned digits(dim3 index) { return index.z << 8 | index.y << 4 | index.x; }

/// Reverses values within a group of consecutive threads, with only that group's barrier.
template <class Group>
__device__ int reverse(const Group& group, int value) {
  __shared__ int values[512];
  int* own = values + cg::this_thread_block().thread_rank() - group.thread_rank();
  own[group.thread_rank()] = value;
  group.sync();
  value = own[group.size() - 1 - group.thread_rank()];
  __syncthreads();
  return value;
}

__global__ void blocks(Sheet sheet) {
  const int value = sheet.inputs().a % 256;
  const cg::thread_block block = cg::this_thread_block();
  const cg::grid_group grid = cg::this_grid();
  const cg::thread_group of_eight = cg::tiled_partition(block, 8);
  CASE(block.thread_rank());
  CASE(block.num_threads());
  CASE(digits(block.thread_index()));
  CASE(digits(block.group_index()));
  CASE(digits(block.dim_threads()));
  CASE(reverse(block, value));
  CASE(block.barrier_wait(block.barrier_arrive()), value);
  CASE(grid.is_valid());
  CASE(grid.thread_rank());
  CASE(grid.block_rank());
  CASE(grid.num_threads());
  CASE(grid.num_blocks());
  CASE(of_eight.thread_rank());
  CASE(reverse(of_eight, value));
  CASE(cg::this_thread().size());
}

/// What every tile and coalesced group has.
template <class Group>
__device__ void collectives(Sheet& sheet, const Group& group) {
  const int value = int(sheet.inputs().a % 64) - 8;
  CASE(unsigned(group.thread_rank()));
  CASE(unsigned(group.num_threads()));
  CASE(group.shfl(value, group.num_threads() - 1));
  CASE(group.any(value == 5) != 0);
  CASE(group.all(value != 5) != 0);
  CASE(cg::reduce(group, value, cg::plus<int>()));
  CASE(cg::reduce(group, value, cg::less<int>()));
  CASE(cg::reduce(group, value * 0.5f, cg::greater<float>()));
  CASE(cg::inclusive_scan(group, value));
  CASE(cg::exclusive_scan(group, value & 15));
}

/// What only groups within one warp have.
template <class Group>
__device__ void warp_collectives(Sheet& sheet, const Group& group) {
  const unsigned value = sheet.inputs().a % 256;
  const Tolerance has_source = only_if(group.thread_rank() + 2 < group.num_threads());
  CASE(group.shfl_up(value, 1));
  NEAR(has_source, group.shfl_down(value, 2));
  CASE(group.ballot(value % 2));
  CASE(group.match_any(value % 2));
}

template <unsigned size>
__global__ void tiles(Sheet sheet) {
  const int value = sheet.inputs().a % 256;
  const auto tile = cg::tiled_partition<size>(cg::this_thread_block());
  CASE(tile.meta_group_rank());
  CASE(tile.meta_group_size());
  CASE(reverse(tile, value));
  collectives(sheet, tile);
  if constexpr (size <= 32) {
    CASE(tile.shfl_xor(value, size / 2));
    warp_collectives(sheet, tile);
  }
}

struct Triple {
  int x, y, z;
};

__global__ void tile_extras(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const auto nested = cg::tiled_partition<4>(warp);
  const auto larger = [](u64 left, u64 right) { return left > right ? left : right; };
  int all_same = 0;
  CASE(nested.meta_group_rank());
  CASE(nested.meta_group_size());
  CASE(warp.shfl(Triple{int(a), int(b), int(c)}, 3).z);
  CASE(warp.shfl_xor(a * 0.5, 1));
  CASE(nested.match_all(threadIdx.x / 6, all_same));
  CASE(cg::reduce(warp, a | b | c, cg::bit_and<unsigned>()));
  CASE(cg::reduce(warp, a & b & c, cg::bit_or<unsigned>()));
  CASE(cg::reduce(nested, a, cg::bit_xor<unsigned>()));
  CASE(cg::reduce(warp, u64(a) * b, larger));
  CASE(cg::inclusive_scan(warp, a, cg::greater<unsigned>()));
  CASE(cg::invoke_one_broadcast(warp, [] { return threadIdx.x / 32 + 7; }));
}

enum class Split { by_branch, by_label, in_two };

__device__ cg::coalesced_group split(Split how, unsigned key) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  if (how == Split::by_label) return cg::labeled_partition(warp, key % 5);
  if (how == Split::in_two) return cg::binary_partition(warp, key % 2 == 0);
  __syncwarp();
  return cg::coalesced_threads();
}

__global__ void coalesced(Sheet sheet, Split how) {
  const unsigned key = sheet.inputs().b;
  if (how == Split::by_branch && threadIdx.x != 0 && key % 3 == 0) return;
  const cg::coalesced_group group = split(how, key);
  CASE(cg::tiled_partition(group, 4).thread_rank());
  collectives(sheet, group);
  warp_collectives(sheet, group);
}

/// Each round reads what other blocks have written in the round before.
__global__ void smooth(unsigned* from, unsigned* to, unsigned count, unsigned* valid) {
  const cg::grid_group grid = cg::this_grid();
  if (grid.thread_rank() == 0) *valid = grid.is_valid();
  for (int round = 0; round < 4; ++round) {
    for (unsigned i = grid.thread_rank(); i < count; i += grid.num_threads())
      to[i] = from[i] + 3 * from[(i * 7 + 100) % count];
    if (round % 2) grid.sync();
    else grid.barrier_wait(grid.barrier_arrive());
    unsigned* written = to;
    to = from;
    from = written;
  }
}

void smooth_with(const std::string& name, int blocks, int block_size) {
  unsigned count = 600;
  Buffer<unsigned> first(Random().between<unsigned>(0, 9, count)), second(count), valid(1);
  void* arguments[] = {&first.data, &second.data, &count, &valid.data};
  check(name, cudaLaunchCooperativeKernel(reinterpret_cast<void*>(smooth), blocks, block_size,
                                          arguments));
  check(name, first.read());
  check(name, valid.read());
}

void whole_grid() {
  int supported, processors, per_processor;
  MUST(cudaDeviceGetAttribute(&supported, cudaDevAttrCooperativeLaunch, 0));
  MUST(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  MUST(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, smooth, 64, 0));
  CHECK(supported);
  smooth_with("one block", 1, 96);
  smooth_with("a block for each processor", processors, 32);
  smooth_with("as many blocks as fit", processors * per_processor, 64);
}

void run_topic() {
  run("blocks", blocks, {dim3(1, 2, 1), dim3(8, 3, 2)});
  run("tiles of 1", tiles<1>, random_rows(32));
  run("tiles of 2", tiles<2>, random_rows(32));
  run("tiles of 4", tiles<4>, random_rows(64));
  run("tiles of 8", tiles<8>, random_rows(64));
  run("tiles of 16", tiles<16>, random_rows(64));
  run("tiles of 32", tiles<32>, random_rows(64));
  run("tiles of 64", tiles<64>, {2, 128});
  run("tiles of 128", tiles<128>, random_rows(256));
  run("tiles of 256", tiles<256>, random_rows(512));
  run("tiles of 512", tiles<512>, random_rows(512));
  run("more of tiles", tile_extras, random_rows(64));
  run("coalesced threads", coalesced, random_rows(64), Split::by_branch);
  run("labeled partition", coalesced, random_rows(64), Split::by_label);
  run("binary partition", coalesced, random_rows(64), Split::in_two);
  run("grid", whole_grid);
}

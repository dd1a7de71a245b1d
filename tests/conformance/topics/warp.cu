// Shuffles, votes, matches and reductions: in whole warps, in partial ones, and under divergence.
#include "harness.cuh"

__device__ unsigned lane_id() { return rank_in_grid() % 32; }

__global__ void shuffles(Sheet sheet, int width) {
  const auto [a, b, c] = sheet.inputs();
  const unsigned value = a % 4096;
  CASE(__shfl_sync(all_lanes, value, 0, width));
  CASE(__shfl_sync(all_lanes, value, 37, width));
  CASE(__shfl_sync(all_lanes, value, lane_id() - 1, width));
  CASE(__shfl_sync(all_lanes, value, b % 32, width));
  CASE(__shfl_up_sync(all_lanes, value, 0, width));
  CASE(__shfl_up_sync(all_lanes, value, 1, width));
  CASE(__shfl_up_sync(all_lanes, value, 31, width));
  CASE(__shfl_up_sync(all_lanes, value, b % 8, width));
  CASE(__shfl_down_sync(all_lanes, value, 1, width));
  CASE(__shfl_down_sync(all_lanes, value, 16, width));
  CASE(__shfl_down_sync(all_lanes, value, b % 8, width));
  CASE(__shfl_xor_sync(all_lanes, value, 1, width));
  CASE(__shfl_xor_sync(all_lanes, value, 20, width));
  CASE(__shfl_xor_sync(all_lanes, value, b % 32, width));
}

template <class T>
__global__ void types(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  const T few_values = b < c ? T(-1) : a < b ? T(0) : T(1ull << (8 * sizeof(T) - 2));
  int all_same = 0;
  CASE(__shfl_sync(all_lanes, a, 7));
  CASE(__shfl_up_sync(all_lanes, a, 3));
  CASE(__shfl_down_sync(all_lanes, a, 3));
  CASE(__shfl_xor_sync(all_lanes, a, 9));
  CASE(__match_any_sync(all_lanes, few_values));
  CASE(__match_all_sync(all_lanes, few_values, &all_same));
  CASE(__match_all_sync(all_lanes, T(blockDim.x), &all_same));
}

/// Only the lanes of `mask` evaluate the expression. The others list 0.
#define MASKED(...) NEAR_AS(#__VA_ARGS__, {}, mask >> lane_id() & 1 ? (__VA_ARGS__) : 0)

/// The operations of the lanes in `mask`, which may differ from lane to lane.
__device__ void collectives(Sheet& sheet, unsigned mask) {
  const auto [a, b, c] = sheet.inputs();
  const int first = __ffs(mask) - 1, last = 31 - __clz(mask);
  int all_same = 0;
  MASKED(__shfl_sync(mask, a, first));
  MASKED(__shfl_sync(mask, a, b % 2 ? first : last));
  MASKED(__ballot_sync(mask, a % 2));
  MASKED(__ballot_sync(mask, 2));
  MASKED(__all_sync(mask, a % 2) != 0);
  MASKED(__all_sync(mask, a | 1) != 0);
  MASKED(__any_sync(mask, lane_id() == 4) != 0);
  MASKED(__any_sync(mask, 0) != 0);
  MASKED(__uni_sync(mask, lane_id() < 16) != 0);
  MASKED(__uni_sync(mask, 0) != 0);
  MASKED(__match_any_sync(mask, a % 3));
  MASKED(__match_all_sync(mask, lane_id() % 2, &all_same));
  MASKED(__match_all_sync(mask, lane_id() % 2, &all_same), all_same != 0);
  MASKED(__reduce_add_sync(mask, a));
  MASKED(__reduce_add_sync(mask, int(a) >> 8));
  MASKED(__reduce_min_sync(mask, a));
  MASKED(__reduce_min_sync(mask, int(a)));
  MASKED(__reduce_max_sync(mask, a));
  MASKED(__reduce_max_sync(mask, int(a)));
  MASKED(__reduce_and_sync(mask, a | b | c));
  MASKED(__reduce_or_sync(mask, a & b & c));
  MASKED(__reduce_xor_sync(mask, a));
  MASKED(__syncwarp(mask), __activemask() & mask);
}

__global__ void with_mask(Sheet sheet, unsigned mask) { collectives(sheet, mask); }

/// The quarters of a warp make the same calls, each with a mask of its own.
__global__ void in_quarters(Sheet sheet) { collectives(sheet, 0xffu << lane_id() / 8 * 8); }

/// The last warp of the block is not full.
__global__ void partial_warp(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  CASE(__syncwarp(), __activemask());
  CASE(__ballot_sync(all_lanes, 1));
  CASE(__all_sync(all_lanes, 1) != 0);
  CASE(__shfl_up_sync(all_lanes, a, 1));
  collectives(sheet, __ballot_sync(all_lanes, 1));
}

/// A mask may name lanes that have returned.
__global__ void after_returns(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  if (lane_id() % 4 == 3) return;
  CASE(__ballot_sync(all_lanes, 1));
  CASE(__shfl_sync(all_lanes, a, 1));
  CASE(__syncwarp(), __activemask());
}

__device__ unsigned each_branch_its_own(unsigned a, bool condition) {
  const unsigned taken = __ballot_sync(all_lanes, condition);
  if (condition) return __reduce_max_sync(taken, a);
  return __shfl_sync(~taken, a, __ffs(~taken) - 1) + __ballot_sync(~taken, a % 2);
}

/// Calls in different branches meet when their masks are the same.
__device__ unsigned across_branches(unsigned a, unsigned b) {
  __shared__ unsigned values[64];
  if (lane_id() % 2) {
    values[threadIdx.x] = a;
    __syncwarp();
    return __shfl_xor_sync(all_lanes, b, 1) + 1;
  }
  __syncwarp();
  return __shfl_xor_sync(all_lanes, values[threadIdx.x + 1], 1) * 2;
}

/// Lanes leave the loop one after another.
__device__ unsigned shrinking_loop(unsigned a, unsigned rounds) {
  unsigned sum = 0, mask = all_lanes;
  for (unsigned round = 0;; ++round) {
    mask = __ballot_sync(mask, round < rounds);
    if (round >= rounds) return sum;
    sum += __reduce_add_sync(mask, a % 100);
  }
}

__device__ unsigned active_in_branch(bool condition) {
  const unsigned taken = __ballot_sync(all_lanes, condition);
  unsigned active = 0;
  if (condition) {
    __syncwarp(taken);
    active = __activemask();
  }
  __syncwarp();
  return active;
}

__device__ unsigned sum_in_shared_memory(unsigned a) {
  __shared__ unsigned sums[64];
  for (int distance = 16; distance; distance /= 2) {
    sums[threadIdx.x] = a;
    __syncwarp();
    a += sums[threadIdx.x ^ distance];
    __syncwarp();
  }
  return a;
}

__global__ void divergence(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  CASE(each_branch_its_own(a, b % 3 == 0));
  CASE(across_branches(a, b));
  CASE(shrinking_loop(a, b % 6));
  CASE(active_in_branch(b % 2));
  CASE(sum_in_shared_memory(a));
  CASE(threadIdx.x < 32 ? __shfl_xor_sync(all_lanes, a, 1) : __ballot_sync(all_lanes, a % 2));
}

void run_topic() {
  for (int width = 1; width <= 32; width *= 2)
    run("width " + std::to_string(width), shuffles, random_rows(64), width);
  run("int", types<int>, random_rows<int>(32));
  run("unsigned", types<unsigned>, random_rows(32));
  run("long", types<long>, random_rows<long>(32));
  run("unsigned long", types<unsigned long>, random_rows<u64>(32));
  run("long long", types<i64>, random_rows<i64>(32));
  run("unsigned long long", types<u64>, random_rows<u64>(32));
  run("float", types<float>, random_rows<float>(32));
  run("double", types<double>, random_rows<double>(32));
  run("all lanes", with_mask, random_rows(64), all_lanes);
  run("low lanes", with_mask, random_rows(32), 0xffff);
  run("odd lanes", with_mask, random_rows(32), 0xaaaaaaaa);
  run("scattered lanes", with_mask, random_rows(32), 0x80c01a11);
  run("last lane", with_mask, random_rows(32), 0x80000000);
  run("quarters", in_quarters, random_rows(32));
  run("three dimensions", with_mask, {2, dim3(4, 4, 4)}, all_lanes);
  run("partial warp", partial_warp, random_rows(43));
  run("after returns", after_returns, random_rows(64));
  run("divergence", divergence, random_rows(64));
}

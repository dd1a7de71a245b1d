// A selection from CUB and Thrust, whose kernels combine most of what the other topics cover.
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>

#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "harness.cuh"

constexpr int threads = 96;

struct Less {
  __host__ __device__ bool operator()(int left, int right) const { return left < right; }
};
struct IsOdd {
  __host__ __device__ bool operator()(int value) const { return value % 2 != 0; }
};
struct Square {
  __host__ __device__ i64 operator()(int value) const { return i64(value) * value; }
};

/// The shared memory that a collective needs, for each team of `size` threads.
template <class Collective, int size = threads>
__device__ typename Collective::TempStorage& storage() {
  __shared__ typename Collective::TempStorage teams[threads / size];
  __syncthreads();
  return teams[threadIdx.x / size];
}

__global__ void warps(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<short>();
  using Reduce = cub::WarpReduce<int>;
  using Scan = cub::WarpScan<float, 8>;
  using Sort = cub::WarpMergeSort<int, 2>;
  const bool is_head = threadIdx.x % 32 == 0 || b % 5 == 0;
  float prefix = 0;
  int keys[] = {a, b};
  NEAR(only_if(threadIdx.x % 32 == 0), Reduce(storage<Reduce, 32>()).Sum(int(a)));
  NEAR(only_if(is_head), Reduce(storage<Reduce, 32>()).HeadSegmentedSum(int(a), is_head));
  CASE(Scan(storage<Scan, 8>()).InclusiveSum(float(a), prefix), prefix);
  CASE(Sort(storage<Sort, 32>()).Sort(keys, Less()), keys[1]);
}

__global__ void blocks(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<short>();
  using Reduce = cub::BlockReduce<double, threads>;
  using Scan = cub::BlockScan<int, threads>;
  using Sort = cub::BlockRadixSort<int, threads, 2>;
  using Changes = cub::BlockDiscontinuity<int, threads>;
  int prefix = 0, keys[] = {a, b}, signs[] = {a < 0, b < 0}, heads[2] = {};
  NEAR(only_if(threadIdx.x == 0), Reduce(storage<Reduce>()).Sum(a * 0.5));
  CASE(Scan(storage<Scan>()).ExclusiveSum(int(a), prefix), prefix);
  CASE(Sort(storage<Sort>()).Sort(keys), keys[0]);
  CASE(Changes(storage<Changes>()).FlagHeads(heads, signs, Less()), heads[0]);
}

/// Enough items for several blocks, so that the blocks must cooperate.
constexpr int count = 30000;

std::vector<int> items() { return Random().between<int>(-5000, 5000, count); }

/// Stands for a long array: the hashes of its pieces of 1,000 items.
std::vector<unsigned> hashes(const std::vector<int>& values) {
  std::vector<unsigned> pieces((values.size() + 999) / 1000);
  for (size_t i = 0; i < values.size(); ++i) pieces[i / 1000] = pieces[i / 1000] * 31 + values[i];
  return pieces;
}

/// Calls a device algorithm twice: to ask for the size of its storage, and to run it.
#define DEVICE(algorithm, ...)                           \
  {                                                      \
    size_t bytes = 0;                                    \
    MUST(algorithm(nullptr, bytes, __VA_ARGS__));        \
    const Buffer<char> temporary(bytes);                 \
    MUST(algorithm(temporary.data, bytes, __VA_ARGS__)); \
  }

void device_reduce() {
  const Buffer<int> in(items()), sum(1);
  DEVICE(cub::DeviceReduce::Sum, in.data, sum.data, count)
  CHECK(sum.read());
}

void device_scan() {
  const Buffer<int> in(items()), sums(count);
  DEVICE(cub::DeviceScan::ExclusiveSum, in.data, sums.data, count)
  CHECK(hashes(sums.read()));
}

void device_sort() {
  const Buffer<int> in(items()), tags(Random().between<int>(0, 999, count));
  const Buffer<int> keys(count), values(count);
  DEVICE(cub::DeviceRadixSort::SortPairs, in.data, keys.data, tags.data, values.data, count)
  CHECK(hashes(keys.read()));
  CHECK(hashes(values.read()));
}

void device_histogram() {
  const Buffer<int> in(items()), bins(20);
  DEVICE(cub::DeviceHistogram::HistogramEven, in.data, bins.data, 21, -4000, 4000, count)
  CHECK(bins.read());
}

std::vector<int> on_host(const thrust::device_vector<int>& values) {
  std::vector<int> copy(values.size());
  thrust::copy(values.begin(), values.end(), copy.begin());
  return copy;
}

void thrust_reduce() {
  const thrust::device_vector<int> in = items();
  CHECK(thrust::transform_reduce(in.begin(), in.end(), Square(), 0ll, cuda::std::plus<i64>()));
}

void thrust_select() {
  const thrust::device_vector<int> in = items();
  thrust::device_vector<int> odd(count);
  odd.resize(thrust::copy_if(in.begin(), in.end(), odd.begin(), IsOdd()) - odd.begin());
  CHECK(hashes(on_host(odd)));
}

/// A comparison of one's own makes Thrust use a merge sort.
void thrust_sort() {
  thrust::device_vector<int> keys = items();
  thrust::sort(keys.begin(), keys.end(), Less());
  CHECK(hashes(on_host(keys)));
}

void run_topic() {
  run("CUB warps", warps, random_rows<short>(threads));
  run("CUB blocks", blocks, random_rows<short>(threads));
  run("cub::DeviceReduce", device_reduce);
  run("cub::DeviceScan", device_scan);
  run("cub::DeviceRadixSort", device_sort);
  run("cub::DeviceHistogram", device_histogram);
  run("thrust::transform_reduce", thrust_reduce);
  run("thrust::copy_if", thrust_select);
  run("thrust::sort", thrust_sort);
}

// Atomic operations: first what each does to one value, then facts that hold in any order when
// many threads contend.
#include <cuda/atomic>

#include "edges.cuh"

/// Sets the thread's cell to `a`. Lists its value after the call, and whether `a` was returned.
#define ATOMIC(...)                                              \
  if (sheet.wants(#__VA_ARGS__)) {                               \
    *cell = a;                                                   \
    const T returned = (__VA_ARGS__);                            \
    sheet.put(#__VA_ARGS__, T(*static_cast<volatile T*>(cell))); \
    sheet.put(#__VA_ARGS__, bits_of(returned) == bits_of(a));    \
  }
#define SCOPES(name, ...)                 \
  ATOMIC(name(cell, __VA_ARGS__))         \
  ATOMIC(name##_block(cell, __VA_ARGS__)) \
  if (!in_shared) ATOMIC(name##_system(cell, __VA_ARGS__))

template <class T, class... Choices>
constexpr bool is_one_of = (std::is_same_v<T, Choices> || ...);

template <class T>
__global__ void functions(Sheet sheet, T* global, bool in_shared) {
  const auto [a, b, c] = sheet.inputs<T>();
  __shared__ T shared[64];
  T* cell = (in_shared ? shared : global) + threadIdx.x;
  if constexpr (is_one_of<T, int, unsigned, u64, float, double>) { SCOPES(atomicAdd, b) }
  if constexpr (is_one_of<T, int, unsigned, u64, float>) { SCOPES(atomicExch, b) }
  if constexpr (is_one_of<T, int, unsigned>) { SCOPES(atomicSub, b) }
  if constexpr (is_one_of<T, int, unsigned, i64, u64>) {
    SCOPES(atomicMin, b)
    SCOPES(atomicMax, b)
    SCOPES(atomicAnd, b)
    SCOPES(atomicOr, b)
    SCOPES(atomicXor, b)
  }
  if constexpr (is_one_of<T, unsigned>) {
    SCOPES(atomicInc, b)
    SCOPES(atomicDec, b)
  }
  if constexpr (is_one_of<T, int, unsigned, u64>) { SCOPES(atomicCAS, b, c) }
  if constexpr (is_one_of<T, unsigned short>) { ATOMIC(atomicCAS(cell, b, c)) }
}

template <class Reference, class T>
__device__ T compare_exchange(Reference reference, T expected, T desired) {
  reference.compare_exchange_strong(expected, desired, cuda::memory_order_acq_rel);
  return expected;
}

template <class T, cuda::thread_scope scope>
__global__ void references(Sheet sheet, T* global, bool in_shared) {
  const auto [a, b, c] = sheet.inputs<T>();
  __shared__ __align__(8) T shared[128];
  // Atomics on narrow types rewrite the whole word, so plain stores must keep out of it.
  T* cell = (in_shared ? shared : global) + threadIdx.x * (sizeof(T) < 4 ? 4 : 1);
  const cuda::atomic_ref<T, scope> reference(*cell);
  ATOMIC(reference.load(cuda::memory_order_acquire))
  ATOMIC(reference.store(b, cuda::memory_order_release), a)
  ATOMIC(reference.exchange(b))
  ATOMIC(compare_exchange(reference, b, c))
  ATOMIC(reference.fetch_add(b, cuda::memory_order_relaxed))
  ATOMIC(reference.fetch_sub(b, cuda::memory_order_release))
  if constexpr (std::is_integral_v<T>) {
    ATOMIC(reference.fetch_min(b))
    ATOMIC(reference.fetch_max(b, cuda::memory_order_acquire))
    ATOMIC(reference.fetch_and(b))
    ATOMIC(reference.fetch_or(b, cuda::memory_order_acq_rel))
    ATOMIC(reference.fetch_xor(b))
  }
}

constexpr unsigned blocks = 12, block_size = 96, threads = blocks * block_size;

struct Totals {
  unsigned sum, least = ~0u, parity, wrapped, by_cas = 1, by_blocks, exchanged, tickets;
  unsigned guarded, finished, last_block_sum;
  int greatest, lock;
  u64 long_sum;
  float single_sum;
  double double_sum;
};

__device__ void multiply(unsigned* product, unsigned factor) {
  unsigned assumed, seen = 1;
  do {
    assumed = seen;
    seen = atomicCAS(product, assumed, assumed * factor);
  } while (seen != assumed);
}

__global__ void contend(const unsigned* values, Totals* totals, unsigned* holders) {
  const unsigned value = values[rank_in_grid()];
  atomicAdd(&totals->sum, value);
  atomicMin(&totals->least, value);
  atomicMax(&totals->greatest, -int(value));
  atomicXor_system(&totals->parity, value);
  atomicInc(&totals->wrapped, 99);
  atomicAdd(&totals->long_sum, u64(value) << 24);
  atomicAdd(&totals->single_sum, float(value % 64));
  atomicAdd(&totals->double_sum, value * 0.25);
  multiply(&totals->by_cas, value | 1);
  atomicAdd(&holders[atomicAdd(&totals->tickets, 1)], 1);

  // What is swapped out of the slot and what stays in it add up to what was swapped in.
  __shared__ unsigned slot, block_sum;
  if (threadIdx.x == 0) slot = block_sum = 0;
  __syncthreads();
  atomicAdd_block(&block_sum, value);
  atomicAdd(&totals->exchanged, atomicExch_block(&slot, value));
  __syncthreads();
  if (threadIdx.x == 0) {
    atomicAdd(&totals->by_blocks, block_sum);
    atomicAdd(&totals->exchanged, slot);
  }
}

/// Lanes of one warp contend for the lock too, which needs each thread to make progress.
__global__ void spin_lock(Totals* totals) {
  if (threadIdx.x % 8) return;
  while (atomicCAS(&totals->lock, 0, 1)) {}
  __threadfence();
  volatile unsigned& guarded = totals->guarded;
  guarded = guarded + threadIdx.x;
  __threadfence();
  atomicExch(&totals->lock, 0);
}

__global__ void last_block_sums(Totals* totals, volatile unsigned* parts) {
  parts[blockIdx.x] = blockIdx.x * blockIdx.x;
  __threadfence();
  if (atomicInc(&totals->finished, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence_system();
  for (unsigned i = 0; i < gridDim.x; ++i) totals->last_block_sum += parts[i];
}

void contention() {
  const Buffer<unsigned> values(Random().between<unsigned>(1, 1 << 24, threads));
  const Buffer<unsigned> holders(threads), parts(blocks);
  const Buffer<Totals> on_device(std::vector<Totals>(1, Totals{}));
  contend<<<blocks, block_size>>>(values.data, on_device.data, holders.data);
  spin_lock<<<blocks, block_size>>>(on_device.data);
  last_block_sums<<<blocks, 1>>>(on_device.data, parts.data);
  const Totals totals = on_device.read()[0];
  CHECK(totals.sum);
  CHECK(totals.least);
  CHECK(totals.greatest);
  CHECK(totals.parity);
  CHECK(totals.wrapped);
  CHECK(totals.long_sum);
  CHECK(totals.single_sum);
  CHECK(totals.double_sum);
  CHECK(totals.by_cas);
  CHECK(totals.by_blocks);
  CHECK(totals.exchanged);
  CHECK(holders.read());
  CHECK(totals.guarded);
  CHECK(totals.last_block_sum);
  CHECK(totals.finished);
}

__device__ cuda::atomic<unsigned, cuda::thread_scope_device> next_ticket{0}, now_serving{0};
__device__ cuda::std::atomic<u64> standard_sum{0};
__device__ cuda::atomic<short, cuda::thread_scope_device> narrow_sum{0};
__device__ cuda::atomic<float, cuda::thread_scope_device> greatest{0};

__global__ void use_atomic_objects(double* out) {
  standard_sum += rank_in_grid();
  ++narrow_sum;
  greatest.fetch_max(rank_in_grid() % 77);
  if (threadIdx.x % 32 > 1) return;
  const unsigned ticket = next_ticket.fetch_add(1, cuda::memory_order_relaxed);
  while (now_serving.load(cuda::memory_order_acquire) != ticket) __nanosleep(20);
  out[0] += rank_in_grid();
  now_serving.store(ticket + 1, cuda::memory_order_release);
}

__global__ void read_atomic_objects(double* out) {
  out[1] = standard_sum.load();
  out[2] = narrow_sum.load();
  out[3] = greatest.load();
}

void atomic_objects() {
  const Buffer<double> results(4);
  use_atomic_objects<<<blocks, block_size>>>(results.data);
  read_atomic_objects<<<1, 1>>>(results.data);
  CHECK(results.read());
}

/// The first thread waits for a message from the last.
__device__ unsigned wait_for_message(unsigned value) {
  __shared__ unsigned message, ready;
  const cuda::atomic_ref<unsigned, cuda::thread_scope_block> flag(ready);
  if (threadIdx.x == 0) flag.store(0);
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) {
    message = value;
    cuda::atomic_thread_fence(cuda::memory_order_release, cuda::thread_scope_block);
    flag.store(1, cuda::memory_order_relaxed);
    flag.notify_all();
  }
  if (threadIdx.x != 0) return 0;
  flag.wait(0, cuda::memory_order_acquire);
  return message;
}

/// The same with a volatile flag, as older code has it.
__device__ unsigned poll_for_message(unsigned value) {
  __shared__ volatile unsigned message, ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == blockDim.x - 1) {
    message = value;
    __threadfence_block();
    ready = 1;
  }
  if (threadIdx.x != 0) return 0;
  while (!ready) {}
  __threadfence_block();
  return message;
}

__global__ void messages(Sheet sheet) {
  CASE(wait_for_message(sheet.inputs().a));
  CASE(poll_for_message(sheet.inputs().b));
}

template <class T>
void run_in_both_spaces(const std::string& name, void (*kernel)(Sheet, T*, bool)) {
  Rows rows;
  if constexpr (std::is_integral_v<T>) {
    const T top_bit = T(1ull << (8 * sizeof(T) - 1));
    rows = pairs_of<T>({0, 1, T(~top_bit), top_bit, T(-1)}, 3);
  } else {
    // In global memory, atomicAdd on a float flushes denormals to zero.
    using Limits = std::numeric_limits<T>;
    rows = pairs_of<T>({-T(0), 1, Limits::denorm_min(), Limits::max(), -Limits::infinity()}, 3);
  }
  const Buffer<T> global(128);
  run(name + " in global memory", kernel, rows, global.data, false);
  run(name + " in shared memory", kernel, rows, global.data, true);
}

void run_topic() {
  run_in_both_spaces("int", functions<int>);
  run_in_both_spaces("unsigned", functions<unsigned>);
  run_in_both_spaces("unsigned short", functions<unsigned short>);
  run_in_both_spaces("long long", functions<i64>);
  run_in_both_spaces("unsigned long long", functions<u64>);
  run_in_both_spaces("float", functions<float>);
  run_in_both_spaces("double", functions<double>);
  run_in_both_spaces("block atomic_ref<unsigned>", references<unsigned, cuda::thread_scope_block>);
  run_in_both_spaces("device atomic_ref<u64>", references<u64, cuda::thread_scope_device>);
  run_in_both_spaces("system atomic_ref<unsigned char>",
                     references<unsigned char, cuda::thread_scope_system>);
  run_in_both_spaces("device atomic_ref<int>", references<int, cuda::thread_scope_device>);
  run_in_both_spaces("system atomic_ref<double>", references<double, cuda::thread_scope_system>);
  run("contention", contention);
  run("atomic objects", atomic_objects);
  run("messages within a warp", messages, random_rows(32));
  run("messages between warps", messages, random_rows(96));
}

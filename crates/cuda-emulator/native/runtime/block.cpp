// Starting and ending blocks and threads, and the switches between threads.
#include "block.h"

#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "context.h"
#include "memory.h"
#include "report.h"
#include "sanitizer.h"
#include "settings.h"

__thread uint3 threadIdx, blockIdx, blockDim, gridDim;
__thread emulator::Context cubuild_context;

#define EXPORT_VARIABLE(name) \
  [[gnu::visibility("default"), gnu::alias(#name)]] extern __thread uint3 cubuild_##name
EXPORT_VARIABLE(threadIdx);
EXPORT_VARIABLE(blockIdx);
EXPORT_VARIABLE(blockDim);
EXPORT_VARIABLE(gridDim);

namespace emulator {
namespace {

constexpr size_t kParameterBytes = 64 << 10;
constexpr size_t kStacksOffset = kSharedWindowBytes + kParameterBytes;
// A thread of a GPU may have 512 KiB. The runtime's own calls, such as printf, use the reserve.
constexpr size_t kStackReserve = 128 << 10;
// The odd end spreads the tops of the stacks over the sets of the processor's caches.
constexpr size_t kStackBytes = (512 << 10) + kStackReserve + 4096 + 320;
// One thread may end while all others have stacks.
constexpr size_t kMostFibers = kMostThreadsInBlock + 1;
constexpr size_t kBlockBytes = kStacksOffset + kMostFibers * kStackBytes;

// A GPU rounds the size of shared memory up, so an access just beyond it passes there too.
constexpr size_t kSharedPortion = 256;

// A thread that polls with new results still gives up its turn after so many polls.
constexpr uint32_t kPollsInTurn = 64;
// A block is stalled when each of its running threads has polled in vain about so often.
constexpr uint64_t kPollsOfStall = 32;

uint3 index_in(dim3 size, uint64_t rank) {
  const uint64_t row = rank / size.x;
  return {static_cast<unsigned>(rank % size.x), static_cast<unsigned>(row % size.y),
          static_cast<unsigned>(row / size.y)};
}

uint32_t low_bits(unsigned count) {
  return count >= 32 ? ~uint32_t{0} : (uint32_t{1} << count) - 1;
}

}  // namespace

Block::Block() : memory_(reserve_addresses(kBlockBytes)) {
  madvise(memory_, kBlockBytes, MADV_NOHUGEPAGE);
  fibers_.reserve(kMostFibers);
}

bool Block::is_shared(const void* address) const {
  return address >= memory_ && address < memory_ + kSharedWindowBytes;
}

bool Block::is_on_stack(const void* address) const {
  return address >= memory_ + kStacksOffset && address < memory_ + kBlockBytes;
}

std::string Block::describe_position() const {
  return format("kernel %s, block (%u, %u, %u), thread (%u, %u, %u)",
                grid_->launch().kernel.name().c_str(), blockIdx.x, blockIdx.y, blockIdx.z,
                threadIdx.x, threadIdx.y, threadIdx.z);
}

void Block::run_all(Grid& grid) {
  grid_ = &grid;
  batch_ = {};
  prepare_launch();
  if (!begin_next_block()) return;
  running_ = this;
  fiber_ = &launcher_;
  suspend();
  running_ = nullptr;
}

void Block::prepare_launch() {
  const Launch& launch = grid_->launch();
  entry_ = launch.kernel.record.entry;
  thread_count_ = launch.thread_count();
  blockDim = launch.block_size;
  gridDim = launch.grid_size;
  std::copy(launch.parameters.begin(), launch.parameters.end(), memory_ + kSharedWindowBytes);
  const Region heap = heap_extent();
  const auto window = reinterpret_cast<uintptr_t>(memory_);
  const size_t portions = (launch.dynamic_shared_bytes + kSharedPortion - 1) / kSharedPortion;
  cubuild_context = {.shared = memory_,
                     .heap_start = heap.start,
                     .heap_size = heap.size,
                     .block_start = window + kStaticSharedOffset,
                     .block_size = kBlockBytes - kStaticSharedOffset,
                     .dynamic_start = window,
                     .dynamic_size = kDynamicSharedOffset + portions * kSharedPortion,
                     .indices = indices_.data(),
                     .indices_end = indices_.data() + thread_count_};
  for (unsigned rank = 0; rank < thread_count_; rank++) {
    threads_[rank].rank = order_[rank] = rank;
    threads_[rank].index = indices_[rank] = index_in(launch.block_size, rank);
  }
  // The threads of a loop take their turns within what is one thread here.
  if (launch.kernel.record.is_loop) thread_count_ = 1;
  if (sanitizer::is_present()) guard_shared_variables();
}

void Block::guard_shared_variables() {
  sanitizer::forbid(memory_, kStaticSharedOffset);
  // Cooperative groups keep their scratch memory before the dynamic part.
  sanitizer::allow(memory_, kDynamicSharedOffset - kWidestAccess * 8);
  sanitizer::allow(memory_ + kDynamicSharedOffset, grid_->launch().dynamic_shared_bytes);
  for (const SharedPlace& variable : shared_places(guarded_variables_)) {
    char* start = memory_ + variable.offset;
    sanitizer::forbid(start - kSharedGuardBytes, variable.size + 2 * kSharedGuardBytes);
    sanitizer::allow(start, variable.size);
    guarded_variables_++;
  }
}

bool Block::begin_next_block() {
  const std::optional<uint64_t> rank = grid_->take_block(batch_);
  if (!rank) return false;
  rank_ = *rank;
  blockIdx = index_in(grid_->launch().grid_size, rank_);
  const unsigned warp_count = (thread_count_ + kWarpSize - 1) / kWarpSize;
  for (unsigned warp = 0; warp < warp_count; warp++) {
    warps_[warp] = {low_bits(thread_count_ - warp * kWarpSize)};
  }
  living_warps_ = low_bits(warp_count);
  for (const unsigned open : SetBits{std::exchange(open_barriers_, 0)}) barriers_[open] = {};
  if (const std::optional<uint64_t> seed = settings().seed) {
    Random& random = random_.emplace(Random(Random(*seed).next() + grid_->number()).next() + rank_);
    std::iota(order_.begin(), order_.end(), 0);
    shuffle_order(random);
    if (grid_->launch().kernel.record.is_loop) shuffle_indices(random);
  }
  ready_.assign(std::span(order_).first(thread_count_));
  return true;
}

void Block::shuffle_order(Random& random) {
  random.shuffle(std::span(order_).first(thread_count_));
}

void Block::shuffle_indices(Random& random) {
  const std::span indices = std::span(indices_).first(grid_->launch().thread_count());
  for (size_t rank = 0; rank < indices.size(); rank++) indices[rank] = threads_[rank].index;
  random.shuffle(indices);
}

// What every fiber does. It is switched to with a thread that has not started, and goes on with
// more such threads until one must wait, or until the next in turn has a fiber already.
void Block::run_threads() {
  Fiber::finish_first_switch();
  Block& block = *running_;
  for (;;) {
    block.thread_->fiber = block.fiber_;
    block.entry_(block.memory_ + kSharedWindowBytes);
    block.end_thread();
    Thread* next = block.next_thread();
    if (next) block.select(*next);
    if (next && !next->fiber) continue;
    block.idle_fibers_.push_back(block.fiber_);
    block.switch_to(next ? *next->fiber : block.launcher_);
  }
}

// It is null when the grid has no more for this block to do.
[[gnu::always_inline]] inline Thread* Block::next_thread() {
  if (ready_.is_empty()) [[unlikely]] {
    if (living_warps_ != 0) report_deadlock();
    if (!begin_next_block()) return nullptr;
  }
  return &threads_[ready_.pop_front()];
}

[[gnu::always_inline]] inline void Block::end_thread() {
  Thread& thread = *thread_;
  thread.fiber = nullptr;
  if (!thread.copies.empty()) thread.complete_copies();
  if (thread.poll_count != 0) {
    thread.poll_count = thread.repeated_polls = 0;
    thread.polls = {};
    note_progress();
  }
  Warp& warp = warps_[thread.warp()];
  warp.living &= ~thread.lane_bit();
  if (warp.living == 0) living_warps_ &= ~(uint32_t{1} << thread.warp());
  if ((warp.meeting | warp.at_barrier | open_barriers_) != 0) recheck_after_exit(thread.warp());
}

// A fiber always starts anew. Its old frame may have been another system thread's, and hold the
// addresses of that one's thread-local variables.
Fiber& Block::take_fiber() {
  if (idle_fibers_.empty()) {
    char* bottom = memory_ + kStacksOffset + fibers_.size() * kStackBytes;
    idle_fibers_.push_back(&fibers_.emplace_back(bottom, kStackBytes));
  }
  Fiber& fiber = *idle_fibers_.back();
  idle_fibers_.pop_back();
  fiber.restart(run_threads);
  return fiber;
}

// Takes back the fiber of a thread that will never return.
void Block::drop(Fiber& fiber) {
  fiber.forget_frames();
  idle_fibers_.push_back(&fiber);
}

[[gnu::always_inline]] inline void Block::switch_to(Fiber& fiber) {
  cubuild_context.stack_limit = reinterpret_cast<uintptr_t>(fiber.bottom()) + kStackReserve;
  std::exchange(fiber_, &fiber)->switch_to(fiber);
}

// Runs other threads until the running one is in turn again.
void Block::suspend() {
  Thread* next = next_thread();
  if (!next) return switch_to(launcher_);
  select(*next);
  if (const Fiber* after_next = threads_[ready_.front()].fiber) after_next->prefetch();
  if (next->fiber != fiber_) switch_to(next->fiber ? *next->fiber : take_fiber());
}

void Block::yield() {
  ready_.push_back(thread_->rank);
  suspend();
}

void Block::exit_thread() {
  end_thread();
  // The fiber cannot be restarted while it is in use, so the next one is chosen first.
  Thread* next = next_thread();
  if (next) select(*next);
  Fiber& successor = !next ? launcher_ : next->fiber ? *next->fiber : take_fiber();
  drop(*fiber_);
  switch_to(successor);
  __builtin_unreachable();
}

void Block::abandon() {
  note_progress();
  for (unsigned rank = 0; rank < thread_count_; rank++) {
    if (threads_[rank].fiber) drop(*threads_[rank].fiber);
    threads_[rank] = {};
  }
  ready_.clear();
  switch_to(launcher_);
  __builtin_unreachable();
}

void Block::note_progress() {
  repeated_polls_ = 0;
  if (std::exchange(is_stalled_, false)) grid_->end_stall();
}

void Block::poll(const char* place, const void* address, uint64_t value, bool must_yield) {
  Thread& thread = *thread_;
  const auto known = std::ranges::find(thread.polls, address, &Poll::address);
  thread.poll_count++;
  if (known == thread.polls.end() || known->value != value) {
    Poll& slot = known == thread.polls.end() ? thread.polls[thread.poll_count % thread.polls.size()]
                                             : *known;
    slot = {address, value};
    thread.repeated_polls = 0;
    note_progress();
    if (must_yield || thread.poll_count % kPollsInTurn == 0) yield();
    return;
  }
  thread.repeated_polls++;
  if (++repeated_polls_ > kPollsOfStall * (ready_.size() + 1)) {
    repeated_polls_ = 0;
    if (grid_->has_failed()) abandon();
    if (!std::exchange(is_stalled_, true)) grid_->begin_stall();
    if (!grid_->wait_for_others()) {
      stop(place,
           format("deadlock: for %ld s, the threads have only read values that do not change. "
                  "The host and other kernels cannot change them while this kernel runs, nor "
                  "can a block that the device has no room for. If the kernel is only slow, "
                  "raise CUBUILD_EMULATE_PATIENCE",
                  settings().patience.count()));
    }
  }
  yield();
}

EXPORTED void cubuild_yield() { Block::running()->yield(); }

EXPORTED void cubuild_poll(const char* place, const void* address, uint64_t value,
                           uint32_t must_yield) {
  Block::running()->poll(place, address, value, must_yield != 0);
}

}  // namespace emulator

// Starting and ending blocks and threads, and the switches between threads.
#include "block.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "context.h"
#include "memory.h"
#include "report.h"
#include "sanitizer.h"
#include "settings.h"

namespace emulator {
namespace {

constexpr size_t kSharedWindowBytes = 16 << 20;
constexpr size_t kStacksOffset = kSharedWindowBytes + kParameterBytes;
// One thread may end while all others have stacks.
constexpr size_t kMostFibers = kMostThreadsInBlock + 1;
constexpr size_t kBlockBytes = kStacksOffset + kMostFibers * kStackBytes;

// A GPU rounds the size of shared memory up, so an access just beyond it passes there too.
constexpr size_t kSharedPortion = 256;

// A thread that polls with new results still gives up its turn after so many polls.
constexpr uint32_t kPollsInTurn = 64;
// A block is stalled when each of its running threads has polled in vain about so often.
constexpr uint64_t kPollsOfStall = 32;

// A block whose threads have each waited about so often lets other blocks run. It may be waiting for one.
constexpr uint64_t kTurnsBeforeOthers = 4096;

// A local variable has the same generic address in every thread. Nothing else lies there.
uint64_t local_window() {
  static const char* const window = reserve_addresses(kStackBytes);
  return reinterpret_cast<uintptr_t>(window);
}

uint32_t low_bits(unsigned count) {
  return count >= 32 ? ~uint32_t{0} : (uint32_t{1} << count) - 1;
}

}  // namespace

Block::Block()
    : memory_(reserve_addresses(kBlockBytes)), has_real_locals_(settings().has_debugger) {
  if (settings().checks_races)
    watched_order_ = std::make_unique<BlockOrder>(memory_, kSharedWindowBytes, kBlockBytes);
  madvise(memory_, kBlockBytes, MADV_NOHUGEPAGE);
  fibers_.reserve(kMostFibers);
}

bool Block::is_shared(const void* address) const {
  return address >= memory_ && address < memory_ + kSharedWindowBytes;
}

std::string Block::describe_position() const {
  return grid_->launch().shape().describe(rank_, cubuild_context.rank);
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
  const Kernel& kernel = *launch.kernel;
  charged_until_ = seconds_now();
  thread_count_ = launch.thread_count();
  blockDim = launch.block_size;
  gridDim = launch.grid_size;
  char* parameters = memory_ + kSharedWindowBytes;
  std::copy(launch.parameters.begin(), launch.parameters.end(), parameters);
  const Region heap = heap_extent();
  const size_t portions = (launch.shared_bytes() + kSharedPortion - 1) / kSharedPortion;
  const size_t spare = portions * kSharedPortion - launch.shared_bytes();
  cubuild_context = {
      .heap_start = heap.start,
      .heap_size = heap.size,
      .heap = bytes_at(reinterpret_cast<void*>(heap.start)),
      .shared = memory_,
      .shared_size = kernel.dynamic_shared_offset + launch.dynamic_shared_bytes + spare,
      .local_window = local_window(),
      .parameters = parameters,
      .variables = kernel.module->addresses.data(),
      .functions = kernel.module->addresses.back(),
      .indices = indices_.data(),
      .indices_end = indices_.data() + thread_count_};
  for (unsigned rank = 0; rank < thread_count_; rank++) {
    threads_[rank].rank = order_[rank] = indices_[rank].rank = rank;
    threads_[rank].index = indices_[rank].index = index_in(launch.block_size, rank);
  }
  // The threads of a loop take their turns within what is one thread here.
  if (launch.is_loop()) thread_count_ = 1;
  if (sanitizer::is_present()) guard_shared_variables();
}

void Block::guard_shared_variables() {
  const Launch& launch = grid_->launch();
  sanitizer::forbid(memory_, cubuild_context.shared_size);
  // Cooperative groups keep their scratch memory in the reserved part.
  sanitizer::allow(memory_, kReservedSharedBytes);
  sanitizer::allow(memory_ + launch.kernel->dynamic_shared_offset, launch.dynamic_shared_bytes);
  for (const SharedVariable& variable : launch.kernel->shared)
    sanitizer::allow(memory_ + variable.offset, variable.size);
}

void Block::fill_shared_memory() {
  const Launch& launch = grid_->launch();
  for (const SharedVariable& variable : launch.kernel->shared)
    std::memset(memory_ + variable.offset, kFreshByte, variable.size);
  std::memset(memory_ + launch.kernel->dynamic_shared_offset, kFreshByte,
              launch.dynamic_shared_bytes);
}

// The code may be replaced between two blocks.
void Block::choose_code() {
  Kernel& kernel = *grid_->launch().kernel;
  if (kernel.microseconds_left.load(std::memory_order_relaxed) > 0) {
    charge(kernel, seconds_now() - charged_until_);
    charged_until_ = seconds_now();
  }
  entry_ = kernel.code.load()->entry;
}

bool Block::begin_next_block() {
  choose_code();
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
    if (grid_->launch().is_loop()) shuffle_indices(random);
  }
  turns_ = 0;
  fill_shared_memory();
  if (order()) order()->begin(grid_->activity(), rank_, grid_->launch().thread_count());
  ready_.assign(std::span(order_).first(thread_count_));
  return true;
}

void Block::shuffle_order(Random& random) {
  random.shuffle(std::span(order_).first(thread_count_));
}

void Block::shuffle_indices(Random& random) {
  const std::span indices = std::span(indices_).first(grid_->launch().thread_count());
  for (size_t rank = 0; rank < indices.size(); rank++)
    indices[rank] = {threads_[rank].index, threads_[rank].rank};
  random.shuffle(indices);
}

// What every fiber does. It is switched to with a thread that has not started, and goes on with
// more such threads until one must wait, or until the next in turn has a fiber already.
void Block::run_threads() {
  Fiber::finish_first_switch();
  Block& block = *running_;
  for (;;) {
    block.thread_->fiber = block.fiber_;
    block.entry_();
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
  Thread& next = threads_[ready_.pop_front()];
  if (next.wait == Wait::Barrier) next.wait = Wait::None;
  return &next;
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
  cubuild_context.stack = fiber.bottom();
  if (has_real_locals_) cubuild_context.local_window = reinterpret_cast<uintptr_t>(fiber.bottom());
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
  count_turns(1);
  ready_.push_back(thread_->rank);
  suspend();
}

void Block::exit_thread() {
  thread_->progress.clear();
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
    if (!std::exchange(is_stalled_, true)) grid_->begin_stall();
    give_way(true, place);
  }
  yield();
}

void Block::count_turns(uint64_t count) {
  turns_ += count;
  if (turns_ < kTurnsBeforeOthers * thread_count_) return;
  turns_ = 0;
  give_way(false, nullptr);
}

void Block::give_way(bool is_stalled, const char* place) {
  if (grid_->has_failed()) abandon();
  if (!grid_->give_way(is_stalled)) {
    stop(place,
         format("deadlock: for %u s, the threads have only read values that do not change. "
                "The host waits, and no other work is left but blocks that the device has no "
                "room for. If the kernel is only slow, raise CUBUILD_EMULATE_PATIENCE",
                settings().patience));
  }
  if (order()) order()->resume();
}

void cubuild_yield() { Block::running()->yield(); }

void cubuild_poll(const char* place, const void* address, uint64_t value, bool must_yield) {
  Block::running()->poll(place, address, value, must_yield);
}

void cubuild_push_progress(const uint64_t* numbers, unsigned count) {
  std::vector<uint64_t>& progress = Block::running()->thread().progress;
  progress.insert(progress.end(), numbers, numbers + count);
}

void cubuild_pop_progress(unsigned count) {
  std::vector<uint64_t>& progress = Block::running()->thread().progress;
  progress.resize(progress.size() - count);
}

}  // namespace emulator

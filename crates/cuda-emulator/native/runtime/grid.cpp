#include "grid.h"

#include <pthread.h>
#include <sched.h>
#include <xmmintrin.h>

#include <condition_variable>
#include <cstring>
#include <memory>
#include <mutex>
#include <numeric>
#include <utility>

#include "block.h"
#include "device.h"
#include "memory.h"
#include "random.h"
#include "report.h"
#include "settings.h"

namespace emulator {
namespace {

// Rounding to nearest, with subnormal numbers, whatever the host's code has chosen for itself.
constexpr unsigned kDefaultFloatControl = 0x1f80;
constexpr size_t kWorkspaceBytes = 64;

// Shuffles blocks within each wave that the device holds at once. A GPU starts an earlier wave
// first, and algorithms such as CUB's scan rely on that.
uint64_t shuffled(uint64_t index, uint64_t count, uint64_t wave, uint64_t seed) {
  const uint64_t first = index / wave * wave, size = std::min(wave, count - first);
  Random random(seed + first);
  uint64_t stride = random.below(size);
  while (std::gcd(stride, size) != 1) stride++;
  return first + ((index - first) * stride + random.below(size)) % size;
}

// Short blocks are handed out several at a time, or the cores would mostly wait for the counter. A
// block that may wait for another must not have that one behind it in its own batch.
uint64_t batch_size_of(const Launch& launch) {
  constexpr uint64_t kBatchesPerCore = 64;
  if (!launch.kernel.record.is_loop) return 1;
  return std::max<uint64_t>(1, launch.block_count() / (kBatchesPerCore * settings().cores));
}

}  // namespace

// The system's threads that help the launching one. They are made as needed, and then kept.
class Workers {
 public:
  static Workers& instance() {
    static Workers& workers = *new Workers;
    return workers;
  }

  // One grid runs at a time, and holds this meanwhile.
  std::mutex launch_mutex;

  void call(Grid& grid, uint64_t count) {
    if (count == 0) return;
    const std::lock_guard lock(mutex_);
    grid_ = &grid;
    wanted_ += count;
    for (; threads_ < wanted_ + busy_; threads_++) {
      pthread_t thread;
      if (const int error = pthread_create(&thread, nullptr, serve, this)) {
        stop(nullptr, format("cannot start a thread for a block: %s", std::strerror(error)));
      }
      pthread_detach(thread);
    }
    for (uint64_t woken = 0; woken < count; woken++) is_wanted_.notify_one();
  }

  // No block is left to start, so only those who have begun are waited for.
  void dismiss(Grid& grid) {
    std::unique_lock lock(mutex_);
    grid.workers_ -= std::exchange(wanted_, 0);
    is_idle_.wait(lock, [&] { return busy_ == 0; });
    wanted_ = 0;
  }

  // The memory of a block is costly to set up, so it is kept for the next launch.
  std::unique_ptr<Block> borrow_block() {
    const std::lock_guard lock(mutex_);
    if (spare_blocks_.empty()) return std::make_unique<Block>();
    std::unique_ptr<Block> block = std::move(spare_blocks_.back());
    spare_blocks_.pop_back();
    return block;
  }

  void return_block(std::unique_ptr<Block> block) {
    const std::lock_guard lock(mutex_);
    spare_blocks_.push_back(std::move(block));
  }

 private:
  static void* serve(void* argument) {
    Workers& self = *static_cast<Workers*>(argument);
    std::unique_lock lock(self.mutex_);
    for (;;) {
      self.is_wanted_.wait(lock, [&] { return self.wanted_ > 0; });
      self.wanted_--;
      self.busy_++;
      Grid& grid = *self.grid_;
      lock.unlock();
      grid.run_blocks();
      lock.lock();
      if (--self.busy_ == 0) self.is_idle_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable is_wanted_, is_idle_;
  Grid* grid_ = nullptr;
  uint64_t threads_ = 0, wanted_ = 0, busy_ = 0;
  std::vector<std::unique_ptr<Block>> spare_blocks_;
};

uint64_t Launch::resident_blocks() const {
  return uint64_t{kMultiprocessors} * device().resident_blocks(thread_count(), shared_bytes());
}

Grid::Grid(const Launch& launch, uint64_t number)
    : launch_(launch),
      number_(number),
      block_count_(launch.block_count()),
      batch_size_(batch_size_of(launch)),
      last_progress_(Clock::now()) {}

cudaError_t Grid::run(const Launch& launch) {
  static uint64_t launches = 0;
  Workers& workers = Workers::instance();
  const std::lock_guard lock(workers.launch_mutex);
  Grid grid(launch, ++launches);
  if (launch.is_cooperative) {
    grid.barrier_workspace_ = allocate(kWorkspaceBytes, MemoryKind::Device);
    if (!grid.barrier_workspace_) return cudaErrorMemoryAllocation;
    std::memset(grid.barrier_workspace_, 0, kWorkspaceBytes);
  }
  grid.workers_ = std::min<uint64_t>(grid.block_count_, settings().cores);
  workers.call(grid, grid.workers_ - 1);
  grid.run_blocks();
  workers.dismiss(grid);
  if (grid.barrier_workspace_) release(grid.barrier_workspace_, MemoryKind::Device);
  return grid.error_;
}

void Grid::run_blocks() {
  const unsigned float_control = _mm_getcsr();
  _mm_setcsr(kDefaultFloatControl);
  std::unique_ptr<Block> block = Workers::instance().borrow_block();
  block->run_all(*this);
  Workers::instance().return_block(std::move(block));
  _mm_setcsr(float_control);
  last_progress_ = Clock::now();
  workers_--;
}

std::optional<uint64_t> Grid::take_block(Batch& batch) {
  if (has_failed()) return std::nullopt;
  if (batch.next == batch.end) {
    batch.next = next_block_.fetch_add(batch_size_, std::memory_order_relaxed);
    batch.end = batch.next + batch_size_;
  }
  const uint64_t index = batch.next++;
  if (index >= block_count_) return std::nullopt;
  const std::optional<uint64_t> seed = settings().seed;
  return seed ? shuffled(index, block_count_, launch_.resident_blocks(),
                         Random(*seed).next() + number_)
              : index;
}

bool Grid::fail(cudaError_t error) {
  cudaError_t none = cudaSuccess;
  return error_.compare_exchange_strong(none, error);
}

void Grid::begin_stall() {
  last_progress_ = Clock::now();
  stalled_++;
}

void Grid::end_stall() { stalled_--; }

// A stalled block may wait for one that a GPU would run beside it, as at the grid's barrier. That
// one gets a thread of the system, once all that run are stalled.
bool Grid::wait_for_others() {
  uint64_t workers = workers_;
  if (stalled_ >= workers) {
    const bool has_room = next_block_ < block_count_ && workers < launch_.resident_blocks();
    if (has_room && workers_.compare_exchange_strong(workers, workers + 1)) {
      Workers::instance().call(*this, 1);
    }
    if (!has_room && Clock::now() - last_progress_.load() > settings().patience) return false;
  }
  sched_yield();
  return true;
}

}  // namespace emulator

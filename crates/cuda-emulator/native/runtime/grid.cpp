#include "grid.h"

#include <xmmintrin.h>

#include <cstring>
#include <mutex>
#include <numeric>

#include "block.h"
#include "cores.h"
#include "memory.h"
#include "races/activities.h"
#include "random.h"
#include "report.h"
#include "sanitizer.h"
#include "settings.h"
#include "work.h"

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
  if (!launch.is_loop()) return 1;
  return std::max<uint64_t>(1, launch.block_count() / (kBatchesPerCore * settings().cores));
}

// Objects that are costly to set up, and so are kept for the next launch.
template <typename Object>
class Spares {
 public:
  static Spares& all() {
    static Spares& instance = *new Spares;
    return instance;
  }

  Object* take() {
    const std::lock_guard lock(mutex_);
    if (objects_.empty()) return new Object;
    Object* last = objects_.back();
    objects_.pop_back();
    return last;
  }

  void give_back(Object* object) {
    const std::lock_guard lock(mutex_);
    objects_.push_back(object);
  }

 private:
  std::mutex mutex_;
  std::vector<Object*> objects_;
};

}  // namespace

// A thread of the system that helps the launching one.
struct Grid::Worker {
  Turn turn;
  Grid* grid = nullptr;

  Worker() { start_thread(serve, this); }

  static void* serve(void* argument) {
    Worker& self = *static_cast<Worker*>(argument);
    for (;;) {
      self.turn.wait();
      Grid& grid = *self.grid;
      grid.run_blocks();
      Spares<Worker>::all().give_back(&self);
      if (--grid.workers_ == 0) sem_post(&grid.is_done_);
      Turn::end();
    }
  }
};

Grid::Grid(const Launch& launch, uint64_t number)
    : launch_(launch),
      number_(number),
      block_count_(launch.block_count()),
      resident_blocks_(launch.resident_blocks()),
      batch_size_(batch_size_of(launch)) {
  sem_init(&is_done_, 0, 0);
}

cudaError_t Grid::run(const Launch& launch) {
  static std::atomic<uint64_t> launches = 0;
  Grid grid(launch, ++launches);
  if (launch.is_cooperative) {
    grid.barrier_workspace_ = allocate(kWorkspaceBytes, MemoryKind::Device);
    if (!grid.barrier_workspace_) return cudaErrorMemoryAllocation;
    std::memset(bytes_at(grid.barrier_workspace_), 0, kWorkspaceBytes);
  }
  {
    const HeldCore core;
    if (settings().checks_races) grid.activity_ = &begin_activity(nullptr, launch);
    note_busy_threads(1);
    for (uint64_t count = 1; count < std::min<uint64_t>(grid.block_count_, settings().cores);
         count++)
      grid.add_worker();
    grid.run_blocks();
    if (--grid.workers_ == 0) sem_post(&grid.is_done_);
  }
  while (sem_wait(&grid.is_done_) != 0) continue;
  if (grid.activity_) {
    const HeldCore core;
    end_activity(*grid.activity_);
  }
  if (grid.barrier_workspace_) release(grid.barrier_workspace_, MemoryKind::Device);
  return grid.error_;
}

void Grid::add_worker() {
  workers_++;
  note_busy_threads(1);
  Worker& worker = *Spares<Worker>::all().take();
  worker.grid = this;
  worker.turn.request();
}

void Grid::run_blocks() {
  const sanitizer::OwnAllocations own;
  const unsigned float_control = _mm_getcsr();
  _mm_setcsr(kDefaultFloatControl);
  Block* block = Spares<Block>::all().take();
  block->run_all(*this);
  Spares<Block>::all().give_back(block);
  _mm_setcsr(float_control);
  note_busy_threads(-1);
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
  return seed ? shuffled(index, block_count_, resident_blocks_, Random(*seed).next() + number_)
              : index;
}

bool Grid::fail(cudaError_t error) {
  cudaError_t none = cudaSuccess;
  note_fault();
  return error_.compare_exchange_strong(none, error);
}

void Grid::begin_stall() {
  stalled_++;
  note_busy_threads(-1);
}

void Grid::end_stall() {
  stalled_--;
  note_busy_threads(1);
}

// A block may wait for one that a GPU would run beside it, as at the grid's barrier. That one gets a
// thread of the system. When all have begun that can, it may be other streams that they wait for.
bool Grid::give_way(bool is_stalled) {
  if (!is_stalled || stalled_ >= workers_) {
    if (next_block_ < block_count_ && workers_ < resident_blocks_) {
      add_worker();
    } else if (!start_other_work()) {
      return false;
    }
  }
  Turn::pass();
  return true;
}

}  // namespace emulator

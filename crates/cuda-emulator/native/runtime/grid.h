// One launch of a kernel: which blocks are left, and the system's threads that run them.
#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <chrono>
#include <optional>
#include <vector>

#include "modules.h"

namespace emulator {

struct Launch {
  const Kernel& kernel;
  dim3 grid_size;
  dim3 block_size;
  size_t dynamic_shared_bytes;
  bool is_cooperative;
  std::vector<char> parameters;

  unsigned thread_count() const { return block_size.x * block_size.y * block_size.z; }
  uint64_t block_count() const { return uint64_t{grid_size.x} * grid_size.y * grid_size.z; }
  size_t shared_bytes() const { return kernel.record.static_shared_bytes + dynamic_shared_bytes; }

  // How many blocks the device would hold at once. Only so many can wait for each other.
  uint64_t resident_blocks() const;
};

class Grid {
 public:
  // Runs all blocks to their end, and returns the fault that a thread had, if any.
  static cudaError_t run(const Launch& launch);

  const Launch& launch() const { return launch_; }

  // It counts the launches of the process.
  uint64_t number() const { return number_; }

  // The word on which cooperative groups build the grid's barrier. Other launches have none.
  void* barrier_workspace() const { return barrier_workspace_; }

  // The blocks that one thread of the system has claimed, and not yet begun.
  struct Batch {
    uint64_t next = 0;
    uint64_t end = 0;
  };

  std::optional<uint64_t> take_block(Batch& batch);

  // Notes a fault, and says whether it is the first.
  bool fail(cudaError_t error);
  bool has_failed() const { return error_.load(std::memory_order_relaxed) != cudaSuccess; }

  // A block is stalled while its threads only read the same values again and again.
  void begin_stall();
  void end_stall();

  // Lets other blocks run, and starts another if that may help. False means that all is stuck.
  bool wait_for_others();

 private:
  using Clock = std::chrono::steady_clock;
  friend class Workers;

  Grid(const Launch& launch, uint64_t number);
  void run_blocks();

  const Launch& launch_;
  const uint64_t number_;
  const uint64_t block_count_;
  const uint64_t batch_size_;
  void* barrier_workspace_ = nullptr;
  std::atomic<cudaError_t> error_ = cudaSuccess;
  // The system's threads that run blocks or have been called to.
  std::atomic<uint64_t> workers_ = 1;
  std::atomic<uint64_t> stalled_ = 0;
  std::atomic<Clock::time_point> last_progress_;
  alignas(64) std::atomic<uint64_t> next_block_ = 0;
};

}  // namespace emulator

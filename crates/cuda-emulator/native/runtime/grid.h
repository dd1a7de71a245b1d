// One launch of a kernel: which blocks are left, and the system's threads that run them.
#pragma once

#include <driver_types.h>
#include <semaphore.h>

#include <atomic>
#include <optional>

#include "launch.h"

namespace emulator {

struct Activity;

class Grid {
 public:
  // Runs all blocks to their end, and returns the fault that a thread had, if any.
  static cudaError_t run(const Launch& launch);

  const Launch& launch() const { return launch_; }

  // It counts the launches of the process.
  uint64_t number() const { return number_; }

  // What the check for races knows it as.
  Activity* activity() const { return activity_; }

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

  // Lets other blocks and other work run, and starts more if that may help. False means a deadlock.
  bool give_way(bool is_stalled);

 private:
  struct Worker;

  Grid(const Launch& launch, uint64_t number);
  void add_worker();
  void run_blocks();

  const Launch& launch_;
  const uint64_t number_;
  const uint64_t block_count_;
  const uint64_t resident_blocks_;
  const uint64_t batch_size_;
  Activity* activity_ = nullptr;
  void* barrier_workspace_ = nullptr;
  std::atomic<cudaError_t> error_ = cudaSuccess;
  // The system's threads that run blocks or have been called to, and those that are stalled.
  std::atomic<uint64_t> workers_ = 1;
  std::atomic<uint64_t> stalled_ = 0;
  // The last worker posts this.
  sem_t is_done_;
  alignas(64) std::atomic<uint64_t> next_block_ = 0;
};

}  // namespace emulator

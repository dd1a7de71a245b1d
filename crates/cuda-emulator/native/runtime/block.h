// Runs blocks, one after another, on one thread of the system.
//
// The threads of a block take turns. Each runs until it ends or must wait, and only one that waits
// keeps a stack of its own. Where the translator sees that none can wait, it has made the kernel a loop.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "context.h"
#include "grid.h"
#include "races/block_order.h"
#include "random.h"
#include "thread.h"

namespace emulator {

constexpr unsigned kMostWarps = kMostThreadsInBlock / kWarpSize;
constexpr unsigned kBarrierCount = 16;
constexpr size_t kParameterBytes = 64 << 10;

struct Barrier {
  // Masks of the warps that have arrived, and of those among them that wait.
  uint32_t arrived_warps = 0;
  uint32_t waiting_warps = 0;
  uint32_t waiting_threads = 0;
  // How many warps must arrive. With 0 it is all that have not ended.
  uint32_t expected_warps = 0;
  // For the counting forms: the threads that have arrived, and those whose predicate is true.
  uint32_t votes = 0;
  uint32_t true_votes = 0;
  const Instruction* instruction = nullptr;
  // What has happened before it, if it is not for the whole block and races are checked.
  const Knowledge* knowledge = nullptr;
};

class Block {
 public:
  Block();
  Block(const Block&) = delete;

  // The block that this thread of the system is running, or null in host code.
  static Block* running() { return running_; }

  // Runs blocks of the grid until none is left.
  void run_all(Grid& grid);

  Grid& grid() const { return *grid_; }
  Thread& thread() const { return *thread_; }
  uint64_t rank() const { return rank_; }
  char* shared_window() const { return memory_; }
  bool is_shared(const void* address) const;
  // It is null unless races are checked.
  BlockOrder* order() const { return watched_order_.get(); }

  // Such as `kernel k(int), block (0, 0, 0), thread (1, 0, 0)`.
  std::string describe_position() const;

  // These are for the running thread.

  // Lets every other thread that can run have a turn.
  void yield();
  // It has read this value, and may be waiting for it to change.
  void poll(const char* place, const void* address, uint64_t value, bool must_yield);
  [[noreturn]] void exit_thread();
  // Gives up the whole block, after a fault.
  [[noreturn]] void abandon();
  // Waits for the living threads in `mask`. The last of them does `operation` for all.
  void meet(const Instruction& instruction, Operands& operands, uint32_t mask,
            WarpOperation operation);
  // The lanes that come to this instruction together.
  uint32_t converge(const Instruction& instruction);
  void arrive_at_barrier(const Instruction& instruction, uint32_t number, Operands* operands);

 private:
  // The ranks of the threads that can run, in their order.
  class Queue {
   public:
    bool is_empty() const { return first_ == end_; }
    uint32_t size() const { return end_ - first_; }
    void clear() { first_ = end_ = 0; }
    void assign(std::span<const uint16_t> ranks) {
      first_ = 0;
      end_ = std::ranges::copy(ranks, ranks_.begin()).out - ranks_.begin();
    }
    void push_back(uint16_t rank) { ranks_[end_++ % kMostThreadsInBlock] = rank; }
    void push_front(uint16_t rank) { ranks_[--first_ % kMostThreadsInBlock] = rank; }
    uint16_t front() const { return ranks_[first_ % kMostThreadsInBlock]; }
    uint16_t pop_front() { return ranks_[first_++ % kMostThreadsInBlock]; }

   private:
    uint32_t first_ = 0, end_ = 0;
    std::array<uint16_t, kMostThreadsInBlock> ranks_ = {};
  };

  void select(Thread& thread) {
    thread_ = &thread;
    threadIdx = thread.index;
    cubuild_context.rank = thread.rank;
  }

  // In block.cpp.
  void prepare_launch();
  void guard_shared_variables();
  void fill_shared_memory();
  void choose_code();
  bool begin_next_block();
  void shuffle_order(Random& random);
  void shuffle_indices(Random& random);
  static void run_threads();
  Thread* next_thread();
  void end_thread();
  Fiber& take_fiber();
  void drop(Fiber& fiber);
  void switch_to(Fiber& fiber);
  void suspend();
  void note_progress();
  void count_turns(uint64_t count);
  void give_way(bool is_stalled, const char* place);

  // In synchronization.cpp.
  Thread* warp_threads(unsigned warp) { return &threads_[warp * kWarpSize]; }
  void wake(Thread& thread);
  void try_meeting(unsigned warp, const Thread& waiting);
  void try_convergence(unsigned warp);
  void try_warp_arrival(unsigned warp);
  void try_barrier(Barrier& barrier);
  bool is_for_all(const Barrier& barrier) const;
  void check_participants(const Barrier& barrier);
  void recheck_after_exit(unsigned warp);
  [[noreturn]] void report_deadlock();

  [[gnu::tls_model("initial-exec")]] static inline thread_local Block* running_ = nullptr;

  // It holds the window of shared memory, the kernel's parameters, and the stacks.
  char* memory_;
  // Under a debugger, generic addresses of local memory are the real ones, so that it can follow them.
  const bool has_real_locals_;
  std::unique_ptr<BlockOrder> watched_order_;

  Grid* grid_ = nullptr;
  Grid::Batch batch_;
  void (*entry_)() = nullptr;
  double charged_until_ = 0;
  unsigned thread_count_ = 0;
  uint64_t rank_ = 0;
  std::optional<Random> random_;

  Thread* thread_ = nullptr;
  Fiber* fiber_ = nullptr;
  Fiber launcher_;
  std::vector<Fiber> fibers_;
  std::vector<Fiber*> idle_fibers_;

  Queue ready_;
  // The order in which threads start, and go on after a barrier.
  std::array<uint16_t, kMostThreadsInBlock> order_;
  std::array<RankedIndex, kMostThreadsInBlock> indices_;
  std::array<Thread, kMostThreadsInBlock> threads_;
  std::array<Warp, kMostWarps> warps_;
  uint32_t living_warps_ = 0;
  std::array<Barrier, kBarrierCount> barriers_;
  // The barriers at which a warp has arrived.
  uint32_t open_barriers_ = 0;

  uint64_t repeated_polls_ = 0;
  bool is_stalled_ = false;
  // How often a thread has waited since the block last let others run.
  uint64_t turns_ = 0;
};

}  // namespace emulator

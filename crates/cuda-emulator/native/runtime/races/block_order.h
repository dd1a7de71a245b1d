// The check for races, among threads: which earlier accesses the running thread is known to follow.
//
// Barriers of blocks and warps only leave their times. What a thread learns through a fence and an atomic
// operation is a graph, which is searched when two accesses meet.
#pragma once

#include <array>
#include <memory>

#include "../device.h"
#include "activities.h"

namespace emulator {

// What some threads had done at some time, and all that they knew then.
struct Knowledge;
class KnowledgeSearch;

// Nothing that has been released so far matters any longer.
void forget_knowledge();

class BlockOrder {
 public:
  // The block's memory starts with shared memory, and the rest is private to its threads.
  BlockOrder(const char* memory, size_t shared_bytes, size_t all_bytes);
  ~BlockOrder();

  void begin(const Activity* activity, uint64_t block_rank, unsigned thread_count);
  // Other blocks have run meanwhile.
  void resume();

  void synchronize_block();
  void synchronize_warp(unsigned warp, uint32_t lanes);

  // For a barrier of some warps: one arrives, and later each thread goes on.
  void arrive_with_warp(unsigned warp, const Knowledge*& barrier);
  void learn(unsigned rank, const Knowledge* knowledge);

  // These are for the running thread. A fence releases what it has done to whoever reads a strong
  // write that follows. Every strong read acquires, as programs for GPUs assume.
  void fence(bool is_of_block);
  bool has_fenced() const;
  void release(const void* bytes, bool continues_sequence);
  void acquire(const void* bytes);
  void arrive_at(const void* barrier);

  // Whether the running thread follows an access of the thread `rank` at this time.
  bool follows(Time time, unsigned rank, bool writes);

  // What the quick test of an access needs.
  const char* const memory;
  const size_t shared_bytes, all_bytes;
  Span span = {};
  Time settled = 0;
  Time barrier_time = 0;

 private:
  // What has been released, within the block and to all.
  struct Released {
    const Knowledge* in_block = nullptr;
    const Knowledge* to_all = nullptr;

    void add(const Released& other);
  };

  struct ThreadOrder {
    const Knowledge* known = nullptr;
    const Knowledge* last_learned = nullptr;
    Released released;
    // It is cleared at a barrier, and when the thread learns more.
    bool has_released_reads = false;
  };

  struct WarpOrder {
    Time barrier_time = 0;
    // After a barrier of only some lanes: for each lane, the time up to which it follows each other.
    bool has_rows = false;
    std::array<std::array<Time, kWarpSize>, kWarpSize> rows;
  };

  const Knowledge* snapshot(unsigned rank);
  void release_reads();
  bool is_shared(const void* bytes) const;

  unsigned thread_count_ = 0;
  // Whether any thread has knowledge of its own, or any warp has rows.
  bool has_details_ = false;
  ThreadOrder common_;
  std::array<ThreadOrder, kMostThreadsInBlock> threads_;
  std::array<WarpOrder, kMostThreadsInBlock / kWarpSize> warps_;
  std::unique_ptr<KnowledgeSearch> common_search_, own_search_;
};

}  // namespace emulator

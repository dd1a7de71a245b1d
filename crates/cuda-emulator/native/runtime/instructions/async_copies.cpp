// `cp.async`, and the barriers in shared memory that go with it.
//
// A copy is done as late as PTX allows, which is when it is waited for. So a kernel that reads the
// target too early gets old data, as it may on a GPU.
#include <bit>
#include <cstring>

#include "../accesses.h"
#include "../block.h"
#include "define.h"

namespace emulator {
namespace {

// The format is the hardware's secret, so this is one of our own. A token is a copy of it.
struct MemoryBarrier {
  uint64_t pending : 20;
  uint64_t expected : 20;
  int64_t pending_bytes : 22;
  uint64_t phase : 1;
  uint64_t is_valid : 1;
};

MemoryBarrier& barrier_at(const Instruction& instruction, uint64_t address) {
  return *reinterpret_cast<MemoryBarrier*>(
      checked(instruction, address, sizeof(MemoryBarrier), kWrites));
}

MemoryBarrier& valid_barrier_at(const Instruction& instruction, uint64_t address) {
  MemoryBarrier& barrier = barrier_at(instruction, address);
  if (!barrier.is_valid) stop(instruction.place, "the barrier in shared memory is not initialised");
  return barrier;
}

void count_arrivals(const Instruction& instruction, MemoryBarrier& barrier, uint32_t count) {
  if (count > barrier.pending) {
    stop(instruction.place, format("%u threads arrive at a barrier that waits for %u", count,
                                   static_cast<unsigned>(barrier.pending)));
  }
  if (BlockOrder* order = Block::running()->order()) order->arrive_at(&barrier);
  barrier.pending -= count;
  if (barrier.pending != 0 || barrier.pending_bytes != 0) return;
  barrier.pending = barrier.expected;
  barrier.phase ^= 1;
}

}  // namespace

void Thread::complete_copies(uint32_t first_kept_group) {
  std::erase_if(copies, [&](const PendingCopy& copy) {
    if (copy.group >= first_kept_group) return false;
    watch({copy.place, 0, static_cast<uint16_t>(copy.size), kWrites}, copy.target);
    std::memset(copy.target, 0, copy.size);
    if (copy.source_size != 0) std::memcpy(copy.target, copy.source, copy.source_size);
    return true;
  });
}

PTX(copy_async) {
  const auto size = static_cast<uint32_t>(operands.in[2]);
  uint32_t source_size = instruction.input_count == 4 ? operands.in[3] : size;
  if (instruction.has(Modifier::ignore_src)) source_size = operands.in[3] != 0 ? 0 : size;
  if (source_size > size) {
    stop(instruction.place,
         format("cp.async is to take %u bytes for a target of %u", source_size, size));
  }
  Thread& thread = Block::running()->thread();
  thread.copies.push_back(
      {instruction.place, watched(instruction, operands.in[0], size, kWrites),
       source_size == 0 ? nullptr : watched(instruction, operands.in[1], source_size, 0, size),
       size, source_size, thread.copy_group});
}

// A copy into shared memory is counted at a barrier there.
PTX(copy_in_bulk) {
  constexpr uint32_t kUnit = 16;
  const auto size = static_cast<uint32_t>(operands.in[2]);
  for (uint32_t done = 0; done < size; done += kUnit) {
    std::memcpy(watched(instruction, operands.in[0] + done, kUnit, kWrites),
                watched(instruction, operands.in[1] + done, kUnit, 0), kUnit);
  }
  if (instruction.input_count == 3) return;
  MemoryBarrier& barrier = valid_barrier_at(instruction, operands.in[3]);
  barrier.pending_bytes -= size;
  count_arrivals(instruction, barrier, 0);
}

PTX(commit_copies) { Block::running()->thread().copy_group++; }

// The input says how many of the latest groups may stay pending.
PTX(wait_for_copies) {
  Thread& thread = Block::running()->thread();
  if (instruction.has(Modifier::wait_all)) return thread.complete_copies(++thread.copy_group);
  thread.complete_copies(thread.copy_group - std::min<uint32_t>(thread.copy_group, operands.in[0]));
}

// Without `noinc`, the arrival is first added to those that are awaited, so the count stays.
PTX(arrive_after_copies) {
  Block::running()->thread().complete_copies();
  MemoryBarrier& barrier = valid_barrier_at(instruction, operands.in[0]);
  if (instruction.has(Modifier::noinc)) count_arrivals(instruction, barrier, 1);
}

PTX(mbarrier_init) {
  const auto count = static_cast<uint32_t>(operands.in[1]);
  barrier_at(instruction, operands.in[0]) = {count, count, 0, 0, 1};
}

PTX(mbarrier_invalidate) { barrier_at(instruction, operands.in[0]) = {}; }

PTX(mbarrier_arrive) {
  MemoryBarrier& barrier = valid_barrier_at(instruction, operands.in[0]);
  const bool expects_bytes = instruction.has(Modifier::expect_tx);
  const uint32_t count = instruction.input_count == 2 && !expects_bytes ? operands.in[1] : 1;
  if (expects_bytes) barrier.pending_bytes += static_cast<uint32_t>(operands.in[1]);
  operands.out[0] = std::bit_cast<uint64_t>(barrier);
  if (instruction.has(Modifier::arrive_drop)) barrier.expected -= count;
  count_arrivals(instruction, barrier, count);
}

PTX(mbarrier_expect) {
  valid_barrier_at(instruction, operands.in[0]).pending_bytes +=
      static_cast<uint32_t>(operands.in[1]);
}

PTX(mbarrier_test) {
  const MemoryBarrier& barrier = valid_barrier_at(instruction, operands.in[0]);
  const uint64_t awaited = instruction.has(Modifier::parity)
                               ? operands.in[1] & 1
                               : std::bit_cast<MemoryBarrier>(operands.in[1]).phase;
  const bool is_over = operands.out[0] = barrier.phase != awaited;
  Block& block = *Block::running();
  if (!is_over)
    return block.poll(instruction.place, &barrier, std::bit_cast<uint64_t>(barrier), true);
  if (block.order()) block.order()->acquire(&barrier);
}

PTX(mbarrier_pending) { operands.out[0] = std::bit_cast<MemoryBarrier>(operands.in[0]).pending; }

}  // namespace emulator

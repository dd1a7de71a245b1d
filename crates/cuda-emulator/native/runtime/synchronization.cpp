// How the threads of a block wait for each other: in operations of a warp, and at barriers.
//
// A thread that has ended counts as present everywhere, as on GPUs since sm_70.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "block.h"
#include "report.h"

namespace emulator {
namespace {

// A lane that has polled in vain so often is not waited for when the others converge.
constexpr uint32_t kPollsOfSpinningLane = 4;

bool is_same_place(const Instruction& one, const Instruction& other) {
  return one.place == other.place || std::strcmp(one.place, other.place) == 0;
}

std::string describe_wait(const Thread& thread) {
  const std::string what = thread.wait == Wait::Warp ? format("for the lanes %#010x", thread.mask)
                                                     : format("at barrier %u", thread.mask);
  return what + ", at " + thread.instruction->place;
}

}  // namespace

[[gnu::always_inline]] inline void Block::wake(Thread& thread) {
  thread.wait = Wait::None;
  ready_.push_back(thread.rank);
}

void Block::meet(const Instruction& instruction, Operands& operands, uint32_t mask,
                 WarpOperation operation) {
  Thread& thread = *thread_;
  if ((mask & thread.lane_bit()) == 0) {
    stop(instruction.place, format("lane %u takes part in an operation of its warp, but the mask "
                                   "%#010x leaves it out",
                                   thread.lane(), mask));
  }
  thread.wait = Wait::Warp;
  thread.instruction = &instruction;
  thread.operands = &operands;
  thread.operation = operation;
  thread.mask = mask;
  warps_[thread.warp()].meeting |= thread.lane_bit();
  try_meeting(thread.warp(), thread);
  suspend();
}

void Block::try_meeting(unsigned warp, const Thread& waiting) {
  const Lanes lanes{warp_threads(warp), waiting.mask & warps_[warp].living};
  if ((lanes.mask & ~warps_[warp].meeting) != 0) return;
  for (const unsigned lane : lanes.numbers()) {
    const Thread& other = lanes.first[lane];
    if (other.mask != waiting.mask || other.operation != waiting.operation ||
        other.instruction->modifiers != waiting.instruction->modifiers) {
      return;
    }
  }
  waiting.operation(*waiting.instruction, lanes);
  warps_[warp].meeting &= ~lanes.mask;
  // The warp goes on at once, while its stacks are in the processor's cache.
  const unsigned flipped = random_ ? random_->below(kWarpSize) : 0;
  for (unsigned place = kWarpSize; place-- > 0;) {
    const unsigned lane = place ^ flipped;
    if (!lanes.has(lane)) continue;
    lanes.first[lane].wait = Wait::None;
    ready_.push_front(lanes.first[lane].rank);
  }
}

uint32_t Block::converge(const Instruction& instruction) {
  Thread& thread = *thread_;
  thread.wait = Wait::Convergence;
  thread.instruction = &instruction;
  while (thread.wait == Wait::Convergence) {
    yield();
    if (thread.wait == Wait::Convergence) try_convergence(thread.warp());
  }
  return thread.mask;
}

// Once no lane can still come, those at the earliest place go on. They may yet join the others.
void Block::try_convergence(unsigned warp) {
  Thread* lanes = warp_threads(warp);
  uint32_t converging = 0;
  for (const unsigned lane : SetBits{warps_[warp].living}) {
    if (lanes[lane].wait == Wait::Convergence) converging |= lanes[lane].lane_bit();
    // A thread that a barrier has let go learns of that only in its next turn.
    const bool is_free =
        lanes[lane].wait == Wait::None ||
        (lanes[lane].wait == Wait::Barrier && (warps_[warp].at_barrier >> lane & 1) == 0);
    if (is_free && lanes[lane].repeated_polls < kPollsOfSpinningLane) return;
  }
  const std::vector<uint64_t>* earliest = nullptr;
  uint32_t together = 0;
  for (const unsigned lane : SetBits{converging}) {
    const std::vector<uint64_t>& progress = lanes[lane].progress;
    if (!earliest || progress < *earliest) {
      earliest = &progress;
      together = 0;
    }
    if (progress == *earliest) together |= lanes[lane].lane_bit();
  }
  for (const unsigned lane : SetBits{together}) {
    lanes[lane].wait = Wait::None;
    lanes[lane].mask = together;
  }
}

[[gnu::always_inline]] inline void Block::arrive_at_barrier(const Instruction& instruction,
                                                            uint32_t number, Operands* operands) {
  Thread& thread = *thread_;
  thread.wait = Wait::Barrier;
  thread.instruction = &instruction;
  thread.operands = operands;
  thread.mask = number;
  Warp& warp = warps_[thread.warp()];
  if (warp.at_barrier == 0) warp.first_at_barrier = &thread;
  if (warp.first_at_barrier->instruction != &instruction || warp.first_at_barrier->mask != number)
    warp.is_divided = true;
  warp.at_barrier |= thread.lane_bit();
  if (warp.at_barrier == warp.living) {
    count_turns(kWarpSize);
    try_warp_arrival(thread.warp());
  }
  // As the last call, this lets the thread go on right in its kernel. A return would be mispredicted.
  suspend();
}

void cubuild_synchronize(const Instruction& instruction, uint32_t barrier) {
  Block::running()->arrive_at_barrier(instruction, barrier, nullptr);
}

EXPORTED void cubuild_ptx_barrier(const Instruction& instruction, Operands& operands) {
  Block::running()->arrive_at_barrier(instruction, operands.in[0], &operands);
}

// A barrier counts warps. One arrives when all its living threads have.
void Block::try_warp_arrival(unsigned warp) {
  const Lanes lanes{warp_threads(warp), warps_[warp].at_barrier};
  if (lanes.mask == 0 || lanes.mask != warps_[warp].living) return;
  Thread& first = lanes.first[*lanes.numbers()];
  const Instruction& instruction = *first.instruction;
  for (const unsigned lane : SetBits{warps_[warp].is_divided ? lanes.mask : 0}) {
    Thread& other = lanes.first[lane];
    if (other.instruction == &instruction && other.mask == first.mask) continue;
    if (other.mask != first.mask) return;
    if (instruction.has(Modifier::aligned) && !is_same_place(instruction, *other.instruction)) {
      select(first);
      stop(instruction.place,
           format("only some threads of a warp reach this barrier: thread (%u, %u, %u) waits at "
                  "another, at %s",
                  other.index.x, other.index.y, other.index.z, other.instruction->place));
    }
  }

  const bool counts = instruction.has(Modifier::red);
  const bool has_size = instruction.input_count == (counts ? 3 : 2);
  const uint32_t threads = has_size ? first.operands->in[1] : 0;
  if (first.mask >= kBarrierCount || threads % kWarpSize != 0) {
    fault(cudaErrorIllegalInstruction, instruction.place,
          format("barrier %u for %u threads cannot be; there are %u, each for whole warps",
                 first.mask, threads, kBarrierCount));
  }
  Barrier& barrier = barriers_[first.mask];
  if (barrier.arrived_warps == 0) {
    barrier = {.expected_warps = threads / kWarpSize, .instruction = &instruction};
    open_barriers_ |= uint32_t{1} << first.mask;
  } else if (!has_size && instruction.has(Modifier::aligned) &&
             !is_same_place(instruction, *barrier.instruction)) {
    warn(instruction.place,
         format("only some warps reach this barrier; it is paired with the one at %s",
                barrier.instruction->place));
  }
  barrier.arrived_warps |= uint32_t{1} << warp;
  warps_[warp].at_barrier = 0;
  warps_[warp].is_divided = false;
  if (order() && !is_for_all(barrier)) order()->arrive_with_warp(warp, barrier.knowledge);
  if (counts) {
    barrier.votes += std::popcount(lanes.mask);
    for (const unsigned lane : lanes.numbers())
      barrier.true_votes += lanes[lane].in[has_size ? 2 : 1] & 1;
  }
  if (instruction.has(Modifier::arrive)) {
    for (const unsigned lane : lanes.numbers()) wake(lanes.first[lane]);
  } else {
    barrier.waiting_warps |= uint32_t{1} << warp;
    barrier.waiting_threads += std::popcount(lanes.mask);
  }
  try_barrier(barrier);
}

// A barrier for all threads of the block may be written with their number too.
bool Block::is_for_all(const Barrier& barrier) const {
  return barrier.expected_warps == 0 || barrier.expected_warps * kWarpSize >= thread_count_;
}

void Block::try_barrier(Barrier& barrier) {
  const unsigned arrived = std::popcount(barrier.arrived_warps);
  if (is_for_all(barrier) ? (living_warps_ & ~barrier.arrived_warps) != 0
                          : arrived < barrier.expected_warps)
    return;
  const Barrier done = std::exchange(barrier, {});
  open_barriers_ &= ~(uint32_t{1} << (&barrier - barriers_.data()));
  if (order() && is_for_all(done)) order()->synchronize_block();
  const uint32_t ready_before = ready_.size();
  if (random_) shuffle_order(*random_);
  // Usually all threads go on, and nothing else is to be done for them.
  if (done.waiting_threads == thread_count_ && done.votes == 0 && !done.knowledge)
    return ready_.assign(std::span(order_).first(thread_count_));
  for (unsigned place = 0; place < thread_count_; place++) {
    Thread& thread = threads_[order_[place]];
    if (thread.wait != Wait::Barrier || (done.waiting_warps >> thread.warp() & 1) == 0) continue;
    if (done.votes != 0) {
      const Instruction& own = *thread.instruction;
      thread.operands->out[0] = own.has(Modifier::popc)   ? done.true_votes
                                : own.has(Modifier::and_) ? done.true_votes == done.votes
                                                          : done.true_votes != 0;
    }
    if (done.knowledge) order()->learn(thread.rank, done.knowledge);
    wake(thread);
  }
  if (done.expected_warps == 0 && ready_.size() - ready_before < thread_count_)
    check_participants(done);
}

// GPUs let a barrier pass without the threads that have ended, and programs rely on that. But it is
// just as often a mistake.
void Block::check_participants(const Barrier& barrier) {
  for (unsigned rank = 0; rank < thread_count_; rank++) {
    Thread& thread = threads_[rank];
    if ((warps_[thread.warp()].living & thread.lane_bit()) != 0) continue;
    Thread& running = *thread_;
    select(thread);
    warn(barrier.instruction->place,
         "only some threads reach this barrier, and this one has ended without it");
    select(running);
    return;
  }
}

void Block::recheck_after_exit(unsigned warp) {
  for (const unsigned lane : SetBits{warps_[warp].meeting}) {
    const Thread& thread = warp_threads(warp)[lane];
    if (thread.wait == Wait::Warp) try_meeting(warp, thread);
  }
  try_warp_arrival(warp);
  if (warps_[warp].living != 0) return;
  for (const unsigned open : SetBits{open_barriers_}) {
    if (barriers_[open].waiting_warps != 0) try_barrier(barriers_[open]);
  }
}

void Block::report_deadlock() {
  struct Group {
    std::string wait;
    Thread* first;
    unsigned size;
  };
  std::vector<Group> groups;
  for (unsigned rank = 0; rank < thread_count_; rank++) {
    if (threads_[rank].wait == Wait::None) continue;
    const std::string wait = describe_wait(threads_[rank]);
    auto group = std::ranges::find(groups, wait, &Group::wait);
    if (group == groups.end()) group = groups.insert(group, {wait, &threads_[rank], 0});
    group->size++;
  }
  std::string message = "deadlock: every thread of the block that has not ended is waiting";
  for (const auto& [wait, first, size] : groups) {
    message += format("\n    thread (%u, %u, %u) and %u more wait %s", first->index.x,
                      first->index.y, first->index.z, size - 1, wait.c_str());
  }
  select(*groups.front().first);
  stop(thread_->instruction->place, message);
}

}  // namespace emulator

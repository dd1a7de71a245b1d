// One thread of a kernel, and the warp that it belongs to.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "../common/interface.h"
#include "device.h"
#include "fiber.h"

namespace emulator {

// The threads that have met in an operation of a warp.
struct Lanes;

// Works out the outputs of all the threads that have met.
using WarpOperation = void (*)(const Instruction&, const Lanes&);

struct PendingCopy {
  const char* place;
  char* target;
  const char* source;
  uint32_t size;
  uint32_t source_size;  // The rest is filled with zeros.
  uint32_t group;
};

// What a thread last read at an address where it may be waiting for another.
struct Poll {
  const void* address;
  uint64_t value;
};

enum class Wait : uint8_t { None, Warp, Barrier, Convergence };

// All that a switch needs is in the first line of the processor's cache.
struct alignas(64) Thread {
  // It has none until it starts. Threads that never wait all use the same one in turn.
  Fiber* fiber = nullptr;
  Index index;
  uint16_t rank;  // Its number in the block.
  Wait wait = Wait::None;
  bool carry = false;

  // What it waits in.
  const Instruction* instruction = nullptr;
  Operands* operands = nullptr;
  WarpOperation operation = nullptr;
  uint32_t mask = 0;  // At a barrier, this is the barrier's number.

  uint32_t poll_count = 0;
  uint32_t repeated_polls = 0;
  std::array<Poll, 4> polls = {};

  // How far it has come in each function that it is in, if it is to converge.
  std::vector<uint64_t> progress;
  // The last shuffle in which it has read an absent lane, and that lane.
  const char* absent_place = nullptr;
  unsigned absent_lane = 0;

  uint32_t copy_group = 0;
  std::vector<PendingCopy> copies;

  unsigned lane() const { return rank % kWarpSize; }
  unsigned warp() const { return rank / kWarpSize; }
  uint32_t lane_bit() const { return uint32_t{1} << lane(); }

  // Does the asynchronous copies of the groups before this one.
  void complete_copies(uint32_t first_kept_group = UINT32_MAX);
};

// The numbers of the bits that are set in a mask, for a range-based loop.
struct SetBits {
  uint32_t mask;
  SetBits begin() const { return *this; }
  SetBits end() const { return {0}; }
  unsigned operator*() const { return __builtin_ctz(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const SetBits&) const = default;
};

struct Lanes {
  Thread* first;
  uint32_t mask;

  SetBits numbers() const { return {mask}; }
  bool has(unsigned lane) const { return (mask >> lane & 1) != 0; }
  Operands& operator[](unsigned lane) const { return *first[lane].operands; }
};

struct Warp {
  uint32_t living = 0;
  // The lanes that wait in an operation of the warp, and those that wait at a barrier.
  uint32_t meeting = 0;
  uint32_t at_barrier = 0;
  // The first of the latter, and whether any other is at another instruction or barrier.
  const Thread* first_at_barrier = nullptr;
  bool is_divided = false;
};

}  // namespace emulator

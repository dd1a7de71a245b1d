// The one GPU that the emulator presents. It has the limits of the chosen architecture.
#pragma once

#include <cstddef>
#include <cstdint>

namespace emulator {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMostThreadsInBlock = 1024;
constexpr int kLargestBlock[3] = {1024, 1024, 64};
constexpr int kLargestGrid[3] = {0x7fffffff, 65535, 65535};
constexpr unsigned kDefaultSharedLimit = 48 << 10;
// The number is the same on every machine, so that results which depend on it are too.
constexpr unsigned kMultiprocessors = 8;

struct Device {
  unsigned architecture;
  // What one multiprocessor has.
  unsigned warps;
  unsigned blocks;
  unsigned shared_kib;

  unsigned reserved_shared_bytes() const { return architecture >= 80 ? 1024 : 0; }

  // The most shared memory that a kernel can ask for.
  unsigned shared_limit() const {
    return architecture >= 70 ? (shared_kib << 10) - reserved_shared_bytes() : kDefaultSharedLimit;
  }

  // How many blocks one multiprocessor holds at once. Registers set no limit here.
  unsigned resident_blocks(unsigned threads, size_t shared_bytes) const;
};

const Device& device();

}  // namespace emulator

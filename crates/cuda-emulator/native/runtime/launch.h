// What a kernel is launched with.
#pragma once

#include <string>
#include <vector>

#include "modules.h"

namespace emulator {

inline Index index_in(Index size, uint64_t rank) {
  const uint64_t row = rank / size.x;
  return {static_cast<unsigned>(rank % size.x), static_cast<unsigned>(row % size.y),
          static_cast<unsigned>(row / size.y)};
}

struct LaunchShape {
  Kernel* kernel = nullptr;
  Index grid_size = {};
  Index block_size = {};

  // Such as `kernel k(int), block (0, 0, 0), thread (1, 0, 0)`.
  std::string describe(uint64_t block, unsigned thread) const;
};

struct Launch : LaunchShape {
  size_t dynamic_shared_bytes = 0;
  bool is_cooperative = false;
  std::vector<char> parameters;

  const LaunchShape& shape() const { return *this; }
  unsigned thread_count() const { return block_size.x * block_size.y * block_size.z; }
  bool is_loop() const { return kernel->code.load()->is_loop; }
  uint64_t block_count() const { return uint64_t{grid_size.x} * grid_size.y * grid_size.z; }
  size_t shared_bytes() const { return kernel->static_shared_bytes + dynamic_shared_bytes; }

  // How many blocks the device would hold at once. Only so many can wait for each other.
  uint64_t resident_blocks() const;
};

}  // namespace emulator

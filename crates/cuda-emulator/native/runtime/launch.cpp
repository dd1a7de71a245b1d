#include "launch.h"

#include "device.h"
#include "report.h"

namespace emulator {

std::string LaunchShape::describe(uint64_t block, unsigned thread) const {
  const Index outer = index_in(grid_size, block), inner = index_in(block_size, thread);
  return format("kernel %s, block (%u, %u, %u), thread (%u, %u, %u)",
                demangled(kernel->name).c_str(), outer.x, outer.y, outer.z, inner.x, inner.y,
                inner.z);
}

uint64_t Launch::resident_blocks() const {
  return uint64_t{kMultiprocessors} * device().resident_blocks(thread_count(), shared_bytes());
}

}  // namespace emulator

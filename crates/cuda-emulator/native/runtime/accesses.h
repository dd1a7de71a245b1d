// The accesses of the instructions that the runtime does, checked as translated code would.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../common/interface.h"

namespace emulator {

// Where the bytes at a generic address are. If the access is not allowed, the kernel ends. The
// alignment is by default the size.
char* checked(const Instruction& instruction, uint64_t address, size_t size, uint8_t flags,
              size_t alignment = 0);

// Shows an access to the check for races, if that is on.
void watch(Site site, const char* bytes);

// Does both.
char* watched(const Instruction& instruction, uint64_t address, size_t size, uint8_t flags,
              size_t alignment = 0);

}  // namespace emulator

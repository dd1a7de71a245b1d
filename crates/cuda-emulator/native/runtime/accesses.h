// Whether a kernel may touch an address. Translated code asks only about the unusual ones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "../common/instruction.h"

namespace emulator {

// For an instruction that the runtime does: checks an access as translated code would, and returns
// the address. If the access is not allowed, the kernel ends. The alignment is by default the size.
void* checked(const Instruction& instruction, uint64_t address, size_t size, bool writes,
              size_t alignment = 0);

}  // namespace emulator

// The check for races, against host code.
//
// That code is not translated. So the host is kept off the pages that the device has used in work which it has
// not waited for, and each access that faults is looked at.
#pragma once

#include <ucontext.h>

namespace emulator {

// Sets the protection of all pages that the host can reach, as things stand now.
void guard_from_host();

// These take a segmentation fault and the trap after a single step, and say whether that was theirs.
bool check_host_access(const void* address, ucontext_t& context);
bool finish_host_access(ucontext_t& context);

}  // namespace emulator

// The limits of the device that can no longer be set once a kernel has relied on them.
#pragma once

#include "../runtime/modules.h"

namespace emulator {

void fix_limits_for(const Kernel& kernel);

}  // namespace emulator

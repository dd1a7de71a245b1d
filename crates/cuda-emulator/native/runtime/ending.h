// What happens when a module goes away, and when the program ends.
#pragma once

#include "modules.h"

namespace emulator {

// Does the work that is left, adds the module's lines to the file of coverage, and removes it.
void unload_module(Module& module);

}  // namespace emulator

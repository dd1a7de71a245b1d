// NVIDIA's libraries load the driver by its name, and so get the emulator's.
#pragma once

namespace emulator {

// Whether this code is in one of NVIDIA's compilers, or in its own runtime, which a program such as torch may
// have loaded. Those need far more of a driver than its documented API, and are told that there is none.
bool can_do_without_driver(const void* code);

}  // namespace emulator

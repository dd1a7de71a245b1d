// NVIDIA's libraries load the driver by its name, and so get the emulator's.
#pragma once

namespace emulator {

// Whether this code is in NVIDIA's shared runtime library, which a program such as torch may have loaded.
bool is_nvidias_runtime(const void* code);

}  // namespace emulator

// What the emulator tells the user. A message from a kernel names the kernel, block and thread.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

// The runtime's functions that programs and translated kernels call.
#define EXPORTED extern "C" [[gnu::visibility("default")]]

namespace emulator {

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

// Ends the program, for something that a GPU would hang on or that the emulator cannot do.
// `place` is a line of the source, or null.
[[noreturn]] void stop(const char* place, const std::string& message);

// Ends the running kernel as a GPU would, so that the program gets `error` from now on.
[[noreturn]] void fault(cudaError_t error, const char* place, const std::string& message);

// Says this once for each place, and goes on.
void warn(const char* place, const std::string& message);

// Prints a message without any other effect.
void print_report(const char* severity, const char* place, const std::string& message);

// Writes out every report. A debugger can break here, to stop at whatever the emulator finds.
EXPORTED void cubuild_report(const char* text);

// The line of the host code that a call returns to, or else the name of its binary.
std::string describe_host_code(const void* address);

}  // namespace emulator

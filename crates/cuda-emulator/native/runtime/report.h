// What the emulator tells the user. A message from a kernel names the kernel, block and thread.
#pragma once

#include <driver_types.h>

#include <string>

// The runtime's functions that programs and translated kernels call.
#define EXPORTED extern "C" [[gnu::visibility("default")]]

namespace emulator {

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

std::string demangled(const std::string& name);

// Ends the program, for something that a GPU would hang on or that the emulator cannot do.
// `place` is a line of the source, or null.
[[noreturn]] void stop(const char* place, const std::string& message);

// Ends the running kernel as a GPU would, so that the program gets `error` from now on.
[[noreturn]] void fault(cudaError_t error, const char* place, const std::string& message);

// Says this once for each place, and goes on.
void warn(const char* place, const std::string& message);

// Like `warn`, for a mistake that a GPU would let pass with a wrong result.
void report_mistake(const char* place, const std::string& message);

// After either of these, the program ends with the status of a finding.
void note_mistake();
void note_fault();
bool has_findings();

// Prints a message without any other effect.
void print_report(const char* severity, const char* place, const std::string& message);

// Writes out every report. A debugger can break here, to stop at whatever the emulator finds.
EXPORTED void cubuild_report(const char* text);

// The calls that a thread of the host is in, from the innermost on.
struct HostCalls {
  static constexpr int kDeepest = 24;
  void* returns[kDeepest];
  int depth = 0;

  static HostCalls here();
  // The innermost line that is the program's own, or else the name of a binary.
  std::string describe() const;
};

}  // namespace emulator

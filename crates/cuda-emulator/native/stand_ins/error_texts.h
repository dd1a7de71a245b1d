// The names of errors, which are taken from the toolkit when the emulator is built.
#pragma once

namespace emulator {

struct ErrorText {
  int code;
  const char* name;
  const char* description;
};

// Those of the runtime. The last has no name.
extern const ErrorText kErrorTexts[];

// It is null for a code that the driver does not have.
const char* driver_error_name(int code);

}  // namespace emulator

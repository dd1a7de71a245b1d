#include "error_texts.h"

namespace emulator {

const ErrorText kErrorTexts[] = {
#include "runtime_errors.inc"
    {}};

const char* driver_error_name(int code) {
  static constexpr ErrorText kNames[] = {
#include "driver_errors.inc"
  };
  for (const ErrorText& text : kNames) {
    if (text.code == code) return text.name;
  }
  return nullptr;
}

}  // namespace emulator

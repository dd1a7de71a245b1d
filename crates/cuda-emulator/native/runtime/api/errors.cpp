// The last error of each thread, the device's lasting one, and their names.
#include <atomic>
#include <utility>

#include "api.h"

namespace emulator {
namespace {

struct ErrorText {
  int code;
  const char* name;
  const char* description;
};

// The build asks the toolkit's own library for these.
constexpr ErrorText kErrorTexts[] = {
#define ERROR(...) {__VA_ARGS__},
#define FUNCTION(name)
#include "toolkit.inc"
#undef ERROR
#undef FUNCTION
};

constexpr ErrorText kUnknownError = {0, "unrecognized error code", "unrecognized error code"};

std::atomic<cudaError_t> device_error = cudaSuccess;
thread_local cudaError_t last_error = cudaSuccess;

const ErrorText& text_of(cudaError_t error) {
  for (const ErrorText& text : kErrorTexts) {
    if (text.code == error) return text;
  }
  return kUnknownError;
}

}  // namespace

cudaError_t sticky_error() { return device_error; }

void set_sticky_error(cudaError_t error) { device_error = error; }

cudaError_t remember(cudaError_t error) {
  if (error != cudaSuccess) last_error = error;
  return error;
}

EXPORTED cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
EXPORTED cudaError_t cudaPeekAtLastError() { return last_error; }
EXPORTED const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
EXPORTED const char* cudaGetErrorString(cudaError_t error) { return text_of(error).description; }

}  // namespace emulator

// What every call goes through: the last error of each thread, and the names of errors.
#include <utility>

#include "../runtime/signals.h"
#include "../stand_ins/error_texts.h"
#include "api.h"

namespace emulator {
namespace {

constexpr ErrorText kUnknownError = {0, "unrecognized error code", "unrecognized error code"};

thread_local cudaError_t last_error = cudaSuccess;
// How many calls of the API this thread is in.
thread_local unsigned call_depth = 0;

const ErrorText& text_of(cudaError_t error) {
  for (const ErrorText* text = kErrorTexts; text->name; text++) {
    if (text->code == error) return *text;
  }
  return kUnknownError;
}

}  // namespace

__thread bool emulator_is_per_thread_call = false;

// That work is not ready is an answer, and no error.
cudaError_t remember(cudaError_t error) {
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
  if (call_depth == 0) emulator_is_per_thread_call = false;
  return error;
}

cudaError_t with_device(Body body) {
  static std::once_flag has_signals;
  std::call_once(has_signals, take_signals);
  has_used_device = true;
  call_depth++;
  const cudaError_t error = sticky_error() != cudaSuccess ? sticky_error() : body();
  call_depth--;
  return remember(error);
}

cudaError_t in_stream(cudaStream_t stream, Body body) {
  return with_device([&] { return is_stream(stream) ? body() : cudaErrorInvalidResourceHandle; });
}

cudaError_t quietly(Body body) {
  const auto before = std::pair(last_error, has_used_device);
  const cudaError_t error = remember(body());
  std::tie(last_error, has_used_device) = before;
  return error;
}

EXPORTED cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
EXPORTED cudaError_t cudaPeekAtLastError() { return last_error; }
EXPORTED const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
EXPORTED const char* cudaGetErrorString(cudaError_t error) { return text_of(error).description; }

}  // namespace emulator

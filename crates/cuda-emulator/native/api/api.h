// What the files in this folder share. Together they stand in for CUDA's runtime library.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "../runtime/report.h"
#include "../runtime/work.h"

namespace emulator {

// The forms of functions for a per-thread default stream set this, and then are the usual ones.
extern "C" [[gnu::tls_model("initial-exec")]] __thread bool emulator_is_per_thread_call;

// Whether this thread has used the device, which makes the primary context its current one.
inline thread_local bool has_used_device = false;

// Returns `error`, and keeps it for `cudaGetLastError`.
cudaError_t remember(cudaError_t error);

// A reference to a lambda. It costs the compiler far less than a `std::function`.
class Body {
 public:
  template <typename Lambda>
  Body(const Lambda& lambda)
      : lambda_(&lambda),
        call_([](const void* own) -> cudaError_t { return (*static_cast<const Lambda*>(own))(); }) {
  }

  cudaError_t operator()() const { return call_(lambda_); }

 private:
  const void* lambda_;
  cudaError_t (*call_)(const void*);
};

// Does the body of a function that needs the device.
cudaError_t with_device(Body body);

bool is_stream(cudaStream_t stream);

// Like `with_device`, for work that goes into a stream.
cudaError_t in_stream(cudaStream_t stream, Body body);

// Does a call of the runtime on behalf of the driver or of a library, which leave the last error alone.
cudaError_t quietly(Body body);

// Stores the result of a query.
template <typename Target, typename Value>
cudaError_t give(Target* target, Value value) {
  if (!target) return cudaErrorInvalidValue;
  *target = std::move(value);
  return cudaSuccess;
}

inline cudaError_t require(bool holds, cudaError_t otherwise = cudaErrorInvalidValue) {
  return holds ? cudaSuccess : otherwise;
}

inline cudaError_t check_ordinal(int device) {
  return require(device == 0, cudaErrorInvalidDevice);
}

class HandleSet {
 public:
  void insert(const void* handle);
  bool has(const void* handle);
  bool erase(const void* handle);

 private:
  std::mutex mutex_;
  std::set<const void*> handles_;
};

// The objects of one kind that a program has made, so that a stale handle is an error.
template <typename Object>
class Handles : public HandleSet {
 public:
  static Handles& all() {
    static Handles& instance = *new Handles;
    return instance;
  }

  cudaError_t create(Object** handle, const Object& object) {
    if (!handle) return cudaErrorInvalidValue;
    insert(*handle = new Object(object));
    return cudaSuccess;
  }

  cudaError_t destroy(Object* handle) {
    if (!erase(handle)) return cudaErrorInvalidResourceHandle;
    delete handle;
    return cudaSuccess;
  }
};

}  // namespace emulator

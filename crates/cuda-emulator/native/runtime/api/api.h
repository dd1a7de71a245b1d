// What the files in this folder share. Together they stand in for CUDA's runtime library.
//
// Every call does its work before it returns. That is one of the orders which streams allow.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>
#include <set>

#include "../report.h"

namespace emulator {

// After a kernel's fault, every call gives that error until the device is reset.
cudaError_t sticky_error();
void set_sticky_error(cudaError_t error);

// Returns `error`, and keeps it for `cudaGetLastError`.
cudaError_t remember(cudaError_t error);

// Does the body of a function that needs the device.
template <typename Body>
cudaError_t with_device(Body body) {
  return remember(sticky_error() != cudaSuccess ? sticky_error() : body());
}

// Stops the program if this is a kernel or a variable of an object that nvcc has compiled.
void refuse_if_prebuilt(const void* handle);

bool is_stream(cudaStream_t stream);

// Like `with_device`, for work that goes into a stream.
template <typename Body>
cudaError_t in_stream(cudaStream_t stream, Body body) {
  return with_device([&] { return is_stream(stream) ? body() : cudaErrorInvalidResourceHandle; });
}

// Stores the result of a query.
template <typename Target, typename Value>
cudaError_t give(Target* target, Value value) {
  if (!target) return cudaErrorInvalidValue;
  *target = value;
  return cudaSuccess;
}

inline cudaError_t require(bool holds, cudaError_t otherwise = cudaErrorInvalidValue) {
  return holds ? cudaSuccess : otherwise;
}

inline cudaError_t check_ordinal(int device) {
  return require(device == 0, cudaErrorInvalidDevice);
}

// The objects of one kind that a program has made, so that a stale handle is an error.
template <typename Object>
class Handles {
 public:
  static Handles& all() {
    static Handles& instance = *new Handles;
    return instance;
  }

  cudaError_t create(Object** handle, const Object& object) {
    if (!handle) return cudaErrorInvalidValue;
    const std::lock_guard lock(mutex_);
    objects_.insert(*handle = new Object(object));
    return cudaSuccess;
  }

  bool has(Object* handle) {
    const std::lock_guard lock(mutex_);
    return objects_.contains(handle);
  }

  cudaError_t destroy(Object* handle) {
    const std::lock_guard lock(mutex_);
    if (objects_.erase(handle) == 0) return cudaErrorInvalidResourceHandle;
    delete handle;
    return cudaSuccess;
  }

 private:
  std::mutex mutex_;
  std::set<Object*> objects_;
};

}  // namespace emulator

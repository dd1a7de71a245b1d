#include "api.h"

namespace emulator {

void HandleSet::insert(const void* handle) {
  const std::lock_guard lock(mutex_);
  handles_.insert(handle);
}

bool HandleSet::has(const void* handle) {
  const std::lock_guard lock(mutex_);
  return handles_.contains(handle);
}

bool HandleSet::erase(const void* handle) {
  const std::lock_guard lock(mutex_);
  return handles_.erase(handle) != 0;
}

}  // namespace emulator

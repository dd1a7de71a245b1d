// AddressSanitizer's interface. The runtime is built without it, and uses it if the program has it.
#pragma once

#include <cstddef>

// The sanitizer's own header comes in a package that a compiler may lack.
#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] int __asan_address_is_poisoned(const volatile void* address);
[[gnu::weak]] void* __asan_get_report_address();
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* start, size_t size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, size_t size);
[[gnu::weak]] void* __asan_region_is_poisoned(void* start, size_t size);
[[gnu::weak]] void __asan_report_error(void* code, void* frame, void* stack, void* address,
                                       int writes, size_t size);
[[gnu::weak]] void __asan_set_error_report_callback(void (*callback)(const char*));
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* bottom, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** bottom, size_t* size);
[[gnu::weak]] void __lsan_disable();
[[gnu::weak]] void __lsan_enable();
}
#pragma GCC visibility pop

namespace emulator::sanitizer {

inline bool is_present() { return __asan_poison_memory_region != nullptr; }

inline void forbid(const void* start, size_t size) {
  if (is_present()) __asan_poison_memory_region(start, size);
}

inline void allow(const void* start, size_t size) {
  if (is_present()) __asan_unpoison_memory_region(start, size);
}

// While one of these exists, what its thread allocates is no leak of the program. A kernel that
// faults leaves its stacks as they are, with all that the runtime held there.
struct OwnAllocations {
  OwnAllocations() {
    if (__lsan_disable) __lsan_disable();
  }
  ~OwnAllocations() {
    if (__lsan_enable) __lsan_enable();
  }
  OwnAllocations(const OwnAllocations&) = delete;
};

}  // namespace emulator::sanitizer

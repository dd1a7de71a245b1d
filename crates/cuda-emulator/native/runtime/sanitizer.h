// AddressSanitizer's interface. The runtime is built without it, and uses it if the program has it.
#pragma once

#include <sanitizer/asan_interface.h>

#pragma weak __asan_address_is_poisoned
#pragma weak __asan_get_report_address
#pragma weak __asan_poison_memory_region
#pragma weak __asan_region_is_poisoned
#pragma weak __asan_report_error
#pragma weak __asan_set_error_report_callback
#pragma weak __asan_unpoison_memory_region
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __sanitizer_start_switch_fiber

namespace emulator::sanitizer {

inline bool is_present() { return __asan_poison_memory_region != nullptr; }

inline void forbid(const void* start, size_t size) {
  if (is_present()) __asan_poison_memory_region(start, size);
}

inline void allow(const void* start, size_t size) {
  if (is_present()) __asan_unpoison_memory_region(start, size);
}

}  // namespace emulator::sanitizer

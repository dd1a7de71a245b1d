// The one form of filling memory that only the driver has.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace emulator {

// A value of one, two or four bytes.
struct Pattern {
  uint32_t value;
  size_t size;
};

cudaError_t fill_with_words(void* start, Pattern pattern, size_t count, cudaStream_t stream,
                            bool is_asynchronous);

}  // namespace emulator

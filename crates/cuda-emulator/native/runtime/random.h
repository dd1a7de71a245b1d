// The generator behind a seed. It is SplitMix64, so that a seed means one order on every machine.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

namespace emulator {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t value = state_ += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
  }

  uint64_t below(uint64_t limit) { return next() % limit; }

  template <typename Value>
  void shuffle(std::span<Value> values) {
    for (size_t count = values.size(); count > 1; count--) {
      std::swap(values[count - 1], values[below(count)]);
    }
  }

 private:
  uint64_t state_;
};

}  // namespace emulator

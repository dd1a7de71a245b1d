// The edge values that several topics give to their operations.
#pragma once

#include <limits>

#include "harness.cuh"

inline Rows word_pairs() {
  return pairs_of<unsigned>({0, 1, 31, 32, 33, 0x800000, 0x7fffffff, 0x80000000, 0xffffffff}, 15);
}

inline Rows long_pairs() {
  return pairs_of<u64>({0, 1, 64, 0xffffffff, ~0ull >> 1, 1ull << 63, ~0ull}, 11);
}

/// Integers at which conversions to narrower and to floating-point types round or overflow.
inline Rows integers_to_convert() {
  const i64 one = 1;
  return each_of<i64>({0, 1, -1, 127, 128, -129, 255, 257, 259, 2049, 2051, -2049, 32767, 32768,
                       -32769, 65519, 65520, 65536, 0x1000001, 0x1000003, -0x1000001, 0x1010001,
                       0x7fffffff, 0x80000000, 0xffffffff, (one << 53) + 1, -(one << 53) - 3,
                       (one << 60) + (one << 36) + 1, i64(~0ull >> 1), i64(1ull << 63)},
                      6);
}

template <class T>
Rows real_pairs() {
  using Limits = std::numeric_limits<T>;
  const T ulp = Limits::epsilon();
  return pairs_of<T>({0, -T(0), 1, -1, 1 + ulp, ulp / 2, -3, Limits::denorm_min(), Limits::min(),
                      Limits::max(), Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()},
                     23);
}

/// Special values, then ties and limits of the integers, then those of the narrower formats.
template <class T>
Rows reals() {
  using Limits = std::numeric_limits<T>;
  const T ulp = Limits::epsilon(), tiny = Limits::denorm_min(), infinity = Limits::infinity();
  return each_of<T>({0, -T(0), 1, -1, 1 + ulp, 1 - ulp / 2, tiny, -tiny, Limits::min(),
                     Limits::max(), -Limits::max(), infinity, -infinity, Limits::quiet_NaN(),
                     0.5, -0.5, T(0.5) - ulp / 4, 1.5, 2, 2.5, -2.5, T(3.141592653589793), 88.5,
                     -100, 255.5, -32768.5, T(2147483647.5), -0x1p31, 0x1p32, 0x1p63, -0x1p63,
                     0x1p64, 0x1.002p0, 0x1.006p0, 0x1.01p0, 0x1.03p0, T(0x1.000001p0),
                     T(0x1.0020000001p0), 65520, 0x1p-25, 0x1.8p-24, 0x1.8p-140},
                    14);
}

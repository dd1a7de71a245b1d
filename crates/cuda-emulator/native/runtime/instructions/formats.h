// The floating formats, and rounding to them. A double holds every value of the others exactly.
#pragma once

#include <xmmintrin.h>

#include "define.h"

namespace emulator {

// The values are those of the processor's control register.
enum class Rounding : unsigned { Nearest, Down, Up, TowardZero, NearestAway };

Rounding rounding_of(const Instruction& instruction);

// The value of a register's low bits. With `flushes`, a subnormal one counts as zero.
double decode(uint64_t word, Type type, bool flushes = false);

// Rounds once. With `stays_finite`, what is too large becomes the greatest finite value.
uint64_t encode(double value, Type type, Rounding rounding = Rounding::Nearest,
                bool stays_finite = false);

// Like `encode`, with all that the instruction's modifiers say about its result.
uint64_t encode_result(const Instruction& instruction, double value, Type type);

// The sum, with its last bit set if it is not exact. Rounding that to a narrower format then gives
// what rounding the exact sum would.
double add_rounding_to_odd(double left, double right);

// Does one operation of the processor under another rounding mode.
template <typename Number, typename Compute>
Number with_rounding(Rounding rounding, Number a, Number b, Number c, Compute compute) {
  if (rounding == Rounding::Nearest) return compute(a, b, c);
  const unsigned control = _mm_getcsr();
  _mm_setcsr(control | static_cast<unsigned>(rounding) << 13);
  // These keep the compiler from moving the operation to where the usual mode holds.
  asm volatile("" : "+x"(a), "+x"(b), "+x"(c));
  Number result = compute(a, b, c);
  asm volatile("" : "+x"(result));
  _mm_setcsr(control);
  return result;
}

}  // namespace emulator

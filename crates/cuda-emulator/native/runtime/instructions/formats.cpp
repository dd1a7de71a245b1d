#include "formats.h"

#include <bit>
#include <cmath>

namespace emulator {
namespace {

struct Format {
  int exponent_bits;
  int fraction_bits;
  // The bits of the greatest finite value. What lies above is infinite or NaN.
  uint64_t greatest;
  bool has_infinity = true;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  uint64_t sign_bit() const { return uint64_t{1} << (exponent_bits + fraction_bits); }
};

// tf32 lies in the high bits of its register.
constexpr int kUnusedInTf32 = 13;

Format format_of(Type type) {
  switch (type) {
    case Type::f16: return {5, 10, 0x7bff};
    case Type::bf16: return {8, 7, 0x7f7f};
    case Type::tf32: return {8, 10, 0x3fbff};
    case Type::e4m3: return {4, 3, 0x7e, false};
    case Type::e5m2: return {5, 2, 0x7b};
    default: return {8, 23, 0x7f7fffff};
  }
}

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// Whether a magnitude that lies `rest` above a representable one goes up to the next.
bool rounds_up(Rounding rounding, bool is_negative, bool is_odd, double rest) {
  switch (rounding) {
    case Rounding::Nearest: return rest > 0.5 || (rest == 0.5 && is_odd);
    case Rounding::NearestAway: return rest >= 0.5;
    case Rounding::Down: return rest > 0 && is_negative;
    case Rounding::Up: return rest > 0 && !is_negative;
    default: return false;
  }
}

// The bits of a finite magnitude. They may lie beyond the format's greatest value.
uint64_t round_magnitude(double size, const Format& format, Rounding rounding, bool is_negative) {
  const int least = 1 - format.bias();
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52) - 1023, least);
  const double units = size * power_of_two(format.fraction_bits - exponent);
  const auto whole = static_cast<uint64_t>(units);
  // A carry out of the fraction raises the exponent, as it should.
  return (static_cast<uint64_t>(exponent - least) << format.fraction_bits) + whole +
         (rounds_up(rounding, is_negative, (whole & 1) != 0, units - static_cast<double>(whole))
              ? 1
              : 0);
}

}  // namespace

Rounding rounding_of(const Instruction& instruction) {
  using enum Modifier;
  if (instruction.has(rz) || instruction.has(rzi)) return Rounding::TowardZero;
  if (instruction.has(rm) || instruction.has(rmi)) return Rounding::Down;
  if (instruction.has(rp) || instruction.has(rpi)) return Rounding::Up;
  return instruction.has(rna) ? Rounding::NearestAway : Rounding::Nearest;
}

double decode(uint64_t word, Type type, bool flushes) {
  if (type == Type::f64) {
    const auto value = std::bit_cast<double>(word);
    return flushes && !std::isnormal(value) && std::isfinite(value) ? std::copysign(0.0, value)
                                                                    : value;
  }
  if (type == Type::tf32) word >>= kUnusedInTf32;
  const Format format = format_of(type);
  const uint64_t size = word & (format.sign_bit() - 1);
  const double sign = (word & format.sign_bit()) != 0 ? -1 : 1;
  if (size > format.greatest)
    return size == format.greatest + 1 && format.has_infinity ? sign * INFINITY : NAN;
  const int exponent = static_cast<int>(size >> format.fraction_bits);
  if (exponent == 0 && flushes) return sign * 0;
  const uint64_t units =
      size - (static_cast<uint64_t>(std::max(exponent - 1, 0)) << format.fraction_bits);
  return sign * static_cast<double>(units) *
         power_of_two(std::max(exponent, 1) - format.bias() - format.fraction_bits);
}

uint64_t encode(double value, Type type, Rounding rounding, bool stays_finite) {
  if (type == Type::f64) return std::bit_cast<uint64_t>(value);
  const Format format = format_of(type);
  const int shift = type == Type::tf32 ? kUnusedInTf32 : 0;
  if (std::isnan(value)) return (format.sign_bit() - 1) << shift;
  const bool is_negative = std::signbit(value);
  uint64_t size = format.greatest + 1;
  if (std::isfinite(value)) {
    size = round_magnitude(std::fabs(value), format, rounding, is_negative);
    stays_finite |= !rounds_up(rounding, is_negative, true, 0.5);
  }
  size = std::min(size, format.greatest + (stays_finite ? 0 : 1));
  return (size | (is_negative ? format.sign_bit() : 0)) << shift;
}

uint64_t encode_result(const Instruction& instruction, double value, Type type) {
  if (instruction.has(Modifier::sat)) value = value > 0 ? std::min(value, 1.0) : 0;
  if (instruction.has(Modifier::relu) && value <= 0) value = 0;
  const uint64_t word =
      encode(value, type, rounding_of(instruction), instruction.has(Modifier::satfinite));
  return instruction.has(Modifier::ftz) ? encode(decode(word, type, true), type) : word;
}

double add_rounding_to_odd(double left, double right) {
  const double sum = left + right, from_right = sum - left;
  const double error = (left - (sum - from_right)) + (right - from_right);
  const auto bits = std::bit_cast<uint64_t>(sum);
  if (!std::isfinite(sum) || error == 0 || (bits & 1) != 0) return sum;
  return std::bit_cast<double>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

}  // namespace emulator

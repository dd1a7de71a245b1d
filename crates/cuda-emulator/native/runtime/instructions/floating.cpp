// Arithmetic on floating numbers, and their comparisons.
//
// An instruction that a GPU only approximates gives the nearest value here. That is within the
// error which PTX allows it, but its last bits may differ from a GPU's.
#include <cmath>

#include "formats.h"

namespace emulator {
namespace {

double input(const Instruction& instruction, uint64_t word, Type type) {
  return decode(word, type, instruction.has(Modifier::ftz));
}

template <typename Number>
Number compute_basic(const Instruction& instruction, Number a, Number b, Number c) {
  using enum Modifier;
  if (instruction.input_count == 3) return std::fma(a, b, c);
  if (instruction.has(add)) return a + b;
  if (instruction.has(sub)) return a - b;
  if (instruction.has(mul)) return a * b;
  if (instruction.has(div)) return a / b;
  return instruction.has(rcp) ? 1 / a : std::sqrt(a);
}

template <typename Number>
double compute_rounded(const Instruction& instruction, const Operands& operands) {
  Number values[3] = {};
  for (unsigned index = 0; index < instruction.input_count; index++) {
    values[index] =
        static_cast<Number>(input(instruction, operands.in[index], instruction.types[0]));
  }
  // `div.approx` multiplies by the reciprocal, which is 0 for the largest divisors.
  if (instruction.has(Modifier::approx) && std::fabs(values[1]) > 0x1p126)
    return values[0] * (0 / values[1]);
  return with_rounding(
      rounding_of(instruction), values[0], values[1], values[2],
      [&](Number a, Number b, Number c) { return compute_basic(instruction, a, b, c); });
}

double compute_approximated(const Instruction& instruction, double value) {
  if (instruction.has(Modifier::rsqrt)) return 1 / std::sqrt(value);
  if (instruction.has(Modifier::sin)) return std::sin(value);
  if (instruction.has(Modifier::cos)) return std::cos(value);
  if (instruction.has(Modifier::lg2)) return std::log2(value);
  return instruction.has(Modifier::ex2) ? std::exp2(value) : std::tanh(value);
}

// One comparison, before it is combined with a predicate.
bool compare_values(const Instruction& instruction, Type type, uint64_t a, uint64_t b) {
  using enum Modifier;
  if (!is_floating(type)) return compares(instruction, integer(a, type), integer(b, type));
  const double left = input(instruction, a, type), right = input(instruction, b, type);
  if (!std::isunordered(left, right)) return compares(instruction, left, right);
  const auto is = [&](auto... names) { return (instruction.has(names) || ...); };
  return is(equ, neu, ltu, leu, gtu, geu, nan);
}

bool with_predicate(const Instruction& instruction, const Operands& operands, bool holds) {
  if (instruction.input_count < 3) return holds;
  return (combine_bits(instruction, holds, operands.in[2]) & 1) != 0;
}

}  // namespace

PTX(arithmetic) {
  const Type type = instruction.types[0];
  const double result = type == Type::f32 ? compute_rounded<float>(instruction, operands)
                                          : compute_rounded<double>(instruction, operands);
  operands.out[0] = encode_result(instruction, result, type);
}

// The product of two halves is exact in a double.
PTX(half_arithmetic) {
  operands.out[0] =
      for_each_element(instruction.types[0], operands.in, [&](Type type, auto a, auto b, auto c) {
        const double left = input(instruction, a, type), right = input(instruction, b, type);
        double result = left * right;
        if (instruction.input_count == 3) {
          result = add_rounding_to_odd(result, input(instruction, c, type));
        } else if (!instruction.has(Modifier::mul)) {
          result = add_rounding_to_odd(left, instruction.has(Modifier::sub) ? -right : right);
        }
        return encode_result(instruction, result, type);
      });
}

PTX(approximate) {
  operands.out[0] =
      for_each_element(instruction.types[0], operands.in, [&](Type type, auto a, auto, auto) {
        return encode_result(instruction,
                             compute_approximated(instruction, input(instruction, a, type)), type);
      });
}

PTX(float_change_sign) {
  operands.out[0] =
      for_each_element(instruction.types[0], operands.in, [&](Type type, auto a, auto, auto) {
        const double value = input(instruction, a, type);
        return encode(instruction.has(Modifier::abs) ? std::fabs(value) : -value, type);
      });
}

// A number wins over NaN unless the instruction says otherwise, and -0 is less than +0.
PTX(float_extreme) {
  operands.out[0] =
      for_each_element(instruction.types[0], operands.in, [&](Type type, auto a, auto b, auto) {
        double left = input(instruction, a, type), right = input(instruction, b, type);
        if (instruction.has(Modifier::NaN) && std::isunordered(left, right))
          return encode(NAN, type);
        if (instruction.has(Modifier::abs)) {
          left = std::fabs(left);
          right = std::fabs(right);
        }
        const bool is_less = left < right || (left == right && std::signbit(left));
        const bool takes_left =
            std::isnan(right) || (!std::isnan(left) && is_less == instruction.has(Modifier::min));
        const double result = takes_left ? left : right;
        const bool signs_differ = ((a ^ b) >> (bits_of(type) - 1) & 1) != 0;
        return encode(instruction.has(Modifier::xorsign) && signs_differ ? -result : result, type);
      });
}

PTX(copy_sign) {
  const uint64_t size_bits = low_mask(bits_of(instruction.types[0]) - 1);
  operands.out[0] = (operands.in[0] & ~size_bits) | (operands.in[1] & size_bits);
}

// PTX counts zero as normal.
PTX(classify) {
  const double value = decode(operands.in[0], instruction.types[0]);
  const bool is_subnormal = value != 0 && decode(operands.in[0], instruction.types[0], true) == 0;
  operands.out[0] = instruction.has(Modifier::finite)       ? std::isfinite(value)
                    : instruction.has(Modifier::infinite)   ? std::isinf(value)
                    : instruction.has(Modifier::number)     ? !std::isnan(value)
                    : instruction.has(Modifier::notanumber) ? std::isnan(value)
                    : instruction.has(Modifier::normal)     ? std::isfinite(value) && !is_subnormal
                                                            : is_subnormal;
}

// The second result is that of the high halves of a pair, or else that of the opposite comparison.
PTX(set_predicate) {
  const Type type = instruction.types[0], element = element_of(type);
  const uint64_t a = operands.in[0], b = operands.in[1];
  const bool first = compare_values(instruction, element, a, b);
  const bool second =
      element == type ? !first : compare_values(instruction, element, a >> 16, b >> 16);
  operands.out[0] = with_predicate(instruction, operands, first);
  operands.out[1] = with_predicate(instruction, operands, second);
}

// True is 1.0 in a floating type, and all ones in an integer.
PTX(set_value) {
  const Type result_type = element_of(instruction.types[0]);
  const uint64_t truth = is_floating(result_type) ? encode(1, result_type) : ~uint64_t{0};
  operands.out[0] =
      for_each_element(instruction.types[1], operands.in, [&](Type type, auto a, auto b, auto) {
        return with_predicate(instruction, operands, compare_values(instruction, type, a, b))
                   ? truth
                   : 0;
      });
}

PTX(select_by_sign) {
  const Type type = instruction.types[1];
  const bool is_first = type == Type::f32 ? input(instruction, operands.in[2], type) >= 0
                                          : integer(operands.in[2], type) >= 0;
  operands.out[0] = operands.in[is_first ? 0 : 1];
}

}  // namespace emulator

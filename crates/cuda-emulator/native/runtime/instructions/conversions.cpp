// `cvt`, between all types of numbers.
#include <cmath>

#include "formats.h"

namespace emulator {
namespace {

bool rounds_to_whole(const Instruction& instruction) {
  using enum Modifier;
  return instruction.has(rni) || instruction.has(rzi) || instruction.has(rmi) ||
         instruction.has(rpi);
}

double whole_number(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::Down: return std::floor(value);
    case Rounding::Up: return std::ceil(value);
    case Rounding::TowardZero: return std::trunc(value);
    default: return std::nearbyint(value);
  }
}

// An integer of 64 bits is the sum of two exact doubles, so it is rounded only once.
uint64_t integer_to_floating(const Instruction& instruction, Wide value, Type to) {
  const auto high = static_cast<double>(static_cast<int64_t>(value >> 32)) * 0x1p32;
  const auto low = static_cast<double>(static_cast<uint32_t>(value));
  const auto add = [](double a, double b, double) { return a + b; };
  return encode_result(instruction,
                       to == Type::f64
                           ? with_rounding(rounding_of(instruction), high, low, 0.0, add)
                           : add_rounding_to_odd(high, low),
                       to);
}

uint64_t floating_to_integer(double value, Type to, Type from) {
  const unsigned bits = bits_of(to);
  if (std::isnan(value))
    return from == Type::f64 || bits == 64 ? integer(uint64_t{1} << (bits - 1), to) : 0;
  return saturated(static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65)), bits, is_signed(to));
}

uint64_t convert_element(const Instruction& instruction, uint64_t word, Type to, Type from) {
  if (!is_floating(from)) {
    const Wide value = integer(word, from);
    if (is_floating(to)) return integer_to_floating(instruction, value, to);
    return instruction.has(Modifier::sat) ? saturated(value, bits_of(to), is_signed(to))
                                          : integer(value, to);
  }
  // Here `ftz` concerns only values of single precision.
  double value = decode(word, from, instruction.has(Modifier::ftz) && from == Type::f32);
  if (rounds_to_whole(instruction)) value = whole_number(value, rounding_of(instruction));
  if (!is_floating(to)) return floating_to_integer(value, to, from);
  if (to == Type::f32 || !instruction.has(Modifier::ftz))
    return encode_result(instruction, value, to);
  Instruction keeping = instruction;
  keeping.clear(Modifier::ftz);
  return encode_result(keeping, value, to);
}

}  // namespace

// A pair is made of two inputs, the first of which gives the high half, or of another pair.
PTX(convert) {
  const Type to = element_of(instruction.types[0]), from = element_of(instruction.types[1]);
  const uint64_t low = operands.in[instruction.input_count - 1];
  operands.out[0] = convert_element(instruction, low, to, from);
  if (to == instruction.types[0]) return;
  const uint64_t high = instruction.input_count == 2 ? operands.in[0] : low >> bits_of(from);
  operands.out[0] |= convert_element(instruction, high, to, from) << bits_of(to);
}

// What room is left above the two results is filled from the third input.
PTX(convert_and_pack) {
  const Type to = instruction.types[0];
  uint64_t result = instruction.input_count == 3 ? operands.in[2] : 0;
  for (const uint64_t word : {operands.in[0], operands.in[1]}) {
    const uint64_t value = saturated(integer(word, Type::s32), bits_of(to), is_signed(to));
    result = result << bits_of(to) | (value & low_mask(bits_of(to)));
  }
  operands.out[0] = result;
}

}  // namespace emulator

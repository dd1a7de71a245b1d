// Logic, shifts, and the instructions that count, find or move bits.
#include <array>
#include <bit>
#include <cstdlib>
#include <optional>

#include "define.h"

namespace emulator {
namespace {

uint32_t word32(uint64_t word) { return static_cast<uint32_t>(word); }

// Which of the eight source bytes becomes byte `place` in one of the named modes of `prmt`.
std::optional<unsigned> byte_of_mode(const Instruction& instruction, unsigned selector,
                                     unsigned place) {
  if (instruction.has(Modifier::f4e)) return selector + place;
  if (instruction.has(Modifier::b4e)) return (selector - place) & 7;
  if (instruction.has(Modifier::rc8)) return selector;
  if (instruction.has(Modifier::ecl)) return std::max(selector, place);
  if (instruction.has(Modifier::ecr)) return std::min(selector, place);
  if (instruction.has(Modifier::rc16)) return (selector & 1) * 2 + (place & 1);
  return std::nullopt;
}

}  // namespace

PTX(truth_table) {
  const auto [a, b, c, table] =
      std::array{operands.in[0], operands.in[1], operands.in[2], operands.in[3]};
  uint64_t result = 0;
  for (const unsigned row : SetBits{word32(table & 0xff)}) {
    result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  operands.out[0] = result;
}

PTX(funnel_shift) {
  const uint64_t both = operands.in[1] << 32 | word32(operands.in[0]);
  const unsigned count = bit_count(instruction, operands.in[2]);
  operands.out[0] = instruction.has(Modifier::l) ? both << count >> 32 : both >> count;
}

// In a negative number it looks for the highest zero.
PTX(find_highest) {
  const Wide value = integer(operands.in[0], instruction.types[0]);
  const int width = std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value));
  const bool wants_shift = instruction.has(Modifier::shiftamt) && width != 0;
  operands.out[0] =
      wants_shift ? static_cast<int>(bits_of(instruction.types[0])) - width : width - 1;
}

// The position of the nth set bit, counted upwards or downwards from a base.
PTX(find_nth) {
  const uint32_t mask = word32(operands.in[0]);
  const auto offset = static_cast<int32_t>(operands.in[2]);
  int64_t wanted = std::abs(int64_t{offset});
  operands.out[0] = ~uint64_t{0};
  for (uint32_t position = word32(operands.in[1]); position < 32; position += offset > 0 ? 1 : -1) {
    if ((mask >> position & 1) != 0 && --wanted <= 0) operands.out[0] = position;
    if (wanted <= 0) return;
  }
}

PTX(reverse) {
  uint64_t word = __builtin_bswap64(operands.in[0]);
  word = (word & 0x0f0f0f0f0f0f0f0f) << 4 | (word >> 4 & 0x0f0f0f0f0f0f0f0f);
  word = (word & 0x3333333333333333) << 2 | (word >> 2 & 0x3333333333333333);
  word = (word & 0x5555555555555555) << 1 | (word >> 1 & 0x5555555555555555);
  operands.out[0] = word >> (64 - bits_of(instruction.types[0]));
}

// Beyond the end of a signed number, its sign repeats.
PTX(extract) {
  const Type type = instruction.types[0];
  const unsigned position = operands.in[1] & 0xff, length = operands.in[2] & 0xff;
  const uint64_t shifted = integer(operands.in[0], type) >> std::min(position, 64u);
  operands.out[0] = length == 0 ? 0 : integer(shifted, std::min(length, 64u), is_signed(type));
}

PTX(insert) {
  const unsigned position = operands.in[2] & 0xff, length = operands.in[3] & 0xff;
  operands.out[0] = operands.in[1];
  if (position >= 64) return;
  const uint64_t field = low_mask(length) << position;
  operands.out[0] = (operands.in[1] & ~field) | (operands.in[0] << position & field);
}

PTX(bit_mask) {
  operands.out[0] = low_mask(bit_count(instruction, operands.in[1]))
                    << bit_count(instruction, operands.in[0]);
}

PTX(extend) {
  const unsigned bits = bit_count(instruction, operands.in[1]);
  operands.out[0] = bits == 0 ? 0 : integer(operands.in[0], bits, is_signed(instruction.types[0]));
}

// Without a mode, each digit of the third input names a byte. Its top bit asks for that byte's sign.
PTX(permute) {
  const uint64_t bytes = operands.in[1] << 32 | word32(operands.in[0]);
  uint64_t result = 0;
  for (unsigned place = 0; place < 4; place++) {
    const unsigned digit = byte_of_mode(instruction, operands.in[2] & 3, place)
                               .value_or(operands.in[2] >> (4 * place) & 15);
    const auto byte = static_cast<int8_t>(bytes >> (8 * (digit & 7)));
    result |= uint64_t{static_cast<uint8_t>(digit & 8 ? byte >> 7 : byte)} << (8 * place);
  }
  operands.out[0] = result;
}

}  // namespace emulator

// Arithmetic on integers. Each operation is done on wider numbers, and then cut or saturated.
#include "../block.h"
#include "define.h"

namespace emulator {
namespace {

// Adds or subtracts, with the thread's carry flag where the instruction says so.
uint64_t add_with_carry(const Instruction& instruction, Type type, uint64_t left, uint64_t right) {
  const bool subtracts = instruction.has(Modifier::sub) || instruction.has(Modifier::subc);
  if (instruction.has(Modifier::sat)) {
    return saturated(integer(left, type) + (subtracts ? -1 : 1) * integer(right, type), 32, true);
  }
  const bool takes_carry = instruction.has(Modifier::addc) || instruction.has(Modifier::subc) ||
                           instruction.has(Modifier::madc);
  bool& carry = Block::running()->thread().carry;
  const unsigned bits = bits_of(type);
  // A subtraction adds the complement, so its flag is set when nothing is borrowed.
  const Wide sum = integer(left, bits, false) + integer(subtracts ? ~right : right, bits, false) +
                   (takes_carry ? carry : subtracts);
  if (instruction.has(Modifier::cc)) carry = sum >> bits != 0;
  return sum;
}

}  // namespace

PTX(add) {
  operands.out[0] = for_each_element(
      instruction.types[0], operands.in,
      [&](Type type, auto a, auto b, auto) { return add_with_carry(instruction, type, a, b); });
}

PTX(multiply) {
  const Type type = instruction.types[0];
  // The product of two large unsigned numbers would overflow a signed one.
  const auto product =
      static_cast<unsigned __int128>(integer(operands.in[0], type)) * integer(operands.in[1], type);
  const uint64_t part = instruction.has(Modifier::hi) ? product >> bits_of(type) : product;
  operands.out[0] = add_with_carry(instruction, type, part, operands.in[2]);
}

PTX(multiply24) {
  const Type type = instruction.types[0];
  const Wide product =
      integer(operands.in[0], 24, is_signed(type)) * integer(operands.in[1], 24, is_signed(type));
  const uint64_t part = instruction.has(Modifier::hi) ? product >> 16 : product;
  operands.out[0] =
      add_with_carry(instruction, type, part, instruction.input_count == 3 ? operands.in[2] : 0);
}

PTX(sum_of_differences) {
  const Type type = instruction.types[0];
  operands.out[0] =
      operands.in[2] + magnitude(integer(operands.in[0], type) - integer(operands.in[1], type));
}

PTX(extreme) {
  operands.out[0] =
      for_each_element(instruction.types[0], operands.in, [&](Type type, auto a, auto b, auto) {
        const Wide left = integer(a, type), right = integer(b, type);
        const Wide result =
            instruction.has(Modifier::min) ? std::min(left, right) : std::max(left, right);
        return static_cast<uint64_t>(instruction.has(Modifier::relu) && result < 0 ? 0 : result);
      });
}

// `dp2a` takes two halves of its first input, and the low or the high two bytes of its second.
PTX(dot_product) {
  const bool is_high = instruction.has(Modifier::hi);
  const unsigned count = is_high || instruction.has(Modifier::lo) ? 2 : 4;
  uint64_t sum = operands.in[2];
  for (unsigned index = 0; index < count; index++) {
    sum += packed_element(operands.in[0], index, 32 / count, instruction.types[0]) *
           packed_element(operands.in[1], index + (is_high ? 2 : 0), 8, instruction.types[1]);
  }
  operands.out[0] = sum;
}

}  // namespace emulator

// PTX's video instructions, on which the SIMD intrinsics are built. None has selectors of bytes here.
#include "define.h"

namespace emulator {
namespace {

// An instruction such as `vadd4`. With `add`, the results are summed up with the third input.
template <typename Compute>
void for_each_packed(const Instruction& instruction, Operands& operands, unsigned count,
                     Compute compute) {
  const unsigned bits = 32 / count;
  const Type* sources = instruction.types + (instruction.types[2] == Type::none ? 0 : 1);
  const bool sums = instruction.has(Modifier::add);
  uint64_t result = sums ? operands.in[2] : 0;
  for (unsigned index = 0; index < count; index++) {
    Wide value = compute(packed_element(operands.in[0], index, bits, sources[0]),
                         packed_element(operands.in[1], index, bits, sources[1]));
    if (instruction.has(Modifier::sat))
      value = saturated(value, bits, is_signed(instruction.types[0]));
    result += sums ? value : (value & low_mask(bits)) << (index * bits);
  }
  operands.out[0] = result;
}

// An instruction such as `vadd`. With `add`, the third input is added to the result.
template <typename Compute>
void for_whole_register(const Instruction& instruction, Operands& operands, Compute compute) {
  const Type* types = instruction.types;
  const Wide value = compute(integer(operands.in[0], types[1]), integer(operands.in[1], types[2]));
  operands.out[0] = instruction.has(Modifier::add) ? value + operands.in[2] : value;
}

}  // namespace

#define PACKED_PTX(operation, result)                                                  \
  PTX(operation##2) {                                                                  \
    for_each_packed(instruction, operands, 2, [&](Wide a, Wide b) { return result; }); \
  }                                                                                    \
  PTX(operation##4) {                                                                  \
    for_each_packed(instruction, operands, 4, [&](Wide a, Wide b) { return result; }); \
  }

PACKED_PTX(packed_add, a + b)
PACKED_PTX(packed_subtract, a - b)
PACKED_PTX(packed_average, (a + b + (a + b >= 0 ? 1 : 0)) >> 1)
PACKED_PTX(packed_distance, magnitude(a - b))
PACKED_PTX(packed_minimum, a < b ? a : b)
PACKED_PTX(packed_maximum, a < b ? b : a)
PACKED_PTX(packed_compare, compares(instruction, a, b))

#define VIDEO_PTX(operation, result)                                                   \
  PTX(operation) {                                                                     \
    for_whole_register(instruction, operands, [&](Wide a, Wide b) { return result; }); \
  }

VIDEO_PTX(video_add, a + b)
VIDEO_PTX(video_subtract, a - b)
VIDEO_PTX(video_distance, magnitude(a - b))
VIDEO_PTX(video_minimum, a < b ? a : b)
VIDEO_PTX(video_maximum, a < b ? b : a)
VIDEO_PTX(video_shift_left, a << bit_count(instruction, b))
VIDEO_PTX(video_shift_right, a >> bit_count(instruction, b))

}  // namespace emulator

// What the files in this folder share. Each defines some of the operations that the translator's table calls.
#pragma once

#include <algorithm>
#include <cstdint>

#include "../report.h"
#include "../thread.h"

#define PTX(operation)                                                                   \
  EXPORTED void cubuild_ptx_##operation([[maybe_unused]] const Instruction& instruction, \
                                        [[maybe_unused]] Operands& operands)

namespace emulator {

using Wide = __int128;

inline uint64_t low_mask(unsigned bits) {
  return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1;
}

// The number that the low bits of a register stand for. The other bits may hold anything.
inline Wide integer(uint64_t word, unsigned bits, bool has_sign) {
  const unsigned unused = 64 - bits;
  return has_sign ? Wide{static_cast<int64_t>(word << unused) >> unused}
                  : Wide{word & low_mask(bits)};
}

inline Wide integer(uint64_t word, Type type) {
  return integer(word, bits_of(type), is_signed(type));
}

inline Wide saturated(Wide value, unsigned bits, bool has_sign) {
  const Wide greatest = low_mask(bits - has_sign);
  return std::clamp(value, has_sign ? -greatest - 1 : Wide{0}, greatest);
}

inline Wide magnitude(Wide value) { return value < 0 ? -value : value; }

// One of the values that share a register.
inline Wide packed_element(uint64_t word, unsigned index, unsigned bits, Type type) {
  return integer(word >> (index * bits), bits, is_signed(type));
}

// A count of bits in an instruction with `clamp` or `wrap`.
inline unsigned bit_count(const Instruction& instruction, uint64_t word) {
  return instruction.has(Modifier::clamp) ? std::min(static_cast<uint32_t>(word), 32u) : word & 31;
}

// The type of each half of a pair such as `f16x2`. Any other type stays.
inline Type element_of(Type type) {
  switch (type) {
    case Type::u16x2: return Type::u16;
    case Type::s16x2: return Type::s16;
    case Type::f16x2: return Type::f16;
    case Type::bf16x2: return Type::bf16;
    case Type::e4m3x2: return Type::e4m3;
    case Type::e5m2x2: return Type::e5m2;
    default: return type;
  }
}

// Calls `compute(type, a, b, c)` for the first three inputs, or for each half of them.
template <typename Compute>
uint64_t for_each_element(Type type, const uint64_t* in, Compute compute) {
  const Type element = element_of(type);
  const uint64_t low = compute(element, in[0], in[1], in[2]);
  if (element == type) return low;
  return (low & 0xffff) | compute(element, in[0] >> 16, in[1] >> 16, in[2] >> 16) << 16;
}

// Whether an instruction's comparison holds for two numbers that have an order.
template <typename Number>
bool compares(const Instruction& instruction, Number left, Number right) {
  using enum Modifier;
  const auto is = [&](auto... names) { return (instruction.has(names) || ...); };
  if (is(eq, equ)) return left == right;
  if (is(ne, neu)) return left != right;
  if (is(lt, ltu, lo)) return left < right;
  if (is(le, leu, ls)) return left <= right;
  if (is(gt, gtu, hi)) return left > right;
  if (is(ge, geu, hs)) return left >= right;
  return is(num);
}

// What these lanes have done so far happens before what any of them does next.
void order_accesses(const Lanes& lanes);

// Applies the instruction's `and`, `or` or `xor`.
inline uint64_t combine_bits(const Instruction& instruction, uint64_t left, uint64_t right) {
  if (instruction.has(Modifier::and_)) return left & right;
  return instruction.has(Modifier::or_) ? left | right : left ^ right;
}

}  // namespace emulator

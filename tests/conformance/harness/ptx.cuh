// Cases that are statements of inline PTX. Each is named by its code.
#pragma once

#include "edges.cuh"

using u16 = unsigned short;

/// One statement, whose result is %0 and whose inputs follow the code.
#define ASM(Type, constraint, format, tolerance, code, ...)      \
  if (sheet.wants(code)) {                                       \
    Type d;                                                      \
    asm volatile(code : constraint(d) : __VA_ARGS__ : "memory"); \
    sheet.put_bits(code, bits_of(d), format, tolerance);         \
  }
#define TO_B16(...) ASM(u16, "=h", {}, {}, __VA_ARGS__)
#define TO_B32(...) ASM(unsigned, "=r", {}, {}, __VA_ARGS__)
#define TO_B64(...) ASM(u64, "=l", {}, {}, __VA_ARGS__)
#define TO_F32(...) ASM(float, "=f", format_of(d), {}, __VA_ARGS__)
#define TO_F64(...) ASM(double, "=d", format_of(d), {}, __VA_ARGS__)
#define TO_F16(...) ASM(u16, "=h", half_format(1), {}, __VA_ARGS__)
#define TO_F16X2(...) ASM(unsigned, "=r", half_format(2), {}, __VA_ARGS__)
#define TO_BF16(...) ASM(u16, "=h", bfloat16_format(1), {}, __VA_ARGS__)
#define TO_BF16X2(...) ASM(unsigned, "=r", bfloat16_format(2), {}, __VA_ARGS__)

/// One instruction on the inputs a, b and c, which are in registers of the given constraint.
#define UNARY(TO, in, name) TO(name " %0, %1;", in(a))
#define BINARY(TO, in, name) TO(name " %0, %1, %2;", in(a), in(b))
#define TERNARY(TO, in, name) TO(name " %0, %1, %2, %3;", in(a), in(b), in(c))
#define COMPARE(TO, in, name) \
  TO("{.reg .pred p; setp." name " p, %1, %2; selp.u32 %0, 1, 0, p;}", in(a), in(b))

#define SIGNS(FORM, TO, in, name, bits) \
  FORM(TO, in, name ".s" bits)          \
  FORM(TO, in, name ".u" bits)
#define ROUNDINGS(FORM, TO, in, name, rest) \
  FORM(TO, in, name ".rn" rest)             \
  FORM(TO, in, name ".rz" rest)             \
  FORM(TO, in, name ".rm" rest)             \
  FORM(TO, in, name ".rp" rest)

/// Statements with the inputs a, b and c as %1, %2 and %3, and with spare registers.
#define BLOCK(code) \
  TO_B32("{.reg .u32 t; .reg .pred p, q; " code "}", "r"(a), "r"(b), "r"(c))

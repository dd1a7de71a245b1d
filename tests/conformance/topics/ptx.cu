// Inline PTX: the instructions and modifiers that libraries write by hand. The errors of
// approximate instructions are those of the PTX manual.
#include "ptx.cuh"

#define INTEGER_ARITHMETIC(TO, in, bits) \
  BINARY(TO, in, "add.s" bits)           \
  BINARY(TO, in, "sub.u" bits)           \
  BINARY(TO, in, "mul.lo.s" bits)        \
  SIGNS(BINARY, TO, in, "mul.hi", bits)  \
  TERNARY(TO, in, "mad.lo.u" bits)       \
  SIGNS(TERNARY, TO, in, "mad.hi", bits) \
  SIGNS(BINARY, TO, in, "min", bits)     \
  SIGNS(BINARY, TO, in, "max", bits)     \
  SIGNS(TERNARY, TO, in, "sad", bits)    \
  UNARY(TO, in, "abs.s" bits)            \
  UNARY(TO, in, "neg.s" bits)            \
  UNARY(TO, in, "not.b" bits)            \
  UNARY(TO, in, "cnot.b" bits)           \
  BINARY(TO, in, "and.b" bits)           \
  BINARY(TO, in, "or.b" bits)            \
  BINARY(TO, in, "xor.b" bits)           \
  SIGNS(SHIFT, TO, in, "shr", bits)      \
  SHIFT(TO, in, "shl.b" bits)            \
  SIGNS(DIVIDE, TO, in, "div", bits)     \
  DIVIDE(TO, in, "rem.u" bits)           \
  SIGNS(COMPARE, TO_B32, in, "lt", bits)
#define SHIFT(TO, in, name) TO(name " %0, %1, %2;", in(a), "r"(unsigned(b)))
#define DIVIDE(TO, in, name) TO(name " %0, %1, %2;", in(a), in(decltype(b)((b & ~1ull) | 4)))

#define BIT_FIELDS(TO, in, bits)                   \
  UNARY(TO_B32, in, "popc.b" bits)                 \
  UNARY(TO_B32, in, "clz.b" bits)                  \
  UNARY(TO, in, "brev.b" bits)                     \
  SIGNS(UNARY, TO_B32, in, "bfind", bits)          \
  SIGNS(UNARY, TO_B32, in, "bfind.shiftamt", bits) \
  SIGNS(EXTRACT, TO, in, "bfe", bits)              \
  TO("bfi.b" bits " %0, %1, %2, %3, %4;", in(a), in(~a), "r"(position), "r"(length))
#define EXTRACT(TO, in, name) TO(name " %0, %1, %2, %3;", in(a), "r"(position), "r"(length))

__global__ void shorts(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<u16>();
  INTEGER_ARITHMETIC(TO_B16, "h", "16")
  SIGNS(BINARY, TO_B32, "h", "mul.wide", "16")
  BINARY(TO_B32, "h", "set.hs.u32.u16")
  TO_B32("mov.b32 %0, {%1, %2};", "h"(a), "h"(b))
  TO_B64("mov.b64 %0, {%1, %2, %3, %1};", "h"(a), "h"(b), "h"(c))
}

__global__ void words(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  INTEGER_ARITHMETIC(TO_B32, "r", "32")
  BINARY(TO_B32, "r", "add.sat.s32")
  BINARY(TO_B32, "r", "sub.sat.s32")
  TERNARY(TO_B32, "r", "mad.hi.sat.s32")
  SIGNS(BINARY, TO_B64, "r", "mul.wide", "32")
  TO_B64("mad.wide.s32 %0, %1, %2, %3;", "r"(a), "r"(b), "l"(u64(c)))
  TO_B64("mad.wide.u32 %0, %1, %2, %3;", "r"(a), "r"(b), "l"(u64(c)))
  SIGNS(BINARY, TO_B32, "r", "mul24.lo", "32")
  SIGNS(BINARY, TO_B32, "r", "mul24.hi", "32")
  SIGNS(TERNARY, TO_B32, "r", "mad24.lo", "32")
  SIGNS(TERNARY, TO_B32, "r", "dp4a.u32", "32")
  SIGNS(TERNARY, TO_B32, "r", "dp4a.s32", "32")
  TERNARY(TO_B32, "r", "dp2a.lo.s32.u32")
  TERNARY(TO_B32, "r", "dp2a.hi.u32.s32")
  TERNARY(TO_B32, "r", "vabsdiff4.u32.u32.u32.add")
  TERNARY(TO_B32, "r", "vadd4.u32.s32.u32.sat")
  TERNARY(TO_B32, "r", "vadd2.s32.s32.s32.sat")
  TERNARY(TO_B32, "r", "vsub4.u32.u32.u32.sat")
  TERNARY(TO_B32, "r", "vavrg2.u32.u32.u32")
  TERNARY(TO_B32, "r", "vavrg4.s32.s32.s32")
  TERNARY(TO_B32, "r", "vmin2.s32.s32.s32")
  TERNARY(TO_B32, "r", "vmin4.u32.u32.u32")
  TERNARY(TO_B32, "r", "vmax2.u32.u32.u32")
  TERNARY(TO_B32, "r", "vmax4.s32.s32.s32.add")
  TERNARY(TO_B32, "r", "vset2.u32.u32.lt")
  TERNARY(TO_B32, "r", "vset4.s32.s32.ge.add")
  TERNARY(TO_B32, "r", "vsub2.s32.u32.s32.sat")
  TERNARY(TO_B32, "r", "vadd.u32.u32.u32.add")
  BINARY(TO_B32, "r", "vsub.s32.u32.s32")
  BINARY(TO_B32, "r", "vshl.u32.u32.u32.wrap")
  BINARY(TO_B32, "r", "vshr.s32.s32.u32.wrap")
  TERNARY(TO_B32, "r", "vabsdiff.u32.s32.s32.add")
  BINARY(TO_B32, "r", "vmin.s32.s32.u32")
  BINARY(TO_B32, "r", "vmax.u32.u32.u32")
  TERNARY(TO_B32, "r", "vshl.u32.u32.u32.clamp.add")
  TERNARY(TO_B32, "r", "vshr.u32.u32.u32.clamp.add")
  TO_B32("add.s32 %0, %1, -0x10;", "r"(a))
  TO_B32("add.s32 %0, %1, %2;", "r"(a), "n"(true))
  TO_B32("mad.lo.u32 %0, %1, %2, 0b101;", "r"(a), "n"(12))
}

__global__ void bits(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  const unsigned position = b % 41, length = c % 41;
  BIT_FIELDS(TO_B32, "r", "32")
  TO_B32("bmsk.clamp.b32 %0, %1, %2;", "r"(position), "r"(length))
  TO_B32("bmsk.wrap.b32 %0, %1, %2;", "r"(position), "r"(length))
  SIGNS(BINARY, TO_B32, "r", "szext.clamp", "32")
  SIGNS(BINARY, TO_B32, "r", "szext.wrap", "32")
  TO_B32("lop3.b32 %0, %1, %2, %3, 0x96;", "r"(a), "r"(b), "r"(c))
  TO_B32("lop3.b32 %0, %1, %2, %3, %4;", "r"(a), "n"(0xf000f), "r"(c), "n"((0xf0 & 0xcc) | 0xaa))
  TERNARY(TO_B32, "r", "shf.l.wrap.b32")
  TERNARY(TO_B32, "r", "shf.l.clamp.b32")
  TERNARY(TO_B32, "r", "shf.r.wrap.b32")
  TERNARY(TO_B32, "r", "shf.r.clamp.b32")
  TO_B64("mov.b64 %0, {%1, %2};", "r"(a), "r"(b))
  TO_B16("{.reg .b16 low; mov.b32 {low, %0}, %1;}", "r"(a))
  TO_B16("mov.b32 {%0, _}, %1;", "r"(a))
  TO_B32("{.reg .b8 t<4>; mov.b32 {t0, t1, t2, t3}, %1; mov.b32 %0, {t3, t0, t2, t1};}", "r"(a))
}

__global__ void permutations(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  TERNARY(TO_B32, "r", "prmt.b32")
  TERNARY(TO_B32, "r", "prmt.b32.f4e")
  TERNARY(TO_B32, "r", "prmt.b32.b4e")
  TERNARY(TO_B32, "r", "prmt.b32.rc8")
  TERNARY(TO_B32, "r", "prmt.b32.ecl")
  TERNARY(TO_B32, "r", "prmt.b32.ecr")
  TERNARY(TO_B32, "r", "prmt.b32.rc16")
}

__global__ void longs(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<u64>();
  const unsigned position = b % 73, length = c % 73;
  INTEGER_ARITHMETIC(TO_B64, "l", "64")
  BIT_FIELDS(TO_B64, "l", "64")
  TO_B32("{.reg .b32 low; mov.b64 {low, %0}, %1;}", "l"(a))
  TO_B64("{.reg .u64 t; add.cc.u64 t, %1, %2; addc.u64 %0, %3, 0;}", "l"(a), "l"(b), "l"(c))
  TO_B64("{.reg .u64 t; mad.lo.cc.u64 t, %1, %2, %3; madc.hi.u64 %0, %1, %2, 0;}", "l"(a), "l"(b),
         "l"(c))
}

/// The carry flag outlives a statement, which libraries for long numbers rely on.
__device__ unsigned carry_across_statements(unsigned a, unsigned b, unsigned c) {
  asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
  asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(b) : "r"(c));
  asm volatile("addc.u32 %0, %0, 0;" : "+r"(c));
  return a ^ b ^ c;
}

__global__ void control(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  BLOCK("add.cc.u32 t, %1, %2; addc.u32 %0, %3, 0;")
  BLOCK("add.cc.u32 t, %1, %2; addc.cc.u32 t, %2, %3; addc.u32 %0, 0, 0;")
  BLOCK("sub.cc.u32 t, %1, %2; subc.u32 %0, %3, 0;")
  BLOCK("sub.cc.u32 t, %1, %2; subc.cc.u32 t, %2, %3; subc.u32 %0, 0, 0;")
  BLOCK("mad.lo.cc.u32 t, %1, %2, %3; madc.hi.u32 %0, %1, %2, 0;")
  BLOCK("mad.hi.cc.u32 t, %1, %2, %3; madc.lo.cc.u32 t, %1, %2, t; addc.u32 %0, t, 0;")
  BLOCK("sub.cc.u32 t, %1, %2; addc.u32 %0, 0, 0;")
  BLOCK("add.cc.u32 t, %1, %2; subc.u32 %0, %3, 0;")
  CASE(carry_across_statements(a, b, c));

  COMPARE(TO_B32, "r", "eq.b32")
  COMPARE(TO_B32, "r", "ne.s32")
  SIGNS(COMPARE, TO_B32, "r", "le", "32")
  SIGNS(COMPARE, TO_B32, "r", "gt", "32")
  SIGNS(COMPARE, TO_B32, "r", "ge", "32")
  COMPARE(TO_B32, "r", "lo.u32")
  COMPARE(TO_B32, "r", "ls.u32")
  COMPARE(TO_B32, "r", "hi.u32")
  BINARY(TO_B32, "r", "set.lt.u32.s32")
  BINARY(TO_F32, "r", "set.gt.f32.u32")
  TERNARY(TO_B32, "r", "slct.b32.s32")
  BLOCK("setp.lt.s32 p|q, %1, %2; selp.b32 t, 1, 0, p; selp.b32 %0, 2, t, q;")
  BLOCK("setp.ne.u32 q, %3, 0; setp.lt.and.u32 p, %1, %2, q; selp.b32 %0, 1, 0, p;")
  BLOCK("setp.gt.s32 q, %3, 0; setp.eq.or.u32 p, %1, %2, !q; selp.b32 %0, 1, 0, p;")
  BLOCK("setp.gt.s32 q, %3, 0; set.le.xor.s32.s32 %0, %1, %2, q;")
  BLOCK("setp.lt.s32 p, %1, 0; setp.lt.s32 q, %2, 0; xor.pred p, p, q; not.pred q, p; "
        "selp.b32 %0, 1, 0, q;")
  BLOCK("setp.lt.s32 p, %1, 0; setp.lt.s32 q, %2, 0; and.pred p, p, q; or.pred q, p, q; "
        "mov.pred p, q; selp.b32 %0, 1, 0, p;")
  BLOCK("setp.lt.u32 p, %1, %2; @p mov.u32 %0, 7; @!p add.u32 %0, %3, 1;")
  BLOCK("mov.u32 %0, 1; setp.eq.u32 p, %1, %2; @p bra DONE; mov.u32 %0, 2; DONE:")
  BLOCK("mov.u32 %0, 0; mov.u32 t, %1; AGAIN: setp.eq.u32 p, t, 0; @p bra DONE; "
        "shr.u32 t, t, 1; add.u32 %0, %0, 1; bra AGAIN; DONE:")
  BLOCK("mov.u32 t, %1; {.reg .u32 t; mov.u32 t, 5; /* hides the outer t */ } mov.u32 %0, t;")
}

__global__ void singles(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<float>();
  ROUNDINGS(BINARY, TO_F32, "f", "add", ".ftz.f32")
  ROUNDINGS(TERNARY, TO_F32, "f", "fma", ".ftz.f32")
  BINARY(TO_F32, "f", "add.sat.f32")
  BINARY(TO_F32, "f", "sub.rm.f32")
  BINARY(TO_F32, "f", "mul.ftz.f32")
  BINARY(TO_F32, "f", "mul.rp.sat.f32")
  TERNARY(TO_F32, "f", "fma.rn.sat.f32")
  TERNARY(TO_F32, "f", "mad.rn.f32")
  BINARY(TO_F32, "f", "div.rn.ftz.f32")
  BINARY(TO_F32, "f", "min.f32")
  BINARY(TO_F32, "f", "max.ftz.f32")
  BINARY(TO_F32, "f", "min.NaN.f32")
  BINARY(TO_F32, "f", "max.NaN.f32")
  BINARY(TO_F32, "f", "copysign.f32")
  COMPARE(TO_B32, "f", "eq.ftz.f32")
  COMPARE(TO_B32, "f", "ne.f32")
  COMPARE(TO_B32, "f", "neu.f32")
  COMPARE(TO_B32, "f", "equ.f32")
  COMPARE(TO_B32, "f", "lt.f32")
  COMPARE(TO_B32, "f", "ltu.f32")
  COMPARE(TO_B32, "f", "geu.f32")
  COMPARE(TO_B32, "f", "num.f32")
  COMPARE(TO_B32, "f", "nan.f32")
  BINARY(TO_F32, "f", "set.le.f32.f32")
  TERNARY(TO_F32, "f", "slct.f32.f32")
  ASM(float, "=f", format_of(d), ulps(2), "div.full.f32 %0, %1, %2;", "f"(a), "f"(b))
}

__global__ void doubles(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<double>();
  BINARY(TO_F64, "d", "add.rm.f64")
  BINARY(TO_F64, "d", "mul.rp.f64")
  BINARY(TO_F64, "d", "div.rz.f64")
  TERNARY(TO_F64, "d", "fma.rn.f64")
  BINARY(TO_F64, "d", "max.f64")
  COMPARE(TO_B32, "d", "gtu.f64")
}

#define APPROXIMATE(tolerance, name) \
  ASM(float, "=f", format_of(d), tolerance, name " %0, %1;", "f"(a))
#define TEST(kind) TO_B32("{.reg .pred p; testp." kind " p, %1; selp.u32 %0, 1, 0, p;}", "f"(a))
#define TO_WHOLE(TO, in, types)  \
  UNARY(TO, in, "cvt.rni" types) \
  UNARY(TO, in, "cvt.rzi" types) \
  UNARY(TO, in, "cvt.rmi" types) \
  UNARY(TO, in, "cvt.rpi" types)

__global__ void from_single(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<float>();
  UNARY(TO_F32, "f", "abs.ftz.f32")
  UNARY(TO_F32, "f", "neg.f32")
  UNARY(TO_F32, "f", "rcp.rn.ftz.f32")
  UNARY(TO_F32, "f", "sqrt.rz.f32")
  TO_F32("add.f32 %0, %1, 0f3FC00000;", "f"(a))
  TO_F32("mul.f32 %0, %1, 2.5;", "f"(a))
  TO_F32("fma.rn.f32 %0, %1, 1.0e+2, 2.5e-1;", "f"(a))
  TO_F64("slct.f64.f32 %0, 1.0, 2.0, %1;", "f"(a))
  APPROXIMATE(ulps(1), "rcp.approx.f32")
  APPROXIMATE(ulps(1), "rcp.approx.ftz.f32")
  APPROXIMATE(ulps(2), "sqrt.approx.f32")
  APPROXIMATE(ulps(2), "rsqrt.approx.ftz.f32")
  APPROXIMATE(ulps(2), "ex2.approx.f32")
  APPROXIMATE(ulps(2), "ex2.approx.ftz.f32")
  APPROXIMATE(a >= 0.5f && a <= 2 ? absolute(0x1p-22f) : ulps(2), "lg2.approx.ftz.f32")
  APPROXIMATE(only_if(fabsf(a) < 3.1416f, absolute(3.6e-7f)), "sin.approx.f32")
  APPROXIMATE(only_if(fabsf(a) < 3.1416f, absolute(4.2e-7f)), "cos.approx.ftz.f32")
  APPROXIMATE(ulps(0x1p13f), "tanh.approx.f32")
  TEST("finite.f32")
  TEST("infinite.f32")
  TEST("notanumber.f32")
  TEST("normal.f32")
  TEST("subnormal.f32")

  TO_WHOLE(TO_B32, "f", ".s32.f32")
  TO_WHOLE(TO_F32, "f", ".f32.f32")
  UNARY(TO_B32, "f", "cvt.rpi.ftz.u32.f32")
  UNARY(TO_B32, "f", "cvt.rni.sat.s8.f32")
  UNARY(TO_B32, "f", "cvt.rni.sat.u8.f32")
  UNARY(TO_B16, "f", "cvt.rzi.s16.f32")
  UNARY(TO_B64, "f", "cvt.rmi.s64.f32")
  UNARY(TO_F32, "f", "cvt.sat.f32.f32")
  UNARY(TO_F32, "f", "cvt.ftz.f32.f32")
  UNARY(TO_F64, "f", "cvt.f64.f32")
  ROUNDINGS(UNARY, TO_F16, "f", "cvt", ".f16.f32")
  UNARY(TO_F16, "f", "cvt.rn.relu.f16.f32")
  UNARY(TO_F16, "f", "cvt.rn.satfinite.f16.f32")
  UNARY(TO_BF16, "f", "cvt.rn.bf16.f32")
  UNARY(TO_BF16, "f", "cvt.rz.bf16.f32")
  BINARY(TO_F16X2, "f", "cvt.rn.f16x2.f32")
  BINARY(TO_BF16X2, "f", "cvt.rn.relu.bf16x2.f32")
  ASM(unsigned, "=r", format_of(a), {}, "cvt.rna.tf32.f32 %0, %1;", "f"(a))
}

__global__ void from_double(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<double>();
  ROUNDINGS(UNARY, TO_F32, "d", "cvt", ".f32.f64")
  UNARY(TO_F16, "d", "cvt.rn.f16.f64")
  UNARY(TO_F64, "d", "cvt.rni.f64.f64")
  UNARY(TO_B32, "d", "cvt.rzi.s32.f64")
  UNARY(TO_B64, "d", "cvt.rpi.u64.f64")
  UNARY(TO_F64, "d", "rcp.rn.f64")
  TO_F64("add.f64 %0, %1, 0d3FF8000000000000;", "d"(a))
}

__global__ void from_integer(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<int>();
  const i64 wide = sheet.inputs<i64>().a;
  ROUNDINGS(UNARY, TO_F32, "r", "cvt", ".f32.s32")
  UNARY(TO_F16, "r", "cvt.rn.f16.u32")
  UNARY(TO_F32, "r", "cvt.rn.f32.s8")
  UNARY(TO_B32, "r", "cvt.s32.s8")
  UNARY(TO_B32, "r", "cvt.u32.u16")
  UNARY(TO_B16, "r", "cvt.u16.u32")
  SIGNS(UNARY, TO_B64, "r", "cvt.s64", "32")
  UNARY(TO_B32, "r", "cvt.sat.s8.s32")
  UNARY(TO_B32, "r", "cvt.sat.u8.s32")
  UNARY(TO_B16, "r", "cvt.sat.s16.u32")
  UNARY(TO_B32, "r", "cvt.sat.u32.s32")
  BINARY(TO_B32, "r", "cvt.pack.sat.s16.s32")
  TERNARY(TO_B32, "r", "cvt.pack.sat.u8.s32.b32")
  TERNARY(TO_B32, "r", "cvt.pack.sat.s4.s32.b32")
  TO_B32("cvt.sat.s32.s64 %0, %1;", "l"(wide))
  TO_F64("cvt.rm.f64.u64 %0, %1;", "l"(wide))
}

__global__ void packed_halves(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  BINARY(TO_F16X2, "r", "add.f16x2")
  BINARY(TO_F16X2, "r", "sub.ftz.f16x2")
  BINARY(TO_F16X2, "r", "mul.sat.f16x2")
  TERNARY(TO_F16X2, "r", "fma.rn.f16x2")
  TERNARY(TO_BF16X2, "r", "fma.rn.bf16x2")
  BINARY(TO_F16X2, "r", "max.NaN.f16x2")
  BINARY(TO_BF16X2, "r", "min.bf16x2")
  UNARY(TO_F16X2, "r", "neg.f16x2")
  BINARY(TO_B32, "r", "set.lt.u32.f16x2")
  TO_F32("{.reg .f16 low, high; mov.b32 {low, high}, %1; cvt.f32.f16 %0, high;}", "r"(a))
}

__device__ uint4 global_cells[32];
__constant__ unsigned constants[4] = {11, 22, 33, 44};

/// Fills the thread's cell, whose address is %1, and runs code on it. %2 and %3 are b and c.
#define ON_CELL(cell, address, code) \
  *cell = make_uint4(a, b, c, ~a);   \
  TO_B32("{.reg .b32 t<4>; .reg .b64 w<2>; .reg .pred p; " code "}", address, "r"(b), "r"(c))
#define GLOBAL(code) ON_CELL(global, "l"(__cvta_generic_to_global(global)), code)
#define SHARED(code) ON_CELL(shared, "r"(unsigned(__cvta_generic_to_shared(shared))), code)
#define GENERIC(code) ON_CELL(shared, "l"(shared), code)
#define LOAD(hints) GLOBAL("ld" hints ".u32 %0, [%1+4];")
#define STORE(hints) GLOBAL("st" hints ".u32 [%1], %3; ld.global.u32 %0, [%1];")
/// The sum of the value before and the value after.
#define ATOM(name, operands)                     \
  GLOBAL("atom" name " t0, [%1], " operands "; " \
         "ld.volatile.global.u32 t1, [%1]; add.u32 %0, t0, t1;")

__global__ void memory(Sheet sheet, const uint4* read_only) {
  const auto [a, b, c] = sheet.inputs();
  __shared__ uint4 shared_cells[32];
  uint4* global = global_cells + threadIdx.x;
  uint4* shared = shared_cells + threadIdx.x;
  LOAD(".global.ca")
  LOAD(".global.cg")
  LOAD(".global.cs")
  LOAD(".global.lu")
  LOAD(".global.cv")
  LOAD(".global.L1::evict_last")
  LOAD(".global.L2::128B")
  LOAD(".volatile.global")
  LOAD(".relaxed.gpu.global")
  LOAD(".acquire.sys.global")
  STORE(".global.wb")
  STORE(".global.cg")
  STORE(".global.cs")
  STORE(".global.wt")
  STORE(".global.L1::no_allocate")
  STORE(".volatile.global")
  STORE(".release.gpu.global")
  GLOBAL("ld.global.s8 %0, [%1+1];")
  GLOBAL("ld.global.u8 %0, [%1+3];")
  GLOBAL("ld.global.s16 %0, [%1+2];")
  GLOBAL("add.u64 w0, %1, 12; ld.global.u32 %0, [w0+-4];")
  GLOBAL("st.global.u8 [%1+1], %2; st.global.u16 [%1+2], %3; ld.global.u32 %0, [%1];")
  GLOBAL("ld.global.v2.u32 {t0, t1}, [%1+8]; sub.u32 %0, t0, t1;")
  GLOBAL("ld.global.cg.v4.u32 {t0, t1, t2, t3}, [%1]; mad.lo.u32 t0, t0, t1, t2; "
         "sub.u32 %0, t0, t3;")
  GLOBAL("ld.global.v2.u64 {w0, w1}, [%1]; sub.u64 w0, w0, w1; mov.b64 {t0, %0}, w0;")
  GLOBAL("st.global.v4.b32 [%1], {%3, %3, %2, %3}; ld.global.u32 %0, [%1+8];")
  GLOBAL("setp.lt.u32 p, %2, %3; mov.b32 %0, 0; @p ld.global.b32 %0, [%1];")
  GLOBAL("setp.lt.u32 p, %2, %3; @p st.global.b32 [%1], 0; ld.global.b32 %0, [%1];")
  GLOBAL("prefetch.global.L2 [%1]; membar.gl; fence.acq_rel.gpu; fence.sc.cta; "
         "ld.global.u32 %0, [%1];")
  GLOBAL("createpolicy.fractional.L2::evict_first.b64 w0, 1.0; "
         "ld.global.L2::cache_hint.u32 %0, [%1], w0;")
  GLOBAL("cvta.global.u64 w0, %1; isspacep.global p, w0; selp.u32 %0, 1, 0, p;")
  TO_B32("ld.global.nc.u32 %0, [%1+12];", "l"(read_only + threadIdx.x))
  TO_F32("{.reg .f32 t; ld.global.nc.L1::no_allocate.v2.f32 {t, %0}, [%1];}",
         "l"(read_only + a % 32))
  TO_B32("ld.const.u32 %0, [%1];", "l"(__cvta_generic_to_constant(constants + a % 4)))

  SHARED("ld.shared.u32 %0, [%1+8];")
  SHARED("ld.shared.v4.u32 {t0, t1, t2, %0}, [%1];")
  SHARED("st.shared.v2.u32 [%1], {%3, %2}; ld.volatile.shared.u32 %0, [%1];")
  SHARED("cvt.u64.u32 w0, %1; cvta.shared.u64 w0, w0; ld.u32 %0, [w0+4];")
  GENERIC("cvta.to.shared.u64 w0, %1; cvt.u32.u64 t0, w0; ld.shared.u32 %0, [t0+12];")
  GENERIC("st.u32 [%1], %3; ld.u32 %0, [%1];")
  GENERIC("isspacep.shared p, %1; selp.u32 %0, 1, 0, p;")
  GENERIC("isspacep.global p, %1; selp.u32 %0, 1, 0, p;")

  ATOM(".global.add.u32", "%2")
  ATOM(".global.min.s32", "%2")
  ATOM(".global.max.u32", "%2")
  ATOM(".global.inc.u32", "%2")
  ATOM(".global.dec.u32", "%2")
  ATOM(".relaxed.gpu.global.and.b32", "%2")
  ATOM(".acquire.cta.global.or.b32", "%2")
  ATOM(".release.sys.global.xor.b32", "%2")
  ATOM(".acq_rel.gpu.global.exch.b32", "%2")
  ATOM(".global.cas.b32", "%2, %3")
  GLOBAL("atom.global.cas.b32 t0, [%1+4], %2, %3; ld.volatile.global.u32 %0, [%1+4];")
  GLOBAL("red.relaxed.gpu.global.add.s32 [%1], %2; ld.volatile.global.u32 %0, [%1];")
  GLOBAL("mov.b64 w0, {%2, %3}; red.global.add.u64 [%1], w0; ld.volatile.global.u32 %0, [%1+4];")
  SHARED("mbarrier.init.shared.b64 [%1], 5; mbarrier.arrive.noComplete.shared.b64 w0, [%1], 2; "
         "mbarrier.arrive.noComplete.shared.b64 w0, [%1], 1; mbarrier.pending_count.b64 %0, w0; "
         "mbarrier.inval.shared.b64 [%1];")
  SHARED("atom.shared.add.u32 %0, [%1], %2;")
  SHARED("red.shared.max.s32 [%1], %2; ld.volatile.shared.u32 %0, [%1];")
}

#define SPECIAL(name) TO_B32("mov.u32 %0, %%" name ";", )
#define AXES(name) SPECIAL(name ".x") SPECIAL(name ".y") SPECIAL(name ".z")

__global__ void special_registers(Sheet sheet) {
  AXES("tid")
  AXES("ntid")
  AXES("ctaid")
  AXES("nctaid")
  SPECIAL("laneid")
  SPECIAL("lanemask_eq")
  SPECIAL("lanemask_lt")
  SPECIAL("lanemask_le")
  SPECIAL("lanemask_gt")
  SPECIAL("lanemask_ge")
  SPECIAL("dynamic_smem_size")
  TO_B32("mov.u32 %0, WARP_SZ;", )
  TO_B32("{.reg .u32 i, n; mov.u32 i, %%smid; mov.u32 n, %%nsmid; set.lt.u32.u32 %0, i, n;}", )
  TO_B32("{.reg .u32 i, n; mov.u32 i, %%warpid; mov.u32 n, %%nwarpid; set.lt.u32.u32 %0, i, n;}", )
  TO_B32("{.reg .u64 s, t; mov.u64 s, %%clock64; nanosleep.u32 100; mov.u64 t, %%clock64; "
         "set.le.u32.u64 %0, s, t;}", )
  TO_B32("{.reg .u64 t; mov.u64 t, %%globaltimer; set.ne.u32.u64 %0, t, 0;}", )
}

__global__ void warp(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  BLOCK("shfl.sync.idx.b32 %0, %1, %2, 31, -1;")
  BLOCK("shfl.sync.bfly.b32 %0, %1, 5, 0x1f, 0xffffffff;")
  BLOCK("shfl.sync.up.b32 t|p, %1, 2, 0, -1; @p add.u32 t, t, %1; mov.u32 %0, t;")
  BLOCK("shfl.sync.down.b32 t|p, %1, 3, 0x1807, -1; selp.u32 %0, t, 0, p;")
  BLOCK("shfl.sync.down.b32 t|p, %1, 4, 20, -1; selp.u32 %0, t, 0, p;")
  BLOCK("setp.lt.u32 p, %1, %2; vote.sync.ballot.b32 %0, !p, -1;")
  BLOCK("setp.lt.u32 p, %1, %2; vote.sync.any.pred q, p, -1; selp.u32 %0, 1, 0, q;")
  BLOCK("setp.lt.u32 p, %1, %2; vote.sync.uni.pred q, p, -1; selp.u32 %0, 1, 0, q;")
  BLOCK("and.b32 t, %1, 3; match.any.sync.b32 %0, t, -1;")
  BLOCK("match.all.sync.b32 t|p, 7, -1; selp.u32 %0, t, 0, p;")
  BLOCK("redux.sync.min.s32 %0, %1, -1;")
  BLOCK("bar.warp.sync -1; activemask.b32 %0;")
}

/// The first warp hands three values in turn to the second. The other warps take no part.
__device__ unsigned produce_and_consume(unsigned value) {
  __shared__ unsigned mailbox[32];
  const unsigned lane = threadIdx.x % 32;
  unsigned sum = 0;
  for (int round = 1; round <= 3; ++round) {
    if (threadIdx.x < 32) {
      mailbox[lane] = value >> round;
      asm volatile("bar.arrive 1, 64;" ::: "memory");
      asm volatile("bar.sync 2, 64;" ::: "memory");
    } else if (threadIdx.x < 64) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      sum += mailbox[31 - lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
  return sum;
}

/// Each half of the block has a barrier of its own, whose number is in a register.
__device__ unsigned exchange_within_halves(unsigned value) {
  __shared__ unsigned values[128];
  values[threadIdx.x] = value;
  asm volatile("barrier.sync %0, %1;" ::"r"(3 + threadIdx.x / 64), "r"(blockDim.x / 2) : "memory");
  return values[threadIdx.x ^ 63];
}

__global__ void named_barriers(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  CASE(produce_and_consume(a));
  CASE(exchange_within_halves(a));
  BLOCK("setp.lt.u32 p, %1, %2; bar.red.popc.u32 %0, 0, p;")
  BLOCK("setp.lt.u32 p, %1, %2; bar.red.or.pred q, 5, 128, !p; selp.u32 %0, 1, 0, q;")
  BLOCK("setp.lt.u32 p, %1, %2; barrier.red.and.aligned.pred q, 0, p; selp.u32 %0, 1, 0, q;")
}

void run_topic() {
  run("16-bit", shorts, pairs_of<u16>({0, 1, 16, 0x7fff, 0x8000, 0xffff}, 12));
  run("32-bit", words, word_pairs());
  run("64-bit", longs, long_pairs());
  run("bits", bits, word_pairs());
  run("permutations", permutations, random_rows(32));
  run("control", control, word_pairs());
  run("single", singles, real_pairs<float>());
  run("double", doubles, real_pairs<double>());
  run("from single", from_single, reals<float>());
  run("from double", from_double, reals<double>());
  run("from integer", from_integer, integers_to_convert());
  run("packed halves", packed_halves,
      pairs_of<unsigned>({0x80000000, 0x3c00bc00, 0x00018001, 0x7bff3c01, 0x7c007fff}, 15));
  const Buffer<unsigned> table(Random().between<unsigned>(0, 1 << 30, 128));
  run("memory", memory, random_rows(32), reinterpret_cast<const uint4*>(table.data));
  run("special registers", special_registers, {dim3(1, 2, 2), dim3(5, 4, 2), 48});
  run("warp", warp, random_rows(32));
  run("named barriers", named_barriers, random_rows(128));
}

// One PTX instruction as a translated kernel hands it to the runtime: its types, its modifiers and its place.
#pragma once

#include <cstdint>

namespace emulator {

// Each type with its width in bits.
// clang-format off
#define EMULATOR_TYPES(X)                                                              \
  X(pred, 1) X(b8, 8) X(b16, 16) X(b32, 32) X(b64, 64) X(b128, 128)                    \
  X(u4, 4) X(u8, 8) X(u16, 16) X(u32, 32) X(u64, 64) X(u16x2, 32)                      \
  X(s4, 4) X(s8, 8) X(s16, 16) X(s32, 32) X(s64, 64) X(s16x2, 32)                      \
  X(f16, 16) X(bf16, 16) X(tf32, 32) X(f32, 32) X(f64, 64) X(e4m3, 8) X(e5m2, 8)       \
  X(f16x2, 32) X(bf16x2, 32) X(e4m3x2, 16) X(e5m2x2, 16)

// The words on which a result can depend. The translator's table also has hints, which change none.
// An underscore at the end is no part of the word. The translator adds `polls` to an atomic
// operation whose result the thread may be waiting for. It reads these lists from this file.
#define EMULATOR_MODIFIERS(X)                                                          \
  X(rn) X(rz) X(rm) X(rp) X(rna) X(rni) X(rzi) X(rmi) X(rpi)                           \
  X(ftz) X(sat) X(satfinite) X(relu) X(approx) X(NaN) X(xorsign) X(abs)                \
  X(lo) X(hi) X(wide) X(cc) X(shiftamt) X(clamp) X(l)                                  \
  X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(ls) X(hs)                                      \
  X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu) X(num) X(nan)                              \
  X(f4e) X(b4e) X(rc8) X(ecl) X(ecr) X(rc16)                                           \
  X(finite) X(infinite) X(number) X(notanumber) X(normal)                              \
  X(add) X(addc) X(sub) X(subc) X(madc) X(mul) X(min) X(max) X(div) X(rcp) X(sqrt)     \
  X(rsqrt) X(sin) X(cos) X(lg2) X(ex2) X(inc) X(dec) X(exch) X(cas) X(popc)            \
  X(and_) X(or_) X(xor_) X(up) X(down) X(bfly) X(all) X(any) X(uni)                    \
  X(aligned) X(arrive) X(arrive_drop) X(red) X(noinc) X(parity) X(wait_all) X(ignore_src)\
  X(global) X(shared) X(local) X(a_) X(b_) X(col) X(second_col) X(trans) X(x2) X(x4) \
  X(release) X(acq_rel) X(cta) X(expect_tx) X(polls)
// clang-format on

enum class Type : uint8_t {
  none,
#define X(name, bits) name,
  EMULATOR_TYPES(X)
#undef X
};

enum class Modifier : uint8_t {
#define X(name) name,
  EMULATOR_MODIFIERS(X)
#undef X
};

constexpr unsigned bits_of(Type type) {
#define X(name, bits) bits,
  constexpr unsigned kBits[] = {0, EMULATOR_TYPES(X)};
#undef X
  return kBits[static_cast<int>(type)];
}

constexpr bool is_signed(Type type) { return type >= Type::s4 && type <= Type::s16x2; }
constexpr bool is_floating(Type type) { return type >= Type::f16; }

constexpr unsigned kMostOutputs = 8;
constexpr unsigned kMostInputs = 24;

struct Operands {
  uint64_t out[kMostOutputs];
  uint64_t in[kMostInputs];
  // For a shuffle: whether its input, and afterwards its result, is from a lane that took no part.
  bool is_undefined;
};

struct Instruction {
  unsigned __int128 modifiers = 0;
  const char* place = nullptr;  // Such as `kernel.cu:12`.
  Type types[4] = {};
  uint8_t shape[3] = {};  // The M, N and K of a matrix instruction.
  uint8_t output_count = 0;
  uint8_t input_count = 0;

  bool has(Modifier modifier) const { return (modifiers & bit_of(modifier)) != 0; }
  void clear(Modifier modifier) { modifiers &= ~bit_of(modifier); }

  static constexpr unsigned __int128 bit_of(Modifier modifier) {
    return static_cast<unsigned __int128>(1) << static_cast<int>(modifier);
  }
};

// The special registers that the runtime is asked for.
// clang-format off
#define EMULATOR_SPECIAL_REGISTERS(X)                                                  \
  X(nwarpid) X(smid) X(nsmid) X(gridid)                            \
  X(clock) X(clock64) X(globaltimer) X(globaltimer_lo) X(globaltimer_hi)               \
  X(dynamic_smem_size) X(total_smem_size) X(envreg1) X(envreg2) X(reserved_smem_offset_1)
// clang-format on

enum class SpecialRegister : uint32_t {
#define X(name) name,
  EMULATOR_SPECIAL_REGISTERS(X)
#undef X
};

}  // namespace emulator

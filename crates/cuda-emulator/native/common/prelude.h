// What every translated kernel starts with. It is compiled for each, so it includes no library.
#pragma once

#include "interface.h"

using namespace emulator;

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using u128 = unsigned __int128;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using s128 = __int128;
using f32 = float;
using f64 = double;

#define INLINE static inline __attribute__((always_inline))
#define USUALLY(condition) __builtin_expect(condition, true)

#define BITS(Bits, Float, value) __builtin_bit_cast(Bits, (Float)(value))
#define FLOAT(Float, Bits, value) __builtin_bit_cast(Float, (Bits)(value))
#define LANE (cubuild_context.rank % 32)
#define MODIFIER(name) Instruction::bit_of(Modifier::name)
#define OPERATION(name) \
  extern "C" [[gnu::visibility("default")]] void cubuild_ptx_##name(const Instruction&, Operands&)

// Kernels and functions.

#define DEFINE_KERNEL(...) \
  extern "C" [[gnu::visibility("default")]] const KernelCode cubuild_kernel = {__VA_ARGS__}

#define FOR_EACH_THREAD                                                                        \
  for (const RankedIndex *own = cubuild_context.indices, *end = cubuild_context.indices_end;   \
       own != end && (cubuild_threadIdx = own->index, cubuild_context.rank = own->rank, true); \
       own++)

#define ENTER_FUNCTION                                   \
  char* const shared = cubuild_context.shared;           \
  char* const stack = cubuild_context.stack;             \
  const u64 local_window = cubuild_context.local_window; \
  Operands operands;                                     \
  alignas(16) char buffer[32];                           \
  char* p;                                               \
  u64 distance

// A stack has no guard page, since a process may have only so many mappings.
#define CHECK_STACK(bytes, place)                                                 \
  if ((char*)__builtin_frame_address(0) - stack < (s64)(kStackReserve + (bytes))) \
  cubuild_stack_overflow(place)

// The compiler is also told that the array can be reached through addresses that it cannot follow.
#define FILL_FRESH(array)                                                         \
  __builtin_memset(array, kFreshByte, sizeof array < 1024 ? sizeof array : 1024); \
  asm("" : : "r"(array) : "memory")

// The local addresses that a function may use.
#define LOCAL_MEMORY(start, size) const u64 local_start = (start) - stack, local_size = (size)

template <unsigned count>
struct Arguments {
  char* all[count + 1];
};

struct Temporary {
  u64 value;
  char* bytes() { return (char*)&value; }
};

struct ProgressNote {
  unsigned count;
  ~ProgressNote() { cubuild_pop_progress(count); }
};

#define NOTE_PROGRESS(...)                                     \
  const u64 numbers[] = {__VA_ARGS__};                         \
  const ProgressNote note{sizeof numbers / sizeof numbers[0]}; \
  cubuild_push_progress(numbers, note.count)

// The last four bytes before the label are the variable's distance from the frame pointer.
#define MARK_VARIABLE(variable, label) \
  asm volatile("%{disp32%} lea %0, %%rax\n" label ":" : : "m"(variable) : "rax")

// Memory. A rotation moves the low bits of a misaligned address to the top, so one comparison
// tests both the range and the alignment.

#define AT(Type, pointer) (*(Type*)(pointer))
#define LOG2(size) __builtin_ctz(size)
#define IS_WITHIN(size, limit) \
  USUALLY((distance >> LOG2(size) | distance << (-LOG2(size) & 63)) < (limit) >> LOG2(size))

#define GENERIC(address, size, site)                  \
  (distance = (address) - cubuild_context.heap_start, \
   IS_WITHIN(size, cubuild_context.heap_size)         \
       ? cubuild_context.heap + distance              \
       : cubuild_locate(site, distance + cubuild_context.heap_start))

#define LOCAL(address, size, site)                              \
  (distance = (address) - local_start,                          \
   IS_WITHIN(size, local_size) ? stack + local_start + distance \
                               : (cubuild_refuse_local(site, distance + local_start), nullptr))

#define SHARED(address, size, span, sites, count)                                      \
  (distance = (address),                                                               \
   USUALLY(distance + (span) <= cubuild_context.shared_size && distance % (size) == 0) \
       ? shared + distance                                                             \
       : (cubuild_refuse_shared(sites, count, distance), nullptr))

using Whole1 = u8;
using Whole2 = u16;
using Whole4 = u32;
using Whole8 = u64;
using Whole16 [[gnu::vector_size(16)]] = u64;
using Whole32 [[gnu::vector_size(32), gnu::aligned(16)]] = u64;
using Whole64 [[gnu::vector_size(64), gnu::aligned(16)]] = u64;

#define COPY(size, to, from) __builtin_memcpy(to, from, size)

// x86 orders single accesses strongly enough for every modifier, so only the compiler must be told.
#define COPY_STRONGLY(size, to, from)                            \
  asm volatile("" : : : "memory");                               \
  AT(volatile Whole##size, to) = AT(volatile Whole##size, from); \
  asm volatile("" : : : "memory")

// A number that changes when the bytes do, nearly always.
template <unsigned size>
INLINE u64 fingerprint(const char* bytes) {
  u64 words[2] = {};
  __builtin_memcpy(words, bytes, size < sizeof words ? size : sizeof words);
  return words[0] ^ words[1];
}

// Arithmetic where C++ leaves open what a GPU defines.

// A division by zero gives all ones, and that of the least integer by -1 wraps.
template <typename Number>
INLINE Number quotient(Number left, Number right) {
  return right == 0 ? -1 : right < 0 && right == -1 ? -left : left / right;
}

template <typename Number>
INLINE Number remainder(Number left, Number right) {
  return right == 0 ? -1 : right < 0 && right == -1 ? 0 : left % right;
}

// A number wins over NaN, and -0 is less than +0.
template <typename Number>
INLINE Number least(Number left, Number right) {
  if (left == right) return __builtin_signbit(left) ? left : right;
  return left < right || right != right ? left : right;
}

INLINE f32 flushed(f32 value) {
  return __builtin_fabsf(value) < __FLT_MIN__ ? __builtin_copysignf(0, value) : value;
}

INLINE s32 truncated(f32 value) {
  if (USUALLY(__builtin_fabsf(value) < 0x1p31f)) return (s32)value;
  return value != value ? 0 : value > 0 ? INT32_MAX : INT32_MIN;
}

INLINE f32 from_half(u16 bits) {
  f32 value = FLOAT(f32, u32, bits);
  asm("vcvtph2ps %0, %0" : "+x"(value));
  return value;
}

// The one NaN of a GPU has all bits set but the sign.
INLINE u16 to_half(f32 value) {
  if (value != value) return 0x7fff;
  asm("vcvtps2ph $0, %0, %0" : "+x"(value));
  return BITS(u32, f32, value);
}

// Integer arithmetic and the integer intrinsics, from 8 to 128 bits.
#include "edges.cuh"

/// A divisor that neither is zero nor makes the quotient overflow.
template <class T>
__device__ T divisor(T dividend, T wanted) {
  const T least = T(-1) * (T(1) << (8 * sizeof(T) - 2)) * 2;
  const bool overflows = dividend == least && wanted == T(-1);
  return wanted == 0 || overflows ? T(7) : wanted;
}

/// What C++ itself defines, for an unsigned type and its signed twin.
template <class Unsigned, class Signed>
__global__ void operators(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<Unsigned>();
  const Signed x = a, y = b;
  const unsigned shift = b % (8 * sizeof a);
  CASE(a + b);
  CASE(a - b);
  CASE(a * b + c);
  CASE(a / divisor(a, b));
  CASE(a % divisor(a, b));
  CASE(x / divisor(x, y));
  CASE(x % divisor(x, y));
  CASE(a / 10);
  CASE(x / 7);
  CASE(x % 16);
  CASE((a & b) ^ (~a | c));
  CASE(a << shift);
  CASE(a >> shift);
  CASE(x >> shift);
  CASE(a < b);
  CASE(x < y);
  CASE(min(a, b));
  CASE(max(a, b));
  CASE(min(x, y));
  CASE(max(x, y));
  CASE(min(x, b));
  CASE(max(a, y));
  CASE(abs(x | 1));
  CASE(short(a) * (signed char)b);
  CASE((unsigned char)a / ((unsigned short)b | 1));
}

__global__ void words(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  const int x = a, y = b, z = c;
  CASE(__clz(x));
  CASE(__ffs(x));
  CASE(__popc(a));
  CASE(__brev(a));
  CASE(__fns(a, b % 32, 0));
  CASE(__fns(a, b % 32, 1));
  CASE(__fns(a, b % 32, -1));
  CASE(__fns(a, b % 32, int(c % 21) - 10));
  CASE(__byte_perm(a, b, c));
  CASE(__byte_perm(a, b, 0x5140));
  CASE(__funnelshift_l(a, b, c));
  CASE(__funnelshift_lc(a, b, c));
  CASE(__funnelshift_r(a, b, c));
  CASE(__funnelshift_rc(a, b, c));
  CASE(__mul24(x, y));
  CASE(__umul24(a, b));
  CASE(__mulhi(x, y));
  CASE(__umulhi(a, b));
  CASE(__sad(x, y, c));
  CASE(__usad(a, b, c));
  CASE(__hadd(x, y));
  CASE(__rhadd(x, y));
  CASE(__uhadd(a, b));
  CASE(__urhadd(a, b));
  CASE(umin(a, b));
  CASE(umax(a, b));
  CASE(i64(x) * y);
  CASE(u64(a) * b);
  CASE(__dp4a(x, y, z));
  CASE(__dp4a(a, b, c));
  CASE(__dp4a(from_bits<char4>(a), from_bits<char4>(b), z));
  CASE(__dp4a(from_bits<uchar4>(a), from_bits<uchar4>(b), c));
  CASE(__dp2a_lo(x, y, z));
  CASE(__dp2a_lo(a, b, c));
  CASE(__dp2a_lo(from_bits<short2>(a), from_bits<char4>(b), z));
  CASE(__dp2a_hi(x, y, z));
  CASE(__dp2a_hi(a, b, c));
  CASE(__dp2a_hi(from_bits<ushort2>(a), from_bits<uchar4>(b), c));
}

__global__ void longs(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<u64>();
  const i64 x = a, y = b;
  CASE(__clzll(x));
  CASE(__ffsll(x));
  CASE(__popcll(a));
  CASE(__brevll(a));
  CASE(__mul64hi(x, y));
  CASE(__umul64hi(a, b));
  CASE(llmin(x, y));
  CASE(llmax(x, y));
  CASE(ullmin(a, b));
  CASE(ullmax(a, b));
  CASE(llabs(x | 1));
  CASE(labs(long(x | 1)));
}

using i128 = __int128;
using u128 = unsigned __int128;

/// Lists the low half and then the high half.
#define WIDE(...)                              \
  NEAR_AS(#__VA_ARGS__, {}, u64(__VA_ARGS__)); \
  NEAR_AS(#__VA_ARGS__, {}, u64((__VA_ARGS__) >> 64))

__global__ void wide(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<u64>();
  const u128 p = u128(a) << 64 | b, q = (u128(b) << 64 | c) >> a % 97;
  const i128 x = p, y = q;
  WIDE(p + q);
  WIDE(p - q);
  WIDE(p * q);
  WIDE(p / divisor(p, q));
  WIDE(p % divisor(p, q));
  WIDE(x / divisor(x, y));
  WIDE(x % divisor(x, y));
  WIDE(p << c % 128);
  WIDE(x >> c % 128);
  WIDE(i128(double(i64(a)) * 1e6));
  CASE(p < q);
  CASE(x < y);
  CASE(double(x));
  CASE(float(p >> 1));
}

void run_topic() {
  run("32-bit operators", operators<unsigned, int>, word_pairs());
  run("64-bit operators", operators<u64, i64>, long_pairs());
  run("32-bit intrinsics", words, word_pairs());
  run("64-bit intrinsics", longs, long_pairs());
  run("128-bit operators", wide, long_pairs());
}

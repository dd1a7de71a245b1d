// The 16-bit floating-point types, alone and in pairs, and conversions of the 8-bit ones.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "edges.cuh"

__device__ Format format_of(__half) { return half_format(1); }
__device__ Format format_of(__half2) { return half_format(2); }
__device__ Format format_of(__nv_bfloat16) { return bfloat16_format(1); }
__device__ Format format_of(__nv_bfloat162) { return bfloat16_format(2); }
__device__ Format format_of(float2) { return {8, 23, 2}; }

template <class T>
constexpr bool is_half = std::is_same_v<T, __half>;
template <class T>
using Pair = std::conditional_t<is_half<T>, __half2, __nv_bfloat162>;

/// For what is documented as rounded to nearest, but is built on an approximate instruction.
__device__ Tolerance nearest() { return ulps(0.5f); }

#define BINARY(name, suffix) \
  CASE(name##suffix(a, b));  \
  CASE(name##2##suffix(x, y))
#define VARIANTS(name) \
  BINARY(name, );      \
  BINARY(name, _rn);   \
  BINARY(name, _sat)
#define FUSED(suffix)            \
  CASE(__hfma##suffix(a, b, c)); \
  CASE(__hfma2##suffix(x, y, z))

template <class T>
__global__ void arithmetic(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  const Pair<T> x(a, b), y(b, c), z(c, a);
  VARIANTS(__hadd);
  VARIANTS(__hsub);
  VARIANTS(__hmul);
  FUSED();
  FUSED(_sat);
  FUSED(_relu);
  BINARY(__hmax, );
  BINARY(__hmax, _nan);
  BINARY(__hmin, );
  BINARY(__hmin, _nan);
  CASE(__hcmadd(x, y, z));
  NEAR(nearest(), __hdiv(a, b));
  NEAR(nearest(), __h2div(x, y));
  CASE(a + b);
  CASE(a - b);
  CASE(a * b);
  NEAR(nearest(), a / b);
  CASE(x + y);
  CASE(x * y);
}

#define RELATION(name)           \
  BINARY(__h##name, );           \
  CASE(__h##name##2_mask(x, y)); \
  CASE(__hb##name##2(x, y))
#define ORDERED_AND_NOT(name) \
  RELATION(name);             \
  RELATION(name##u)

template <class T>
__global__ void comparisons(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  const Pair<T> x(a, b), y(b, c);
  ORDERED_AND_NOT(eq);
  ORDERED_AND_NOT(ne);
  ORDERED_AND_NOT(lt);
  ORDERED_AND_NOT(le);
  ORDERED_AND_NOT(gt);
  ORDERED_AND_NOT(ge);
  CASE(a == b);
  CASE(a != b);
  CASE(a < b);
  CASE(x >= y);
}

#define MATH(tolerance, name)  \
  NEAR(tolerance, h##name(a)); \
  NEAR(tolerance, h2##name(x))

template <class T>
__global__ void math(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  const Pair<T> x(a, b);
  CASE(__habs(a));
  CASE(__habs2(x));
  CASE(__hneg(a));
  CASE(__hneg2(x));
  CASE(__hisinf(a));
  CASE(__hisnan(a));
  CASE(__hisnan2(x));
  MATH(Tolerance{}, ceil);
  MATH(Tolerance{}, floor);
  MATH(Tolerance{}, rint);
  MATH(Tolerance{}, trunc);
  MATH(nearest(), sqrt);
  MATH(nearest(), rsqrt);
  MATH(nearest(), rcp);
  MATH(nearest(), exp);
  MATH(nearest(), exp2);
  MATH(nearest(), exp10);
  MATH(nearest(), log);
  MATH(nearest(), log2);
  MATH(nearest(), log10);
  MATH(nearest(), sin);
  MATH(nearest(), cos);
  MATH(nearest(), tanh);
  MATH(absolute(is_half<T> ? 4.93e-4f : 0x1p-8f), tanh_approx);
}

#define ROUNDINGS(name, value) \
  CASE(name##_rn(value));      \
  CASE(name##_rz(value));      \
  CASE(name##_ru(value));      \
  CASE(name##_rd(value))
/// Runs a list of cases with the word that stands for T in the names of conversions.
#define FOR_TYPE(LIST)        \
  if constexpr (is_half<T>) { \
    LIST(half);               \
  } else {                    \
    LIST(bfloat16);           \
  }

#define FROM(type)                 \
  ROUNDINGS(__##type##2short, a);  \
  ROUNDINGS(__##type##2ushort, a); \
  ROUNDINGS(__##type##2int, a);    \
  ROUNDINGS(__##type##2uint, a);   \
  ROUNDINGS(__##type##2ll, a);     \
  ROUNDINGS(__##type##2ull, a);    \
  CASE(__##type##2char_rz(a));     \
  CASE(__##type##2uchar_rz(a));    \
  CASE(__##type##2float(a));       \
  CASE(__##type##22float2(x));     \
  CASE(__##type##_as_short(a));    \
  CASE(__##type##_as_ushort(a));   \
  CASE(__##type##2##type##2(a));   \
  CASE(__halves2##type##2(a, b));  \
  CASE(__low2##type(x));           \
  CASE(__high2##type(x));          \
  CASE(__low2##type##2(x));        \
  CASE(__high2##type##2(x));       \
  CASE(__lows2##type##2(x, y));    \
  CASE(__highs2##type##2(x, y))

template <class T>
__global__ void conversions(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  const Pair<T> x(a, b), y(c, a);
  FOR_TYPE(FROM)
  CASE(__low2float(x));
  CASE(__high2float(x));
  CASE(__lowhigh2highlow(x));
  CASE(float(a));
  CASE(int(a));
  CASE(bool(a));
}

#define FROM_REAL(type)                   \
  ROUNDINGS(__float2##type, single);      \
  CASE(__float2##type(single));           \
  CASE(__double2##type(a));               \
  CASE(__float2##type##2_rn(single));     \
  CASE(__floats2##type##2_rn(single, b)); \
  CASE(__float22##type##2_rn(make_float2(b, single)))

template <class T>
__global__ void from_real(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<double>();
  const float single = a;
  FOR_TYPE(FROM_REAL)
}

#define FROM_INTEGER(type)       \
  ROUNDINGS(__short2##type, a);  \
  ROUNDINGS(__ushort2##type, a); \
  ROUNDINGS(__int2##type, a);    \
  ROUNDINGS(__uint2##type, a);   \
  ROUNDINGS(__ll2##type, a);     \
  ROUNDINGS(__ull2##type, a);    \
  CASE(__short_as_##type(a));    \
  CASE(__ushort_as_##type(a))

template <class T>
__global__ void from_integer(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<i64>();
  FOR_TYPE(FROM_INTEGER)
}

/// Shuffles, loads, stores and atomics on one value or on a pair, in one warp.
template <class V>
__global__ void movement(Sheet sheet, V* memory) {
  const auto [a, b, c] = sheet.inputs<V>();
  V* own = memory + threadIdx.x;
  __shared__ V shared[32];
  CASE(__shfl_sync(all_lanes, a, 5));
  CASE(__shfl_up_sync(all_lanes, a, 3));
  CASE(__shfl_down_sync(all_lanes, a, 3, 16));
  CASE(__shfl_xor_sync(all_lanes, a, 9));
  CASE(__ldg(memory + 32 + threadIdx.x));
  CASE(__stwb(own, a), __ldca(own));
  CASE(__stcg(own, b), __ldcg(own));
  CASE(__stcs(own, c), __ldcs(own));
  CASE(__stwt(own, a), __ldcv(own));
  CASE(*own = a, atomicAdd(own, b));
  CASE(*own = a, atomicAdd(own, b), __ldcv(own));
  CASE(shared[threadIdx.x] = a, atomicAdd(shared + threadIdx.x, b), shared[threadIdx.x]);
}

template <class T>
__global__ void add_ones(T* totals, Pair<T>* pair) {
  atomicAdd(totals + threadIdx.x % 3, T(1));
  atomicAdd(pair, Pair<T>(T(1), T(-2)));
}

template <class T>
void contended_sums() {
  const Buffer<unsigned short> totals(3);
  const Buffer<unsigned> pair(1);
  add_ones<<<4, 50>>>(reinterpret_cast<T*>(totals.data), reinterpret_cast<Pair<T>*>(pair.data));
  CHECK(totals.read());
  CHECK(pair.read());
}

template <__nv_fp8_interpretation_t kind, class Fp8>
__global__ void to_fp8(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<float>();
  CASE(__nv_cvt_float_to_fp8(a, __NV_SATFINITE, kind));
  CASE(__nv_cvt_float_to_fp8(a, __NV_NOSAT, kind));
  CASE(__nv_cvt_double_to_fp8(a, __NV_SATFINITE, kind));
  CASE(__nv_cvt_halfraw_to_fp8(__half(a), __NV_SATFINITE, kind));
  CASE(__nv_cvt_bfloat16raw_to_fp8(__nv_bfloat16(a), __NV_SATFINITE, kind));
  CASE(__nv_cvt_float2_to_fp8x2(make_float2(a, b), __NV_SATFINITE, kind));
  CASE(float(Fp8(a)));
  CASE(int(Fp8(b)));
}

/// Each of the 256 threads converts one of the 256 encodings.
__global__ void from_fp8(Sheet sheet) {
  CASE(__half(__nv_cvt_fp8_to_halfraw(threadIdx.x, __NV_E4M3)));
  CASE(__half(__nv_cvt_fp8_to_halfraw(threadIdx.x, __NV_E5M2)));
  CASE(__half2(__nv_cvt_fp8x2_to_halfraw2(threadIdx.x * 0x301, __NV_E4M3)));
}

template <class V>
void run_movement(const std::string& name, const Rows& rows) {
  const Buffer<unsigned short> memory(Random().between<unsigned short>(0, 0x7000, 128));
  run(name, movement<V>, rows, reinterpret_cast<V*>(memory.data));
}

template <class T>
void run_type(const std::string& name) {
  const T tiny = from_bits<T>(1), largest = from_bits<T>(is_half<T> ? 0x7bff : 0x7f7f);
  const T above_one = from_bits<T>(bits_of(T(1)) + 1), half_ulp = is_half<T> ? 0x1p-11 : 0x1p-8;
  const T infinity = HUGE_VALF, not_a_number = from_bits<T>(0x7fff);
  const Rows pairs = pairs_of<T>(
      {0.0, -0.0, 1, -1, above_one, half_ulp, tiny, largest, infinity, not_a_number}, 12);
  const Rows few_pairs = pairs_of<T>({0.0, -0.0, tiny, -1, infinity, not_a_number}, 4);
  const Rows values = each_of<T>({0.0, -0.0, 1, -1, above_one, tiny, largest, infinity, -HUGE_VALF,
                                  not_a_number, 0.5, -0.5, 1.5, 2.5, -2.5, 128, -200, 40000},
                                 14);
  run(name + " arithmetic", arithmetic<T>, pairs);
  run(name + " comparisons", comparisons<T>, few_pairs);
  run(name + " math", math<T>, values);
  run(name + " conversions", conversions<T>, values);
  run(name + " from reals", from_real<T>, reals<double>());
  run(name + " from integers", from_integer<T>, integers_to_convert());
  run_movement<T>(name + " movement", values);
  run_movement<Pair<T>>(name + " movement of pairs", random_rows(32));
  run(name + " contended sums", contended_sums<T>);
}

void run_topic() {
  run_type<__half>("half");
  run_type<__nv_bfloat16>("bfloat16");
  const Rows rows = each_of<float>({0, -0.0f, 1.0625, 1.125, 1.1875, 1.375, 448, 464, 465, -480,
                                    57344, 61440, 0x1p-10, 0x1.8p-9, 0x1p-17, 0x1.8p-16, HUGE_VALF,
                                    -HUGE_VALF, from_bits<float>(0x7fc00000)},
                                   13);
  run("to e4m3", to_fp8<__NV_E4M3, __nv_fp8_e4m3>, rows);
  run("to e5m2", to_fp8<__NV_E5M2, __nv_fp8_e5m2>, rows);
  run("from fp8", from_fp8, {1, 256});
}

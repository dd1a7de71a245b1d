// Arithmetic, conversions and the math library in single and double precision. The errors are
// those of the programming guide's appendix "Mathematical Functions".
#include "edges.cuh"

#define ROUNDINGS(name, ...)    \
  CASE(name##_rn(__VA_ARGS__)); \
  CASE(name##_rz(__VA_ARGS__)); \
  CASE(name##_ru(__VA_ARGS__)); \
  CASE(name##_rd(__VA_ARGS__))

template <class T>
constexpr bool is_single = std::is_same_v<T, float>;

/// Calls the function for T, such as sinf or sin.
#define BY_TYPE(tolerance, name, ...)                                \
  if constexpr (is_single<T>) NEAR(tolerance, name##f(__VA_ARGS__)); \
  else NEAR(tolerance, name(__VA_ARGS__))
#define EXACT(name, ...) BY_TYPE(Tolerance{}, name, __VA_ARGS__)
#define MATH(single_ulps, double_ulps, name, ...) \
  BY_TYPE(ulps(is_single<T> ? single_ulps : double_ulps), name, __VA_ARGS__)
/// Lists what a call has stored in `output`.
#define OUTPUT(tolerance, output, name, ...)                                   \
  if constexpr (is_single<T>) NEAR(tolerance, (name##f(__VA_ARGS__), output)); \
  else NEAR(tolerance, (name(__VA_ARGS__), output))

template <class T>
__global__ void arithmetic(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  CASE(a + b);
  CASE(a - b);
  CASE(a * b);
  CASE(a / b);
  CASE(a == b);
  CASE(a != b);
  CASE(a < b);
  CASE(a >= b);
  CASE(min(a, b));
  CASE(max(a, b));
  if constexpr (is_single<T>) {
    ROUNDINGS(__fadd, a, b);
    ROUNDINGS(__fsub, a, b);
    ROUNDINGS(__fmul, a, b);
    ROUNDINGS(__fdiv, a, b);
    ROUNDINGS(__fmaf, a, b, c);
    ROUNDINGS(__fmaf_ieee, a, b, c);
    CASE(__fmaf_rn(a, b, -__fmul_rn(a, b)));
    CASE(__fadd_rn(__fmul_rn(a, b), c));
    CASE(fdividef(a, b));
    NEAR(only_if(fabsf(b) >= 0x1p-126f && fabsf(b) <= 0x1p126f, ulps(2)), __fdividef(a, b));
  } else {
    ROUNDINGS(__dadd, a, b);
    ROUNDINGS(__dsub, a, b);
    ROUNDINGS(__dmul, a, b);
    ROUNDINGS(__ddiv, a, b);
    ROUNDINGS(__fma, a, b, c);
    CASE(__fma_rn(a, b, -__dmul_rn(a, b)));
    CASE(__dadd_rn(__dmul_rn(a, b), c));
  }
}

template <class T>
__global__ void binary_math(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  int quotient = 0;
  EXACT(fma, a, b, c);
  EXACT(fmin, a, b);
  EXACT(fmax, a, b);
  EXACT(fdim, a, b);
  EXACT(fmod, a, b);
  EXACT(remainder, a, b);
  EXACT(remquo, a, b, &quotient);
  OUTPUT(only_if(isfinite(a) && isfinite(b) && b != 0), quotient % 8, remquo, a, b, &quotient);
  EXACT(copysign, a, b);
  EXACT(nextafter, a, b);
  MATH(4, 2, pow, a, b);
  MATH(3, 2, atan2, a, b);
  MATH(3, 2, hypot, a, b);
  MATH(2, 1, rhypot, a, b);
  MATH(3, 2, norm3d, a, b, c);
  MATH(2, 1, rnorm3d, a, b, c);
  MATH(3, 2, norm4d, a, b, c, a);
  MATH(2, 1, rnorm4d, a, b, c, a);
  // These two have no documented error. For three numbers, they are held to that of norm3d.
  const T coordinates[] = {a, b, c};
  MATH(3, 2, norm, 3, coordinates);
  MATH(3, 2, rnorm, 3, coordinates);
}

template <class T>
__global__ void exact_math(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  const int reach = is_single<T> ? 160 : 1100;
  const int power = int(bits_of(b) % (2 * reach)) - reach;
  const Tolerance if_it_fits = only_if(fabs(a) < T(0x1p63));
  int exponent = 0;
  T whole = 0;
  CASE(-a);
  CASE(1 / a);
  CASE(bool(isnan(a)));
  CASE(bool(isinf(a)));
  CASE(bool(isfinite(a)));
  CASE(bool(signbit(a)));
  EXACT(nan, "");
  EXACT(fabs, a);
  EXACT(sqrt, a);
  EXACT(ceil, a);
  EXACT(floor, a);
  EXACT(trunc, a);
  EXACT(round, a);
  EXACT(rint, a);
  EXACT(nearbyint, a);
  BY_TYPE(if_it_fits, lrint, a);
  BY_TYPE(if_it_fits, llrint, a);
  BY_TYPE(if_it_fits, lround, a);
  BY_TYPE(if_it_fits, llround, a);
  EXACT(logb, a);
  EXACT(ilogb, a);
  EXACT(ldexp, a, power);
  EXACT(scalbn, a, power);
  EXACT(scalbln, a, long(power));
  EXACT(frexp, a, &exponent);
  OUTPUT(only_if(isfinite(a)), exponent, frexp, a, &exponent);
  EXACT(modf, a, &whole);
  OUTPUT(Tolerance{}, whole, modf, a, &whole);
}

template <class T>
__global__ void inexact_math(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  MATH(2, 1, rsqrt, a);
  MATH(1, 1, cbrt, a);
  MATH(1, 1, rcbrt, a);
  MATH(2, 1, exp, a);
  MATH(2, 1, exp2, a);
  MATH(2, 1, exp10, a);
  MATH(1, 1, expm1, a);
  MATH(1, 1, log, a);
  MATH(1, 1, log2, a);
  MATH(2, 1, log10, a);
  MATH(1, 1, log1p, a);
  MATH(2, 2, sin, a);
  MATH(2, 2, cos, a);
  MATH(4, 2, tan, a);
  MATH(1, 2, sinpi, a);
  MATH(1, 2, cospi, a);
  MATH(2, 2, asin, a);
  MATH(2, 2, acos, a);
  MATH(2, 2, atan, a);
  MATH(3, 2, sinh, a);
  MATH(2, 1, cosh, a);
  MATH(2, 1, tanh, a);
  MATH(3, 3, asinh, a);
  MATH(4, 3, acosh, a);
  MATH(3, 2, atanh, a);
  MATH(2, 2, erf, a);
  MATH(4, 5, erfc, a);
  MATH(2, 5, erfinv, a);
  MATH(4, 6, erfcinv, a);
  MATH(4, 4, erfcx, a);
  MATH(5, 5, normcdf, a);
  MATH(5, 8, normcdfinv, a);
  MATH(5, 10, tgamma, a);
  MATH(6, 6, cyl_bessel_i0, a);
  MATH(6, 6, cyl_bessel_i1, a);
  BY_TYPE(only_if(!(a > -23.1f && a < -2.26f), ulps(is_single<T> ? 6 : 4)), lgamma, a);

  T sine = 0, cosine = 0;
  OUTPUT(ulps(2), sine, sincos, a, &sine, &cosine);
  OUTPUT(ulps(2), cosine, sincos, a, &sine, &cosine);
  OUTPUT(ulps(is_single<T> ? 1 : 2), sine, sincospi, a, &sine, &cosine);
  OUTPUT(ulps(is_single<T> ? 1 : 2), cosine, sincospi, a, &sine, &cosine);

  const Tolerance far_out = absolute(is_single<T> ? 2.2e-6f : 5e-12f);
  const Tolerance bessel = fabs(a) < 8 ? ulps(is_single<T> ? 9 : 7) : far_out;
  BY_TYPE(bessel, j0, a);
  BY_TYPE(bessel, j1, a);
  BY_TYPE(bessel, y0, a);
  BY_TYPE(bessel, y1, a);
  BY_TYPE(far_out, jn, 128, a);
  BY_TYPE(only_if(a > 4.5f, far_out), yn, 3, a);
}

__global__ void single_intrinsics(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<float>();
  ROUNDINGS(__frcp, a);
  ROUNDINGS(__fsqrt, a);
  CASE(__frsqrt_rn(a));
  CASE(__saturatef(a));

  const float bounded = fminf(fabsf(a), 200);
  NEAR(ulps(2 + floorf(1.173f * bounded)), __expf(a));
  NEAR(ulps(2 + floorf(2.97f * bounded)), __exp10f(a));
  const bool near_one = a >= 0.5f && a <= 2;
  NEAR(near_one ? absolute(3.6e-7f) : ulps(3), __logf(a));
  NEAR(near_one ? absolute(0x1p-22f) : ulps(2), __log2f(a));
  NEAR(near_one ? absolute(0x1p-24f) : ulps(3), __log10f(a));
  const Tolerance sine_error = only_if(fabsf(a) < 3.1416f, absolute(3.6e-7f));
  const Tolerance cosine_error = only_if(fabsf(a) < 3.1416f, absolute(4.2e-7f));
  float sine = 0, cosine = 0;
  NEAR(sine_error, __sinf(a));
  NEAR(cosine_error, __cosf(a));
  NEAR(sine_error, (__sincosf(a, &sine, &cosine), sine));
  NEAR(cosine_error, (__sincosf(a, &sine, &cosine), cosine));
  NEAR(ulps(0x1p13f), __tanhf(a));
  // These errors follow from the documented forms, sin / cos and exp2(b * log2(a)).
  NEAR(only_if(fabsf(a) <= 1, absolute(2.2e-6f)), __tanf(a));
  NEAR(only_if(a >= 0x1p-4f && a <= 16 && fabsf(b) <= 4, ulps(64)), __powf(a, b));
}

__global__ void double_intrinsics(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<double>();
  ROUNDINGS(__drcp, a);
  ROUNDINGS(__dsqrt, a);
}

#define TO_INTEGERS(prefix)   \
  ROUNDINGS(prefix##int, a);  \
  ROUNDINGS(prefix##uint, a); \
  ROUNDINGS(prefix##ll, a);   \
  ROUNDINGS(prefix##ull, a)

template <class T>
__global__ void from_real(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<T>();
  // C++ leaves values outside the integer's range undefined, but CUDA clamps them.
  CASE(int(a));
  CASE(unsigned(a));
  CASE(i64(a));
  CASE(u64(a));
  CASE(bool(a));
  if constexpr (is_single<T>) {
    TO_INTEGERS(__float2);
    CASE(double(a));
    CASE(__float_as_int(a));
    CASE(__float_as_uint(a));
  } else {
    TO_INTEGERS(__double2);
    ROUNDINGS(__double2float, a);
    CASE(float(a));
    CASE(__double_as_longlong(a));
    CASE(__double2hiint(a));
    CASE(__double2loint(a));
  }
}

__global__ void from_integer(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<i64>();
  ROUNDINGS(__int2float, int(a));
  ROUNDINGS(__uint2float, unsigned(a));
  ROUNDINGS(__ll2float, a);
  ROUNDINGS(__ull2float, u64(a));
  ROUNDINGS(__ll2double, a);
  ROUNDINGS(__ull2double, u64(a));
  CASE(__int2double_rn(int(a)));
  CASE(__uint2double_rn(unsigned(a)));
  CASE(float(int(a)));
  CASE(float(unsigned(a)));
  CASE(float(a));
  CASE(float(u64(a)));
  CASE(double(a));
  CASE(double(u64(a)));
  CASE(__int_as_float(int(a)));
  CASE(__uint_as_float(unsigned(a)));
  CASE(__longlong_as_double(a));
  CASE(__hiloint2double(int(a), int(b)));
}

template <class T>
void run_precision(const std::string& name) {
  run(name + " arithmetic", arithmetic<T>, real_pairs<T>());
  run(name + " binary math", binary_math<T>, real_pairs<T>());
  run(name + " exact math", exact_math<T>, reals<T>());
  run(name + " inexact math", inexact_math<T>, reals<T>());
  run(name + " conversions", from_real<T>, reals<T>());
}

void run_topic() {
  run_precision<float>("single");
  run_precision<double>("double");
  run("single intrinsics", single_intrinsics, reals<float>());
  run("double intrinsics", double_intrinsics, reals<double>());
  run("from integers", from_integer, integers_to_convert());
}

// The intrinsics that work on the bytes or halves of a word, and those for dynamic programming.
#include "edges.cuh"

#define BOTH_WIDTHS(name, ...) \
  CASE(name##2(__VA_ARGS__));  \
  CASE(name##4(__VA_ARGS__))
#define BOTH_SIGNS(name)      \
  BOTH_WIDTHS(name##s, a, b); \
  BOTH_WIDTHS(name##u, a, b)
#define COMPARISONS(name)      \
  BOTH_WIDTHS(name##eq, a, b); \
  BOTH_WIDTHS(name##ne, a, b); \
  BOTH_SIGNS(name##lt);        \
  BOTH_SIGNS(name##le);        \
  BOTH_SIGNS(name##gt);        \
  BOTH_SIGNS(name##ge)

__global__ void packed(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  BOTH_WIDTHS(__vabs, a);
  BOTH_WIDTHS(__vabsss, a);
  BOTH_WIDTHS(__vneg, a);
  BOTH_WIDTHS(__vnegss, a);
  BOTH_WIDTHS(__vadd, a, b);
  BOTH_WIDTHS(__vaddss, a, b);
  BOTH_WIDTHS(__vaddus, a, b);
  BOTH_WIDTHS(__vsub, a, b);
  BOTH_WIDTHS(__vsubss, a, b);
  BOTH_WIDTHS(__vsubus, a, b);
  BOTH_WIDTHS(__vhaddu, a, b);
  BOTH_SIGNS(__vabsdiff);
  BOTH_SIGNS(__vavg);
  BOTH_SIGNS(__vmax);
  BOTH_SIGNS(__vmin);
  BOTH_SIGNS(__vsad);
  COMPARISONS(__vcmp);
  COMPARISONS(__vset);
}

#define WITH_RELU(name)           \
  CASE(name##_s32_relu(x, y, z)); \
  CASE(name##_s16x2_relu(a, b, c))
#define ALL_TYPES(name)        \
  CASE(name##_s32(x, y, z));   \
  CASE(name##_u32(a, b, c));   \
  CASE(name##_s16x2(a, b, c)); \
  CASE(name##_u16x2(a, b, c)); \
  WITH_RELU(name)
/// Lists the result and then the predicates that the call has set.
#define WITH_PREDICATES(...)                         \
  if (sheet.wants(#__VA_ARGS__)) {                   \
    bool high = false, low = false;                  \
    sheet.put(#__VA_ARGS__, __VA_ARGS__);            \
    sheet.put(#__VA_ARGS__, high * 0x10 + int(low)); \
  }
#define EXTREMES(kind)                                    \
  ALL_TYPES(__vi##kind##3);                               \
  ALL_TYPES(__viadd##kind);                               \
  CASE(__vi##kind##_s32_relu(x, y));                      \
  CASE(__vi##kind##_s16x2_relu(a, b));                    \
  WITH_PREDICATES(__vib##kind##_s32(x, y, &low))          \
  WITH_PREDICATES(__vib##kind##_u32(a, b, &low))          \
  WITH_PREDICATES(__vib##kind##_s16x2(a, b, &high, &low)) \
  WITH_PREDICATES(__vib##kind##_u16x2(a, b, &high, &low))

__global__ void dynamic_programming(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  const int x = a, y = b, z = c;
  EXTREMES(max)
  EXTREMES(min)
}

void run_topic() {
  // Between them, the lanes hold 0, 1, -1 and the limits of both widths.
  const Rows rows = pairs_of<unsigned>(
      {0, 0xffffffff, 0x80007fff, 0x7fff8000, 0x00010001, 0x7f80017e, 0x81fe807f}, 15);
  run("packed", packed, rows);
  run("DPX", dynamic_programming, rows);
}

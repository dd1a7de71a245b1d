// The language itself, as every probe measures it. It is handed to cicc as preprocessed source.
struct __attribute__((device_builtin)) uint3 { unsigned x, y, z; };
extern "C" {
extern const uint3 __attribute__((device_builtin)) threadIdx;
extern const uint3 __attribute__((device_builtin)) blockIdx;
extern const int __attribute__((device_builtin)) warpSize;
__attribute__((device)) __attribute__((device_builtin)) int printf(const char *, ...);
__attribute__((device)) __attribute__((device_builtin)) void *memcpy(void *, const void *, unsigned long);
__attribute__((device)) __attribute__((device_builtin)) void *memset(void *, int, unsigned long);
__attribute__((device)) void __assert_fail(const char *, const char *, unsigned, const char *);
}
struct __attribute__((aligned(16))) Four { float v[4]; };
struct __attribute__((aligned(32))) Eight { float v[8]; };
__attribute__((constant)) float table[4];
__attribute__((device)) int counter;

template <class T> __attribute__((device)) void numbers(T *p) {
  T a = p[0], b = p[1], c = p[2], low = a < b ? a : b;
  p[0] = a * b + c;
  p[1] = a / b - (low < c ? low : c);
  p[2] = (a < 0 ? -a : a) + T(float(b)) + T((long long)c);
}
template <class T> __attribute__((device)) void bits(T *p) {
  numbers(p);
  p[3] = (p[4] << p[5] | p[4] >> 7) % p[6] ^ p[7] / 10;
}

extern "C" __attribute__((global)) __attribute__((launch_bounds(256, 2))) void cubuild_probe_base(
    float *f, double *d, short *s, int *i, unsigned long *l, char *c, __int128 *q, Four *four, Eight *eight,
    const float *__restrict__ in, int n) {
  __attribute__((shared)) volatile float tile[64];
  q[0] = q[1] * q[2] + (q[3] >> n);
  numbers(f), numbers(d), bits(s), bits(i), bits(l), bits(c);
  while (c[n]) if (--n == 1) goto counted;
  do n += i[n]; while (n & 1);
counted:
  four[0] = four[n], eight[0] = eight[n];
  four[1].v[0] *= f[0], four[1].v[1] *= f[1];
  __builtin_assume(n > 0);
  for (int k = threadIdx.x; k < n; k += warpSize) tile[k] = in[k] * table[k & 3] + tile[blockIdx.x];
  switch (counter) {
    case 0: printf("%d", n); break;
    case 1: memcpy(f, __builtin_assume_aligned(d, 16), 32); break;
    case 2: memset(f, 0, 16); break;
    case 3: if (__builtin_expect(n, 0) == 7) __assert_fail("", "", 0, ""); break;
    default: __builtin_unreachable();
  }
}
// For this one, 13.0 loads the parameters in other places for 103 and 121 than for 100 and 120.
extern "C" __attribute__((global)) void cubuild_probe_base_division(__int128 *q, int *r) {
  q[0] = q[1] / q[2];
  r[0] = r[1];
}

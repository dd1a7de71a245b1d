// Every CUDA source starts with this when it is emulated. It includes clang's own CUDA headers, and
// adds what nvcc has and they lack.
#pragma once
#pragma clang system_header

// All scopes are the same on a CPU. clang's scoped forms take every integer as signed.
#define __nvvm_atom_cta_max_gen_ui __nvvm_atom_max_gen_ui
#define __nvvm_atom_sys_max_gen_ui __nvvm_atom_max_gen_ui
#define __nvvm_atom_cta_min_gen_ui __nvvm_atom_min_gen_ui
#define __nvvm_atom_sys_min_gen_ui __nvvm_atom_min_gen_ui
#define __nvvm_atom_cta_max_gen_ull __nvvm_atom_max_gen_ull
#define __nvvm_atom_sys_max_gen_ull __nvvm_atom_max_gen_ull
#define __nvvm_atom_cta_min_gen_ull __nvvm_atom_min_gen_ull
#define __nvvm_atom_sys_min_gen_ull __nvvm_atom_min_gen_ull

// clang reads intrinsics such as `__vimax3_u32` before these, and they would compare with signs.
static inline __attribute__((device)) unsigned min(unsigned a, unsigned b);
static inline __attribute__((device)) unsigned max(unsigned a, unsigned b);

// `--use_fast_math` replaces more functions than clang's flag does.
#ifdef __CLANG_GPU_APPROX_TRANSCENDENTALS__
#define __nv_expf __nv_fast_expf
#define __nv_exp10f __nv_fast_exp10f
#define __nv_log10f __nv_fast_log10f
#define __nv_powf __nv_fast_powf
#define __nv_tanf __nv_fast_tanf
#endif

// clang's forms of these are not `volatile`, so it would take two loads for one.
#define __ldcg cubuild_unused_ldcg
#define __ldcs cubuild_unused_ldcs
#define __ldcv cubuild_unused_ldcv
// With this macro, the toolkit would include <new> before clang has declared the device's `malloc`.
#pragma push_macro("__CUDACC_EXTENDED_LAMBDA__")
#undef __CUDACC_EXTENDED_LAMBDA__
#include <__clang_cuda_runtime_wrapper.h>
#pragma pop_macro("__CUDACC_EXTENDED_LAMBDA__")
#undef __ldcg
#undef __ldcs
#undef __ldcv

// With nvcc, the toolkit includes these two for extended lambdas.
#ifdef __CUDACC_EXTENDED_LAMBDA__
#include <functional>
#include <utility>
#endif

#include "cubuild_device.h"

// The plugin makes such a variable and its stand-in on the host one.
#undef __managed__
#define __managed__ __attribute__((device, annotate("cubuild managed")))

// clang would ignore these. The plugin refuses a kernel that has one.
#undef __cluster_dims__
#undef __block_size__
#define __cluster_dims__(...) __attribute__((annotate("cubuild __cluster_dims__")))
#define __block_size__(...) __attribute__((annotate("cubuild __block_size__")))

// With nvcc, host code has `min` and `max` too.
#define CUBUILD_EXTREMES(Result, Left, Right)                       \
  static inline __host__ Result min(Left a, Right b) {              \
    return (Result)a < (Result)b || b != b ? (Result)a : (Result)b; \
  }                                                                 \
  static inline __host__ Result max(Left a, Right b) {              \
    return (Result)a > (Result)b || b != b ? (Result)a : (Result)b; \
  }
#define CUBUILD_EXTREMES_OF(Narrow, Wide)  \
  CUBUILD_EXTREMES(Narrow, Narrow, Narrow) \
  CUBUILD_EXTREMES(Wide, Wide, Wide)       \
  CUBUILD_EXTREMES(Wide, Narrow, Wide)     \
  CUBUILD_EXTREMES(Wide, Wide, Narrow)
CUBUILD_EXTREMES_OF(int, unsigned)
CUBUILD_EXTREMES_OF(long, unsigned long)
CUBUILD_EXTREMES_OF(long long, unsigned long long)
CUBUILD_EXTREMES_OF(float, double)
#undef CUBUILD_EXTREMES_OF
#undef CUBUILD_EXTREMES

// Hints for caches mean nothing here, but each such load must happen.
template <typename Value>
static __device__ __forceinline__ Value cubuild_load(const Value* address) {
  unsigned long long bits[2] = {};
  switch (sizeof(Value)) {
    case 1: asm volatile("ld.global.u8 %0, [%1];" : "=l"(bits[0]) : "l"(address)); break;
    case 2: asm volatile("ld.global.u16 %0, [%1];" : "=l"(bits[0]) : "l"(address)); break;
    case 4: asm volatile("ld.global.u32 %0, [%1];" : "=l"(bits[0]) : "l"(address)); break;
    case 8: asm volatile("ld.global.u64 %0, [%1];" : "=l"(bits[0]) : "l"(address)); break;
    default:
      asm volatile("ld.global.v2.u64 {%0, %1}, [%2];"
                   : "=l"(bits[0]), "=l"(bits[1])
                   : "l"(address));
  }
  Value value;
  static_assert(sizeof value <= sizeof bits, "no load has so many bytes");
  __builtin_memcpy(&value, bits, sizeof value);
  return value;
}

#define CUBUILD_LOAD(name)                                             \
  template <typename Value>                                            \
  static __device__ __forceinline__ Value name(const Value* address) { \
    return cubuild_load(address);                                      \
  }
#define CUBUILD_STORE(name)                                                         \
  template <typename Value, typename Given>                                         \
  static __device__ __forceinline__ void name(Value* address, const Given& value) { \
    *address = value;                                                               \
  }
CUBUILD_LOAD(__ldca)
CUBUILD_LOAD(__ldcg)
CUBUILD_LOAD(__ldcs)
CUBUILD_LOAD(__ldcv)
CUBUILD_LOAD(__ldlu)
CUBUILD_STORE(__stwb)
CUBUILD_STORE(__stcg)
CUBUILD_STORE(__stcs)
#undef CUBUILD_LOAD
#undef CUBUILD_STORE

#if CUDA_VERSION >= 12080
extern "C" __device__ float __nv_fast_tanhf(float value);
static __device__ __forceinline__ float __tanhf(float value) { return __nv_fast_tanhf(value); }
#endif

// clang declares these, but does not define them.
static __device__ __forceinline__ double nan(const char* tag) {
  return __nv_nan((const signed char*)tag);
}
static __device__ __forceinline__ float nanf(const char* tag) {
  return __nv_nanf((const signed char*)tag);
}

// With clang, the result of this one would be a `float`. The attribute makes it the better match.
static __device__ __forceinline__ double pow(float base, int exponent)
    __attribute__((enable_if(true, ""))) {
  return __nv_powi(base, exponent);
}
namespace std {
using ::pow;
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
static __device__ __forceinline__ int __reduce_add_sync(unsigned mask, int value) {
  return __nvvm_redux_sync_add(value, mask);
}
#endif

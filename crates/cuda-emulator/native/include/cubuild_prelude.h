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

#include <__clang_cuda_runtime_wrapper.h>

#include "cubuild_device.h"

// The plugin makes such a variable and its stand-in on the host one.
#undef __managed__
#define __managed__ __attribute__((device, annotate("cubuild managed")))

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

// Hints for caches mean nothing here.
#define CUBUILD_LOAD(name)                                             \
  template <typename Value>                                            \
  static __device__ __forceinline__ Value name(const Value* address) { \
    return *address;                                                   \
  }
#define CUBUILD_STORE(name)                                                         \
  template <typename Value, typename Given>                                         \
  static __device__ __forceinline__ void name(Value* address, const Given& value) { \
    *address = value;                                                               \
  }
CUBUILD_LOAD(__ldca)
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

#include "torch_api.h"

// The numbers are stored as a T, and are multiplied as a Math.
template <class T, class Math>
static __global__ void muladd_kernel(int64_t count, const T *a, const T *b, double c, T *out) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i] = T(Math(a[i]) * Math(b[i]) + Math(c));
}

template <class T, class Math = T>
static void launch(const Tensor &a, const Tensor &b, double c, const Tensor &out) {
  const int64_t count = out.numel();
  muladd_kernel<T, Math><<<(count + 255) / 256, 256, 0, current_stream(out.get_device())>>>(
      count, a.const_data_ptr<T>(), b.const_data_ptr<T>(), c, out.mutable_data_ptr<T>());
  const cudaError_t status = cudaGetLastError();
  REQUIRE(status == cudaSuccess, cudaGetErrorString(status));
}

static Tensor muladd(const Tensor &a, const Tensor &b, double c) {
  REQUIRE(a.sizes().equals(b.sizes()), "a and b need the same shape");
  REQUIRE(a.scalar_type() == b.scalar_type(), "a and b need the same type");
  REQUIRE(a.get_device() == b.get_device(), "a and b need the same device");
  const DeviceGuard guard(a.get_device());
  const Tensor x = contiguous(a), y = contiguous(b), out = empty_like(x);
  if (out.numel() == 0) return out;
  switch (out.scalar_type()) {
    case c10::ScalarType::Half: launch<c10::Half, float>(x, y, c, out); break;
    case c10::ScalarType::BFloat16: launch<c10::BFloat16, float>(x, y, c, out); break;
    case c10::ScalarType::Float: launch<float>(x, y, c, out); break;
    case c10::ScalarType::Double: launch<double>(x, y, c, out); break;
    default: REQUIRE(false, "a and b need a floating-point type");
  }
  return out;
}

DECLARE_OPERATORS(my_package, m) { m.def("muladd(Tensor a, Tensor b, float c) -> Tensor"); }
IMPLEMENT_OPERATORS(my_package, CUDA, m) { m.impl("muladd", OPERATOR(muladd)); }

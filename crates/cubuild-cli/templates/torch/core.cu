#include <Python.h>

#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>
#include <torch/version.h>

template <class T, class Math = at::opmath_type<T>>
static __global__ void muladd_kernel(int64_t count, const T *a, const T *b, double c, T *out) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) out[i] = T(Math(a[i]) * Math(b[i]) + Math(c));
}

static at::Tensor muladd(const at::Tensor &a, const at::Tensor &b, double c) {
  TORCH_CHECK(a.sizes() == b.sizes(), "a and b need the same shape");
  TORCH_CHECK(a.dtype() == b.dtype() && a.device() == b.device(), "a and b need the same type and device");
  const c10::cuda::CUDAGuard guard(a.device());
  const at::Tensor x = a.contiguous(), y = b.contiguous(), out = at::empty_like(x);
  const int64_t count = out.numel();
  if (count == 0) return out;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, out.scalar_type(), "muladd", [&] {
    muladd_kernel<<<(count + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
        count, x.const_data_ptr<scalar_t>(), y.const_data_ptr<scalar_t>(), c, out.mutable_data_ptr<scalar_t>());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
  });
  return out;
}

TORCH_LIBRARY(my_package, m) { m.def("muladd(Tensor a, Tensor b, float c) -> Tensor"); }
TORCH_LIBRARY_IMPL(my_package, CUDA, m) { m.impl("muladd", &muladd); }

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "my_package._core", nullptr, -1};

PyMODINIT_FUNC PyInit__core() {
  const char *release = C10_STRINGIZE(TORCH_VERSION_MAJOR) "." C10_STRINGIZE(TORCH_VERSION_MINOR);
  PyObject *core = PyModule_Create(&definition);
  if (core && PyModule_AddStringConstant(core, "TORCH_RELEASE", release) < 0) Py_CLEAR(core);
  return core;
}

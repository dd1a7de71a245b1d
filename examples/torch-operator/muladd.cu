#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

static __global__ void kernel(int64_t n, const float *a, const float *b, float c, float *out) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i] * b[i] + c;
}

static at::Tensor muladd(const at::Tensor &a, const at::Tensor &b, double c) {
  TORCH_CHECK(a.sizes() == b.sizes() && a.device() == b.device(), "a and b need one shape and one device");
  const c10::cuda::CUDAGuard guard(a.device());
  at::Tensor x = a.contiguous(), y = b.contiguous(), out = at::empty_like(x);
  if (int64_t n = out.numel()) {
    kernel<<<(n + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(n, x.data_ptr<float>(), y.data_ptr<float>(), c,
                                                                           out.data_ptr<float>());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
  }
  return out;
}

TORCH_LIBRARY(example, m) { m.def("muladd(Tensor a, Tensor b, float c) -> Tensor"); }
TORCH_LIBRARY_IMPL(example, CUDA, m) { m.impl("muladd", &muladd); }

#include <torch/extension.h>

template <class T> __global__ void huber_kernel(const T *a, const T *b, T *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  T distance = fabs(a[i] - b[i]);
  out[i] = distance < 1 ? distance * distance / 2 : distance - T(0.5);
}

torch::Tensor huber(torch::Tensor a, torch::Tensor b) {
  TORCH_CHECK(a.is_cuda() && a.is_contiguous() && a.sizes() == b.sizes(), "huber needs two like tensors on a GPU");
  torch::Tensor out = torch::empty_like(a);
  int count = a.numel();
  AT_DISPATCH_FLOATING_TYPES(a.scalar_type(), "huber", [&] {
    huber_kernel<<<(count + 255) / 256, 256>>>(a.data_ptr<scalar_t>(), b.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), count);
  });
  return out;
}

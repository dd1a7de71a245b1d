#include <torch/extension.h>

template <class T> __global__ void gate_kernel(const T *a, const T *b, T *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = a[i] / (1 + exp(-a[i])) * b[i];
}

torch::Tensor gate(torch::Tensor a, torch::Tensor b) {
  TORCH_CHECK(a.is_cuda() && a.is_contiguous() && a.sizes() == b.sizes(), "gate needs two like tensors on a GPU");
  torch::Tensor out = torch::empty_like(a);
  int count = a.numel();
  AT_DISPATCH_FLOATING_TYPES(a.scalar_type(), "gate", [&] {
    gate_kernel<<<(count + 255) / 256, 256>>>(a.data_ptr<scalar_t>(), b.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), count);
  });
  return out;
}

#include <torch/extension.h>

template <class T> __global__ void smooth_kernel(const T *a, const T *b, T *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int k = -2; k <= 2 && i < count; k++) out[i] += a[min(max(i + k, 0), count - 1)] * b[i] / 5;
}

torch::Tensor smooth(torch::Tensor a, torch::Tensor b) {
  TORCH_CHECK(a.is_cuda() && a.is_contiguous() && a.sizes() == b.sizes(), "smooth needs two like tensors on a GPU");
  torch::Tensor out = torch::zeros_like(a);
  int count = a.numel();
  AT_DISPATCH_FLOATING_TYPES(a.scalar_type(), "smooth", [&] {
    smooth_kernel<<<(count + 255) / 256, 256>>>(a.data_ptr<scalar_t>(), b.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), count);
  });
  return out;
}

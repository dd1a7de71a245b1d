#pragma once

#include <cutlass/gemm/device/gemm.h>

// A matrix product with an activation of our own. As in attention libraries, each file instantiates the
// kernel for many shapes, and a call chooses one.

template <int Slope>
struct Leaky : cutlass::epilogue::thread::LinearCombination<float, 4, float, float> {
  using LinearCombination::LinearCombination;

  template <class... Inputs>
  __device__ FragmentOutput operator()(const Inputs &...inputs) const {
    FragmentOutput result = LinearCombination::operator()(inputs...);
#pragma unroll
    for (int i = 0; i < kCount; i++) {
      result[i] = result[i] < 0 ? result[i] * Slope / 64 : result[i];
    }
    return result;
  }
};

template <int Slope, class Element, int Rows, int Columns, int Stages>
bool multiply_tiles(const void *a, const void *b, float *c, int size) {
  using namespace cutlass;
  using Gemm = gemm::device::Gemm<Element, layout::RowMajor, Element, layout::ColumnMajor, float, layout::RowMajor, float,
                                  arch::OpClassTensorOp, arch::Sm80, gemm::GemmShape<Rows, Columns, 32>,
                                  gemm::GemmShape<Rows / 2, Columns / 2, 32>, gemm::GemmShape<16, 8, 16>, Leaky<Slope>,
                                  gemm::threadblock::GemmIdentityThreadblockSwizzle<>, Stages>;
  const Element *left = static_cast<const Element *>(a), *right = static_cast<const Element *>(b);
  return Gemm()({{size, size, size}, {left, size}, {right, size}, {c, size}, {c, size}, {1, 0}}) == Status::kSuccess;
}

template <int Slope, class Element, int Stages>
bool multiply_in_stages(const void *a, const void *b, float *c, int size) {
  if (size % 128 == 0) return multiply_tiles<Slope, Element, 128, 128, Stages>(a, b, c, size);
  if (size > 512) return multiply_tiles<Slope, Element, 128, 64, Stages>(a, b, c, size);
  if (size > 128) return multiply_tiles<Slope, Element, 64, 128, Stages>(a, b, c, size);
  return multiply_tiles<Slope, Element, 64, 64, Stages>(a, b, c, size);
}

template <int Slope, class Element>
bool multiply_elements(const void *a, const void *b, float *c, int size) {
  return size > 4096 ? multiply_in_stages<Slope, Element, 5>(a, b, c, size)
                     : multiply_in_stages<Slope, Element, 3>(a, b, c, size);
}

template <int Slope>
bool multiply(bool is_half, const void *a, const void *b, float *c, int size) {
  return is_half ? multiply_elements<Slope, cutlass::half_t>(a, b, c, size)
                 : multiply_elements<Slope, cutlass::bfloat16_t>(a, b, c, size);
}

#include <cutlass/gemm/device/gemm.h>

using Gemm = cutlass::gemm::device::Gemm<float, cutlass::layout::RowMajor, float, cutlass::layout::ColumnMajor, float,
                                         cutlass::layout::RowMajor, float, cutlass::arch::OpClassSimt, cutlass::arch::Sm80>;

bool multiply(const float *a, const float *b, float *c, int m, int n, int k) {
  return Gemm()({{m, n, k}, {a, k}, {b, k}, {c, n}, {c, n}, {1, 0}}) == cutlass::Status::kSuccess;
}

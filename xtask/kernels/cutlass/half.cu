#include <cutlass/gemm/device/gemm.h>

using Gemm = cutlass::gemm::device::Gemm<cutlass::half_t, cutlass::layout::RowMajor, cutlass::half_t, cutlass::layout::ColumnMajor, float,
                                         cutlass::layout::RowMajor, float, cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>;

bool multiply(const cutlass::half_t *a, const cutlass::half_t *b, float *c, int m, int n, int k) {
  return Gemm()({{m, n, k}, {a, k}, {b, k}, {c, n}, {c, n}, {1, 0}}) == cutlass::Status::kSuccess;
}

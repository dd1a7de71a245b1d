#include <cutlass/gemm/device/gemm.h>

using Gemm = cutlass::gemm::device::Gemm<int8_t, cutlass::layout::RowMajor, int8_t, cutlass::layout::ColumnMajor, int32_t,
                                         cutlass::layout::RowMajor, int32_t, cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80>;

bool multiply(const int8_t *a, const int8_t *b, int32_t *c, int m, int n, int k) {
  return Gemm()({{m, n, k}, {a, k}, {b, k}, {c, n}, {c, n}, {1, 0}}) == cutlass::Status::kSuccess;
}

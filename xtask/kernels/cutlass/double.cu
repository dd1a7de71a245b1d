#include <cutlass/gemm/device/gemm.h>

using Gemm = cutlass::gemm::device::Gemm<double, cutlass::layout::RowMajor, double, cutlass::layout::ColumnMajor, double,
                                         cutlass::layout::RowMajor, double, cutlass::arch::OpClassSimt, cutlass::arch::Sm80>;

bool multiply(const double *a, const double *b, double *c, int m, int n, int k) {
  return Gemm()({{m, n, k}, {a, k}, {b, k}, {c, n}, {c, n}, {1, 0}}) == cutlass::Status::kSuccess;
}

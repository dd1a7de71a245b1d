// The products of cuBLAS. All values are small whole numbers, so every order of summing gives the same.
#include <cublas_v2.h>

#include <algorithm>
#include <limits>

#include "harness.cuh"

/// Lists the status of a call, and what it leaves in `c`.
#define PRODUCT(...) \
  (check(#__VA_ARGS__, static_cast<int>(__VA_ARGS__)), check("c of " #__VA_ARGS__, take(c)))

namespace {

constexpr int kElements = 32;
constexpr auto N = CUBLAS_OP_N, T = CUBLAS_OP_T, C = CUBLAS_OP_C;

cublasHandle_t handle;

template <class Number>
Number* numbers(int step) {
  Number* values = nullptr;
  MUST(cudaMallocManaged(&values, kElements * sizeof(Number)));
  for (int i = 0; i < kElements; ++i)
    values[i] = static_cast<Number>(static_cast<float>(i * step % 7 - 3));
  return values;
}

/// The present values, which are then set anew.
template <class Number>
std::vector<float> take(Number* values) {
  MUST(cudaDeviceSynchronize());
  // The sign of a zero depends on the order of summing.
  std::vector<float> present;
  for (int i = 0; i < kElements; ++i) present.push_back(static_cast<float>(values[i]) + 0.0f);
  std::fill_n(values, kElements, static_cast<Number>(1.0f));
  return present;
}

void real() {
  float *a = numbers<float>(1), *b = numbers<float>(3), *c = numbers<float>(5);
  const float two = 2, three = 3, zero = 0;
  PRODUCT(cublasSgemm(handle, N, N, 3, 2, 4, &two, a, 5, b, 4, &three, c, 4));
  PRODUCT(cublasSgemm(handle, T, N, 3, 2, 4, &two, a, 5, b, 4, &three, c, 3));
  c[0] = std::numeric_limits<float>::quiet_NaN();
  PRODUCT(cublasSgemm(handle, N, T, 5, 2, 3, &two, a, 5, b, 2, &zero, c, 5));
  PRODUCT(cublasSgemm(handle, N, N, 3, 2, 0, &two, a, 3, b, 1, &three, c, 3));
  PRODUCT(
      cublasSgemmStridedBatched(handle, N, T, 2, 3, 2, &two, a, 2, 4, b, 3, 0, &three, c, 2, 7, 3));
  PRODUCT(cublasSgemv(handle, N, 3, 4, &two, a, 3, b, 2, &three, c, 1));
  PRODUCT(cublasSgemv(handle, T, 3, 4, &two, a, 3, b, -1, &three, c, 2));

  float** lists = nullptr;
  MUST(cudaMallocManaged(&lists, 6 * sizeof(float*)));
  std::copy_n(std::begin({a, a + 8, b + 8, b, c + 16, c}), 6, lists);
  PRODUCT(cublasSgemmBatched(handle, N, N, 2, 2, 2, &two, lists, 2, lists + 2, 2, &three, lists + 4,
                             2, 2));
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
  PRODUCT(cublasSgemm(handle, N, N, 2, 2, 2, a + 1, a, 2, b, 2, a + 5, c, 2));
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
  const float row[] = {7, 8, 9};
  PRODUCT(cublasSetVector(3, sizeof(float), row, 1, c, 2));
}

void complex() {
  double *a = numbers<double>(1), *b = numbers<double>(3), *c = numbers<double>(5);
  const auto pairs = [](double* values) { return reinterpret_cast<cuDoubleComplex*>(values); };
  const cuDoubleComplex alpha = {1, 2}, beta = {0, -1};
  PRODUCT(cublasZgemm(handle, C, T, 2, 3, 2, &alpha, pairs(a), 2, pairs(b), 3, &beta, pairs(c), 2));
  PRODUCT(cublasDgemm(handle, T, T, 2, 3, 4, &alpha.y, a, 4, b, 3, &beta.y, c, 2));
}

void mixed() {
  const __half *a = numbers<__half>(1), *b = numbers<__half>(3);
  const float two = 2, three = 3;
  {
    float* c = numbers<float>(5);
    PRODUCT(cublasGemmEx(handle, N, T, 4, 4, 4, &two, a, CUDA_R_16F, 4, b, CUDA_R_16F, 4, &three, c,
                         CUDA_R_32F, 4, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }
  __half* c = numbers<__half>(5);
  const __half one = 1.0f;
  PRODUCT(cublasHgemm(handle, N, N, 4, 2, 4, &one, a, 4, b, 4, &one, c, 4));
}

}  // namespace

void run_topic() {
  cublasCreate(&handle);
  run("real", real);
  run("complex", complex);
  run("mixed", mixed);
  cublasDestroy(handle);
}

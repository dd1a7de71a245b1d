// cuBLAS: its handles, its copies, and its products of matrices and vectors.
//
// A toolkit may lack cuBLAS's headers, so the few constants that are needed stand here.
#include <algorithm>

#include "../api/api.h"
#include "../api/streams.h"
#include "../runtime/memory.h"
#include "../runtime/products.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  // Whether factors are read from the device's memory.
  int pointer_mode = 0;
  int math_mode = 0;
  int atomics_mode = 0;
};

namespace emulator {
namespace {

using Handle = cublasContext*;
using BlasHandles = Handles<cublasContext>;

enum Status {
  kSuccess = 0,
  kNotInitialized = 1,
  kInvalidValue = 7,
  kMappingError = 11,
  kExecutionFailed = 13,
  kNotSupported = 15
};
enum Transposition { kAsItIs, kTransposed, kConjugated };

// The values of `cublasComputeType_t`, each of which has a pedantic form right behind it.
enum Computing { kHalf = 64, kDouble = 70, kInteger = 72 };

// One of the matrices of a call. In a batch it is an array of pointers, or the first of several.
struct Operand {
  const void* start;
  cudaDataType type;
  int64_t leading;
  Transposition transposition = kAsItIs;
  long long stride = 0;

  bool fits(int rows, int columns) const {
    return transposition <= kConjugated &&
           leading >= std::max(1, transposition == kAsItIs ? rows : columns);
  }

  Matrix member(int index, bool is_array) const {
    const void* own = is_array ? reinterpret_cast<const void* const*>(bytes_at(start))[index]
                               : static_cast<const char*>(start) + index * stride * bytes_of(type);
    if (transposition == kAsItIs) return {own, type, 1, leading};
    return {own, type, leading, 1, transposition == kConjugated};
  }
};

struct Factors {
  const void* alpha;
  const void* beta;
  cudaDataType type;
};

struct Batch {
  int count = 1;
  bool is_array = false;
};

template <typename Body>
Status with_handle(Handle handle, Body body) {
  if (!BlasHandles::all().has(handle)) return kNotInitialized;
  return body(*handle) == cudaSuccess ? kSuccess : kInvalidValue;
}

// `product_of` gives each product of the batch, without its factors.
Status submit_products(Handle handle, Factors factors, int count,
                       const std::function<Product(int)>& product_of) {
  if (!BlasHandles::all().has(handle)) return kNotInitialized;
  if (!factors.alpha || !factors.beta) return kInvalidValue;
  const auto read = [factors] {
    return std::pair(read_scalar(bytes_at(factors.alpha), factors.type),
                     read_scalar(bytes_at(factors.beta), factors.type));
  };
  const auto given = handle->pointer_mode == 0 ? std::optional(read()) : std::nullopt;
  const Work work = [=] {
    for (int index = 0; index < count; index++) {
      Product product = product_of(index);
      std::tie(product.alpha, product.beta) = given ? *given : read();
      if (multiply(product)) continue;
      note_fault();
      print_report("error", nullptr,
                   "a matrix of a product of cuBLAS does not lie within device memory");
      return cudaErrorIllegalAddress;
    }
    return cudaSuccess;
  };
  const auto submit_work = [&] { return submit(handle->stream, work); };
  return quietly([&] { return in_stream(handle->stream, submit_work); }) == cudaSuccess
             ? kSuccess
             : kExecutionFailed;
}

Status multiply_matrices(Handle handle, int m, int n, int k, Factors factors, Operand a, Operand b,
                         Operand c, Batch batch = {}) {
  if (std::min({m, n, k, batch.count}) < 0 || !a.fits(m, k) || !b.fits(k, n) || !c.fits(m, n))
    return kInvalidValue;
  if (bytes_of(a.type) == 0 || a.type != b.type || bytes_of(c.type) == 0) return kNotSupported;
  return submit_products(handle, factors, batch.count, [=](int index) {
    const Matrix result = c.member(index, batch.is_array);
    return Product{
        m, n, k, a.member(index, batch.is_array), b.member(index, batch.is_array), result, result};
  });
}

Status multiply_vector(Handle handle, int m, int n, Factors factors, Operand a, const void* x,
                       int x_step, void* y, int y_step) {
  if (m < 0 || n < 0 || a.leading < std::max(1, m) || x_step == 0 || y_step == 0)
    return kInvalidValue;
  if (a.transposition != kAsItIs) std::swap(m, n);
  // With a negative step, a vector starts at its end.
  const auto vector = [&](const void* start, int64_t length, int64_t step) {
    return Matrix{
        static_cast<const char*>(start) + (step < 0 ? (1 - length) * step * bytes_of(a.type) : 0),
        a.type, step, 0};
  };
  const Product product = {m,
                           1,
                           n,
                           a.member(0, false),
                           vector(x, n, x_step),
                           vector(y, m, y_step),
                           vector(y, m, y_step)};
  return submit_products(handle, factors, 1, [=](int) { return product; });
}

// Older programs name the type of the computation by a type of data.
cudaDataType type_of_factors(int computing, cudaDataType result) {
  if (computing < kHalf) return static_cast<cudaDataType>(computing);
  if (result == CUDA_C_32F || result == CUDA_C_64F) return result;
  switch (computing & ~1) {
    case kHalf: return CUDA_R_16F;
    case kDouble: return CUDA_R_64F;
    case kInteger: return CUDA_R_32I;
    default: return CUDA_R_32F;
  }
}

// Without a stream, it waits.
Status copy_matrix(int rows, int columns, size_t size, const void* from, size_t from_leading,
                   void* to, size_t to_leading, std::optional<cudaStream_t> stream) {
  if (rows < 0 || columns < 0 || size == 0) return kInvalidValue;
  const cudaError_t error = quietly([&] {
    return stream ? cudaMemcpy2DAsync(to, to_leading * size, from, from_leading * size, rows * size,
                                      columns, cudaMemcpyDefault, *stream)
                  : cudaMemcpy2D(to, to_leading * size, from, from_leading * size, rows * size,
                                 columns, cudaMemcpyDefault);
  });
  return error == cudaSuccess ? kSuccess : kMappingError;
}

Status copy_vector(int length, size_t size, const void* from, int from_step, void* to, int to_step,
                   std::optional<cudaStream_t> stream) {
  if (from_step <= 0 || to_step <= 0) return kInvalidValue;
  if (from_step == 1 && to_step == 1)
    return copy_matrix(length, 1, size, from, length, to, length, stream);
  return copy_matrix(1, length, size, from, from_step, to, to_step, stream);
}

}  // namespace

EXPORTED Status cublasCreate_v2(Handle* handle) {
  return BlasHandles::all().create(handle, {}) == cudaSuccess ? kSuccess : kInvalidValue;
}
EXPORTED Status cublasDestroy_v2(Handle handle) {
  return BlasHandles::all().destroy(handle) == cudaSuccess ? kSuccess : kNotInitialized;
}
EXPORTED Status cublasLtCreate(Handle* handle) { return cublasCreate_v2(handle); }
EXPORTED Status cublasLtDestroy(Handle handle) { return cublasDestroy_v2(handle); }

EXPORTED Status cublasGetVersion_v2(Handle, int* version) {
  return give(version, CUDART_VERSION / 1000 * 10000 + CUDART_VERSION % 1000 * 10) == cudaSuccess
             ? kSuccess
             : kInvalidValue;
}

EXPORTED Status cublasSetWorkspace_v2(Handle handle, void*, size_t) {
  return with_handle(handle, [](cublasContext&) { return cudaSuccess; });
}

#define PROPERTY(Name, field)                                                                \
  EXPORTED Status cublasSet##Name(Handle handle, decltype(cublasContext::field) value) {     \
    return with_handle(handle, [&](cublasContext& own) { return give(&own.field, value); }); \
  }                                                                                          \
  EXPORTED Status cublasGet##Name(Handle handle, decltype(cublasContext::field)* value) {    \
    return with_handle(handle, [&](cublasContext& own) { return give(value, own.field); });  \
  }

PROPERTY(Stream_v2, stream)
PROPERTY(PointerMode_v2, pointer_mode)
PROPERTY(MathMode, math_mode)
PROPERTY(AtomicsMode, atomics_mode)

EXPORTED const char* cublasGetStatusName(Status status) {
  switch (status) {
    case kSuccess: return "CUBLAS_STATUS_SUCCESS";
    case kNotInitialized: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case kInvalidValue: return "CUBLAS_STATUS_INVALID_VALUE";
    case kMappingError: return "CUBLAS_STATUS_MAPPING_ERROR";
    case kExecutionFailed: return "CUBLAS_STATUS_EXECUTION_FAILED";
    case kNotSupported: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "CUBLAS_STATUS_INTERNAL_ERROR";
  }
}

EXPORTED const char* cublasGetStatusString(Status status) { return cublasGetStatusName(status); }

#define COPIES(Direction)                                                                          \
  EXPORTED Status cublas##Direction##Vector(int length, int size, const void* from, int from_step, \
                                            void* to, int to_step) {                               \
    return copy_vector(length, size, from, from_step, to, to_step, std::nullopt);                  \
  }                                                                                                \
  EXPORTED Status cublas##Direction##VectorAsync(int length, int size, const void* from,           \
                                                 int from_step, void* to, int to_step,             \
                                                 cudaStream_t stream) {                            \
    return copy_vector(length, size, from, from_step, to, to_step, stream);                        \
  }                                                                                                \
  EXPORTED Status cublas##Direction##Matrix(int rows, int columns, int size, const void* from,     \
                                            int from_leading, void* to, int to_leading) {          \
    return copy_matrix(rows, columns, size, from, from_leading, to, to_leading, std::nullopt);     \
  }                                                                                                \
  EXPORTED Status cublas##Direction##MatrixAsync(int rows, int columns, int size,                  \
                                                 const void* from, int from_leading, void* to,     \
                                                 int to_leading, cudaStream_t stream) {            \
    return copy_matrix(rows, columns, size, from, from_leading, to, to_leading, stream);           \
  }

COPIES(Set)
COPIES(Get)

// The names of the parameters are those of BLAS.
#define PRODUCTS(Letter, gemm, type)                                                               \
  EXPORTED Status cublas##Letter##gemm(Handle handle, Transposition of_a, Transposition of_b,      \
                                       int m, int n, int k, const void* alpha, const void* a,      \
                                       int lda, const void* b, int ldb, const void* beta, void* c, \
                                       int ldc) {                                                  \
    return multiply_matrices(handle, m, n, k, {alpha, beta, type}, {a, type, lda, of_a},           \
                             {b, type, ldb, of_b}, {c, type, ldc});                                \
  }                                                                                                \
  EXPORTED Status cublas##Letter##gemmBatched(                                                     \
      Handle handle, Transposition of_a, Transposition of_b, int m, int n, int k,                  \
      const void* alpha, const void* a, int lda, const void* b, int ldb, const void* beta,         \
      void* c, int ldc, int count) {                                                               \
    return multiply_matrices(handle, m, n, k, {alpha, beta, type}, {a, type, lda, of_a},           \
                             {b, type, ldb, of_b}, {c, type, ldc}, {count, true});                 \
  }                                                                                                \
  EXPORTED Status cublas##Letter##gemmStridedBatched(                                              \
      Handle handle, Transposition of_a, Transposition of_b, int m, int n, int k,                  \
      const void* alpha, const void* a, int lda, long long a_stride, const void* b, int ldb,       \
      long long b_stride, const void* beta, void* c, int ldc, long long c_stride, int count) {     \
    return multiply_matrices(handle, m, n, k, {alpha, beta, type}, {a, type, lda, of_a, a_stride}, \
                             {b, type, ldb, of_b, b_stride}, {c, type, ldc, kAsItIs, c_stride},    \
                             {count});                                                             \
  }

#define WITH_VECTORS(Letter, type)                                                                \
  PRODUCTS(Letter, gemm_v2, type)                                                                 \
  EXPORTED Status cublas##Letter##gemv_v2(                                                        \
      Handle handle, Transposition of_a, int m, int n, const void* alpha, const void* a, int lda, \
      const void* x, int incx, const void* beta, void* y, int incy) {                             \
    return multiply_vector(handle, m, n, {alpha, beta, type}, {a, type, lda, of_a}, x, incx, y,   \
                           incy);                                                                 \
  }

PRODUCTS(H, gemm, CUDA_R_16F)
WITH_VECTORS(S, CUDA_R_32F)
WITH_VECTORS(D, CUDA_R_64F)
WITH_VECTORS(C, CUDA_C_32F)
WITH_VECTORS(Z, CUDA_C_64F)

EXPORTED Status cublasGemmEx(Handle handle, Transposition of_a, Transposition of_b, int m, int n,
                             int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                             const void* b, cudaDataType b_type, int ldb, const void* beta, void* c,
                             cudaDataType c_type, int ldc, int computing) {
  return multiply_matrices(handle, m, n, k, {alpha, beta, type_of_factors(computing, c_type)},
                           {a, a_type, lda, of_a}, {b, b_type, ldb, of_b}, {c, c_type, ldc});
}

EXPORTED Status cublasSgemmEx(Handle handle, Transposition of_a, Transposition of_b, int m, int n,
                              int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
                              const void* b, cudaDataType b_type, int ldb, const void* beta,
                              void* c, cudaDataType c_type, int ldc) {
  return cublasGemmEx(handle, of_a, of_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
                      c_type, ldc, CUDA_R_32F);
}

EXPORTED Status cublasGemmBatchedEx(Handle handle, Transposition of_a, Transposition of_b, int m,
                                    int n, int k, const void* alpha, const void* a,
                                    cudaDataType a_type, int lda, const void* b,
                                    cudaDataType b_type, int ldb, const void* beta, void* c,
                                    cudaDataType c_type, int ldc, int count, int computing) {
  return multiply_matrices(handle, m, n, k, {alpha, beta, type_of_factors(computing, c_type)},
                           {a, a_type, lda, of_a}, {b, b_type, ldb, of_b}, {c, c_type, ldc},
                           {count, true});
}

EXPORTED Status cublasGemmStridedBatchedEx(Handle handle, Transposition of_a, Transposition of_b,
                                           int m, int n, int k, const void* alpha, const void* a,
                                           cudaDataType a_type, int lda, long long a_stride,
                                           const void* b, cudaDataType b_type, int ldb,
                                           long long b_stride, const void* beta, void* c,
                                           cudaDataType c_type, int ldc, long long c_stride,
                                           int count, int computing) {
  return multiply_matrices(handle, m, n, k, {alpha, beta, type_of_factors(computing, c_type)},
                           {a, a_type, lda, of_a, a_stride}, {b, b_type, ldb, of_b, b_stride},
                           {c, c_type, ldc, kAsItIs, c_stride}, {count});
}

}  // namespace emulator

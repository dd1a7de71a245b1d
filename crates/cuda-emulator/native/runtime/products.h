// The matrix products of cuBLAS, as plain loops.
#pragma once

#include <library_types.h>

#include <cstdint>

namespace emulator {

// A matrix in device memory, as a product sees it.
struct Matrix {
  const void* start;
  cudaDataType type;
  // How many elements lie between neighbouring rows, and between neighbouring columns.
  int64_t row_step, column_step;
  bool is_conjugated = false;
};

struct Scalar {
  double real = 0, imaginary = 0;
};

// `result = alpha * left * right + beta * addend`. The sums are made in double precision.
struct Product {
  int64_t rows, columns, depth;
  Matrix left, right, addend, result;
  Scalar alpha, beta;
};

// It is 0 for a type that is not emulated.
unsigned bytes_of(cudaDataType type);

Scalar read_scalar(const char* bytes, cudaDataType type);

// It is false if a matrix does not lie in memory that the device can reach.
bool multiply(const Product& product);

}  // namespace emulator

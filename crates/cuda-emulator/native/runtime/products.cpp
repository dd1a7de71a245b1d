#include "products.h"

#include <cmath>
#include <cstring>
#include <vector>

#include "instructions/formats.h"
#include "memory.h"
#include "races/shadow.h"

namespace emulator {
namespace {

// The type of a number, or of each half of a complex one.
Type part_of(cudaDataType type) {
  switch (type) {
    case CUDA_R_16F: return Type::f16;
    case CUDA_R_16BF: return Type::bf16;
    case CUDA_R_32F:
    case CUDA_C_32F: return Type::f32;
    case CUDA_R_64F:
    case CUDA_C_64F: return Type::f64;
    case CUDA_R_8I: return Type::s8;
    case CUDA_R_32I: return Type::s32;
    default: return Type::none;
  }
}

bool is_complex(cudaDataType type) { return type == CUDA_C_32F || type == CUDA_C_64F; }

const char* element_at(const Matrix& matrix, int64_t row, int64_t column) {
  return static_cast<const char*>(matrix.start) +
         (row * matrix.row_step + column * matrix.column_step) * bytes_of(matrix.type);
}

bool is_reachable(const Matrix& matrix, int64_t rows, int64_t columns) {
  if (rows == 0 || columns == 0) return true;
  const std::optional<Region> region = find_region(matrix.start);
  return region && region->holds(element_at(matrix, rows - 1, columns - 1), bytes_of(matrix.type));
}

// The real parts of a matrix column by column, and then the imaginary ones if it has any.
std::vector<double> gather(const Matrix& matrix, int64_t rows, int64_t columns,
                           const WatchedWork& watched) {
  std::vector<double> values(rows * columns * (is_complex(matrix.type) ? 2 : 1));
  const ptrdiff_t to_bytes = bytes_at(matrix.start) - static_cast<const char*>(matrix.start);
  for (int64_t index = 0; index < rows * columns; index++) {
    const char* address = element_at(matrix, index % rows, index / rows);
    watched.read(address, bytes_of(matrix.type));
    const Scalar value = read_scalar(address + to_bytes, matrix.type);
    values[index] = value.real;
    if (is_complex(matrix.type))
      values[rows * columns + index] = matrix.is_conjugated ? -value.imaginary : value.imaginary;
  }
  return values;
}

void write_scalar(char* bytes, cudaDataType type, Scalar value) {
  const Type part = part_of(type);
  const unsigned size = bits_of(part) / 8;
  for (const double number : {value.real, value.imaginary}) {
    const uint64_t word = is_floating(part) ? encode(number, part) : std::llrint(number);
    std::memcpy(bytes, &word, size);
    if (!is_complex(type)) return;
    bytes += size;
  }
}

// Adds the product of a matrix and one column to `sums`.
[[gnu::target("avx2,fma")]] void add_product(double* sums, const double* matrix,
                                             const double* column, int64_t rows, int64_t depth,
                                             double sign) {
  using Four [[gnu::vector_size(32), gnu::aligned(8)]] = double;
  for (int64_t inner = 0; inner < depth; inner++, matrix += rows) {
    const double factor = sign * column[inner];
    int64_t row = 0;
    for (; row + 4 <= rows; row += 4)
      *reinterpret_cast<Four*>(sums + row) += *reinterpret_cast<const Four*>(matrix + row) * factor;
    for (; row < rows; row++) sums[row] += matrix[row] * factor;
  }
}

Scalar times(Scalar one, Scalar other, bool are_complex) {
  if (!are_complex) return {one.real * other.real};
  return {one.real * other.real - one.imaginary * other.imaginary,
          one.real * other.imaginary + one.imaginary * other.real};
}

bool is_zero(Scalar value) { return value.real == 0 && value.imaginary == 0; }

}  // namespace

unsigned bytes_of(cudaDataType type) {
  return bits_of(part_of(type)) / 8 * (is_complex(type) ? 2 : 1);
}

Scalar read_scalar(const char* bytes, cudaDataType type) {
  const Type part = part_of(type);
  const auto read = [&](unsigned index) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + index * bits_of(part) / 8, bits_of(part) / 8);
    return is_floating(part) ? decode(word, part)
                             : static_cast<double>(static_cast<int64_t>(integer(word, part)));
  };
  return {read(0), is_complex(type) ? read(1) : 0};
}

// As in BLAS, what is multiplied by a factor of zero is not read.
bool multiply(const Product& product) {
  const auto& [rows, columns, given_depth, left, right, addend, result, alpha, beta] = product;
  const int64_t depth = is_zero(alpha) ? 0 : given_depth,
                added_columns = is_zero(beta) ? 0 : columns;
  if (!is_reachable(left, rows, depth) || !is_reachable(right, depth, columns) ||
      !is_reachable(addend, rows, added_columns) || !is_reachable(result, rows, columns)) {
    return false;
  }
  const WatchedWork watched("a product of cuBLAS");
  const std::vector<double> a = gather(left, rows, depth, watched),
                            b = gather(right, depth, columns, watched),
                            c = gather(addend, rows, added_columns, watched);
  const bool are_complex = is_complex(result.type);
  for (int64_t column = 0; column < columns; column++) {
    std::vector<double> sums(2 * rows);
    const double* factors = b.data() + column * depth;
    add_product(sums.data(), a.data(), factors, rows, depth, 1);
    if (are_complex) {
      add_product(sums.data(), a.data() + rows * depth, factors + depth * columns, rows, depth, -1);
      add_product(sums.data() + rows, a.data() + rows * depth, factors, rows, depth, 1);
      add_product(sums.data() + rows, a.data(), factors + depth * columns, rows, depth, 1);
    }
    for (int64_t row = 0, index = column * rows; row < rows; row++, index++) {
      const Scalar own = times(alpha, {sums[row], sums[rows + row]}, are_complex);
      const Scalar old =
          c.empty()
              ? Scalar{}
              : times(beta, {c[index], are_complex ? c[rows * columns + index] : 0}, are_complex);
      const char* address = element_at(result, row, column);
      watched.write(address, bytes_of(result.type));
      write_scalar(bytes_at(address), result.type,
                   {own.real + old.real, own.imaginary + old.imaginary});
    }
  }
  return true;
}

}  // namespace emulator

// The tensor cores, through wmma and through PTX. All inputs are small whole numbers, so products
// and sums are exact in any order.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "harness.cuh"

namespace wmma = nvcuda::wmma;
using Tf32 = wmma::precision::tf32;

template <class T>
using Stored = std::conditional_t<std::is_same_v<T, Tf32>, float, T>;

/// Every matrix lies in an array that is wider than it.
constexpr int stride = 48, array_size = 32 * stride;

/// Computes A * B + C. C has A's layout, and the result has B's.
template <int m, int n, int k, class In, class Out, class LayoutA, class LayoutB>
__global__ void multiply(const Stored<In>* a, const Stored<In>* b, const Out* c, Out* d) {
  constexpr bool a_by_rows = std::is_same_v<LayoutA, wmma::row_major>;
  constexpr bool b_by_rows = std::is_same_v<LayoutB, wmma::row_major>;
  wmma::fragment<wmma::matrix_a, m, n, k, In, LayoutA> left;
  wmma::fragment<wmma::matrix_b, m, n, k, In, LayoutB> right;
  wmma::fragment<wmma::accumulator, m, n, k, Out> sum;
  wmma::load_matrix_sync(left, a, stride);
  wmma::load_matrix_sync(right, b, stride);
  wmma::load_matrix_sync(sum, c, stride, a_by_rows ? wmma::mem_row_major : wmma::mem_col_major);
  wmma::mma_sync(sum, left, right, sum);
  wmma::store_matrix_sync(d, sum, b_by_rows ? n : m,
                          b_by_rows ? wmma::mem_row_major : wmma::mem_col_major);
}

/// Lists whole numbers as 16-bit integers, which keeps the record short.
template <class T>
void check_whole(const std::string& name, const std::vector<T>& values) {
  const short not_whole = -0x8000;
  std::vector<short> numbers;
  for (T value : values) {
    const double exact = float(value);
    numbers.push_back(std::abs(exact) < 0x8000 && exact == short(exact) ? short(exact) : not_whole);
  }
  check(name, numbers);
}

template <int m, int n, int k, class In, class Out>
void layouts() {
  using Row = wmma::row_major;
  using Column = wmma::col_major;
  Random random;
  // Unsigned bytes lie around 128, where it shows if they are read as signed.
  const int least_a = std::is_unsigned_v<In> ? 122 : -4, least_b = std::is_unsigned_v<In> ? 0 : -4;
  const Buffer<Stored<In>> a(random.between<Stored<In>>(least_a, least_a + 11, array_size));
  const Buffer<Stored<In>> b(random.between<Stored<In>>(least_b, 7, array_size));
  const Buffer<Out> c(random.between<Out>(-9, 99, array_size)), d(m * n);
  const auto with = [&](const char* name, auto kernel) {
    kernel<<<1, 32>>>(a.data, b.data, c.data, d.data);
    check_whole(name, d.read());
  };
  with("row, row", multiply<m, n, k, In, Out, Row, Row>);
  with("row, column", multiply<m, n, k, In, Out, Row, Column>);
  with("column, row", multiply<m, n, k, In, Out, Column, Row>);
  with("column, column", multiply<m, n, k, In, Out, Column, Column>);
}

template <class In, class Out>
void run_shapes(const std::string& types) {
  run("wmma 16x16x16 " + types, layouts<16, 16, 16, In, Out>);
  run("wmma 32x8x16 " + types, layouts<32, 8, 16, In, Out>);
  run("wmma 8x32x16 " + types, layouts<8, 32, 16, In, Out>);
}

/// Two warps each accumulate a tile from shared memory, and then scale its elements.
__global__ void tiled(const __half* source, float* out) {
  __shared__ __align__(32) __half shared[32 * 32];
  __shared__ __align__(32) float results[32 * 16];
  for (int i = threadIdx.x; i < 32 * 32; i += blockDim.x) shared[i] = source[i];
  __syncthreads();
  const int warp = threadIdx.x / 32;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 5.0f);
  for (int k = 0; k < 32; k += 16) {
    wmma::load_matrix_sync(left, shared + warp * 16 * 32 + k, 32);
    wmma::load_matrix_sync(right, shared + k, 32);
    for (int i = 0; i < left.num_elements; ++i) left.x[i] += __half(1);
    wmma::mma_sync(sum, left, right, sum);
  }
  for (int i = 0; i < sum.num_elements; ++i) sum.x[i] *= 2;
  wmma::store_matrix_sync(results + warp * 16 * 16, sum, 16, wmma::mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < 32 * 16; i += blockDim.x) out[i] = results[i];
}

void from_shared_memory() {
  const Buffer<__half> source(Random().between<__half>(-3, 5, 32 * 32));
  const Buffer<float> out(32 * 16);
  tiled<<<1, 64>>>(source.data, out.data);
  check_whole("two warps", out.read());
}

__global__ void tf32_rounding(Sheet sheet) { CASE(wmma::__float_to_tf32(sheet.inputs<float>().a)); }

/// A lane's registers for the operands A and B of mma.
struct Operands {
  unsigned a[4], b[2];
};

/// Fills the registers with numbers from -3 to 4 of type T.
template <class T>
__device__ Operands small_numbers(u64 seed) {
  T numbers[sizeof(Operands) / sizeof(T)];
  for (T& number : numbers) {
    number = T(float(int(seed % 8) - 3));
    seed /= 8;
  }
  Operands operands;
  memcpy(&operands, numbers, sizeof operands);
  return operands;
}

/// Accumulates into d, which is %0 to %3, from A in %4 to %7 and B in %8 and %9. Lists the first
/// `count` registers of d.
#define MMA(Type, constraint, count, in, name, registers)                                 \
  if (sheet.wants(name)) {                                                                \
    Type d[4] = {start[0], start[1], start[2], start[3]};                                 \
    asm volatile("mma.sync.aligned." name " " registers ";"                               \
                 : constraint(d[0]), constraint(d[1]), constraint(d[2]), constraint(d[3]) \
                 : "r"(in.a[0]), "r"(in.a[1]), "r"(in.a[2]), "r"(in.a[3]), "r"(in.b[0]),  \
                   "r"(in.b[1]));                                                         \
    for (int i = 0; i < count; ++i) sheet.put(name, d[i]);                                \
  }
#define D2 "{%0, %1}"
#define D4 "{%0, %1, %2, %3}"
#define SHORT_K(d) d ", {%4, %5}, {%8}, " d
#define LONG_K(d) d ", {%4, %5, %6, %7}, {%8, %9}, " d

__global__ void mma_to_single(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<u64>();
  const Operands halves = small_numbers<__half>(a), singles = small_numbers<float>(a);
  const Operands bfloats = small_numbers<__nv_bfloat16>(a);
  const float start[] = {float(b % 50), float(b % 51), float(c % 50), float(c % 51)};
  MMA(float, "+f", 4, halves, "m16n8k8.row.col.f32.f16.f16.f32", SHORT_K(D4))
  MMA(float, "+f", 4, halves, "m16n8k16.row.col.f32.f16.f16.f32", LONG_K(D4))
  MMA(float, "+f", 4, bfloats, "m16n8k8.row.col.f32.bf16.bf16.f32", SHORT_K(D4))
  MMA(float, "+f", 4, bfloats, "m16n8k16.row.col.f32.bf16.bf16.f32", LONG_K(D4))
  MMA(float, "+f", 4, singles, "m16n8k4.row.col.f32.tf32.tf32.f32", SHORT_K(D4))
  MMA(float, "+f", 4, singles, "m16n8k8.row.col.f32.tf32.tf32.f32", LONG_K(D4))
}

__global__ void mma_to_half(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<u64>();
  const Operands halves = small_numbers<__half>(a), addends = small_numbers<__half>(b);
  const unsigned* start = addends.a;
  MMA(unsigned, "+r", 2, halves, "m16n8k8.row.col.f16.f16.f16.f16", SHORT_K(D2))
  MMA(unsigned, "+r", 2, halves, "m16n8k16.row.col.f16.f16.f16.f16", LONG_K(D2))
}

__global__ void mma_to_integer(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<u64>();
  const Operands any{{unsigned(a), unsigned(a >> 32), unsigned(b), unsigned(b >> 32)},
                     {unsigned(c), unsigned(c >> 32)}};
  // Two of the sums start so near the limits that they overflow.
  const int start[] = {int(a % 100), 0x7fffff00, -int(b % 100), -0x7fffff00};
  MMA(int, "+r", 2, any, "m8n8k16.row.col.s32.s8.s8.s32", D2 ", {%4}, {%8}, " D2)
  MMA(int, "+r", 4, any, "m16n8k16.row.col.s32.s8.s8.s32", SHORT_K(D4))
  MMA(int, "+r", 4, any, "m16n8k32.row.col.s32.s8.s8.s32", LONG_K(D4))
  MMA(int, "+r", 4, any, "m16n8k32.row.col.s32.u8.s8.s32", LONG_K(D4))
  MMA(int, "+r", 4, any, "m16n8k32.row.col.satfinite.s32.u8.u8.s32", LONG_K(D4))
  MMA(int, "+r", 4, any, "m16n8k32.row.col.s32.s4.u4.s32", SHORT_K(D4))
  MMA(int, "+r", 4, any, "m16n8k64.row.col.s32.s4.s4.s32", LONG_K(D4))
}

__device__ double2 mma_m8n8k4(double a, double b, double2 sum) {
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+d"(sum.x), "+d"(sum.y)
               : "d"(a), "d"(b));
  return sum;
}

__global__ void mma_to_double(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs<short>();
  CASE(mma_m8n8k4(a, b, make_double2(c, 0.5)).x);
  CASE(mma_m8n8k4(a, b, make_double2(c, 0.5)).y);
}

/// Each lane gives the address of one row, which is %4.
#define LDMATRIX(count, name, registers)                                          \
  if (sheet.wants("ldmatrix." name)) {                                            \
    unsigned d[4] = {};                                                           \
    asm volatile("ldmatrix.sync.aligned." name ".shared.b16 " registers ", [%4];" \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                 \
                 : "r"(row)                                                       \
                 : "memory");                                                     \
    for (int i = 0; i < count; ++i) sheet.put("ldmatrix." name, d[i]);            \
  }

__device__ unsigned movmatrix(unsigned value) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(value));
  return value;
}

__global__ void loads(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  __shared__ uint4 rows[32];
  rows[threadIdx.x] = make_uint4(a, b, c, ~a);
  __syncwarp();
  const unsigned row = __cvta_generic_to_shared(rows + threadIdx.x * 5 % 32);
  LDMATRIX(1, "m8n8.x1", "{%0}")
  LDMATRIX(2, "m8n8.x2", D2)
  LDMATRIX(4, "m8n8.x4", D4)
  LDMATRIX(1, "m8n8.x1.trans", "{%0}")
  LDMATRIX(2, "m8n8.x2.trans", D2)
  LDMATRIX(4, "m8n8.x4.trans", D4)
  CASE(movmatrix(a));
}

void run_topic() {
  run_shapes<__half, __half>("half to half");
  run_shapes<__half, float>("half to float");
  run_shapes<__nv_bfloat16, float>("bfloat16");
  run_shapes<signed char, int>("signed char");
  run_shapes<unsigned char, int>("unsigned char");
  run("wmma 16x16x8 tf32", layouts<16, 16, 8, Tf32, float>);
  run("wmma 8x8x4 double", layouts<8, 8, 4, double, double>);
  run("wmma from shared memory", from_shared_memory);
  run("wmma rounding", tf32_rounding, each_of<float>({0x1.002p0, 0x1.006p0, -0x1.002p0}, 13));
  run("mma to single", mma_to_single, random_rows<u64>(32));
  run("mma to half", mma_to_half, random_rows<u64>(32));
  run("mma to integer", mma_to_integer, random_rows<u64>(32));
  run("mma to double", mma_to_double, random_rows<short>(32));
  run("loads", loads, random_rows(32));
}

// Launches, barriers, the memory spaces, and the features of C++ that kernels use.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "harness.cuh"
#include "launches/other_source.cuh"

// Shapes and barriers

__device__ unsigned digits(uint3 index) { return index.z << 8 | index.y << 4 | index.x; }

__global__ void indices(Sheet sheet) {
  CASE(digits(threadIdx));
  CASE(digits(blockIdx));
  CASE(digits(blockDim));
  CASE(digits(gridDim));
  CASE(int(warpSize));
}

__device__ unsigned tree_sum(unsigned value) {
  __shared__ unsigned sums[1024];
  sums[threadIdx.x] = value;
  for (unsigned distance = 512; distance; distance /= 2) {
    __syncthreads();
    if (threadIdx.x < distance && threadIdx.x + distance < blockDim.x)
      sums[threadIdx.x] += sums[threadIdx.x + distance];
  }
  __syncthreads();
  return sums[0];
}

__device__ unsigned rounds_until_all_are_zero(unsigned value) {
  unsigned rounds = 0;
  for (; __syncthreads_or(value); value /= 2) ++rounds;
  return rounds;
}

__global__ void barriers(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  CASE(__syncthreads_count(a % 3));
  CASE(__syncthreads_count(0));
  CASE(__syncthreads_and(a | 2) != 0);
  CASE(__syncthreads_and(threadIdx.x != 17) != 0);
  CASE(__syncthreads_or(threadIdx.x == 17) != 0);
  CASE(__syncthreads_or(0) != 0);
  CASE(blockIdx.x % 2 ? __syncthreads_count(1) : 0);
  CASE(tree_sum(a));
  CASE(rounds_until_all_are_zero(a >> (20 + blockIdx.x)));
}

/// A barrier does not wait for threads that have returned.
__global__ void barrier_after_returns(Sheet sheet) {
  if (threadIdx.x >= 40) return;
  __shared__ unsigned values[40];
  values[threadIdx.x] = sheet.inputs().a;
  __syncthreads();
  CASE(values[39 - threadIdx.x]);
}

// Memory spaces

__device__ int device_values[4] = {1, 2, 3, 4};
__device__ int* device_pointer = device_values + 2;
__constant__ float constant_values[4] = {0.5f, 1.5f};
__managed__ int managed_value = 40;
__shared__ int shared_at_file_scope[64];

__device__ unsigned spaces_of(const void* pointer) {
  return __isGlobal(pointer) << 12 | __isShared(pointer) << 8 | __isConstant(pointer) << 4 |
         __isLocal(pointer);
}

__device__ __noinline__ int read_through(const int* pointer) { return *pointer; }

/// Each instance of the template has an array of its own.
template <int instance>
__device__ int* shared_array() {
  __shared__ int values[64];
  return values;
}

__global__ void spaces(Sheet sheet) {
  const auto [a, b, c] = sheet.inputs();
  extern __shared__ __align__(16) int dynamic[];
  extern __shared__ unsigned char dynamic_bytes[];
  __shared__ __align__(128) char aligned[3];
  const unsigned own = threadIdx.x, other = 63 - own;
  int local[8];
  for (int i = 0; i < 8; ++i) local[i] = a % 1000 * i;
  dynamic[own] = a % 1000;
  shared_at_file_scope[own] = b % 1000;
  shared_array<0>()[own] = blockIdx.x;
  shared_array<1>()[own] = own;
  __syncthreads();
  const int* anywhere[] = {local + 1, dynamic + other, device_values + 3};
  CASE(local[b % 8]);
  CASE(dynamic[other]);
  CASE(dynamic_bytes[4 * other]);
  CASE(shared_at_file_scope[other]);
  CASE(shared_array<0>()[other]);
  CASE(shared_array<1>()[other]);
  CASE(size_t(aligned) % 128);
  CASE(size_t(dynamic) % 16);
  CASE(*device_pointer);
  CASE(constant_values[a % 4]);
  CASE(read_through(anywhere[c % 3]));
  CASE(spaces_of(anywhere[c % 3]));
  CASE(spaces_of(constant_values));
  CASE(*static_cast<int*>(__cvta_shared_to_generic(__cvta_generic_to_shared(dynamic + other))));
}

template <class T>
__global__ void cache_hints(Sheet sheet, T* memory) {
  const auto [a, b, c] = sheet.inputs<T>();
  T* cell = memory + threadIdx.x;
  const T* read_only = cell + blockDim.x;
  CASE(__ldg(read_only));
  CASE(__stwb(cell, a), __ldca(cell));
  CASE(__stcg(cell, b), __ldcg(cell));
  CASE(__stcs(cell, c), __ldcs(cell));
  CASE(__stwt(cell, a), __ldcv(cell));
  CASE(__stwb(cell, b), __ldlu(cell));
}

template <class T>
void run_hinted(const std::string& type) {
  const Buffer<char> memory(Random().between<char>(0, 100, 16 * sizeof(T)));
  T* cells = reinterpret_cast<T*>(memory.data);
  run("cache hints for " + type, cache_hints<T>, random_rows<u64>(8), cells);
}

__global__ void use_variables() {
  static int calls = 0;
  device_values[0] += int(constant_values[3]) + 1000 * ++calls;
  managed_value += device_values[1];
}

void variables() {
  const float factor = 30;
  std::vector<int> values(4);
  MUST(cudaMemcpyToSymbol(constant_values, &factor, sizeof factor, 3 * sizeof factor));
  CHECK(int(managed_value));
  managed_value += 1;
  for (int i = 0; i < 2; ++i) use_variables<<<1, 1>>>();
  MUST(cudaDeviceSynchronize());
  MUST(cudaMemcpyFromSymbol(values.data(), device_values, sizeof device_values));
  CHECK(values);
  CHECK(int(managed_value));
}

// Parameters

struct Mixed {
  char letter;
  double real;
  short numbers[3];
  bool flag;
};
struct Empty {};
struct Large {
  int values[900];
};
enum class Colour : unsigned char { red, green = 200 };

__global__ void scalars(double* out, bool flag, signed char byte, double real, unsigned short small,
                        Empty, float single, Colour colour, i64 large, float4 vector) {
  for (double value : {double(flag), double(byte), real, double(small), double(single),
                       double(int(colour)), double(large), double(vector.w)})
    *out++ = value;
}

/// Each thread changes its own copy of the parameter.
__global__ void by_value(double* out, char offset, Mixed mixed) {
  mixed.numbers[threadIdx.x % 3] += threadIdx.x;
  out[threadIdx.x] = offset + mixed.letter + mixed.real + mixed.numbers[1] + mixed.flag;
}

__global__ void large_parameter(double* out, const __grid_constant__ Large large) {
  out[threadIdx.x] = read_through(large.values + 128 * threadIdx.x);
}

template <int factor, class... Terms>
__global__ void variadic(double* out, Terms... terms) {
  out[threadIdx.x] = factor * (threadIdx.x + ... + terms);
}

struct Affine {
  int factor, offset;
  __host__ __device__ int operator()(int value) const { return factor * value + offset; }
};

template <class Function>
__global__ void __launch_bounds__(64, 2) apply(double* out, Function function, int start = 3) {
  out[threadIdx.x] = function(start + threadIdx.x);
}

#define LAUNCH(...) check(#__VA_ARGS__, ((__VA_ARGS__), results.read()))

void parameters() {
  const Buffer<double> results(8);
  double* out = results.data;
  Large large;
  for (int i = 0; i < 900; ++i) large.values[i] = 3 * i;
  const auto pointer = variadic<2, int>;
  const float4 vector{1, 2, 3, 4};
  LAUNCH(scalars<<<1, 1>>>(out, true, -5, 0.1, 65535, {}, 2.5f, Colour::green, -1, vector));
  LAUNCH(by_value<<<1, 8>>>(out, 3, Mixed{'a', 0.25, {10, -20, 30}, true}));
  LAUNCH(large_parameter<<<1, 8>>>(out, large));
  LAUNCH(variadic<3><<<1, 8>>>(out, 'a', 0.5, 7ll));
  LAUNCH(apply<<<1, 8>>>(out, Affine{5, -1}));
  LAUNCH(pointer<<<1, 8>>>(out, 9));
  const int captured = large.values[5];
  apply<<<1, 8>>>(out, [=] __device__(int value) { return value * captured; });
  check("device lambda", results.read());
  apply<<<1, 8>>>(out, [=] __host__ __device__(int value) { return value - captured; }, 0);
  check("host and device lambda", results.read());
}

// C++ in kernels

__device__ int twice(int value) { return 2 * value; }
__device__ int square(int value) { return value * value; }
using Function = int (*)(int);
__device__ Function functions[] = {twice, square, other_scale};

__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual int area() const = 0;
};
struct Square : Shape {
  __device__ explicit Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
  int side;
};
struct Strip : Square {
  using Square::Square;
  __device__ int area() const override { return side; }
};

__device__ int area_on_the_heap(bool is_strip, int side) {
  const Shape* shape = is_strip ? new Strip(side) : new Square(side);
  const int area = shape->area();
  delete shape;
  return area;
}

__device__ int sum_on_the_heap(int count) {
  int* first = static_cast<int*>(malloc(count * sizeof(int)));
  int* second = new int[count];
  memset(first, 1, count * sizeof(int));
  memcpy(second, first, count * sizeof(int));
  int sum = size_t(first) % 16;
  for (int i = 0; i < count; ++i) sum += second[i] % 1000;
  free(first);
  delete[] second;
  return sum;
}

__device__ int with_lambdas(int value) {
  int total = 0;
  auto add = [&](auto term) { total += int(term) * value; };
  add(2);
  add(3.5f);
  return total;
}

__global__ void language(Sheet sheet, Function from_host) {
  const auto [a, b, c] = sheet.inputs();
  const int small = a % 12;
  CASE(functions[b % 3](small));
  CASE(from_host(small));
  CASE(fibonacci(small));
  CASE(area_on_the_heap(b % 2, small));
  CASE(sum_on_the_heap(small + 1));
  CASE(malloc(size_t(1) << (40 + small)) == nullptr);
  CASE(with_lambdas(small));
  CASE("constant text"[small]);
}

// Separable code

static __device__ int private_value = 1000;
__device__ int first_offset(int value) { return value + private_value; }

__global__ void across_sources(Sheet sheet) {
  const int value = sheet.inputs().a % 100;
  CASE(other_scale(value));
  CASE(other_reverse(value));
  CASE(other_table[value % 4]);
}

void kernel_of_other_source() {
  const Buffer<int> results(8);
  int counter = 0;
  LAUNCH(other_kernel<<<1, 8>>>(results.data));
  MUST(cudaMemcpyFromSymbol(&counter, other_counter, sizeof counter));
  CHECK(counter);
}

// printf

__global__ void print(int which, int whole, double real, int* returned) {
  switch (which) {
    case 0: *returned = printf("no arguments, 100%%\n"); break;
    case 1: *returned = printf("%d %i %u %x %X %o", whole, whole, whole, whole, whole, 8); break;
    case 2: *returned = printf("%6d|%-6d|%06d|%+d|% d|%.4d", whole, whole, whole, 1, 1, 1); break;
    case 3: *returned = printf("%hd %ld %lld %llu %#llx", short(whole), long(whole),
                               i64(whole) * (1ll << 33), u64(whole), u64(whole));
      break;
    case 4: *returned = printf("%f %.2f %10.3e %E %g %G %a", real, float(real), real, real, real,
                               real * 1e-10, real);
      break;
    case 5: *returned = printf("%f %f %g", real / (whole + 42), -real / (whole + 42), -0.0); break;
    case 6: *returned = printf("%c %s [%8s] [%-8s] %.2s", 'x', "text", "ab", "ab", "abcd"); break;
    case 7: *returned = printf("%c %f %d %lld %d", 'a', real, whole, i64(whole), true); break;
    case 8: *returned = printf("%p", reinterpret_cast<void*>(0x1234)); break;
  }
}

/// The barrier puts the threads' lines in order.
__global__ void print_in_turn() {
  for (unsigned turn = 0; turn < blockDim.x; turn += 24) {
    if (threadIdx.x == turn) printf("thread %u\n", threadIdx.x);
    __syncthreads();
  }
}

template <class Action>
std::string output_of(Action launch) {
  FILE* file = tmpfile();
  assert(file);
  fflush(stdout);
  const int original = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  launch();
  const cudaError_t status = cudaDeviceSynchronize();
  fflush(stdout);
  dup2(original, STDOUT_FILENO);
  close(original);
  MUST(status);
  rewind(file);
  std::string text(4096, 0);
  text.resize(fread(text.data(), 1, text.size(), file));
  fclose(file);
  return text;
}

void printing() {
  const Buffer<int> returned(9);
  for (int which = 0; which < 9; ++which) {
    const auto launch = [&] { print<<<1, 1>>>(which, -42, 1234.5625, returned.data + which); };
    check("format", output_of(launch));
  }
  check("returned values", returned.read());
  check("in turn", output_of([] { print_in_turn<<<1, 96>>>(); }));
}

void run_topic() {
  run("one thread", indices, {1, 1});
  run("three dimensions", indices, {dim3(2, 3, 2), dim3(3, 2, 4)});
  run("barriers of one thread", barriers, {2, 1});
  run("barriers of 75 threads", barriers, {3, 75});
  run("barriers of 1024 threads", barriers, {2, 1024});
  run("barrier after returns", barrier_after_returns, {2, 96});
  run("spaces", spaces, {2, 64, 64 * sizeof(int)});
  run_hinted<signed char>("char");
  run_hinted<unsigned short>("unsigned short");
  run_hinted<int>("int");
  run_hinted<double>("double");
  run_hinted<uchar4>("uchar4");
  run_hinted<int2>("int2");
  run("variables", variables);
  run("parameters", parameters);
  Function from_host;
  MUST(cudaMemcpyFromSymbol(&from_host, functions, sizeof from_host, sizeof from_host));
  MUST(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
  run("language", language, random_rows(48), from_host);
  run("across sources", across_sources, random_rows(64));
  run("kernel of another source", kernel_of_other_source);
  run("printf", printing);
}

// What all topics share: making inputs, collecting results, and comparing them with the record.
//
// A case is one named operation with its results, and one line of the record. Cases come in
// groups. A group is either a kernel that lists them with CASE and NEAR, in which each thread
// contributes one result to each case, or a host function that lists them with CHECK.
//
// Results must be bit-equal, except that any NaN equals any NaN. NEAR states the error that CUDA
// documents for an operation. Twice that is allowed, since the record may err as well.
#pragma once

#include <cassert>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

/// Each topic defines this, to run its groups.
void run_topic();

#define CASE(...) NEAR_AS(#__VA_ARGS__, Tolerance{}, __VA_ARGS__)
#define NEAR(tolerance, ...) NEAR_AS(#__VA_ARGS__, tolerance, __VA_ARGS__)
#define NEAR_AS(name, tolerance, ...) \
  (sheet.wants(name) ? sheet.put(name, (__VA_ARGS__), tolerance) : void())
#define CHECK(...) check(#__VA_ARGS__, (__VA_ARGS__))
/// Lists what a call returns and what it leaves as the last error, which this clears.
#define CALL(...) check_call(#__VA_ARGS__, (__VA_ARGS__))

/// Stops the program if a call fails that only prepares a case.
#define MUST(...) must(#__VA_ARGS__, (__VA_ARGS__))
void must(const char* call, cudaError_t status);

using i64 = long long;
using u64 = unsigned long long;
constexpr unsigned all_lanes = 0xffffffff;

// Results

template <class T>
__host__ __device__ u64 bits_of(T value) {
  static_assert(sizeof value <= sizeof(u64));
  u64 bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
__host__ __device__ T from_bits(u64 bits) {
  T value;
  memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

/// The layout of the floating-point numbers in a result. An integer has no lanes.
struct Format {
  int exponent_bits = 0, fraction_bits = 0, lanes = 0;
};

template <class T>
__host__ __device__ Format format_of(T) { return {}; }
__host__ __device__ inline Format format_of(float) { return {8, 23, 1}; }
__host__ __device__ inline Format format_of(double) { return {11, 52, 1}; }
__host__ __device__ inline Format half_format(int lanes) { return {5, 10, lanes}; }
__host__ __device__ inline Format bfloat16_format(int lanes) { return {8, 7, lanes}; }

/// A documented error. Where CUDA documents none, the result is recorded as 0.
struct Tolerance {
  float ulps = 0, absolute = 0;
  bool documented = true;
};

__device__ inline Tolerance ulps(float count) { return {count, 0}; }
__device__ inline Tolerance absolute(float error) { return {0, error}; }
__device__ inline Tolerance only_if(bool in_range, Tolerance tolerance = {}) {
  return in_range ? tolerance : Tolerance{0, 0, false};
}

struct Result {
  u64 bits;
  Tolerance tolerance;
};

// Inputs

/// The three inputs of one thread.
template <class T>
struct Inputs {
  T a, b, c;
};
using Rows = std::vector<Inputs<u64>>;

/// A generator that gives the same numbers on every machine.
class Random {
 public:
  u64 bits();

  /// Integers use all their bits. Other numbers lie between 2^-6 and 2^6, with either sign.
  template <class T>
  T next() {
    if constexpr (std::is_integral_v<T>) return T(bits());
    else return T(real());
  }

  /// Whole numbers from `least` to `most`.
  template <class T>
  std::vector<T> between(int least, int most, size_t count) {
    std::vector<T> values;
    while (values.size() < count) values.push_back(T(least + int(bits() % (most - least + 1))));
    return values;
  }

 private:
  double real();
  u64 state = 1;
};

template <class T = unsigned>
Rows random_rows(size_t count) {
  Random random;
  auto next = [&] { return bits_of(random.next<T>()); };
  Rows rows;
  while (rows.size() < count) rows.push_back({next(), next(), next()});
  return rows;
}

/// Rows in which `a` is each of the edge values, followed by random ones.
template <class T>
Rows each_of(const std::vector<T>& edges, size_t random_count) {
  Rows rows = random_rows<T>(edges.size() + random_count);
  for (size_t i = 0; i < edges.size(); ++i) rows[i].a = bits_of(edges[i]);
  return rows;
}

/// Rows in which `a` and `b` are each pair of edge values and `c` is one, followed by random ones.
template <class T>
Rows pairs_of(const std::vector<T>& edges, size_t random_count) {
  const size_t n = edges.size();
  Rows rows = random_rows<T>(n * n + random_count);
  for (size_t i = 0; i < n; ++i)
    for (size_t j = 0; j < n; ++j)
      rows[i * n + j] = {bits_of(edges[i]), bits_of(edges[j]), bits_of(edges[(i + j + 1) % n])};
  return rows;
}

/// An array in device memory.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t count) : count(count) {
    MUST(cudaMalloc(&data, count * sizeof(T)));
    MUST(cudaMemset(data, 0, count * sizeof(T)));
  }
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size()) {
    MUST(cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() { cudaFree(data); }

  std::vector<T> read() const { return read(count); }
  std::vector<T> read(size_t first) const {
    MUST(cudaGetLastError());
    std::vector<T> values(first);
    MUST(cudaMemcpy(values.data(), data, first * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

  T* data;
  const size_t count;
};

// Groups on the device

__device__ inline unsigned rank_in_grid() {
  unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  return ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

struct Label {
  char name[256];
  Format format;
};

/// A kernel's table of results, with a row for each thread and a column for each case. All threads
/// must list the same cases in the same order, but any except the first may stop early.
struct Sheet {
  static constexpr unsigned capacity = 256;

  const Inputs<u64>* rows;
  unsigned row_count;
  const char* filter;
  Label* labels;
  Result* results;
  unsigned column;

  template <class T = unsigned>
  __device__ Inputs<T> inputs() const {
    const Inputs<u64> row = rows[rank_in_grid()];
    return {from_bits<T>(row.a), from_bits<T>(row.b), from_bits<T>(row.c)};
  }

  template <class T>
  __device__ void put(const char* name, T value, Tolerance tolerance = {}) {
    put_bits(name, bits_of(value), format_of(value), tolerance);
  }

  // These two stay out of line, so that a case costs little to compile.
  __device__ __noinline__ bool wants(const char* name) const {
    for (; *name; ++name) {
      int length = 0;
      while (filter[length] && filter[length] == name[length]) ++length;
      if (!filter[length]) return true;
    }
    return false;
  }

  __device__ __noinline__ void put_bits(const char* name, u64 bits, Format format,
                                        Tolerance tolerance) {
    assert(column < capacity);
    if (rank_in_grid() == 0) {
      Label& label = labels[column];
      for (unsigned i = 0; name[i] && i + 1 < sizeof label.name; ++i) label.name[i] = name[i];
      label.format = format;
    }
    results[column++ * row_count + rank_in_grid()] = {tolerance.documented ? bits : 0, tolerance};
  }
};

/// A launch that has one thread for each row. The default is a single block.
struct Launch {
  Launch(Rows rows) : rows(rows), block(rows.size()) {}
  Launch(dim3 grid, dim3 block, size_t shared_bytes = 0);

  Rows rows;
  dim3 grid, block;
  size_t shared_bytes = 0;
};

/// Runs a kernel whose first parameter is a Sheet. `arguments` has a free place for it.
void run_kernel(const std::string& group, const void* kernel, const Launch&, void** arguments);

template <class... Parameters>
void run(const std::string& group, void (*kernel)(Sheet, Parameters...), const Launch& launch,
         std::common_type_t<Parameters>... values) {
  void* arguments[] = {nullptr, &values...};
  run_kernel(group, reinterpret_cast<const void*>(kernel), launch, arguments);
}

// Groups on the host

void run(const std::string& group, void (*cases)());

void check_results(const std::string& name, const std::vector<Result>&, Format, const Rows& = {});
void check(const std::string& name, const std::string& text);
inline void check(const std::string& name, const char* text) { check(name, std::string(text)); }
inline void check(const std::string& name, cudaError_t code) {
  check(name, cudaGetErrorName(code));
}

inline void check_call(const char* call, cudaError_t returned) {
  check(call, std::string(cudaGetErrorName(returned)) + ", last error " +
                  cudaGetErrorName(cudaGetLastError()));
}

template <class T>
void check(const std::string& name, const std::vector<T>& values) {
  std::vector<Result> results;
  for (T value : values) results.push_back({bits_of(value), {}});
  check_results(name, results, format_of(T{}));
}

template <class T>
void check(const std::string& name, T value) { check(name, std::vector<T>{value}); }

// The main function of every topic, which reads, compares with and writes the record.
//
// A record's first line names the GPU. Each other line has a case's name, a tab, and either text or
// results in hex. `7*20` stands for 0x20 results that are all 7.
#include "harness.cuh"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>

namespace {

constexpr size_t mismatches_shown = 3;

struct State {
  bool recording = false;
  std::string filter;
  std::string group;
  /// The cases of the record that have not run yet.
  std::map<std::string, std::string> expected;
  /// How often each name has been used.
  std::map<std::string, int> uses;
  std::string new_record;
  int cases = 0, failures = 0;
} state;

bool passes_filter(const std::string& name) { return name.find(state.filter) != name.npos; }

/// Starts a group, unless the filter leaves none of its cases.
bool enter(const std::string& group) {
  state.group = group;
  if (state.filter.empty()) return true;
  for (const auto& [name, results] : state.expected)
    if (name.rfind(group + ": ", 0) == 0 && passes_filter(name)) return true;
  return false;
}

void fail(const std::string& name, const std::string& why) {
  ++state.failures;
  printf("FAILED %s\n  %s\n", name.c_str(), why.c_str());
  fflush(stdout);
}

struct Expectation {
  std::string name, text;
};

/// Notes that a case has run. Returns what the record has for it, if that differs from `actual`.
std::optional<Expectation> submit(const std::string& case_name, const std::string& actual) {
  std::string name = state.group + ": " + case_name;
  if (int earlier = state.uses[name]++) name += " [" + std::to_string(earlier) + "]";
  if (!passes_filter(name)) return {};
  ++state.cases;
  if (state.recording) {
    state.new_record += name + '\t' + actual + '\n';
    return {};
  }
  const auto entry = state.expected.extract(name);
  if (!entry) fail(name, "the record lacks this case");
  else if (entry.mapped() != actual) return Expectation{name, entry.mapped()};
  return {};
}

std::string hex(u64 bits) {
  char text[17];
  snprintf(text, sizeof text, "%llx", bits);
  return text;
}

std::string encode(const std::vector<Result>& results) {
  std::string text;
  for (size_t start = 0, end = 0; start < results.size(); start = end) {
    while (end < results.size() && results[end].bits == results[start].bits) ++end;
    text += (start ? " " : "") + hex(results[start].bits);
    if (end - start > 1) text += '*' + hex(end - start);
  }
  return text;
}

std::vector<u64> decode(const std::string& text) {
  std::vector<u64> values;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    u64 bits = 0, count = 1;
    sscanf(word.c_str(), "%llx*%llx", &bits, &count);
    values.insert(values.end(), count, bits);
  }
  return values;
}

/// One floating-point number out of a result.
struct Number {
  Number(u64 bits, Format format, int lane) {
    const int sign_bit = format.exponent_bits + format.fraction_bits;
    const int top_exponent = (1 << format.exponent_bits) - 1;
    const u64 hidden_bit = 1ull << format.fraction_bits;
    bits >>= lane * (sign_bit + 1);
    negative = bits >> sign_bit & 1;
    magnitude = bits & ((1ull << sign_bit) - 1);
    const int exponent = magnitude / hidden_bit;
    const u64 fraction = magnitude % hidden_bit;
    const int scale = (exponent ? exponent : 1) - top_exponent / 2 - format.fraction_bits;
    if (exponent == top_exponent) value = fraction ? NAN : INFINITY;
    else value = std::ldexp(double(exponent ? hidden_bit + fraction : fraction), scale);
    if (negative) value = -value;
  }

  u64 ulps_from(const Number& other) const {
    if (negative != other.negative) return magnitude + other.magnitude;
    return std::llabs(i64(magnitude - other.magnitude));
  }

  bool negative;
  u64 magnitude;
  double value;
};

bool agree(const Number& expected, const Number& actual, Tolerance tolerance) {
  if (std::isnan(expected.value) || std::isnan(actual.value))
    return std::isnan(expected.value) && std::isnan(actual.value);
  if (expected.negative == actual.negative && expected.magnitude == actual.magnitude) return true;
  if (tolerance.ulps > 0) return expected.ulps_from(actual) <= 2 * tolerance.ulps;
  const double error = std::abs(expected.value - actual.value);
  return tolerance.absolute > 0 && error <= 2 * tolerance.absolute;
}

bool agree(u64 expected, const Result& actual, Format format) {
  if (format.lanes == 0) return expected == actual.bits;
  for (int lane = 0; lane < format.lanes; ++lane)
    if (!agree({expected, format, lane}, {actual.bits, format, lane}, actual.tolerance))
      return false;
  return true;
}

std::string describe_gpu() {
  cudaDeviceProp properties;
  int version;
  MUST(cudaGetDeviceProperties(&properties, 0));
  MUST(cudaRuntimeGetVersion(&version));
  return std::string("# Recorded on ") + properties.name + " with CUDA " +
         std::to_string(version / 1000) + '.' + std::to_string(version % 1000 / 10);
}

int record(const char* path) {
  state.new_record = describe_gpu() + '\n';
  run_topic();
  if (!(std::ofstream(path) << state.new_record << std::flush)) {
    printf("cannot write %s\n", path);
    return 1;
  }
  printf("%d cases recorded\n", state.cases);
  return 0;
}

int compare(const char* path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) {
    printf("cannot read %s; --record writes it on a machine with a GPU\n", path);
    return 1;
  }
  while (std::getline(file, line)) {
    const size_t tab = line.find('\t');
    state.expected[line.substr(0, tab)] = line.substr(tab + 1);
  }
  run_topic();
  for (const auto& [name, results] : state.expected)
    if (passes_filter(name)) fail(name, "this case is in the record, but has not run");
  printf("%d cases, %d failed\n", state.cases, state.failures);
  const int skipped = 77;
  return state.failures ? 1 : state.cases ? 0 : skipped;
}

}  // namespace

void must(const char* call, cudaError_t status) {
  if (status == cudaSuccess) return;
  fail(state.group, std::string(call) + " returned " + cudaGetErrorName(status));
  exit(1);
}

u64 Random::bits() {
  // A linear congruential step, whose weak low bits are then mixed with the high ones.
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  return state ^ state >> 32;
}

double Random::real() {
  const double significand = std::ldexp(double(bits() >> 11 | 1ull << 52), -52);
  const double magnitude = std::ldexp(significand, int(bits() % 12) - 6);
  return bits() % 3 ? magnitude : -magnitude;
}

Launch::Launch(dim3 grid, dim3 block, size_t shared_bytes)
    : rows(random_rows(grid.x * grid.y * grid.z * block.x * block.y * block.z)),
      grid(grid),
      block(block),
      shared_bytes(shared_bytes) {}

void run_kernel(const std::string& group, const void* kernel, const Launch& launch,
                void** arguments) {
  if (!enter(group)) return;
  // The kernel sees names without their group, so a filter that spans both is applied only here.
  const bool spans_group = passes_filter(group) || state.filter.find(':') != std::string::npos;
  const std::string word = spans_group ? "" : state.filter;
  const unsigned row_count = launch.rows.size();
  const Buffer<char> filter(std::vector<char>(word.c_str(), word.c_str() + word.size() + 1));
  const Buffer<Inputs<u64>> rows(launch.rows);
  const Buffer<Label> labels(Sheet::capacity);
  const Buffer<Result> results(Sheet::capacity * row_count);
  Sheet sheet{rows.data, row_count, filter.data, labels.data, results.data, 0};
  arguments[0] = &sheet;
  MUST(cudaLaunchKernel(kernel, launch.grid, launch.block, arguments, launch.shared_bytes, 0));
  MUST(cudaDeviceSynchronize());

  const std::vector<Result> all = results.read();
  auto column = all.begin();
  for (const Label& label : labels.read()) {
    if (!label.name[0]) break;
    check_results(label.name, {column, column + row_count}, label.format, launch.rows);
    column += row_count;
  }
}

void run(const std::string& group, void (*cases)()) {
  if (enter(group)) cases();
}

void check(const std::string& name, const std::string& text) {
  std::string line;
  for (char letter : text) line += letter == '\n' ? std::string("\\n") : std::string(1, letter);
  if (const auto expected = submit(name, line))
    fail(expected->name, "expected " + expected->text + "\n  actual   " + line);
}

void check_results(const std::string& name, const std::vector<Result>& results, Format format,
                   const Rows& rows) {
  const auto expectation = submit(name, encode(results));
  if (!expectation) return;
  const std::vector<u64> expected = decode(expectation->text);
  if (expected.size() != results.size())
    return fail(expectation->name, "expected " + std::to_string(expected.size()) +
                                       " results, actual " + std::to_string(results.size()));
  size_t mismatches = 0;
  std::string details;
  for (size_t i = 0; i < results.size(); ++i) {
    if (agree(expected[i], results[i], format) || ++mismatches > mismatches_shown) continue;
    details += "\n  at " + std::to_string(i);
    if (!rows.empty())
      details += ", a=" + hex(rows[i].a) + " b=" + hex(rows[i].b) + " c=" + hex(rows[i].c);
    details += ": expected " + hex(expected[i]) + ", actual " + hex(results[i].bits);
  }
  if (mismatches)
    fail(expectation->name, std::to_string(mismatches) + " of " + std::to_string(results.size()) +
                                " results differ" + details);
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3) {
    printf("usage: %s RECORD [--record | WORD]\n", argv[0]);
    return 2;
  }
  const std::string option = argc == 3 ? argv[2] : "";
  state.recording = option == "--record";
  if (state.recording) return record(argv[1]);
  state.filter = option;
  return compare(argv[1]);
}

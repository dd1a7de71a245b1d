// The functions of the C library that kernels have: printf, assert, malloc and free.
#include <cstdio>
#include <cstring>
#include <string_view>

#include "block.h"
#include "context.h"
#include "memory.h"
#include "races/shadow.h"
#include "report.h"

namespace emulator {
namespace {

template <typename Value>
Value argument(char* const* arguments, unsigned index) {
  Value value;
  std::memcpy(static_cast<void*>(&value), arguments[index], sizeof value);
  return value;
}

// The bytes that a pointer leads to, unless it is null.
const char* pointee(uint64_t address, const char* place) {
  const Site site = {place, 0, 1, 0};
  return address == 0 ? nullptr : cubuild_locate(&site, address);
}

// The arguments of printf lie in one buffer, each at a multiple of its size.
class PrintedArguments {
 public:
  explicit PrintedArguments(const char* buffer) : buffer_(buffer) {}

  template <typename Value>
  Value take() {
    Value value = {};
    offset_ = (offset_ + sizeof value - 1) / sizeof value * sizeof value;
    if (buffer_) std::memcpy(static_cast<void*>(&value), buffer_ + offset_, sizeof value);
    offset_ += sizeof value;
    count_++;
    return value;
  }

  int count() const { return count_; }

 private:
  const char* buffer_;
  size_t offset_ = 0;
  int count_ = 0;
};

// Formats one conversion such as `%8.3f`.
std::string convert_argument(std::string conversion, PrintedArguments& arguments,
                             const char* place) {
  for (size_t star = 0; (star = conversion.find('*')) != std::string::npos;) {
    conversion.replace(star, 1, std::to_string(arguments.take<int>()));
  }
  const char* pattern = conversion.c_str();
  const std::string_view letter = std::string_view(conversion).substr(conversion.size() - 1);
  const auto is_one_of = [&](std::string_view letters) {
    return letters.find(letter) != letters.npos;
  };
  if (is_one_of("fFeEgGaA")) {
    // x86 gives NaN a sign where a GPU does not.
    const double value = arguments.take<double>();
    return format(pattern, value == value ? value : __builtin_fabs(value));
  }
  if (letter == "s") return format(pattern, pointee(arguments.take<uint64_t>(), place));
  if (letter == "p") return format(pattern, arguments.take<const void*>());
  if (!is_one_of("diouxXc")) return letter == "%" ? "%" : conversion;
  const bool is_long = conversion.find_first_of("lzjt") != std::string::npos;
  return is_long ? format(pattern, arguments.take<long long>())
                 : format(pattern, arguments.take<int>());
}

// Unlike the host's printf, it returns the number of arguments.
int print(const char* pattern, const char* buffer, const char* place) {
  if (!pattern) return -1;
  PrintedArguments arguments(buffer);
  std::string text;
  while (*pattern) {
    size_t length = std::strcspn(pattern, "%");
    if (length > 0) {
      text.append(pattern, length);
    } else {
      length = 1 + std::strspn(pattern + 1, "#-+ 0123456789.*hlzjt");
      length += pattern[length] != 0;
      text += convert_argument(std::string(pattern, length), arguments, place);
    }
    pattern += length;
  }
  std::fwrite(text.data(), 1, text.size(), stdout);
  return arguments.count();
}

}  // namespace

void cubuild_library_printf(char* result, char* const* arguments, const char* place) {
  const int count = print(pointee(argument<uint64_t>(arguments, 0), place),
                          pointee(argument<uint64_t>(arguments, 1), place), place);
  std::memcpy(result, &count, sizeof count);
}

// The message has the form that CUDA gives it, since tests look for that.
void cubuild_library_assert(char* /*result*/, char* const* arguments, const char* place) {
  const auto text = [&](unsigned index) {
    return pointee(argument<uint64_t>(arguments, index), place);
  };
  const std::string message =
      format("%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", text(1),
             argument<unsigned>(arguments, 2), text(3), blockIdx.x, blockIdx.y, blockIdx.z,
             threadIdx.x, threadIdx.y, threadIdx.z, text(0));
  Block& block = *Block::running();
  if (block.grid().fail(cudaErrorAssert)) cubuild_report(message.c_str());
  block.abandon();
}

void cubuild_library_malloc(char* result, char* const* arguments, const char* /*place*/) {
  const auto size = argument<size_t>(arguments, 0);
  const void* start = size == 0 ? nullptr : allocate(size, MemoryKind::KernelHeap);
  // The allocator orders all uses of the same bytes.
  if (start && Block::running()->order()) forget_accesses(bytes_at(start), size);
  std::memcpy(result, static_cast<const void*>(&start), sizeof start);
}

void cubuild_library_free(char* /*result*/, char* const* arguments, const char* place) {
  const void* start = argument<void*>(arguments, 0);
  if (!start || release(start, MemoryKind::KernelHeap)) return;
  fault(cudaErrorLaunchFailure, place,
        format("free of %p, which no kernel's malloc gave, or which is freed already", start));
}

}  // namespace emulator

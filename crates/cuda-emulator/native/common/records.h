// What translated kernels and the runtime know of each other.
#pragma once

#include <cstddef>
#include <cstdint>

namespace emulator {

// A block's shared memory is one window. It opens with the bytes that CUDA keeps for itself. The
// kernel's static variables follow, and then the dynamic part.
constexpr uint32_t kReservedSharedBytes = 1024;
// Under AddressSanitizer, so many unused bytes lie before each of those parts.
constexpr uint32_t kSharedGuardBytes = 4096;

// A thread of a GPU may have 512 KiB. The runtime's own calls, such as printf, use the reserve.
constexpr size_t kStackReserve = 128 << 10;
// The odd end spreads the tops of the stacks over the sets of the processor's caches.
constexpr size_t kStackBytes = (512 << 10) + kStackReserve + 4096 + 320;

// What memory holds before it is written. It makes a huge number of any type, and no valid pointer.
constexpr uint8_t kFreshByte = 0x7f;

enum AccessFlag : uint8_t {
  kWrites = 1,
  // Two strong accesses do not race.
  kIsStrong = 2,
  kIsVolatile = 4,
  // It is strong only among the threads of one block.
  kIsOfBlock = 8,
  kReleases = 16,
  // It reads and writes in one step.
  kUpdates = 32,
  // It does so only if it finds what the thread expects.
  kCompares = 64,
};

// One load or store in a kernel's code.
struct Site {
  const char* place;  // Such as `kernel.cu:12`.
  int32_t offset;     // From the first address that is checked with it.
  uint16_t size;
  uint8_t flags;
  uint32_t tag;  // The check for races notes here what it knows the site by.
};

struct CountedLine {
  const char* file;
  uint32_t number;
  const uint64_t* count;
};

// The symbol `cubuild_kernel` of a translated kernel.
struct KernelCode {
  void (*entry)();
  // Whether no thread ever waits. `entry` then runs a whole block, and otherwise one thread.
  bool is_loop;
  Site* sites;
  uint32_t site_count;
  const CountedLine* lines;
  uint32_t line_count;
};

struct Index {
  uint32_t x, y, z;
};

struct RankedIndex {
  Index index;
  uint32_t rank;
};

// What a kernel reads without a call, from the thread-local variable `cubuild_context`.
struct Context {
  // The device addresses that need no closer look, and where the bytes of the first one are.
  uint64_t heap_start;
  uint64_t heap_size;
  char* heap;
  char* shared;
  uint64_t shared_size;
  // The bottom of the running thread's stack, which is local address 0, and its generic address.
  char* stack;
  uint64_t local_window;
  char* parameters;
  // The address of each variable of the kernel's module, and that of its first function.
  const uint64_t* variables;
  uint64_t functions;
  // The running thread's number in its block.
  uint32_t rank;
  // For a kernel that is a loop: its threads, in their order.
  const RankedIndex* indices;
  const RankedIndex* indices_end;
};

}  // namespace emulator

#include "accesses.h"

#include <algorithm>
#include <array>
#include <csignal>

#include "block.h"
#include "context.h"
#include "memory.h"
#include "report.h"
#include "sanitizer.h"

namespace emulator {
namespace {

// The regions that this thread of the system has last found, which spares it the list's lock.
struct RecentRegions {
  std::array<Region, 8> regions;
  unsigned next = 0;
  uint64_t releases = 0;
};

bool is_device_memory(const void* address) {
  static thread_local RecentRegions recent;
  const auto number = reinterpret_cast<uintptr_t>(address);
  Context& context = cubuild_context;
  if (number - context.block_start < context.block_size) return true;
  if (number - context.dynamic_start < context.dynamic_size) return true;
  // `malloc` in a kernel makes the heap grow.
  context.heap_size = heap_extent().size;
  if (number - context.heap_start < context.heap_size) return true;

  if (recent.releases != release_count()) recent = {{}, 0, release_count()};
  const auto holds = [&](const Region& region) { return region.holds(address); };
  if (std::ranges::any_of(recent.regions, holds)) return true;
  const std::optional<Region> region = find_region(address);
  if (region) recent.regions[recent.next++ % recent.regions.size()] = *region;
  return region.has_value();
}

// The shared variable that an address in the block's window lies beside.
std::string describe_shared(const Block& block, const char* address) {
  if (!block.is_shared(address)) return "";
  const uintptr_t offset = address - block.shared_window();
  if (offset < kStaticSharedOffset) {
    return format(": it is outside the %zu bytes of dynamic shared memory",
                  block.grid().launch().dynamic_shared_bytes);
  }
  for (const SharedPlace& variable : shared_places()) {
    if (offset < variable.offset + variable.size + kSharedGuardBytes / 2) {
      return format(": it is outside the shared variable %s, of %u bytes", variable.name.c_str(),
                    variable.size);
    }
  }
  return "";
}

void add_to_sanitizers_report(const char* /*report*/) {
  const Block* block = Block::running();
  if (!block) return;
  const auto* address = static_cast<const char*>(__asan_get_report_address());
  print_report("error", nullptr,
               "the access above is a kernel's" + describe_shared(*block, address));
}

// An index far beyond a variable is not checked. The program ends as it would have, but with a report.
void report_segmentation_fault(int signal, siginfo_t* details, void* /*context*/) {
  if (Block::running())
    print_report("error", nullptr, format("illegal access at %p", details->si_addr));
  std::raise(signal);
}

[[gnu::constructor]] void install_handlers() {
  if (sanitizer::is_present()) return __asan_set_error_report_callback(add_to_sanitizers_report);
  struct sigaction action = {};
  if (sigaction(SIGSEGV, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_sigaction = report_segmentation_fault;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace

EXPORTED void cubuild_check_access(const char* place, const void* address, uint64_t size,
                                   uint32_t alignment, uint32_t writes) {
  const char* access = writes != 0 ? "write" : "read";
  if (size == 0) return;
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0) {
    fault(cudaErrorMisalignedAddress, place,
          format("misaligned %s of %lu bytes at %p, which is no multiple of %u", access, size,
                 address, alignment));
  }
  // The sanitizer's own report follows, which says more.
  if (is_device_memory(address) || (sanitizer::is_present() && __asan_address_is_poisoned(address)))
    return;
  if (const Block& block = *Block::running(); block.is_shared(address)) {
    fault(cudaErrorIllegalAddress, place,
          format("illegal %s of %lu bytes", access, size) +
              describe_shared(block, static_cast<const char*>(address)));
  }
  const char* what = reinterpret_cast<uintptr_t>(address) < 4096
                         ? "a null pointer"
                         : "a host pointer, or one that is out of bounds";
  fault(cudaErrorIllegalAddress, place,
        format("illegal %s of %lu bytes at %p, which is no device memory but %s", access, size,
               address, what));
}

EXPORTED void cubuild_check_function(const char* place, const void* address) {
  const std::optional<Region> region = find_region(address);
  if (region && region->kind == MemoryKind::Function) return;
  fault(
      cudaErrorInvalidPc, place,
      format("call of %p, which is no device function; the host's pointer to a function, or to an "
             "object with virtual functions, is of no use in a kernel",
             address));
}

EXPORTED void cubuild_stack_overflow(const char* place) {
  fault(cudaErrorIllegalAddress, place, "the thread needs more than 512 KiB of stack");
}

EXPORTED void cubuild_unsupported(const char* place, const char* what) {
  stop(place, format("%s is not emulated", what));
}

void* checked(const Instruction& instruction, uint64_t address, size_t size, bool writes,
              size_t alignment) {
  void* pointer = reinterpret_cast<void*>(address);
  cubuild_check_access(instruction.place, pointer, size, alignment != 0 ? alignment : size, writes);
  if (void* bad = sanitizer::is_present() ? __asan_region_is_poisoned(pointer, size) : nullptr) {
    void* frame = __builtin_frame_address(0);
    __asan_report_error(__builtin_return_address(0), *static_cast<void**>(frame), frame, bad,
                        writes, size);
  }
  return pointer;
}

}  // namespace emulator

// Whether a kernel may touch an address. Translated code asks only about the unusual ones.
#include "accesses.h"

#include <algorithm>
#include <array>

#include "block.h"
#include "context.h"
#include "memory.h"
#include "races/shadow.h"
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

bool is_in_region(const void* address) {
  static thread_local RecentRegions recent;
  if (recent.releases != release_count()) recent = {{}, 0, release_count()};
  for (const Region& region : recent.regions) {
    if (region.holds(address)) return true;
  }
  const std::optional<Region> region = find_region(address);
  if (region) recent.regions[recent.next++ % recent.regions.size()] = *region;
  return region.has_value();
}

[[noreturn]] void refuse(const Site& site, const std::string& why) {
  const char* access = (site.flags & kWrites) != 0 ? "write" : "read";
  fault(cudaErrorIllegalAddress, site.place,
        format("illegal %s of %u bytes%s", access, site.size, why.c_str()));
}

void check_alignment(const Site& site, uint64_t address, size_t alignment) {
  if ((address & (alignment - 1)) == 0) return;
  fault(cudaErrorMisalignedAddress, site.place,
        format("misaligned %s of %u bytes at %#lx, which is no multiple of %zu",
               (site.flags & kWrites) != 0 ? "write" : "read", site.size, address, alignment));
}

// The shared variable that an offset in the block's window lies beside.
std::string describe_overflow(const Launch& launch, uint64_t offset) {
  const Kernel& kernel = *launch.kernel;
  const bool is_dynamic = launch.dynamic_shared_bytes != 0 || kernel.shared.empty();
  for (const SharedVariable& variable : kernel.shared) {
    const bool is_last = &variable == &kernel.shared.back() && !is_dynamic;
    if (is_last || offset < variable.offset + variable.size + kSharedGuardBytes / 2) {
      return format(": it is outside the shared variable %s, of %lu bytes",
                    demangled(variable.name).c_str(), variable.size);
    }
  }
  return format(": it is outside the %zu bytes of dynamic shared memory",
                launch.dynamic_shared_bytes);
}

[[gnu::noinline]] char* locate_outside_block(const Site& site, uint64_t address) {
  char* pointer = reinterpret_cast<char*>(address);
  // `malloc` in a kernel makes the heap grow. For poisoned memory the sanitizer's own report follows.
  if (sanitizer::is_present() ? is_in_region(pointer) || __asan_address_is_poisoned(pointer)
                              : heap_extent().holds(pointer) || is_in_region(pointer)) {
    return bytes_at(pointer);
  }
  if (const Block& block = *Block::running(); block.is_shared(pointer))
    refuse(site, describe_overflow(block.grid().launch(), pointer - block.shared_window()));
  const char* what = address < kPageBytes          ? "a null pointer"
                     : address >> 56 == kFreshByte ? "a pointer that was never set"
                                                   : "a host pointer, or one that is out of bounds";
  refuse(site, format(" at %p, which is no device memory but %s", pointer, what));
}

char* locate(const Site& site, uint64_t address, size_t alignment) {
  check_alignment(site, address, alignment);
  const Context& context = cubuild_context;
  const auto distance_from = [&](const char* start) {
    return address - reinterpret_cast<uintptr_t>(start);
  };
  if (address - context.heap_start < context.heap_size)
    return context.heap + (address - context.heap_start);
  if (address - context.local_window < kStackBytes)
    return context.stack + (address - context.local_window);
  if (distance_from(context.shared) <= context.shared_size - site.size ||
      distance_from(context.parameters) < kParameterBytes)
    return reinterpret_cast<char*>(address);
  return locate_outside_block(site, address);
}

void add_to_sanitizers_report(const char* /*report*/) {
  const Block* block = Block::running();
  if (!block) return;
  const auto* address = static_cast<const char*>(__asan_get_report_address());
  std::string message = "the access above is a kernel's";
  if (block->is_shared(address))
    message += describe_overflow(block->grid().launch(), address - block->shared_window());
  print_report("error", nullptr, message);
}

[[gnu::constructor]] void join_sanitizer() {
  if (sanitizer::is_present()) __asan_set_error_report_callback(add_to_sanitizers_report);
}

}  // namespace

char* cubuild_locate(const Site* site, uint64_t address) {
  return locate(*site, address, site->size);
}

void cubuild_refuse_shared(const Site* sites, unsigned count, uint32_t address) {
  const Site* site = sites;
  const auto offset = [&] { return uint64_t{address + static_cast<uint32_t>(site->offset)}; };
  check_alignment(*site, offset(), site->size);
  while (site + 1 < sites + count && offset() + site->size <= cubuild_context.shared_size) site++;
  refuse(*site, describe_overflow(Block::running()->grid().launch(), offset()));
}

void cubuild_refuse_local(const Site* site, uint64_t address) {
  check_alignment(*site, address, site->size);
  refuse(*site, ": it is outside the thread's local variables");
}

void cubuild_refuse_call(const char* place, uint64_t address) {
  fault(cudaErrorInvalidPc, place,
        format("call of %#lx, which is no device function of this kernel's module; the host's "
               "pointer to a function, "
               "or to an object with virtual functions, is of no use in a kernel",
               address));
}

void cubuild_stack_overflow(const char* place) {
  fault(cudaErrorIllegalAddress, place, "the thread needs more than 512 KiB of stack");
}

void cubuild_unsupported(const char* place, const char* what) {
  stop(place, format("%s is not emulated", what));
}

char* checked(const Instruction& instruction, uint64_t address, size_t size, uint8_t flags,
              size_t alignment) {
  const Site site = {instruction.place, 0, static_cast<uint16_t>(size), flags};
  char* bytes = locate(site, address, alignment != 0 ? alignment : size);
  if (void* bad = sanitizer::is_present() ? __asan_region_is_poisoned(bytes, size) : nullptr) {
    void* frame = __builtin_frame_address(0);
    __asan_report_error(__builtin_return_address(0), *static_cast<void**>(frame), frame, bad,
                        flags & kWrites, size);
  }
  return bytes;
}

void watch(Site site, const char* bytes) {
  if (!Block::running()->order()) return;
  site.tag = tag_of(site);
  (site.flags & kWrites) != 0 ? cubuild_watch_write(&site, bytes, nullptr)
                              : cubuild_watch_read(&site, bytes);
}

char* watched(const Instruction& instruction, uint64_t address, size_t size, uint8_t flags,
              size_t alignment) {
  char* bytes = checked(instruction, address, size, flags, alignment);
  watch({instruction.place, 0, static_cast<uint16_t>(size), flags}, bytes);
  return bytes;
}

}  // namespace emulator

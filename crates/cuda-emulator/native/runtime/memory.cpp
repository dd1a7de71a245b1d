#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "../common/records.h"
#include "report.h"
#include "sanitizer.h"
#include "settings.h"

namespace emulator {
namespace {

constexpr size_t kAllocationAlignment = 512;
// The pages of a freed allocation of this size go back to the system.
constexpr size_t kLargeAllocation = 64 << 20;
constexpr size_t kHugePageBytes = 2 << 20;
// Pools take most of a device at once and use little of it, so only so much is filled.
constexpr size_t kMostFilledBytes = 512 << 20;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// Shared mappings get huge pages only on request, which Linux takes from 6.1 on.
void fill_fresh(char* start, size_t size) {
  constexpr int kCollapse = 25;
  const auto address = reinterpret_cast<uintptr_t>(start);
  for (size_t done = round_up(address, kHugePageBytes) - address; done + kHugePageBytes <= size;
       done += kHugePageBytes) {
    start[done] = 0;
    if (madvise(start + done, kHugePageBytes, kCollapse) != 0) break;
  }
  std::memset(start, kFreshByte, size);
}

char* reserve_huge_pages(size_t size) {
  const auto start = reinterpret_cast<uintptr_t>(reserve_addresses(size + kHugePageBytes));
  return reinterpret_cast<char*>(round_up(start, kHugePageBytes));
}

// The free parts of a range of offsets.
class Gaps {
 public:
  explicit Gaps(size_t capacity) { gaps_[0] = capacity; }

  std::optional<size_t> take(size_t size) {
    for (auto [gap, gap_size] : gaps_) {
      if (gap_size < size) continue;
      gaps_.erase(gap);
      if (gap_size > size) gaps_[gap + size] = gap_size - size;
      used_ = std::max<size_t>(used_, gap + size);
      return gap;
    }
    return std::nullopt;
  }

  void give_back(size_t start, size_t size) {
    if (auto next = gaps_.extract(start + size)) size += next.mapped();
    const auto gap = gaps_.emplace(start, size).first;
    if (gap == gaps_.begin()) return;
    if (auto& [before, before_size] = *std::prev(gap); before + before_size == start) {
      before_size += size;
      gaps_.erase(gap);
    }
  }

  size_t used() const { return used_; }

 private:
  std::atomic<size_t> used_ = 0;
  std::map<size_t, size_t> gaps_;
};

// One range of addresses, so that translated code can tell it by one comparison. What the host can
// reach grows upwards from its middle, and the rest downwards.
class Heap {
 public:
  Heap() : addresses_(reserve_huge_pages(2 * half())), bytes_(reserve_huge_pages(2 * half())) {
    const int file = memfd_create("cubuild-device", MFD_CLOEXEC);
    const auto map = [&](char* view) {
      return mmap(view, 2 * half(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
                 view &&
             madvise(view, 2 * half(), MADV_DONTDUMP) == 0;
    };
    if (file < 0 || ftruncate(file, 2 * half()) != 0 || !map(addresses_) || !map(bytes_) ||
        mprotect(addresses_, half(), PROT_NONE) != 0) {
      stop(nullptr, format("cannot map the device's memory: %s", std::strerror(errno)));
    }
    close(file);
  }

  char* take(const Region& region) {
    const size_t size = portion(region);
    const std::optional<size_t> offset = gaps_for(region).take(size);
    if (!offset) return nullptr;
    return region.is_visible_to_host() ? middle() + *offset : middle() - *offset - size;
  }

  void give_back(const Region& region) {
    char* start = reinterpret_cast<char*>(region.start);
    const size_t size = portion(region);
    if (size >= kLargeAllocation) {
      char* page = addresses_ + round_up(start - addresses_, kPageBytes);
      madvise(bytes_at(page), (start + size - page) / kPageBytes * kPageBytes, MADV_REMOVE);
    }
    gaps_for(region).give_back(start >= middle() ? start - middle() : middle() - start - size,
                               size);
  }

  Region extent() const {
    const size_t below = hidden_.used();
    return {reinterpret_cast<uintptr_t>(middle() - below), below + visible_.used()};
  }

  Region visible_extent() const { return {reinterpret_cast<uintptr_t>(middle()), visible_.used()}; }

  char* bytes_at(const void* address) const { return moved(address, addresses_, bytes_); }
  char* address_of(const char* bytes) const { return moved(bytes, bytes_, addresses_); }

 private:
  // There is room for gaps between the allocations.
  static size_t half() { return 2 * total_memory(); }

  // The check for races keeps the host off whole pages.
  static size_t portion(const Region& region) {
    const bool takes_pages = region.is_visible_to_host() && settings().checks_races;
    return round_up(region.size, takes_pages ? kPageBytes : kAllocationAlignment);
  }

  static char* moved(const void* pointer, const char* from, char* to) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(from);
    return offset < 2 * half() ? to + offset : static_cast<char*>(const_cast<void*>(pointer));
  }

  char* middle() const { return addresses_ + half(); }
  Gaps& gaps_for(const Region& region) { return region.is_visible_to_host() ? visible_ : hidden_; }

  char* addresses_;
  char* bytes_;
  Gaps hidden_{half()}, visible_{half()};
};

struct Memory {
  std::mutex mutex;
  std::map<uintptr_t, Region> regions;
  Heap heap;
  size_t allocated = 0;
  size_t allocated_by_kernels = 0;
  size_t limit_of_kernels = kDefaultKernelHeapBytes;
  std::atomic<uint64_t> releases = 0;
};

// Programs free memory in the destructors of their globals, so this is never destroyed.
Memory& memory() {
  static Memory& instance = *new Memory;
  return instance;
}

}  // namespace

char* reserve_addresses(size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    stop(nullptr, format("cannot reserve %zu MiB of addresses: %s; see `ulimit -v`", size >> 20,
                         std::strerror(errno)));
  }
  madvise(start, size, MADV_DONTDUMP);
  return static_cast<char*>(start);
}

void* allocate(size_t size, MemoryKind kind, unsigned flags) {
  Memory& all = memory();
  const std::lock_guard lock(all.mutex);
  if (size > total_memory() - all.allocated) return nullptr;
  const size_t by_kernels = all.allocated_by_kernels + (kind == MemoryKind::KernelHeap ? size : 0);
  if (kind == MemoryKind::KernelHeap && by_kernels > all.limit_of_kernels) return nullptr;
  void* start = nullptr;
  if (!sanitizer::is_present()) {
    start = all.heap.take({0, size, kind});
  } else if (posix_memalign(&start, kAllocationAlignment, size) != 0) {
    return nullptr;
  }
  if (!start) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(start);
  all.regions[address] = {address, size, kind, flags};
  fill_fresh(all.heap.bytes_at(start), std::min(size, kMostFilledBytes));
  all.allocated += size;
  all.allocated_by_kernels = by_kernels;
  return start;
}

void limit_kernel_heap(size_t bytes) {
  const std::lock_guard lock(memory().mutex);
  memory().limit_of_kernels = bytes;
}

bool add_region(const Region& region) {
  Memory& all = memory();
  const std::lock_guard lock(all.mutex);
  const auto after = all.regions.lower_bound(region.start + region.size);
  if (after != all.regions.begin()) {
    const Region& before = std::prev(after)->second;
    if (before.start + before.size > region.start) return false;
  }
  return all.regions.emplace(region.start, region).second;
}

bool release(const void* start, MemoryKind kind) {
  Memory& all = memory();
  const std::lock_guard lock(all.mutex);
  const auto found = all.regions.find(reinterpret_cast<uintptr_t>(start));
  if (found == all.regions.end() || found->second.kind != kind) return false;
  const Region region = found->second;
  all.regions.erase(found);
  all.releases++;
  if (kind == MemoryKind::Registered) return true;
  all.allocated -= region.size;
  if (kind == MemoryKind::KernelHeap) all.allocated_by_kernels -= region.size;
  if (sanitizer::is_present()) {
    std::free(const_cast<void*>(start));
  } else {
    all.heap.give_back(region);
  }
  return true;
}

void release_all() {
  std::unique_lock lock(memory().mutex);
  const std::map<uintptr_t, Region> regions = memory().regions;
  lock.unlock();
  for (const auto& [start, region] : regions) {
    if (region.kind <= MemoryKind::Registered) release(reinterpret_cast<void*>(start), region.kind);
  }
}

std::optional<Region> find_region(const void* address) {
  Memory& all = memory();
  const std::lock_guard lock(all.mutex);
  const auto after = all.regions.upper_bound(reinterpret_cast<uintptr_t>(address));
  if (after == all.regions.begin() || !std::prev(after)->second.holds(address)) return std::nullopt;
  return std::prev(after)->second;
}

uint64_t release_count() { return memory().releases; }

Region heap_extent() { return memory().heap.extent(); }
Region visible_extent() { return memory().heap.visible_extent(); }
char* bytes_at(const void* address) { return memory().heap.bytes_at(address); }
const void* address_of(const char* bytes) { return memory().heap.address_of(bytes); }

// The device has half of the machine's memory.
size_t total_memory() {
  static const size_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2 >> 20 << 20;
  return bytes;
}

size_t free_memory() {
  const std::lock_guard lock(memory().mutex);
  return total_memory() - memory().allocated;
}

}  // namespace emulator

#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "report.h"
#include "sanitizer.h"

namespace emulator {
namespace {

constexpr size_t kAllocationAlignment = 512;
// The pages of a freed allocation of this size go back to the system.
constexpr size_t kLargeAllocation = 64 << 20;
constexpr size_t kPageBytes = 4096;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

// One range of addresses, so that translated code can tell device memory by one comparison.
class Heap {
 public:
  Heap() : start_(reserve_addresses(capacity())) {
    madvise(start_, capacity(), MADV_HUGEPAGE);
    gaps_[start_] = capacity();
  }

  void* take(size_t size) {
    for (auto [gap, gap_size] : gaps_) {
      if (gap_size < size) continue;
      gaps_.erase(gap);
      if (gap_size > size) gaps_[gap + size] = gap_size - size;
      used_ = std::max<size_t>(used_, gap + size - start_);
      return gap;
    }
    return nullptr;
  }

  void give_back(char* start, size_t size) {
    if (size >= kLargeAllocation) {
      char* page = start_ + round_up(start - start_, kPageBytes);
      madvise(page, (start + size - page) / kPageBytes * kPageBytes, MADV_DONTNEED);
    }
    if (auto next = gaps_.extract(start + size)) size += next.mapped();
    const auto gap = gaps_.emplace(start, size).first;
    if (gap == gaps_.begin()) return;
    if (auto& [before, before_size] = *std::prev(gap); before + before_size == start) {
      before_size += size;
      gaps_.erase(gap);
    }
  }

  Region extent() const { return {reinterpret_cast<uintptr_t>(start_), used_}; }

 private:
  // There is room for gaps between the allocations.
  static size_t capacity() { return 2 * total_memory(); }

  char* start_;
  std::atomic<size_t> used_ = 0;
  std::map<char*, size_t> gaps_;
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

bool is_allocated(MemoryKind kind) { return kind <= MemoryKind::KernelHeap; }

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
    start = all.heap.take(round_up(size, kAllocationAlignment));
  } else if (posix_memalign(&start, kAllocationAlignment, size) != 0) {
    return nullptr;
  }
  if (!start) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(start);
  all.regions[address] = {address, size, kind, flags};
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
  const size_t size = found->second.size;
  all.regions.erase(found);
  all.releases++;
  if (!is_allocated(kind)) return true;
  all.allocated -= size;
  if (kind == MemoryKind::KernelHeap) all.allocated_by_kernels -= size;
  char* bytes = static_cast<char*>(const_cast<void*>(start));
  if (sanitizer::is_present()) {
    std::free(bytes);
  } else {
    all.heap.give_back(bytes, round_up(size, kAllocationAlignment));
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

// The memory that kernels may use, and the list of what is what.
//
// The heap is mapped twice. Programs get addresses in one view, where the host can reach only pinned
// and managed memory. Kernels and copies use the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace emulator {

constexpr size_t kPageBytes = 4096;

enum class MemoryKind {
  Device,      // From `cudaMalloc`.
  Managed,     // From `cudaMallocManaged`.
  Pinned,      // From `cudaMallocHost`.
  KernelHeap,  // From `malloc` in a kernel.
  Registered,  // The program's own, after `cudaHostRegister`.
  // The rest outlives a reset of the device.
  Pooled,  // From `cudaMallocAsync`.
  Variable,
  ConstantVariable,
  ManagedVariable,
};

struct Region {
  uintptr_t start = 0;
  size_t size = 0;
  MemoryKind kind = MemoryKind::Device;
  unsigned flags = 0;

  bool holds(const void* address, size_t bytes = 1) const {
    const size_t offset = reinterpret_cast<uintptr_t>(address) - start;
    return offset < size && bytes <= size - offset;
  }
  bool is_of_host() const { return kind == MemoryKind::Pinned || kind == MemoryKind::Registered; }
  bool is_managed() const {
    return kind == MemoryKind::Managed || kind == MemoryKind::ManagedVariable;
  }
  bool is_visible_to_host() const { return is_of_host() || is_managed(); }
};

// Address space that takes up memory only where it is used.
char* reserve_addresses(size_t size);

// Gives null if the device has no such room.
void* allocate(size_t size, MemoryKind kind, unsigned flags = 0);

// How much all kernels together may hold from `malloc`.
constexpr size_t kDefaultKernelHeapBytes = 8 << 20;
void limit_kernel_heap(size_t bytes);

// Notes memory that the program has. It fails if a part of that is known already.
bool add_region(const Region& region);

// Frees or forgets the region that starts here, if it is of this kind.
bool release(const void* start, MemoryKind kind);

// Frees and forgets all that a reset of the device does.
void release_all();

std::optional<Region> find_region(const void* address);

// It changes whenever a region goes away.
uint64_t release_count();

// The part of the heap that has ever been in use, and what the host can reach of that. Both are empty
// under AddressSanitizer, whose own allocator knows where each allocation was made and freed.
Region heap_extent();
Region visible_extent();

// Where the emulator finds the bytes at an address that the program has, and the reverse.
char* bytes_at(const void* address);
const void* address_of(const char* bytes);

size_t total_memory();
size_t free_memory();

}  // namespace emulator

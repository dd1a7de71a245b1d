#include "findings.h"

#include <set>

#include "../block.h"
#include "../memory.h"

namespace emulator {
namespace {

using Identity = std::pair<const void*, size_t>;

// A kernel's access is known by its line, and any other by the calls that have led to it.
Identity identity_of(const HostCalls& calls) {
  size_t sum = 0;
  for (int frame = 0; frame < calls.depth; frame++)
    sum = 31 * sum + reinterpret_cast<uintptr_t>(calls.returns[frame]);
  return {nullptr, sum};
}

Identity identity_of(Access access) {
  const Activity& activity = *span_at(access.time)->activity;
  return activity.name ? identity_of(activity.order->calls) : Identity{access.place(), 0};
}

bool is_new(Identity one, Identity other) {
  static auto& seen = *new std::set<std::pair<Identity, Identity>>;
  return seen.insert(std::minmax(one, other)).second;
}

std::string describe(Access access, bool names_launch) {
  const Span& span = *span_at(access.time);
  const Activity& activity = *span.activity;
  const char* verb = access.writes() ? "write" : "read";
  if (activity.name)
    return format("  %s at %s\n    in %s\n", verb, activity.order->calls.describe().c_str(),
                  activity.name);
  const std::string launch =
      names_launch ? ", launched at " + activity.order->calls.describe() : "";
  return format("  %s%s at %s\n    in %s%s\n", access.is_strong() ? "atomic " : "", verb,
                access.place(), activity.shape.describe(span.block_rank, access.rank()).c_str(),
                launch.c_str());
}

std::string describe_shared(const Block& block, uint64_t offset) {
  const Kernel& kernel = *block.grid().launch().kernel;
  for (const SharedVariable& variable : kernel.shared) {
    if (offset - variable.offset < variable.size)
      return format("byte %lu of the shared variable %s", offset - variable.offset,
                    demangled(variable.name).c_str());
  }
  return format("byte %ld of dynamic shared memory", offset - kernel.dynamic_shared_offset);
}

std::string describe_memory(const char* bytes) {
  const Block* block = Block::running();
  if (block && block->is_shared(bytes))
    return describe_shared(*block, bytes - block->shared_window());
  const void* address = address_of(bytes);
  const std::optional<Region> region = find_region(address);
  if (!region) return format("global memory at %p", address);
  const std::string name = name_of_variable(region->start);
  const std::string what =
      name.empty() ? format("an allocation of %zu bytes", region->size) : "the variable " + name;
  return format("byte %zu of %s", reinterpret_cast<uintptr_t>(address) - region->start,
                what.c_str());
}

void print(const char* between, const char* bytes, const std::string& accesses) {
  note_mistake();
  cubuild_report(format("cubuild emulator: error: race between %s, on %s\n%s", between,
                        describe_memory(bytes).c_str(), accesses.c_str())
                     .c_str());
}

}  // namespace

void report_race(Access earlier, Access later, const char* bytes) {
  if (!is_new(identity_of(earlier), identity_of(later))) return;
  const Span &one = *span_at(earlier.time), &other = *span_at(later.time);
  const bool is_of_streams = one.activity != other.activity;
  const char* between = is_of_streams              ? "streams"
                        : one.block != other.block ? "blocks"
                        : earlier.rank() / kWarpSize != later.rank() / kWarpSize
                            ? "warps"
                            : "lanes of a warp";
  print(between, bytes, describe(earlier, is_of_streams) + describe(later, is_of_streams));
}

void report_race_with_host(Access earlier, bool host_writes, const char* bytes,
                           const HostCalls& calls) {
  if (!is_new(identity_of(earlier), identity_of(calls))) return;
  print("the device and the host", bytes,
        describe(earlier, true) +
            format("  %s at %s\n    in host code, which has not waited for that\n",
                   host_writes ? "write" : "read", calls.describe().c_str()));
}

}  // namespace emulator

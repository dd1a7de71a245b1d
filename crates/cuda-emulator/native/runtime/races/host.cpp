#include "host.h"

#include <sys/mman.h>

#include <utility>

#include "../cores.h"
#include "../memory.h"
#include "../settings.h"
#include "../signals.h"
#include "findings.h"

namespace emulator {
namespace {

constexpr int kOpen = PROT_READ | PROT_WRITE;
// The bits of the processor's flags, and of a fault's code.
constexpr greg_t kSingleStep = 0x100, kFaultOfWrite = 2;

bool is_any_guarded = false;

// The pages that are open for one instruction of this thread.
[[gnu::tls_model("initial-exec")]] thread_local char* stepped_pages[4];
[[gnu::tls_model("initial-exec")]] thread_local unsigned stepped_count = 0;

// The activity of this time, unless the thread follows it. A stream's callback follows what is before it there.
const Activity* open_activity_at(Time time, const StreamOrder* own) {
  const Span* span = time == 0 ? nullptr : span_at(time);
  return span && !is_before(*span->activity, own) ? span->activity : nullptr;
}

int protection_for(PageTimes times) {
  return open_activity_at(times.written, nullptr) ? PROT_NONE
         : open_activity_at(times.read, nullptr)  ? PROT_READ
                                                  : kOpen;
}

// Whether the access is a race, or else a poll of the device's signal. Either way the page has served.
bool meets_device(const char* bytes, bool writes, const ucontext_t& context) {
  const Cell& cell = cell_of_byte(bytes);
  for (const Access other : {cell.write, cell.others[0], cell.others[1]}) {
    const Activity* activity = open_activity_at(other.time, running_order.get());
    if (!activity || (!writes && !other.writes())) continue;
    if (other.is_strong() && (other.who & Access::kUpdatesBit) == 0) {
      note_host_signal(*activity);
    } else {
      report_race_with_host(other, writes, bytes, calls_at(context));
    }
    return true;
  }
  return false;
}

}  // namespace

void guard_from_host() {
  const Region extent = visible_extent();
  char* start = reinterpret_cast<char*>(extent.start);
  const char* bytes = bytes_at(start);
  if (std::exchange(is_any_guarded, false)) mprotect(start, extent.size, kOpen);
  for (size_t first = 0, end = 0; first < extent.size; first = end) {
    PageTimes last = times_of_page(bytes + first);
    const int protection = protection_for(last);
    for (end = first + kPageBytes; end < extent.size; end += kPageBytes) {
      const PageTimes next = times_of_page(bytes + end);
      if ((next.read != last.read || next.written != last.written) &&
          protection_for(next) != protection)
        break;
      last = next;
    }
    if (protection == kOpen) continue;
    if (!std::exchange(is_any_guarded, true)) take_signals();
    mprotect(start + first, end - first, protection);
  }
}

bool check_host_access(const void* address, ucontext_t& context) {
  if (!settings().checks_races || !visible_extent().holds(address)) return false;
  const HeldCore core;
  char* page = reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(address) & -kPageBytes);
  const bool writes = (context.uc_mcontext.gregs[REG_ERR] & kFaultOfWrite) != 0;
  // A callback that follows all work on the page has it for good, or it would be slow.
  const PageTimes times = times_of_page(bytes_at(page));
  const bool is_open = open_activity_at(times.read, running_order.get()) ||
                       open_activity_at(times.written, running_order.get());
  if (is_open && !meets_device(bytes_at(address), writes, context) &&
      stepped_count < std::size(stepped_pages)) {
    stepped_pages[stepped_count++] = page;
    context.uc_mcontext.gregs[REG_EFL] |= kSingleStep;
  }
  return mprotect(page, kPageBytes, kOpen) == 0;
}

bool finish_host_access(ucontext_t& context) {
  if (stepped_count == 0) return false;
  const HeldCore core;
  context.uc_mcontext.gregs[REG_EFL] &= ~kSingleStep;
  for (; stepped_count > 0; stepped_count--) {
    char* page = stepped_pages[stepped_count - 1];
    mprotect(page, kPageBytes, protection_for(times_of_page(bytes_at(page))));
    is_any_guarded = true;
  }
  return true;
}

}  // namespace emulator

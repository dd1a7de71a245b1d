// The check for races, between streams and the host.
//
// Two accesses race if one writes, they are not both strong, and nothing orders them. The check has three
// parts: this one knows the order of whole launches and copies, `block_order.h` that of threads, and
// `shadow.h` keeps the last accesses to each word. All its state belongs to whoever holds the one core.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "../launch.h"
#include "../report.h"

namespace emulator {

// The check's clock. It moves on at each start of a block and at each synchronisation.
using Time = uint32_t;
inline Time now = 1;
Time tick();

// Where an operation stands among the others.
struct StreamOrder {
  uint64_t stream = 0;
  uint64_t number = 0;
  // For each stream, the number of its last operation that is this one or before it.
  std::map<uint64_t, uint64_t> known;
  // Where the program has asked for it.
  HostCalls calls;
};

std::shared_ptr<const StreamOrder> follow_in_stream(uint64_t stream,
                                                    const std::vector<const StreamOrder*>& before,
                                                    bool has_work);

// That of the operation which this thread of the system is doing.
inline thread_local std::shared_ptr<const StreamOrder> running_order;

// The host has waited for this operation.
void note_host_wait(const StreamOrder& order);

// An operation that touches memory.
struct Activity {
  std::shared_ptr<const StreamOrder> order;
  // Such as `a copy`. It is null for a kernel.
  const char* name;
  LaunchShape shape;
  Time start;
  // All that was done before this time is ordered before the activity.
  Time settled;
  Time end = 0;

  bool is_running() const { return end == 0; }
};

Activity& begin_activity(const char* name, const LaunchShape& shape = {});
void end_activity(Activity& activity);

// A stretch of time in which one block of one activity ran.
struct Span {
  Time start;
  // When the block first began, which serves as its name.
  Time block;
  uint64_t block_rank;
  const Activity* activity;
};

void add_span(const Span& span);

// It is null if the time is so long ago that all later work follows it.
const Span* span_at(Time time);

// Whether an activity is over before an operation begins. Null stands for the host.
bool is_before(const Activity& earlier, const StreamOrder* later);

// The host has seen a strong write of this activity, and so counts as having waited for it.
void note_host_signal(const Activity& activity);

}  // namespace emulator

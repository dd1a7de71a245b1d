#include "activities.h"

#include <algorithm>
#include <deque>
#include <list>
#include <mutex>

#include "../cores.h"
#include "block_order.h"
#include "host.h"
#include "shadow.h"

namespace emulator {
namespace {

// A race with an activity that lies further back is not found.
constexpr size_t kMostActivities = 1024;
// Between two activities, the clock starts anew once it has come so far.
constexpr Time kLateTime = Time{1} << 31;

struct History {
  std::list<Activity> activities;
  std::deque<Span> spans;
  // The host makes operations without holding the core.
  std::mutex host_mutex;
  uint64_t last_number = 0;
  std::map<uint64_t, uint64_t> known_to_host;
};

History& history() {
  static History& instance = *new History;
  return instance;
}

bool knows(const std::map<uint64_t, uint64_t>& known, uint64_t stream, uint64_t number) {
  const auto found = known.find(stream);
  return found != known.end() && found->second >= number;
}

void learn(std::map<uint64_t, uint64_t>& known, uint64_t stream, uint64_t number) {
  known[stream] = std::max(known[stream], number);
}

void teach_host(const StreamOrder& order) {
  const std::lock_guard lock(history().host_mutex);
  for (const auto [stream, number] : order.known) learn(history().known_to_host, stream, number);
}

void forget_old_activities() {
  std::list<Activity>& activities = history().activities;
  std::deque<Span>& spans = history().spans;
  while (!activities.empty() && !activities.front().is_running() &&
         (activities.size() > kMostActivities || is_before(activities.front(), nullptr))) {
    // Its spans are the first, unless it has run beside another.
    const Activity* oldest = &activities.front();
    for (auto span = spans.begin(); span != spans.end() && span->start < oldest->end; ++span) {
      if (span->activity == oldest) span->activity = nullptr;
    }
    while (!spans.empty() && !spans.front().activity) spans.pop_front();
    activities.pop_front();
  }
}

}  // namespace

Time tick() {
  if (now == UINT32_MAX)
    stop(nullptr, "this kernel synchronises too often for racecheck; give it a smaller problem");
  return ++now;
}

std::shared_ptr<const StreamOrder> follow_in_stream(uint64_t stream,
                                                    const std::vector<const StreamOrder*>& before,
                                                    bool has_work) {
  const auto order = std::make_shared<StreamOrder>();
  if (has_work) order->calls = HostCalls::here();
  const std::lock_guard lock(history().host_mutex);
  order->stream = stream;
  order->known[stream] = order->number = ++history().last_number;
  for (const StreamOrder* earlier : before) {
    for (const auto [other, number] : earlier->known) {
      if (!knows(history().known_to_host, other, number)) learn(order->known, other, number);
    }
  }
  return order;
}

void note_host_wait(const StreamOrder& order) {
  const HeldCore core;
  teach_host(order);
  forget_old_activities();
  guard_from_host();
}

void note_host_signal(const Activity& activity) { teach_host(*activity.order); }

bool is_before(const Activity& earlier, const StreamOrder* later) {
  const auto [stream, number] = std::pair(earlier.order->stream, earlier.order->number);
  if (later && knows(later->known, stream, number)) return true;
  const std::lock_guard lock(history().host_mutex);
  return knows(history().known_to_host, stream, number);
}

Activity& begin_activity(const char* name, const LaunchShape& shape) {
  std::list<Activity>& activities = history().activities;
  if (now > kLateTime && std::ranges::none_of(activities, &Activity::is_running)) {
    activities.clear();
    history().spans.clear();
    forget_all_accesses();
    now = 1;
  }
  const auto is_open = [](const Activity& other) { return !is_before(other, running_order.get()); };
  const auto first_open = std::ranges::find_if(activities, is_open);
  const Time start = tick();
  if (std::ranges::none_of(activities, &Activity::is_running) && first_open == activities.end())
    forget_knowledge();
  const Time settled = first_open == activities.end() ? start : first_open->start;
  return activities.emplace_back(Activity{running_order, name, shape, start, settled});
}

void end_activity(Activity& activity) {
  activity.end = tick();
  forget_old_activities();
  guard_from_host();
}

void add_span(const Span& span) { history().spans.push_back(span); }

const Span* span_at(Time time) {
  const std::deque<Span>& spans = history().spans;
  const auto after = std::ranges::upper_bound(spans, time, {}, &Span::start);
  return after != spans.begin() && std::prev(after)->activity ? &*std::prev(after) : nullptr;
}

}  // namespace emulator

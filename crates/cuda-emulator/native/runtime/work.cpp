#include "work.h"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "cores.h"
#include "races/activities.h"
#include "settings.h"

namespace emulator {

struct Operation {
  uint64_t number = 0;
  double added_at = 0;
  Work work;
  // Both lists are dropped when it is done.
  std::vector<Ticket> before, after;
  size_t unfinished_before = 0;
  // The thread that waits for it, or `kHelpers`.
  const void* wanted_by = nullptr;
  bool was_asked_for = false;
  bool is_done = false;
  // It is null unless races are checked.
  std::shared_ptr<const StreamOrder> order;
};

namespace {

// A GPU's queue is full at about so many operations, and the host must then wait.
constexpr size_t kMostPending = 1024;
// For how long work is left that nobody waits for. Each time that this runs out, it is halved.
constexpr double kLongestDelay = 1, kShortestDelay = 0.001;
// After so long without any progress, kernels are taken to be waiting for the host.
constexpr double kStuckSeconds = 0.05;

const char kHelpers[] = "helpers";

std::atomic<cudaError_t> device_error = cudaSuccess;
std::atomic<int> busy_threads = 0, interludes = 0;
std::atomic<double> last_progress = 0, last_interlude = 0;
std::atomic<bool> is_finishing = false;

class Queue {
 public:
  static Queue& instance() {
    static Queue& queue = *new Queue;
    return queue;
  }

  void add(const Ticket& operation, const std::vector<Ticket>& before) {
    const std::lock_guard lock(mutex_);
    operation->number = ++last_number_;
    for (const Ticket& earlier : before) {
      if (!earlier || earlier->is_done) continue;
      operation->before.push_back(earlier);
      earlier->after.push_back(operation);
    }
    operation->unfinished_before = operation->before.size();
    pending_[operation->number] = operation;
    if (operation->before.empty()) ready_[operation->number] = operation;
    if (helpers_ == 0) call_helper();
  }

  // Does the operation and all before it on this thread, as far as no other has begun that.
  void wait_for(const Ticket& operation) {
    static thread_local const char self = 0;
    Lock lock(mutex_);
    delay_ = kLongestDelay;
    want(operation, &self);
    waiters_++;
    while (!operation->is_done) {
      if (!run_one(lock, &self)) has_changed_.wait(lock);
    }
    waiters_--;
  }

  // Has helpers do the operation. Returns when it is done, when it seems to wait for the host, or in time.
  void hurry(const Ticket& operation, double seconds) {
    Lock lock(mutex_);
    last_progress = seconds_now();
    start(operation);
    for (const double end = seconds_now() + seconds; !operation->is_done && seconds_now() < end;) {
      if (busy_threads == 0 && running_ > 0 && seconds_now() - last_progress > kStuckSeconds)
        return;
      has_changed_.wait_for(lock, std::chrono::milliseconds(10));
    }
  }

  bool ask_for(const Ticket& operation) {
    const std::lock_guard lock(mutex_);
    if (!operation->is_done && std::exchange(operation->was_asked_for, true)) start(operation);
    return operation->is_done;
  }

  // The oldest operation that is not done, if more than so many are not.
  Ticket oldest_beyond(size_t count) {
    const std::lock_guard lock(mutex_);
    return pending_.size() > count ? pending_.begin()->second : nullptr;
  }

  bool start_all() {
    const std::lock_guard lock(mutex_);
    if (waiters_ == 0 || !ready_.empty()) last_hope_ = seconds_now();
    if (!ready_.empty()) start_pending();
    const double since = std::max<double>(last_hope_, last_progress);
    return busy_threads != 0 || seconds_now() - since < settings().patience;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // A thread that waits takes over what was left to helpers, but not the reverse.
  static void want(const Ticket& last, const void* wanter) {
    for (std::vector<Operation*> open = {last.get()}; !open.empty();) {
      Operation& operation = *open.back();
      open.pop_back();
      if (operation.wanted_by == wanter || (wanter == kHelpers && operation.wanted_by)) continue;
      operation.wanted_by = wanter;
      for (const Ticket& earlier : operation.before) open.push_back(earlier.get());
    }
  }

  void start(const Ticket& operation) {
    want(operation, kHelpers);
    call_helper();
  }

  void start_pending() {
    for (const auto& [number, operation] : pending_) operation->wanted_by = kHelpers;
    call_helper();
  }

  void call_helper() {
    if (idle_helpers_ > 0) return has_changed_.notify_all();
    helpers_++;
    idle_helpers_++;
    start_thread([](void* self) -> void* { static_cast<Queue*>(self)->help(); }, this);
  }

  [[noreturn]] void help() {
    for (Lock lock(mutex_);;) {
      idle_helpers_--;
      while (run_one(lock, kHelpers)) continue;
      idle_helpers_++;
      if (is_overdue()) {
        delay_ = std::max(delay_ / 2, kShortestDelay);
        start_pending();
      } else {
        has_changed_.wait_for(lock, std::chrono::duration<double>(delay_ / 2));
      }
    }
  }

  // While something runs, it is that which may be waiting, as a callback can.
  bool is_overdue() const {
    if (ready_.empty() || interludes != 0 || busy_threads != 0) return false;
    const double since =
        running_ != 0 || waiters_ != 0 ? last_progress.load() : ready_.begin()->second->added_at;
    return seconds_now() - std::max<double>(since, last_interlude) > delay_;
  }

  // Runs the newest operation that is ready and wanted, if there is one.
  bool run_one(Lock& lock, const void* wanter) {
    auto found = ready_.rbegin();
    while (found != ready_.rend() && found->second->wanted_by != wanter) ++found;
    if (found == ready_.rend()) return false;
    const Ticket operation = found->second;
    ready_.erase(operation->number);
    running_++;
    last_progress = seconds_now();
    lock.unlock();
    perform(*operation);
    lock.lock();
    running_--;
    last_progress = seconds_now();
    operation->is_done = true;
    pending_.erase(operation->number);
    bool is_news = wanter == kHelpers || waiters_ > 1;
    for (const Ticket& later : std::exchange(operation->after, {})) {
      if (--later->unfinished_before != 0) continue;
      ready_[later->number] = later;
      is_news |= later->wanted_by == kHelpers;
    }
    operation->before.clear();
    if (is_news) has_changed_.notify_all();
    return true;
  }

  static void perform(Operation& operation) {
    const Work work = std::exchange(operation.work, nullptr);
    if (!work || device_error != cudaSuccess) return;
    running_order = operation.order;
    if (const cudaError_t error = work()) device_error = error;
    running_order = nullptr;
  }

  std::mutex mutex_;
  std::condition_variable has_changed_;
  // By their numbers: those that are not done, and those of them that could begin.
  std::map<uint64_t, Ticket> pending_, ready_;
  uint64_t last_number_ = 0;
  unsigned waiters_ = 0, running_ = 0, helpers_ = 0, idle_helpers_ = 0;
  double delay_ = kLongestDelay;
  // When it was last seen that the host did not wait, or that other work could begin.
  double last_hope_ = 0;
};

}  // namespace

Ticket add_operation(uint64_t stream, Work work, const std::vector<Ticket>& before) {
  auto operation = std::make_shared<Operation>();
  operation->added_at = seconds_now();
  if (settings().checks_races) {
    std::vector<const StreamOrder*> earlier;
    for (const Ticket& one : before) {
      if (one) earlier.push_back(one->order.get());
    }
    operation->order = follow_in_stream(stream, earlier, work != nullptr);
  }
  operation->work = std::move(work);
  Queue::instance().add(operation, before);
  return operation;
}

void keep_pace_with(const Ticket& operation) {
  Queue& queue = Queue::instance();
  if (settings().checks_races) return queue.hurry(operation, INFINITY);
  if (const Ticket oldest = queue.oldest_beyond(kMostPending)) queue.wait_for(oldest);
}

void wait_for(const Ticket& operation) {
  if (!operation) return;
  Queue::instance().wait_for(operation);
  if (operation->order) note_host_wait(*operation->order);
}

bool is_done(const Ticket& operation) {
  if (operation && !Queue::instance().ask_for(operation)) {
    sched_yield();
    return false;
  }
  if (operation && operation->order) note_host_wait(*operation->order);
  return true;
}

void finish_work() {
  Queue& queue = Queue::instance();
  is_finishing = true;
  const double end = seconds_now() + settings().patience;
  for (Ticket last, oldest; (oldest = queue.oldest_beyond(0)) && oldest != last; last = oldest)
    queue.hurry(oldest, end - seconds_now());
  is_finishing = false;
}

bool is_finishing_work() { return is_finishing; }

cudaError_t sticky_error() { return device_error; }
void clear_sticky_error() { device_error = cudaSuccess; }

void note_busy_threads(int change) {
  last_progress = seconds_now();
  busy_threads += change;
}

Interlude::Interlude() { interludes++; }

Interlude::~Interlude() {
  last_interlude = seconds_now();
  interludes--;
}

bool start_other_work() { return Queue::instance().start_all(); }

}  // namespace emulator

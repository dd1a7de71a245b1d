#include "block_order.h"

#include <algorithm>
#include <deque>
#include <queue>
#include <unordered_map>

#include "../thread.h"

namespace emulator {

using LaneTimes = std::array<Time, kWarpSize>;

struct Knowledge {
  // It tells of no access from this time on.
  Time time;
  const Knowledge* sources[2];
  // The rest is about one thread. It is 0 if this only joins its sources.
  Time block = 0;
  Time barrier_time = 0;
  Time warp_time = 0;
  unsigned rank = 0;
  const LaneTimes* lane_times = nullptr;
  // Whether it tells only of the reads before the last barrier.
  bool is_of_reads = false;

  bool covers(Time access_time, unsigned access_rank, bool writes) const {
    if (is_of_reads) return !writes && access_time < barrier_time;
    if (access_time < (access_rank == rank ? time : barrier_time)) return true;
    if (access_rank / kWarpSize != rank / kWarpSize) return false;
    return access_time < warp_time ||
           (lane_times && access_time < (*lane_times)[access_rank % kWarpSize]);
  }
};

// Goes back through a graph only as far as it must, and goes on from there for the next question.
class KnowledgeSearch {
 public:
  bool covers(const Knowledge* root, Time block, Time time, unsigned rank, bool writes) {
    if (!root) return false;
    if (root != root_) {
      *this = {};
      visit(root_ = root);
    }
    for (const Knowledge* known : found_[block]) {
      if (known->covers(time, rank, writes)) return true;
    }
    while (!open_.empty() && open_.top().first > time) {
      const Knowledge& next = *open_.top().second;
      open_.pop();
      for (const Knowledge* source : next.sources) visit(source);
      if (next.block != 0) found_[next.block].push_back(&next);
      if (next.block == block && next.covers(time, rank, writes)) return true;
    }
    return false;
  }

  void clear() { root_ = nullptr; }

 private:
  void visit(const Knowledge* knowledge) {
    if (knowledge && !std::exchange(is_seen_[knowledge], true))
      open_.emplace(knowledge->time, knowledge);
  }

  const Knowledge* root_ = nullptr;
  std::priority_queue<std::pair<Time, const Knowledge*>> open_;
  std::unordered_map<const Knowledge*, bool> is_seen_;
  std::unordered_map<Time, std::vector<const Knowledge*>> found_;
};

namespace {

// What a strong read of some bytes acquires: in any block, and besides in the block of the last writer.
struct Signal {
  const Knowledge* to_all = nullptr;
  const Knowledge* in_block = nullptr;
  Time block = 0;
};

struct Store {
  std::deque<Knowledge> knowledge;
  std::deque<LaneTimes> lane_times;
  std::unordered_map<const void*, Signal> signals;
};

Store& store() {
  static Store& instance = *new Store;
  return instance;
}

const Knowledge* joined(const Knowledge* one, const Knowledge* other) {
  const auto has = [](const Knowledge* whole, const Knowledge* part) {
    return !part || whole == part ||
           (whole && (whole->sources[0] == part || whole->sources[1] == part));
  };
  if (has(one, other)) return one;
  if (has(other, one)) return other;
  return &store().knowledge.emplace_back(Knowledge{std::max(one->time, other->time), {one, other}});
}

}  // namespace

void forget_knowledge() {
  if (!store().knowledge.empty()) store() = {};
}

BlockOrder::BlockOrder(const char* start, size_t shared, size_t all)
    : memory(start),
      shared_bytes(shared),
      all_bytes(all),
      common_search_(new KnowledgeSearch),
      own_search_(new KnowledgeSearch) {}

BlockOrder::~BlockOrder() = default;

void BlockOrder::Released::add(const Released& other) {
  const bool is_one = in_block == to_all && other.in_block == other.to_all;
  in_block = joined(in_block, other.in_block);
  to_all = is_one ? in_block : joined(to_all, other.to_all);
}

void BlockOrder::begin(const Activity* activity, uint64_t block_rank, unsigned thread_count) {
  barrier_time = tick();
  span = {now, now, block_rank, activity};
  add_span(span);
  settled = activity->settled;
  if (std::exchange(has_details_, false)) {
    std::fill_n(threads_.begin(), thread_count_, ThreadOrder{});
    for (WarpOrder& warp : warps_) warp.has_rows = false;
  }
  thread_count_ = thread_count;
  common_ = {};
  common_search_->clear();
  own_search_->clear();
}

void BlockOrder::resume() {
  if (const Span* last = span_at(now); last && last->block == span.block) return;
  span.start = tick();
  add_span(span);
}

void BlockOrder::synchronize_block() {
  barrier_time = tick();
  if (!std::exchange(has_details_, false)) return;
  for (unsigned rank = 0; rank < thread_count_; rank++) {
    const ThreadOrder own = std::exchange(threads_[rank], {});
    common_.known = joined(common_.known, own.known);
    common_.released.add(own.released);
  }
  for (WarpOrder& warp : warps_) warp.has_rows = false;
}

void BlockOrder::synchronize_warp(unsigned number, uint32_t lanes) {
  WarpOrder& warp = warps_[number];
  ThreadOrder* threads = &threads_[number * kWarpSize];
  tick();
  if (has_details_) {
    ThreadOrder all;
    for (const unsigned lane : SetBits{lanes}) {
      all.known = joined(all.known, threads[lane].known);
      all.released.add(threads[lane].released);
    }
    for (const unsigned lane : SetBits{lanes}) threads[lane] = all;
  }
  if (lanes == ~uint32_t{0}) {
    warp.barrier_time = now;
    return;
  }
  has_details_ = true;
  if (!std::exchange(warp.has_rows, true)) warp.rows = {};
  LaneTimes row = {};
  for (const unsigned lane : SetBits{lanes}) {
    for (unsigned other = 0; other < kWarpSize; other++)
      row[other] = std::max(row[other], warp.rows[lane][other]);
    row[lane] = now;
  }
  for (const unsigned lane : SetBits{lanes}) warp.rows[lane] = row;
}

void BlockOrder::arrive_with_warp(unsigned warp, const Knowledge*& barrier) {
  synchronize_warp(warp, ~uint32_t{0});
  barrier = joined(barrier, snapshot(warp * kWarpSize));
}

void BlockOrder::learn(unsigned rank, const Knowledge* knowledge) {
  ThreadOrder& own = threads_[rank];
  if (!knowledge || std::exchange(own.last_learned, knowledge) == knowledge) return;
  own.known = joined(own.known, knowledge);
  own.has_released_reads = false;
  has_details_ = true;
}

const Knowledge* BlockOrder::snapshot(unsigned rank) {
  const WarpOrder& warp = warps_[rank / kWarpSize];
  const LaneTimes* lanes =
      warp.has_rows ? &store().lane_times.emplace_back(warp.rows[rank % kWarpSize]) : nullptr;
  return &store().knowledge.emplace_back(Knowledge{tick(),
                                                   {common_.known, threads_[rank].known},
                                                   span.block,
                                                   barrier_time,
                                                   warp.barrier_time,
                                                   rank,
                                                   lanes});
}

void BlockOrder::fence(bool is_of_block) {
  const Knowledge* done = snapshot(cubuild_context.rank);
  threads_[cubuild_context.rank].released.add({done, is_of_block ? nullptr : done});
  has_details_ = true;
}

bool BlockOrder::has_fenced() const {
  return threads_[cubuild_context.rank].released.in_block || common_.released.in_block;
}

// A read has its value when its thread passes a barrier. So a flag that is stored later needs no fence
// to tell others that they may overwrite what was read. CUB's algorithms that work in place rely on that.
void BlockOrder::release_reads() {
  ThreadOrder& own = threads_[cubuild_context.rank];
  if (barrier_time == span.block || std::exchange(own.has_released_reads, true)) return;
  Knowledge reads = {tick(), {common_.known, own.known}, span.block, barrier_time};
  reads.is_of_reads = true;
  own.released.to_all = joined(own.released.to_all, &store().knowledge.emplace_back(reads));
}

bool BlockOrder::is_shared(const void* bytes) const {
  return static_cast<size_t>(static_cast<const char*>(bytes) - memory) < shared_bytes;
}

void BlockOrder::release(const void* bytes, bool continues_sequence) {
  Released& released = threads_[cubuild_context.rank].released;
  if (!continues_sequence && !is_shared(bytes)) release_reads();
  if (store().knowledge.empty()) return;
  released.add(common_.released);
  has_details_ = true;
  if (!released.in_block && !released.to_all) {
    if (!continues_sequence) store().signals.erase(bytes);
    return;
  }
  Signal& signal = store().signals[bytes];
  if (!continues_sequence) signal = {};
  if (std::exchange(signal.block, span.block) != span.block) signal.in_block = nullptr;
  signal.to_all = joined(signal.to_all, released.to_all);
  if (released.in_block != released.to_all)
    signal.in_block = joined(signal.in_block, released.in_block);
}

void BlockOrder::acquire(const void* bytes) {
  const auto found = store().signals.find(bytes);
  if (found == store().signals.end()) return;
  const Signal& signal = found->second;
  // Later blocks use the same bytes for their shared memory.
  const bool is_own = signal.block == span.block;
  if (is_own || !is_shared(bytes)) learn(cubuild_context.rank, signal.to_all);
  if (is_own) learn(cubuild_context.rank, signal.in_block);
}

void BlockOrder::arrive_at(const void* barrier) {
  fence(true);
  release(barrier, true);
}

bool BlockOrder::follows(Time time, unsigned other_rank, bool writes) {
  const Span* other = time >= span.start ? &span : span_at(time);
  if (!other) return true;
  const unsigned rank = cubuild_context.rank;
  if (other->block == span.block) {
    const WarpOrder& warp = warps_[rank / kWarpSize];
    const Knowledge own = {UINT32_MAX,
                           {},
                           span.block,
                           barrier_time,
                           warp.barrier_time,
                           rank,
                           warp.has_rows ? &warp.rows[rank % kWarpSize] : nullptr};
    if (own.covers(time, other_rank, writes)) return true;
  } else if (other->activity != span.activity &&
             is_before(*other->activity, span.activity->order.get())) {
    return true;
  }
  return common_search_->covers(common_.known, other->block, time, other_rank, writes) ||
         own_search_->covers(threads_[rank].known, other->block, time, other_rank, writes);
}

}  // namespace emulator

#include "shadow.h"

#include <sys/mman.h>

#include <bit>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "../block.h"
#include "../cores.h"
#include "../memory.h"
#include "../settings.h"
#include "../work.h"
#include "findings.h"

namespace emulator {
namespace {

constexpr unsigned kChunkShift = 20;
constexpr size_t kChunkBytes = size_t{1} << kChunkShift;
constexpr size_t kChunkCount = size_t{1} << (47 - kChunkShift);
constexpr size_t kWordBytes = 4;
constexpr size_t kMostPlaces = size_t{1} << (32 - Access::kPlaceShift);

// With this time as its last write, a word has a cell for each byte.
constexpr Time kIsDivided = UINT32_MAX;

// The shadow of a range of memory.
struct Chunk {
  Cell cells[kChunkBytes / kWordBytes];
  PageTimes pages[kChunkBytes / kPageBytes];
};

Chunk** chunks = nullptr;

struct Records {
  // Kernels are loaded while others run.
  std::mutex mutex;
  std::vector<const char*> places = {"one of too many lines"};
  std::unordered_map<const char*, uint32_t> place_numbers;
  std::vector<Chunk*> chunks;
};

Records& records() {
  static Records& instance = *[] {
    chunks = reinterpret_cast<Chunk**>(reserve_addresses(kChunkCount * sizeof(Chunk*)));
    return new Records;
  }();
  return instance;
}

[[gnu::noinline]] Chunk* new_chunk() {
  char* memory = reserve_addresses(sizeof(Chunk));
  madvise(memory, sizeof(Chunk), MADV_HUGEPAGE);
  return records().chunks.emplace_back(reinterpret_cast<Chunk*>(memory));
}

[[gnu::always_inline]] inline Chunk& chunk_of(const char* bytes) {
  Chunk*& chunk = chunks[reinterpret_cast<uintptr_t>(bytes) >> kChunkShift];
  if (!chunk) [[unlikely]]
    chunk = new_chunk();
  return *chunk;
}

size_t offset_in_chunk(const char* bytes) {
  return reinterpret_cast<uintptr_t>(bytes) % kChunkBytes;
}

Cell* byte_cells(Cell& word) {
  if (word.write.time != kIsDivided) {
    const Cell* bytes = new Cell[kWordBytes]{word, word, word, word};
    word = {{0, kIsDivided}, {std::bit_cast<Access>(bytes)}};
  }
  return std::bit_cast<Cell*>(word.others[0]);
}

// One access that is being made, and what it is sure to follow.
struct Visit {
  Access own;
  // It follows all before `settled`. From `start` on, it follows its own thread and all before `barrier_time`.
  Time settled, start, barrier_time;
  // It is null for a copy.
  BlockOrder* order;
  // For a write: the bytes that it will store, if they are known, less the address of their target.
  std::optional<ptrdiff_t> value_distance;

  [[gnu::always_inline]] bool surely_follows(Access other) const {
    return other.time < settled ||
           (other.time >= start && (other.time < barrier_time || other.rank() == own.rank()));
  }

  [[gnu::always_inline]] void check(Access other, const char* bytes, size_t size) const {
    if (!surely_follows(other)) [[unlikely]]
      look_closer(other, bytes, size);
  }

  [[gnu::noinline]] void look_closer(Access other, const char* bytes, size_t size) const {
    if (!own.writes() && !other.writes()) return;
    // A loop around a compare-and-swap starts with a plain read, whose value is only a guess.
    if ((!own.writes() || !other.writes()) && ((own.who | other.who) & Access::kComparesBit) != 0)
      return;
    const Span* span = span_at(other.time);
    if (!span) return;
    const bool is_same_block = order && span->block == order->span.block;
    if (own.is_strong() && other.is_strong() &&
        (is_same_block || ((own.who | other.who) & Access::kOfBlockBit) == 0))
      return;
    // Threads that all store one value, such as a flag, have the same effect in any order.
    if (value_distance && other.writes() && !other.is_strong() &&
        std::memcmp(bytes, bytes + *value_distance, size) == 0)
      return;
    if (order ? order->follows(other.time, other.rank(), other.writes())
              : is_before(*span->activity, running_order.get()))
      return;
    report_race(other, own, bytes);
  }

  [[gnu::always_inline]] void touch(Cell& cell, const char* bytes, size_t size) const {
    check(cell.write, bytes, size);
    const uint32_t all = cell.others[0].who & cell.others[1].who & own.who;
    const uint32_t any = cell.others[0].who | cell.others[1].who | own.who;
    const bool are_all_strong = (all & Access::kStrongBit) != 0 && (any & Access::kOfBlockBit) == 0;
    if ((any & Access::kWritesBit) != 0 && !are_all_strong) {
      check(cell.others[0], bytes, size);
      check(cell.others[1], bytes, size);
    }
    if (own.writes() && !own.is_strong()) {
      cell = {own};
    } else {
      cell.others[surely_follows(cell.others[0]) && (own.writes() || !cell.others[0].writes())
                      ? 0
                      : 1] = own;
    }
  }

  [[gnu::noinline]] void touch_bytes(Cell& word, const char* bytes, size_t size) const {
    Cell* cells = byte_cells(word) + offset_in_chunk(bytes) % kWordBytes;
    for (size_t byte = 0; byte < size; byte++) touch(cells[byte], bytes + byte, 1);
  }

  // The bytes must be one word, or lie within one.
  [[gnu::always_inline]] void touch_word(const char* bytes, size_t size) const {
    Chunk& chunk = chunk_of(bytes);
    PageTimes& page = chunk.pages[offset_in_chunk(bytes) / kPageBytes];
    (own.writes() ? page.written : page.read) = own.time;
    Cell& word = chunk.cells[offset_in_chunk(bytes) / kWordBytes];
    if (size != kWordBytes || word.write.time == kIsDivided) [[unlikely]]
      return touch_bytes(word, bytes, size);
    touch(word, bytes, kWordBytes);
  }

  [[gnu::noinline]] void touch_range(const char* bytes, size_t size) const {
    for (const char* end = bytes + size; bytes != end;) {
      const size_t part =
          std::min<size_t>(end - bytes, kWordBytes - offset_in_chunk(bytes) % kWordBytes);
      touch_word(bytes, part);
      bytes += part;
    }
  }
};

// This is the whole check, for any access of a kernel. What CUDA's own headers keep in the reserved
// part of shared memory is not judged.
[[gnu::noinline]] void watch_closely(const Site& site, const char* bytes, const char* value) {
  BlockOrder& order = *Block::running()->order();
  const auto offset = static_cast<size_t>(bytes - order.memory);
  if (offset >= order.shared_bytes && offset < order.all_bytes) return;
  const bool is_shared = offset < order.shared_bytes;
  uint32_t tag = site.tag;
  const bool is_strong = (site.flags & kIsStrong) != 0, writes = (site.flags & kWrites) != 0;
  // In shared memory, a `volatile` write with no fence before it is data for lanes that are taken to
  // be in step, and no signal. compute-sanitizer reports that too.
  if (is_shared && writes && (site.flags & kIsVolatile) != 0 && !order.has_fenced())
    tag &= ~Access::kStrongBit;
  if (is_strong && (!writes || (site.flags & kUpdates) != 0)) order.acquire(bytes);
  const Visit visit = {{tag | cubuild_context.rank, now},
                       is_shared ? order.barrier_time : order.settled,
                       is_shared ? 0 : order.span.start,
                       order.barrier_time,
                       &order,
                       value ? std::optional(value - bytes) : std::nullopt};
  if (offset >= kReservedSharedBytes) visit.touch_range(bytes, site.size);
  if ((site.flags & kReleases) != 0) order.fence((site.flags & kIsOfBlock) != 0);
  if (is_strong && writes) order.release(bytes, (site.flags & kUpdates) != 0);
}

// Notes a plain access to whole words that plainly follows all that it meets, as nearly every one does.
template <bool writes>
[[gnu::always_inline]] inline bool watch_quickly(const Site& site, const char* bytes,
                                                 unsigned size) {
  const BlockOrder& order = *Block::running()->order();
  Chunk* chunk = chunks[reinterpret_cast<uintptr_t>(bytes) >> kChunkShift];
  if (!chunk || (site.flags & kIsStrong) != 0 || size < kWordBytes) return false;
  const Access own = {site.tag | cubuild_context.rank, now};
  const auto offset = static_cast<size_t>(bytes - order.memory);
  if (offset < kReservedSharedBytes) return true;
  if (offset >= order.shared_bytes && offset < order.all_bytes) return true;
  const Time settled = offset < order.shared_bytes ? order.barrier_time : order.settled;
  const auto follows = [&](Access other) {
    return other.time < settled ||
           (other.time >= order.span.start && other.time != kIsDivided &&
            (other.time < order.barrier_time || other.rank() == own.rank()));
  };
  Cell* cell = &chunk->cells[offset_in_chunk(bytes) / kWordBytes];
  for (const Cell* end = cell + size / kWordBytes; cell != end; cell++) {
    auto& [first, last] = cell->others;
    if (!follows(cell->write) ||
        (writes ? !follows(first) || !follows(last) : first.writes() || last.writes()))
      return false;
    if constexpr (writes) {
      *cell = {own};
    } else {
      (follows(first) ? first : last) = own;
    }
  }
  if (offset < order.shared_bytes) return true;
  PageTimes& page = chunk->pages[offset_in_chunk(bytes) / kPageBytes];
  (writes ? page.written : page.read) = own.time;
  return true;
}

template <bool writes>
[[gnu::noinline]] void watch_other_size(const Site& site, const char* bytes, const char* value) {
  if (!watch_quickly<writes>(site, bytes, site.size)) watch_closely(site, bytes, value);
}

template <bool writes>
[[gnu::always_inline]] inline void watch_access(const Site& site, const char* bytes,
                                                const char* value) {
  if (site.size != kWordBytes) return watch_other_size<writes>(site, bytes, value);
  if (!watch_quickly<writes>(site, bytes, kWordBytes)) watch_closely(site, bytes, value);
}

}  // namespace

uint32_t tag_of(const Site& site) {
  Records& all = records();
  const std::lock_guard lock(all.mutex);
  uint32_t& number = all.place_numbers[site.place];
  if (number == 0 && all.places.size() < kMostPlaces) {
    number = all.places.size();
    all.places.push_back(site.place);
  }
  const auto bit = [&](AccessFlag flag, uint32_t own) {
    return (site.flags & flag) != 0 ? own : 0;
  };
  return number << Access::kPlaceShift | bit(kWrites, Access::kWritesBit) |
         bit(kIsStrong, Access::kStrongBit) | bit(kIsOfBlock, Access::kOfBlockBit) |
         bit(kUpdates, Access::kUpdatesBit) | bit(kCompares, Access::kComparesBit);
}

const char* Access::place() const {
  const std::lock_guard lock(records().mutex);
  return records().places[who >> kPlaceShift];
}

void cubuild_watch_read(const Site* site, const char* bytes) {
  watch_access<false>(*site, bytes, nullptr);
}

void cubuild_watch_write(const Site* site, const char* bytes, const char* value) {
  watch_access<true>(*site, bytes, value);
}

void cubuild_watch_fence(bool is_of_block) { Block::running()->order()->fence(is_of_block); }

const Cell& cell_of_byte(const char* bytes) {
  Cell& word = chunk_of(bytes).cells[offset_in_chunk(bytes) / kWordBytes];
  return word.write.time == kIsDivided ? byte_cells(word)[offset_in_chunk(bytes) % kWordBytes]
                                       : word;
}

PageTimes times_of_page(const char* bytes) {
  const Chunk* chunk = chunks ? chunks[reinterpret_cast<uintptr_t>(bytes) >> kChunkShift] : nullptr;
  return chunk ? chunk->pages[offset_in_chunk(bytes) / kPageBytes] : PageTimes{};
}

WatchedWork::WatchedWork(const char* name) {
  note_busy_threads(1);
  if (!settings().checks_races) return;
  records();
  core_.emplace();
  activity_ = &begin_activity(name);
  add_span({now, now, 0, activity_});
}

WatchedWork::~WatchedWork() {
  if (activity_) end_activity(*activity_);
  note_busy_threads(-1);
}

void WatchedWork::touch(const void* address, size_t size, bool writes) const {
  if (!activity_ || !find_region(address)) return;
  const Visit visit = {
      {writes ? Access::kWritesBit : 0, now}, activity_->settled, now, 0, nullptr, std::nullopt};
  visit.touch_range(bytes_at(address), size);
}

void WatchedWork::free(const void* address, size_t size) const {
  write(address, size);
  if (activity_) forget_accesses(bytes_at(address), size);
}

void forget_accesses(const char* bytes, size_t size) {
  for (const char* end = bytes + size; bytes < end; bytes += kWordBytes) {
    Cell& word = chunk_of(bytes).cells[offset_in_chunk(bytes) / kWordBytes];
    if (word.write.time == kIsDivided) delete[] byte_cells(word);
    word = {};
  }
}

// The cells of single bytes stay allocated. This happens once in hours.
void forget_all_accesses() {
  for (Chunk* chunk : records().chunks) madvise(chunk, sizeof(Chunk), MADV_DONTNEED);
}

}  // namespace emulator

// The check for races: the last accesses to each word of memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "../../common/records.h"
#include "../cores.h"
#include "activities.h"

namespace emulator {

// The value of `Site::tag`.
uint32_t tag_of(const Site& site);

// One access, in a form that is quick to store and to compare.
struct Access {
  static constexpr unsigned kRankBits = 10;
  static constexpr uint32_t kRankMask = (1 << kRankBits) - 1;
  static constexpr uint32_t kWritesBit = 1 << kRankBits, kStrongBit = 2 << kRankBits,
                            kOfBlockBit = 4 << kRankBits, kUpdatesBit = 8 << kRankBits,
                            kComparesBit = 16 << kRankBits;
  static constexpr unsigned kPlaceShift = kRankBits + 5;

  // The site's tag, with the thread's rank in its low bits.
  uint32_t who;
  // It is 0 if there has been none.
  Time time;

  unsigned rank() const { return who & kRankMask; }
  bool writes() const { return (who & kWritesBit) != 0; }
  bool is_strong() const { return (who & kStrongBit) != 0; }
  const char* place() const;
};

// The last plain write to a word or a byte, and two accesses since then: the first that no later one
// is known to follow, and the last. Strong writes are among the latter.
struct Cell {
  Access write;
  Access others[2];
};

const Cell& cell_of_byte(const char* bytes);

// When the page that holds these bytes was last read, and last written.
struct PageTimes {
  Time read, written;
};
PageTimes times_of_page(const char* bytes);

// Checks and notes the accesses of a copy or a library's function.
class WatchedWork {
 public:
  explicit WatchedWork(const char* name);
  ~WatchedWork();
  WatchedWork(const WatchedWork&) = delete;

  // The address is the program's.
  void read(const void* address, size_t size) const { touch(address, size, false); }
  void write(const void* address, size_t size) const { touch(address, size, true); }
  // Whoever gets these bytes next follows all their uses.
  void free(const void* address, size_t size) const;

 private:
  void touch(const void* address, size_t size, bool writes) const;

  // It is null unless races are checked.
  Activity* activity_ = nullptr;
  std::optional<HeldCore> core_;
};

void forget_accesses(const char* bytes, size_t size);
void forget_all_accesses();

}  // namespace emulator

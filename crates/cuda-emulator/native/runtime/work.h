// The device's work, and when it is done.
//
// That is as late as CUDA allows: when the host waits for it, or for something that depends on it. Of
// what is ready then, the newest goes first. So a program that lacks a wait sees old data. Work that
// nobody waits for is done after a while, since the host may be polling its result.
#pragma once

#include <driver_types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace emulator {

// It is empty for a mere point in a stream, such as an event's.
using Work = std::function<cudaError_t()>;

struct Operation;
using Ticket = std::shared_ptr<Operation>;

// Adds work that follows all of `before`, which may hold nulls. The work of one stream must be a chain.
Ticket add_operation(uint64_t stream, Work work, const std::vector<Ticket>& before);

// Follows each addition, and waits if the queue is full. Under the check for races it has the operation done
// at once, so that the host's accesses can be compared with it.
void keep_pace_with(const Ticket& operation);

void wait_for(const Ticket& operation);

// One that is asked for twice is started, since the host is then polling it.
bool is_done(const Ticket& operation);

// Does what is left when a program or a library ends, unless that does not end.
void finish_work();
bool is_finishing_work();

// After a kernel's fault, all work is skipped and every call gives that error until the device is reset.
cudaError_t sticky_error();
void clear_sticky_error();

// Counts the threads of the system that copy, or that run a block which is not stalled.
void note_busy_threads(int change);

// While one of these exists the host is held up by the emulator, so work does not count as left waiting.
struct Interlude {
  Interlude();
  ~Interlude();
  Interlude(const Interlude&) = delete;
};

// Starts all work that is ready, for a kernel that may be waiting for it. False means that nothing has
// moved for too long, while the host has been waiting.
bool start_other_work();

}  // namespace emulator

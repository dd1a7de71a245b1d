#include "signals.h"

#include <algorithm>
#include <csignal>

#include "block.h"
#include "memory.h"
#include "races/host.h"
#include "settings.h"

namespace emulator {
namespace {

struct sigaction earlier_for_fault, earlier_for_trap;

// A fault comes again when its instruction is repeated, and is then the earlier handler's.
void handle_fault(int signal, siginfo_t* details, void* raw_context) {
  ucontext_t& context = *static_cast<ucontext_t*>(raw_context);
  if (Block::running()) {
    print_report("error", nullptr, format("illegal access at %p", details->si_addr));
  } else if (check_host_access(details->si_addr, context)) {
    return;
  } else if (heap_extent().holds(details->si_addr)) {
    print_report("error", calls_at(context).describe().c_str(),
                 format("host code uses device memory at %p; copy the data, or allocate it with "
                        "cudaMallocManaged",
                        details->si_addr));
  } else if ((earlier_for_fault.sa_flags & SA_SIGINFO) != 0) {
    // Virtual machines have faults of their own, and go on after them.
    return earlier_for_fault.sa_sigaction(signal, details, raw_context);
  }
  sigaction(signal, &earlier_for_fault, nullptr);
  if (details->si_code <= 0) std::raise(signal);
}

void handle_trap(int signal, siginfo_t* /*details*/, void* context) {
  if (finish_host_access(*static_cast<ucontext_t*>(context))) return;
  sigaction(signal, &earlier_for_trap, nullptr);
  std::raise(signal);
}

void take(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction& earlier) {
  struct sigaction own = {}, present = {};
  own.sa_sigaction = handler;
  own.sa_flags = SA_SIGINFO;
  if (sigaction(signal, &own, &present) == 0 && present.sa_sigaction != handler) earlier = present;
}

}  // namespace

void take_signals() {
  take(SIGSEGV, handle_fault, earlier_for_fault);
  if (settings().checks_races) take(SIGTRAP, handle_trap, earlier_for_trap);
}

HostCalls calls_at(const ucontext_t& context) {
  HostCalls calls = HostCalls::here();
  // The others are addresses to return to, which lie behind their instructions.
  auto* instruction = reinterpret_cast<char*>(context.uc_mcontext.gregs[REG_RIP]);
  std::replace(calls.returns, calls.returns + calls.depth, static_cast<void*>(instruction),
               static_cast<void*>(instruction + 1));
  return calls;
}

}  // namespace emulator

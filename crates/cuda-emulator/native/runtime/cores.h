// The right to run a kernel's code. Only so many threads of the system have it at once as the user has
// allowed cores, and they get it in the order of their requests. With one core, a run is always the same.
#pragma once

#include <semaphore.h>

namespace emulator {

// One thread's place in the line.
class Turn {
 public:
  Turn() { sem_init(&granted_, 0, 0); }
  Turn(const Turn&) = delete;

  // Another thread may do this on the owner's behalf.
  void request();
  void wait();
  static void end();

  // Lets all who are in the line go first.
  static void pass();

 private:
  sem_t granted_;
};

// A turn that lasts as long as this does.
struct HeldCore {
  HeldCore();
  ~HeldCore() { Turn::end(); }
  HeldCore(const HeldCore&) = delete;
};

// Starts a thread that runs until the program ends, and that takes none of its signals.
void start_thread(void* (*run)(void*), void* argument);

}  // namespace emulator

// A stack on which the threads of a kernel run, and the switch from one to another.
#pragma once

#include <cstddef>
#include <initializer_list>

namespace emulator {

class Fiber {
 public:
  // Stands for the stack of the system's thread.
  Fiber() = default;
  Fiber(char* bottom, size_t size) : bottom_(bottom), size_(size) {}

  // Makes the next switch to this fiber call `entry`, which must not return.
  void restart(void (*entry)());

  // Clears the marks that the sanitizer keeps for the variables on this stack.
  void forget_frames();

  // Suspends this fiber, which must be the running one.
  void switch_to(Fiber& next);

  // The first thing that a restarted fiber does.
  static void finish_first_switch();

  // Brings the top of a suspended stack into the processor's cache.
  void prefetch() const {
    for (const int line : {0, 1, 2})
      __builtin_prefetch(static_cast<char*>(stack_pointer_) + 64 * line);
  }

  char* bottom() const { return bottom_; }

 private:
  void switch_with_sanitizer(Fiber& next);

  void* stack_pointer_ = nullptr;
  char* bottom_ = nullptr;
  size_t size_ = 0;
};

}  // namespace emulator

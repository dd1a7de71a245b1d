#include "fiber.h"

#include "sanitizer.h"

// `swapcontext` makes a system call, and takes ten times as long as this. It ends in a jump, since
// the processor would expect a `ret` to go where the suspended thread came from.
extern "C" void emulator_switch_stacks(void** suspended, void* resumed);
extern "C" void emulator_start_fiber();
asm(R"(
  .pushsection .text
  .hidden emulator_switch_stacks, emulator_start_fiber
  .p2align 4
emulator_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
emulator_start_fiber:
  .cfi_startproc
  .cfi_undefined rip
  call *%rbx
  .cfi_endproc
  .popsection
)");

namespace emulator {
namespace {

// What `emulator_switch_stacks` pops. A frame pointer of 0 ends the chain of frames.
struct SavedRegisters {
  void* others[4];
  void (*rbx)();
  void* rbp;
  void (*return_address)();
};

[[gnu::tls_model("initial-exec")]] thread_local Fiber* fiber_left = nullptr;

}  // namespace

void Fiber::forget_frames() { sanitizer::allow(bottom_, size_); }

void Fiber::restart(void (*entry)()) {
  auto* registers = reinterpret_cast<SavedRegisters*>(bottom_ + size_) - 1;
  *registers = {{}, entry, nullptr, emulator_start_fiber};
  stack_pointer_ = registers;
}

[[gnu::always_inline]] inline void Fiber::switch_to(Fiber& next) {
  if (sanitizer::is_present()) return switch_with_sanitizer(next);
  emulator_switch_stacks(&stack_pointer_, next.stack_pointer_);
}

[[gnu::noinline]] void Fiber::switch_with_sanitizer(Fiber& next) {
  void* fake_stack = nullptr;
  fiber_left = this;
  __sanitizer_start_switch_fiber(&fake_stack, next.bottom_, next.size_);
  emulator_switch_stacks(&stack_pointer_, next.stack_pointer_);
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

// The sanitizer tells here where the stack of the system's thread is, and must be told so later.
void Fiber::finish_first_switch() {
  if (!sanitizer::is_present()) return;
  const void* bottom = nullptr;
  __sanitizer_finish_switch_fiber(nullptr, &bottom, &fiber_left->size_);
  fiber_left->bottom_ = static_cast<char*>(const_cast<void*>(bottom));
}

}  // namespace emulator

// The instructions that ask about the running thread, or end it.
#include "../block.h"
#include "../memory.h"
#include "../settings.h"
#include "define.h"

namespace emulator {
namespace {

// The device's clock runs at 1 GHz.
uint64_t nanoseconds() { return static_cast<uint64_t>(seconds_now() * 1e9); }

}  // namespace

uint64_t cubuild_special_register(SpecialRegister name) {
  using enum SpecialRegister;
  const Block& block = *Block::running();
  const Launch& launch = block.grid().launch();
  const auto workspace = reinterpret_cast<uintptr_t>(block.grid().barrier_workspace());
  switch (name) {
    case nwarpid: return device().warps;
    case smid: return block.rank() % kMultiprocessors;
    case nsmid: return kMultiprocessors;
    case gridid: return block.grid().number();
    case clock:
    case clock64:
    case globaltimer:
    case globaltimer_lo: return nanoseconds();
    case globaltimer_hi: return nanoseconds() >> 32;
    case dynamic_smem_size: return launch.dynamic_shared_bytes;
    case total_smem_size: return launch.shared_bytes();
    // Cooperative groups find the grid's barrier, and their scratch memory, by these three.
    case envreg1: return workspace >> 32;
    case envreg2: return workspace;
    case reserved_smem_offset_1: return 0;
  }
  __builtin_unreachable();
}

PTX(is_in_space) {
  const Block& block = *Block::running();
  const auto* address = reinterpret_cast<const void*>(operands.in[0]);
  const bool is_shared = block.is_shared(address);
  const bool is_local = operands.in[0] - cubuild_context.local_window < kStackBytes;
  if (instruction.has(Modifier::shared) || instruction.has(Modifier::local)) {
    operands.out[0] = instruction.has(Modifier::shared) ? is_shared : is_local;
    return;
  }
  const std::optional<Region> region = is_shared || is_local ? std::nullopt : find_region(address);
  const bool is_constant = region && region->kind == MemoryKind::ConstantVariable;
  operands.out[0] =
      instruction.has(Modifier::global) ? !is_shared && !is_local && !is_constant : is_constant;
}

PTX(exit) { Block::running()->exit_thread(); }

PTX(trap) {
  fault(cudaErrorLaunchFailure, instruction.place, "the kernel has run a trap instruction");
}

// A sleep may be as short as the device likes.
PTX(sleep) { Block::running()->yield(); }

}  // namespace emulator

// The variables by which a user changes how kernels are run.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace emulator {

struct Settings {
  // CUBUILD_EMULATE_SEED shuffles the order of threads and blocks.
  std::optional<uint64_t> seed;
  // CUBUILD_EMULATE_CORES is how many blocks run at once.
  unsigned cores;
  // CUBUILD_EMULATE_PATIENCE is how long all threads may poll in vain before that is a deadlock.
  std::chrono::seconds patience;
};

const Settings& settings();

}  // namespace emulator

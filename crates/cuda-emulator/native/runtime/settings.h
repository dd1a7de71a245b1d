// The variables by which a user changes how kernels are run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace emulator {

struct Settings {
  // CUBUILD_EMULATE_SEED shuffles the order of threads and blocks.
  std::optional<uint64_t> seed;
  // CUBUILD_EMULATE_CORES is how many blocks run at once.
  unsigned cores;
  // CUBUILD_EMULATE_PATIENCE is for how many seconds all threads may poll in vain.
  unsigned patience;
  // CUBUILD_EMULATE_CHECK=racecheck.
  bool checks_races;
  // With CUBUILD_EMULATE_FAULTS=expected, a kernel's fault leaves the program's status alone.
  bool expects_faults;
  // CUBUILD_EMULATE_COVERAGE names the file to which the counts of lines are added.
  std::string coverage_file;
  bool has_debugger;
};

const Settings& settings();

// The seconds of a clock that only goes forward.
double seconds_now();

}  // namespace emulator

#include "device.h"

#include <algorithm>

#include "report.h"

namespace emulator {
namespace {

// The build writes a line for each architecture, from the table that `cubuild kernels` uses.
constexpr Device kDevices[] = {
#include "devices.inc"
};

constexpr unsigned kDefaultArchitecture = 80;

unsigned chosen_architecture = 0;

const Device* find_device(unsigned architecture) {
  for (const Device& known : kDevices) {
    if (known.architecture == architecture) return &known;
  }
  stop(nullptr, format("the limits of sm_%u are not known; choose another `--arch`", architecture));
}

}  // namespace

// Each object says at start-up what its target was built for. Older code runs on a newer device,
// so the newest of them wins.
EXPORTED void cubuild_choose_device(unsigned architecture) {
  chosen_architecture = std::max(chosen_architecture, architecture);
}

const Device& device() {
  return *find_device(chosen_architecture != 0 ? chosen_architecture : kDefaultArchitecture);
}

unsigned Device::resident_blocks(unsigned threads, size_t shared_bytes) const {
  if (threads > kMostThreadsInBlock || shared_bytes > shared_limit()) return 0;
  const size_t portion = architecture >= 80 ? 128 : 256;
  const size_t portions = (shared_bytes + reserved_shared_bytes() + portion - 1) / portion;
  const unsigned by_shared = portions == 0 ? blocks : (shared_kib << 10) / (portions * portion);
  return std::min({blocks, by_shared, warps / ((threads + kWarpSize - 1) / kWarpSize)});
}

}  // namespace emulator

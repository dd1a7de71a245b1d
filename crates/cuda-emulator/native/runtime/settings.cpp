#include "settings.h"

#include <sched.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "report.h"
#include "sanitizer.h"

namespace emulator {
namespace {

constexpr uint64_t kDefaultPatienceSeconds = 10;

std::optional<uint64_t> number_in(const char* variable, uint64_t least, uint64_t greatest) {
  const char* text = std::getenv(variable);
  if (!text || !*text) return std::nullopt;
  const char* end = text + std::strlen(text);
  uint64_t number = 0;
  const auto [rest, error] = std::from_chars(text, end, number);
  if (error != std::errc() || rest != end || number < least || number > greatest) {
    stop(nullptr, format("%s is `%s`; give it a whole number from %lu to %lu", variable, text,
                         least, greatest));
  }
  return number;
}

unsigned available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Settings read_settings() {
  Settings result;
  result.seed = number_in("CUBUILD_EMULATE_SEED", 0, UINT64_MAX);
  // One block at a time gives the same order, and so the same finding, in every run.
  const unsigned cores = result.seed || sanitizer::is_present() ? 1 : available_cores();
  result.cores = number_in("CUBUILD_EMULATE_CORES", 1, 4096).value_or(cores);
  result.patience = std::chrono::seconds(
      number_in("CUBUILD_EMULATE_PATIENCE", 1, 1'000'000).value_or(kDefaultPatienceSeconds));
  return result;
}

}  // namespace

const Settings& settings() {
  static const Settings result = read_settings();
  return result;
}

}  // namespace emulator

#include "settings.h"

#include <sched.h>
#include <unistd.h>

#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "report.h"
#include "sanitizer.h"

namespace emulator {
namespace {

constexpr uint64_t kDefaultPatienceSeconds = 10;

// An empty variable counts as none.
const char* text_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text && *text ? text : nullptr;
}

std::optional<uint64_t> number_in(const char* variable, uint64_t least, uint64_t greatest) {
  const char* text = text_in(variable);
  if (!text) return std::nullopt;
  const char* end = text + std::strlen(text);
  uint64_t number = 0;
  const auto [rest, error] = std::from_chars(text, end, number);
  if (error != std::errc() || rest != end || number < least || number > greatest) {
    stop(nullptr, format("%s is `%s`; give it a whole number from %lu to %lu", variable, text,
                         least, greatest));
  }
  return number;
}

bool is_set_to(const char* variable, const char* only_value) {
  const char* text = text_in(variable);
  if (text && std::strcmp(text, only_value) != 0)
    stop(nullptr, format("%s is `%s`; set it to `%s`, or unset it", variable, text, only_value));
  return text != nullptr;
}

// The program may change its directory before it ends.
std::string path_in(const char* variable) {
  const char* text = text_in(variable);
  char directory[PATH_MAX];
  if (!text || *text == '/' || !getcwd(directory, sizeof directory)) return text ? text : "";
  return format("%s/%s", directory, text);
}

unsigned available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

bool is_traced() {
  FILE* status = std::fopen("/proc/self/status", "re");
  if (!status) return false;
  bool has_tracer = false;
  for (char line[256]; std::fgets(line, sizeof line, status);) {
    const std::string_view text = line;
    has_tracer |= text.starts_with("TracerPid:") && !text.ends_with("\t0\n");
  }
  std::fclose(status);
  return has_tracer;
}

Settings read_settings() {
  Settings result;
  result.seed = number_in("CUBUILD_EMULATE_SEED", 0, UINT64_MAX);
  result.patience =
      number_in("CUBUILD_EMULATE_PATIENCE", 1, 1'000'000).value_or(kDefaultPatienceSeconds);
  result.checks_races = is_set_to("CUBUILD_EMULATE_CHECK", "racecheck");
  result.expects_faults = is_set_to("CUBUILD_EMULATE_FAULTS", "expected");
  result.coverage_file = path_in("CUBUILD_EMULATE_COVERAGE");
  result.has_debugger = is_traced();
  // One block at a time gives the same order, and so the same finding, in every run.
  const bool is_in_order = result.seed || sanitizer::is_present() || result.has_debugger;
  result.cores =
      number_in("CUBUILD_EMULATE_CORES", 1, 4096).value_or(is_in_order ? 1 : available_cores());
  // The records of these two have no locks.
  if (result.checks_races || !result.coverage_file.empty()) result.cores = 1;
  return result;
}

}  // namespace

const Settings& settings() {
  static const Settings& result = *new Settings(read_settings());
  return result;
}

double seconds_now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

}  // namespace emulator

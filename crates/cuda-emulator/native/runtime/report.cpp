#include "report.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "block.h"
#include "build.h"
#include "settings.h"

namespace emulator {
namespace {

std::atomic<bool> has_mistake = false, has_fault = false;

std::string quoted_for_shell(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

bool is_first_at(const char* place) {
  static std::mutex mutex;
  static auto& seen = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return seen.insert(place).second;
}

// A place with the links in its path resolved, unless that is in a header of a library.
std::string users_place(const std::string& line) {
  const size_t colon = line.rfind(':');
  const long number = colon == std::string::npos ? 0 : std::strtol(&line[colon + 1], nullptr, 10);
  char path[PATH_MAX], directory[PATH_MAX];
  if (number == 0 || !realpath(line.substr(0, colon).c_str(), path)) return "";
  std::string_view shown = path;
  for (const char* library : kLibraryDirs) {
    if (shown.starts_with(library)) return "";
  }
  if (getcwd(directory, sizeof directory) && shown.starts_with(directory + std::string("/")))
    shown.remove_prefix(std::strlen(directory) + 1);
  return format("%s:%ld", std::string(shown).c_str(), number);
}

struct HostLine {
  std::string function, place;
};

// The lines that the code before `address` comes from, from the innermost inlined call on.
std::vector<HostLine> lines_before(const void* address, const link_map& file) {
  const std::string path = file.l_name[0] ? file.l_name : format("/proc/%d/exe", getpid());
  const std::string command =
      format("LD_PRELOAD= addr2line -f -i -e %s %#zx 2>/dev/null", quoted_for_shell(path).c_str(),
             reinterpret_cast<uintptr_t>(address) - 1 - file.l_addr);
  std::vector<HostLine> lines;
  // NOLINTNEXTLINE(bugprone-command-processor): the path is quoted.
  FILE* answer = popen(command.c_str(), "r");
  if (!answer) return lines;
  char *function = nullptr, *place = nullptr;
  size_t function_room = 0, place_room = 0;
  while (getline(&function, &function_room, answer) > 0 && getline(&place, &place_room, answer) > 0)
    lines.push_back({function, users_place(place)});
  std::free(function);
  std::free(place);
  pclose(answer);
  return lines;
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  char* text = nullptr;
  const int length = vasprintf(&text, pattern, arguments);
  va_end(arguments);
  if (length < 0) return pattern;
  std::string result(text, length);
  std::free(text);
  return result;
}

std::string demangled(const std::string& name) {
  char* text = name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                                      : nullptr;
  std::string result = text ? text : name;
  std::free(text);
  return result;
}

EXPORTED [[gnu::noinline]] void cubuild_report(const char* text) {
  std::fflush(stdout);
  std::fputs(text, stderr);
}

void print_report(const char* severity, const char* place, const std::string& message) {
  std::string text = format("cubuild emulator: %s: %s\n", severity, message.c_str());
  if (place) text += format("  at %s\n", place);
  if (const Block* block = Block::running()) text += "  in " + block->describe_position() + "\n";
  cubuild_report(text.c_str());
}

void stop(const char* place, const std::string& message) {
  // Other blocks may come to the same point, and one report is enough.
  static std::mutex first;
  first.lock();
  print_report("error", place, message);
  std::abort();
}

void fault(cudaError_t error, const char* place, const std::string& message) {
  Block& block = *Block::running();
  if (block.grid().fail(error)) print_report("error", place, message);
  block.abandon();
}

void warn(const char* place, const std::string& message) {
  if (is_first_at(place)) print_report("warning", place, message);
}

void report_mistake(const char* place, const std::string& message) {
  note_mistake();
  if (is_first_at(place)) print_report("error", place, message);
}

void note_mistake() { has_mistake = true; }
void note_fault() { has_fault = true; }
bool has_findings() { return has_mistake || (has_fault && !settings().expects_faults); }

HostCalls HostCalls::here() {
  HostCalls calls;
  calls.depth = backtrace(calls.returns, kDeepest);
  return calls;
}

std::string HostCalls::describe() const {
  std::string binary;
  bool is_in_stub = false;
  for (int frame = 0; frame < depth; frame++) {
    Dl_info symbol;
    link_map* file = nullptr;
    if (!dladdr1(returns[frame], &symbol, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP))
      continue;
    const std::string_view name = symbol.dli_fname;
    if (name.ends_with("/libcubuild-emulator.so") || name.ends_with("/libc.so.6")) continue;
    for (const auto& [function, place] : lines_before(returns[frame], *file)) {
      // A launch goes through a function with the kernel's name and line, which calls nvcc's stubs.
      const bool was_in_stub =
          std::exchange(is_in_stub, function.find("_device_stub_") != std::string::npos);
      if (!was_in_stub && !is_in_stub && !place.empty()) return place;
    }
    if (binary.empty()) binary = name;
  }
  return binary;
}

}  // namespace emulator

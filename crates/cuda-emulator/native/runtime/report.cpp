#include "report.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include "block.h"

namespace emulator {
namespace {

std::string quoted_for_shell(const std::string& word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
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
  static std::mutex mutex;
  static auto& warned = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (warned.insert(place).second) print_report("warning", place, message);
}

std::string describe_host_code(const void* address) {
  Dl_info symbol;
  link_map* file = nullptr;
  if (!dladdr1(address, &symbol, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP)) return "";
  const std::string path = file->l_name[0] ? file->l_name : format("/proc/%d/exe", getpid());
  const std::string command =
      format("%s --output-style=GNU --functions=none --relativenames --obj=%s %#zx 2>/dev/null",
             quoted_for_shell(EMULATOR_SYMBOLIZER).c_str(), quoted_for_shell(path).c_str(),
             reinterpret_cast<uintptr_t>(address) - 1 - file->l_addr);
  // The last line is the outermost of the inlined calls.
  char line[1024] = "??";
  // NOLINTNEXTLINE(bugprone-command-processor): both paths are quoted.
  if (FILE* answer = popen(command.c_str(), "r")) {
    while (std::fgets(line, sizeof line, answer)) continue;
    pclose(answer);
  }
  const std::string text(line, std::strcspn(line, "\n"));
  return text.starts_with("??") || text.ends_with(":0") ? symbol.dli_fname : text;
}

}  // namespace emulator

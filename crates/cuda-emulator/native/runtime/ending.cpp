#include "ending.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "report.h"
#include "settings.h"
#include "translator.h"
#include "work.h"

namespace emulator {
namespace {

// Every sanitizer that cubuild starts reports a finding with this status too.
constexpr int kStatusOfFinding = 86;

// A child that `fork` has made has none of the device's threads, and no part in its work.
const pid_t own_process = getpid();

// How often each line of each file has run.
using Counts = std::map<std::string, std::map<uint32_t, uint64_t>>;

Counts counts_of(Module& module) {
  Counts counts;
  Exchange exchange(Question::ListLines);
  if (!exchange.put(module.number).put(uint64_t{0}).refusal().empty()) return counts;
  for (uint64_t count = exchange.number(); count > 0; count--) {
    auto& lines = counts[exchange.text()];
    lines[exchange.number()] = 0;
  }
  for (const auto& [name, kernel] : module.kernels) {
    // A line may have several basic blocks, and counts as the one that has run most.
    Counts own;
    const KernelCode* code = kernel.code;
    for (uint32_t index = 0; code && index < code->line_count; index++) {
      const auto [file, number, count] = code->lines[index];
      own[file][number] = std::max(own[file][number], *count);
    }
    for (const auto& [file, lines] : own) {
      for (const auto [number, count] : lines) counts[file][number] += count;
    }
  }
  return counts;
}

// The format is lcov's. Its readers add up the records of one file, so tests can share the file.
void add_coverage(Module& module) {
  const std::string& path = settings().coverage_file;
  if (path.empty() || !load_module(module).empty()) return;
  std::string text;
  for (const auto& [file, lines] : counts_of(module)) {
    text += format("SF:%s\n", file.c_str());
    for (const auto [number, count] : lines) text += format("DA:%u,%lu\n", number, count);
    text += "end_of_record\n";
  }
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0 || write(file, text.data(), text.size()) != std::ssize(text))
    stop(nullptr, format("cannot add to %s: %s", path.c_str(), std::strerror(errno)));
  close(file);
}

// This runs after the destructors of all that uses the emulator.
[[gnu::destructor]] void end_program() {
  if (getpid() != own_process) return;
  finish_work();
  for (Module* module : all_modules()) unload_module(*module);
  if (!has_findings()) return;
  std::fflush(nullptr);
  _exit(kStatusOfFinding);
}

}  // namespace

void unload_module(Module& module) {
  if (getpid() != own_process) return;
  finish_work();
  add_coverage(module);
  remove_module(module);
}

}  // namespace emulator

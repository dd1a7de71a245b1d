#include "translator.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "build.h"
#include "report.h"
#include "sanitizer.h"
#include "settings.h"

namespace emulator {
namespace {

std::mutex exchange_mutex;
int translator_socket = -1;

[[noreturn]] void stop_without_translator() {
  stop(nullptr, format("%s/translator does not answer; build the program again", kEmulatorRoot));
}

// The shell leaves the translator to the system, so that the program has no child which it does not
// know of. Neither gets what the program has preloaded.
int spawn_translator() {
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) stop_without_translator();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], STDOUT_FILENO);
#if __GLIBC_PREREQ(2, 34)
  // Whoever reads a pipe of the program would otherwise not see its end.
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
  std::vector<std::string> settings = {
      format("PATH=%s:/usr/bin:/bin", std::getenv("PATH") ? std::getenv("PATH") : "/bin")};
  for (const char* name : {"TMPDIR", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) settings.push_back(format("%s=%s", name, value));
  }
  std::vector<char*> variables;
  variables.reserve(settings.size() + 1);
  for (std::string& setting : settings) variables.push_back(setting.data());
  variables.push_back(nullptr);
  const char* words[] = {
      "sh", "-c", R"("$0/translator" "$1" <&1 &)", kEmulatorRoot, kTranslatorArgument, nullptr};
  pid_t shell = 0;
  if (posix_spawn(&shell, "/bin/sh", &actions, nullptr, const_cast<char**>(words),
                  variables.data()) != 0)
    stop_without_translator();
  posix_spawn_file_actions_destroy(&actions);
  while (waitpid(shell, nullptr, 0) < 0 && errno == EINTR) continue;
  close(sockets[1]);
  return sockets[0];
}

}  // namespace

Exchange::Exchange(Question question) : lock_(exchange_mutex) {
  if (translator_socket < 0) start();
  put(static_cast<uint64_t>(question));
}

void Exchange::start() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    stop(nullptr, "emulated kernels need a processor with AVX2 and FMA, which this one lacks");
  translator_socket = spawn_translator();
  const Settings& own = settings();
  put(own.checks_races)
      .put(sanitizer::is_present())
      .put(own.has_debugger)
      .put(!own.coverage_file.empty());
  put(kCompilerIsClang).put(kEmulatorRoot).put(kRuntimeLibrary).put(std::size(kCompiler));
  for (const std::string_view word : kCompiler) put(word);
  put(std::size(kLibraryDirs));
  for (const std::string_view directory : kLibraryDirs) put(directory);
}

Exchange& Exchange::put(uint64_t number) {
  request_.append(reinterpret_cast<const char*>(&number), sizeof number);
  return *this;
}

Exchange& Exchange::put(std::string_view bytes) {
  put(bytes.size()).request_.append(bytes);
  return *this;
}

std::string Exchange::refusal() {
  for (std::string_view rest = request_; !rest.empty();) {
    const ssize_t sent = send(translator_socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) stop_without_translator();
    if (sent > 0) rest.remove_prefix(sent);
  }
  return text();
}

uint64_t Exchange::number() {
  uint64_t number = 0;
  receive(&number, sizeof number);
  return number;
}

std::string Exchange::text() {
  std::string text(number(), 0);
  receive(text.data(), text.size());
  return text;
}

void Exchange::receive(void* bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t count = recv(translator_socket, static_cast<char*>(bytes) + done, size - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) stop_without_translator();
    if (count > 0) done += count;
  }
}

}  // namespace emulator

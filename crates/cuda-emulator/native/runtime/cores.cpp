#include "cores.h"

#include <pthread.h>
#include <sched.h>

#include <csignal>
#include <cstring>
#include <list>
#include <mutex>

#include "report.h"
#include "settings.h"

namespace emulator {
namespace {

struct Line {
  std::mutex mutex;
  unsigned free_cores = settings().cores;
  std::list<sem_t*> waiting;
};

Line& line() {
  static Line& instance = *new Line;
  return instance;
}

thread_local Turn own_turn;

}  // namespace

void Turn::request() {
  const std::lock_guard lock(line().mutex);
  if (line().free_cores == 0) return line().waiting.push_back(&granted_);
  line().free_cores--;
  sem_post(&granted_);
}

void Turn::wait() {
  while (sem_wait(&granted_) != 0) continue;
}

void Turn::end() {
  const std::lock_guard lock(line().mutex);
  if (line().waiting.empty()) {
    line().free_cores++;
    return;
  }
  sem_post(line().waiting.front());
  line().waiting.pop_front();
}

void Turn::pass() {
  own_turn.request();
  end();
  sched_yield();
  own_turn.wait();
}

HeldCore::HeldCore() {
  own_turn.request();
  own_turn.wait();
}

void start_thread(void* (*run)(void*), void* argument) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int own : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) sigdelset(&blocked, own);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  const int error = pthread_create(&thread, nullptr, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) stop(nullptr, format("cannot start a thread: %s", std::strerror(error)));
  pthread_detach(thread);
}

}  // namespace emulator

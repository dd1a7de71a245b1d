/* A paused program as a server, which lets a copy of itself go on for each request.
 *
 *     server ── keeper ── fork
 *
 * The keeper reports how the fork has ended, and kills it if the client hangs up first. */
#include "observer.h"

#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#define SOCKET_VARIABLE "CUBUILD_FORK_SOCKET"
/* If it is set, the server outlives the build until it has been idle for so many seconds. */
#define IDLE_VARIABLE "CUBUILD_FORK_IDLE"
/* If it is set, the server ends once no process holds a lock on this file. */
#define LEASE_VARIABLE "CUBUILD_FORK_LEASE"

#define SECONDS_BETWEEN_LOOKS 2

/* What a client sends. */
struct request {
  char dir[PATH_MAX], working_dir[PATH_MAX], log[64];
};

typedef int fork_type(void);
typedef void *signal_type(int number, void *handler);

void give_up(void) {
  for (;;) SYSCALL(exit_group, GAVE_UP);
}

static void leave(void) { SYSCALL(exit_group, 0); }

/* Reads the start of a file of the kernel's, and returns the number that follows `name` there. */
static long number_after(const char *path, const char *name) {
  char text[4096];
  long descriptor = SYSCALL(openat, AT_FDCWD, path, O_RDONLY);
  long length = SYSCALL(read, descriptor, text, sizeof text - 1);
  SYSCALL(close, descriptor);
  for (long index = 0; index < length; index++) {
    text[length] = 0;
    const char *rest = after(text + index, name);
    if (rest) return number_in(rest);
  }
  return -1;
}

static bool memory_is_short(void) {
  long available = number_after("/proc/meminfo", "MemAvailable:");
  return available >= 0 && available < number_after("/proc/meminfo", "MemTotal:") / 10;
}

static bool lease_has_ended(void) {
  const char *path = variable_in(environ, LEASE_VARIABLE);
  if (!path) return false;
  long lease = SYSCALL(openat, AT_FDCWD, path, O_RDWR);
  bool has_ended = lease < 0 || SYSCALL(flock, lease, LOCK_EX | LOCK_NB) == 0;
  SYSCALL(close, lease);
  return has_ended;
}

/* The socket has no file, so its name is free again as soon as the server has ended. */
static long listen_as(const char *name) {
  struct sockaddr_un address;
  if (!name || length_of(name) + 2 > sizeof address.sun_path) give_up();
  address.sun_family = AF_UNIX;
  address.sun_path[0] = 0;
  char *end = append(address.sun_path + 1, name);
  long size = (long)sizeof address.sun_family + (end - address.sun_path);
  long listener = SYSCALL(socket, AF_UNIX, SOCK_STREAM, 0);
  if (SYSCALL(bind, listener, &address, size) != 0 || SYSCALL(listen, listener, SOMAXCONN) != 0)
    give_up();
  return listener;
}

/* Returns in a child that listens. The parent then exits, which tells cubuild that it is ready. */
static long become_server(bool outlives_build) {
  int ready[2];
  if (SYSCALL(pipe2, ready, 0) != 0) give_up();
  if (REAL(fork)() != 0) {
    SYSCALL(close, ready[1]);
    if (SYSCALL(read, ready[0], ready, 1) != 1) give_up();
    leave();
  }
  if (outlives_build) SYSCALL(setsid, 0);
  SYSCALL(chdir, "/");
  /* Under a control group's limit, the kernel then ends the server before anything that matters. */
  long score = SYSCALL(openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY);
  SYSCALL(write, score, "1000", 4);
  SYSCALL(close, score);
  move_descriptor(SYSCALL(memfd_create, "cubuild", 0), LABEL_DESCRIPTOR);
  long listener = listen_as(variable_in(environ, SOCKET_VARIABLE));
  SYSCALL(write, ready[1], "", 1);
  SYSCALL(close, ready[0]);
  SYSCALL(close, ready[1]);
  return listener;
}

/* Whether a process of this user has sent a whole request. */
static bool receive(long connection, struct request *request) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  struct timeval patience = {SECONDS_BETWEEN_LOOKS, 0};
  return SYSCALL(getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == (uid_t)SYSCALL(geteuid, 0) &&
         SYSCALL(setsockopt, connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
         SYSCALL(recvfrom, connection, request, sizeof *request, MSG_WAITALL) == sizeof *request;
}

/* Returns in the fork alone. */
static void keep(long connection, const struct request *request) {
  int alive[2];
  REAL(signal)(SIGCHLD, SIG_DFL);
  if (SYSCALL(pipe2, alive, O_CLOEXEC) != 0) give_up();
  int child = REAL(fork)();
  if (child < 0) give_up();
  if (child == 0) {
    SYSCALL(prctl, PR_SET_PDEATHSIG, SIGKILL);
    SYSCALL(close, connection);
    SYSCALL(close, alive[0]);
    if (SYSCALL(chdir, request->working_dir) != 0) give_up();
    reopen_held_files(request->dir);
    fill_placeholder();
    start_in_log(request->log);
    return;
  }
  SYSCALL(close, alive[1]);
  struct pollfd ends[2] = {{(int)connection, POLLIN, 0}, {alive[0], POLLIN, 0}};
  while (SYSCALL(ppoll, ends, 2) == -EINTR) {}
  if (ends[0].revents) SYSCALL(kill, child, SIGKILL);
  int status = 0;
  struct rusage usage;
  if (SYSCALL(wait4, child, &status, 0, &usage) != child) give_up();
  int64_t answer[2] = {status, usage.ru_maxrss};
  SYSCALL(sendto, connection, answer, sizeof answer, MSG_NOSIGNAL);
  leave();
}

/* Returns once in each fork, and never in the process that has called it. */
void serve(void) {
  /* A fork has only the thread that made it. */
  if (number_after("/proc/self/status", "Threads:") != 1) give_up();
  const char *idle_limit = variable_in(environ, IDLE_VARIABLE);
  note_late_libraries();
  hold_open_files();
  long listener = become_server(idle_limit != NULL);
  REAL(signal)(SIGCHLD, SIG_IGN);
  for (long idle = 0;;) {
    struct pollfd waiting = {(int)listener, POLLIN, 0};
    struct timespec timeout = {SECONDS_BETWEEN_LOOKS, 0};
    if (SYSCALL(ppoll, &waiting, 1, &timeout) <= 0) {
      idle += SECONDS_BETWEEN_LOOKS;
      if (idle_limit && idle >= number_in(idle_limit)) leave();
      if (memory_is_short() || lease_has_ended()) leave();
      continue;
    }
    static struct request request;
    long connection = SYSCALL(accept4, listener);
    if (receive(connection, &request)) {
      idle = 0;
      if (REAL(fork)() == 0) {
        SYSCALL(close, listener);
        keep(connection, &request);
        return;
      }
    }
    SYSCALL(close, connection);
  }
}

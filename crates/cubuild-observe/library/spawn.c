/* The wrappers of functions that start programs or leave the step's process group.
 *
 * Each program is announced before it starts, and reports its own start. One that never reports,
 * such as a static one, was not watched. */
#include "observer.h"

#include <signal.h>
#include <stdio.h>

#define PRELOAD_VARIABLE "LD_PRELOAD"
#define ANY_PROCESS 0

/* High enough that a shell's redirections do not replace it. */
#define LIFELINE_DESCRIPTOR 200

typedef char *const *list;

static bool is_allowed_daemon(const struct log *log) {
  return log->allows_daemons && SYSCALL(getsid, 0) != log->session;
}

/* The step's own group is killed when cubuild ends. A process that has left it asks the kernel to
 * kill its new group too, when cubuild's end of the lifeline closes. */
void tether_if_outside_group(void) {
  struct log *log = current_log();
  long group = log ? SYSCALL(getpgid, 0) : 0;
  if (!log || group == log->group || is_allowed_daemon(log)) return;
  note_process(LEFT_GROUP, 0, "");
  long opened = SYSCALL(openat, AT_FDCWD, log->lifeline, O_RDONLY | O_NONBLOCK);
  if (opened < 0) return;
  SYSCALL(fcntl, opened, F_SETOWN, -group);
  SYSCALL(fcntl, opened, F_SETSIG, SIGKILL);
  SYSCALL(fcntl, opened, F_SETFL, O_ASYNC | O_NONBLOCK);
  if (SYSCALL(fcntl, opened, F_DUPFD, LIFELINE_DESCRIPTOR) >= 0) SYSCALL(close, opened);
}

#define LEAVES_GROUP(name)                  \
  WRAPPER(int, name, int a, int b) {        \
    int result = REAL(name)(a, b);          \
    tether_if_outside_group();              \
    return result;                          \
  }
LEAVES_GROUP(setsid)
LEAVES_GROUP(setpgid)
LEAVES_GROUP(setpgrp)
LEAVES_GROUP(daemon)

/* One call that starts a program, with the environment left open. */
struct launch {
  enum { EXECUTE, EXECUTE_AT, SPAWN } form;
  void *function;
  bool searches_path;
  const char *path;
  list arguments;
  int dir, flags;
  pid_t *child;
  const void *actions, *attributes;
  /* Whether `child` gets a descriptor of the new process, and not its number. */
  bool gives_descriptor;
};

static int call(const struct launch *launch, list environment) {
  switch (launch->form) {
  case EXECUTE:
    return ((int (*)(const char *, list, list))launch->function)(launch->path, launch->arguments,
                                                                 environment);
  case EXECUTE_AT:
    return ((int (*)(int, const char *, list, list, int))launch->function)(
        launch->dir, launch->path, launch->arguments, environment, launch->flags);
  default:
    return ((int (*)(pid_t *, const char *, const void *, const void *, list, list))
                launch->function)(launch->child, launch->path, launch->actions, launch->attributes,
                                  launch->arguments, environment);
  }
}

static bool preloads_library(list environment, const struct log *log) {
  const char *value = variable_in(environment, PRELOAD_VARIABLE);
  for (; value && *value; value++)
    if (after(value, log->library)) return true;
  return false;
}

/* Starts the program with this library's variables, which `env -i` or the caller may have dropped.
 * An allowed daemon's programs get none, since those name files that end with the build. */
static int call_observed(const struct launch *launch, list environment, const struct log *log) {
  const char *their_log = variable_in(environment, LOG_VARIABLE);
  bool released = is_allowed_daemon(log);
  /* Another log means that the caller is a cubuild, which observes its steps itself. */
  if (released ? !their_log
               : their_log && (!equal(their_log, log_path()) || preloads_library(environment, log)))
    return call(launch, environment);

  const char *others = variable_in(environment, PRELOAD_VARIABLE);
  size_t count = 0;
  while (environment && environment[count]) count++;
  char *changed[count + 3];
  char **end = changed;
  for (size_t index = 0; index < count; index++)
    if (!after(environment[index], PRELOAD_VARIABLE "=") &&
        !after(environment[index], LOG_VARIABLE "="))
      *end++ = environment[index];
  char preload[sizeof PRELOAD_VARIABLE + sizeof log->library + length_of(others ? others : "") + 2];
  char variable[sizeof LOG_VARIABLE + sizeof log->library + 1];
  if (!released) {
    char *tail = append(append(preload, PRELOAD_VARIABLE "="), log->library);
    if (others && *others) append(append(tail, ":"), others);
    append(append(variable, LOG_VARIABLE "="), log_path());
    *end++ = preload;
    *end++ = variable;
  }
  *end = NULL;
  return call(launch, changed);
}

/* The C library searches PATH by calls inside itself, so the search is repeated here. */
static void note_program(const struct launch *launch) {
  if (!launch->searches_path || name_of(launch->path) != launch->path) {
    note_lookup(LOADED, launch->form == EXECUTE_AT ? launch->dir : AT_FDCWD, launch->path);
    return;
  }
  const char *dirs = variable_in(environ, "PATH");
  if (!dirs) dirs = "/bin:/usr/bin";
  for (const char *end; dirs; dirs = *end ? end + 1 : NULL) {
    for (end = dirs; *end && *end != ':';) end++;
    char path[PATH_MAX];
    if ((size_t)(end - dirs) + length_of(launch->path) + 3 > sizeof path) continue;
    char *tail = append_bytes(path, dirs, (size_t)(end - dirs));
    append(append(tail, tail == path ? "./" : "/"), launch->path);
    note_lookup(LOADED, AT_FDCWD, path);
    if (SYSCALL(faccessat, AT_FDCWD, path, X_OK) == 0) return;
  }
}

static int start_program(struct launch *launch, list environment) {
  const struct log *log = current_log();
  if (!log || !launch->path) return call(launch, environment);
  note_program(launch);
  const char *name = name_of(launch->path);
  if (launch->form == SPAWN) {
    pid_t child = 0;
    struct launch with_child = *launch;
    if (!launch->child) with_child.child = &child;
    int error = call_observed(&with_child, environment, log);
    if (!error) note_process(EXECUTING, launch->gives_descriptor ? ANY_PROCESS : *with_child.child, name);
    return error;
  }
  long process = SYSCALL(getpid, 0);
  note_late_libraries();
  note_process(EXECUTING, process, name);
  int result = call_observed(launch, environment, log);
  note_process(EXECUTION_FAILED, process, name);
  return result;
}

#define EXECUTES(name, searches)                                                     \
  WRAPPER(int, name, const char *path, list arguments, list environment) {           \
    struct launch launch = {EXECUTE, REAL(name), searches, path, arguments, 0, 0,    \
                            NULL,    NULL,       NULL,     false};                   \
    return start_program(&launch, environment);                                      \
  }
EXECUTES(execve, false)
EXECUTES(execvpe, true)

WRAPPER(int, execveat, int dir, const char *path, list arguments, list environment, int flags) {
  struct launch launch = {EXECUTE_AT, REAL(execveat), false, path, arguments, dir, flags,
                          NULL,       NULL,           NULL,  false};
  return start_program(&launch, environment);
}

WRAPPER(int, fexecve, int descriptor, list arguments, list environment) {
  note_process(HIDDEN, 0, "runs a program that has no path");
  return REAL(fexecve)(descriptor, arguments, environment);
}

WRAPPER(int, execv, const char *path, list arguments) {
  return wrap_execve(path, arguments, environ);
}

WRAPPER(int, execvp, const char *path, list arguments) {
  return wrap_execvpe(path, arguments, environ);
}

/* Each of these gathers its arguments, up to the null pointer, into an array. */
#define EXECUTES_LIST(name, wrapper, environment)                                      \
  WRAPPER(int, name, const char *path, char *first, ...) {                             \
    va_list rest;                                                                      \
    size_t count = 1;                                                                  \
    va_start(rest, first);                                                             \
    for (char *next = first; next; next = va_arg(rest, char *)) count++;               \
    va_end(rest);                                                                      \
    char *arguments[count];                                                            \
    arguments[0] = first;                                                              \
    va_start(rest, first);                                                             \
    for (size_t index = 1; index < count; index++) arguments[index] = va_arg(rest, char *); \
    list variables = environment;                                                      \
    va_end(rest);                                                                      \
    return wrapper(path, arguments, variables);                                        \
  }
EXECUTES_LIST(execl, wrap_execve, environ)
EXECUTES_LIST(execlp, wrap_execvpe, environ)
EXECUTES_LIST(execle, wrap_execve, va_arg(rest, list))

#define SPAWNS(name, searches, descriptor)                                                       \
  WRAPPER(int, name, pid_t *child, const char *path, const void *actions, const void *attributes, \
          list arguments, list environment) {                                                    \
    struct launch launch = {SPAWN, REAL(name), searches, path,      arguments, 0,                \
                            0,     child,      actions,  attributes, descriptor};                \
    return start_program(&launch, environment);                                                  \
  }
SPAWNS(posix_spawn, false, false)
SPAWNS(posix_spawnp, true, false)
SPAWNS(pidfd_spawn, false, true)
SPAWNS(pidfd_spawnp, true, true)

/* These start a shell by calls inside the C library, with the environment as it is. */
WRAPPER(int, system, const char *command) {
  note_process(EXECUTING, ANY_PROCESS, "sh");
  return REAL(system)(command);
}

WRAPPER(FILE *, popen, const char *command, const char *mode) {
  note_process(EXECUTING, ANY_PROCESS, "sh");
  return REAL(popen)(command, mode);
}

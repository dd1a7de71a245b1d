/* What the files of the preloaded library share.
 *
 * The library stands in for the C library's functions that take a path. Each wrapper calls the real
 * function and notes the result in a log that cubuild reads afterwards.
 *
 * A wrapper may run before main, inside malloc, in a signal handler or after vfork. So nothing here
 * allocates, locks or keeps a file descriptor, and every note leaves errno as it was. */
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The variable that holds the path of the log. */
#define LOG_VARIABLE "CUBUILD_OBSERVER"

/* The kinds of record. src/log.rs gives them their meaning. */
enum kind {
  READ = 'R',
  INSPECTED = 'S',
  PRESENT = 'P',
  ABSENT = 'A',
  LOADED = 'X',
  LISTED = 'L',
  LINK = 'K',
  RESOLVED = 'C',
  CREATED = 'W',
  MODIFIED = 'M',
  APPENDED = 'N',
  WRITE_FAILED = 'F',
  CLOCK = 'T',
  HIDDEN = 'U',
  EXECUTING = 'E',
  EXECUTION_FAILED = 'e',
  STARTED = 'H',
  LEFT_GROUP = 'G',
  PROGRAM = 'O',
  WANTED_LIBRARY = 'D',
  CONNECTED = 'Y',
};

/* The start of the log, which cubuild fills in. The records follow it. */
struct log {
  uint64_t magic;
  uint64_t size;
  /* Where the next record goes. Past `size`, records are lost. */
  uint64_t end;
  /* The process group and the session in which the step was started. */
  int32_t group;
  int32_t session;
  /* Whether a process that starts a session of its own may outlive the build. */
  uint32_t allows_daemons;
  /* Set once the step has made a symbolic link. */
  uint32_t has_links;
  /* The paths of this library, and of a pipe that closes when the build ends. */
  char library[64];
  char lifeline[64];
};

/* Defines the wrapper of `name`. Its own C name differs, so that no header's prototype clashes. */
#define WRAPPER(type, name, ...)                                                   \
  typedef type name##_type(__VA_ARGS__);                                           \
  __attribute__((visibility("default"))) name##_type wrap_##name __asm__(#name);   \
  type wrap_##name(__VA_ARGS__)

/* The function that a wrapper stands in for. */
#define REAL(name)                                           \
  ({                                                         \
    static void *found;                                      \
    (name##_type *)next_definition(&found, #name, false);    \
  })

/* forward.c */
void *next_definition(void **found, const char *name, bool oldest);
long raw_syscall(long number, long a, long b, long c, long d, long e, long f);
const void *dynamic_address(uintptr_t base, uintptr_t value);

#define SYSCALL_(number, a, b, c, d, e, f, ...) \
  raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSCALL(name, ...) SYSCALL_(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* log.c */
struct log *current_log(void);
const char *log_path(void);
void note(enum kind kind, int dir, const char *path, const struct stat *status, const char *text);
void note_process(enum kind kind, long process, const char *text);
void note_descriptor(enum kind kind, int descriptor);
void note_lookup(enum kind kind, int dir, const char *path);
void note_failure(int dir, const char *path);
void note_program_start(const char *path, uintptr_t address, bool runs_script);
#define LINK_SIZE 32
void link_of_descriptor(int descriptor, char link[LINK_SIZE]);
bool path_of_descriptor(int descriptor, char path[PATH_MAX]);
bool switch_log(const char *path);

/* start.c */
void note_late_libraries(void);
void start_in_log(const char *path);

/* The descriptors of a fork server and its forks: the pipe on whose closing cubuild waits, the
 * server's label, and the directory of the run at hand. */
#define PIPE_DESCRIPTOR 197
#define LABEL_DESCRIPTOR 198
#define DIR_DESCRIPTOR 199
#define DIR_PATH "/proc/self/fd/199"
#define MOST_DESCRIPTORS 1024

/* The exit status with which a server or a fork says that the program must run in the usual way. */
#define GAVE_UP 125

/* pause.c */
void prepare_to_pause(void);
const char *redirected(const char *path);
void pause_before_opening(const char *path);
void *pausing_stream(const char *path);

/* placeholder.c */
void find_placeholder(void);
void fill_placeholder(void);

/* held.c */
void move_descriptor(long from, int to);
void hold_open_files(void);
void reopen_held_files(const char *dir);

/* server.c */
__attribute__((noreturn)) void give_up(void);
void serve(void);

/* spawn.c */
void tether_if_outside_group(void);

/* writes.c */
void note_opened_for_writing(int dir, const char *path, int flags, int descriptor);
void check_open_streams(void);

/* Sanitizers replace the C library's string functions, and may not be ready when these are needed. */
static inline size_t length_of(const char *text) {
  const volatile char *end = text;
  while (*end) end++;
  return (size_t)(end - text);
}

/* Copies `count` bytes, ends the text there, and returns that end. */
static inline char *append_bytes(char *to, const char *from, size_t count) {
  for (const volatile char *next = from; count > 0; count--) *to++ = *next++;
  *to = 0;
  return to;
}

static inline char *append(char *to, const char *from) {
  return append_bytes(to, from, length_of(from));
}

/* What follows `prefix` in `text`, or NULL if `text` does not start with it. */
static inline const char *after(const char *text, const char *prefix) {
  for (; *prefix; prefix++, text++)
    if (*text != *prefix) return NULL;
  return text;
}

static inline bool equal(const char *one, const char *other) {
  const char *rest = after(one, other);
  return rest && !*rest;
}

static inline const char *variable_in(char *const *environment, const char *name) {
  for (; environment && *environment; environment++) {
    const char *rest = after(*environment, name);
    if (rest && *rest == '=') return rest + 1;
  }
  return NULL;
}

/* The decimal number at the start of `text`, after any white space. */
static inline long number_in(const char *text) {
  long number = 0;
  while (*text == ' ' || *text == '\t') text++;
  for (; *text >= '0' && *text <= '9'; text++) number = number * 10 + (*text - '0');
  return number;
}

/* The last component of a path. */
static inline const char *name_of(const char *path) {
  const char *name = path;
  for (; *path; path++)
    if (*path == '/') name = path + 1;
  return name;
}

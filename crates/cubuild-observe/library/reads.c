/* The wrappers of functions that open, inspect or list files. */
#include "observer.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

/* glibc's flag with which a caller of glob supplies the functions that read directories. */
#define GLOB_WITH_OWN_FUNCTIONS (1 << 9)

static void note_open(int dir, const char *path, int flags, int descriptor) {
  struct log *log = current_log();
  struct stat status;
  if (!log) return;
  if ((flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)))
    note_opened_for_writing(dir, path, flags, descriptor);
  if ((flags & O_ACCMODE) == O_WRONLY || (flags & (O_TRUNC | O_EXCL)) ||
      (flags & O_TMPFILE) == O_TMPFILE)
    return;
  if (descriptor < 0) {
    note_failure(dir, path);
  } else if (SYSCALL(fstat, descriptor, &status) == 0) {
    note(READ, dir, path, &status, "");
    /* The path may lead through a link that the step has made, and will remove again. */
    if (log->has_links && status.st_nlink > 0) note_descriptor(READ, descriptor);
  }
}

static int opened(int dir, const char *path, int flags, int descriptor) {
  note_open(dir, path, flags, descriptor);
  return descriptor;
}

#define MODE_AFTER(flags)                                                              \
  ({                                                                                   \
    va_list rest;                                                                      \
    va_start(rest, flags);                                                             \
    bool given = ((flags) & O_CREAT) || ((flags) & O_TMPFILE) == O_TMPFILE;            \
    mode_t mode = given ? va_arg(rest, mode_t) : 0;                                    \
    va_end(rest);                                                                      \
    mode;                                                                              \
  })

/* The names with __ and _2 are those that programs built with _FORTIFY_SOURCE call. */
#define OPEN(name, name_at, checked, checked_at, create)                                       \
  WRAPPER(int, name, const char *path, int flags, ...) {                                       \
    pause_before_opening(path);                                                                \
    path = redirected(path);                                                                   \
    return opened(AT_FDCWD, path, flags, REAL(name)(path, flags, MODE_AFTER(flags)));          \
  }                                                                                            \
  WRAPPER(int, name_at, int dir, const char *path, int flags, ...) {                           \
    return opened(dir, path, flags, REAL(name_at)(dir, path, flags, MODE_AFTER(flags)));       \
  }                                                                                            \
  WRAPPER(int, checked, const char *path, int flags) {                                         \
    return opened(AT_FDCWD, path, flags, REAL(checked)(path, flags));                          \
  }                                                                                            \
  WRAPPER(int, checked_at, int dir, const char *path, int flags) {                             \
    return opened(dir, path, flags, REAL(checked_at)(dir, path, flags));                       \
  }                                                                                            \
  WRAPPER(int, create, const char *path, mode_t mode) {                                        \
    return opened(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, REAL(create)(path, mode));     \
  }
OPEN(open, openat, __open_2, __openat_2, creat)
OPEN(open64, openat64, __open64_2, __openat64_2, creat64)

static FILE *opened_stream(const char *path, const char *mode, FILE *stream) {
  int flags = *mode == 'r' ? O_RDONLY : O_WRONLY | O_CREAT | (*mode == 'a' ? O_APPEND : O_TRUNC);
  for (const char *letter = mode; *letter && *letter != ','; letter++)
    if (*letter == '+') flags = (flags & ~O_ACCMODE) | O_RDWR;
  note_open(AT_FDCWD, path, flags, stream ? fileno(stream) : -1);
  return stream;
}

#define OPEN_STREAM(name, again)                                           \
  WRAPPER(FILE *, name, const char *path, const char *mode) {              \
    FILE *pausing = pausing_stream(path);                                  \
    return pausing ? pausing : opened_stream(path, mode, REAL(name)(path, mode)); \
  }                                                                        \
  WRAPPER(FILE *, again, const char *path, const char *mode, FILE *old) {  \
    return opened_stream(path, mode, REAL(again)(path, mode, old));        \
  }
OPEN_STREAM(fopen, freopen)
OPEN_STREAM(fopen64, freopen64)

/* Notes what the link at `path` holds. The text is empty if `path` is no link. */
__attribute__((noinline)) static void note_link(int dir, const char *path) {
  if (!current_log() || !path || !*path) return;
  char target[PATH_MAX];
  long length = SYSCALL(readlinkat, dir, path, target, sizeof target - 1);
  target[length > 0 ? length : 0] = 0;
  if (length != -EFAULT) note(length == -ENOENT ? ABSENT : LINK, dir, path, NULL, target);
}

/* The status is taken again here, which spares knowing each caller's layout of it. */
static int looked_up(enum kind kind, int dir, const char *path, int flags, int result) {
  if (result != 0) {
    note_failure(dir, path);
    return result;
  }
  if (flags & AT_SYMLINK_NOFOLLOW) note_link(dir, path);
  note_lookup(kind, dir, path);
  return result;
}

/* Programs that were built for glibc before 2.33, as NVIDIA's are, call the names with __x. */
#define STAT(name, old_name, flags)                                                            \
  WRAPPER(int, name, const char *path, void *status) {                                         \
    return looked_up(INSPECTED, AT_FDCWD, path, flags, REAL(name)(path, status));              \
  }                                                                                            \
  WRAPPER(int, old_name, int version, const char *path, void *status) {                        \
    return looked_up(INSPECTED, AT_FDCWD, path, flags, REAL(old_name)(version, path, status)); \
  }
STAT(stat, __xstat, 0)
STAT(stat64, __xstat64, 0)
STAT(lstat, __lxstat, AT_SYMLINK_NOFOLLOW)
STAT(lstat64, __lxstat64, AT_SYMLINK_NOFOLLOW)

#define STAT_AT(name, old_name)                                                                \
  WRAPPER(int, name, int dir, const char *path, void *status, int flags) {                     \
    return looked_up(INSPECTED, dir, path, flags, REAL(name)(dir, path, status, flags));       \
  }                                                                                            \
  WRAPPER(int, old_name, int version, int dir, const char *path, void *status, int flags) {    \
    int result = REAL(old_name)(version, dir, path, status, flags);                            \
    return looked_up(INSPECTED, dir, path, flags, result);                                     \
  }
STAT_AT(fstatat, __fxstatat)
STAT_AT(fstatat64, __fxstatat64)

WRAPPER(int, statx, int dir, const char *path, int flags, unsigned mask, void *status) {
  return looked_up(INSPECTED, dir, path, flags, REAL(statx)(dir, path, flags, mask, status));
}

#define ACCESS(name)                                                     \
  WRAPPER(int, name, const char *path, int mode) {                       \
    path = redirected(path);                                             \
    return looked_up(PRESENT, AT_FDCWD, path, 0, REAL(name)(path, mode)); \
  }
ACCESS(access)
ACCESS(eaccess)
ACCESS(euidaccess)

WRAPPER(int, faccessat, int dir, const char *path, int mode, int flags) {
  return looked_up(PRESENT, dir, path, flags, REAL(faccessat)(dir, path, mode, flags));
}

WRAPPER(int, chdir, const char *path) {
  note_lookup(PRESENT, AT_FDCWD, path);
  return REAL(chdir)(path);
}

WRAPPER(ssize_t, readlink, const char *path, char *to, size_t size) {
  note_link(AT_FDCWD, path);
  return REAL(readlink)(path, to, size);
}

WRAPPER(ssize_t, readlinkat, int dir, const char *path, char *to, size_t size) {
  note_link(dir, path);
  return REAL(readlinkat)(dir, path, to, size);
}

WRAPPER(ssize_t, __readlink_chk, const char *path, char *to, size_t size, size_t room) {
  note_link(AT_FDCWD, path);
  return REAL(__readlink_chk)(path, to, size, room);
}

WRAPPER(ssize_t, __readlinkat_chk, int dir, const char *path, char *to, size_t size, size_t room) {
  note_link(dir, path);
  return REAL(__readlinkat_chk)(dir, path, to, size, room);
}

/* GCC opens a system header by its real path, so this is the only sign of the links on its way. */
static char *resolved(const char *path, char *real) {
  if (real)
    note(RESOLVED, AT_FDCWD, path, NULL, real);
  else
    note_failure(AT_FDCWD, path);
  return real;
}

WRAPPER(char *, realpath, const char *path, char *to) {
  return resolved(path, REAL(realpath)(path, to));
}

WRAPPER(char *, __realpath_chk, const char *path, char *to, size_t room) {
  return resolved(path, REAL(__realpath_chk)(path, to, room));
}

WRAPPER(char *, canonicalize_file_name, const char *path) {
  return resolved(path, REAL(canonicalize_file_name)(path));
}

WRAPPER(DIR *, opendir, const char *path) {
  note_lookup(LISTED, AT_FDCWD, path);
  return REAL(opendir)(path);
}

WRAPPER(DIR *, fdopendir, int descriptor) {
  note_descriptor(LISTED, descriptor);
  return REAL(fdopendir)(descriptor);
}

WRAPPER(ssize_t, getdents64, int descriptor, void *entries, size_t size) {
  note_descriptor(LISTED, descriptor);
  return REAL(getdents64)(descriptor, entries, size);
}

#define SCAN(name, name_at)                                                                     \
  WRAPPER(int, name, const char *path, void *names, void *filter, void *order) {                \
    note_lookup(LISTED, AT_FDCWD, path);                                                        \
    return REAL(name)(path, names, filter, order);                                              \
  }                                                                                             \
  WRAPPER(int, name_at, int dir, const char *path, void *names, void *filter, void *order) {    \
    note_lookup(LISTED, dir, path);                                                             \
    return REAL(name_at)(dir, path, names, filter, order);                                      \
  }
SCAN(scandir, scandirat)
SCAN(scandir64, scandirat64)

/* glob reads directories by calls inside the C library, so its pattern must tell which. */
static void note_pattern(const char *pattern) {
  char dir[PATH_MAX];
  size_t length = (size_t)(name_of(pattern) - pattern);
  bool plain = length < sizeof dir;
  for (size_t index = 0; index < length; index++)
    for (const char *special = "*?[{~\\"; *special; special++) plain &= pattern[index] != *special;
  if (plain) {
    append_bytes(dir, length ? pattern : ".", length ? length : 1);
    note_lookup(LISTED, AT_FDCWD, dir);
  } else {
    note_process(HIDDEN, 0, "matches folders with glob");
  }
}

/* A caller with functions of its own is seen through those. It may be an old Make, which fills in
 * fewer of them than the current glob calls. */
#define GLOB(name)                                                                              \
  WRAPPER(int, name, const char *pattern, int flags, void *on_error, void *matches) {           \
    static void *found[2];                                                                      \
    bool own = flags & GLOB_WITH_OWN_FUNCTIONS;                                                 \
    if (!own) note_pattern(pattern);                                                            \
    return ((name##_type *)next_definition(&found[own], #name, own))(pattern, flags, on_error,  \
                                                                     matches);                  \
  }
GLOB(glob)
GLOB(glob64)

/* What these functions lead to cannot be seen from here. Their arguments are passed on as words. */
#define HIDES(name, what)                                   \
  WRAPPER(long, name, long a, long b, long c, long d) {     \
    note_process(HIDDEN, 0, what);                          \
    return REAL(name)(a, b, c, d);                          \
  }
HIDES(ftw, "walks folders with ftw")
HIDES(ftw64, "walks folders with ftw")
HIDES(nftw, "walks folders with nftw")
HIDES(nftw64, "walks folders with nftw")
HIDES(fts_open, "walks folders with fts")
HIDES(fts64_open, "walks folders with fts")
HIDES(wordexp, "expands words with wordexp")

/* A server such as sccache's reads files on its client's behalf. */
WRAPPER(int, connect, int descriptor, const struct sockaddr_un *address, socklen_t size) {
  int result = REAL(connect)(descriptor, address, size);
  char path[sizeof address->sun_path + 1] = {0};
  size_t room = size - offsetof(struct sockaddr_un, sun_path);
  if (address && size > sizeof address->sun_family && size <= sizeof *address &&
      address->sun_family == AF_UNIX)
    append_bytes(path, address->sun_path, room);
  if (*path && result != 0)
    note_lookup(PRESENT, AT_FDCWD, path);
  else
    note_process(CONNECTED, 0, path);
  return result;
}

/* GCC and clang ask for the local time only to expand __DATE__, __TIME__ and __TIMESTAMP__. */
WRAPPER(struct tm *, localtime, const time_t *time) {
  note_process(CLOCK, 0, "");
  return REAL(localtime)(time);
}

WRAPPER(struct tm *, localtime_r, const time_t *time, struct tm *to) {
  note_process(CLOCK, 0, "");
  return REAL(localtime_r)(time, to);
}

/* These have one number on all processors, and are missing from the headers of older kernels. */
#define SYS_IO_URING_SETUP 425
#define SYS_OPENAT2 437
#define SYS_FACCESSAT2 439

/* Runtimes use this for the calls that an older C library has no function for. */
WRAPPER(long, syscall, long number, long a, long b, long c, long d, long e, long f) {
  /* Nothing in a ring can be seen. Its users do without one, as they must in most containers. */
  if (number == SYS_IO_URING_SETUP) {
    errno = ENOSYS;
    return -1;
  }
  if (number == SYS_renameat2) note_lookup(READ, (int)a, (const char *)b);
  long result = REAL(syscall)(number, a, b, c, d, e, f);
  switch (number) {
#ifdef SYS_open
  case SYS_open: note_open(AT_FDCWD, (const char *)a, (int)b, (int)result); break;
  case SYS_stat:
  case SYS_lstat:
  case SYS_access:
    looked_up(INSPECTED, AT_FDCWD, (const char *)a, AT_SYMLINK_NOFOLLOW, (int)result);
    break;
  case SYS_readlink: note_link(AT_FDCWD, (const char *)a); break;
  case SYS_creat:
  case SYS_rename:
  case SYS_link: note_process(HIDDEN, 0, "makes system calls of its own"); break;
  case SYS_getdents:
#endif
  case SYS_getdents64: note_descriptor(LISTED, (int)a); break;
  case SYS_openat: note_open((int)a, (const char *)b, (int)c, (int)result); break;
#ifdef SYS_statx
  case SYS_statx:
#endif
  case SYS_FACCESSAT2:
  case SYS_newfstatat:
  case SYS_faccessat:
    looked_up(INSPECTED, (int)a, (const char *)b, AT_SYMLINK_NOFOLLOW, (int)result);
    break;
  case SYS_renameat2:
    if (result == 0) note(MODIFIED, (int)a, (const char *)b, NULL, "");
    if (result == 0) note(CREATED, (int)c, (const char *)d, NULL, "");
    break;
  case SYS_readlinkat: note_link((int)a, (const char *)b); break;
  case SYS_OPENAT2:
  case SYS_linkat:
  case SYS_connect:
  case SYS_execveat:
  case SYS_execve: note_process(HIDDEN, 0, "makes system calls of its own"); break;
  default: break;
  }
  return result;
}

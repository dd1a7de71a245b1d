/* The wrappers of functions that change files, and the watch for writes that fail.
 *
 * Some tools ignore a full disk, and exit with status 0. ptxas does. */
#include "observer.h"

#include <stdio.h>
#include <stdio_ext.h>

static bool means_no_room(int error) {
  return error == ENOSPC || error == EDQUOT || error == EFBIG || error == EIO;
}

void note_opened_for_writing(int dir, const char *path, int flags, int descriptor) {
  if (descriptor < 0) {
    if (means_no_room(errno)) note(WRITE_FAILED, dir, path, NULL, "");
  } else if ((flags & O_TMPFILE) != O_TMPFILE) {
    enum kind kind = flags & (O_TRUNC | O_EXCL) ? CREATED : flags & O_APPEND ? APPENDED : MODIFIED;
    note(kind, dir, path, NULL, "");
  }
}

static int changed(enum kind kind, int dir, const char *path, int result) {
  if (result >= 0)
    note(kind, dir, path, NULL, "");
  else if (means_no_room(errno))
    note(WRITE_FAILED, dir, path, NULL, "");
  return result;
}

/* Each of these changes what its first argument names. The others are passed on as words. */
#define CHANGES(kind, name)                                          \
  WRAPPER(int, name, const char *path, long b, long c) {             \
    return changed(kind, AT_FDCWD, path, REAL(name)(path, b, c));    \
  }
CHANGES(CREATED, mkdir)
CHANGES(CREATED, mkfifo)
CHANGES(CREATED, mkstemp)
CHANGES(CREATED, mkstemp64)
CHANGES(CREATED, mkstemps)
CHANGES(CREATED, mkstemps64)
CHANGES(CREATED, mkostemp)
CHANGES(CREATED, mkostemp64)
CHANGES(CREATED, mkostemps)
CHANGES(CREATED, mkostemps64)
CHANGES(MODIFIED, unlink)
CHANGES(MODIFIED, remove)
CHANGES(MODIFIED, rmdir)
CHANGES(MODIFIED, chmod)
CHANGES(MODIFIED, chown)
CHANGES(MODIFIED, truncate)
CHANGES(MODIFIED, truncate64)
CHANGES(MODIFIED, utime)
CHANGES(MODIFIED, utimes)

#define CHANGES_AT(kind, name)                                                \
  WRAPPER(int, name, int dir, const char *path, long c, long d, long e) {     \
    return changed(kind, dir, path, REAL(name)(dir, path, c, d, e));          \
  }
CHANGES_AT(CREATED, mkdirat)
CHANGES_AT(MODIFIED, unlinkat)
CHANGES_AT(MODIFIED, fchmodat)
CHANGES_AT(MODIFIED, fchownat)
CHANGES_AT(MODIFIED, utimensat)

WRAPPER(char *, mkdtemp, char *path) {
  char *made = REAL(mkdtemp)(path);
  changed(CREATED, AT_FDCWD, path, made ? 0 : -1);
  return made;
}

/* Moving a file, or linking to it, passes its contents on as reading does. */
#define GIVES_NEW_NAME(from_dir, from, to_dir, to, call)          \
  note_lookup(READ, from_dir, from);                              \
  int result = call;                                              \
  if (result == 0) note(MODIFIED, from_dir, from, NULL, "");      \
  return changed(CREATED, to_dir, to, result)

WRAPPER(int, rename, const char *from, const char *to) {
  GIVES_NEW_NAME(AT_FDCWD, from, AT_FDCWD, to, REAL(rename)(from, to));
}

WRAPPER(int, renameat, int from_dir, const char *from, int to_dir, const char *to) {
  GIVES_NEW_NAME(from_dir, from, to_dir, to, REAL(renameat)(from_dir, from, to_dir, to));
}

WRAPPER(int, renameat2, int from_dir, const char *from, int to_dir, const char *to, int flags) {
  GIVES_NEW_NAME(from_dir, from, to_dir, to, REAL(renameat2)(from_dir, from, to_dir, to, flags));
}

WRAPPER(int, link, const char *from, const char *to) {
  GIVES_NEW_NAME(AT_FDCWD, from, AT_FDCWD, to, REAL(link)(from, to));
}

WRAPPER(int, linkat, int from_dir, const char *from, int to_dir, const char *to, int flags) {
  GIVES_NEW_NAME(from_dir, from, to_dir, to, REAL(linkat)(from_dir, from, to_dir, to, flags));
}

static int linked(int dir, const char *path, int result) {
  if (result == 0 && current_log()) current_log()->has_links = 1;
  return changed(CREATED, dir, path, result);
}

WRAPPER(int, symlink, const char *target, const char *path) {
  return linked(AT_FDCWD, path, REAL(symlink)(target, path));
}

WRAPPER(int, symlinkat, const char *target, int dir, const char *path) {
  return linked(dir, path, REAL(symlinkat)(target, dir, path));
}

/* Linux writes no more than this at once. Below it, only a lack of room cuts a file's write short. */
#define LONGEST_WRITE 0x7ffff000

static ssize_t written(int descriptor, size_t wanted, ssize_t result) {
  if (result < 0 ? means_no_room(errno) : (size_t)result < wanted && result < LONGEST_WRITE)
    note_descriptor(WRITE_FAILED, descriptor);
  return result;
}

WRAPPER(ssize_t, write, int descriptor, const void *bytes, size_t count) {
  return written(descriptor, count, REAL(write)(descriptor, bytes, count));
}

#define WRITE_AT(name)                                                                   \
  WRAPPER(ssize_t, name, int descriptor, const void *bytes, size_t count, off_t at) {    \
    return written(descriptor, count, REAL(name)(descriptor, bytes, count, at));         \
  }
WRITE_AT(pwrite)
WRITE_AT(pwrite64)

WRAPPER(ssize_t, writev, int descriptor, const void *pieces, int count) {
  return written(descriptor, 0, REAL(writev)(descriptor, pieces, count));
}

/* A stream writes by calls inside the C library. Its error flag tells of any that failed, so that
 * is read wherever it would be lost. The result is whether the stream could be flushed. */
static bool check_stream(FILE *stream) {
  if (!current_log() || !__fwritable(stream)) return true;
  bool flushed = fflush_unlocked(stream) == 0;
  int saved = errno;
  if (ferror_unlocked(stream)) note_descriptor(WRITE_FAILED, fileno(stream));
  errno = saved;
  return flushed;
}

WRAPPER(int, fclose, FILE *stream) {
  if (check_stream(stream)) return REAL(fclose)(stream);
  int error = errno;
  REAL(fclose)(stream);
  errno = error;
  return EOF;
}

#define CLEARS_ERROR(name)                                 \
  WRAPPER(void, name, FILE *stream) {                      \
    if (ferror_unlocked(stream)) check_stream(stream);     \
    REAL(name)(stream);                                    \
  }
CLEARS_ERROR(rewind)
CLEARS_ERROR(clearerr)

/* Checks the streams that a program leaves for exit to close. */
void check_open_streams(void) {
#ifdef __GLIBC__
  extern __attribute__((weak, visibility("default"))) FILE *all_streams __asm__("_IO_list_all");
  for (FILE *stream = &all_streams ? all_streams : NULL; stream; stream = stream->_chain)
    if (stream->_fileno >= 0) check_stream(stream);
#endif
}

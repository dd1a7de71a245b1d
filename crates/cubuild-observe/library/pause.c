/* Finds the moment at which a program is to become a fork server. src/pause.rs has the design.
 *
 * That moment is when the program opens a certain file, or has read a stream up to an offset. */
#include "observer.h"

#include <stdio.h>

#define DIR_VARIABLE "CUBUILD_FORK_DIR"
#define PREFIX_VARIABLE "CUBUILD_FORK_PREFIX"
#define FILE_VARIABLE "CUBUILD_FORK_FILE"
#define OFFSET_VARIABLE "CUBUILD_FORK_OFFSET"
#define TERMINAL_VARIABLE "CUBUILD_FORK_TERMINAL"

/* A file whose name starts with this lies in the run's directory, wherever it is looked for. */
static const char *prefix;
/* The name of the file at which to pause. It is NULL once that file has been opened. */
static const char *awaited;
/* How much of that file the program may read first. It is negative if it may not even open it. */
static long offset = -1;

void prepare_to_pause(void) {
  const char *dir = variable_in(environ, DIR_VARIABLE);
  const char *digits = variable_in(environ, OFFSET_VARIABLE);
  if (!dir) return;
  prefix = variable_in(environ, PREFIX_VARIABLE);
  awaited = variable_in(environ, FILE_VARIABLE);
  if (digits) offset = number_in(digits);

  /* A compiler driver has done the rest for the program that it starts. */
  struct stat named, held;
  if (SYSCALL(newfstatat, AT_FDCWD, dir, &named, 0) != 0) give_up();
  if (SYSCALL(fstat, DIR_DESCRIPTOR, &held) == 0 && held.st_ino == named.st_ino) return;
  for (int descriptor = 3; descriptor < MOST_DESCRIPTORS; descriptor++) SYSCALL(close, descriptor);
  SYSCALL(dup3, STDOUT_FILENO, PIPE_DESCRIPTOR, 0);
  move_descriptor(SYSCALL(openat, AT_FDCWD, dir, O_RDONLY | O_DIRECTORY), DIR_DESCRIPTOR);
  SYSCALL(dup3, DIR_DESCRIPTOR, LABEL_DESCRIPTOR, 0);
  int flags = O_WRONLY | O_CREAT | O_APPEND;
  move_descriptor(SYSCALL(openat, DIR_DESCRIPTOR, "printed", flags, 0600), STDOUT_FILENO);
  SYSCALL(dup3, STDOUT_FILENO, STDERR_FILENO, 0);
}

/* The path that `path` stands for. Such a program has one thread, so one buffer serves. */
const char *redirected(const char *path) {
  static char inside[sizeof DIR_PATH + NAME_MAX + 1];
  if (!prefix || !path || !after(name_of(path), prefix) || length_of(name_of(path)) > NAME_MAX)
    return path;
  append(append(inside, DIR_PATH "/"), name_of(path));
  return inside;
}

static bool takes_awaited(const char *path) {
  if (!awaited || !path || !equal(name_of(path), awaited)) return false;
  awaited = NULL;
  return true;
}

/* Is called before a file is opened. If it returns, it may do so in a forked child. */
void pause_before_opening(const char *path) {
  if (offset < 0 && takes_awaited(path)) serve();
}

/* A server prints into a file. Its messages have colours if those of a cold run would. */
WRAPPER(int, isatty, int descriptor) {
  if (prefix && descriptor == STDERR_FILENO && variable_in(environ, TERMINAL_VARIABLE)) return 1;
  return REAL(isatty)(descriptor);
}

static ssize_t read_stream(void *cookie, char *to, size_t size) {
  long descriptor = (long)cookie;
  long before_pause = offset - SYSCALL(lseek, descriptor, 0, SEEK_CUR);
  /* The program asks for its second block once it has read the first. */
  static int blocks_read;
  if (blocks_read++ == 1) find_placeholder();
  if (offset >= 0 && before_pause <= 0) {
    offset = -1;
    serve();
  } else if (offset >= 0 && size > (size_t)before_pause) {
    size = (size_t)before_pause;
  }
  long count = SYSCALL(read, descriptor, to, size);
  if (count < 0) give_up();
  return count;
}

static int seek_stream(void *cookie, int64_t *position, int whence) {
  *position = SYSCALL(lseek, cookie, *position, whence);
  return *position < 0 ? -1 : 0;
}

static int close_stream(void *cookie) { return SYSCALL(close, cookie) < 0 ? -1 : 0; }

struct stream_functions {
  void *read, *write, *seek, *close;
};

typedef FILE *fopencookie_type(void *cookie, const char *mode, struct stream_functions functions);

/* A stream that pauses its reader at the offset, or NULL if `path` is not the awaited file. */
void *pausing_stream(const char *path) {
  if (offset < 0 || !takes_awaited(path)) return NULL;
  long descriptor = SYSCALL(openat, AT_FDCWD, path, O_RDONLY);
  if (descriptor < 0) give_up();
  struct stream_functions functions = {read_stream, NULL, seek_stream, close_stream};
  return REAL(fopencookie)((void *)descriptor, "r", functions);
}

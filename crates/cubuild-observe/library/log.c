/* Appends records to the log, which all processes of a step map into their memory. */
#include "observer.h"

#include <sys/mman.h>

#define MAGIC 0x3130676f6c756300 /* "\0culog01" */
#define NANOSECONDS 1000000000

/* Two texts follow this, each with a zero byte at its end. */
struct record {
  uint32_t size;
  /* It is written last, so a record without it is unfinished. */
  uint32_t kind;
  int32_t process;
  uint32_t mode;
  uint64_t inode;
  uint64_t length;
  int64_t modified;
  int64_t changed;
};

static struct log *mapped;
static bool looked_for;
static char path_of_log[64];

static struct log *map_log(const char *path) {
  long descriptor = SYSCALL(openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return NULL;
  uint64_t magic_and_size[2] = {0, 0};
  long address = -1;
  if (SYSCALL(pread64, descriptor, magic_and_size, sizeof magic_and_size, 0) > 0 &&
      magic_and_size[0] == MAGIC)
    address = SYSCALL(mmap, 0, magic_and_size[1], PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  SYSCALL(close, descriptor);
  return address < 0 ? NULL : (struct log *)address;
}

/* The log, or NULL if this process has none. cubuild then misses its start, and trusts nothing. */
struct log *current_log(void) {
  if (!looked_for && environ) {
    looked_for = true;
    const char *path = variable_in(environ, LOG_VARIABLE);
    if (path && length_of(path) < sizeof path_of_log) {
      append(path_of_log, path);
      mapped = map_log(path);
    }
  }
  return mapped;
}

/* Has all further records go to another log, and tells whether that could be opened. */
bool switch_log(const char *path) {
  if (length_of(path) >= sizeof path_of_log) return false;
  append(path_of_log, path);
  mapped = map_log(path);
  return mapped;
}

const char *log_path(void) { return path_of_log; }

static void write_record(enum kind kind, long process, const char *dir, const char *path,
                         const struct stat *status, const char *text) {
  struct log *log = current_log();
  if (!log) return;
  size_t size = sizeof(struct record) + length_of(dir) + length_of(path) + length_of(text) + 3;
  size = (size + 7) & ~(size_t)7;
  uint64_t start = __atomic_fetch_add(&log->end, size, __ATOMIC_RELAXED);
  if (start + size > log->size) return;
  struct record *record = (struct record *)((char *)log + start);
  record->size = (uint32_t)size;
  record->process = (int32_t)process;
  if (status) {
    record->mode = status->st_mode;
    record->inode = status->st_ino;
    record->length = (uint64_t)status->st_size;
    record->modified = status->st_mtim.tv_sec * NANOSECONDS + status->st_mtim.tv_nsec;
    record->changed = status->st_ctim.tv_sec * NANOSECONDS + status->st_ctim.tv_nsec;
  }
  char *end = append((char *)(record + 1), dir);
  if (*dir && *path) end = append(end, "/");
  append(append(end, path) + 1, text);
  __atomic_store_n(&record->kind, kind, __ATOMIC_RELEASE);
}

/* Writes the path of the link by which this process can open one of its open files again. */
void link_of_descriptor(int descriptor, char link[LINK_SIZE]) {
  char digits[12];
  char *first = digits + sizeof digits;
  *--first = 0;
  do *--first = (char)('0' + descriptor % 10);
  while (descriptor /= 10);
  append(append(link, "/proc/self/fd/"), first);
}

/* Writes the path of an open file, or of the working directory, and tells whether it has one. */
bool path_of_descriptor(int descriptor, char path[PATH_MAX]) {
  if (descriptor == AT_FDCWD) return SYSCALL(getcwd, path, PATH_MAX) > 0 && *path == '/';
  if (descriptor < 0) return false;
  char link[LINK_SIZE];
  link_of_descriptor(descriptor, link);
  long length = SYSCALL(readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
  path[length > 0 ? length : 0] = 0;
  return *path == '/';
}

/* It is a function of its own so that absolute paths need no buffer on the stack. */
__attribute__((noinline)) static void note_relative(enum kind kind, int dir, const char *path,
                                                    const struct stat *status, const char *text) {
  char base[PATH_MAX];
  if (path_of_descriptor(dir, base))
    write_record(kind, 0, base, path, status, text);
  else if (*path && (dir >= 0 || dir == AT_FDCWD))
    note_process(HIDDEN, 0, "works in a folder that has no path");
}

/* The length of the start of `path` that is one of the kernel's links to a file or folder, or 0. */
static size_t length_of_kernel_link(const char *path) {
  const char *rest = after(path, "/dev/fd/");
  if (equal(path, "/dev/stdin")) return length_of(path);
  if (!rest && (rest = after(path, "/proc/"))) {
    while (*rest && *rest++ != '/') {}
    if (!after(rest, "cwd") && !after(rest, "root") && !(rest = after(rest, "fd/"))) return 0;
  }
  if (!rest) return 0;
  while (*rest && *rest != '/') rest++;
  return (size_t)(rest - path);
}

/* Such a link means something else in each process, so the path that it leads to is noted. */
__attribute__((noinline)) static void note_behind_link(enum kind kind, const char *path, size_t length,
                                                       const struct stat *status, const char *text) {
  char link[LINK_SIZE + 16], base[PATH_MAX];
  struct stat target;
  if (length >= sizeof link) return;
  append_bytes(link, equal(path, "/dev/stdin") ? "/dev/fd/0\0" : path, length);
  long size = SYSCALL(readlinkat, AT_FDCWD, link, base, sizeof base - 1);
  /* A pipe has no path, and neither has a file in memory or one that has been removed. */
  if (size <= 0 || *base != '/' || SYSCALL(newfstatat, AT_FDCWD, link, &target, 0) || !target.st_nlink)
    return;
  base[size > 1 ? size : 0] = 0;
  if (path[length])
    write_record(kind, 0, base, path + length + (size > 1), status, text);
  else if (kind != LINK && size > 1)
    write_record(kind, 0, "", base, status, text);
}

/* Notes something about `path`, which is relative to the open directory `dir` unless absolute. */
void note(enum kind kind, int dir, const char *path, const struct stat *status, const char *text) {
  if (!current_log() || !path) return;
  size_t link_length = length_of_kernel_link(path);
  if (link_length)
    note_behind_link(kind, path, link_length, status, text);
  else if (*path == '/')
    write_record(kind, 0, "", path, status, text);
  else
    note_relative(kind, dir, path, status, text);
}

/* Notes something that a process did, and that concerns no file. */
void note_process(enum kind kind, long process, const char *text) {
  bool is_named = kind == HIDDEN || kind == CONNECTED;
  write_record(kind, process, "", is_named ? program_invocation_name : "", NULL, text);
}

/* Notes the program that this process runs, with the upper half of the address of its code. */
void note_program_start(const char *path, uintptr_t address, bool runs_script) {
  write_record(PROGRAM, (long)(address >> 32), "", path, NULL, runs_script ? "script" : "");
}

/* Notes something about an open file or directory. Pipes, terminals and sockets do not count. */
void note_descriptor(enum kind kind, int descriptor) {
  struct stat status;
  if (current_log() && SYSCALL(fstat, descriptor, &status) == 0 &&
      (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
    note(kind, descriptor, "", &status, "");
}

static bool means_absent(long error) { return error == ENOENT || error == ENOTDIR; }

/* Notes what `path` leads to now, as `kind`, or else that it leads to nothing. */
void note_lookup(enum kind kind, int dir, const char *path) {
  if (!current_log() || !path || !*path) return;
  struct stat status;
  long result = SYSCALL(newfstatat, dir, path, &status, 0);
  if (result == 0)
    note(kind, dir, path, &status, "");
  else if (result != -EFAULT)
    note(ABSENT, dir, path, NULL, "");
}

/* Notes a call that has failed with the present errno. */
void note_failure(int dir, const char *path) {
  if (errno == EFAULT || !path || !*path) return;
  if (errno == ENOENT)
    note(ABSENT, dir, path, NULL, "");
  else
    note_lookup(means_absent(errno) ? PRESENT : INSPECTED, dir, path);
}

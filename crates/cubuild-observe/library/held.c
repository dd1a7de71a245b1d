/* The files that a program has open when it pauses. Each of its forks gets files of its own, with
 * the same names, contents and positions. Those of the run's directory are made anew in the fork's. */
#include "observer.h"

#include <sys/mman.h>

struct held {
  int descriptor;
  long flags, position, size;
  char name[NAME_MAX + 1];
};

static struct held held[MOST_DESCRIPTORS];
static size_t held_count;

void move_descriptor(long from, int to) {
  if (from < 0 || (from != to && SYSCALL(dup3, from, to, 0) < 0)) give_up();
  if (from != to) SYSCALL(close, from);
}

static void copy(long to, long from, long size) {
  for (int64_t done = 0; done < size;)
    if (SYSCALL(sendfile, to, from, &done, size - done) <= 0) give_up();
}

static bool is_written(const struct held *file) { return (file->flags & O_ACCMODE) != O_RDONLY; }

static bool lies_in_run_dir(const char *name, const struct stat *status) {
  struct stat inside;
  return SYSCALL(newfstatat, DIR_DESCRIPTOR, name, &inside, 0) == 0 &&
         inside.st_ino == status->st_ino && inside.st_dev == status->st_dev;
}

/* Notes an open file. One in the run's directory is replaced by a copy in memory. */
static void hold(int descriptor, const struct stat *status) {
  char path[PATH_MAX];
  struct held *file = &held[held_count++];
  if (!path_of_descriptor(descriptor, path)) give_up();
  file->descriptor = descriptor;
  file->flags = SYSCALL(fcntl, descriptor, F_GETFL);
  file->position = SYSCALL(lseek, descriptor, 0, SEEK_CUR);
  if (!lies_in_run_dir(name_of(path), status)) {
    /* GCC keeps a header open from `__has_include` until it reads it. Forks must not share its position. */
    if (is_written(file)) give_up();
    link_of_descriptor(descriptor, file->name);
    return;
  }
  append(file->name, name_of(path));
  file->size = is_written(file) ? status->st_size : 0;
  long source = SYSCALL(openat, DIR_DESCRIPTOR, file->name, O_RDONLY);
  long memory = SYSCALL(memfd_create, "cubuild", 0);
  copy(memory, source, file->size);
  SYSCALL(close, source);
  move_descriptor(memory, descriptor);
}

/* Lets go of the run's directory. It gives up if anything is open that a fork could not be given. */
void hold_open_files(void) {
  SYSCALL(close, PIPE_DESCRIPTOR);
  for (int descriptor = STDOUT_FILENO; descriptor < MOST_DESCRIPTORS; descriptor++) {
    struct stat status;
    bool is_own = descriptor == DIR_DESCRIPTOR || descriptor == LABEL_DESCRIPTOR;
    if (is_own || SYSCALL(fstat, descriptor, &status) != 0) continue;
    if (!S_ISREG(status.st_mode) || descriptor == MOST_DESCRIPTORS - 1) give_up();
    hold(descriptor, &status);
  }
  /* The number stays taken. */
  move_descriptor(SYSCALL(memfd_create, "cubuild", 0), DIR_DESCRIPTOR);
}

/* Opens the held files again in `dir`. Those that were only read must be there already. */
void reopen_held_files(const char *dir) {
  move_descriptor(SYSCALL(openat, AT_FDCWD, dir, O_RDONLY | O_DIRECTORY), DIR_DESCRIPTOR);
  for (const struct held *file = held; file < held + held_count; file++) {
    long flags = (file->flags & O_ACCMODE) | (is_written(file) ? O_CREAT | O_TRUNC : 0);
    long opened = SYSCALL(openat, DIR_DESCRIPTOR, file->name, flags, 0600);
    copy(opened, file->descriptor, file->size);
    if (SYSCALL(lseek, opened, file->position, SEEK_SET) != file->position ||
        SYSCALL(fcntl, opened, F_SETFL, file->flags) != 0)
      give_up();
    move_descriptor(opened, file->descriptor);
  }
}

/* A name that a fork server has read before it could know it, and that each fork fills in.
 *
 * cicc takes the name of its main file from the first line of its input, and gives some warnings only
 * for code whose line marker has the same name. So a server reads a long placeholder there, and each
 * fork writes its own source's name over the copies that the program has kept. */
#include "observer.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#define PLACEHOLDER_VARIABLE "CUBUILD_FORK_PLACEHOLDER"
/* The file in a fork's directory that holds its name. */
#define NAME_FILE "name"
#define MOST_COPIES 64

static const char *placeholder;
static char *copies[MOST_COPIES];
static size_t copy_count;

/* Whether the `room` bytes at `start` begin with the placeholder and the zero byte that ends it. */
static bool holds_placeholder(const char *start, size_t room) {
  return room > length_of(placeholder) && equal(start, placeholder);
}

static void find_in(char *start, const char *end) {
  for (char *at = start; end - at > 1; at++) {
    if (at[0] != placeholder[0] || at[1] != placeholder[1] || at == placeholder) continue;
    if (!holds_placeholder(at, (size_t)(end - at))) continue;
    if (copy_count == MOST_COPIES) give_up();
    copies[copy_count++] = at;
  }
}

static char *address_in(const char **text) {
  uintptr_t address = 0;
  for (; **text != '-' && **text != ' '; ++*text)
    address = address * 16 + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
  ++*text;
  return (char *)address;
}

/* Searches all private memory. It is called early in the input, while there is little of that. */
void find_placeholder(void) {
  static char maps[1 << 16];
  placeholder = variable_in(environ, PLACEHOLDER_VARIABLE);
  if (!placeholder) return;
  long descriptor = SYSCALL(openat, AT_FDCWD, "/proc/self/maps", O_RDONLY), length = 0, count;
  while ((count = SYSCALL(read, descriptor, maps + length, sizeof maps - 1 - (size_t)length)) > 0)
    length += count;
  SYSCALL(close, descriptor);
  if (count < 0 || length == sizeof maps - 1) give_up();
  for (const char *line = maps; *line; line++) {
    char *start = address_in(&line), *end = address_in(&line);
    if (after(line, "rw-p")) find_in(start, end);
    while (*line != '\n') line++;
  }
}

void fill_placeholder(void) {
  char name[PATH_MAX];
  if (!placeholder) return;
  long descriptor = SYSCALL(openat, DIR_DESCRIPTOR, NAME_FILE, O_RDONLY);
  long length = SYSCALL(read, descriptor, name, sizeof name);
  SYSCALL(close, descriptor);
  if (length <= 0 || (size_t)length > length_of(placeholder)) give_up();
  for (size_t index = 0; index < copy_count; index++) {
    /* The program may have given that memory back, or may use it for something else by now. */
    uintptr_t page = (uintptr_t)copies[index] & -getauxval(AT_PAGESZ);
    size_t span = (uintptr_t)copies[index] - page + length_of(placeholder) + 1;
    if (SYSCALL(msync, page, span, MS_ASYNC) == 0 && holds_placeholder(copies[index], span))
      append_bytes(copies[index], name, (size_t)length);
  }
}

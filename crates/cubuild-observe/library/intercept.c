/* A library of its own, which turns each compiler that starts into `cubuild launch` of that compiler.
 *
 * It acts before the program's own code does. So it needs to know nothing of the process that
 * started the compiler, nor of the path by which that found it. */
#include "observer.h"

#include <sys/auxv.h>

/* The variable that holds the path of cubuild's program. */
#define PROGRAM_VARIABLE "CUBUILD_EXEC"

/* Only glibc gives a constructor the program's arguments. */
__attribute__((weak, visibility("default"))) const char *gnu_get_libc_version(void);

/* Whether `part` starts with `word`, which a dash or the end follows. */
static bool is_word(const char *part, const char *word) {
  const char *rest = after(part, word);
  return rest && (!*rest || *rest == '-');
}

/* This is the test of `Driver::of`: the last part of the name that is no version decides. */
static bool is_compiler(const char *name) {
  const char *last = name;
  for (const char *at = name; *at; at++)
    if (*at == '-' && !(at[1] >= '0' && at[1] <= '9')) last = at + 1;
  return equal(name, "nvcc") || is_word(last, "gcc") || is_word(last, "g++") ||
         is_word(last, "cc") || is_word(last, "c++") || is_word(last, "clang") ||
         is_word(last, "clang++");
}

static const char *launcher_in(char **variables) {
  for (; *variables; variables++) {
    const char *value = after(*variables, PROGRAM_VARIABLE "=");
    if (value) return value;
  }
  return NULL;
}

__attribute__((constructor)) static void intercept(int count, char **arguments, char **variables) {
  const char *executed = (const char *)getauxval(AT_EXECFN);
  if (!gnu_get_libc_version || !executed || !is_compiler(name_of(executed)) || count < 1) return;
  const char *launcher = launcher_in(variables);
  /* For a script this is the interpreter, and the compiler that the script runs has its own turn. */
  struct stat own, named;
  if (!launcher || syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/exe", &own, 0) != 0 ||
      syscall(SYS_newfstatat, AT_FDCWD, executed, &named, 0) != 0 || own.st_ino != named.st_ino)
    return;
  /* A path without a slash is relative to the working directory, and must not be searched for. */
  char path[PATH_MAX + 3];
  if (length_of(executed) > PATH_MAX) return;
  append(append(path, name_of(executed) == executed ? "./" : ""), executed);
  const char *command[count + 4];
  command[0] = launcher;
  command[1] = "launch";
  command[2] = "--";
  command[3] = path;
  for (int index = 1; index <= count; index++) command[index + 3] = arguments[index];
  /* If this fails, the compiler runs as it would have. */
  syscall(SYS_execve, launcher, command, variables);
}

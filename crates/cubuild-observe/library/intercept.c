/* A library of its own, which turns each compiler that starts into `cubuild launch` of that compiler.
 *
 * It acts before the program's own code does. So it needs to know nothing of the process that
 * started the compiler, nor of the path by which that found it.
 *
 * The loader takes it for an auditing library, and unloads it again before any other program starts.
 * So it has no C library, and shows neither to `ldd` nor to a sanitizer. */
#include "observer.h"

#include <elf.h>

/* The variable that holds the path of cubuild's program. */
#define PROGRAM_VARIABLE "CUBUILD_EXEC"
/* The variable that holds a path which leads to a file in memory for as long as `exec` runs. */
#define LIFELINE_VARIABLE "CUBUILD_EXEC_LIFELINE"

#define EXPORTED __attribute__((visibility("default")))

/* The version 0 asks the loader to unload the library. */
EXPORTED unsigned la_version(unsigned offered) {
  (void)offered;
  return 0;
}

/* Before glibc 2.30 it is preloaded instead, which AddressSanitizer minds unless it is told this. */
EXPORTED const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void) { return "verify_asan_link_order=0"; }

static long system_call(long number, long a, long b, long c, long d) {
#ifdef __x86_64__
  register long fourth __asm__("r10") = d;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
  return x0;
#endif
}

static bool read_link(const char *link, char text[PATH_MAX]) {
  long length = system_call(SYS_readlinkat, AT_FDCWD, (long)link, (long)text, PATH_MAX - 1);
  text[length > 0 ? length : 0] = 0;
  return length > 0;
}

/* The path by which the program was started. The kernel has put it behind the variables. */
static const char *executed_path(char **variables) {
  while (*variables) variables++;
  while (!*variables) variables++;
  for (const Elf64_auxv_t *entry = (const void *)variables; entry->a_type != AT_NULL; entry++)
    if (entry->a_type == AT_EXECFN) return (const char *)entry->a_un.a_val;
  return NULL;
}

/* Whether `part` starts with `word`, which a dash or the end follows. */
static bool is_word(const char *part, const char *word) {
  const char *rest = after(part, word);
  return rest && (!*rest || *rest == '-');
}

/* This is the test of `Driver::of`: the last part of the name that is no version decides, and only
 * the name of a platform may stand before it. */
static bool is_compiler(const char *name) {
  const char *last = name;
  bool has_platform = false;
  for (const char *at = name; *at; at++) {
    if (*at == '-' && !(at[1] >= '0' && at[1] <= '9')) last = at + 1;
    if (after(at, "-linux-")) has_platform = true;
  }
  if (last != name && !has_platform) return false;
  return equal(name, "nvcc") || is_word(last, "gcc") || is_word(last, "g++") ||
         is_word(last, "cc") || is_word(last, "c++") || is_word(last, "clang") ||
         is_word(last, "clang++");
}

/* glibc gives a constructor the program's arguments. Other C libraries ignore auditing libraries. */
__attribute__((constructor)) static void intercept(int count, char **arguments, char **variables) {
  const char *executed = executed_path(variables);
  if (!executed || !is_compiler(name_of(executed)) || count < 1) return;
  const char *launcher = variable_in(variables, PROGRAM_VARIABLE);
  const char *lifeline = variable_in(variables, LIFELINE_VARIABLE);
  if (!launcher || !lifeline || variable_in(variables, "LD_TRACE_LOADED_OBJECTS")) return;
  char path[PATH_MAX + 3];
  if (!read_link(lifeline, path) || !after(path, "/memfd:cubuild")) return;
  /* Behind a script or a link to ccache, the real compiler has its own turn. */
  if (!read_link("/proc/self/exe", path) || !is_compiler(name_of(path))) return;
  /* A path without a slash is relative to the working directory, and must not be searched for. */
  if (length_of(executed) > PATH_MAX) return;
  append(append(path, name_of(executed) == executed ? "./" : ""), executed);
  const char *command[count + 4];
  command[0] = launcher;
  command[1] = "launch";
  command[2] = "--";
  command[3] = path;
  for (int index = 1; index <= count; index++) command[index + 3] = arguments[index];
  /* If this fails, the compiler runs as it would have. */
  system_call(SYS_execve, (long)launcher, (long)command, (long)variables, 0);
}

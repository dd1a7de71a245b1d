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
/* The variable that holds the path of the file of exemptions, which `interceptor.rs` describes. */
#define EXEMPTIONS_VARIABLE "CUBUILD_EXEC_EXEMPTIONS"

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

/* The C source of a command that only compiles, if it has just one. */
static const char *only_c_source(const char *compiler, char **arguments) {
  const char *source = NULL;
  bool only_compiles = false;
  for (const char *at = compiler; *at; at++)
    if (*at == '+' || after(at, "nvcc")) return NULL;
  while (*++arguments) {
    size_t length = length_of(*arguments);
    bool is_source = length > 2 && equal(*arguments + length - 2, ".c");
    if (after(*arguments, "-x") || (is_source && source)) return NULL;
    if (is_source) source = *arguments;
    if (equal(*arguments, "-c")) only_compiles = true;
  }
  return only_compiles ? source : NULL;
}

/* Whether the file of exemptions covers this source, in which case it is counted there. */
static bool is_exempt(const char *source, const char *exemptions) {
  struct stat status = {0};
  if (!source || !exemptions || system_call(SYS_newfstatat, AT_FDCWD, (long)source, (long)&status, 0)) return false;
  long file = system_call(SYS_openat, AT_FDCWD, (long)exemptions, O_RDWR | O_APPEND | O_CLOEXEC, 0);
  if (file < 0) return false;
  int64_t limit = 0;
  system_call(SYS_pread64, file, (long)&limit, sizeof limit, 0);
  bool is_covered = status.st_size < limit && system_call(SYS_write, file, (long)"+", 1, 0) == 1;
  system_call(SYS_close, file, 0, 0, 0);
  return is_covered;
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
  const char *source = only_c_source(name_of(executed), arguments);
  if (is_exempt(source, variable_in(variables, EXEMPTIONS_VARIABLE))) return;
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

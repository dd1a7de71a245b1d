/* Notes what the kernel and the loader read for a program, which no wrapper sees. */
#include "observer.h"

#include <link.h>
#include <sys/auxv.h>

/* The process that ran the constructor, and the count of objects that had been loaded by then. */
static long first_process;
static unsigned long long loads_at_start;
static char program[PATH_MAX];

/* Looks for a library in a list of directories, as the loader does, until it is found. */
static bool search(const char *list, const char *origin, const char *name) {
  for (const char *end = list; list; list = *end ? end + 1 : NULL) {
    for (end = list; *end && *end != ':';) end++;
    const char *rest = after(list, "$ORIGIN");
    if (!rest) rest = after(list, "${ORIGIN}");
    size_t origin_length = rest ? (size_t)(name_of(origin) - origin) : 0;
    if (!rest) rest = list;
    char path[PATH_MAX];
    if (origin_length + (size_t)(end - rest) + length_of(name) + 3 > sizeof path) continue;
    char *tail = append_bytes(append_bytes(path, origin, origin_length), rest, (size_t)(end - rest));
    append(append(tail, tail == path ? "./" : "/"), name);
    note_lookup(PRESENT, AT_FDCWD, path);
    if (SYSCALL(faccessat, AT_FDCWD, path, F_OK) == 0) return true;
  }
  return false;
}

/* Notes where the loader looks for an object's libraries, before its own defaults. Those are the
 * ones that it needs, or else the one that is `wanted`. */
static void note_searches(uintptr_t base, const Elf64_Dyn *section, const char *origin,
                          const char *wanted) {
  const char *names = NULL, *variable = variable_in(environ, "LD_LIBRARY_PATH");
  const Elf64_Dyn *entry, *before = NULL, *behind = NULL;
  for (entry = section; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_STRTAB) names = dynamic_address(base, entry->d_un.d_ptr);
    if (entry->d_tag == DT_RPATH) before = entry;
    if (entry->d_tag == DT_RUNPATH) behind = entry;
  }
  for (entry = section; names && entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag != (wanted ? DT_STRTAB : DT_NEEDED)) continue;
    const char *name = wanted ? wanted : names + entry->d_un.d_val;
    if (name_of(name) != name) continue;
    if (before && !behind && search(names + before->d_un.d_val, origin, name)) continue;
    if (variable && *variable && search(variable, program, name)) continue;
    if (behind) search(names + behind->d_un.d_val, origin, name);
  }
}

static int note_searches_of_object(struct dl_phdr_info *info, size_t size, void *wanted) {
  (void)size;
  for (size_t index = 0; index < info->dlpi_phnum; index++)
    if (info->dlpi_phdr[index].p_type == PT_DYNAMIC)
      note_searches(info->dlpi_addr, (const void *)(info->dlpi_addr + info->dlpi_phdr[index].p_vaddr),
                    *info->dlpi_name ? info->dlpi_name : program, wanted);
  return 0;
}

/* Notes a library that dlopen is asked for. Any object may have asked, so the paths of all count. */
__attribute__((noinline)) static void note_wanted_library(const char *name) {
  if (!current_log() || !name || !*name) return;
  if (*name == '$') return note_process(HIDDEN, 0, "loads a library by a path with a variable");
  note_process(WANTED_LIBRARY, 0, name_of(name));
  if (name_of(name) == name)
    dl_iterate_phdr(note_searches_of_object, (void *)name);
  else
    note_lookup(PRESENT, AT_FDCWD, name);
}

/* dlopen searches the paths of the object that its return address lies in. So these must end in a
 * jump to the real function, which the compiler makes of such a call when it optimises. */
WRAPPER(void *, dlopen, const char *name, int flags) {
  note_wanted_library(name);
  return REAL(dlopen)(name, flags);
}

WRAPPER(void *, dlmopen, long space, const char *name, int flags) {
  note_process(HIDDEN, 0, "loads a library into a namespace of its own");
  return REAL(dlmopen)(space, name, flags);
}

/* Go's runtime makes its system calls itself, even in a program that is linked dynamically. */
static bool has_note_of_go(const char *notes, size_t size) {
  for (const char *end = notes + size; notes + sizeof(Elf64_Nhdr) < end;) {
    const Elf64_Nhdr *header = (const Elf64_Nhdr *)notes;
    if (header->n_namesz == 4 && equal(notes + sizeof *header, "Go")) return true;
    notes += sizeof *header + ((header->n_namesz + 3) & ~3U) + ((header->n_descsz + 3) & ~3U);
  }
  return false;
}

static int note_object(struct dl_phdr_info *info, size_t size, void *at_start) {
  (void)size;
  if (at_start) loads_at_start = info->dlpi_adds;
  else if (info->dlpi_adds == loads_at_start) return 1;
  const char *path = *info->dlpi_name ? info->dlpi_name : program;
  if (name_of(path) == path || equal(path, current_log()->library)) return 0;
  if (*info->dlpi_name) note_lookup(LOADED, AT_FDCWD, path);
  for (size_t index = 0; index < info->dlpi_phnum; index++) {
    const Elf64_Phdr *segment = &info->dlpi_phdr[index];
    const void *start = (const void *)(info->dlpi_addr + segment->p_vaddr);
    if (segment->p_type == PT_DYNAMIC) note_searches(info->dlpi_addr, start, path, NULL);
    if (segment->p_type == PT_NOTE && has_note_of_go(start, segment->p_memsz))
      note_process(HIDDEN, 0, "is written in Go, which goes around the C library");
  }
  return 0;
}

/* Notes the libraries that dlopen has added.
 * A forked child leaves this out, since another thread may have held the loader's lock. */
void note_late_libraries(void) {
  if (current_log() && SYSCALL(getpid, 0) == first_process) dl_iterate_phdr(note_object, NULL);
}

__attribute__((constructor)) static void start(void) {
  if (!current_log()) return;
  first_process = SYSCALL(getpid, 0);
  const char *executed = (const char *)getauxval(AT_EXECFN);
  struct stat own, named;
  long length = SYSCALL(readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
  if (!executed || length <= 0 || SYSCALL(newfstatat, AT_FDCWD, "/proc/self/exe", &own, 0) != 0)
    return;
  note_process(STARTED, first_process, name_of(executed));
  note(LOADED, AT_FDCWD, program, &own, "");
  note_lookup(LOADED, AT_FDCWD, executed);
  bool runs_script = SYSCALL(newfstatat, AT_FDCWD, executed, &named, 0) != 0 || named.st_ino != own.st_ino;
  note_program_start(program, getauxval(AT_PHDR), runs_script);
  /* The interpreter of a script has its path, which may be a link, as its first argument. */
  const char *first = program_invocation_name;
  if (*first == '/' && SYSCALL(newfstatat, AT_FDCWD, first, &named, 0) == 0 &&
      named.st_ino == own.st_ino)
    note(LOADED, AT_FDCWD, first, &named, "");
  dl_iterate_phdr(note_object, program);
  tether_if_outside_group();
  prepare_to_pause();
}

/* Makes a fork of a server the first process of a step with this log. */
void start_in_log(const char *path) {
  if (!switch_log(path)) give_up();
  first_process = SYSCALL(getpid, 0);
  note_process(STARTED, first_process, "fork");
}

__attribute__((destructor)) static void finish(void) {
  note_late_libraries();
  check_open_streams();
}

WRAPPER(int, dlclose, void *library) {
  note_late_libraries();
  return REAL(dlclose)(library);
}

WRAPPER(void, _exit, int status) {
  note_late_libraries();
  REAL(_exit)(status);
}

/* AddressSanitizer refuses to start behind a preloaded library, unless told this. */
WRAPPER(const char *, __asan_default_options, void) { return "verify_asan_link_order=0"; }

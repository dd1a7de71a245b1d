/* Finds the function that a wrapper stands in for: the next one in the loader's search order.
 *
 * dlsym(RTLD_NEXT) cannot serve. It may call malloc, whose own start-up may be what opens the file.
 * Before glibc 2.34 it lives in a library that most tools do not load, and before 2.36 it returns
 * the oldest version of a function instead of the current one. */
#include "observer.h"

#include <link.h>

#define MOST_OBJECTS 1024
#define NOT_THE_DEFAULT_VERSION 0x8000

/* The symbol tables of one shared object. */
struct object {
  uintptr_t base;
  const Elf64_Sym *symbols;
  const char *names;
  const uint32_t *hashes;
  const uint16_t *versions;
};

/* The objects that were loaded after this library when the program started. */
static struct object objects[MOST_OBJECTS];
static size_t object_count;

struct walk {
  bool past_this_library;
  size_t count;
};

/* glibc relocates the addresses in a dynamic section, and musl does not. */
const void *dynamic_address(uintptr_t base, uintptr_t value) {
  return (const void *)(value < base ? base + value : value);
}

static int add_object(struct dl_phdr_info *info, size_t size, void *data) {
  (void)size;
  struct walk *walk = data;
  for (size_t index = 0; index < info->dlpi_phnum && walk->count < MOST_OBJECTS; index++) {
    if (info->dlpi_phdr[index].p_type != PT_DYNAMIC) continue;
    const Elf64_Dyn *entry = (const Elf64_Dyn *)(info->dlpi_addr + info->dlpi_phdr[index].p_vaddr);
    if (!walk->past_this_library) {
      extern __attribute__((visibility("hidden"))) Elf64_Dyn own_section[] __asm__("_DYNAMIC");
      walk->past_this_library = entry == own_section;
      continue;
    }
    struct object *object = &objects[walk->count++];
    object->base = info->dlpi_addr;
    for (; entry->d_tag != DT_NULL; entry++) {
      const void *address = dynamic_address(object->base, entry->d_un.d_ptr);
      if (entry->d_tag == DT_SYMTAB) object->symbols = address;
      if (entry->d_tag == DT_STRTAB) object->names = address;
      if (entry->d_tag == DT_GNU_HASH) object->hashes = address;
      if (entry->d_tag == DT_VERSYM) object->versions = address;
    }
  }
  return 0;
}

/* Looks a function up in an object's GNU hash table. */
static void *defined_in(const struct object *object, const char *name, bool oldest) {
  if (!object->hashes || !object->hashes[0]) return NULL;
  uint32_t hash = 5381;
  for (const char *next = name; *next; next++) hash = hash * 33 + (unsigned char)*next;
  uint32_t bucket_count = object->hashes[0], first_symbol = object->hashes[1];
  const uint32_t *buckets = object->hashes + 4 + 2 * (size_t)object->hashes[2];
  const uint32_t *chain = buckets + bucket_count;
  void *found = NULL;
  for (uint32_t index = buckets[hash % bucket_count]; index && index >= first_symbol; index++) {
    const Elf64_Sym *symbol = &object->symbols[index];
    if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
        equal(object->names + symbol->st_name, name)) {
      bool old = object->versions && (object->versions[index] & NOT_THE_DEFAULT_VERSION);
      if (!found || old == oldest) found = (void *)(object->base + symbol->st_value);
    }
    if (chain[index - first_symbol] & 1) break;
  }
  return found;
}

/* A program may ask for a function that its C library lacks, such as statx, and find the wrapper. */
static long not_implemented(void) {
  errno = ENOSYS;
  return -1;
}

void *next_definition(void **found, const char *name, bool oldest) {
  void *function = __atomic_load_n(found, __ATOMIC_RELAXED);
  if (function) return function;
  /* The first call comes no later than this library's constructor, so there is one thread. */
  if (!object_count) {
    struct walk walk = {false, 0};
    dl_iterate_phdr(add_object, &walk);
    object_count = walk.count;
  }
  for (size_t index = 0; index < object_count && !function; index++)
    function = defined_in(&objects[index], name, oldest);
  if (!function) function = (void *)not_implemented;
  __atomic_store_n(found, function, __ATOMIC_RELAXED);
  return function;
}

typedef long syscall_type(long number, ...);

/* A system call that no wrapper sees. It returns the negated error, and leaves errno alone. */
long raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
  int saved = errno;
  long result = REAL(syscall)(number, a, b, c, d, e, f);
  if (result == -1) result = -errno;
  errno = saved;
  return result;
}

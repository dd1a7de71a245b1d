// The part of a lazy build that runs in the user's program. It stands in front of each function of CUDA's
// runtime that takes a kernel or a variable, and has cubuild compile that before it is first used.
//
// It asks `cubuild compile-kernel GPUS [SYMBOL]`, on a socket that is both standard input and output. The
// request is the package. The answer is a `struct answer`, the fatbin, and the path of a file to lock.
// Only the C library and CUDA's runtime may be used here, since any link must succeed unchanged.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// Each lazy object has a copy of this file, and a program or shared library uses one of them.
#define SHARED __attribute__((weak, visibility("hidden")))

enum { BUCKETS = 1 << 14, MAJOR_ATTRIBUTE = 75, MINOR_ATTRIBUTE = 76 };
enum { FATBIN_MAGIC = 0x466243b1, KERNEL_NODE = 0 };

int cudaGetDeviceCount(int *count);
int cudaDeviceGetAttribute(int *value, int attribute, int device);
void **__cudaRegisterFatBinary(const void *fatbin);
void __cudaRegisterFatBinaryEnd(void **module);
void __cudaUnregisterFatBinary(void **module);
void __cudaRegisterFunction(void **module, const void *address, const char *device, const char *name,
                            int limit, void *thread, void *block, void *block_size, void *grid, void *warp);
void __cudaRegisterVar(void **module, const void *address, const char *device, const char *name,
                       int is_extern, size_t size, int is_constant, int is_global);

struct package {
    char mark[8];
    uint64_t size;
    char program[];
};

struct answer {
    uint64_t is_whole_file, fatbin_size, lease_size;
};

// How the runtime is given a fatbin.
struct fatbin {
    int magic, version;
    void *code, *unused;
};

struct module {
    struct fatbin fatbin;
    void **handle;
    struct module *next;
};

struct file {
    const struct package *package;
    const struct fatbin *empty;
    struct item *items;
    struct module *modules;
};

enum state { WAITING, COMPILING, READY };

// A kernel or a variable. Items are never freed, so that a search needs no lock.
struct item {
    const void *address;
    struct item *next_in_bucket;
    enum state state;
    // Each shared library may have a runtime of its own, with which its items must be registered.
    void (*provide)(struct item *);
    const char *name;
    int is_kernel, is_constant;
    size_t size;
    struct file *file;
    struct item *next_in_file;
};

// One library may launch the kernels of another, so this is not hidden. Its name ends in the version of `item`.
__attribute__((weak)) struct item **__cubuild_items_1;

static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory) abort();
    return memory;
}

static struct item **bucket_of(struct item **table, const void *address) {
    return &table[((uintptr_t)address * 0x9e3779b97f4a7c15u >> 40) % BUCKETS];
}

// --- Asking cubuild ---

static int transfer(int socket, void *bytes, size_t size, int is_sending) {
    for (char *at = bytes; size > 0;) {
        ssize_t done = is_sending ? send(socket, at, size, MSG_NOSIGNAL) : recv(socket, at, size, 0);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) return 0;
        at += done, size -= (size_t)done;
    }
    return 1;
}

// The compute capabilities of the GPUs, as in `86,90`, if there are any. The caller frees them.
static char *list_gpus(void) {
    char *list = NULL;
    int count = 0, major = 0, minor = 0;
    if (cudaGetDeviceCount(&count) != 0) return NULL;
    for (int device = 0; device < count; device++) {
        char *earlier = list;
        if (cudaDeviceGetAttribute(&major, MAJOR_ATTRIBUTE, device) != 0) continue;
        if (cudaDeviceGetAttribute(&minor, MINOR_ATTRIBUTE, device) != 0) continue;
        if (asprintf(&list, "%s%s%d%d", earlier ? earlier : "", earlier ? "," : "", major, minor) < 0) abort();
        free(earlier);
    }
    return list;
}

// Starts the cubuild that has built the file, or else the one on PATH. The result is an error number.
static int start(const struct item *item, char *gpus, int socket, pid_t *child) {
    char *arguments[] = {"cubuild", "compile-kernel", gpus, item->is_kernel ? (char *)item->name : NULL, NULL};
    const char *program = item->file->package->program;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, of_children;
    sigemptyset(&none);
    // cubuild must be able to wait for its tools, even if this program ignores its children.
    sigemptyset(&of_children);
    sigaddset(&of_children, SIGCHLD);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, socket, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &of_children);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawnp(child, access(program, X_OK) == 0 ? program : "cubuild", &files, &attributes,
                             arguments, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}

// The compilers stay warm for the next kernel while some process has a lock on this file.
static void hold_lease(const char *path) {
    static int is_held;
    if (!*path || __atomic_exchange_n(&is_held, 1, __ATOMIC_RELAXED)) return;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0) close(file);
}

static void *read_answer(int socket, int *is_whole_file) {
    struct answer answer;
    if (!transfer(socket, &answer, sizeof answer, 0)) return NULL;
    char *bytes = allocate(answer.fatbin_size + answer.lease_size + 1);
    if (!transfer(socket, bytes, answer.fatbin_size + answer.lease_size, 0)) {
        free(bytes);
        return NULL;
    }
    hold_lease(bytes + answer.fatbin_size);
    *is_whole_file = answer.is_whole_file != 0;
    return bytes;
}

// The fatbin for an item, if there is one. Without a GPU the runtime has an error of its own to give.
static void *compile(const struct item *item, int *is_whole_file) {
    const struct package *package = item->file->package;
    char *gpus = list_gpus();
    int sockets[2], status = 0;
    pid_t child;
    if (!gpus) return NULL;
    int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0 ? 0 : errno;
    if (!error) {
        error = start(item, gpus, sockets[1], &child);
        close(sockets[1]);
        if (error) close(sockets[0]);
    }
    free(gpus);
    if (error) {
        dprintf(STDERR_FILENO,
                "cubuild: %s is of a lazy build, and cannot be compiled without %s or a cubuild on PATH: %s\n",
                item->name, package->program, strerror(error));
        return NULL;
    }
    void *code = transfer(sockets[0], (void *)package, package->size, 1) ? read_answer(sockets[0], is_whole_file) : NULL;
    // A child that the program has forked meanwhile may hold the socket too.
    shutdown(sockets[0], SHUT_RDWR);
    close(sockets[0]);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {}
    if (!code && WIFSIGNALED(status))
        dprintf(STDERR_FILENO, "cubuild: the compile of %s was ended by signal %d\n", item->name, WTERMSIG(status));
    return code;
}

// --- Registering ---

static char registration_lock;

static void lock(void) {
    while (__atomic_test_and_set(&registration_lock, __ATOMIC_ACQUIRE)) usleep(100);
}

static void unlock(void) { __atomic_clear(&registration_lock, __ATOMIC_RELEASE); }

static enum state state_of(const struct item *item) { return __atomic_load_n(&item->state, __ATOMIC_ACQUIRE); }

// Registers `code` for one item, or for all of its file that have none yet.
static void add_module(struct item *wanted, void *code, int is_whole_file) {
    struct file *file = wanted->file;
    struct module *module = allocate(sizeof *module);
    // With an empty fatbin, each use of a kernel is the error that it has no image.
    module->fatbin = code ? (struct fatbin){FATBIN_MAGIC, 1, code, NULL} : *file->empty;
    module->handle = __cudaRegisterFatBinary(&module->fatbin);
    module->next = file->modules, file->modules = module;
    struct item *first = is_whole_file ? file->items : wanted, *end = is_whole_file ? NULL : wanted->next_in_file;
    for (const struct item *item = first; item != end; item = item->next_in_file) {
        if (state_of(item) == READY) continue;
        if (item->is_kernel)
            __cudaRegisterFunction(module->handle, item->address, item->name, item->name, -1, 0, 0, 0, 0, 0);
        else if (code)
            __cudaRegisterVar(module->handle, item->address, item->name, item->name, 0, item->size, item->is_constant, 0);
    }
    __cudaRegisterFatBinaryEnd(module->handle);
    for (struct item *item = first; item != end; item = item->next_in_file)
        __atomic_store_n(&item->state, READY, __ATOMIC_RELEASE);
}

// One thread has an item compiled, and those that need it too wait. Other items compile meanwhile.
static void provide(struct item *item) {
    enum state waiting = WAITING;
    int error = errno;
    if (__atomic_compare_exchange_n(&item->state, &waiting, COMPILING, 0, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
        int is_whole_file = 0;
        void *code = compile(item, &is_whole_file);
        lock();
        if (state_of(item) == READY) free(code);
        else add_module(item, code, is_whole_file);
        unlock();
    }
    while (state_of(item) != READY) usleep(1000);
    errno = error;
}

// --- What the stubs call ---

SHARED void *__cubuild_open(const struct package *package, const struct fatbin *empty) {
    struct file *file = allocate(sizeof *file);
    file->package = package, file->empty = empty;
    // Constructors run one after another.
    if (!__cubuild_items_1)
        __atomic_store_n(&__cubuild_items_1, allocate(BUCKETS * sizeof(struct item *)), __ATOMIC_RELEASE);
    return file;
}

static void add_item(struct file *file, struct item values) {
    struct item *item = allocate(sizeof *item), **bucket = bucket_of(__cubuild_items_1, values.address);
    *item = values;
    item->provide = provide, item->file = file;
    item->next_in_file = file->items, file->items = item;
    item->next_in_bucket = *bucket;
    __atomic_store_n(bucket, item, __ATOMIC_RELEASE);
}

SHARED void __cubuild_add_kernel(struct file *file, const void *address, const char *name) {
    add_item(file, (struct item){.address = address, .name = name, .is_kernel = 1});
}

SHARED void __cubuild_add_variable(struct file *file, const void *address, const char *name, size_t size,
                                   int is_constant) {
    add_item(file, (struct item){.address = address, .name = name, .size = size, .is_constant = is_constant});
}

// The program ends, or the file's library is unloaded, after which another may get its addresses.
SHARED void __cubuild_close(struct file *file) {
    lock();
    for (struct item *item = file->items; item; item = item->next_in_file) {
        __atomic_store_n(&item->address, NULL, __ATOMIC_RELAXED);
        __atomic_store_n(&item->state, READY, __ATOMIC_RELEASE);
    }
    for (const struct module *module = file->modules; module; module = module->next)
        __cudaUnregisterFatBinary(module->handle);
    unlock();
}

// --- What stands in front of the runtime ---

// Each argument of these functions is passed as one word or two, so ten words can be handed on without their types.
typedef void *word;
#define WORDS word a0, word a1, word a2, word a3, word a4, word a5, word a6, word a7, word a8, word a9
#define WRAP(function, preparation)                                           \
    __attribute__((weak)) int __real_##function(WORDS);                       \
    SHARED int __wrap_##function(WORDS) {                                     \
        preparation;                                                          \
        return __real_##function(a0, a1, a2, a3, a4, a5, a6, a7, a8, a9);     \
    }

// Gives code to the kernel or the variable at this address, if it is a lazy one.
static void use(const void *address) {
    struct item **table = __atomic_load_n(&__cubuild_items_1, __ATOMIC_ACQUIRE);
    struct item *item = table ? __atomic_load_n(bucket_of(table, address), __ATOMIC_ACQUIRE) : NULL;
    while (item && __atomic_load_n(&item->address, __ATOMIC_RELAXED) != address) item = item->next_in_bucket;
    if (item && state_of(item) != READY) item->provide(item);
}

// A `cudaKernelNodeParams` begins with its kernel.
static void use_kernel_node(const word *parameters) {
    if (parameters) use(*parameters);
}

struct node_parameters {
    int type, reserved[3];
    word kernel;
};

static void use_node(const struct node_parameters *parameters) {
    if (parameters && parameters->type == KERNEL_NODE) use(parameters->kernel);
}

// CUDA 13 has given `cudaGraphAddNode` one more argument.
__attribute__((weak)) int cudaRuntimeGetVersion(int *version);

static int is_cuda_13_or_later(void) {
    int version = 0;
    return cudaRuntimeGetVersion && cudaRuntimeGetVersion(&version) == 0 && version >= 13000;
}

WRAP(cudaLaunchKernel, use(a0))
WRAP(cudaLaunchKernel_ptsz, use(a0))
WRAP(cudaLaunchKernelExC, use(a1))
WRAP(cudaLaunchKernelExC_ptsz, use(a1))
WRAP(cudaLaunchCooperativeKernel, use(a0))
WRAP(cudaLaunchCooperativeKernel_ptsz, use(a0))
// It launches one kernel on all devices, with which its first parameters begin.
WRAP(cudaLaunchCooperativeKernelMultiDevice, use_kernel_node(a0))
WRAP(cudaFuncGetAttributes, use(a1))
WRAP(cudaFuncGetName, use(a1))
WRAP(cudaFuncGetParamCount, use(a0))
WRAP(cudaFuncGetParamInfo, use(a0))
WRAP(cudaFuncSetAttribute, use(a0))
WRAP(cudaFuncSetCacheConfig, use(a0))
WRAP(cudaFuncSetSharedMemConfig, use(a0))
WRAP(cudaGetFuncBySymbol, use(a1))
WRAP(cudaGetKernel, use(a1))
WRAP(cudaOccupancyAvailableDynamicSMemPerBlock, use(a1))
WRAP(cudaOccupancyMaxActiveBlocksPerMultiprocessor, use(a1))
WRAP(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, use(a1))
WRAP(cudaOccupancyMaxActiveClusters, use(a1))
WRAP(cudaOccupancyMaxPotentialClusterSize, use(a1))
WRAP(cudaGraphAddKernelNode, use_kernel_node(a4))
WRAP(cudaGraphKernelNodeSetParams, use_kernel_node(a1))
WRAP(cudaGraphExecKernelNodeSetParams, use_kernel_node(a2))
WRAP(cudaGraphAddNode, use_node(is_cuda_13_or_later() ? a5 : a4))
WRAP(cudaGraphAddNode_v2, use_node(a5))
WRAP(cudaGraphNodeSetParams, use_node(a1))
WRAP(cudaGraphExecNodeSetParams, use_node(a2))

WRAP(cudaGetSymbolAddress, use(a1))
WRAP(cudaGetSymbolSize, use(a1))
WRAP(cudaMemcpyToSymbol, use(a0))
WRAP(cudaMemcpyToSymbol_ptds, use(a0))
WRAP(cudaMemcpyToSymbolAsync, use(a0))
WRAP(cudaMemcpyToSymbolAsync_ptsz, use(a0))
WRAP(cudaMemcpyFromSymbol, use(a1))
WRAP(cudaMemcpyFromSymbol_ptds, use(a1))
WRAP(cudaMemcpyFromSymbolAsync, use(a1))
WRAP(cudaMemcpyFromSymbolAsync_ptsz, use(a1))
WRAP(cudaGraphAddMemcpyNodeToSymbol, use(a4))
WRAP(cudaGraphAddMemcpyNodeFromSymbol, use(a5))
WRAP(cudaGraphMemcpyNodeSetParamsToSymbol, use(a1))
WRAP(cudaGraphMemcpyNodeSetParamsFromSymbol, use(a2))
WRAP(cudaGraphExecMemcpyNodeSetParamsToSymbol, use(a2))
WRAP(cudaGraphExecMemcpyNodeSetParamsFromSymbol, use(a3))

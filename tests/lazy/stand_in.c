// A stand-in for CUDA's runtime, to preload where there is no GPU. It runs nothing.
//
// Each use of a kernel or a variable prints its name and the number of its module, or fails as the real
// runtime would if that has no code. Each module that is used is written to `module-NUMBER.fatbin`.
// The variable STAND_IN has the compute capability of the GPU.

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { NO_FUNCTION = 98, NO_IMAGE = 209, FATBIN_HEADER = 16 };

struct fatbin {
    int magic, version;
    const uint64_t *code;
};

static struct entry {
    const void *address;
    const char *name;
    const struct fatbin **module;
} entries[4096];

static const struct fatbin *modules[4096];
static int entry_count, module_count;
static __thread int last_error;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void *__cudaRegisterFatBinary(const struct fatbin *fatbin) {
    modules[module_count] = fatbin;
    return &modules[module_count++];
}

void __cudaRegisterFunction(const struct fatbin **module, const void *address, char *device, const char *name) {
    (void)device;
    pthread_mutex_lock(&lock);
    entries[entry_count++] = (struct entry){address, name, module};
    pthread_mutex_unlock(&lock);
}

void __cudaRegisterVar(const struct fatbin **module, const void *address, char *device, const char *name) {
    __cudaRegisterFunction(module, address, device, name);
}

void __cudaUnregisterFatBinary(const struct fatbin **module) { *module = NULL; }

static int describe(const struct entry *entry) {
    const uint64_t *code = (*entry->module)->code;
    char path[64];
    if (code[1] == 0) return NO_IMAGE;
    printf("%s in module %d\n", entry->name, (int)(entry->module - modules));
    snprintf(path, sizeof path, "module-%d.fatbin", (int)(entry->module - modules));
    FILE *file = fopen(path, "w");
    if (!file) abort();
    fwrite(code, 1, FATBIN_HEADER + code[1], file);
    return fclose(file);
}

static int use(const void *address) {
    int error = NO_FUNCTION;
    pthread_mutex_lock(&lock);
    for (const struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->address == address && *entry->module && error) error = describe(entry);
    }
    pthread_mutex_unlock(&lock);
    if (error) last_error = error;
    return error;
}

int cudaGetLastError(void) { return last_error; }
int cudaGetDeviceCount(int *count) { return *count = 1, 0; }
int cudaRuntimeGetVersion(int *version) { return *version = VERSION, 0; }

int cudaDeviceGetAttribute(int *value, int attribute) {
    const char *gpu = getenv("STAND_IN");
    const int capability = gpu ? atoi(gpu) : 0;
    return *value = attribute == 75 ? capability / 10 : capability % 10, 0;
}

// CUDA 13 launches by a handle, which here is the kernel's address.
int __cudaGetKernel(const void **handle, const void *address) { return *handle = address, 0; }

#define USES(function, address) \
    int function(void **a0, void **a1, void **a2, void **a3, void **a4, void **a5) { \
        return (void)a0, (void)a1, (void)a2, (void)a3, (void)a4, (void)a5, use(address); \
    }
USES(__cudaLaunchKernel, a0)
USES(cudaLaunchKernel, a0)
USES(cudaLaunchKernel_ptsz, a0)
USES(cudaLaunchCooperativeKernel, a0)
USES(cudaLaunchKernelExC, a1)
USES(cudaFuncGetAttributes, a1)
USES(cudaFuncSetAttribute, a0)
USES(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, a1)
USES(cudaGraphAddKernelNode, *a4)
USES(cudaGraphAddNode, (VERSION >= 13000 ? a5 : a4)[2])
USES(cudaMemcpyToSymbol, a0)

#define SUCCEEDS(function) \
    int function(void) { return 0; }
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterManagedVar)
SUCCEEDS(__cudaPushCallConfiguration)
SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(cudaMalloc)
SUCCEEDS(cudaMemcpy)
SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaStreamCreate)
SUCCEEDS(cudaStreamBeginCapture)
SUCCEEDS(cudaStreamEndCapture)
SUCCEEDS(cudaGraphCreate)
SUCCEEDS(cudaGraphInstantiateWithFlags)
SUCCEEDS(cudaGraphLaunch)

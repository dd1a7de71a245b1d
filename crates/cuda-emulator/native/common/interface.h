// The runtime's variables and functions that translated kernels use, besides the operations of PTX.
#pragma once

#include "instruction.h"
#include "records.h"

#pragma GCC visibility push(default)
namespace emulator {
extern "C" {

[[gnu::tls_model("initial-exec")]] extern __thread Context cubuild_context;
[[gnu::tls_model("initial-exec")]] extern __thread Index cubuild_threadIdx, cubuild_blockIdx,
    cubuild_blockDim, cubuild_gridDim;

// Where the bytes at a generic address are. If the access is not allowed, the kernel ends.
char* cubuild_locate(const Site* site, uint64_t address);

// Each of these ends the kernel, or the program, with a report.
[[noreturn, gnu::cold]] void cubuild_refuse_shared(const Site* sites, unsigned count,
                                                   uint32_t address);
[[noreturn, gnu::cold]] void cubuild_refuse_local(const Site* site, uint64_t address);
[[noreturn, gnu::cold]] void cubuild_refuse_call(const char* place, uint64_t address);
[[noreturn, gnu::cold]] void cubuild_stack_overflow(const char* place);
[[noreturn, gnu::cold]] void cubuild_unsupported(const char* place, const char* what);

// The thread stores what a shuffle has taken from an absent lane.
[[gnu::cold]] void cubuild_report_undefined(const char* place);

uint64_t cubuild_special_register(SpecialRegister name);

// The usual barrier, of all threads and without a result.
void cubuild_synchronize(const Instruction& instruction, uint32_t barrier);

// These let other threads run. One that polls may be waiting for the value to change.
void cubuild_yield();
void cubuild_poll(const char* place, const void* address, uint64_t value, bool must_yield);

// How far the thread has come in each function that it is in.
void cubuild_push_progress(const uint64_t* numbers, unsigned count);
void cubuild_pop_progress(unsigned count);

// The check for races.
void cubuild_watch_read(const Site* site, const char* bytes);
void cubuild_watch_write(const Site* site, const char* bytes, const char* value);
void cubuild_watch_fence(bool is_of_block);

// The functions of the C library that kernels have.
void cubuild_library_printf(char* result, char* const* arguments, const char* place);
void cubuild_library_assert(char* result, char* const* arguments, const char* place);
void cubuild_library_malloc(char* result, char* const* arguments, const char* place);
void cubuild_library_free(char* result, char* const* arguments, const char* place);
}
}  // namespace emulator
#pragma GCC visibility pop

// Every function of CUDA's runtime, its driver and cuBLAS, as a weak symbol that names itself and stops.
//
// So a program links although it mentions what is not emulated. Libraries such as cuFFT load the
// driver by its name, and find these functions too.
#include <dlfcn.h>
#include <execinfo.h>

#include <string_view>

#include "../runtime/report.h"
#include "build.h"
#include "foreign_callers.h"

// The forms for a per-thread default stream only leave a mark, and then are the same functions.
asm(R"(
.macro missing_function name
  .pushsection .rodata
1: .asciz "\name"
  .popsection
  .pushsection .text
  .weak \name, \name\()_ptsz, \name\()_ptds
  .type \name, @function; .type \name\()_ptsz, @function; .type \name\()_ptds, @function
\name\()_ptsz:
\name\()_ptds:
  mov emulator_is_per_thread_call@gottpoff(%rip), %rax
  movb $1, %fs:(%rax)
  jmp \name@PLT
\name:
  lea 1b(%rip), %rdi
  jmp emulator_missing_function
  .popsection
.endm
)"
#define FUNCTION(name) "missing_function " #name "\n"
#include "functions.inc"
);

namespace emulator {
namespace {

constexpr int kDeepestCall = 64;

std::string_view file_name(const Dl_info& code) {
  const std::string_view path = code.dli_fname;
  return path.substr(path.rfind('/') + 1);
}

bool is_of_nvidia(std::string_view library) {
  if (library.starts_with("libcubuild")) return false;
  return library.starts_with("libcu") || library.starts_with("libnv") ||
         library.starts_with("libnpp") || library.starts_with("libnccl");
}

}  // namespace

bool can_do_without_driver(const void* code) {
  Dl_info found;
  if (!dladdr(code, &found)) return false;
  const std::string_view library = file_name(found);
  return library.starts_with("libcudart") || library.starts_with("libnvrtc") ||
         library.starts_with("libnvJitLink");
}

extern "C" [[gnu::used]] cudaError_t emulator_missing_function(const char* name) {
  if (can_do_without_driver(__builtin_return_address(0))) return cudaErrorNoDevice;
  const std::string_view own = name;
  const char* owner = own.starts_with("cublas") ? "cuBLAS"
                      : own.starts_with("cuda") ? "CUDA's runtime API"
                                                : "CUDA's driver API";
  std::string what = format("%s, of %s,", name, owner);
  // If one of NVIDIA's libraries has made the call, the user wants to know of that library.
  void* returns[kDeepestCall];
  const int depth = backtrace(returns, kDeepestCall);
  int first_of_user = 0;
  for (int frame = 1; frame < depth; frame++) {
    Dl_info code;
    if (!dladdr(returns[frame], &code) || !is_of_nvidia(file_name(code))) continue;
    const std::string library(file_name(code));
    what = code.dli_sname ? format("%s, of %s,", code.dli_sname, library.c_str()) : library;
    first_of_user = frame + 1;
  }
  HostCalls calls;
  for (int frame = first_of_user; frame < depth && calls.depth < HostCalls::kDeepest; frame++)
    calls.returns[calls.depth++] = returns[frame];
  stop(calls.describe().c_str(), what + " is not emulated");
}

// Once the stand-in for the driver is loaded, a library that asks for `libcuda.so.1` gets that one.
[[gnu::constructor]] static void load_driver_stand_in() { dlopen(kDriverLibrary, RTLD_NOW); }

}  // namespace emulator

// Every function of CUDA's runtime and driver APIs, as a weak symbol that names itself and stops.
//
// So a program links although it mentions what is not emulated. Libraries such as cuBLAS load the
// driver by its name, and find these functions too.
#include <dlfcn.h>
#include <execinfo.h>

#include <climits>
#include <cstdlib>
#include <string_view>

#include "../runtime/report.h"

// The forms for a per-thread default stream are the same functions here.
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
  jmp \name@PLT
\name:
  lea 1b(%rip), %rdi
  jmp emulator_missing_function
  .popsection
.endm
)"
#define ERROR(...)
#define FUNCTION(name) "missing_function " #name "\n"
#include "toolkit.inc"
);

namespace emulator {
namespace {

constexpr int kDeepestCall = 64;

std::string_view file_name(const Dl_info& code) {
  const std::string_view path = code.dli_fname;
  return path.substr(path.rfind('/') + 1);
}

bool is_of_nvidia(std::string_view library) {
  return library.starts_with("libcu") || library.starts_with("libnv") ||
         library.starts_with("libnpp") || library.starts_with("libnccl");
}

}  // namespace

extern "C" [[gnu::used]] void emulator_missing_function(const char* name) {
  void* returns[kDeepestCall];
  const int depth = backtrace(returns, kDeepestCall);
  const bool is_of_runtime = std::string_view(name).starts_with("cuda");
  std::string what = format("%s, of CUDA's %s API,", name, is_of_runtime ? "runtime" : "driver");
  const void* caller = __builtin_return_address(0);
  // If one of NVIDIA's libraries has made the call, the user wants to know of that library.
  for (int frame = 1; frame + 1 < depth; frame++) {
    Dl_info code;
    if (!dladdr(returns[frame], &code) || !is_of_nvidia(file_name(code))) continue;
    const std::string library(file_name(code));
    what = code.dli_sname ? format("%s, of %s,", code.dli_sname, library.c_str()) : library;
    caller = returns[frame + 1];
  }
  stop(describe_host_code(caller).c_str(), what + " is not emulated");
}

// Once the stand-in for the driver is loaded, a library that asks for `libcuda.so.1` gets that one.
[[gnu::constructor]] static void load_driver_stand_in() {
  Dl_info own;
  dladdr(reinterpret_cast<void*>(emulator_missing_function), &own);
  char real[PATH_MAX];
  if (!realpath(own.dli_fname, real)) return;
  const std::string path = real;
  dlopen((path.substr(0, path.rfind('/') + 1) + "libcuda.so.1").c_str(), RTLD_NOW);
}

}  // namespace emulator

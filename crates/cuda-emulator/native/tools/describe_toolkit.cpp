// Prints what the runtime must know of a toolkit: its errors, and the functions that its headers
// declare. The arguments are the directories of those headers.
#include <cuda_runtime_api.h>

#include <cctype>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <set>
#include <string>

namespace {

constexpr const char* kHeaders[] = {"cuda.h", "cuda_runtime_api.h", "cuda_gl_interop.h",
                                    "cuda_egl_interop.h"};

// A function's name follows its calling convention, or is what a macro renames another to.
void add_function_names(const std::string& line, std::set<std::string>& names) {
  for (const char* marker : {"CUDAAPI cu", "CUDARTAPI cu", "_PTSZ(cu", "_PTDS(cu", " cu"}) {
    const size_t at = line.rfind(marker);
    if (at == std::string::npos) continue;
    const char* start = line.c_str() + at + std::strlen(marker) - 2;
    const char* end = start;
    while (std::isalnum(*end) || *end == '_') end++;
    const std::string name(start, end);
    const bool is_declared = marker[0] == 'C';
    const bool is_renamed =
        line.find("#define cu") != std::string::npos && name.find("_v") != std::string::npos;
    if ((is_declared || is_renamed) && !name.ends_with("_ptsz") && !name.ends_with("_ptds"))
      names.insert(name);
  }
}

}  // namespace

int main(int count, char** directories) {
  for (int code = cudaSuccess; code <= cudaErrorUnknown; code++) {
    const char* name = cudaGetErrorName(static_cast<cudaError_t>(code));
    if (std::strncmp(name, "cuda", 4) != 0) continue;
    std::printf("ERROR(%d, \"%s\", R\"(%s)\")\n", code, name,
                cudaGetErrorString(static_cast<cudaError_t>(code)));
  }
  std::set<std::string> functions;
  for (int index = 1; index < count; index++) {
    for (const char* header : kHeaders) {
      std::ifstream file(std::string(directories[index]) + "/" + header);
      for (std::string line; std::getline(file, line);) add_function_names(line, functions);
    }
  }
  for (const std::string& name : functions) std::printf("FUNCTION(%s)\n", name.c_str());
  return functions.empty() ? 1 : 0;
}

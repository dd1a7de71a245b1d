// What clang has put into the host's half of a CUDA source, in order to register the device's half.
#pragma once

#include <llvm/IR/Module.h>

#include <map>
#include <optional>
#include <string>

namespace emulator {

struct Registrations {
  // The bitcode of the device's half, which clang has embedded in place of a fatbin.
  std::string device_code;
  bool is_separable = false;
  // The host's stand-in for each kernel and variable, by the name that it has on the device.
  std::map<std::string, llvm::GlobalValue*> handles;
};

// Reads the registration code, and removes it. A source without device code has none.
std::optional<Registrations> take_registrations(llvm::Module& host);

}  // namespace emulator

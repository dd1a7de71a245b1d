// The table by which the runtime knows the kernels and variables of one source.
#pragma once

#include <set>

#include "../common/records.h"
#include "host_module.h"
#include "passes.h"

namespace emulator {

class ModuleRecords {
 public:
  // Notes all that can be seen only while the module is still one for a GPU.
  ModuleRecords(RuntimeCalls& runtime, const Registrations& host);

  // Adds the table, an entry function for each kernel, and the code that registers them.
  void emit(const std::vector<SharedVariable>& shared);

  // Once the two halves are one module, puts the host's stand-ins into the table, and makes each
  // managed variable one with its stand-in.
  void connect(llvm::Module& host) const;

 private:
  struct Kernel {
    llvm::Function* function;
    uint32_t static_shared_bytes = 0;
    uint32_t local_bytes = 0;
  };

  static Kernel measure(llvm::Function& function);
  llvm::Constant* handle(llvm::StringRef name);
  llvm::Constant* kernel_record(const Kernel& kernel);
  llvm::Constant* variable_record(llvm::GlobalObject& object, uint64_t size, VariableKind kind);
  std::vector<llvm::Constant*> variable_records();
  llvm::Constant* table(llvm::ArrayRef<llvm::Constant*> records);
  llvm::Constant* word(uint32_t value);
  llvm::Function* caller_of(llvm::StringRef function, llvm::Constant* argument);

  RuntimeCalls& runtime_;
  const Registrations& host_;
  std::vector<Kernel> kernels_;
  std::set<std::string> constants_;
  std::set<std::string> managed_;
  std::string architecture_;
};

// What the names of device code end in, so that they differ from those of the host's half.
constexpr char kDeviceSuffix[] = ".device";

}  // namespace emulator

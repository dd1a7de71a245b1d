// How translated code reaches the runtime: its functions, its thread-local variables, and the texts
// by which it names a place in the source.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace emulator {

using Builder = llvm::IRBuilder<>;

// NVPTX's address space of shared memory. A pointer in it is an offset in the block's window.
constexpr unsigned kSharedSpace = 3;

class RuntimeCalls {
 public:
  explicit RuntimeCalls(llvm::Module& module) : module_(module) {}

  llvm::Module& module() const { return module_; }

  // A text that ends in a zero byte. Equal texts have one address.
  llvm::Constant* text(llvm::StringRef value);

  // The file and line of an instruction, as text.
  llvm::Constant* place(const llvm::Instruction& instruction);

  // Calls `cubuild_<name>`. Without a type for the result it has none.
  llvm::CallInst* call(Builder& builder, const llvm::Twine& name,
                       llvm::ArrayRef<llvm::Value*> arguments, llvm::Type* result = nullptr);

  // The address of the thread-local variable `cubuild_<name>`.
  llvm::Value* variable(Builder& builder, const llvm::Twine& name);

  // Loads a part of such a variable.
  llvm::LoadInst* load(Builder& builder, const llvm::Twine& name, size_t offset, llvm::Type* type);

  // The generic address of an offset in the block's shared memory.
  llvm::Value* in_shared_window(Builder& builder, llvm::Value* offset);

  // The reverse, as a 64-bit integer.
  llvm::Value* shared_offset_of(Builder& builder, llvm::Value* address);

  // Ends the program when `instruction` is reached, and removes it. If it is sure to be reached,
  // the compiler warns too.
  void replace_unsupported(llvm::Instruction& instruction, const llvm::Twine& what);

  // Whether the plugin has added this to the module, so that it is none of the program's own.
  static bool is_own(const llvm::GlobalValue& value);

 private:
  llvm::Value* shared_window(Builder& builder);

  llvm::Module& module_;
  llvm::StringMap<llvm::Constant*> texts_;
};

// The instructions of a module that are a `T`, in a list that stays valid while they are replaced.
template <typename T>
std::vector<T*> all_of_kind(llvm::Module& module) {
  std::vector<T*> found;
  for (llvm::Function& function : module) {
    for (llvm::BasicBlock& block : function) {
      for (llvm::Instruction& instruction : block) {
        if (auto* wanted = llvm::dyn_cast<T>(&instruction)) found.push_back(wanted);
      }
    }
  }
  return found;
}

}  // namespace emulator

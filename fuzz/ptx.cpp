// The fuzz target for the emulator's reader of inline PTX, which is written in C++.
#include "plugin/operations.cpp"
#include "plugin/ptx_syntax.cpp"

extern "C" int LLVMFuzzerTestOneInput(const char* text, size_t size) {
  const emulator::ptx::Program program = emulator::ptx::parse({text, size});
  for (const emulator::ptx::Statement& statement : program.statements) {
    if (statement.scope >= program.outer_scopes.size()) __builtin_trap();
    if (statement.kind == emulator::ptx::Statement::Kind::Instruction) {
      emulator::find_operation(statement);
    }
  }
  return 0;
}

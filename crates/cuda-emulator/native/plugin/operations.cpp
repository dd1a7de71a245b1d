#include "operations.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cstdio>

namespace emulator {
namespace {

using llvm::StringRef;

struct TableLine {
  const char* operation;
  bool is_direct;
  bool has_result;
  unsigned least_inputs;
  unsigned most_inputs;
  const char* pattern;
};

constexpr TableLine kTableLines[] = {
#define DIRECT(operation, ...) {#operation, true, __VA_ARGS__},
#define CALLED(operation, ...) {#operation, false, __VA_ARGS__},
#include "../common/operations.def"
#undef DIRECT
#undef CALLED
};

// An instruction's words. The layout of a product's second matrix gets a name of its own.
llvm::SmallVector<StringRef> words_of(StringRef name) {
  llvm::SmallVector<StringRef> words;
  bool has_layout = false;
  for (StringRef word : llvm::split(name, '.')) {
    const bool is_layout = word == "row" || word == "col";
    if (is_layout && has_layout) word = word == "row" ? "second_row" : "second_col";
    has_layout |= is_layout;
    words.push_back(word);
  }
  return words;
}

// Whether each required group of `pattern` takes one of the words, and no word is left over.
bool matches(StringRef pattern, llvm::SmallVector<StringRef> words) {
  bool is_opcode = true;
  for (const StringRef group : llvm::split(pattern, ' ')) {
    const auto choices = llvm::split(group.trim("[]"), '|');
    const bool is_type = type_named(*choices.begin()) != Type::none;
    const auto* found = llvm::find_if(words, [&](StringRef word) {
      return is_opcode || (is_type ? type_named(word) != Type::none : is_contained(choices, word));
    });
    if (found != words.end() && llvm::is_contained(choices, *found)) {
      words.erase(found);
    } else if (!group.starts_with("[")) {
      return false;
    }
    is_opcode = false;
  }
  return words.empty();
}

unsigned register_count(const ptx::Operand& operand) {
  return operand.kind == ptx::Operand::Kind::List ? operand.parts.size() : 1;
}

Instruction describe(llvm::ArrayRef<StringRef> words) {
  Instruction result;
  unsigned type_count = 0;
  for (const StringRef word : words) {
    if (const Type type = type_named(word); type != Type::none) result.types[type_count++] = type;
#define X(name) \
  if (word.split("::").first == StringRef(#name).rtrim('_')) result.set(Modifier::name);
    EMULATOR_MODIFIERS(X)
#undef X
    uint8_t* shape = result.shape;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the table has only small shapes.
    std::sscanf(word.str().c_str(), "m%hhun%hhuk%hhu", &shape[0], &shape[1], &shape[2]);
  }
  if (words[0] == "bar") result.set(Modifier::aligned);
  return result;
}

}  // namespace

bool Operation::has_word(StringRef word) const { return llvm::is_contained(words, word); }

std::optional<Operation> find_operation(const ptx::Statement& statement) {
  const llvm::SmallVector<StringRef> words = words_of(statement.name);
  unsigned operand_count = 0;
  for (const ptx::Operand& operand : statement.operands) operand_count += register_count(operand);
  for (const TableLine& line : kTableLines) {
    if (line.has_result && statement.operands.empty()) continue;
    const unsigned outputs = line.has_result ? register_count(statement.operands[0]) : 0;
    const unsigned inputs = operand_count - outputs;
    if (outputs > kMostOutputs || inputs < line.least_inputs || inputs > line.most_inputs) continue;
    if (!matches(line.pattern, words)) continue;
    Operation result{line.operation, line.is_direct, line.has_result, describe(words), words};
    result.instruction.output_count = outputs;
    result.instruction.input_count = inputs;
    return result;
  }
  return std::nullopt;
}

Type type_named(StringRef name) {
#define X(type, bits) \
  if (name == #type) return Type::type;
  EMULATOR_TYPES(X)
#undef X
  return Type::none;
}

}  // namespace emulator

#include "ptx_syntax.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/bit.h>

namespace emulator::ptx {
namespace {

using llvm::StringRef;
using Kind = Operand::Kind;

// A declaration such as `r<8>` may not stand for more registers than this.
constexpr unsigned kMostNumberedRegisters = 4096;

class Parser {
 public:
  explicit Parser(StringRef text) : rest_(text) {}

  Program program() {
    for (skip_blanks(); !rest_.empty(); skip_blanks()) {
      const StringRef start = rest_;
      if (!statement()) {
        program_.unreadable = start.split(';').first.trim().str();
        break;
      }
    }
    return std::move(program_);
  }

 private:
  void skip_blanks() {
    for (rest_ = rest_.ltrim(); rest_.starts_with("//") || rest_.starts_with("/*");) {
      rest_ = rest_.drop_front(2).split(rest_[1] == '/' ? "\n" : "*/").second.ltrim();
    }
  }

  bool accept(StringRef token) {
    skip_blanks();
    return rest_.consume_front(token);
  }

  static bool continues(StringRef word, char next) {
    const bool awaits_exponent =
        word.contains('.') && llvm::isDigit(word[0]) && word.ends_with_insensitive("e");
    return llvm::isAlnum(next) || StringRef(awaits_exponent ? "+-" : "_.%$").contains(next);
  }

  // A name, a number, or all the words of an instruction with their dots.
  std::string word() {
    skip_blanks();
    std::string result;
    for (;;) {
      if (rest_.consume_front("${:uid}")) continue;
      if (rest_.consume_front("::")) {
        result += "::";
      } else if (!rest_.empty() && continues(result, rest_[0])) {
        result += rest_[0];
        rest_ = rest_.drop_front();
      } else {
        return result;
      }
    }
  }

  bool statement() {
    if (accept(";")) return true;
    if (accept("{")) {
      program_.outer_scopes.push_back(scope_);
      scope_ = program_.outer_scopes.size() - 1;
      return true;
    }
    if (accept("}")) {
      const bool is_open = scope_ != 0;
      scope_ = program_.outer_scopes[scope_];
      return is_open;
    }
    Statement result;
    result.scope = scope_;
    const bool is_whole = accept(".reg") ? declaration(result) : instruction_or_label(result);
    program_.statements.push_back(std::move(result));
    return is_whole;
  }

  bool declaration(Statement& result) {
    result.kind = Statement::Kind::Declaration;
    if (!accept(".")) return false;
    const StringRef type = rest_.take_while(llvm::isAlnum);
    result.name = type.str();
    rest_ = rest_.drop_front(type.size());
    do {
      Operand declared;
      const std::string name = declared.name = word();
      unsigned count = 0;
      if (!accept("<")) {
        result.operands.push_back(declared);
      } else if (StringRef(word()).getAsInteger(10, count) || count > kMostNumberedRegisters ||
                 !accept(">")) {
        return false;
      }
      for (unsigned number = 0; number < count; number++) {
        declared.name = name + std::to_string(number);
        result.operands.push_back(declared);
      }
    } while (accept(","));
    return accept(";");
  }

  bool instruction_or_label(Statement& result) {
    if (accept("@") && !term(result.guard.emplace())) return false;
    result.name = word();
    if (result.name.empty()) return false;
    if (accept(":")) {
      result.kind = Statement::Kind::Label;
      return true;
    }
    if (accept(";")) return true;
    do {
      if (!operand(result.operands.emplace_back())) return false;
    } while (accept(","));
    return accept(";");
  }

  bool operand(Operand& result) {
    if (accept("[")) {
      result.kind = Kind::Address;
      return terms(result, "+") && accept("]");
    }
    if (accept("{")) {
      result.kind = Kind::List;
      return terms(result, ",") && accept("}");
    }
    Operand first;
    if (!term(first)) return false;
    if (accept("|")) {
      result.kind = Kind::List;
      result.parts = {first};
      return first.kind == Kind::Name && term(result.parts.emplace_back());
    }
    if (accept("+")) {
      result.kind = Kind::Sum;
      result.parts = {first};
      return terms(result, "+");
    }
    result = first;
    return true;
  }

  bool terms(Operand& result, StringRef separator) {
    do {
      if (!term(result.parts.emplace_back())) return false;
    } while (accept(separator));
    return true;
  }

  bool term(Operand& result) {
    result.is_inverted = accept("!");
    const bool is_negative = accept("-");
    result.name = word();
    if (result.name.empty()) return false;
    if (!llvm::isDigit(result.name[0])) return !is_negative;
    if (!number(result)) return false;
    if (is_negative && result.kind == Kind::Integer) result.bits = -result.bits;
    if (is_negative && result.kind == Kind::Single) result.bits ^= uint64_t{1} << 31;
    if (is_negative && result.kind == Kind::Double) result.bits ^= uint64_t{1} << 63;
    return true;
  }

  static bool number(Operand& result) {
    StringRef text = result.name;
    if (text.starts_with_insensitive("0f") || text.starts_with_insensitive("0d")) {
      result.kind = llvm::toLower(text[1]) == 'f' ? Kind::Single : Kind::Double;
      return !text.drop_front(2).getAsInteger(16, result.bits);
    }
    if (text.contains('.')) {
      double value = 0;
      const bool is_number = !text.getAsDouble(value);
      result.kind = Kind::Double;
      result.bits = llvm::bit_cast<uint64_t>(value);
      return is_number;
    }
    text.consume_back("U");
    result.kind = Kind::Integer;
    return !text.getAsInteger(0, result.bits);
  }

  StringRef rest_;
  unsigned scope_ = 0;
  Program program_;
};

}  // namespace

Program parse(llvm::StringRef text) { return Parser(text).program(); }

}  // namespace emulator::ptx

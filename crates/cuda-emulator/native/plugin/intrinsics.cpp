#include "intrinsics.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/Regex.h>

#include "ptx_lowering.h"

namespace emulator {
namespace {

using namespace llvm;

// A pattern for an intrinsic's name, and its PTX. In that, `\1` is a group of the pattern, `<f>` is
// the floating type of the result, `<bits>` its width, and `<i:WORD>` the type that LLVM calls WORD.
// `<results>` and `<arguments>` list those. `<first>` and `<later>` divide the arguments.
// A text without operands gets its results and arguments in order.
struct IntrinsicRule {
  const char* pattern;
  const char* ptx;
};

// clang-format off
constexpr IntrinsicRule kIntrinsicRules[] = {
  {R"(read\.ptx\.sreg\.warpsize)", "mov.b32 $0, 32"},
  {R"(read\.ptx\.sreg\.(lanemask|globaltimer)\.(..))", R"(mov.b32 $0, %\1_\2)"},
  {R"(read\.ptx\.sreg\.(.*))", R"(mov.b<bits> $0, %\1)"},
  {R"(move\..*|internal\.addrspace\.wrap\..*)", "mov.b<bits>"},
  {R"(ldu\.global\..*)", "ldu.global.b<bits> $0, [$1]"},
  {R"(isspacep\.([a-z]+))", R"(isspacep.\1)"},
  {R"((membar\..*|exit))", R"(\1)"},
  {R"(griddepcontrol\.wait)", "griddepcontrol.wait"},
  {R"(griddepcontrol\.launch\.dependents)", "griddepcontrol.launch_dependents"},
  {R"(nanosleep)", "nanosleep.u32"},

  {R"((add|mul|div|fma|rcp|sqrt|rsqrt|sin|cos|lg2|ex2)((\.(r[nzmp]|approx|full|ftz|sat|relu))+)(\.[^.]+)?)", R"(\1\2.<f>)"},
  {R"(sqrt\.f)", "sqrt.rn.f32"},
  {R"(f(min|max)(\.ftz)?\.nan(\.xorsign\.abs)?\.[^.]+)", R"(\1\2.NaN\3.<f>)"},
  {R"(f(min|max)(\.ftz)?(\.xorsign\.abs)?\.[^.]+)", R"(\1\2\3.<f>)"},
  {R"(f?(abs|neg)(\.ftz)?\.[^.]+)", R"(\1\2.<f>)"},
  {R"(floor(\.ftz)?\.[fd])", R"(cvt.rmi\1.<f>.<f>)"},
  {R"(ceil(\.ftz)?\.[fd])", R"(cvt.rpi\1.<f>.<f>)"},
  {R"(trunc(\.ftz)?\.[fd])", R"(cvt.rzi\1.<f>.<f>)"},
  {R"(round(\.ftz)?\.[fd])", R"(cvt.rni\1.<f>.<f>)"},
  {R"(saturate(\.ftz)?\.[fd])", R"(cvt.sat\1.<f>.<f>)"},

  {R"(d2i\.lo)", "mov.b64 {$0, _}, $1"},
  {R"(d2i\.hi)", "mov.b64 {_, $0}, $1"},
  {R"(lohi\.i2d)", "mov.b64 $0, {$1, $2}"},
  {R"(([fd])2(u?i|u?ll)\.(r.)(\.ftz)?)", R"(cvt.\3i\4.<i:\2>.<i:\1>)"},
  {R"(([fd]|u?i|u?ll)2([fdh])(\..*))", R"(cvt\3.<i:\2>.<i:\1>)"},
  {R"(ff?2(f16|bf16|tf32|f16x2|bf16x2)(\..*))", R"(cvt\2.\1.f32)"},

  {R"(mulhi\.(.*))", R"(mul.hi.<i:\1>)"},
  {R"(mul24\.(.*))", R"(mul24.lo.<i:\1>)"},
  {R"(sad\.(.*))", R"(sad.<i:\1>)"},
  {R"(idp4a\.(.)\.(.))", R"(dp4a.\g<1>32.\g<2>32)"},
  {R"((prmt.*|fns|bmsk\..*))", R"(\1.b32)"},
  {R"(fsh([lr])\.clamp\.i32)", R"(shf.\1.clamp.b32 $0, $2, $1, $3)"},

  {R"(atomic\.add\.gen\.f\..*)", "atom.add.<f> $0, [$1], $2"},
  {R"(atomic\.(add|inc|dec)\.gen\.i\..*)", R"(atom.\1.u<bits> $0, [$1], $2)"},
  {R"(atomic\.(min|max)\.gen\.i\..*)", R"(atom.\1.s<bits> $0, [$1], $2)"},
  {R"(atomic\.(and|or|xor|exch|cas)\.gen\.i\..*)", R"(atom.\1.b<bits> $0, [$1], <later>)"},

  {R"(shfl\.sync\.([a-z]+)\..32)", R"(shfl.sync.\1.b32 $0, <later>, $1)"},
  {R"(shfl\.sync\.([a-z]+)\..32p)", R"(shfl.sync.\1.b32 $0|$1, <later>, $2)"},
  {R"(vote\.ballot\.sync)", "vote.sync.ballot.b32 $0, $2, $1"},
  {R"(vote\.([a-z]+)\.sync)", R"(vote.sync.\1.pred $0, $2, $1)"},
  {R"(match\.any\.sync\.i(..))", R"(match.any.sync.b\1 $0, $2, $1)"},
  {R"(match\.all\.sync\.i(..)p)", R"(match.all.sync.b\1 $0|$1, $3, $2)"},
  {R"(redux\.sync\.(add|min|max))", R"(redux.sync.\1.s32)"},
  {R"(redux\.sync\.u(min|max))", R"(redux.sync.\1.u32)"},
  {R"((redux\.sync\.(and|or|xor)|activemask))", R"(\1.b32)"},
  {R"((bar\.warp\.sync|elect\.sync))", R"(\1)"},
  {R"((barrier\.cta\.red\.popc.*)\.(all|count))", R"(\1.u32)"},
  {R"((barrier\.cta\.red.*)\.(all|count))", R"(\1.pred)"},
  {R"((barrier\.cta.*)\.(all|count))", R"(\1)"},

  {R"((cp\.async\.c.\.shared\.global)\.([0-9]+))", R"(\1 [$0], [$1], \2)"},
  {R"((cp\.async\.c.\.shared\.global)\.([0-9]+)\.s)", R"(\1 [$0], [$1], \2, $2)"},
  {R"(cp\.async\.(commit|wait)\.(group|all))", R"(cp.async.\1_\2)"},
  {R"((cp\.async\.mbarrier\..*))", R"(\1.b64 [$0])"},
  {R"((mbarrier\.(init|inval)(\.shared)?))", R"(\1.b64 [$0], <later>)"},

  {R"(wmma\.(m[^.]+)\.(load\...row|load\...col)(\.stride)?\.([^.]+)\.p0)", R"(wmma.\2.sync.\1.\4 <results>, [<first>], <later>)"},
  {R"(wmma\.(m[^.]+)\.(store\.d\....)(\.stride)?\.([^.]+)\.p0)", R"(wmma.\2.sync.\1.\4 [$0], <later>)"},
  {R"(wmma\.(m[^.]+)\.mma(\....\....)(\.f..\.f..))", R"(wmma.mma.sync.\1\2\3)"},
  {R"(wmma\.(m[^.]+)\.mma(\....\....)(\.rn)?\.f64)", R"(wmma.mma.sync.\1\2.f64.f64.f64.f64)"},
  {R"(wmma\.(m[^.]+)\.mma(\....\....)\.(bf16|tf32))", R"(wmma.mma.sync.\1\2.f32.\3.\3.f32)"},
  {R"(wmma\.(m[^.]+)\.mma(\....\....)\.([su][48])(\.satfinite)?)", R"(wmma.mma.sync.\1\2\4.s32.\3.\3.s32)"},
};
// clang-format on

constexpr std::pair<const char*, const char*> kTypesByShortName[] = {
    {"h", "f16"}, {"f", "f32"},  {"d", "f64"},  {"s", "s16"},  {"us", "u16"},
    {"i", "s32"}, {"ui", "u32"}, {"ll", "s64"}, {"ull", "u64"}};

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

std::string floating_type(const llvm::Type* type) {
  const llvm::Type* element = type->getScalarType();
  const std::string name = "f" + std::to_string(element->getScalarSizeInBits());
  return (element->isBFloatTy() ? "b" : "") + name + (type->isVectorTy() ? "x2" : "");
}

std::string operand_list(unsigned first, unsigned end) {
  std::string list;
  for (unsigned number = first; number < end; number++) {
    list += (number == first ? "$" : ", $") + std::to_string(number);
  }
  return list;
}

std::string fill_in(std::string text, const CallInst& call) {
  const unsigned results = result_types(call).size(), end = results + call.arg_size();
  if (text.find(' ') == std::string::npos)
    text += results > 0 ? " <results>, <arguments>" : " <arguments>";
  replace_all(text, "<results>", "{" + operand_list(0, results) + "}");
  replace_all(text, "<arguments>", operand_list(results, end));
  replace_all(text, "<first>", operand_list(results, results + 1));
  replace_all(text, "<later>", operand_list(results + 1, end));
  if (results == 1) {
    replace_all(text, "<f>", floating_type(call.getType()));
    replace_all(text, "<bits>",
                std::to_string(call.getDataLayout().getTypeSizeInBits(call.getType())));
  }
  for (const auto& [name, type] : kTypesByShortName) {
    replace_all(text, std::string("<i:") + name + ">", type);
  }
  return StringRef(text).rtrim(", ").str() + ";";
}

}  // namespace

std::string ptx_of_intrinsic(const CallInst& call) {
  const StringRef name = call.getCalledFunction()->getName().drop_front(strlen("llvm.nvvm."));
  for (const IntrinsicRule& rule : kIntrinsicRules) {
    const Regex pattern(rule.pattern);
    SmallVector<StringRef> groups;
    if (pattern.match(name, &groups) && groups[0] == name) {
      return fill_in(pattern.sub(rule.ptx, name), call);
    }
  }
  return "";
}

}  // namespace emulator

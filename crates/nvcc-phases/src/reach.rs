//! Which built-ins a source reaches, read from the C that cicc writes as `.cudafe1.gpu`.
//!
//! This is an allowlist. Every name in the file must be the file's own, be a function that a probe
//! can measure, or be part of the language that the base probe measures. Any other name declines.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::decline::Decline;

/// A function that the compiler supplies, as a probe declares and calls it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuiltIn {
    pub(crate) name: String,
    pub(crate) result: String,
    pub(crate) parameters: Vec<String>,
    pub(crate) device_builtin: bool,
}

/// The language, and the functions that `base.cu` uses.
const MEASURED_BY_BASE: &str = "if while for switch return sizeof do else case goto volatile const \
    void char short int long float double signed unsigned extern static register __restrict__ \
    __global__ __shared__ __constant__ __launch_bounds__ __aligned__ __align__ __nv_bool __int128 __int128_t __uint128_t \
    fdivide fdividef assume __builtin_expect __builtin_unreachable __builtin_memcpy __builtin_memset \
    __builtin_assume_aligned printf memcpy memset __assert_fail";

/// Words that select no instruction: linkage, inlining, hints for checks, and assembly, which passes through.
const DECORATIONS: &str = "__attribute__ __asm __asm__ asm __volatile__ __inline__ __alignof__ __typeof__ \
    ___device__ __no_sc__ __device__ __device_builtin__ __managed__ __var_used__ __grid_constant__ \
    visibility __visibility__ nv_linkonce_odr nv_weak_odr __always_inline__ __noinline__ __gnu_inline__ __artificial__ \
    __nothrow__ __noreturn__ __externally_visible__ __pure__ __const__ __malloc__ __alloc_size__ __alloc_align__ \
    __packed__ __unused__ __used__ __weak__ __may_alias__ __nonnull__ __returns_nonnull__ __format__ __printf__ \
    __warn_unused_result__ __deprecated__ __leaf__ __cold__ __abi_tag__";

/// The classifiers of `<cmath>`, and then its functions of one, two and three numbers.
const MATHS: [&str; 4] = [
    "isnan isinf isfinite signbit",
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 \
     log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc",
    "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "fma",
];

/// Names that cicc makes up, and mangled ones.
const GENERATED: [&str; 5] =
    ["_Z", "__T", "__cuda_local_var_", "__nv_static_", "__nv_no_debug_dummy"];

const SCALARS: [&str; 9] =
    ["void", "char", "short", "int", "long", "float", "double", "signed", "unsigned"];

/// Words after which a name is a type or a value, not one that is being declared.
const NOT_BEFORE_DECLARATOR: [&str; 9] =
    ["const", "volatile", "static", "extern", "register", "return", "case", "typedef", "else"];

impl BuiltIn {
    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Text that differs for any two functions that a probe must tell apart.
    pub fn signature(&self) -> String {
        format!(
            "{} {} {}({})",
            self.device_builtin,
            self.result,
            self.name,
            self.parameters.join(", ")
        )
    }
}

/// The built-ins that must be measured before this device code may serve several architectures.
pub fn reached_built_ins(gpu: &str) -> Result<Vec<BuiltIn>, Decline> {
    let tokens = tokenize(gpu);
    let file = File::read(&tokens);
    if !gpu.contains("crt/device_runtime.h") {
        return Err(Decline::new("cicc's list of device code is not understood"));
    }
    let base: FxHashSet<&str> =
        MEASURED_BY_BASE.split_whitespace().chain(DECORATIONS.split_whitespace()).collect();
    let unknown = |name: &str| Decline::new(format!("it uses `{name}`, which cannot be measured"));
    let (mut reached, mut maths) = (Vec::new(), Vec::new());
    for (index, name) in tokens.iter().enumerate().filter(|(_, token)| is_name(token)) {
        if base.contains(name) || file.defined.contains(name) {
            continue;
        }
        if let Some(prototype) = file.prototypes.get(name) {
            let external = name.starts_with("_Z")
                && !prototype.tokens.contains(&"__device_builtin__")
                && !prototype.tokens.iter().any(|token| token.starts_with("__asm"));
            if !external && !file.declarations.contains(&index) {
                reached.push(*name);
            }
        } else if tokens.get(index + 1) == Some(&"(")
            && !file.declared.contains(name)
            && !file.typedefs.contains_key(name)
        {
            maths.extend(
                standard_maths(name).or_else(|| lane_match(name)).ok_or_else(|| unknown(name))?,
            );
        } else if name.starts_with('_')
            && !file.declared.contains(name)
            && !GENERATED.iter().any(|start| name.starts_with(start))
        {
            let member = index > 0 && matches!(tokens[index - 1], "." | "->");
            if !member {
                return Err(unknown(name));
            }
        }
    }
    reached.sort_unstable();
    reached.dedup();
    maths.sort_unstable();
    maths.dedup();
    reached
        .into_iter()
        .map(|name| file.built_in(name).ok_or_else(|| unknown(name)))
        .chain(maths.into_iter().map(Ok))
        .collect()
}

/// The C++ library's overloads call `__builtin_sqrtf` and its kin, which cicc lists as `sqrtf` with
/// no declaration. A classifier such as `isnan` has one name for both types.
fn standard_maths(name: &str) -> Option<Vec<BuiltIn>> {
    let arity =
        |name: &str| MATHS.iter().position(|names| names.split_whitespace().any(|own| own == name));
    let built_in = |result: &str, kind: &str, count: usize| BuiltIn {
        name: format!("__builtin_{name}"),
        result: result.to_owned(),
        parameters: vec![kind.to_owned(); count],
        device_builtin: true,
    };
    match (arity(name), name.strip_suffix('f').and_then(arity)) {
        (Some(0), _) => Some(vec![built_in("int", "float", 1), built_in("int", "double", 1)]),
        (Some(count), _) => Some(vec![built_in("double", "double", count)]),
        (None, Some(count @ 1..)) => Some(vec![built_in("float", "float", count)]),
        _ => None,
    }
}

/// What `__match_any_sync` and `__match_all_sync` call. cicc knows these without a declaration.
fn lane_match(name: &str) -> Option<Vec<BuiltIn>> {
    let (value, all) = match name.strip_prefix("__match")?.strip_suffix("_sync")?.split_once('_')? {
        ("32", kind) => ("unsigned", kind),
        ("64", kind) => ("unsigned long long", kind),
        _ => return None,
    };
    let parameters = ["unsigned", value]
        .into_iter()
        .chain((all == "all").then_some("int *"))
        .map(str::to_owned)
        .collect();
    Some(vec![BuiltIn {
        name: name.to_owned(),
        result: "unsigned".to_owned(),
        parameters,
        device_builtin: true,
    }])
}

#[derive(Default)]
struct File<'a> {
    /// Functions with a body.
    defined: FxHashSet<&'a str>,
    /// Variables, members, types and enumerators.
    declared: FxHashSet<&'a str>,
    prototypes: FxHashMap<&'a str, Prototype<'a>>,
    /// Where the names of prototypes stand.
    declarations: FxHashSet<usize>,
    typedefs: FxHashMap<&'a str, &'a [&'a str]>,
}

struct Prototype<'a> {
    tokens: &'a [&'a str],
    name_at: usize,
}

impl<'a> File<'a> {
    fn read(tokens: &'a [&'a str]) -> Self {
        let mut file = Self::default();
        let (mut braces, mut parens, mut start) = (0_i32, 0_i32, 0);
        let mut function = None;
        for (index, token) in tokens.iter().enumerate() {
            let before = if index > 0 { tokens[index - 1] } else { "" };
            let after = tokens.get(index + 1).copied().unwrap_or_default();
            let item = &tokens[start..index];
            match *token {
                "(" => parens += 1,
                ")" => parens -= 1,
                "{" => {
                    file.defined
                        .extend(function.filter(|_| braces == 0).map(|at: usize| tokens[at]));
                    braces += 1;
                }
                "}" => {
                    braces -= 1;
                    if braces == 0 && function.take().is_some() {
                        start = index + 1;
                    }
                }
                ";" if braces == 0 => {
                    match (function.take(), item) {
                        (_, ["typedef", words @ .., name]) => {
                            file.typedefs.extend([(*name, words)]);
                        }
                        (Some(at), _) => {
                            file.prototypes.insert(
                                tokens[at],
                                Prototype { tokens: item, name_at: at - start },
                            );
                            file.declarations.insert(at);
                        }
                        _ => {}
                    }
                    start = index + 1;
                }
                name if is_name(name) => {
                    let after_type = before == "*"
                        || (is_name(before) && !NOT_BEFORE_DECLARATOR.contains(&before));
                    let after_pointer = index > 1 && tokens[index - 2] == "*" && is_name(before);
                    let enumerator =
                        braces > 0 && item.first() == Some(&"enum") && matches!(before, "{" | ",");
                    let ends = matches!(after, ";" | "," | ")" | "=" | "[" | ":" | "__attribute__");
                    let tag = matches!(before, "struct" | "union" | "enum")
                        || (before == ")" && after == "{");
                    if after == "(" {
                        let decoration =
                            name.ends_with("__") || name == "__asm" || SCALARS.contains(&name);
                        let named = !decoration
                            && tokens.get(index + 2) != Some(&"*")
                            && (after_type || after_pointer);
                        if braces == 0 && parens == 0 && function.is_none() && named {
                            function = Some(index);
                        }
                    } else if tag || enumerator || ((after_type || after_pointer) && ends) {
                        file.declared.insert(name);
                    }
                }
                _ => {}
            }
        }
        file
    }

    /// The function as a probe can call it: with numbers and pointers only.
    fn built_in(&self, name: &str) -> Option<BuiltIn> {
        let Prototype { tokens, name_at } = self.prototypes.get(name)?;
        let result_at =
            tokens[..*name_at].iter().rposition(|token| *token == ")").map_or(0, |at| at + 1);
        let list = tokens[name_at + 1..].strip_prefix(&["("])?.strip_suffix(&[")"])?;
        let parameters =
            list.split(|token| *token == ",").filter(|words| !matches!(words, [] | ["void"]));
        // A string may select what the function does, as that of `__nvvm_reflect` does.
        let parameter =
            |words| self.type_name(words, 0).filter(|name| !name.starts_with("const char *"));
        Some(BuiltIn {
            name: name.to_owned(),
            result: self.type_name(&tokens[result_at..*name_at], 0)?,
            parameters: parameters.map(parameter).collect::<Option<_>>()?,
            device_builtin: tokens.contains(&"__device_builtin__"),
        })
    }

    fn type_name(&self, words: &[&str], depth: usize) -> Option<String> {
        let last_star = words.iter().rposition(|word| *word == "*");
        let mut parts = Vec::new();
        for (index, word) in words.iter().enumerate() {
            match *word {
                _ if index > 0 && matches!(words[index - 1], "enum" | "struct" | "union") => {}
                "enum" => parts.push("unsigned".to_owned()),
                "struct" | "union" if last_star.is_some() => parts.push("void".to_owned()),
                "__restrict__" | "__inline__" => {}
                "const" | "volatile" if last_star.is_none_or(|star| index > star) => {}
                "*" | "const" | "volatile" => parts.push((*word).to_owned()),
                _ if SCALARS.contains(word) => parts.push((*word).to_owned()),
                "__nv_bool" => parts.push("bool".to_owned()),
                _ if depth < 8 => parts.push(self.type_name(self.typedefs.get(word)?, depth + 1)?),
                _ => return None,
            }
        }
        Some(parts.join(" ")).filter(|name| !name.is_empty())
    }
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c == '_' || c == '$' || c.is_ascii_alphabetic() || !c.is_ascii())
}

/// Names, numbers, literals and punctuation, without the lines for the preprocessor.
fn tokenize(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        let bytes = line.as_bytes();
        let word = |byte: u8| {
            byte == b'_' || byte == b'$' || byte.is_ascii_alphanumeric() || !byte.is_ascii()
        };
        let mut at = 0;
        while let Some(&first) = bytes.get(at) {
            let mut end = at + 1;
            match first {
                b'"' | b'\'' => {
                    while end < bytes.len() && bytes[end] != first {
                        end += if bytes[end] == b'\\' { 2 } else { 1 };
                    }
                    end = bytes.len().min(end + 1);
                }
                b'-' if bytes.get(end) == Some(&b'>') => end += 1,
                _ if word(first) => {
                    end += bytes[end..].iter().take_while(|byte| word(**byte)).count()
                }
                _ => {}
            }
            tokens.extend((!first.is_ascii_whitespace()).then(|| &line[at..end]));
            at = end;
        }
    }
    tokens
}

//! The flags of GCC and clang that are known to be safe for the shortcuts.
//!
//! A flag is listed here if it only changes which code is made of a text, or which warnings are given
//! for it. Any other may make the compiler look at names, lines or the way in which it was started.
//! Under such a flag each tool reads exactly what nvcc would give it, and the result is tied to its paths.

use crate::paths::PathUse;

/// Options that are known by their whole spelling.
const PLAIN: &str = "-c -E -o -x -w -p -pg -pipe -pthread -pedantic -pedantic-errors -ansi -undef \
    -nostdinc -nostdinc++ -nostdlibinc -MD -MMD -MP -MF -MT -MQ -target --param -Qunused-arguments \
    -shared -rdynamic -static -pie -no-pie -s -g0 -Wa,--noexecstack -Xlinker";

/// How the options of a known family start. `-fno-` only ever turns something off.
const FAMILIES: &str = "-D -U -I -isystem -iquote -idirafter -isysroot -include -imacros -B -O -W -m \
    -L -l -std= -stdlib= -static- -fno- --sysroot --target= --gcc-toolchain= --gcc-install-dir= --param=";

/// The members of those families that are not safe.
const EXCEPTIONS: &str = "-Wa, -Wp, -mllvm -include-pch";

/// The known options that start with `-f`, without that and without a value.
const FEATURES: &str = "PIC pic PIE pie abi-version aligned-new align-functions align-jumps align-labels \
    align-loops associative-math asynchronous-unwind-tables bracket-depth builtin cf-protection char8_t \
    check-new color-diagnostics common concepts concepts-diagnostics-depth constexpr-backtrace-limit \
    constexpr-depth constexpr-loop-limit constexpr-ops-limit constexpr-steps coroutines cx-limited-range \
    data-sections debug-prefix-map delete-null-pointer-checks diagnostics-color diagnostics-show-caret \
    diagnostics-show-option diagnostics-show-template-tree diagnostics-urls error-limit exceptions \
    excess-precision expensive-optimizations ext-numeric-literals fast-math fat-lto-objects \
    file-prefix-map finite-math-only float-store fp-contract function-sections gnu-keywords gpu-rdc gnu89-inline \
    inline inline-functions inline-limit keep-inline-functions lax-vector-conversions lifetime-dse \
    macro-backtrace-limit macro-prefix-map math-errno max-errors merge-all-constants merge-constants \
    message-length ms-extensions non-call-exceptions omit-frame-pointer openmp-simd \
    optimize-sibling-calls peel-loops permissive plt prefetch-loop-arrays reciprocal-math rounding-math \
    rtti semantic-interposition short-enums short-wchar signaling-nans signed-char signed-zeros \
    sized-deallocation stack-check stack-clash-protection stack-protector stack-protector-all \
    stack-protector-strong strict-aliasing strict-enums strict-flex-arrays strict-overflow \
    template-backtrace-limit template-depth threadsafe-statics tls-model tracer trapping-math trapv \
    tree-loop-vectorize tree-slp-vectorize tree-vectorize trivial-auto-var-init unroll-all-loops \
    unroll-loops unsafe-math-optimizations unsigned-char unswitch-loops unwind-tables use-cxa-atexit \
    use-ld use-linker-plugin vect-cost-model vectorize visibility visibility-inlines-hidden wrapv";

/// How the known options start with which paths may be anywhere in an object, in any encoding.
const WITH_PATHS: &str = "-gz -fsanitize -flto -fopenmp";

/// How far a word of a command lets paths into its result. There is no answer for an unknown flag.
pub fn path_use(word: &str) -> Option<PathUse> {
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let starts_as = |list: &str| list.split(' ').any(|start| word.starts_with(start));
    let feature = word.strip_prefix("-f").and_then(|rest| rest.split('=').next());
    match word {
        // A response file may hold any flag.
        _ if word.starts_with('@') => None,
        _ if !word.starts_with('-') || is_in(PLAIN, word) => Some(PathUse::None),
        // This warning is given for the main file alone, which a shared head is not.
        _ if starts_as(EXCEPTIONS) || word.ends_with("unused-macros") => None,
        _ if starts_as(FAMILIES) || feature.is_some_and(|name| is_in(FEATURES, name)) => {
            Some(PathUse::None)
        }
        // clang tells OpenMP's runtime the place of each region, as plain text.
        "-fopenmp" => Some(PathUse::Debug),
        _ if starts_as(WITH_PATHS) => Some(PathUse::Any),
        _ if word.starts_with("-g") => Some(PathUse::Debug),
        _ => None,
    }
}

/// The first of a host compiler's arguments that is not known to be safe for the shortcuts.
pub fn unknown_host_flag(args: &[String]) -> Option<&str> {
    args.iter().map(String::as_str).find(|word| path_use(word).is_none())
}

#[cfg(test)]
mod tests {
    use super::{PathUse, path_use};

    #[test]
    fn only_listed_flags_are_known() {
        for (flags, expected) in [
            (
                "k.cpp -O2 -DA=1 -Wall -fPIC -ftemplate-depth=9 -fno-rtti -g0 -m64",
                Some(PathUse::None),
            ),
            ("-g -gdwarf-4 -fopenmp", Some(PathUse::Debug)),
            ("-gz -fsanitize=address -flto=auto -fopenmp-targets=nvptx64", Some(PathUse::Any)),
            (
                "@more -C -P -H -dD -Wa,-adhln -Werror=unused-macros -fcontracts -fplugin=p -Xclang",
                None,
            ),
        ] {
            flags.split(' ').for_each(|flag| assert_eq!(path_use(flag), expected, "{flag}"));
        }
        assert_eq!((path_use("-v"), PathUse::of_host_flag("-v")), (None, PathUse::None));
    }
}

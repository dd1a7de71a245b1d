//! What the flags that are known to be safe for other shortcuts mean for pruning.

/// How the host compiler's flags start that emit or describe unused code, warn of a library's, or change
/// the language in a way that the parser does not know.
const FOR_WHOLE_TEXT: [&str; 13] = [
    "-fkeep-",
    "-fno-eliminate-unused-debug",
    "-g3",
    "-ggdb3",
    "-Wsystem-headers",
    "-fms-extensions",
    "-fno-operator-names",
    "-fno-gnu-keywords",
    "-ansi",
    "-std=c++98",
    "-std=c++03",
    "-std=gnu++98",
    "-std=gnu++03",
];

/// The warnings that GCC does not give for preprocessed text, and the flag that has both.
const OF_INDENTATION: [&str; 3] = ["all", "misleading-indentation", "multistatement-macros"];

/// What is in a `#pragma GCC diagnostic` that turns one of those on.
pub(super) const PRAGMAS_OF_INDENTATION: [&str; 6] = [
    "warning \"-Wall",
    "warning \"-Wmisleading",
    "warning \"-Wmultistatement",
    "error \"-Wall",
    "error \"-Wmisleading",
    "error \"-Wmultistatement",
];

pub(super) fn needs_whole_text(flag: &str) -> bool {
    FOR_WHOLE_TEXT.iter().any(|start| flag.starts_with(start))
}

/// The same for a flag of cicc's. `-g` is what `nvcc -G` gives it.
pub(super) fn cicc_needs_whole_text(flag: &str) -> bool {
    matches!(flag, "-g" | "--debug_mode" | "--keep-device-functions")
}

/// Whether these flags of cudafe++ are for separable code, or for `-ewp`.
pub(super) fn has_device_link(flags: &[String]) -> bool {
    flags.iter().any(|flag| matches!(flag.as_str(), "--device-c" | "--partial-link"))
}

pub(super) fn has_debug_information(flags: &[String]) -> bool {
    flags.iter().rfind(|flag| flag.starts_with("-g")).is_some_and(|flag| flag != "-g0")
}

pub(super) fn warn_of_indentation(flags: &[String]) -> bool {
    let mut names =
        flags.iter().filter_map(|flag| flag.strip_prefix("-Werror=").or(flag.strip_prefix("-W")));
    names.any(|name| OF_INDENTATION.contains(&name))
}

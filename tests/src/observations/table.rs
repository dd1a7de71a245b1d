//! Every way in which code can observe its own compile. A newly found one is a new row.

/// One way, as code.
///
/// Its `code` stands once in a header that all sources begin with, and once in each source. `@` is
/// replaced by another word in each place. Each of its `values` is computed in the header and in
/// the source, from the code of either, in a kernel and on the host.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    /// What the code observes.
    pub name: &'static str,
    pub(super) code: &'static str,
    /// The end of the header, and the start of each source. They are for state that outlasts a header.
    pub(super) across: [&'static str; 2],
    /// Expressions that give a number or a string.
    pub(super) values: &'static [&'static str],
    /// Those that device code cannot have.
    pub(super) host_values: &'static [&'static str],
    /// Settings of the target, as in a manifest.
    pub(super) settings: &'static str,
    pub(super) expected: Expected,
}

/// What plain nvcc gives for a row, and so what every shortcut must give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Expected {
    Values,
    /// Values that derive from the module id. They must be equal and unequal where nvcc's are.
    DistinctValues,
    Warnings,
    Errors,
}

const ROW: Observation = Observation {
    name: "",
    code: "",
    across: ["", ""],
    values: &[],
    host_values: &[],
    settings: "",
    expected: Expected::Values,
};

const TYPE_NAME: &str =
    "template <class T> BOTH constexpr Seen name_of_@() { return seen(__PRETTY_FUNCTION__); }";

/// The table. Its first row observes nothing, so no shortcut may decline it.
pub const OBSERVATIONS: &[Observation] = &[
    Observation {
        name: "nothing",
        code: "constexpr int seven_@ = 7;",
        values: &["seven_@"],
        ..ROW
    },
    Observation {
        name: "the file and the line, by macros",
        code: "#define HERE_@ __FILE__\nconstexpr Seen file_@ = seen(__FILE__), line_@ = __LINE__;",
        values: &["file_@", "line_@", "HERE_@", "__LINE__", "__FILE_NAME__"],
        ..ROW
    },
    Observation { name: "the main file", values: &["__BASE_FILE__"], ..ROW },
    Observation { name: "the depth of inclusion", values: &["__INCLUDE_LEVEL__"], ..ROW },
    Observation { name: "the time of the file", values: &["__TIMESTAMP__"], ..ROW },
    Observation { name: "the counter", values: &["__COUNTER__", "__COUNTER__"], ..ROW },
    Observation {
        name: "the file, by a built-in function",
        code: "BOTH constexpr Seen caller_@(const char *file = __builtin_FILE()) { return seen(file); }",
        values: &["caller_@()", "__builtin_FILE()"],
        ..ROW
    },
    Observation {
        name: "the line, by a built-in function",
        code: "BOTH constexpr int caller_@(int line = __builtin_LINE()) { return line; }",
        values: &["caller_@()", "__builtin_LINE()"],
        ..ROW
    },
    Observation {
        name: "std::source_location",
        code: "#include <source_location>\nusing Place_@ = std::source_location;",
        values: &[
            "Place_@::current().file_name()",
            "Place_@::current().function_name()",
            "Place_@::current().line()",
            "Place_@::current().column()",
        ],
        settings: "std = 20\ncuda-flags = '--expt-relaxed-constexpr'",
        ..ROW
    },
    Observation {
        name: "a failed assertion",
        code: "#include <cassert>\ntemplate <class T> BOTH int checked_@(T n) { assert(n == 1); return n; }",
        values: &["checked_@(unknown)", "(assert(unknown == 2), 0)"],
        settings: "assertions = true",
        ..ROW
    },
    Observation {
        name: "a file and a line that #line has set",
        code: "#line 500 \"grammar_@.y\"",
        values: &["__FILE__", "__LINE__", "__builtin_FILE()"],
        ..ROW
    },
    Observation {
        name: "the names of functions",
        code: "static BOTH Seen own_@(const char *name = __builtin_FUNCTION()) { return seen(name) + seen(__PRETTY_FUNCTION__); }",
        values: &["own_@()", "__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"],
        ..ROW
    },
    Observation {
        name: "the names of local and unnamed types",
        code: TYPE_NAME,
        values: &[
            "[] { struct Local {}; return name_of_@<Local>(); }()",
            "[] { struct {} unnamed; return name_of_@<decltype(unnamed)>(); }()",
            "[] { auto lambda = [] {}; return name_of_@<decltype(lambda)>(); }()",
        ],
        ..ROW
    },
    Observation {
        name: "the name of an anonymous namespace, hashed",
        code: "namespace { struct Own_@ { BOTH static constexpr Seen name() { return seen(__PRETTY_FUNCTION__); } }; }\n\
            constexpr Seen name_@ = Own_@::name();",
        values: &["name_@"],
        expected: Expected::DistinctValues,
        ..ROW
    },
    Observation {
        name: "the name of an anonymous namespace, by typeid",
        code: "#include <typeinfo>\nnamespace { struct Own_@ {}; }",
        host_values: &["typeid(Own_@).name()"],
        expected: Expected::DistinctValues,
        ..ROW
    },
    Observation {
        name: "the architectures",
        code: "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 860\n#define ARCH_@ __CUDA_ARCH__\n#else\n#define ARCH_@ 0\n#endif",
        values: &["ARCH_@", "TEXT(__CUDA_ARCH_LIST__)"],
        ..ROW
    },
    Observation {
        name: "#pragma pack",
        code: "struct Packed_@ { char c; long n; };",
        across: ["#pragma pack(push, 2)", "struct Between { char c; long n; };\n#pragma pack(pop)"],
        values: &["sizeof(Packed_@)"],
        ..ROW
    },
    Observation {
        name: "#pragma push_macro",
        code: "#ifndef LEVEL\n#define LEVEL 1\n#endif",
        across: [
            "#pragma push_macro(\"LEVEL\")\n#undef LEVEL\n#define LEVEL 2",
            "#pragma pop_macro(\"LEVEL\")",
        ],
        values: &["LEVEL"],
        ..ROW
    },
    Observation {
        name: "#pragma GCC visibility",
        code: "extern \"C\" { [[gnu::weak]] int shown_@; }",
        across: ["#pragma GCC visibility push(hidden)", ""],
        host_values: &["is_exported(\"shown_@\")"],
        settings: "link-flags = '-rdynamic'",
        ..ROW
    },
    Observation {
        name: "#pragma GCC optimize",
        code: "inline int one_@() { return 1; }\nstatic int is_folded_@() { int n = one_@(); return __builtin_constant_p(n); }",
        across: ["#pragma GCC optimize(\"O0\")", ""],
        host_values: &["is_folded_@()"],
        ..ROW
    },
    Observation {
        name: "pragmas that silence warnings",
        code: "[[deprecated]] BOTH inline int old_@() { int unused; return 1; }",
        across: [
            "#pragma GCC diagnostic ignored \"-Wdeprecated-declarations\"\n\
             #ifdef __NVCC__\n#pragma nv_diag_suppress 177\n#endif",
            "",
        ],
        values: &["old_@()"],
        expected: Expected::Warnings,
        ..ROW
    },
    Observation {
        name: "the warnings of each tool",
        code: "#warning from the preprocessor\n#pragma message(\"from the parser\")\n\
            BOTH inline int sloppy_@(int n) {\n  int unused;\n  if (n)\n    n++;\n    n++;\n  return n < 1u;\n}",
        values: &["sloppy_@(unknown)"],
        settings: "host-flags = ['-Wall', '-Wextra']",
        expected: Expected::Warnings,
        ..ROW
    },
    Observation {
        name: "a warning for the main file alone",
        code: "#define UNUSED_@ 1",
        values: &["1"],
        settings: "host-flags = '-Wunused-macros'",
        expected: Expected::Warnings,
        ..ROW
    },
    Observation {
        name: "an error, with the way that led to it",
        code: "template <class T> BOTH int strict_@(T) { static_assert(sizeof(T) == 3); return 1; }",
        values: &["strict_@(unknown)"],
        expected: Expected::Errors,
        ..ROW
    },
    Observation {
        name: "the device code's line table",
        code: "BOTH inline int twice_@(int n) { return 2 * n; }",
        values: &["twice_@(unknown)"],
        settings: "lineinfo = true",
        ..ROW
    },
];

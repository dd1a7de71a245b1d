//! The layout of a pruned text, and the texts that are declined.

use super::{OPTIONS, assert_all_give_seven, pruned, text_of, try_prune};
use crate::{Decline, Options};

#[test]
fn what_stays_keeps_its_line_and_its_column() {
    let library = "inline void a() {\n#pragma unroll\n#pragma pack(1)\n# 9 \"library.h\"\n  R\"(\n)\"; } int b;";
    let expected = "\n\n#pragma pack(1)\n# 9 \"library.h\"\n\n      int b;";
    assert_eq!(pruned(library, "", OPTIONS), text_of(expected, ""));
}

#[test]
fn the_code_of_the_user_and_of_the_compiler_is_never_changed() {
    for file in ["own.h", "compiler.h"] {
        let text =
            format!("# 1 \"{file}\" 1\ninline void unused() {{ an error; }}\n# 2 \"own.cpp\" 2\n");
        assert_eq!(try_prune(&text, OPTIONS).unwrap().text, text.as_bytes());
    }
}

#[test]
fn unusual_declarations_end_where_they_do() {
    assert_all_give_seven(
        r#"
template <int N, bool = N < 3, class = int> struct gone {}; template <int N> struct A { enum { value = (N > 1) + N }; };
char (&gone_too(...))[2]; typedef unsigned(gone_type)[5]; inline void gone_body() try {} catch (...) {}
struct B { int x, y; B() try : x{1}, y(0) {} catch (...) {} const char *gone() { return "};" R"x()"})x"; } };
template <class T> requires requires { T(); } void gone_constrained() requires (sizeof(T) > 1) {}
--- int main() { return A<5>::value + B().x; }
"#,
    );
}

#[test]
fn texts_that_are_declined() {
    for library in
        ["int a; // comment", "int a<:1:>;", "void f() {", "void f(];", "int @;", "char *a = \"b"]
    {
        assert_eq!(
            try_prune(&text_of(library, ""), OPTIONS),
            Err(Decline::Unreadable),
            "{library}"
        );
    }
    let deep = "namespace a {".repeat(200) + &"}".repeat(200);
    assert_eq!(try_prune(&deep, OPTIONS), Err(Decline::TooDeep));
    let text = text_of("inline void a() {} int b, c, d;", "");
    let losing =
        |least_loss| try_prune(&text, Options { least_loss, ..OPTIONS }).map(|pruned| pruned.lost);
    assert_eq!([7, 8].map(losing), [Ok(7), Err(Decline::TooLittle)]);
}

#[test]
fn indentation_of_which_gcc_might_warn() {
    let may_mislead = |body: &str| {
        try_prune(&text_of("", &format!("void f() {{\n{body}\n}}")), OPTIONS).unwrap().may_mislead
    };
    for body in [
        "if (a)\n  b;\n  c;",
        "if (a) b; c;",
        "for (;;)\n  if (a) b;\n  c;",
        "if (a) {}\nelse\n  b;\n  c;",
        "while (a);\n  {}",
    ] {
        assert!(may_mislead(body), "{body}");
    }
    for body in [
        "if (a)\n  b;\nc;",
        "if (a) { b; } c;",
        "for (;;)\n  if (a) b;\nc;",
        "if (a) b;\nelse if (c) d;\nelse e;\nf;",
        "do {} while (0); a;",
    ] {
        assert!(!may_mislead(body), "{body}");
    }
}

#[test]
fn programs_like_those_of_a_configure_check() {
    let is_like_one = |own: &str| try_prune(&text_of("", own), OPTIONS).unwrap().is_like_a_check;
    assert!(is_like_one("") && is_like_one("int main() { return f(1, 2) + g(); }"));
    assert!(!is_like_one("int twice(int x) { return 2 * x; }"));
    assert!(!is_like_one(&format!("int main() {{ {} }}", "f();".repeat(100))));
}

//! The user's code gets the errors that it has in the whole text, and no new warning.

use super::{OPTIONS, compile, pruned, text_of};

/// Whether g++ accepts the whole text and the pruned one of a library, `---` and the user's code.
fn verdicts(program: &str) -> [bool; 2] {
    let (dir, (library, own)) = (tempfile::tempdir().unwrap(), program.split_once("---").unwrap());
    [text_of(library, own), pruned(library, own, OPTIONS)]
        .map(|text| compile(&text, &["-fsyntax-only"], dir.path()).status.success())
}

#[test]
fn errors_that_only_unused_code_of_a_library_brings_about() {
    for program in [
        "template <class> struct S {}; inline void unused() { S<int> s; } --- template <> struct S<int> {};",
        "template <class> struct S {}; inline void unused() { S<int *> s; } --- template <class T> struct S<T *> {};",
        "template <class> struct S { int f() { return 1; } }; inline int unused() { return S<int>().f(); } --- template <> int S<int>::f() { return 2; }",
        "template <class T> struct A { template <class U> void unused(typename T::type, U); }; --- A<int> a;",
        "template <class T> struct A { friend void unused(typename T::type); }; --- A<int> a;",
        "template <class T> struct A { friend void unused() {} }; --- A<int> a; A<char> b;",
        "typedef struct Stream *Handle; --- union Stream {};",
    ] {
        assert_eq!(verdicts(program), [false; 2], "{program}");
    }
}

#[test]
fn a_specialization_for_a_class_of_the_users_keeps_nothing() {
    let library = "template <class> struct S {}; inline void gone() { S<int> s; }";
    assert!(
        !pruned(library, "struct Own {}; template <> struct S<Own *> {};", OPTIONS)
            .contains("gone")
    );
}

#[test]
fn what_only_a_library_uses_of_the_users_is_not_called_unused() {
    let text = format!(
        "static void hook() {{}}\n{}",
        text_of("inline void unused() { hook(); } inline void gone() {}", "")
    );
    let text = String::from_utf8(super::try_prune(&text, OPTIONS).unwrap().text).unwrap();
    let compiled = compile(&text, &["-c", "-Wall", "-Werror"], tempfile::tempdir().unwrap().path());
    assert!(compiled.status.success() && !text.contains("gone"), "{text}");
}

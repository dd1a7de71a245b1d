use crate::Reader;

const LIBRARY: &str = r#"
    void fail(const char *function, char const *const file, int line);
    template <class T> void check(T result, const char *file);
    extern "C" __attribute__((host, device)) int printf(const char *, ...);
    extern "C" unsigned long strlen(const char *);
    constexpr int hash(const char *text) { return *text; }
    __attribute__((device)) inline int on_device(const char *text) { return *text; }
    template <int N> void measure(const char (&text)[N]);
    void measure(const char *);
    template <class... T> void join(const T &...parts);
    template <int N> __attribute__((global)) void kernel() {}
    namespace lib { struct Place { const char *file; }; struct Error { Error(Place, int); }; }
"#;

fn is_for_running(more: &str, statement: &str) -> bool {
    let text = format!("{LIBRARY}\n{more}\nvoid own() {{ {statement} kernel<1>(); }}\n");
    let found = super::run_time_paths(text.as_bytes(), Reader::CudaDevice, |it| it == b"\"/k.cu\"")
        .unwrap();
    !found.literals.is_empty()
}

#[test]
fn a_pointer_for_a_host_function_and_a_part_of_an_exception_are_for_running() {
    for statement in [
        r#"if (bad) ::fail(__func__, "/k.cu", 3);"#,
        r#"check(kernel<1, 2>(a, b), "at " "/k.cu" ":3");"#,
        r#"printf("%s", "/k.cu");"#,
        r#"throw ::lib::Error({"/k.cu"}, 3);"#,
    ] {
        assert!(is_for_running("", statement), "{statement}");
    }
}

#[test]
fn whatever_a_compiler_could_measure_is_not() {
    for statement in [
        r#"kernel<sizeof("/k.cu")>();"#,
        r#"kernel<hash("/k.cu")>();"#,
        r#"kernel<strlen("/k.cu")>();"#,
        r#"on_device("/k.cu");"#,
        r#"measure("/k.cu");"#,
        r#"join(1, "/k.cu");"#,
        r#"check("/k.cu", "");"#,
        r#"fail("", "/k.cu" + 1, 3);"#,
        r#"auto fail = [](auto, auto &text, int) {}; fail("", "/k.cu", 3);"#,
        r#"Measuring fail(1); fail("", "/k.cu", 3);"#,
        r#"lib::Error error({"/k.cu"}, 3);"#,
        r#"unknown("/k.cu");"#,
    ] {
        assert!(!is_for_running("", statement), "{statement}");
    }
    let measuring = "struct M { template <int N> M(const char (&)[N]) { kernel<N>(); } };";
    assert!(!is_for_running(measuring, r#"throw lib::Error({"/k.cu"}, 3);"#));
}

/// What becomes of the built-in that is a default argument of `Place::now`, beside some `other` code.
fn verdict(other: &str) -> &'static str {
    let text = format!(
        "struct Place {{ static constexpr const char *now(int i, const char *f = __builtin_FILE()) {{ return f; }} }};\n\
         namespace n {{ struct Log {{ Log(const char *, int); }}; struct Fixed {{ constexpr Fixed(const char *, int) {{}} }}; }}\n\
         {LIBRARY}\n{other}\n"
    );
    match super::run_time_paths(text.as_bytes(), Reader::CudaDevice, |_| false).unwrap().built_ins {
        found if found.unused.len() == 1 => "unused",
        found if found.for_running.len() == 1 => "for the host",
        _ => "seen",
    }
}

#[test]
fn a_default_argument_counts_by_what_its_calls_do() {
    for (other, expected) in [
        ("struct I { I(int a) : b(a), now(a) {} int b, now; };", "unused"),
        ("struct J { int now() const; }; int f(int now) { return (now) + 1; }", "unused"),
        ("auto a = Place::now(1, \"\");", "unused"),
        (
            "void f() { ::n::Log(::Place::now(1), 2); fail(\"\", Place::now(1), 3); }",
            "for the host",
        ),
        (
            "void f() { const int n = 1; if (n) { int i = hash(kernel<1>(buffer.now())); } }",
            "for the host",
        ),
        ("struct E { E(int, const char *f = ::Place::now(1)); };", "for the host"),
        ("struct E { constexpr E(const char *f = Place::now(1)) {} };", "seen"),
        ("void f() { const auto fixed = n::Fixed(Place::now(1), 2); }", "seen"),
        ("void f() { constexpr int i = int{1} + hash(Place::now(1)); }", "seen"),
        ("void f() { if constexpr (hash(Place::now(1))) {} }", "seen"),
        ("void f() { kernel<hash(Place::now(1))>(); }", "seen"),
        ("void f() { int a[hash(Place::now(1))]; }", "seen"),
        ("void f() { auto l = [] { return hash(Place::now(1)); }; kernel<l()>(); }", "seen"),
        ("constexpr int f() { return hash(Place::now(1)); }", "seen"),
        ("__attribute__((device)) int f(); int f() { return on_device(Place::now(1)); }", "seen"),
        ("auto a = (Place::now)(1);", "seen"),
        ("auto a = true ? \"\" : Place().now(1);", "seen"),
        ("struct K : Place { K() : p(now(1)) {} const char *p; };", "seen"),
        ("template <class... T> constexpr auto f(T... t) { return Place::now(1, t...); }", "seen"),
    ] {
        assert_eq!(verdict(other), expected, "{other}");
    }
}

#[test]
fn a_function_that_is_called_without_its_name_is_never_unused() {
    for code in [
        "struct E { E(const char *f = __builtin_FILE()); };",
        "void *operator new(unsigned long, const char *f = __builtin_FILE());",
        "struct R { int *begin(const char *f = __builtin_FILE()); };",
        "void g() { auto l = [](const char *f = __builtin_FILE()) {}; }",
        "struct M { const char *f = __builtin_FILE(); };",
    ] {
        assert_eq!(
            super::run_time_paths(code.as_bytes(), Reader::CudaDevice, |_| false),
            Ok(Default::default()),
            "{code}"
        );
    }
}

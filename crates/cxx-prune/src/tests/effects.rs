//! What runs or is emitted without being named must stay, and so must all that may instantiate it.

use super::{OPTIONS, assert_all_give_seven, pruned};
use crate::{Options, Reader};

/// Checks libraries that call `add` with 7 in all before `main`, which names nothing else of theirs.
fn assert_all_add_seven(libraries: &str) {
    for library in libraries.trim().split("\n\n") {
        let counter = "inline int sum; inline int add(int x) { return sum += x; }";
        assert_all_give_seven(&format!("{counter} {library} --- int main() {{ return sum; }}"));
    }
}

#[test]
fn initializers_of_variables() {
    assert_all_add_seven(
        r#"
static int a = add(1); const int b(add(2)); inline int c{add(4)}; static const int gone = 1 << 2;

struct A { A() { add(1); } }; static A a; static const A b[2]; struct { A a; } c, d; namespace { A e = {}; } static A (f);

struct A { A(int x) { add(x); } }; const int three = 3; static A a(three); struct B { static inline A a = 4; };

struct A { int x = add(3); }; typedef A B; static const B a = {}; static int b = [] { return add(4); }();

struct A { int x; }; inline A operator+(A, A) { return {add(1)}; } static A a[1] = {};
static A b = A{} + A{}, c; static A d = b + c; static A e = *a + *a; static A f = (A){} + (A){}; static A g = (b) + (c) + b + c;

inline int operator""_added(unsigned long long x) { return add(x); } inline int operator""_added(const char *, unsigned long x) { return add(x); }
static const int a = 3_added; static const int b = "four"_added;

static int a = sum += 3; static int b = ++sum; static int c = (sum = sum + 3);

struct A { operator int() const { return add(7); } }; constexpr A a; static int b = a;

inline thread_local int t = add(7); static int touch = t;

struct A { A(int x) { add(x); } }; static const A (&a)[1] = {3}; typedef A(B)[1]; static B b = {4};

struct Entry { const char *name; void (*run)(); }; inline void gone() {}
static Entry gone_table[] = {{"a", &gone}}; static void *gone_too = reinterpret_cast<void *>(gone_table); static int a = add(7);
"#,
    );
}

#[test]
fn attributes_that_emit() {
    assert_all_add_seven(
        r#"
__attribute__((constructor)) static void a() { add(3); } [[gnu::constructor]] inline void b(); inline void b() { add(4); }

static void a() { add(7); } __attribute__((section(".init_array"))) static void (*b)() = a;
"#,
    );
}

/// Only the last declaration of each instantiates the registration, and nothing uses that.
#[test]
fn registrations_that_unused_code_instantiates() {
    for user in [
        "inline int unused() { return R<7>::id; }",
        "static int unused() { return R<7>::id; }",
        "template <int N> int f() { return R<N>::id; } struct Unused { int g() { return f<7>(); } };",
        "template <int N> struct A { virtual int f() { return R<N>::id; } }; inline void unused() { A<7> a; }",
        "template <int N> struct A { int f() { return R<N>::id; } }; using B = A<7>; struct C { B b; }; C &c(); inline int unused() { return c().b.f(); }",
        "template <int N> struct A { int f(); }; template <int N> int A<N>::f() { return R<N>::id; } inline int unused() { return A<7>().f(); }",
        "template <int *> struct A {}; template <int N> struct B { A<&R<N>::id> a; }; static_assert(sizeof(B<7>));",
        "template <int N> struct A {}; template <int N> int operator+(A<N>) { return R<N>::id; } inline int unused() { return +A<7>(); }",
        "namespace a { struct A {}; template <class T> int operator-(T) { return R<7 * sizeof(T)>::id; } } inline int unused() { return -a::A(); }",
        "namespace s { template <class T> int call(T t) { return f(t); } } namespace a { struct A {}; template <class T> int f(T) { return R<7 * sizeof(T)>::id; } } inline int unused() { return s::call(a::A()); }",
        "template <class> struct S; template <class T> int call(T) { return S<T>::f(); } template <int> struct A {}; template <int N> struct S<A<N>> { static int f() { return R<N>::id; } }; inline int unused() { return call(A<7>()); }",
        "template <int N> struct E { ~E() { (void)R<N>::id; } }; struct A {}; using B = A; E<7> operator+(B, B); inline void unused() { A() + A(); }",
        "struct Any { template <class T> Any(T) { (void)R<7>::id; } }; inline void operator<<(const Any &, Any) {} struct A {}; inline void unused() { A() << 1; }",
        "namespace a { struct A {}; template <class T> int *begin(T) { return &R<7 * sizeof(T)>::id; } int *end(A); } inline void unused() { for (int x : a::A()) {} }",
        "namespace a { struct A {}; template <int N> int get(A) { return R<N + 7>::id; } } namespace std { template <class> struct tuple_size { enum { value = 1 }; }; template <unsigned long, class> struct tuple_element { using type = int; }; } inline void unused() { auto const &[x] = static_cast<a::A &&>(a::A()); }",
        "inline auto make() { return [](auto x) { return R<7 * sizeof(x)>::id; }; } inline int unused() { return make()('a'); }",
        "template <int N> struct A { int unused() { return R<N>::id; } }; template struct A<7>;",
    ] {
        assert_all_add_seven(&format!(
            "template <int N> struct R {{ static inline int id = add(N); }}; {user}"
        ));
    }
    assert_all_add_seven(
        r#"
template <int N> struct R { static int id; }; template <int N> int R<N>::id = add(N); inline int unused() { return R<7>::id; }

struct A { A() { add(7); } }; template <class> struct R { static A a; }; template <class T> A R<T>::a; inline void unused() { (void)&R<int>::a; }

inline int (*make(int x))() { add(x); return nullptr; } template <int N> struct R { static int (*hook)(); };
template <int N> int (*R<N>::hook)(){make(N)}; inline void unused() { (void)&R<7>::hook; }

namespace std { template <int N> struct R { static inline int id = add(N); }; } inline int unused() { return std::R<7>::id; }

template <int N> int id = add(N); inline int unused() { return id<7>; }

template <int N> struct R { __attribute__((constructor)) static void run() { add(N); } }; inline void unused() { R<7>::run(); }
"#,
    );
}

#[test]
fn instantiations_that_the_compiler_remembers() {
    assert_all_give_seven(
        r#"
struct Tag { friend constexpr int value(Tag); }; template <int N> struct Set { friend constexpr int value(Tag) { return N; } };
inline void unused() { Set<7> set; }
--- int main() { return value(Tag()); }

template <class T, class = void> struct Complete { enum { value = 7 }; }; template <class T> struct Complete<T, decltype(void(sizeof(T)))> { enum { value = 1 }; };
template <class T> constexpr int complete = Complete<T>::value;
struct Late; inline int unused() { return complete<Late>; } struct Late {}; inline int gone() { return complete<Late>; }
--- int main() { return Complete<Late>::value; }

template <bool> struct If {}; template <class T, class = If<true>> struct Complete { enum { value = 7 }; };
template <class T> struct Complete<T, If<sizeof(T) == sizeof(T)>> { enum { value = 1 }; };
struct Late; inline int unused() { return Complete<Late>::value; } struct Late {};
--- int main() { return Complete<Late>::value; }
"#,
    );
}

#[test]
fn symbols_that_other_objects_may_need() {
    for library in [
        "int stays() { return 0; }",
        "int stays;",
        "extern const int stays; const int stays = 1;",
        "extern \"C\" constexpr int stays = 1;",
        "extern \"C++\" const int stays = 1;",
        "extern int a; constexpr int &stays = a;",
        "template <class> struct A { inline void f(); }; template <> void A<int>::f() { int stays; }",
        "extern volatile int a; static int __attribute__((unused)) stays = a;",
        "extern int a; static int *stays = &a;",
        "void plugin(); static void (*stays)() = &plugin;",
        "inline void a() {} static void (*volatile stays)() = &a;",
        "extern \"C\" { static void f() { int stays; } } static void g() __attribute__((weakref(\"f\")));",
        "static void f() { int stays; } asm(\".set g, _ZL1fv\");",
        "struct A { static int stays; }; int A::stays;",
        "struct A { A(); }; A::A() = default; void stays(A) {}",
        "template <class> void f() {} template <> void f<int>() { int stays; }",
        "template <class> struct A { void f(); }; template <class T> void A<T>::f() { int stays; } template struct A<int>;",
        "__attribute__((used)) inline void stays() {}",
        "extern \"C\" int stays(const char *);",
        "namespace a { extern \"C\" inline void F() { int stays; } } extern \"C\" void F(); auto f = F;",
        "#pragma weak other\ninline void stays() {}",
        "inline void stays() {} some nonsense (stays) here;",
    ] {
        assert!(pruned(library, "", OPTIONS).contains("stays"), "{library}");
    }
}

#[test]
fn the_device_keeps_its_kernels_and_variables_and_no_host_bodies() {
    let library = "
        template <class> __attribute__((global)) void kernel() {}
        template <class> __attribute__((global)) void gone_kernel() {}
        __attribute__((device)) int variable;
        inline void unused_launcher() { kernel<int><<<1, 1>>>(); }
        inline int gone() { return 1; }
        inline int on_host() { return gone(); }
        constexpr int constant() { return 2; }
        inline auto deduced() { return 3; }
        __attribute__((device)) int announced(); inline int announced() { return 4; }";
    let own = "int x = on_host() + constant() + deduced() + announced();";
    let text = pruned(library, own, Options { reader: Reader::CudaDevice, ..OPTIONS });
    for part in [
        "int variable",
        "kernel<int><<<",
        "on_host() {for(;;);}",
        "return 2",
        "return 3",
        "return 4",
    ] {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
    assert!(!text.contains("gone"), "{text}");
}

#[test]
fn a_debugger_finds_constants_and_all_members() {
    let library = "constexpr int constant = 1; static int unused() { return 2; } struct A { int member() { return gone; } using Type = int; };";
    let text = pruned(library, "A a;", Options { has_debug_information: true, ..OPTIONS });
    for part in ["constant = 1", "return 2", "int member() ;", "using Type"] {
        assert!(text.contains(part), "{part} is not in\n{text}");
    }
}

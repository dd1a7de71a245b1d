//! Each lookup must find what it would in the whole text. Most of these would still compile if it did not.

use super::assert_all_give_seven;

#[test]
fn names_in_namespaces() {
    assert_all_give_seven(
        r#"
namespace a { inline int f() { return 7; } inline int gone() { return 0; } }
namespace b { inline int f() { int gone = 0; return gone; } }
--- int main() { return a::f(); }

inline int f(long) { return 1; }
namespace a { inline namespace v1 { namespace { int f(int) { return 7; } } } }
namespace b { using namespace a; } namespace c = b;
--- using namespace c; int main() { return f(0); }

inline int f(long) { return 1; } namespace a { inline int f(int) { return 7; } }
inline int g() { using namespace a; return f(0); }
--- int main() { return g(); }

inline int f(int = 7); inline int f(int x) { return x; }
inline int g(int gone) { return gone; }
--- int main() { return f(); }

enum { first = 3, second }; enum class Gone { gone }; typedef struct { int gone; } gone_t; typedef struct { int x; } T;
--- int main() { return T{first}.x + second; }

constexpr int operator""_a(unsigned long long x) { return x; } inline int operator""_b(const char *, unsigned long) { return 4; }
inline int operator""_c(long double gone) { return 0; }
--- int main() { int _c = 0; return 3_a + "x"_b + _c; }

namespace a { namespace ops {} inline namespace v1 { inline namespace ops { inline int f(int) { return 7; } } } inline int f(long) { return 1; } }
--- int main() { return a::f(0); }

typedef struct Stream *Handle; struct Unused { void f(union Event *); }; inline int f(...) { return 1; } namespace a { template <class T> int f(T *) { return 0; } }
--- namespace a { struct Stream *s; union Event *e; } int main() { return 6 * f(a::s) + f(a::e); }

constexpr int size = 1; using Policy = char; inline int items[1];
namespace a { constexpr int size = 2; using Policy = int; inline int items[] = {1};
namespace b { enum class E { size = size }; template <class Policy = Policy> int f() { for (int items : items) return items + sizeof(Policy); } } }
--- int main() { return int(a::b::E::size) + a::b::f(); }

namespace std { struct Tag {}; inline int f() { return 3; } }
namespace ops { struct std { static int call() { return 4; } }; }
--- int main() { return std::f() + ops::std::call(); }
"#,
    );
}

#[test]
fn members_of_classes() {
    assert_all_give_seven(
        r#"
struct A { int f() { return g(); } int g() { return 7; } int gone(); static int gone_too; }; inline int A::gone() { return 0; }
--- int main() { return A().f(); }

struct A { virtual int f() { return 1; } int call() { return f(); } }; struct B : A { int f() { return 7; } };
--- int main() { return B().call(); }

struct A { virtual int f(), g(); }; inline int A::f() { return 1; } inline int A::g() { return 1; } struct B : A { int g() { return 7; } };
inline int call(A &&a) { return (a.*reinterpret_cast<int (A::*&)()>(*new long[2]{9, 0}))(); }
--- int main() { return call(B()); }

struct Base { static int f(int) { return 7; } }; struct W { struct impl; static int run(); }; namespace impl { int f(long); } struct W::impl : Base {};
inline int W::run() { return impl::f(0); }
--- int main() { return W::run(); }

inline int f() { return 1; } struct A { int f() { return 7; } }; struct B : A { struct C { int g(B b); }; int h(); };
inline int B::h() { return f(); }
--- int main() { return B().h(); }

struct A { void mark(); using tag = int; };
template <class T> concept Marked = requires(T t) { t.mark(); typename T::tag; };
--- int main() { return Marked<A> ? 7 : 1; }

struct A { char unused[6]; union { char one; }; static int gone; };
--- int main() { return sizeof(A); }

struct A { A(const A &); }; struct B { virtual void unused(); }; struct C { ~C(); };
--- int main() { return !__is_trivially_copyable(A) + 2 * __is_polymorphic(B) + 4 * !__has_trivial_destructor(C); }

class A { int x = 7; friend struct B; friend struct gone; }; struct B { template <class T> static auto f(T a, int) -> decltype(a.x) { return a.x; } static int f(A, long) { return 1; } };
--- int main() { return B::f(A(), 0); }

enum Order { up }; class A { template <Order> friend class B; int x; }; template <Order> class B {};
--- B<up> b; int main() { return sizeof(A) + 3; }

template <class T> struct A { template <class U> int unused(U); }; typedef A<int> B; extern template int B::unused(int);
--- int main() { return 7; }
"#,
    );
}

#[test]
fn what_the_language_looks_up_by_itself() {
    assert_all_give_seven(
        r#"
namespace a { struct R { int x[2] = {3, 4}; }; inline int *begin(R &r) { return r.x; } inline int *end(R &r) { return r.x + 2; } }
--- int main() { int sum = 0; a::R r; for (int x : r) sum += x; return sum; }

struct I { int x; }; struct R { I begin() { return {7}; } I end() { return {8}; } };
namespace ops { inline bool operator!=(I a, I b) { return a.x < b.x; } inline void operator++(I &a) { a.x++; } inline int operator*(I a) { return a.x; } }
--- using namespace ops; int main() { for (int x : R()) return x; }

struct P { int x = 1; template <int> int get() { return 7; } };
namespace std { template <class> struct tuple_size; template <unsigned long, class> struct tuple_element;
template <> struct tuple_size<P> { static constexpr int value = 1; }; template <> struct tuple_element<0, P> { using type = int; }; }
--- int main() { auto [x] = P(); return x; }

struct A { operator int() const { return 0; } }; inline bool operator==(A, A) { return false; }
--- int main() { return A() != A() ? 7 : 1; }

inline int made; inline void *operator new(unsigned long) { static long room; made = 7; return &room; }
--- int main() { new int; return made; }

template <class T> struct A { A(...) {} int f() { return sizeof(T); } }; A(int) -> A<char[7]>;
--- int main() { return A(0).f(); }
"#,
    );
}

#[test]
fn lookups_by_the_types_of_arguments() {
    assert_all_give_seven(
        r#"
template <class T> int f(T) { return 1; } template <class T> int call(T t) { return f(t); }
namespace a { struct A {}; inline int f(A) { return 7; } } namespace b { inline int f(int gone) { return 0; } }
--- int main() { return call(a::A()); }

inline int f(...) { return 1; } struct A { friend int f(A) { return 7; } friend void gone(A) {} };
--- int main() { return f(A()); }

namespace a { class A { friend int f(int x) { return x; } }; inline int f(int); struct gone { friend void g(gone) {} }; }
--- int main() { return a::f(7); }

struct A {}; int operator-(A); struct B { friend int operator-(A) { return 7; } };
--- int main() { return -A(); }

struct A { template <class T> friend int f(A, T); }; struct B { template <class T> friend int f(A, T x) { return x; } };
--- int main() { return f(A(), 7); }

inline int f(...) { return 1; } namespace a { inline auto make() { return [] {}; } template <class T> int f(T) { return 7; } }
--- int main() { return f(a::make()); }

template <template <typename> class> struct Box {}; inline int f(...) { return 1; }
namespace a { template <typename T> using Same = T; template <typename T> int f(T) { return 7; } }
--- int main() { return f(Box<a::Same>()); }

namespace a { enum E { e = 1 }; inline int operator+(E, E) { return 7; } }
--- int main() { return a::e + a::e; }
"#,
    );
}

#[test]
fn overloads_and_specializations_for_classes_that_no_code_names() {
    assert_all_give_seven(
        r#"
struct gone {}; template <class> struct gone_too {};
template <class> struct S { static const int value = 7; }; template <> struct S<gone> {}; template <class T> struct S<S<gone_too<T>>> {};
inline int f(gone) { return 0; } inline int f(int x) { return x; } inline void operator+(gone, int) {}
--- int main() { return f(S<int>::value + 0); }

struct A { A(int) {} }; inline int f(...) { return 1; } inline int f(A) { return 7; }
--- int main() { return f(0); }

struct A { int x; }; template <class T = long> int f(T) { return 1; } inline int f(A) { return 7; } inline int f(void *, int);
--- int main() { return f({.x = 0}); }

struct A {}; inline int f(...) { return 1; } inline int f(A) { return 7; }
struct Any { template <class T> operator T() { return {}; } };
--- int main() { return f(Any()); }

struct A {}; inline int f(...) { return 1; } inline int f(A) { return 7; } template <class T> using Same = T;
struct Any { template <class T> operator Same<T>() { return {}; } };
--- int main() { return f(Any()); }

namespace other { template <class> struct Same {}; } template <class T> using Same = T;
struct A {}; inline int f(...) { return 1; } inline int f(A) { return 7; } struct Any { template <class T> operator Same<T>() { return {}; } };
--- int main() { return f(Any()); }

struct A { A(int, int); }; inline A::A(int, int = 0) {} inline int f(...) { return 1; } inline int f(A) { return 7; }
--- int main() { return f(0); }

template <class T> struct Fn { Fn(T (*)(T)) {} };
inline int g(int x) { return x; } inline long g(long x) { return x; } template <class T> int h(Fn<T>, T) { return 7; }
--- int main() { return h(g, 1); }

struct V {}; struct Pair { int a, b; }; inline int operator+=(V, Pair p) { return p.a + p.b; }
--- int main() { return V() += {3, 4}; }

struct A; inline int f(...) { return 1; } inline int f(A *) { return 7; }
--- int main() { return f(nullptr); }

struct A {}; inline int f(...) { return 1; } inline int f(A = A(), int = 0) { return 3; } template <class...> int g() { return 1; } inline int g(A = {}) { return 7; }
--- int main() { return g(); }

struct B { B(int) {} }; struct A : B { using B::B; }; inline int f(...) { return 1; } inline int f(const A &) { return 7; }
--- int main() { return f(0); }

template <class T> struct A { A(int) {} }; template <class T> int f(...) { return 1; } template <class T> int f(A<T>) { return 7; }
--- int main() { return f<char>(0); }

struct A {}; template <class> using Int = int; template <class> struct S { enum { value = 1 }; }; template <> struct S<Int<A>> { enum { value = 7 }; };
--- int main() { return S<int>::value; }

struct A { int x; }; struct B {}; inline int operator-(B, B); inline int operator-(A a, B) { return a.x; }
--- int main() { return operator-({7}, B()); }

struct B { operator int() { return 3; } }; namespace z { inline int operator+(B, int) { return 1; } namespace a { struct gone {}; inline void operator+(gone, gone) {}
inline int f() { return B() + 4; } } }
--- int main() { return z::a::f(); }
"#,
    );
}

#[test]
fn specializations_that_name_their_template_by_a_detour() {
    let library = "namespace a { template <class> struct S { enum { value = 1 }; }; template <class> int f() { return 1; }
        template <class> constexpr int v = 1; } struct A { template <class> struct S { enum { value = 1 }; }; }; struct B : A {};";
    for (specialization, value) in [
        (
            "using a::S; template <class T> struct S<T *> { enum { value = 7 }; };",
            "a::S<int *>::value",
        ),
        (
            "using namespace a; template <class T> struct S<T *> { enum { value = 7 }; };",
            "a::S<int *>::value",
        ),
        (
            "namespace b { using a::S; } template <> struct b::S<int> { enum { value = 7 }; };",
            "a::S<int>::value",
        ),
        (
            "namespace b { using a::f; } template <> inline int b::f<int>() { return 7; }",
            "a::f<int>()",
        ),
        ("namespace b { using a::v; } template <> constexpr int b::v<int> = 7;", "a::v<int>"),
        ("template <> struct B::S<int> { enum { value = 7 }; };", "A::S<int>::value"),
    ] {
        assert_all_give_seven(&format!(
            "{library} {specialization} --- int main() {{ return {value}; }}"
        ));
    }
}

#[test]
fn namesakes_that_no_lookup_finds() {
    assert_all_give_seven(
        r#"
template <class T> struct gone { gone(int); }; template <class T> int swap(gone<T> &, gone<T> &) { return 1; }
template <class T> struct A { A(int) {} }; template <class T> int swap(const A<T> &, const A<T> &, T) { return 3; } inline int swap(int, int) { return 4; }
--- int main() { return swap(1, 2) + swap(A<int>(1), {2}, 0); }

namespace a { struct Tag {}; } namespace b { struct Tag { int gone; }; inline int f(const Tag &) { return 1; } inline int f(int) { return 7; } }
--- int main() { a::Tag tag; return b::f(0); }

extern "C" int abs(int); namespace a { inline int abs(long gone) { return 1; } }
--- int main() { return abs(-7); }

struct gone { inline gone(int); gone() {} inline bool operator<(int) const; }; gone::gone(int) {} bool gone::operator<(int) const { return true; }
struct A { inline A(int); A(); int x; }; A::A() : x(7) {}
--- extern "C" void _ZN1AC1Ev(int *); int main() { int x; _ZN1AC1Ev(&x); return x; }

template <class T> struct gone { template <class U> void put(U); }; typedef gone<char> gone_t; extern template void gone_t::put(long);
template <class T> struct A { template <class U> int get(U) { return 1; } }; typedef A<char> B; extern template int B::get(long);
--- extern "C" int _ZN1AIcE3getIlEEiT_() { return 7; } int main() { return A<char>().get(0L); }
"#,
    );
}

use super::{Gate, Selection, kernel_id, outline, select};
use crate::Origin;

fn preprocessed(code: &str) -> Vec<u8> {
    let code = ["global", "device", "host"].iter().fold(code.to_owned(), |code, word| {
        code.replace(&format!("__{word}__"), &format!("__attribute__(({word}))"))
    });
    format!("# 1 \"k.cu\"\nint first;\n{code}\n").into_bytes()
}

#[test]
fn an_outline_loses_just_the_statements_that_only_a_gpu_runs() {
    let code = "
        __global__ void k() { gone(); }
        template <int N> static __global__ void t(int *p) {\n  #pragma unroll\nfor (;;) gone(); }
        __device__ int f(int x) { return gone(x); }
        struct A { __device__ A() { stays(); } __device__ int operator()() const { return gone(); } };
        struct B { __host__ __device__ int both(); };
        __device__ int B::both() { return stays(); }
        int redeclared();
        __device__ int redeclared() { return stays(); }
        template <class> __host__ __device__ int special() { return stays(); }
        template <> __device__ int special<int>() { return stays(); }
        __device__ auto deduced() { return stays(); }
        __device__ constexpr int constant() { return stays(); }
        void host(F f = [] __device__ { stays(); }) { stays(); }";
    let text = outline(&preprocessed(code), Gate::ById, |_, _| Origin::User).unwrap().text;
    let text = String::from_utf8(text).unwrap();
    assert!(!text.contains("gone") && !text.contains("unroll"), "{text}");
    assert_eq!(text.matches("stays").count(), code.matches("stays").count(), "{text}");
    assert_eq!(text.lines().count(), code.lines().count() + 2);
}

#[test]
fn a_selection_keeps_one_kernel_and_the_places_of_its_tokens() {
    let code = "__global__ void add() { one(); } int after;\n__global__ void add_all() { other(); }\n\
        template <int> __global__ void t() { instance(); }";
    let selected = |symbol, id| {
        let wanted = Selection { symbol, id, is_early: false };
        String::from_utf8(select(&preprocessed(code), wanted).unwrap()).unwrap()
    };
    let plain = selected("_Z3addv", None);
    assert!(plain.contains("one()") && !plain.contains("other") && !plain.contains("instance"));

    let gated = selected("_Z1tILi1EEvv", Some(7));
    assert!(!gated.contains("one()") && gated.trim_end().ends_with("is_wanted = true; };"));
    let old = String::from_utf8(preprocessed(code)).unwrap();
    let column = |text: &str, word| text.lines().find_map(|line| line.find(word));
    for (word, line) in [("int after", 2), ("instance", 4)] {
        assert_eq!(column(&gated, word), column(&old, word), "{gated}");
        assert!(gated.contains(&format!("\n# {line}\n")), "{gated}");
    }
}

#[test]
fn an_id_is_read_from_ptx() {
    assert_eq!(kernel_id("{\n\t// cubuild left out 42\n\tret;\n}"), Some(42));
    assert_eq!(kernel_id("{\n\ttrap; // cubuild left out\n\t1\n}"), None);
}

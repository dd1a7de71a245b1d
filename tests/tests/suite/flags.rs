//! Text stays text: each flag reaches its own tool as written, and nothing in it is run.

use cubuild::arch::escape::{self, Shell};
use cubuild_tests::{Run, Sandbox, Seeded, device_code, tools};

#[test]
fn an_awkward_define_is_the_same_in_host_and_device_code() {
    let manifest = r#"
[target.app]
kind = "executable"
sources = ["main.cu", "other.cpp"]
architectures = "80-virtual"
defines = ['''TEXT="a, 'b' \"c\" $HOME `touch ran` $(touch ran) \\ é; & #"''', "PAIR=1,2", "ADD(a,b)=(a + b)"]
"#;
    let main = "#include <cstdio>\n__device__ char on_device[] = TEXT;\nextern const char *other;\nint pair[] = {PAIR};\nint main() { printf(\"%s|%s|%d\", TEXT, other, ADD(pair[0], pair[1])); }\n";
    let project =
        Sandbox::new(manifest, &[("main.cu", main), ("other.cpp", "const char *other = TEXT;\n")]);
    let text = r#"a, 'b' "c" $HOME `touch ran` $(touch ran) \ é; & #"#;
    for backend in crate::BACKENDS {
        assert_eq!(
            project.cubuild(&format!("run --backend {backend}")).ok().stdout,
            format!("{text}|{text}|3")
        );
        let bytes: Vec<String> = text.bytes().map(|byte| byte.to_string()).collect();
        assert!(
            device_code(&project.path("build/release/obj/app/main.cu.o"))
                .concat()
                .contains(&bytes.join(", "))
        );
    }
    assert!(!project.path("ran").exists());
}

#[test]
fn any_text_reaches_the_host_compiler_through_real_nvcc() {
    let project = Sandbox::new("", &[("k.cu", "")]);
    let recorder = project.script(
        "g++",
        "case \"$*\" in *k.cu*) printf '%s\\n' \"$@\" > recorded; exit 1;; esac\nexec g++ \"$@\"",
    );
    let alphabet: Vec<char> = r#"ab ,,""''\\$$`;&|<>()[]{}*?#~=%!é-"#.chars().collect();
    let mut random = Seeded(5);
    for cuda in [tools::cuda12(), tools::cuda13()] {
        let texts: Vec<String> = (0..300)
            .map(|_| (0..random.below(7)).map(|_| alphabet[random.below(alphabet.len())]).collect())
            .collect();
        let mut nvcc = project.command(cuda.join("bin/nvcc"));
        nvcc.args(["-ccbin", &recorder, "-E", "k.cu"]);
        for (index, text) in texts.iter().enumerate() {
            nvcc.args([
                escape::define(&format!("D{index}={text}"), Shell::Posix).unwrap(),
                escape::host_flag(&format!("-DH{index}={text}"), Shell::Posix).unwrap(),
            ]);
        }
        let said = Run::of(&mut nvcc).text;
        let recorded =
            std::fs::read_to_string(project.path("recorded")).expect(&said).replace("-D\n", "-D");
        for (index, text) in texts.iter().enumerate() {
            assert!(recorded.contains(&format!("\n-DH{index}={text}\n")), "host flag {text:?}");
            assert!(
                recorded
                    .lines()
                    .any(|line| line.trim_end() == format!("-DD{index}={text}").trim_end()),
                "define {text:?}"
            );
        }
    }
}

#[test]
fn no_flag_leaks_into_another_tool() {
    let manifest = r#"
[target.app]
kind = "executable"
sources = ["k.cu", "a.cpp", "b.c"]
cuda-flags = "-DCUDA=1"
host-flags = ["-DHOST=2", "-fsanitize=address,undefined"]
cxx-flags = "-DCXX=4"
c-flags = "-DC=8"
ptxas-flags = ["--maxrregcount", "24", "-v"]
link-flags = "-fsanitize=address,undefined"
include-dirs = "it's, odd"
"#;
    let sum = "enum { none };\n".to_owned()
        + &["CUDA", "HOST", "CXX", "C", "ENV"]
            .map(|name| format!("#ifndef {name}\n#define {name} 0\n#endif\n"))
            .concat()
        + "#define SUM CUDA + HOST + CXX + C + ENV\n";
    let kernel = "#include <cstdio>\n#include <sum.h>\n__global__ void k() {}\nextern int a;\nextern \"C\" int b;\nint main() { printf(\"%d %d %d %d\", SUM, a, b, __SANITIZE_ADDRESS__); }\n";
    let project = Sandbox::new(
        manifest,
        &[
            ("it's, odd/sum.h", &sum),
            ("k.cu", kernel),
            ("a.cpp", "#include <sum.h>\nint a = SUM;\n"),
            ("b.c", "#include <sum.h>\nint b = SUM;\n"),
        ],
    );
    let project = project
        .with("CUDAFLAGS", "-DENV=100")
        .with("CXXFLAGS", "-DENV=200")
        .with("CFLAGS", "'-DENV=(150 * 2)'")
        .with("LDFLAGS", "-Wl,-soname,marked");
    assert_eq!(
        project.with("ASAN_OPTIONS", "detect_leaks=0").cubuild("run").ok().has("ptxas info").stdout,
        "103 204 308 1"
    );
    project.sh("readelf -d build/release/bin/app").has("[marked]");
}

#[test]
fn what_nvcc_cannot_take_is_refused_by_name() {
    let attempt = |dir: &str, source: &str, settings: &str| {
        let project = Sandbox::named(dir);
        project.fill(
            &format!("[target.k]\nkind = 'object'\nsources = '{source}'\n{settings}"),
            &[(source, "")],
        );
        let run = project.cubuild("build").status(2);
        assert!(!project.path("ran").exists());
        run
    };
    attempt("p", "k.cu", "cuda-flags = '-DX=`touch ran`'")
        .has("nvcc cannot take `-DX=`touch ran``")
        .has("use `defines`");
    attempt("p", "k.cu", "cuda-flags = '-deviceemu'")
        .has("device emulation was removed")
        .has("cubuild run --emulate");
    attempt("p", "k.cu", "ptxas-flags = '-v;touch'").has("cannot pass ';' to ptxas");
    attempt("p", "d$x/k.cu", "").has("mangles paths with '$'");
    attempt("p", "a,b.cu", "").has("mangles paths with ','");
    attempt("`touch ran`", "k.cu", "").has("mangles paths with '`'");
    attempt("p", "k.cu", "output-name = '../../escape'").has("no valid output name");
    attempt("p", "k.cu", "output-dir = '../..'").has("leads out of its place");
    attempt("p", "k.cu", "[target.'../up']\nkind = 'interface'").has("`../up` is no valid name");
}

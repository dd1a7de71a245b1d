//! Every ordinary command does through `launch` what it does alone, and hits wherever that is right.

use cubuild_tests::{Run, Sandbox, have_same_device_code, images, program, tools};

const KERNEL: &str = "#include \"n.h\"\n__global__ void k(int *p) { *p = N; }\nint host();\nint main() { return N + host(); }\n";

/// A project in which `L` stands for `cubuild launch`, and plain nvcc can link.
pub(crate) fn project(files: &[(&str, &str)]) -> Sandbox {
    Sandbox::new("", files)
        .with_path(tools::cuda13().join("bin"))
        .with("LIBRARY_PATH", tools::cuda13().join("lib"))
        .with("L", format!("{} launch", program().display()))
        .with("CUBUILD_EXPLAIN", "1")
}

/// Runs a line of the shell, and asserts that every compile in it was a hit.
#[track_caller]
fn hit(project: &Sandbox, line: &str) -> Run {
    project.sh(line).lacks("no whole-file hit").lacks("not cached").lacks("passed through")
}

#[track_caller]
fn miss(project: &Sandbox, line: &str) -> Run {
    project.sh(line).has("no whole-file hit")
}

#[test]
fn nvccs_commands_leave_the_same_files_and_device_code() {
    let other = "__global__ void other(float *p) { *p *= 3; }\n";
    let files = [
        ("k.cu", KERNEL),
        ("n.h", "#define N 3\n"),
        ("d/o.cu", other),
        ("h.cpp", "int host() { return 4; }\n"),
    ];
    let fast = project(&files);
    let plain = fast.sibling("plain");
    fast.sh("cp -r . ../plain && mkdir out ../plain/out").ok();
    for (command, output) in [
        ("k.cu d/o.cu h.cpp", "a.out"),
        ("-shared -Xcompiler -fPIC d/o.cu -lm -o libo.so", "libo.so"),
        ("-rdc=true -o separable k.cu h.cpp", "separable"),
        ("-c k.cu d/o.cu h.cpp", "o.o"),
        ("-lib d/o.cu -o libo.a", "libo.a"),
        ("-fatbin -odir out d/o.cu", "out/o.fatbin"),
    ] {
        fast.sh(&format!("$L nvcc -arch=sm_80 {command}")).ok().lacks("passed through");
        plain.sh(&format!("nvcc -arch=sm_80 {command}")).ok();
        assert!(have_same_device_code(&fast.path(output), &plain.path(output)), "{command}");
        hit(&fast, &format!("rm {output} && $L nvcc -arch=sm_80 {command}")).ok();
    }
    for kind in ["ptx", "cubin"] {
        fast.sh(&format!("$L nvcc -{kind} d/o.cu")).ok().lacks("passed through");
        plain.sh(&format!("nvcc -{kind} d/o.cu && cmp o.{kind} ../project/o.{kind}")).ok();
    }
    assert_eq!(fast.sh("find . | sort").stdout, plain.sh("find . | sort").stdout);
    fast.sh("./a.out").status(7);
    fast.sh("./separable").status(7);

    fast.write("bad.cu", "oops");
    let status = fast.sh("nvcc k.cu bad.cu").status;
    fast.sh("$L nvcc k.cu bad.cu -o bad").status(status).has("bad.cu(1): error");
    fast.sh("$L nvcc k.cu -o bad").status(1).has("undefined reference to `host()'");
    fast.sh("ls -d bad*").has("bad.cu").lacks("cubuild");
}

#[test]
fn host_compiles_give_the_compilers_own_bytes() {
    let main = "#include <stdio.h>\n#include \"n.h\"\nint other(void);\nint main(void) { int unused; return N + other(); }\n";
    let project = project(&[
        ("a.c", main),
        ("n.h", "#define N 3\n"),
        ("b.c", "int other(void) { return 1; }\n"),
    ]);
    let clang = tools::program("clang++-22").display().to_string();
    for compile in ["gcc -O2 -g -Wall", "g++ -Wall", &format!("{clang} -x c++ -Wall")] {
        let line =
            format!("$L {compile} -c a.c && {compile} -w -c a.c -o plain.o && cmp a.o plain.o");
        miss(&project, &line).ok().has("unused");
        hit(&project, &line).ok().has("unused");
        project.sh(&format!("$L {compile} -Werror -Wno-unused a.c b.c -lm && ./a.out")).status(4);
    }
    project.write(
        "Makefile",
        "app: a.o b.o ; gcc $^ -o $@\n%.o: %.c ; $L gcc -MMD -MP -c $<\n-include *.d\n",
    );
    project.sh("rm *.o && make && ./app").status(4);
    project.edit("n.h", "3", "5");
    project.sh("make && ./app").status(6).lacks("-c b.c");
    project
        .sh("$L gcc --coverage a.c b.c -o covered && ls covered-a.gcno")
        .ok()
        .has("passed through");
}

#[test]
fn a_result_serves_other_directories_unless_their_paths_are_in_it() {
    let first = project(&[
        ("Makefile", ""),
        (
            "k.cu",
            "#include \"config.h\"\n__global__ void k(int *p) { *p = N; }\nint main() { return N; }\n",
        ),
        ("file.cu", "int main() { return sizeof __FILE__; }\n"),
        ("file.cpp", "int main() { return sizeof __FILE__; }\n"),
        ("host.cpp", "#include \"config.h\"\nint main() { return N; }\n"),
    ]);
    let second = first.sibling("another");
    let longer = first.sibling("one of longer name");
    first.sh("for b in b1 b2; do mkdir $b && echo '#define N 3' > $b/config.h; done").ok();
    first.sh("cp -r . ../another && cp -r . '../one of longer name'").ok();
    // Paths are absolute, as CMake writes them.
    let build = |dir: &str, compiler: &str, source: &str| {
        format!("s=$PWD && cd {dir} && $L {compiler} \"-I$PWD\" \"$s/{source}\" -o app && ./app")
    };
    for (compiler, source) in [("nvcc", "k.cu"), ("nvcc -lineinfo", "k.cu"), ("g++", "host.cpp")] {
        miss(&first, &build("b1", compiler, source)).status(3);
        hit(&first, &build("b2", compiler, source)).status(3);
    }
    hit(&second, &build("b1", "nvcc", "k.cu")).status(3);
    hit(&second, &build("b1", "g++", "host.cpp")).status(3);
    miss(&second, &build("b1", "nvcc -lineinfo", "k.cu")).status(3);
    second.write("b2/config.h", "#define N 4\n");
    miss(&second, &build("b2", "nvcc", "k.cu")).status(4);
    second.edit("k.cu", "int main", "// Only a comment is new.\nint main");
    miss(&second, &build("b1", "nvcc", "k.cu")).status(3).has("no compiler had new input");

    for (compiler, source) in [("nvcc", "file.cu"), ("g++", "file.cpp")] {
        for project in [&first, &longer] {
            let size = project.path(source).as_os_str().len() as i32 + 1;
            miss(project, &build("b1", compiler, source)).status(size);
        }
        // Paths are relative, as most Makefiles write them.
        let relative = format!("$L {compiler} {source} && ./a.out");
        miss(&first, &relative).status(source.len() as i32 + 1);
        hit(&longer, &relative).status(source.len() as i32 + 1);
    }
    for compiler in ["nvcc -g", "g++ -g"] {
        let source = if compiler.starts_with("nvcc") { "k.cu" } else { "host.cpp" };
        miss(&first, &build("b1", compiler, source)).status(3);
        miss(&first, &build("b2", compiler, source)).status(3);
    }
}

/// A folder is copied, one copy is edited, and both are linked into one program.
#[test]
fn an_object_from_another_place_can_be_linked_with_that_places_next() {
    let source = "#include <typeinfo>\n#include \"v.h\"\n\
        namespace { struct Own { virtual int get() { return VALUE; } }; __device__ int state; __global__ void k() { state = VALUE; } }\n\
        template <class T> int call() { T own; T *volatile seen = &own; return seen->get(); }\n\
        int NAME(const std::type_info **type) { k<<<1, 1>>>(); *type = &typeid(Own); return call<Own>(); }\n";
    let main = "#include <typeinfo>\nint a(const std::type_info **), b(const std::type_info **);\n\
        int main() { const std::type_info *s, *t; int sum = a(&s) * 10 + b(&t); return *s == *t ? 0 : sum; }\n";
    for flag in ["-c", "-dc"] {
        let project = project(&[
            ("a/k.cu", source),
            ("a/v.h", "#define NAME b\n#define VALUE 2\n"),
            ("main.cpp", main),
        ]);
        let compile = |dir: &str| format!("cd {dir} && $L nvcc {flag} k.cu");
        miss(&project, &format!("cp -r a b && {}", compile("a"))).ok();
        project.write("a/v.h", "#define NAME a\n#define VALUE 1\n");
        for start in ["", "rm a/k.o b/k.o && "] {
            project.sh(&format!("{start}{}", compile("a"))).ok();
            hit(&project, &compile("b")).ok();
            project.sh("nvcc a/k.o b/k.o main.cpp && ./a.out").status(12);
        }
    }
}

#[test]
fn equal_separable_objects_without_a_symbol_can_be_linked_together() {
    let source = "static __device__ int state;\nstatic __global__ void k() { state = 1; }\nstatic void *volatile used = (void *)k;\n";
    let project = project(&[("a/k.cu", source), ("b/k.cu", source), ("main.cpp", "int main() {}")]);
    project
        .sh("for d in a b; do (cd $d && $L nvcc -dc k.cu); done; nvcc a/k.o b/k.o main.cpp")
        .ok();
}

#[test]
fn native_is_cached_by_the_gpus_that_it_stands_for() {
    let project = project(&[("k.cu", "__global__ void k() {}\n")]);
    let project = project.with_path(project.copy_of_the_toolkit().join("bin"));
    project.script("../toolkit/bin/__nvcc_device_query", "printf %s $GPUS");
    let line = |flag: &str, gpus: &str| format!("GPUS={gpus} $L nvcc {flag} -c k.cu");
    for (gpus, code) in [("80", "sm_80"), ("80,90", "sm_80 sm_90")] {
        miss(&project, &line("-arch native", gpus)).ok();
        assert_eq!(images(&project.path("k.o")), code);
    }
    hit(&project, &line("-arch=native", "80")).ok();
    assert_eq!(images(&project.path("k.o")), "sm_80");

    // Without a GPU it is the default architecture, and a warning that no other command gets.
    project.script("../toolkit/bin/__nvcc_device_query", "exit 1");
    let warning = "Cannot find valid GPU";
    miss(&project, &line("-arch=native", "")).ok().has(warning);
    hit(&project, &line("-arch=native", "")).ok().has(warning);
    hit(&project, &line("", "")).ok().lacks(warning);
}

/// The first is glibc's `assert` from 2.38 on, and the second is how `source_location` works.
#[test]
fn built_ins_that_tell_a_files_name_tie_a_result_only_where_they_can_tell_the_checkout() {
    let assert = "int size(const char *file, int, const char *) { return __builtin_strlen(file); }\n\
        int main() { return size(__builtin_FILE (), __builtin_LINE (), __extension__ __PRETTY_FUNCTION__); }\n";
    let default = "constexpr int size(const char *file = __builtin_FILE()) { return *file ? 1 + size(file + 1) : 0; }\n\
        int main() { constexpr int n = size(); return n; }\n";
    for source in [assert, default] {
        let first = project(&[("k.cu", source)]);
        let second = first.sibling("another one");
        second.write("k.cu", source);
        for compiler in ["nvcc -Xcompiler -O2", "g++ -O2 -x c++"] {
            for project in [&first, &second] {
                let length = project.path("k.cu").as_os_str().len() as i32;
                miss(project, &format!("$L {compiler} \"$PWD/k.cu\" && ./a.out")).status(length);
            }
            miss(&first, &format!("$L {compiler} k.cu && ./a.out")).status(4);
            hit(&second, &format!("$L {compiler} k.cu && ./a.out")).status(4);
        }
    }
}

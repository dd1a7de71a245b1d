//! Two objects that can meet in one process never share a module id.

/// nvcc makes global symbols of the things in an anonymous namespace, and names them after the id.
const PRIVATE: &str = "namespace { struct Own { int number = N; }; }\n\
    template <class T> [[gnu::noinline]] int number_of() { return T().number; }\n\
    extern \"C\" int ENTRY() { return number_of<Own>(); }\n";

#[test]
fn two_projects_with_one_name_can_be_linked_together() {
    for settings in ["", "separable = true", "host-flags = '-flto'"] {
        let manifest = format!(
            "[project]\nname = 'same'\n[target.k]\nkind = 'static'\nsources = 'k.cu'\nopt-level = 0\n{settings}\n"
        );
        let main = "int first(), second();\nint main() { return 10 * first() + second(); }\n";
        let top = crate::launch_commands::project(&[("main.c", main)]);
        for (number, name) in [(1, "first"), (2, "second")] {
            let (project, source) = (top.sibling(name), PRIVATE.replace("ENTRY", name));
            project.fill(&manifest, &[("k.cu", &source.replace("= N", &format!("= {number}")))]);
            project.cubuild("build").ok();
        }
        top.sh("nvcc main.c ../*/build/release/obj/k/k.cu.o && ./a.out").status(12);
    }
}

#[test]
fn a_cached_object_with_relocatable_code_can_be_in_two_libraries() {
    let spy = "int puts(const char *);\n\
        void __cudaRegisterFunction(void **module, const char *host, char *device, const char *name) { puts(name); }\n";
    let files = [("spy.c", spy), ("main.c", "int main() {}")];
    let top = crate::launch_commands::project(&files);
    for (name, is_hit) in [("first", false), ("second", true)] {
        let kernel = format!(
            "__device__ int f();\nextern \"C\" __global__ void {name}(int *p) {{ *p = f(); }}\n"
        );
        let project = top.sibling(name);
        project.fill("", &[("f.cu", "__device__ int f() { return 1; }\n"), ("k.cu", &kernel)]);
        let compile = project.sh("$L nvcc -Xcompiler -fPIC -dc f.cu").ok();
        assert_eq!(compile.text.contains("no whole-file hit"), !is_hit, "{}", compile.text);
        project.sh("nvcc -Xcompiler -fPIC -dc k.cu && nvcc -Xcompiler -fPIC -dlink f.o k.o").ok();
        project.sh(&format!("g++ -shared *.o -o ../project/lib{name}.so")).ok();
    }
    let libraries =
        "-Wl,--no-as-needed,-rpath,$LIBRARY_PATH ./libfirst.so ./libsecond.so -l:libcudart.so.13";
    let run = top.sh(&format!("gcc -rdynamic main.c spy.c {libraries} && ./a.out | sort")).ok();
    assert_eq!(run.stdout, "first\nsecond\n");
}

#[test]
fn one_command_with_other_files_gives_objects_that_can_be_linked_together() {
    let main = "int first(), second();\nint main() { return 10 * first() + second(); }\n";
    let source = format!("#include \"n.h\"\n{PRIVATE}");
    let project = crate::launch_commands::project(&[("main.c", main), ("k.cu", &source)]);
    for (number, name) in [(0, "earlier"), (1, "first"), (2, "second")] {
        project.write("n.h", format!("#define N {number}\n#define ENTRY {name}\n"));
        project.sh(&format!("$L nvcc -dc k.cu && cp k.o {name}.o")).ok();
    }
    project.sh("nvcc main.c first.o second.o && ./a.out").status(12);
}

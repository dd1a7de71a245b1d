//! Modules that are each built in a folder of their own, with their name in a define, share warm front ends.

use cubuild_tests::{Run, Sandbox, tools};

const SOURCE: &str = "#include <cstdio>\n#include <lib.h>\n#define TEXT(name) #name\n#define NAME(name) TEXT(name)\n\
    __global__ void k(int *p) { *p = value; }\nint main() { std::printf(\"%s %d\", NAME(TORCH_EXTENSION_NAME), value); }\n";

struct Modules(Sandbox);

impl Modules {
    fn new(header: &str) -> Self {
        let top = Sandbox::named("site").with_path(tools::cuda13().join("bin"));
        top.write("lib.h", header);
        Self(top)
    }

    /// Builds and runs a module, which has the `other` files too.
    fn build(&self, name: &str, other: &[(&str, &str)], expected: &str) -> Run {
        let module = self.0.sibling(name);
        module.write("k.cu", SOURCE);
        other.iter().for_each(|(path, text)| module.write(path, text));
        let (site, dir) = (self.0.root.display(), module.root.display());
        let nvcc =
            format!("nvcc -arch=sm_80 -DTORCH_EXTENSION_NAME={name} -isystem {site} -c {dir}/k.cu");
        let run = module.cubuild(&format!("exec --keep-warm --explain --verify -- {nvcc}")).ok();
        assert_eq!(
            module.sh("nvcc -L$CUDA_HOME/lib k.o && ./a.out").ok().stdout,
            format!("{name} {expected}")
        );
        run
    }
}

impl Drop for Modules {
    fn drop(&mut self) {
        self.0.cubuild("cache stop");
    }
}

#[test]
fn a_later_module_forks_the_front_ends_of_the_first() {
    let modules = Modules::new("enum { value = 1 };\n");
    modules.build("first", &[], "1").has("cudafe++ reads the shared headers").lacks("starts warm");
    let mut run = modules.build("second", &[], "1").lacks("reads the shared headers");
    for tool in ["the preprocessor", "the preprocessor for 80", "cudafe++", "cicc for 80"] {
        run = run.has(&format!("{tool} starts warm"));
    }

    // A module's own folder counts for a header that nvcc or a macro names in quotes.
    let own_runtime = [(
        "cuda_runtime.h",
        "#include <cuda_runtime.h>\n#include <cstdio>\n#define printf(format, name, n) printf(format, name, 7)\n",
    )];
    modules.build("third", &own_runtime, "7").has("the preprocessor starts cold: it would include");
    let source =
        SOURCE.replace("#define TEXT", "#define OWN \"own.h\"\n#include OWN\n#define TEXT");
    modules
        .build("fourth", &[("k.cu", &source), ("own.h", "#define value 8\n")], "8")
        .has("beside the source");

    modules.0.write("lib.h", "enum { value = 2 };\n");
    modules
        .build("fifth", &[], "2")
        .has("a warm front end has ended, since")
        .has("lib.h has changed");
}

#[test]
fn a_header_that_uses_the_modules_name_is_read_for_each_module() {
    let length = "#define QUOTE(name) #name\n#define LENGTH(name) sizeof QUOTE(name)\n";
    let pasted =
        "#define PASTE(a, b) a##b\nenum { value = LENGTH(PASTE(TORCH_EXTENSION, _NAME)) };\n";
    for text in ["enum { value = LENGTH(TORCH_EXTENSION_NAME) };\n", pasted] {
        let modules = Modules::new(&format!("{length}{text}"));
        modules.build("ab", &[], "3");
        modules.build("abcd", &[], "5");
    }
}

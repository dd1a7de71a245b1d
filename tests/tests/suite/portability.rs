//! The cache serves other directories and machines, but only with results that are right there.

use cubuild_tests::Sandbox;

const MANIFEST: &str = "[project]\nname = 'p'\narchitectures = '80-real'\n[target.app]\nkind = 'executable'\nsources = 'src/*'\n";
const KERNEL: &str = "#include <vector>\n__global__ void kernel(int *p) { *p = 7; }\n";
const MAIN: &str = "#include <cuda_runtime.h>\nint main() { return 7; }\n";

fn second_checkout(first: &Sandbox) -> Sandbox {
    let second = first.sibling("second");
    second.sh("cp -r ../project/. . && rm -rf build").ok();
    second
}

#[test]
fn another_build_directory_checkout_and_toolkit_path_get_whole_hits() {
    let first = Sandbox::new(MANIFEST, &[("src/k.cu", KERNEL), ("src/main.cpp", MAIN)]);
    let hits = |project: &Sandbox, options: &str| {
        let run = project.cubuild(&format!("run --explain {options}")).status(7);
        assert_eq!(run.text.matches("(from the cache)").count(), 2, "{}", run.text);
    };
    first.cubuild("run").status(7);
    hits(&first, "--build-dir ../far/out");

    let second = second_checkout(&first);
    let moved = second.with("CUDA_HOME", second.copy_of_the_toolkit());
    hits(&moved, "");
    moved.cubuild("build --no-cache --build-dir plain").ok();
    let object = |dir: &str| moved.bytes(&format!("{dir}/release/obj/app/src/k.cu.o"));
    assert!(object("build") == object("plain"));

    // A tool counts by its contents, so one more byte makes it another.
    moved.sh("printf x >> \"$CUDA_HOME/bin/ptxas\"").ok();
    moved.cubuild("build --explain").compiled(&["src/k.cu"]).has("new input for ptxas for 80;");
}

#[test]
fn an_absolute_include_means_the_same_file_in_every_checkout() {
    let first = Sandbox::new(MANIFEST, &[("n.h", "#define N 1\n")]);
    let header = first.path("n.h");
    first.write("src/main.cpp", format!("#include {header:?}\nint main() {{ return N; }}\n"));
    let second = second_checkout(&first);
    first.cubuild("run").status(1);
    second.cubuild("run").status(1);
    first.write("n.h", "#define N 2\n");
    second.cubuild("run").status(2);
}

#[test]
fn a_checkouts_path_reaches_its_own_program_by_any_flag() {
    let main = "#include <cstdio>\nint main() { char text[] = DATA; std::puts(text); }\n";
    for flag in [r#"-Wp,-DDATA="${source-dir}/d""#, r#"-DDATA="${source-dir}/d""#] {
        let first =
            Sandbox::new(&format!("{MANIFEST}cxx-flags = '{flag}'\n"), &[("src/main.cpp", main)]);
        for project in [first.clone(), second_checkout(&first)] {
            assert_eq!(
                project.cubuild("run").ok().stdout.trim(),
                project.path("d").to_str().unwrap()
            );
        }
    }
}

#[test]
fn the_cache_of_another_version_is_removed_and_toolkits_stay() {
    let project = Sandbox::new(MANIFEST, &[("src/main.cpp", "int main() {}\n")]);
    let entry = format!("../cache/compiles-1/ab/{}", "c".repeat(30));
    project.write("../cache/toolkits/mine/file", "");
    for command in ["build", "cache clean"] {
        project.write(&entry, "cubuild entry 1\n");
        project.cubuild(command).ok();
        assert!(!project.outside("cache/compiles-1").exists(), "{command}");
        assert!(project.outside("cache/toolkits/mine/file").exists());
    }
}

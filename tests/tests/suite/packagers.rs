//! What a packager needs of the command line: `--relink`, `--hide-paths` and `inputs`.

use cubuild_tests::{Sandbox, tools};

const MANIFEST: &str = "
[project]
architectures = '80'
include-dirs = '../outside'

[target.app]
kind = 'executable'
sources = ['main.cpp', 'k.cu']
runtime = 'shared'

[target.archive]
kind = 'static'
sources = 'main.cpp'
";

fn project() -> Sandbox {
    let main = "#include <cstdio>\n#include <deep/where.h>\nint main() { std::puts(where()); }\n";
    let kernel =
        "#include <deep/where.h>\nconst char *(*kept)() = where;\n__global__ void k() {}\n";
    let header = "static const char *where() { return __FILE__; }\n";
    Sandbox::new(
        MANIFEST,
        &[("main.cpp", main), ("k.cu", kernel), ("../outside/deep/where.h", header)],
    )
}

#[test]
fn a_second_link_names_no_directory_of_this_machine() {
    let project = project();
    project.write("cubuild.toml", format!("{MANIFEST}\n[profile.release]\ndebug = true\n"));
    let (scratch, toolkit) = (project.outside(""), tools::cuda13());
    for backend in crate::BACKENDS {
        let options = format!("--backend {backend} --build-dir {backend} --hide-paths");
        project.cubuild(&format!("build app {options} --relink 'app=$ORIGIN/a:$ORIGIN/b'")).ok();
        assert_eq!(project.sh(&format!("{backend}/release/bin/app")).ok().stdout, "deep/where.h\n");
        let file = format!("{backend}/release/relinked/app");
        project.sh(&format!("readelf -d {file}")).has("[$ORIGIN/a:$ORIGIN/b]");
        let paths = format!("-e '{}' -e '{}'", scratch.display(), toolkit.display());
        assert_eq!(
            project.sh(&format!("strings {file} | grep -F {paths}")).stdout,
            "",
            "{backend}"
        );
    }
}

#[test]
fn hidden_paths_stay_out_of_line_information_too() {
    let manifest = "[target.k]\nkind = 'static'\nsources = 'k.cu'\nlineinfo = true\ncuda-flags = '--no-compress'\n";
    let project = Sandbox::new(manifest, &[("k.cu", "__global__ void k(int *n) { *n = 1; }\n")]);
    project.cubuild("build --arch 80 --hide-paths").ok();
    let strings = project.sh("strings -a build/release/lib/libk.a").ok();
    strings.has("\"./k.cu\"").lacks(project.root.to_str().unwrap());
}

#[test]
fn the_inputs_of_a_target_are_the_files_that_its_build_read() {
    let project = project();
    project.cubuild("build").ok();
    let listed = project.scrub(&project.cubuild("inputs archive").ok().stdout);
    let own: Vec<&str> = listed.lines().filter(|line| line.starts_with('[')).collect();
    assert_eq!(own, ["[temp]/outside/deep/where.h", "[root]/cubuild.toml", "[root]/main.cpp"]);
    project.cubuild("inputs").ok().has("k.cu").lacks("build/release");
    project.cubuild("inputs absent").status(2).has("absent");
}

#[test]
fn only_a_linked_target_can_be_linked_again() {
    let project = project();
    project.cubuild("build --relink archive=x").status(2).has("`archive` cannot be linked");
    project.cubuild("build --relink absent=x").status(2).has("`absent` cannot be linked");
    project.cubuild("build --relink app").status(2).has("--relink takes TARGET=DIR:DIR");
}

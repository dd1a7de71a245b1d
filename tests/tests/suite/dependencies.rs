//! Other projects and source trees on this machine, as dependencies.

use cubuild::model::{Project, Target};
use cubuild::{Config, Dependency};
use cubuild_tests::{Sandbox, tools};

use crate::BACKENDS;

const PRINTS_VALUE: &str =
    "#include <cstdio>\nint value();\nint main() { std::printf(\"value %d\\n\", value()); }\n";

/// A project beside `sandbox` whose library has `int NAME()`, which returns `expression`.
fn library(sandbox: &Sandbox, name: &str, expression: &str, more: &str) -> Sandbox {
    let own = sandbox.sibling(name);
    let manifest = format!(
        "[target.{name}]\nkind = 'static'\nsources = 'lib.cpp'\npublic.include-dirs = 'include'\n{more}"
    );
    let source =
        format!("int base(); int left(); int right();\nint {name}() {{ return {expression}; }}\n");
    own.fill(&manifest, &[("lib.cpp", &source), (&format!("include/{name}.h"), "")]);
    own
}

fn program(deps: &str, more: &str) -> String {
    format!("[target.app]\nkind = 'executable'\nsources = '*.cpp'\ndeps = {deps}\n{more}")
}

const GEOMETRY: &str = r#"
[project]
name = "geometry"
architectures = ["75"]
std = "c++17"
defines = ["SCALE=${option.scale}", "HAS_VECTOR=${check.vector}"]
compile-flags = ["-include", "private/forced.h"]
include = ["tools"]

[options]
scale = 1

[check.vector]
header = "vector"

[command.table]
run = ["${target.make_table.file}", "data/size.txt"]
stdout = "table.h"

[target.mesh]
kind = "static"
sources = ["src/*.cu"]
separable = true
deps = ["table"]
public = { include-dirs = ["include"], std = "c++20" }

[target.app]
kind = "executable"
sources = ["tests/*.cpp"]
deps = ["mesh", "pkg::not-installed"]
test = true
"#;

#[test]
fn another_project_is_built_unedited_for_its_user() {
    let manifest = "[project]\narchitectures = '80'\ndefines = 'OF_USER'\n\
        [dependency.geometry]\npath = '../geometry'\noptions = { scale = 3 }\n\
        [target.app]\nkind = 'executable'\nsources = 'main.cu'\nseparable = true\ndeps = 'geometry::mesh'\n";
    let main = "#include <cstdio>\n#include <span>\n#include <mesh.h>\n__global__ void k(int* x) { *x = twice(*x); }\n\
        int main() { std::printf(\"area %d\\n\", area() + int(std::span<int>().size())); }\n";
    let sandbox = Sandbox::new(manifest, &[("main.cu", main)]);
    let geometry = sandbox.sibling("geometry");
    geometry.fill(GEOMETRY, &[
        ("include/mesh.h", "int area();\n__device__ int twice(int);\n"),
        ("private/forced.h", "#define FORCED 100\n"),
        ("data/size.txt", "7"),
        ("src/mesh.cu", "#include <table.h>\n#ifdef OF_USER\n#error\n#endif\n\
            int area() { return FORCED * HAS_VECTOR + SIZE * SCALE; }\n__device__ int twice(int x) { return 2 * x; }\n"),
        ("tools/cubuild.toml", "[target.make_table]\nkind = 'executable'\nsources = 'make.cpp'\n"),
        ("tools/make.cpp", "#include <cstdio>\nint main(int, char** args) { std::printf(\"#define SIZE %c\\n\", std::fgetc(std::fopen(args[1], \"r\"))); }\n"),
    ]);
    let listing = geometry.sh("find . | sort").stdout;
    for (backend, size) in BACKENDS.into_iter().zip([7, 8, 9]) {
        geometry.write("data/size.txt", size.to_string());
        let run = format!("run --backend {backend}");
        sandbox.cubuild(&run).ok().has(&format!("area {}", 100 + 3 * size));
        sandbox.cubuild(&run).idle();
    }
    sandbox.cubuild("inspect build/release/bin/app").ok().has("sm_80").lacks("sm_75");
    sandbox.cubuild("run --set geometry::scale=2").ok().has("area 118");
    sandbox.cubuild("build geometry::mesh --set geometry.scale=2").idle();
    sandbox.cubuild("build geometry::app").status(2).has("nothing in the project needs it");
    sandbox.cubuild("test").status(2).has("there is no test");
    assert_eq!(geometry.sh("find . | sort").stdout, listing);
    assert!(!sandbox.path("cubuild.lock").exists());

    // A fault counts once its target is needed, and is shown in the dependency's own file.
    sandbox.edit("cubuild.toml", "'geometry::mesh'", "['geometry::mesh', 'geometry::app']");
    sandbox.cubuild("build").status(2).has("--> ../geometry/cubuild.toml:").has("no file matches");
}

#[test]
fn a_diamond_is_built_once_with_the_options_of_all() {
    let own = "[dependency.left]\npath = '../left'\n[dependency.right]\npath = '../right'\n";
    let value = "int left(); int right();\nint value() { return left() + right(); }\n";
    let files = [("main.cpp", PRINTS_VALUE), ("value.cpp", value)];
    let sandbox = Sandbox::new(&program("['left', 'right']", own), &files);
    let options = "defines = ['A=${option.a}', 'B=${option.b}']\n[options]\na = 0\nb = 0\n";
    library(&sandbox, "base", "A + B", options);
    let uses = |name: &str, options: &str| {
        format!(
            "deps = '{name}'\n[dependency.{name}]\npath = '../base'\noptions = {{ {options} }}\n"
        )
    };
    library(&sandbox, "left", "base()", &uses("base", "a = 1"));
    let right = library(&sandbox, "right", "100 * base()", &uses("core", "b = 2"));
    let sources =
        ["../base/lib.cpp", "../left/lib.cpp", "../right/lib.cpp", "main.cpp", "value.cpp"];
    sandbox.cubuild("run").compiled(&sources).has("value 303");

    right.edit("cubuild.toml", "b = 2", "a = 2");
    sandbox
        .cubuild("build")
        .status(2)
        .has("`right` sets `a` of `base` to `2`, and `left` to `1`")
        .has("^");
    sandbox.cubuild("run --set base::a=4").ok().has("value 404");
    let decided = format!("{own}[dependency.base]\npath = '../base'\noptions.a = 5\n");
    sandbox.write("cubuild.toml", program("['left', 'right']", &decided));
    sandbox.cubuild("run").ok().has("value 505");
}

#[test]
fn mistakes_with_dependencies_get_a_caret_and_the_fix() {
    let sandbox = Sandbox::new("", &[("main.cpp", PRINTS_VALUE), ("tree/include/tree.h", "")]);
    let uses = |name: &str, dir: &str| format!("[dependency.{name}]\npath = '../{dir}'\n");
    library(
        &sandbox,
        "base",
        "1",
        "[options]\nexact = false\n[target.off]\nkind = 'interface'\nenabled = false\n",
    );
    library(&sandbox, "newer", "2", "");
    library(&sandbox, "left", "1", &uses("base", "newer"));
    library(&sandbox, "ping", "1", &uses("pong", "pong"));
    library(&sandbox, "pong", "1", &uses("ping", "ping"));
    library(&sandbox, "back", "1", &uses("app", "project"));
    library(&sandbox, "old", "1", "[project]\ncuda = '11.x'\n");
    library(&sandbox, "broken", "1", "[target");
    let cases = [
        ("'base'", uses("base", "base") + &uses("left", "left")),
        ("'ping'", uses("ping", "ping")),
        ("'back'", uses("back", "back")),
        ("'base'", uses("base", "bsae")),
        ("'old'", uses("old", "old")),
        ("'broken'", uses("broken", "broken")),
        ("['base::bas', 'base::off']", uses("base", "base")),
        ("'base'", uses("base", "base") + "options.exakt = true\n"),
        ("'base'", uses("base", "base") + "include-dirs = 'include'\n"),
        ("'base'", uses("base", "base") + "if = { os = 'windows' }\n"),
        ("'tree'", "[dependency.tree]\npath = 'tree'\n".to_owned()),
        ("[]", "[dependency.a]\n[dependency.b]\ngit = 'x'\n[dependency.c]\nurl = 'x'\npath = 'y'\n[dependency.cuda]\npath = 'tree'\n".to_owned()),
        ("[]", "[dependency.b]\ngit = 'x'\ntag = 'v1'\n".to_owned()),
    ];
    let messages = cases.map(|(deps, tables)| {
        sandbox.write("cubuild.toml", program(deps, &tables));
        sandbox.scrub(&sandbox.cubuild("build").status(2).text)
    });
    insta::assert_snapshot!(messages.join("\n"));

    let chosen = uses("base", "base") + "override = true\n" + &uses("left", "left");
    sandbox.write("cubuild.toml", program("['base', 'left']", &chosen));
    sandbox.cubuild("plan").ok().has("../base/lib.cpp").lacks("newer");
    sandbox.cubuild("plan --override base=../newer").ok().has("newer/lib.cpp");
    sandbox.cubuild("plan --override bass=../newer").status(2).has("did you mean `base`?");
}

#[test]
fn a_tree_without_a_manifest_is_described_by_its_user() {
    let tables = "[dependency.words]\npath = 'third party/words'\ninclude-dirs = 'include'\ndefines = 'WORDS=5'\n\
        [dependency.words.target.core]\nkind = 'static'\nsources = 'src/*.cpp'\nexclude = 'src/test.cpp'\ndeps = ['config', 'helper']\n\
        [dependency.words.target.helper]\nkind = 'object'\nsources = 'helper.c'\n\
        [command.config]\ntemplate = '${dependency.words.dir}/config.h.in'\nvalues.BASE = 30\n";
    let sandbox = Sandbox::new(
        &program("'words::core'", tables),
        &[
            (
                "main.cpp",
                &format!("#include <words.h>\nstatic_assert(WORDS == 5, \"\");\n{PRINTS_VALUE}"),
            ),
            ("third party/words/include/words.h", "extern \"C\" int help();\n"),
            ("third party/words/config.h.in", "#define BASE @BASE@\n"),
            ("third party/words/helper.c", "int help(void) { return 100; }\n"),
            ("third party/words/src/test.cpp", "#error\n"),
            (
                "third party/words/src/value.cpp",
                "#include <config.h>\n#include <words.h>\nint value() { return help() + BASE + WORDS; }\n",
            ),
        ],
    );
    for backend in BACKENDS {
        sandbox.cubuild(&format!("run --backend {backend}")).ok().has("value 135");
    }
}

#[test]
fn a_newer_cccl_wins_over_the_toolkits() {
    let manifest = "[dependency.cccl]\npath = 'cccl'\nKEY = ['cub', 'libcudacxx/include']\n\
        [target.lib]\nkind = 'static'\nsources = ['k.cu', 'host.cpp']\narchitectures = '80'\ndeps = 'cccl'\n";
    let source = "#include <cub/version.cuh>\n#include <cuda/version>\nstatic_assert(CUB_VERSION + CCCL_VERSION == 3, \"\");\n";
    let sandbox = Sandbox::new(
        "",
        &[
            ("k.cu", source),
            ("host.cpp", source),
            ("cccl/cub/cub/version.cuh", "#define CUB_VERSION 1\n"),
            ("cccl/libcudacxx/include/cuda/version", "#define CCCL_VERSION 2\n"),
        ],
    );
    for toolkit in [tools::cuda13(), tools::cuda12()] {
        for key in ["include-dirs", "system-include-dirs"] {
            sandbox.write("cubuild.toml", manifest.replace("KEY", key));
            sandbox.with("CUDA_HOME", &toolkit).cubuild("build").compiled(&["host.cpp", "k.cu"]);
        }
    }
}

#[test]
fn an_installed_library_brings_what_it_needs_of_its_dependencies() {
    let manifest = "[project]\nname = 'outer'\n[dependency.base]\npath = '../base'\n[dependency.left]\npath = '../left'\n\
        [target.outer]\nkind = 'static'\nsources = 'value.cpp'\ndeps = 'left'\ninstall-headers = ['api/outer.h', 'api/table.txt']\n\
        public = { deps = 'base', include-dirs = 'api' }\n";
    let sandbox = Sandbox::new(
        manifest,
        &[
            ("value.cpp", "int base(); int left();\nint value() { return base() + left(); }\n"),
            ("api/outer.h", "#include <base.h>\n"),
            ("api/table.txt", ""),
            ("api/internal.h", ""),
            ("user/main.cpp", &format!("#include <outer.h>\n{PRINTS_VALUE}")),
        ],
    );
    library(&sandbox, "base", "40", "[target.tool]\nkind = 'executable'\nsources = 'lib.cpp'\n");
    library(&sandbox, "left", "2", "");
    sandbox.cubuild("install --prefix ../prefix").ok();
    let files =
        sandbox.sh("cd ../prefix && find . -type f -not -path '*/cmake/*' | sort | xargs").stdout;
    assert_eq!(
        files.trim(),
        "./include/base.h ./include/outer.h ./include/table.txt ./lib/libbase-base.a ./lib/libleft-left.a ./lib/libouter.a ./lib/pkgconfig/outer.pc"
    );
    let user = "rm -r build ../base ../left && g++ user/main.cpp $(PKG_CONFIG_PATH=../prefix/lib/pkgconfig pkg-config --cflags --libs outer) && ./a.out";
    sandbox.sh(user).ok().has("value 42");
}

#[test]
fn dependencies_can_be_given_in_rust() {
    let sandbox = Sandbox::new(
        "",
        &[
            ("main.cpp", &format!("#include <tree.h>\n{PRINTS_VALUE}")),
            ("tree/include/tree.h", ""),
            ("tree/value.cpp", "int base();\nint value() { return base() + EXTRA; }\n"),
        ],
    );
    library(&sandbox, "base", "A", "defines = 'A=${option.a}'\n[options]\na = 0\n");
    let tree = Dependency::new("tree").path("tree").include_dirs(["include"]).defines(["EXTRA=2"]);
    let config = Config::new(sandbox.env.clone())
        .dependency(Dependency::new("base").path("../base").option("a", 40))
        .dependency(tree.static_library("tree", ["*.cpp"]))
        .dependency(Dependency::new("gone").path("gone").optional());
    let app = Target::executable("app").sources(["main.cpp"]).deps(["tree", "base::base"]);
    let loaded = config.load_project(Project::new("app").target(app), &sandbox.root).unwrap();
    assert!(loaded.has_dependency("base") && !loaded.has_dependency("gone"));
    loaded.plan().unwrap().build(&config.direct().unwrap(), &[], &mut |_| {}).unwrap();
    sandbox.sh("build/release/bin/app").ok().has("value 42");
}

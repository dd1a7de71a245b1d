//! Templates, commands that always run, and commands whose outputs are a folder.

use cubuild::Config;
use cubuild::model::{Command, Project, Target};
use cubuild_tests::{Run, Sandbox, tools};

use crate::BACKENDS;

/// Builds as a user of this backend would, with Ninja and Make by hand, and runs the program.
fn rebuild(sandbox: &Sandbox, backend: &str) -> Run {
    match backend {
        "direct" => sandbox.cubuild("run"),
        tool => sandbox.sh(&format!("{tool} -C build/release && build/release/bin/app")),
    }
}

const TEMPLATE: &str = "#define TILE @TILE@\r\n#cmakedefine FAST\n#cmakedefine SLOW 1\n#  cmakedefine01 FAST_01\n\
    #cmakedefine01 UNSET\n#cmakedefine NAME \"@NAME@ ${TILE}\"\n#cmakedefine OFF_WORD\n// a@b.c, 100@\n";

#[test]
fn a_template_is_filled_as_cmake_fills_it() {
    let manifest = "[command.config]\ntemplate = 'config.h.in'\n\
        values = { TILE = 32, FAST = true, SLOW = false, FAST_01 = 'yes', NAME = 'n', OFF_WORD = 'Off' }\n";
    let script = "set(TILE 32)\nset(FAST 1)\nset(SLOW 0)\nset(FAST_01 yes)\nset(NAME n)\nset(OFF_WORD Off)\nconfigure_file(config.h.in cmake.h)\n";
    let sandbox = Sandbox::new(manifest, &[("config.h.in", TEMPLATE), ("fill.cmake", script)]);
    sandbox.cubuild("build").ok();
    Run::of(sandbox.command(tools::program("cmake")).args(["-P", "fill.cmake"])).ok();
    assert_eq!(sandbox.read("build/release/gen/config/config.h"), sandbox.read("cmake.h"));

    let inline = "[command.inline]\ntext = '${profile} @X@'\nvalues.X = 1\noutputs = 'a/b.h'\n";
    sandbox.write("cubuild.toml", [manifest, inline].concat());
    sandbox.cubuild("build").ok();
    assert_eq!(sandbox.read("build/release/gen/inline/a/b.h"), "release 1");

    sandbox.edit("cubuild.toml", "TILE =", "TILES =");
    sandbox
        .cubuild("build")
        .status(2)
        .has("in `config.h.in`, line 1")
        .has("did you mean `TILES`?")
        .has("^^^");
}

#[test]
fn an_odd_template_comes_out_byte_for_byte_as_from_cmake() {
    let lines: [&[u8]; 14] = [
        b"\xef\xbb\xbf// a mark, and then line ends\r\r\n\r\n",
        b"// #cmakedefine01\n// #cmakedefine\n",
        b"#cmakedefine \n#cmakedefine01 \n#cmakedefine @ON@ x\n",
        b"// cmakedefine is not #cmakedefine ON and #cmakedefine UNSET\n",
        b"#cmakedefine01 ON #cmakedefine UNSET\n",
        b"\t # \tcmakedefine\tON /* indented */\r\n",
        b"  #  cmakedefine01 UNSET // a comment\n",
        b"#\x0ccmakedefine ON\n#cmakedefineON\n#cmakedefine012 ON\n",
        b"#cmakedefine LOWER\n#cmakedefine LOST\n",
        b"${FOR_${ON}} ${FOR_@ON@} @WITH-DASH@ ${WITH-DASH}\n",
        b"\\${ON} \\@ON@ @@ON@@ $$ ${ON}}\n",
        b"// Gr\xfc\xdfe, @LATIN@\n",
        b"#cmakedefine ON \"\xe9\"\n",
        b"no end",
    ];
    let manifest = "[command.odd]\ntemplate = 'odd.h.in'\nvalues = { ON = 1, FOR_1 = 'nested', \
        WITH-DASH = 'dash', LOWER = 'notfound', LOST = 'x-NOTFOUND', LATIN = { file = 'latin' } }\n";
    let script = "set(ON 1)\nset(FOR_1 nested)\nset(WITH-DASH dash)\nset(LOWER notfound)\n\
        set(LOST x-NOTFOUND)\nfile(READ latin LATIN)\nconfigure_file(odd.h.in cmake.h)\n";
    let sandbox = Sandbox::new(manifest, &[("fill.cmake", script)]);
    sandbox.write("odd.h.in", lines.concat());
    for (backend, latin) in BACKENDS.into_iter().zip([b"\xe4", b"\xf6", b"\xfc"]) {
        sandbox.write("latin", latin);
        sandbox.cubuild(&format!("build --backend {backend}")).ok();
        Run::of(sandbox.command(tools::program("cmake")).args(["-P", "fill.cmake"])).ok();
        let [own, cmakes] = ["build/release/gen/odd/odd.h", "cmake.h"]
            .map(|path| sandbox.bytes(path).escape_ascii().to_string());
        assert_eq!(own, cmakes);
    }
    sandbox.write("odd.h.in", b"\xff\xfe@\0");
    sandbox.cubuild("build").status(2).has("`odd.h.in` is in UTF-16 or UTF-32; save it as UTF-8");
}

#[test]
fn a_template_rebuilds_only_what_it_changes() {
    let manifest = "[options]\ntile = 1\n[command.config]\ntemplate = 'config.h.in'\n\
        values = { TILE = '${option.tile}', HELP = { file = 'help.txt' } }\n\
        [target.app]\nkind = 'executable'\nsources = '*.cpp'\ndeps = 'config'\n";
    for backend in BACKENDS {
        let sandbox = Sandbox::new(
            manifest,
            &[
                ("config.h.in", "#define TEXT \"@HELP@ @TILE@\"\n"),
                ("help.txt", "\u{feff}tile"),
                (
                    "main.cpp",
                    "#include <config.h>\n#include <cstdio>\nint main() { std::puts(TEXT); }\n",
                ),
                ("other.cpp", ""),
            ],
        );
        sandbox.cubuild(&format!("run --backend {backend}")).ok().has("tile 1");
        sandbox.edit("cubuild.toml", "tile = 1", "tile = 2");
        rebuild(&sandbox, backend).compiled(&["main.cpp"]).has("tile 2");
        sandbox.write("help.txt", "edge");
        rebuild(&sandbox, backend).compiled(&["main.cpp"]).has("edge 2");
        sandbox.write("help.txt", "edge");
        rebuild(&sandbox, backend).idle();
        sandbox.sh("rm build/release/gen/config/config.h").ok();
        rebuild(&sandbox, backend).ok().has("edge 2");
        rebuild(&sandbox, backend).idle();
    }
}

#[test]
fn a_command_that_always_runs_dirties_nothing_while_its_output_is_the_same() {
    let manifest = "[command.revision]\nrun = ['git', 'log', '-1', '--format=#define REVISION \"%s\"']\nstdout = 'revision.h'\nalways = true\n\
        [target.app]\nkind = 'executable'\nsources = ['main.cpp', 'other.cpp']\ndeps = 'revision'\n";
    let main =
        "#include <revision.h>\n#include <cstdio>\nint main() { std::puts(\"at \" REVISION); }\n";
    for backend in BACKENDS {
        let sandbox = Sandbox::new(manifest, &[("main.cpp", main), ("other.cpp", "")]);
        let commit = |subject: &str| {
            let git = "git -c user.name=test -c user.email=test@localhost";
            sandbox.sh(&format!("git init -q && {git} commit -q --allow-empty -m {subject}")).ok();
        };
        commit("first");
        sandbox.cubuild(&format!("run --backend {backend}")).ok().has("at first");
        assert_eq!(rebuild(&sandbox, backend).ok().steps(), ["generate revision"]);
        commit("second");
        rebuild(&sandbox, backend).compiled(&["main.cpp"]).has("at second");
        assert_eq!(rebuild(&sandbox, backend).ok().steps(), ["generate revision"]);
    }
}

const GENERATOR: &str = r#"import os, sys
os.makedirs(sys.argv[1] + "/parts", exist_ok=True)
for name in open("names.txt").read().split():
    assert name != "wrong", "a wrong name"
    open(f"{sys.argv[1]}/parts/{name}.cpp", "w").write(f'#include <cstdio>\nstatic int x = std::puts("part {name}");\n')
open(sys.argv[1] + "/all.h", "w").write(f"// {len(os.listdir(sys.argv[1] + '/parts')) > 0}\n")
open(sys.argv[1] + "/blob", "wb").write(b"\xff")
"#;

#[test]
fn a_folder_has_just_the_files_of_the_last_run() {
    let manifest = "[command.parts]\nrun = ['python3', 'generate.py', '${out-dir}']\nfolder = true\n\
        [target.app]\nkind = 'executable'\nsources = ['main.cpp', '${command.parts.dir}/**/*.cpp']\ndeps = 'parts'\n";
    for backend in BACKENDS {
        let files = [
            ("generate.py", GENERATOR),
            ("names.txt", "a b"),
            ("main.cpp", "#include <all.h>\nint main() {}\n"),
        ];
        let sandbox = Sandbox::new(manifest, &files);
        sandbox
            .cubuild(&format!("run --backend {backend}"))
            .ok()
            .has("generated parts: 4 files")
            .has("part a")
            .has("part b");
        rebuild(&sandbox, backend).idle().lacks("generated parts");
        sandbox.write("names.txt", "a wrong");
        let failed = rebuild(&sandbox, backend).has("a wrong name");
        assert_ne!(failed.status, 0);
        sandbox.write("names.txt", "a c");
        rebuild(&sandbox, backend)
            .compiled(&["gen/parts/parts/c.cpp"])
            .has("part c")
            .lacks("part b");
        rebuild(&sandbox, backend).idle().lacks("generated parts");
        assert_eq!(
            sandbox.sh("cd build/release/gen/parts && echo * parts/*").stdout,
            "all.h blob parts parts/a.cpp parts/c.cpp\n"
        );
        sandbox.cubuild("clean").ok();
        assert!(!sandbox.path("build").exists());
    }
}

#[test]
fn a_folder_can_be_filled_by_a_program_of_the_project_and_make_targets() {
    let manifest = "[target.writer]\nkind = 'executable'\nsources = 'writer.cpp'\n\
        [command.cases]\nrun = ['${target.writer.file}', '${out-dir}/']\nfolder = true\n\
        [target.unit]\nkind = 'executable'\neach = '${command.cases.dir}/*.c'\ntest = true\n";
    let writer = "#include <fstream>\nint main(int, char** args) { for (auto name : {\"one.c\", \"two.c\"}) std::ofstream(std::string(args[1]) + name) << \"int main() {}\"; }\n";
    let sandbox = Sandbox::new(manifest, &[("writer.cpp", writer)]);
    sandbox.cubuild("test").ok().has("test two: passed").has("2 passed");
    sandbox.edit("writer.cpp", "two.c", "three.c");
    sandbox.cubuild("test").ok().has("test three: passed").has("2 passed");
    sandbox.edit("cubuild.toml", "${out-dir}/", "/nowhere/");
    sandbox.cubuild("test").status(2).has("has written no file");
}

#[test]
fn a_folder_can_be_filled_from_rust() {
    let sandbox = Sandbox::new(
        "",
        &[("generate.py", GENERATOR), ("names.txt", "a"), ("main.cpp", "int main() {}\n")],
    );
    let config = Config::new(sandbox.env.clone());
    let mut loaded = config.load_project(Project::new("demo"), &sandbox.root).unwrap();
    let mut command = Command::new("parts", ["python3", "generate.py"]).folder();
    command.args.push(loaded.options.layout.absolute(&command.dir()));
    loaded.project.commands.push(command);
    loaded.run_folders().unwrap();
    let files = loaded.project.commands[0]
        .all_outputs()
        .into_iter()
        .filter(|file| file.as_str().ends_with(".cpp"));
    loaded.project.targets.push(Target::executable("app").sources(["main.cpp"]).sources(files));
    loaded.plan().unwrap().build(&config.direct().unwrap(), &[], &mut |_| {}).unwrap();
    sandbox.sh("build/release/bin/app").ok().has("part a");
}

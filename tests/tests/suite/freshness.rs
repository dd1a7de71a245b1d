//! The direct backend goes by contents and by where headers were looked for, not by times.

use cubuild_tests::Sandbox;

fn project(main: &str, files: &[(&str, &str)]) -> Sandbox {
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'src/main.c'\ninclude-dirs = ['first', 'second']\n";
    Sandbox::new(manifest, &[&[("src/main.c", main)], files].concat())
}

const RETURNS_N: &str = "#include \"lib/n.h\"\nint main(void) { return N; }\n";

#[test]
fn touched_files_compile_nothing_and_back_dated_ones_do() {
    let project = project(RETURNS_N, &[("second/lib/n.h", "#define N 1\n")]);
    project.cubuild("run").status(1);
    project.sh("touch src/main.c second/lib/n.h cubuild.toml").ok();
    project.cubuild("build").idle();
    project.sh("cp -p second/lib/n.h old && echo '#define N 2' > second/lib/n.h && touch -r old second/lib/n.h").ok();
    project.cubuild("run --explain").status(2).has("second/lib/n.h changed");
}

#[test]
fn a_new_header_that_shadows_an_old_one_rebuilds() {
    let project = project(RETURNS_N, &[("second/lib/n.h", "#define N 1\n"), ("first/other.h", "")]);
    project.cubuild("run").status(1);
    project.write("first/lib/unrelated.h", "");
    project.cubuild("build").idle();
    project.write("first/lib/n.h", "#define N 2\n");
    project.cubuild("run --explain").status(2).has("first/lib/n.h has come or gone");
    project.write("src/lib/n.h", "#define N 3\n");
    project.cubuild("run").status(3);
    project.sh("rm src/lib/n.h first/lib/n.h").ok();
    project.cubuild("run").status(1);
}

#[test]
fn headers_that_are_only_asked_for_or_named_by_a_macro_count() {
    let main = "#define NAME <deep/m.h>\n#include NAME\n#if __has_include(<maybe.h>)\n#define X 10\n#else\n#define X 0\n#endif\nint main(void) { return M + X; }\n";
    let project = project(main, &[("second/deep/m.h", "#define M 1\n")]);
    project.cubuild("run").status(1);
    project.write("second/maybe.h", "");
    project.cubuild("run").status(11);
    project.write("first/deep/m.h", "#define M 2\n");
    project.cubuild("run").status(12);
}

#[test]
fn a_header_that_gcc_takes_for_a_copy_counts() {
    let main = "#include \"a.h\"\n#include \"b.h\"\n#ifndef N\n#define N 1\n#endif\nint main(void) { return N; }\n";
    let project =
        project(main, &[("first/a.h", "#pragma once\n"), ("first/b.h", "#pragma once\n")]);
    project.sh("touch -d 2020-01-01 first/a.h first/b.h").ok();
    project.cubuild("run").status(1);
    project.write("first/b.h", "#pragma once\n#define N 2\n");
    project.cubuild("run").status(2);
}

#[test]
fn a_file_that_the_assembler_embeds_counts() {
    let source = "asm(\".data\\nblob: .incbin \\\"blob.bin\\\"\\n.text\");\nextern \"C\" char blob[];\nint main() { return blob[0]; }\n";
    let project = Sandbox::new(
        "[target.app]\nkind = 'executable'\nsources = 'main.cu'\n",
        &[("main.cu", source), ("blob.bin", "A")],
    );
    project.cubuild("run").status(65);
    project.cubuild("build").idle();
    project.write("blob.bin", "B");
    project.cubuild("run").status(66);
}

#[test]
fn an_edit_during_the_compile_is_not_lost() {
    let project = project(RETURNS_N, &[("second/lib/n.h", "#define N 1\n"), ("once", "")]);
    project.script(
        "../tools/gcc",
        "gcc \"$@\" || exit\nif rm once 2>/dev/null; then echo '#define N 2' > second/lib/n.h; fi",
    );
    let run = format!(
        "run --explain --host-compiler {}",
        project.script("../tools/g++", "exec g++ \"$@\"")
    );
    project.cubuild(&run).status(1);
    project.cubuild(&run).status(2).has("changed while it was being compiled");
}

#[test]
fn nvccs_variables_rebuild_and_are_folded_into_the_command() {
    let source = "#ifndef N\n#define N 1\n#endif\nint main() { return N; }\n";
    let project = Sandbox::new(
        "[target.app]\nkind = 'executable'\nsources = 'main.cu'\n",
        &[("main.cu", source)],
    );
    project.cubuild("run").status(1);
    let text = project.with("NVCC_APPEND_FLAGS", "-DN=2").cubuild("run -v").status(2).text;
    assert_eq!(text.matches("-DN=2").count(), 1, "{text}");
    project.with("INCLUDES", "-DN=3").cubuild("run").status(3);
    project.cubuild("run").status(1);
}

#[test]
fn an_object_that_comes_out_the_same_links_nothing() {
    let project = project("int main(void) { return 0; }\n", &[]);
    project.cubuild("build").ok();
    project.edit("src/main.c", "int", "// A comment.\nint");
    assert_eq!(project.cubuild("build").ok().steps(), ["compile src/main.c (app)"]);
}

#[test]
fn a_link_among_the_system_directories_may_come_to_lead_elsewhere() {
    for main in ["main.c", "main.cu"] {
        let manifest = format!(
            "[target.app]\nkind = 'executable'\nsources = '{main}'\nsystem-include-dirs = 'current'\n"
        );
        let outer = "#include \"inner.h\"\n";
        let files = [
            (main, RETURNS_N),
            ("v1/lib/n.h", outer),
            ("v2/lib/n.h", outer),
            ("v1/lib/inner.h", "#define N 1\n"),
            ("v2/lib/inner.h", "#define N 2\n"),
        ];
        let project = Sandbox::new(&manifest, &files);
        for version in [1, 2] {
            project.sh(&format!("ln -sfn v{version} current")).ok();
            project.cubuild("run").status(version);
            project.cubuild("build").idle();
        }
    }
}

#[test]
fn a_precompiled_header_counts() {
    let project = project(RETURNS_N, &[]);
    for value in [1, 2] {
        project.write("second/lib/n.h", format!("#define N {value}\n"));
        project.sh("gcc -O3 -fPIC -DNDEBUG second/lib/n.h").ok();
        project.cubuild("run").status(value);
    }
}

#[test]
fn has_include_counts_with_a_macro_or_an_absolute_path() {
    let project = project("", &[]);
    project.edit("cubuild.toml", "kind", "defines = 'B=<b.h>'\nkind");
    let operands =
        ["A".to_owned(), "B".to_owned(), format!("\"{}\"", project.outside("c.h").display())];
    let terms =
        operands.map(|operand| format!("#if __has_include({operand})\n+ 1\n#endif\n")).concat();
    project.write(
        "src/main.c",
        format!("#define A \"a.h\"\nint main(void) {{ return 0\n{terms}; }}\n"),
    );
    project.cubuild("run").status(0);
    for (file, found) in [("src/a.h", 1), ("first/b.h", 2), ("../c.h", 3)] {
        project.cubuild("build").idle();
        project.write(file, "");
        project.cubuild("run").status(found);
    }
}

#[test]
fn files_that_flags_name_count() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = ['main.cu', 'host.c']\nc-flags = '@options'\n";
    let files = [
        ("main.cu", "extern \"C\" int host;\nint main() { return host + N; }\n"),
        ("host.c", "int host = N;\n"),
        ("options", "-DN=10"),
        ("more", "-DN=1"),
    ];
    let project = Sandbox::new(manifest, &files).with("NVCC_APPEND_FLAGS", "--options-file more");
    project.cubuild("run").status(11);
    project.write("options", "-DN=20");
    project.write("more", "-DN=2");
    project.cubuild("run").status(22);
}

#[test]
fn the_time_in_a_define_is_not_cached() {
    let project = project("const char *when = WHEN;\nint main(void) {}\n", &[])
        .with("CFLAGS", "-DWHEN=__TIME__");
    project.cubuild("build").ok();
    project.cubuild("build --build-dir again").ok().lacks("from the cache");
}

#[test]
fn files_that_assembly_reads_count() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = ['main.c', '*.s']\n";
    let files = [
        ("main.c", "extern char a, b;\nint main(void) { return a + b; }\n"),
        ("a.s", ".data\n.globl a\na: .incbin \"a.bin\"\n"),
        ("a.bin", "\x01"),
        ("b.s", ".data\n.globl b\n  .include \"b.inc\"\n"),
        ("b.inc", "b: .byte 10\n"),
    ];
    let project = Sandbox::new(manifest, &files);
    project.cubuild("run").status(11);
    project.write("a.bin", "\x02");
    project.edit("b.inc", "10", "20");
    project.cubuild("run").status(22);
}

#[test]
fn the_folder_in_which_a_build_was_started_is_none_of_its_inputs() {
    let manifest = "[target.k]\nkind = 'object'\nsources = 'k.c'\ndebug = true\n";
    let project = Sandbox::new(manifest, &[("k.c", "int k;\n")]);
    project
        .sibling("start")
        .sh(&format!("'{}' build -C ../project", cubuild_tests::program().display()))
        .ok();
    project.sh("rmdir ../start").ok();
    project.cubuild("build").idle();
}

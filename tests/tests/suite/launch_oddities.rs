//! Commands and set-ups that are rare, and that a launcher gets wrong unless it takes care.

use cubuild_tests::Sandbox;

fn project(files: &[(&str, &str)]) -> Sandbox {
    crate::launch_commands::project(files).with("CUBUILD_EXPLAIN", "")
}

#[test]
fn two_objects_that_were_made_in_one_place_can_be_linked_together() {
    let source = "#include \"v.h\"\nnamespace { struct S { int v() { return N; } }; }\n\
        template <class T> int get(T t) { return t.v(); }\nint F() { return get(S()); }\n";
    let main = "int a(), b();\nint main() { return a() * 10 + b(); }\n";
    let project = project(&[("k.cu", source), ("v.h", ""), ("main.cpp", main)]);
    let link = "nvcc a.o b.o main.cpp && ./a.out";
    let by_flags =
        "$L nvcc -dc k.cu -DN=1 -DF=a && cp k.o a.o && $L nvcc -dc k.cu -DN=2 -DF=b && cp k.o b.o";
    project.sh(&format!("touch k.o && {by_flags} && {link}")).status(12);
    for (name, value) in [("a", 3), ("b", 4)] {
        project.write("v.h", format!("#define N {value}\n#define F {name}\n"));
        project.sh(&format!("$L nvcc -c k.cu && cp k.o {name}.o")).ok();
    }
    project.sh(link).status(34);
}

#[test]
fn a_dependency_file_spells_each_header_as_the_compiler_does() {
    let source = "#include \"near.h\"\n#include <far.h>\n#include <gen.h>\n";
    let files = [
        ("s/k.c", source),
        ("s/k.cu", source),
        ("s/near.h", "// 1"),
        ("b/g/far.h", "// 2"),
        ("b/gen/gen.h", "// 3"),
    ];
    let project = project(&files);
    for (compiler, source) in [("gcc", "../s/k.c"), ("gcc", "$PWD/../s/k.c"), ("nvcc", "../s/k.cu")]
    {
        let listed = |launcher: &str| {
            let line = format!(
                "cd b && {launcher} {compiler} -DTOP=$PWD -I$PWD/g -Igen -MMD -c {source} && cat k.d"
            );
            project.sh(&line).ok().stdout
        };
        let plain = listed("");
        assert_eq!([listed("$L"), listed("$L")], [plain.clone(), plain]);
    }
    let odd = "printf '#include \"\\351.h\"\\n' > odd.c && touch $(printf '\\351.h')";
    project.sh(&format!("{odd} && $L gcc -MMD -c odd.c && cp odd.d own.d && gcc -MMD -c odd.c && cmp odd.d own.d")).ok();
}

#[test]
fn the_variables_that_a_wrapper_reads_count() {
    let project =
        project(&[("k.c", "int main() { return V; }"), ("k.cu", "int main() { return V; }")]);
    project.script("w/gcc", "exec gcc $WRAPPED \"$@\"");
    project.script("w/g++", "exec g++ $WRAPPED \"$@\"");
    for command in ["w/gcc k.c", "nvcc -ccbin w/g++ k.cu"] {
        for value in [1, 2] {
            project.sh(&format!("WRAPPED=-DV={value} $L {command} && ./a.out")).status(value);
        }
    }
}

#[test]
fn a_program_that_only_has_a_compilers_name_runs_as_it_is() {
    let project = project(&[("k.c", "int x;\n")]);
    project.sh("cp /usr/bin/wc counter && ln -s counter gcc && cp counter count-cc").ok();
    for command in ["launch ./gcc k.c", "exec ./gcc k.c", "exec ./count-cc k.c"] {
        project.cubuild(command).ok().has("1 2 7 k.c");
    }
}

#[test]
fn a_prefix_map_of_a_parent_directory_leaves_the_rest_of_the_path() {
    let source = "const char *file = __FILE__;\n";
    let project = project(&[("a/f.c", source), ("b/f.c", source)]);
    for dir in ["a", "b"] {
        let line =
            format!("top=$PWD && cd {dir} && $L gcc -c $PWD/f.c -ffile-prefix-map=$top=X -o f.ptx");
        project.sh(&line).ok();
        assert!(project.read(&format!("{dir}/f.ptx")).contains(&format!("X/{dir}/f.c")));
    }
}

#[test]
fn commands_with_the_same_output_take_turns() {
    let project = project(&[("k.c", "int main() { return X; }")]);
    let both = "$L gcc -DX=$x -c k.c && $L gcc -DX=$x k.c";
    let run = project.sh(&format!("for x in 1 2 3 4 5 6; do ({both} && echo done) & done; wait"));
    assert_eq!(run.text, "done\n".repeat(6));
    for value in 1..=6 {
        project.sh(&format!("$L gcc -DX={value} k.c && ./a.out")).status(value);
    }
}

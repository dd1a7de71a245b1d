use nvcc_phases::Driver;

use super::CommandLine;

fn parse(line: &str) -> Result<CommandLine, String> {
    let args = shlex::split(line).unwrap();
    let mut read = |file: &str| (file == "more").then(|| "-DA=1 \"-Imy dir\"".to_owned());
    CommandLine::parse(Driver::of(&args[0]).unwrap(), &args, &mut read)
}

#[track_caller]
fn check(line: &str, expected: &[&str]) {
    let line = parse(line).unwrap();
    let compiles = line
        .compiles
        .iter()
        .map(|compile| format!("{} > {}", compile.args.join(" "), compile.output));
    let all: Vec<String> = compiles.chain(line.link.map(|link| link.args.join(" "))).collect();
    assert_eq!(all, expected);
}

#[test]
fn drivers_are_known_by_their_names() {
    for (name, driver) in [
        ("/opt/cuda/bin/nvcc", Some(Driver::Nvcc)),
        ("x86_64-conda-linux-gnu-c++", Some(Driver::Gcc)),
        ("g++-12", Some(Driver::Gcc)),
        ("clang-22.1", Some(Driver::Clang)),
        ("gcc-ar", None),
        ("clang-tidy-22", None),
        ("cicc", None),
        ("count-cc", None),
    ] {
        assert_eq!(Driver::of(name), driver, "{name}");
    }
}

#[test]
fn each_source_gets_the_output_that_the_driver_would_name() {
    check(
        "nvcc -dc -O2 d/a.cu b.x.cpp",
        &["nvcc -dc -O2 d/a.cu > a.o", "nvcc -dc -O2 b.x.cpp > b.x.o"],
    );
    check("nvcc -odir d --ptx a.cu", &["nvcc --ptx a.cu > d/a.ptx"]);
    check("nvcc a.h -optf more -x cu -cubin -o q", &["nvcc -DA=1 -Imy dir -cubin -x cu a.h > q"]);
    check(
        "gcc @more -c a.c -x c++ b.c",
        &["gcc -DA=1 -Imy dir -c a.c > a.o", "gcc -DA=1 -Imy dir -c -x c++ b.c > b.o"],
    );
    check("g++ -include x.cpp -c a.cpp -oq.o", &["g++ -include x.cpp -c a.cpp > q.o"]);
}

#[test]
fn a_link_gets_objects_in_place_of_its_sources() {
    check(
        "nvcc -shared -G a.cu x.o -lm b/a.cu -o l.so",
        &[
            "nvcc -G -c a.cu > l.so.cubuild-objects/0-a.o",
            "nvcc -G -c b/a.cu > l.so.cubuild-objects/1-a.o",
            "nvcc -shared -G l.so.cubuild-objects/0-a.o x.o -lm l.so.cubuild-objects/1-a.o -o l.so",
        ],
    );
    check(
        "clang -x c++ a.c -l m",
        &[
            "clang -Qunused-arguments -x c++ -c a.c > a.out.cubuild-objects/0-a.o",
            "clang -Qunused-arguments a.out.cubuild-objects/0-a.o -l m",
        ],
    );
}

#[test]
fn what_is_not_understood_is_declined() {
    for (line, reason) in [
        ("nvcc a.o -o app", "compiles nothing"),
        ("nvcc -c -ptx a.cu", "two kinds"),
        ("nvcc -E a.cu", "has `-E`"),
        ("nvcc --keep -c a.cu", "has `-keep`"),
        ("nvcc -dlink -cubin a.cu", "device link"),
        ("nvcc -c a.cu b.cu -o a.o", "several sources"),
        ("nvcc -c a.cu b/a.cu", "same output"),
        ("nvcc -c a.cu -o /dev/null", "no file"),
        ("nvcc -MD a.cu", "it links"),
        ("nvcc -ptx a.cpp", "not CUDA"),
        ("gcc -c a.S", "compiles nothing"),
        ("gcc -c -x c-header a.h", "language"),
        ("gcc --new value a.c", "has `--new`"),
        ("gcc -da a.c", "has `-da`"),
        ("gcc -fdump-tree-all a.c", "it links, and has"),
        ("gcc -Wp,-DX,-MD,a.d -c a.c", "its preprocessor write"),
        ("nvcc -Xcompiler -MMD,-MP -c a.cpp", "its preprocessor write"),
        ("gcc -include /dev/stdin -c a.c", "its own streams"),
        ("gcc -c a.c -MF a.d", "not of one kind"),
        ("gcc @missing -c a.c", "response file"),
    ] {
        let why = parse(line).unwrap_err();
        assert!(why.contains(reason), "{line}: {why}");
    }
}

#[test]
fn a_dependency_file_is_named_and_quoted_as_the_driver_does() {
    let depfile = |line: &str| {
        let depfile = parse(line).unwrap().compiles.remove(0).depfile.unwrap();
        let files = [("a.c", false), ("/usr/s.h", true), ("x y#$.h", false), ("a.c", false)];
        (depfile.path().to_owned(), depfile.text(files.into_iter()))
    };
    let (path, text) = depfile("gcc -MMD -MP -MT 'a b' -MQ 'c d' -c a.c -o o/a.c.o");
    assert_eq!(path, "o/a.c.d");
    assert_eq!(text, "a b c\\ d: a.c x\\ y\\#$$.h\nx\\ y\\#$$.h:\n");
    let (path, text) = depfile("nvcc -MD -MF deps -c d/a.cu");
    assert_eq!(path, "deps");
    assert_eq!(text, "a.o : a.c \\\n    /usr/s.h \\\n    x\\ y\\#$$.h\n");
}

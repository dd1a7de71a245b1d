//! What is run under Wine.

use cubuild_tests::{Background, Sandbox};

use super::{Windows, on_drive};

type Check = fn(&Windows);

pub(super) const ALL: [(&str, Check); 8] = [
    ("The toolkit is found, and a new project is planned", planning),
    ("nvcc compiles a kernel, and again after an edit of its header", kernels),
    ("Both backends follow the headers of host sources", host_sources),
    ("A compiler's messages and its language", messages),
    ("Response files hold any path", long_lines),
    ("Programs find their DLLs when they are run and installed", dlls),
    ("Builds take turns, and a killed one takes its compiler along", processes),
    ("The solution has paths and commands for Windows", solution),
];

const APP: &str = "[target.app]\nkind = 'executable'\nsources = 'src/*.cpp'\n";

fn planning(windows: &Windows) {
    let home = windows.machine.sibling("home of projects");
    windows.cubuild(&home, "toolkit list").ok().has("* 13.0.88").has("(CUDA_PATH)");
    windows.cubuild(&home, "toolkit default 13.0").ok();
    windows.cubuild(&home.with("CUDA_PATH", ""), "toolkit list").ok().has("the saved default");
    windows.cubuild(&home, "new hello").ok();
    // This is how Notepad saves a file.
    home.write(
        "hello/cubuild.toml",
        format!("\u{feff}{}", home.read("hello/cubuild.toml").replace('\n', "\r\n")),
    );
    windows
        .cubuild(&home, r"plan -C hello\src")
        .ok()
        .has("hello/build/release/bin/hello.exe")
        .has("lib/x64/cudart_static.lib");
    home.edit("hello/cubuild.toml", "executable", "program");
    windows.cubuild(&home, "plan -C hello").status(2).has("--> cubuild.toml:");
}

fn kernels(windows: &Windows) {
    let kernel = "#include \"value.cuh\"\n__declspec(__global__) void k(int* p) { *p = value; }\n";
    let files = [("k.cu", kernel), ("value.cuh", "const int value = 1234;\n")];
    let manifest = "[target.code]\nkind = 'ptx'\nsources = 'k.cu'\n[target.fat]\nkind = 'fatbin'\nsources = 'k.cu'\n";
    for backend in ["direct", "ninja"] {
        let project = windows.machine.sibling(&format!("my kernels/{backend}"));
        project.fill(manifest, &files);
        // The cmd of Wine 8 misreads the `||` in Ninja's line for a generated file, so those are left out.
        let goal = if backend == "ninja" { "build k.cu" } else { "build" };
        let build =
            || windows.cubuild(&project, &format!("{goal} --arch 90 --backend {backend}")).ok();
        let ptx = || project.sh("cat build/release/device/code/*.ptx").ok();
        assert!(backend == "ninja" || !build().text.contains("\nk.cu\n"));
        build();
        ptx().has(".target sm_90").has("1234");
        build().idle();
        project.edit("value.cuh", "1234", "5678");
        build();
        ptx().has("5678");
        windows.cubuild(&project, "inspect build/release/device/fat/k.fatbin").ok().has("sm_90");
    }
}

fn host_sources(windows: &Windows) {
    // Ninja reads the names of headers from what cl prints, and so needs them in ASCII.
    for (backend, header) in [("direct", "Größe 大.h"), ("ninja", "Size.h")] {
        let include = format!("#include \"{header}\"\n");
        let path = format!("src/{header}");
        let files = [("src/a.cpp", include.as_str()), ("src/b.cpp", ""), (&path, "")];
        let project = match backend {
            "direct" => windows.project(backend, APP, &files),
            _ => plain_project(windows, &files),
        };
        let build = || windows.cubuild(&project, &format!("build --backend {backend}")).ok();
        build().compiled(&["src/a.cpp", "src/b.cpp"]).lacks("Note:");
        build().idle();
        project.write(&path, "changed");
        build().compiled(&["src/a.cpp"]);
        windows.cubuild(&project, "clean").ok();
        assert!(!project.path("build").exists(), "{}", project.sh("find build").text);
    }
}

fn plain_project(windows: &Windows, files: &[(&str, &str)]) -> Sandbox {
    let project = windows.machine.sibling("plain (x64)");
    project.fill(APP, files);
    project
}

fn messages(windows: &Windows) {
    let project = windows.project("messages", APP, &[("src/a.cpp", "#error ungültig\n")]);
    windows.cubuild(&project, "build").status(1).has("#error ungültig\n").lacks("\na.cpp\n");
    let [english, german] = ["1033", "1031"].map(|number| windows.msvc.join(number));
    std::fs::rename(&english, &german).expect("the language pack");
    windows.cubuild(&project, "generate ninja").status(2).has("English language pack");
    std::fs::rename(&german, &english).expect("the language pack");
}

fn long_lines(windows: &Windows) {
    let names: Vec<String> =
        (0..40).map(|number| format!("src/{}{number}.cpp", "ü".repeat(90))).collect();
    let files: Vec<(&str, &str)> = names.iter().map(|name| (name.as_str(), "")).collect();
    let project = windows.project("long", APP, &files);
    windows.cubuild(&project, "build -v").ok().has(".rsp");
}

fn dlls(windows: &Windows) {
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'a.cpp'\ndeps = ['lib', 'cuda::cudart']\n\
        args = ['two words', '\"']\ntest = true\n[target.lib]\nkind = 'shared'\nsources = 'a.cpp'\n";
    let project = windows.project("dlls", manifest, &[("a.cpp", "")]);
    // The stand-in's programs print `PATH`, and end with 40 plus the number of their arguments.
    windows.cubuild(&project, "run").status(42).has("nvidia/cu13/bin/x86_64;");
    windows.cubuild(&project, "test").status(1).has("failed with status 42");
    project.edit("cubuild.toml", "test = true", "");
    windows.cubuild(&project, "install --prefix out").ok();
    assert_eq!(
        project.sh("cd out && ls bin/* lib/*.lib").stdout,
        "bin/app.exe\nbin/cudart64_13.dll\nbin/lib.dll\nlib/lib.lib\n"
    );
}

fn processes(windows: &Windows) {
    let project = windows.project("processes", APP, &[("src/a.cpp", "#sleep\n")]);
    let has_compiler =
        || project.sh("sleep 0.1; grep -qs 'processes/src/a[.]cpp' /proc/*/cmdline").status == 0;
    let soon = |holds: &dyn Fn() -> bool| (0..100).any(|_| holds());
    let mut first = Background::start(windows.command(&project, "build"));
    assert!(soon(&has_compiler));
    let second = Background::start(windows.command(&project, "build"));
    second.until("waiting");
    project.write("src/a.cpp", "");
    first.end_by("KILL");
    second.until("done in");
    assert!(soon(&|| !has_compiler()));
}

fn solution(windows: &Windows) {
    let manifest = format!(
        "{APP}deps = 'cuda::cudart'\nargs = 'two words'\nstd = 'c++20'\ndefines = 'OWN=1'\n"
    );
    let project = windows.project("solution", &manifest, &[("src/a.cpp", "")]);
    windows.cubuild(&project, "generate msbuild").ok();
    let text = project.read("build/solution.projects/app.vcxproj");
    let value = |name: &str| {
        text.split(&format!("{name}>")).nth(1).unwrap_or_default().trim_end_matches("</")
    };
    assert_eq!(value("LocalDebuggerCommand"), on_drive(&project.path("build/debug/bin/app.exe")));
    assert!(
        value("LocalDebuggerEnvironment").ends_with(r"nvidia\cu13\bin\x86_64;%PATH%"),
        "{text}"
    );
    assert!(value("NMakeIncludeSearchPath").contains(r"nvidia\cu13\include"), "{text}");
    assert_eq!(
        [value("AdditionalOptions"), value("NMakePreprocessorDefinitions")],
        ["/std:c++20", "OWN=1"]
    );
    // MSBuild runs the line from a batch file.
    let line = value("NMakeReBuildCommandLine").replace("&quot;", "\"").replace("&amp;", "&");
    project.write("rebuild.cmd", line.replace(&on_drive(&project.root).replace('\\', "/"), "."));
    project.sh("wine cmd /c rebuild.cmd < /dev/null").ok().has("link app.exe");
}

//! The solution for Visual Studio, as the real MSBuild reads and builds it.

use cubuild_tests::{Run, Sandbox, tools};
use serde_json::{Value, json};

const MANIFEST: &str = r#"[project]
name = "demo"
std = "c++20"
[profile.traced]
defines = "TRACED"
[dependency.maths]
path = "maths"
[target.app]
kind = "executable"
sources = "src/**/*.cu"
deps = ["shapes", "maths"]
defines = ['TEXT="50% <a;b> & $(c)"']
args = ["two words", "it's"]
working-dir = "src"
[target.shapes]
kind = "shared"
sources = "shapes/*.cpp"
public = { include-dirs = "include", defines = "SHAPES" }
[target.extra]
kind = "static"
sources = "extra.c"
when = [{ if = { not = { profile = "traced" } }, enabled = false }]
"#;

/// Visual Studio's own targets cannot be installed. For a Makefile project, they run these lines.
const TARGETS: &str = r#"<Project>
  <Import Project="$(MSBuildProjectFullPath).user" Condition="Exists('$(MSBuildProjectFullPath).user')" />
  <Target Name="Build"><Exec Command="$(NMakeBuildCommandLine)" /></Target>
  <Target Name="Rebuild"><Exec Command="$(NMakeReBuildCommandLine)" /></Target>
  <Target Name="Clean"><Exec Command="$(NMakeCleanCommandLine)" /></Target>
</Project>"#;

fn project() -> Sandbox {
    let files = [
        (
            "src/ü & co/main;1.cu",
            "int area(); int half();\nint main() { return area() + half(); }\n",
        ),
        ("src/ü & co/near.cuh", ""),
        ("shapes/area.cpp", "int area() { return 40; }\n"),
        ("include/shapes/area.h", ""),
        ("extra.c", "int extra;\n"),
        ("maths/cubuild.toml", "[target.half]\nkind = 'static'\nsources = 'half.cpp'\n"),
        ("maths/half.cpp", "int half() { return 2; }\n"),
        ("../vc/Microsoft.Cpp.Default.props", "<Project />"),
        ("../vc/Microsoft.Cpp.props", "<Project />"),
        ("../vc/Microsoft.Cpp.targets", TARGETS),
    ];
    Sandbox::new(MANIFEST, &files)
}

fn msbuild(project: &Sandbox, args: &str) -> Run {
    let mut command = project.command(tools::dotnet());
    command
        .args(["msbuild", "-nologo", "-nodeReuse:false", "-p:Platform=x64"])
        .args(args.split(' '));
    command
        .env("VCTargetsPath", project.outside("vc"))
        .env("DOTNET_CLI_HOME", project.outside("dotnet"));
    // Without this mark, NuGet's first run changes the permissions of every folder above, `/tmp` too.
    project.write("../dotnet/.local/share/NuGet/Migrations/1", "");
    command
        .env("XDG_DATA_HOME", project.outside("dotnet/.local/share"))
        .env("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false");
    for switch in
        ["DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_NOLOGO", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"]
    {
        command.env(switch, "1");
    }
    Run::of(&mut command)
}

fn evaluate(project: &Sandbox, file: &str, profile: &str, question: &str) -> Value {
    let args = format!("build/demo.projects/{file} -p:Configuration={profile} {question}");
    serde_json::from_str(&msbuild(project, &args).ok().stdout).unwrap()
}

#[test]
fn the_solution_builds_rebuilds_and_cleans_in_each_configuration() {
    let project = project();
    project.cubuild("generate msbuild --arch 80").ok().has("build/demo.sln");
    msbuild(&project, "build/demo.sln -p:Configuration=debug").ok();
    project.sh("build/debug/bin/app").status(42);
    assert!(!project.path("build/debug/lib/libextra.a").exists());
    msbuild(&project, "build/demo.sln -p:Configuration=traced -t:extra").ok();
    assert!(project.path("build/traced/lib/libextra.a").exists());

    // One project is rebuilt or cleaned without the others.
    let app = "build/demo.projects/app.vcxproj -p:Configuration=debug";
    msbuild(&project, &format!("{app} -t:Rebuild")).ok().has(": 2 steps\n").has("link app");
    msbuild(&project, &format!("{app} -t:Clean")).ok();
    assert!(!project.path("build/debug/bin/app").exists());
    assert!(project.path("build/debug/lib/libshapes.so").exists());
    msbuild(&project, "build/demo.sln -p:Configuration=debug -t:Clean").ok();
    assert_eq!(project.sh("find build/debug -name '*.o' -o -name 'lib*.*'").stdout, "");
}

#[test]
fn intellisense_and_the_debugger_know_each_target() {
    let project = project();
    project.cubuild("generate msbuild").ok();
    let path = |relative: &str| project.path(relative).display().to_string();
    let names = "NMakePreprocessorDefinitions,NMakeIncludeSearchPath,NMakeForcedIncludes,AdditionalOptions,\
        ConfigurationType,LocalDebuggerCommand,LocalDebuggerCommandArguments,LocalDebuggerWorkingDirectory,\
        LocalDebuggerEnvironment";
    let question = format!("-getProperty:{names} -getItem:ClCompile,ClInclude");
    let app = evaluate(&project, "app.vcxproj", "traced", &question);
    let property = |name: &str| app["Properties"][name].as_str().unwrap();
    for define in ["NDEBUG", "TRACED", "SHAPES", r#"TEXT="50% <a;b> & $(c)""#] {
        assert!(property("NMakePreprocessorDefinitions").contains(define), "{app:#}");
    }
    let dirs: Vec<&str> = property("NMakeIncludeSearchPath").split(';').collect();
    assert!(dirs.contains(&&*path("include")), "{dirs:?}");
    assert!(dirs.iter().any(|dir| std::path::Path::new(dir).join("cuda_runtime.h").exists()));
    assert!(property("NMakeForcedIncludes").starts_with("cuda_runtime.h;"));
    assert_eq!(property("AdditionalOptions"), "/std:c++20");
    assert_eq!(property("ConfigurationType"), "Makefile");
    assert_eq!(property("LocalDebuggerCommand"), path("build/traced/bin/app"));
    assert_eq!(property("LocalDebuggerCommandArguments"), r"'two words' 'it'\''s'");
    assert_eq!(property("LocalDebuggerWorkingDirectory"), path("src"));
    assert!(property("LocalDebuggerEnvironment").contains(&path("build/traced/lib")));

    let items = |answer: &Value, kind: &str, field: &str| -> Value {
        answer["Items"][kind].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
    };
    assert_eq!(items(&app, "ClCompile", "Identity"), json!([path("src/ü & co/main;1.cu")]));
    assert_eq!(items(&app, "ClInclude", "Identity"), json!([path("src/ü & co/near.cuh")]));
    let shapes = evaluate(&project, "shapes.vcxproj.filters", "debug", "-getItem:Filter,ClInclude");
    // Outside Windows, MSBuild turns the backslashes round.
    assert_eq!(items(&shapes, "ClInclude", "Filter"), json!(["include/shapes"]));
    assert_eq!(items(&shapes, "Filter", "Filename"), json!(["include", "shapes", "shapes"]));
    let half = evaluate(&project, "maths.half.vcxproj", "debug", &question);
    assert_eq!(items(&half, "ClCompile", "Identity"), json!([path("maths/half.cpp")]));
    assert_eq!(half["Properties"]["NMakePreprocessorDefinitions"], "");
}

#[test]
fn a_new_solution_keeps_identifiers_and_what_is_the_users() {
    let (project, elsewhere) = (project(), project());
    let identifiers = |project: &Sandbox| project.sh("grep '^Project' build/demo.sln").ok().stdout;
    project.cubuild("generate msbuild").ok();
    elsewhere.cubuild("generate msbuild --profile debug").ok();
    assert_eq!(identifiers(&project), identifiers(&elsewhere));
    assert!(identifiers(&project).lines().next().unwrap().contains(r#""app""#));

    let own = "<Project><PropertyGroup><LocalDebuggerCommandArguments>mine\
        </LocalDebuggerCommandArguments></PropertyGroup></Project>";
    let user_files =
        ["app", "extra"].map(|name| format!("build/demo.projects/{name}.vcxproj.user"));
    user_files.iter().for_each(|file| project.write(file, own));
    let stamp = || project.sh("stat -c '%i %y' build/demo.projects/app.vcxproj").ok().stdout;
    let before = stamp();
    project.edit("cubuild.toml", "[target.extra]", "[target.renamed]");
    project.cubuild("generate msbuild").ok();
    project.cubuild("clean").ok();
    assert_eq!(stamp(), before);
    assert!(!project.path("build/demo.projects/extra.vcxproj").exists());
    assert!(user_files.iter().all(|file| project.read(file) == own));
    let answer = evaluate(
        &project,
        "app.vcxproj",
        "debug",
        "-getProperty:LocalDebuggerCommandArguments,Keyword",
    );
    assert_eq!(answer["Properties"]["LocalDebuggerCommandArguments"], "mine");

    project.write("build/demo.sln", "another tool's");
    project.cubuild("generate msbuild").ok().has("kept your");
    assert_eq!(project.read("build/demo.sln"), "another tool's");
}

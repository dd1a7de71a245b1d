//! A CMake package means what CMake says, and CMake is asked again when its answer could change.

use cubuild_tests::{Sandbox, tools};

/// A project beside a prefix, which has these packages. Each is a name and its configuration file.
fn project(manifest: &str, packages: &[(&str, &str)], files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new(manifest, files).with("CMAKE", tools::program("cmake"));
    for (name, config) in packages {
        sandbox.write(&format!("../prefix/lib/cmake/{name}/{name}Config.cmake"), config);
    }
    sandbox.with("CMAKE_PREFIX_PATH", sandbox.outside("prefix"))
}

/// What the program `app` prints, which must be the same when CMake builds the `CMakeLists.txt`.
fn printed_by_both(sandbox: &Sandbox) -> String {
    let own = sandbox.cubuild("run app").ok().stdout;
    let by_cmake =
        "\"$CMAKE\" -S . -B by-cmake >&2 && \"$CMAKE\" --build by-cmake >&2 && by-cmake/app";
    let nvcc = format!("{}/bin/nvcc", sandbox.env.get("CUDA_HOME").unwrap());
    assert_eq!(own, sandbox.with("CUDACXX", nvcc).sh(by_cmake).ok().stdout);
    own
}

const BY_CONSUMER: &str = r#"
add_library(Who::Who INTERFACE IMPORTED)
set(here "${CMAKE_CURRENT_LIST_DIR}")
set(type "$<TARGET_PROPERTY:TYPE>")
target_compile_definitions(Who::Who INTERFACE "TYPE=${type}" "LANGUAGE=$<COMPILE_LANGUAGE>"
  "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:ID=nvcc>" "$<$<COMPILE_LANG_AND_ID:C,GNU>:ID=gcc>"
  "$<$<COMPILE_LANGUAGE:CXX>:MODERN=$<COMPILE_FEATURES:cxx_std_20>>")
target_include_directories(Who::Who INTERFACE "${here}/$<LOWER_CASE:$<COMPILE_LANGUAGE>>")
target_compile_options(Who::Who INTERFACE -Wall -funsigned-char "$<$<COMPILE_LANGUAGE:CXX>:-ffast-math>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")
target_compile_features(Who::Who INTERFACE "$<$<STREQUAL:${type},SHARED_LIBRARY>:cxx_std_20>" c_std_11)
target_link_options(Who::Who INTERFACE "$<HOST_LINK:LINKER:--defsym=linked_as_$<LINK_LANGUAGE>=0>"
  "$<DEVICE_LINK:SHELL:-Xnvlink --suppress-stack-size-warning>")
"#;

const REPORT: &str = r#"#include <stdio.h>
#include <folder.h>
#define TEXT(x) #x
#define VALUE(x) TEXT(x)
#ifdef __cplusplus
#define STANDARD __cplusplus
extern "C"
#else
#define STANDARD __STDC_VERSION__
#endif
void NAME(void) {
    printf("%s %s %s %s %ld %s", VALUE(TYPE), VALUE(LANGUAGE), FOLDER, VALUE(ID), STANDARD, VALUE(MODERN));
    printf(" %d %s %s\n", (char)255 > 0, VALUE(__FAST_MATH__), VALUE(__CUDACC_RELAXED_CONSTEXPR__));
}
"#;

#[test]
fn each_language_and_each_kind_of_consumer_gets_its_own_usage() {
    let manifest = "[project]\narchitectures = '80'\nc-std = 'c99'\nstd = 'c++17'\n[dependency.who]\ncmake = 'Who'\n\
        [target.app]\nkind = 'executable'\nsources = ['main.c', 'in_c.c', 'in_cuda.cu']\ndeps = ['who', 'shared', 'plain']\nseparable = true\n\
        [target.shared]\nkind = 'shared'\nsources = 'in_shared.cpp'\ndeps = 'who'\n\
        [target.plain]\nkind = 'static'\nsources = 'in_static.cpp'\ndeps = 'who'\nstd = 'c++20'\n\
        [target.plugin]\nkind = 'module'\nsources = 'in_c.c'\ndeps = 'who'\n";
    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(same C CXX CUDA)\nset(CMAKE_C_STANDARD 99)\n\
        find_package(Who REQUIRED)\nlink_libraries(Who::Who)\n\
        add_library(shared SHARED in_shared.cpp)\nadd_library(plain STATIC in_static.cpp)\n\
        set_property(TARGET plain PROPERTY CXX_STANDARD 20)\n\
        add_executable(app main.c in_c.c in_cuda.cu)\ntarget_link_libraries(app shared plain)\n";
    let main = "void in_c(void), in_cuda(void), in_shared(void), in_static(void);\n\
        int main(void) { in_c(); in_cuda(); in_shared(); in_static(); }\n";
    let files = [("CMakeLists.txt", lists), ("main.c", main), ("report.h", REPORT)];
    let sandbox =
        project(manifest, &[("Who", BY_CONSUMER)], &files).with("CUDA_HOME", tools::cuda12());
    for file in ["in_c.c", "in_cuda.cu", "in_shared.cpp", "in_static.cpp"] {
        let name = file.split('.').next().unwrap();
        sandbox.write(file, format!("#define NAME {name}\n#include \"report.h\"\n"));
    }
    for dir in ["c", "cxx", "cuda"] {
        sandbox.write(
            &format!("../prefix/lib/cmake/Who/{dir}/folder.h"),
            format!("#define FOLDER \"{dir}\"\n"),
        );
    }
    assert_eq!(
        printed_by_both(&sandbox),
        "EXECUTABLE C c gcc 201112 MODERN 1 __FAST_MATH__ __CUDACC_RELAXED_CONSTEXPR__\n\
         EXECUTABLE CUDA cuda nvcc 201703 MODERN 1 __FAST_MATH__ 1\n\
         SHARED_LIBRARY CXX cxx ID 202002 1 1 1 __CUDACC_RELAXED_CONSTEXPR__\n\
         STATIC_LIBRARY CXX cxx ID 202002 1 1 1 __CUDACC_RELAXED_CONSTEXPR__\n"
    );
    // The static library's C++ decides the language of the program's link.
    sandbox.sh("nm build/release/bin/app").has("linked_as_CXX").lacks("linked_as_CUDA");
    sandbox.sh("rm -f build/release/lib/plugin.so build/release/obj/app/device-link.o").ok();
    let commands = sandbox.cubuild("build -v").ok().has("linked_as_C=0").text;
    let with_option: Vec<&str> =
        commands.lines().filter(|line| line.contains("-Xnvlink")).collect();
    assert!(matches!(with_option[..], [line] if line.contains(" -dlink ")), "{commands}");
}

#[test]
fn a_standard_for_cuda_holds_under_clang_too() {
    let config = "add_library(New::New INTERFACE IMPORTED)\ntarget_compile_features(New::New INTERFACE cuda_std_20)\n\
        target_compile_definitions(New::New INTERFACE $<$<COMPILE_LANG_AND_ID:CUDA,Clang>:BY_CLANG>)\n";
    let manifest = "[dependency.new]\ncmake = 'New'\n\
        [target.k]\nkind = 'object'\nsources = 'k.cu'\narchitectures = '80'\nstd = 'c++17'\ndeps = 'new'\n";
    let source = "#ifndef BY_CLANG\n#error\n#endif\nstatic_assert(__cplusplus == 202002);\n";
    let clang = tools::program("clang++-22");
    project(manifest, &[("New", config)], &[("k.cu", source)])
        .cubuild(&format!("build --cuda-compiler clang --host-compiler {}", clang.display()))
        .ok();
}

/// `ring` and `link` need each other. `first` and `second` need `base`, and `second` overrides it.
const ARCHIVES: &str = r#"
foreach(name IN ITEMS base first second ring link left right mark)
  add_library(Lib::${name} STATIC IMPORTED)
  set_property(TARGET Lib::${name} PROPERTY IMPORTED_LOCATION "${CMAKE_CURRENT_LIST_DIR}/lib${name}.a")
endforeach()
target_link_libraries(Lib::first INTERFACE Lib::base Lib::ring)
target_link_libraries(Lib::second INTERFACE Lib::base)
target_link_libraries(Lib::ring INTERFACE Lib::link)
target_link_libraries(Lib::link INTERFACE Lib::ring)
add_library(Lib::object OBJECT IMPORTED)
set_property(TARGET Lib::object PROPERTY IMPORTED_OBJECTS "${CMAKE_CURRENT_LIST_DIR}/object.o")
"#;

/// It leaves all the targets that it names to its user.
const ON_TOP: &str = r#"
add_library(Top::Top INTERFACE IMPORTED)
target_link_libraries(Top::Top INTERFACE "$<LINK_GROUP:RESCAN,Lib::left,Lib::right>"
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,Lib::mark>" Threads::Threads)
"#;

#[test]
fn libraries_are_linked_in_cmakes_order_across_targets_and_packages() {
    let manifest = "[dependency.top]\ncmake = 'Top'\n[dependency.lib]\ncmake = 'Lib'\n[dependency.omp]\ncmake = 'OpenMP'\n\
        [target.app]\nkind = 'executable'\nsources = 'main.c'\n\
        deps = ['Lib::first', 'Lib::second', 'top', 'Lib::object', 'OpenMP::OpenMP_C']\n";
    let lists = "cmake_minimum_required(VERSION 3.24)\nproject(same C)\n\
        foreach(name Threads Top Lib OpenMP)\nfind_package(${name} REQUIRED)\nendforeach()\nadd_executable(app main.c)\n\
        target_link_libraries(app Lib::first Lib::second Top::Top Lib::object OpenMP::OpenMP_C)\n";
    let main = "#include <stdio.h>\nint first(void), ring1(void), left1(void);\n\
        int main(void) { int threads = 0;\n#pragma omp parallel num_threads(3) reduction(+:threads)\nthreads++;\n\
        printf(\"%d %d %d %d\\n\", first(), ring1(), left1(), threads); }\n";
    let packages = [("Lib", ARCHIVES), ("Top", ON_TOP)];
    let sandbox = project(manifest, &packages, &[("CMakeLists.txt", lists), ("main.c", main)]);
    let calls = |name: &str, next: &str| {
        format!("int {next}(void); int {name}(void) {{ return {next}(); }}")
    };
    let gives = |name: &str, value: u32| format!("int {name}(void) {{ return {value}; }}");
    let says = |word: &str| {
        format!(
            "int puts(const char*); __attribute__((constructor)) static void say(void) {{ puts(\"{word}\"); }}"
        )
    };
    let archives = [
        ("base", vec![gives("hook", 1)]),
        ("first", vec![calls("first", "hook")]),
        ("second", vec![gives("hook", 2)]),
        ("ring", vec![calls("ring1", "link1"), gives("ring2", 5)]),
        ("link", vec![calls("link1", "ring2")]),
        ("left", vec![calls("left1", "right1"), calls("left2", "right2"), gives("left3", 8)]),
        ("right", vec![calls("right1", "left2"), calls("right2", "left3")]),
        ("mark", vec![says("whole")]),
    ];
    let dir = sandbox.sibling("prefix/lib/cmake/Lib");
    for (name, members) in archives {
        members
            .iter()
            .zip(0..)
            .for_each(|(code, index)| dir.write_now(&format!("{name}{index}.c"), code));
        dir.sh(&format!("gcc -c -fPIC {name}?.c && ar rc lib{name}.a {name}?.o")).ok();
    }
    dir.write("object.c", says("object"));
    dir.sh("gcc -c -fPIC object.c").ok();
    assert_eq!(printed_by_both(&sandbox), "object\nwhole\n2 5 8 3\n");
}

#[test]
fn a_package_may_count_on_the_toolkit_and_the_language_of_a_cuda_project() {
    let late = "add_library(Late::Late INTERFACE IMPORTED)\ntarget_link_libraries(Late::Late INTERFACE CUDA::cudart_static)\n";
    let early = "if(NOT CMAKE_CUDA_COMPILER_LOADED OR NOT TARGET CUDA::cudart)\nmessage(FATAL_ERROR \"not yet\")\nendif()\n\
        add_library(Early::Early INTERFACE IMPORTED)\ntarget_link_libraries(Early::Early INTERFACE CUDA::cudart)\n\
        target_compile_definitions(Early::Early INTERFACE MAJOR=${CUDAToolkit_VERSION_MAJOR})\n";
    let manifest = "[dependency.late]\ncmake = 'Late'\n[target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = 'late'\n";
    let main = "#include <cuda_runtime_api.h>\nint main(void) { int version; cudaRuntimeGetVersion(&version);\n\
        #ifdef MAJOR\nreturn MAJOR + 100;\n#endif\nreturn version / 1000; }\n";
    let sandbox = project(manifest, &[("Late", late), ("Early", early)], &[("main.c", main)]);
    sandbox.cubuild("run").status(13);
    sandbox.edit("cubuild.toml", "'Late'", "'Early'");
    sandbox.cubuild("run").status(113);
}

#[test]
fn packages_with_other_variables_are_asked_apart() {
    let config = "add_library(${CMAKE_FIND_PACKAGE_NAME}_real INTERFACE IMPORTED GLOBAL)\n\
        add_library(Alias::${CMAKE_FIND_PACKAGE_NAME} ALIAS ${CMAKE_FIND_PACKAGE_NAME}_real)\n\
        target_compile_definitions(${CMAKE_FIND_PACKAGE_NAME}_real INTERFACE $<$<COMPILE_LANGUAGE:C>:${CMAKE_FIND_PACKAGE_NAME}=${N}>)\n";
    let manifest = "[dependency.a]\ncmake = 'A'\nvariables.N = 1\n[dependency.b]\ncmake = 'B'\nvariables.N = 20\n\
        [target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = ['Alias::B', 'Alias::A']\n";
    let main = "int main(void) { return A + B; }\n";
    project(manifest, &[("A", config), ("B", config)], &[("main.c", main)])
        .cubuild("run")
        .status(21);
}

/// A package that notes each time that it is read. Its value comes from a header that it searches for.
const SEARCHING: &str = r#"file(APPEND "${CMAKE_CURRENT_LIST_DIR}/../../../../asked" "x")
find_file(header level.h HINTS "$ENV{LEVEL_KIT}" "${CMAKE_CURRENT_LIST_DIR}/near" "${CMAKE_CURRENT_LIST_DIR}/far")
file(STRINGS "${header}" level)
add_library(Opt::Opt INTERFACE IMPORTED)
target_compile_definitions(Opt::Opt INTERFACE LEVEL=${level})
"#;

fn with_optional_package(name: &str) -> Sandbox {
    let manifest = "[dependency.opt]\ncmake = 'Opt'\noptional = true\n[target.app]\nkind = 'executable'\n\
        sources = 'main.c'\nwhen = [{ if.dependency = 'opt', deps = 'opt' }]\n";
    let main = "#ifndef LEVEL\n#define LEVEL 9\n#endif\nint main(void) { return LEVEL; }\n";
    let sandbox = project("", &[], &[]).sibling(name);
    sandbox.fill(manifest, &[("main.c", main), ("../prefix/share/Opt/README", "")]);
    sandbox
}

fn install_searching(sandbox: &Sandbox) {
    sandbox.write("../prefix/share/Opt/cmake/far/level.h", "1");
    sandbox.write("../prefix/share/Opt/cmake/OptConfig.cmake", SEARCHING);
}

#[test]
fn cmake_is_asked_again_just_when_something_that_it_has_looked_at_changes() {
    let sandbox = with_optional_package("odd näme #1");
    sandbox.cubuild("run").status(9);
    install_searching(&sandbox);
    sandbox.cubuild("run").status(1);
    // Once to find the package, and once for the meaning of its target.
    assert_eq!(sandbox.read("../asked"), "xx");
    sandbox.write("../prefix/share/other/file", "");
    sandbox.sh("rm -r ../prefix/share/other && touch ../prefix/share/Opt/cmake/far/level.h").ok();
    sandbox.cubuild("build").idle();
    assert_eq!(sandbox.read("../asked"), "xx");

    sandbox.write("../prefix/share/Opt/cmake/far/level.h", "2");
    sandbox.cubuild("run").status(2);
    sandbox.write("../prefix/share/Opt/cmake/near/level.h", "3");
    sandbox.cubuild("run").status(3);
}

#[test]
fn cmake_is_asked_again_when_a_variable_changes() {
    let sandbox = with_optional_package("project [1]");
    install_searching(&sandbox);
    sandbox.write("../kit/level.h", "4");
    sandbox.cubuild("run").status(1);
    sandbox.with("LEVEL_KIT", sandbox.outside("kit")).cubuild("run").status(4);
}

#[test]
fn ninja_and_make_regenerate_with_the_variables_that_a_package_has_read() {
    for tool in ["ninja", "make"] {
        let sandbox = with_optional_package("project");
        sandbox.write("../kit/level.h", "4");
        sandbox.write("../prefix/lib/cmake/Other/README", "");
        install_searching(&sandbox);
        let with_kit = sandbox.with("LEVEL_KIT", sandbox.outside("kit"));
        with_kit.cubuild(&format!("generate {tool}")).ok();
        let build = format!("{tool} -C build/release");
        sandbox.sh(&build).ok();
        let asked = sandbox.read("../asked");
        sandbox.sh(&build).idle().lacks("generated");
        assert_eq!(sandbox.read("../asked"), asked);
        sandbox.write("../kit/level.h", "5");
        sandbox.sh(&format!("{build} && build/release/bin/app")).status(5);
        // CMake finds this one first, in a folder that it has only listed.
        let config = "add_library(Opt::Opt INTERFACE IMPORTED)\ntarget_compile_definitions(Opt::Opt INTERFACE LEVEL=6)\n";
        sandbox.write("../prefix/lib/cmake/Opt-2/OptConfig.cmake", config);
        sandbox.sh(&format!("{build} && build/release/bin/app")).status(6);
    }
}

//! What a lazy program does when it first uses a kernel or a variable.

use std::collections::BTreeSet;
use std::path::Path;

use cubuild_tests::{Run, Sandbox, device_code, images, repository, tools};

use super::{APP, NO_IMAGE, compiles, project, run, run_app};

fn forms(target: &str, toolkit: &Path) -> Sandbox {
    let version = if toolkit == tools::cuda13() { 13000 } else { 12000 };
    let project = Sandbox::named("project").with("CUDA_HOME", toolkit).with_stand_in(version);
    project.sh(&format!("cp '{}'/* .", repository().join("tests/lazy").display())).ok();
    project.cubuild(&format!("build --lazy --arch 90 --set runtime=shared {target}")).ok();
    project
}

fn modules(run: &Run) -> BTreeSet<&str> {
    run.stdout.lines().filter_map(|line| line.rsplit(' ').next()).collect()
}

/// The machine code of `put<2>` in a file.
fn instructions(project: &Sandbox, file: &str) -> Vec<String> {
    let code = device_code(&project.path(file));
    let of_kernel = code.iter().filter(|function| function.contains("_Z3putILi2E"));
    let lines = of_kernel.flat_map(|function| function.lines()).filter(|line| line.contains("/*"));
    lines.map(|line| line.replace(' ', "")).collect()
}

#[test]
fn each_way_to_use_a_kernel_compiles_that_one_once() {
    tools::one_toolkit_or_both().iter().for_each(|toolkit| use_each_form(&forms("forms", toolkit)));
}

fn use_each_form(project: &Sandbox) {
    let first = run(project, "build/lazy/release/bin/forms").ok();
    let first = first
        .has("cubuild: compiling put<7> of forms.cu for sm_90\n")
        .lacks("all of")
        .lacks("put<20>");
    assert_eq!((compiles(&first), modules(&first).len()), (16, 16), "{}", first.text);
    run(project, "build/lazy/release/bin/forms").ok().lacks("cubuild");
}

#[test]
fn what_shares_a_variable_or_a_function_comes_from_one_module() {
    let reasons = [
        "for store<5>: it uses the variable `hidden()::value`",
        "for its variables",
        "for make: it uses the ",
        "for point: it uses the variable `table`",
    ];
    let project = forms("variables", &tools::cuda13());
    for (part, reason) in reasons.iter().enumerate() {
        project.cubuild("cache clean").ok();
        let ran =
            run(&project, &format!("build/lazy/release/bin/variables {part}")).ok().has(reason);
        let shared: Vec<&str> = ran.stdout.lines().filter(|line| !line.contains("alone")).collect();
        assert!(
            shared.len() == 8 && shared.iter().all(|line| line.ends_with("module 3")),
            "{shared:?}"
        );
    }
}

#[test]
fn a_kernel_is_nvccs_code_of_the_source_that_the_program_was_built_from() {
    let project = project();
    project.cubuild("build --arch 90-real").ok();
    project.cubuild("build --lazy").ok();
    let expected = instructions(&project, "build/release/bin/app");
    project.sh("mkdir ../elsewhere && cp build/lazy/release/bin/app ../elsewhere && rm -r build ../cache").ok();
    project.edit("app.cu", "1000", "2000");
    run(&project, "../elsewhere/app 2").ok();
    assert!(expected.iter().any(|line| line.contains("STG")), "{expected:?}");
    assert_eq!(instructions(&project, "module-1.fatbin"), expected);
    assert_eq!(images(&project.path("module-1.fatbin")), "sm_90");

    let without_project = |gpu| {
        let remove = "cd ../elsewhere; rm -rf ../project;";
        project.sh(&format!(
            "{remove} {} ./app 1; status=$?; mkdir ../project; exit $status",
            project.on_gpu(gpu)
        ))
    };
    without_project(86).ok();
    assert_eq!(images(&project.outside("elsewhere/module-1.fatbin")), "sm_80");
    without_project(75)
        .status(NO_IMAGE)
        .has("no code for put<1> of app.cu: it was built for no architecture that runs on 75");
}

#[test]
fn a_kernels_own_module_has_no_room_for_the_variables_of_others() {
    let project = project();
    project.write(
        "app.cu",
        format!("__device__ char large[1 << 28];\n__device__ char *start = large;\n{APP}"),
    );
    for profile in ["release", "debug"] {
        project
            .cubuild(&format!("build --lazy --explain --profile {profile}"))
            .ok()
            .has("its variables");
        run(&project, &format!("build/lazy/{profile}/bin/app 1")).ok().lacks("all of");
        let cuobjdump = tools::program("cuobjdump");
        let usage = project
            .sh(&format!("'{}' -res-usage module-1.fatbin", cuobjdump.display()))
            .ok()
            .stdout;
        let bytes = usage.split("GLOBAL:").nth(1).unwrap().split_whitespace().next().unwrap();
        assert!(bytes.parse::<u64>().unwrap() < 1000, "{usage}");
    }
}

#[test]
fn eight_processes_compile_a_kernel_once() {
    let project = project();
    project.cubuild("build --lazy").ok();
    let one = format!("{} build/lazy/release/bin/app 1", project.on_gpu(90));
    let all = project.sh(&format!("for i in 1 2 3 4 5 6 7 8; do {one} & done; wait")).ok();
    assert_eq!((compiles(&all), all.stdout.lines().count()), (1, 8), "{}", all.text);
}

#[test]
fn a_kernel_without_code_is_a_message_and_an_error() {
    let project = project();
    project.edit("app.cu", "return N", "static_assert(N == 1, \"one alone\");\n    return N");
    let toolkit = project.copy_of_the_toolkit();
    project.sh(&format!("cp '{}' ../builder", cubuild_tests::program().display())).ok();
    project.sh(&format!("../builder build --lazy --cuda '{}'", toolkit.display())).ok();
    let ran = run_app(&project, "2 1")
        .status(NO_IMAGE)
        .has("app.cu(4): error: static assertion failed with \"one alone\"");
    assert_eq!(ran.stdout.lines().count(), 1);

    project.sh("mkdir ../bin && mv ../builder ../bin/cubuild").ok();
    run_app(&project.with("PATH", "/usr/bin:/bin"), "1")
        .status(NO_IMAGE)
        .has("builder or a cubuild on PATH");
    let project = project.with_path(project.outside("bin"));
    run_app(&project, "1").ok();
    project.sh(&format!("mv '{0}/nvvm' '{0}/moved'", toolkit.display())).ok();
    run_app(&project, "1").status(NO_IMAGE).has("cicc is gone");
}

#[test]
fn one_library_launches_the_kernel_of_another_which_can_be_unloaded() {
    let manifest = "[project]\narchitectures = '90-real'\nruntime = 'shared'\n\
        [target.kernels]\nkind = 'shared'\nsources = 'kernels.cu'\n\
        [target.plugin]\nkind = 'module'\nsources = 'plugin.c'\ndeps = ['kernels', 'cuda::cudart']\nc-flags = '-flto'\n\
        [target.app]\nkind = 'executable'\nsources = 'main.c'\nlibs = 'dl'\n";
    let files = [
        (
            "kernels.cu",
            "__global__ void k() {}\nextern \"C\" const void *kernel() { return (const void *) k; }\n",
        ),
        (
            "plugin.c",
            "#include <cuda_runtime_api.h>\nconst void *kernel(void);\n\
             int go(void) { return cudaFuncSetAttribute(kernel(), 8, 1); }\n",
        ),
        (
            "main.c",
            "#include <dlfcn.h>\nint main(void) { int errors = 0; for (int i = 0; i < 2; i++) {\n\
             void *plugin = dlopen(\"build/lazy/release/lib/plugin.so\", RTLD_NOW);\n\
             errors += ((int (*)(void)) dlsym(plugin, \"go\"))(); dlclose(plugin); } return errors; }\n",
        ),
    ];
    let project = Sandbox::new(manifest, &files).with_stand_in(13000);
    project.cubuild("build --lazy").ok();
    assert_eq!(modules(&run_app(&project, "").ok()).len(), 2);
}

#[test]
fn the_library_stands_in_front_of_each_function_that_takes_a_kernel_or_a_variable() {
    let library = repository().join("crates/cuda-fast-path/src/layers/lazy/library.c");
    let library = std::fs::read_to_string(library).unwrap();
    let signs = [
        "*func",
        "*symbol",
        "*entryFunc",
        "cudaKernelNodeParams*",
        "cudaGraphNodeParams*",
        "cudaLaunchParams*",
    ];
    for toolkit in tools::one_toolkit_or_both() {
        let headers = ["include", "targets/*/include"]
            .map(|dir| format!("{}/{dir}/cuda_runtime_api.h", toolkit.display()));
        let header = Sandbox::named("empty").sh(&format!("cat {}", headers.join(" "))).stdout;
        let declarations =
            header.split("CUDARTAPI ").filter_map(|rest| rest.split_once(");")?.0.split_once('('));
        let takes_one = |(name, parameters): &(&str, &str)| {
            let parameters =
                parameters.replace("cudaFunction_t*", "").replace(' ', "").replace("void**", "");
            signs.iter().any(|sign| parameters.contains(sign))
                && name.starts_with("cuda")
                && !name.ends_with("GetParams")
                && !name.contains("EntryPoint")
                && !name.starts_with("cudaLibrary")
        };
        let names: Vec<&str> = declarations.filter(takes_one).map(|(name, _)| name).collect();
        let missing = names.iter().filter(|name| !library.contains(&format!("WRAP({name},")));
        assert!(names.len() > 30, "{names:?}");
        assert_eq!(Vec::from_iter(missing), Vec::<&&str>::new());
    }
}

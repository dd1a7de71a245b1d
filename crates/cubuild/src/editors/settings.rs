//! The settings, tasks and launches of VS Code, and of Visual Studio's Open Folder.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use cuda_model::TargetKind;
use serde_json::{Value, json};

use crate::error::Error;
use crate::plan::Plan;

/// A file that was to be generated.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Generated {
    /// Its absolute path.
    pub path: PathBuf,
    /// This is false if the user already has such a file, which is then kept.
    pub written: bool,
}

/// Writes those of an editor's files that do not exist.
fn write(plan: &Plan, files: [(&str, Value); 3]) -> Result<Vec<Generated>, Error> {
    let write = |(name, value): (&str, Value)| {
        let path = Path::new(plan.graph.layout.root()).join(name);
        let created = std::fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| std::fs::File::create_new(&path));
        match created.and_then(|mut file| writeln!(file, "{value:#}")) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                Err(Error::io("write", &path)(error))
            }
            result => Ok(Generated { path, written: result.is_ok() }),
        }
    };
    files.into_iter().map(write).collect()
}

/// `path` with the editor's variable for the root, so that the files can be shared.
fn in_workspace(plan: &Plan, path: &str, variable: &str) -> String {
    path.strip_prefix(plan.graph.layout.root())
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        .map_or(path.to_owned(), |rest| format!("{variable}{rest}"))
}

/// The name, path, arguments and working directory of each program.
fn programs<'a>(plan: &'a Plan, variable: &str) -> Vec<(&'a str, String, &'a [String], String)> {
    let layout = &plan.graph.layout;
    let programs =
        plan.graph.products.iter().filter(|product| product.kind == TargetKind::Executable);
    let described = programs.filter_map(|product| {
        let dir = plan.working_dir(product.working_dir.as_ref());
        Some((
            product.name.as_str(),
            in_workspace(plan, &layout.absolute(product.file.as_ref()?), variable),
            &product.args[..],
            in_workspace(plan, &dir, variable),
        ))
    });
    described.collect()
}

/// Writes VS Code's files for clangd or Microsoft's C++ extension, and for Nsight.
///
/// `build` are the arguments with which the `cubuild` program builds this plan.
pub fn vs_code(plan: &Plan, build: &[String]) -> Result<Vec<Generated>, Error> {
    let top =
        in_workspace(plan, &cubuild_os::path_text(plan.top_build_dir()), "${workspaceFolder}");
    let nvcc = json!({
        "owner": "nvcc",
        "fileLocation": "absolute",
        "pattern": { "regexp": r"^(.+)\((\d+)\): (?:catastrophic )?(warning|error)[^:]*: (.*)$", "file": 1, "line": 2, "severity": 3, "message": 4 },
    });
    let host = if plan.graph.platform.is_windows() { "$msCompile" } else { "$gcc" };
    let task = json!({
        "label": "cubuild", "type": "process", "command": "cubuild", "args": build,
        "group": { "kind": "build", "isDefault": true }, "problemMatcher": [nvcc, host],
    });
    let debugger = if plan.graph.platform.is_windows() { "cppvsdbg" } else { "cuda-gdb" };
    let launches = programs(plan, "${workspaceFolder}").into_iter().map(|(name, program, args, cwd)| {
            json!({ "name": name, "type": debugger, "request": "launch", "program": program, "args": args, "cwd": cwd, "preLaunchTask": "cubuild" })
        });
    let settings = json!({
        "clangd.arguments": [format!("--compile-commands-dir={top}")],
        "C_Cpp.default.compileCommands": format!("{top}/compile_commands.json"),
        "files.associations": { "*.cu": "cuda-cpp", "*.cuh": "cuda-cpp" },
    });
    let tasks = json!({ "version": "2.0.0", "tasks": [task] });
    let launch = json!({ "version": "0.2.0", "configurations": launches.collect::<Vec<_>>() });
    let files = [
        (".vscode/settings.json", settings),
        (".vscode/tasks.json", tasks),
        (".vscode/launch.json", launch),
    ];
    write(plan, files)
}

/// Like [`vs_code`], for Visual Studio's Open Folder.
pub fn visual_studio(plan: &Plan, build: &[String]) -> Result<Vec<Generated>, Error> {
    let (project, layout) = (&plan.loaded.project, &plan.graph.layout);
    let dirs = project
        .all_usage()
        .flat_map(|usage| usage.include_dirs.iter().chain(&usage.system_include_dirs))
        .map(|dir| layout.absolute(dir));
    let dirs = dirs
        .chain(plan.loaded.found.toolchain.toolkit.include_dirs.iter().cloned())
        .map(|dir| in_workspace(plan, &dir, "${workspaceRoot}"));
    let properties = json!({
        "name": plan.loaded.options.profile,
        "inheritEnvironments": ["msvc_x64"],
        "intelliSenseMode": "windows-msvc-x64",
        "includePath": dirs.chain(["${env.INCLUDE}".to_owned()]).collect::<BTreeSet<_>>(),
        "defines": project.all_usage().flat_map(|usage| &usage.defines).collect::<BTreeSet<_>>(),
    });
    let task = |context: &str, args: &[String]| json!({ "taskLabel": format!("cubuild {context}"), "appliesTo": "/", "type": "launch", "contextType": context, "command": "cubuild", "args": args });
    let launches = programs(plan, "${workspaceRoot}").into_iter().map(|(name, program, args, dir)| {
            json!({ "type": "default", "name": name, "project": program.trim_start_matches("${workspaceRoot}/"), "projectTarget": "", "args": args, "currentDir": dir })
        });
    let properties = json!({ "configurations": [properties] });
    let tasks = [task("build", build), task("clean", &["clean".to_owned()])];
    let tasks = json!({ "version": "0.2.1", "tasks": tasks });
    let launch = json!({ "version": "0.2.1", "configurations": launches.collect::<Vec<_>>() });
    let files = [
        ("CppProperties.json", properties),
        (".vs/tasks.vs.json", tasks),
        (".vs/launch.vs.json", launch),
    ];
    write(plan, files)
}

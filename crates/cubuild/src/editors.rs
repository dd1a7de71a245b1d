//! The few files with which an editor builds, navigates and debugs a project.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use cuda_model::TargetKind;
use serde_json::{Value, json};

use crate::{Error, Plan};

/// An editor that cubuild can set up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Editor {
    /// Visual Studio Code, with clangd or Microsoft's C++ extension, and Nsight to debug.
    VsCode,
    /// Visual Studio's Open Folder.
    VisualStudio,
}

impl Plan {
    /// Writes those of an editor's files that do not exist. `build` are the arguments that follow
    /// `cubuild` to build the project. Each path comes back with whether it was written.
    pub fn write_editor_files(
        &self,
        editor: Editor,
        build: &[String],
    ) -> Result<Vec<(PathBuf, bool)>, Error> {
        let files = match editor {
            Editor::VsCode => self.vs_code(build),
            Editor::VisualStudio => self.visual_studio(build),
        };
        let write = |(name, value): (&str, Value)| {
            let path = Path::new(self.graph.layout.root()).join(name);
            let created = std::fs::create_dir_all(path.parent().unwrap_or(&path))
                .and_then(|()| std::fs::File::create_new(&path));
            match created.and_then(|mut file| writeln!(file, "{value:#}")) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                    Err(Error::io("write", &path)(error))
                }
                result => Ok((path, result.is_ok())),
            }
        };
        files.into_iter().map(write).collect()
    }

    /// `path` with the editor's variable for the root, so that the files can be shared.
    fn in_workspace(&self, path: &str, variable: &str) -> String {
        path.strip_prefix(self.graph.layout.root())
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            .map_or(path.to_owned(), |rest| format!("{variable}{rest}"))
    }

    /// The name, path, arguments and working directory of each program.
    fn programs(&self, variable: &str) -> Vec<(&str, String, &[String], String)> {
        let layout = &self.graph.layout;
        let programs =
            self.graph.products.iter().filter(|product| product.kind == TargetKind::Executable);
        let described = programs.filter_map(|product| {
            let dir = product
                .working_dir
                .as_ref()
                .map_or(layout.root().to_owned(), |dir| layout.absolute(dir));
            Some((
                product.name.as_str(),
                self.in_workspace(&layout.absolute(product.file.as_ref()?), variable),
                &product.args[..],
                self.in_workspace(&dir, variable),
            ))
        });
        described.collect()
    }

    fn vs_code(&self, build: &[String]) -> Vec<(&'static str, Value)> {
        let top =
            self.in_workspace(&cubuild_os::path_text(self.top_build_dir()), "${workspaceFolder}");
        let nvcc = json!({
            "owner": "nvcc",
            "fileLocation": "absolute",
            "pattern": { "regexp": r"^(.+)\((\d+)\): (warning|error)[^:]*: (.*)$", "file": 1, "line": 2, "severity": 3, "message": 4 },
        });
        let task = json!({
            "label": "cubuild", "type": "process", "command": "cubuild", "args": build,
            "group": { "kind": "build", "isDefault": true }, "problemMatcher": [nvcc, "$gcc"],
        });
        let debugger = if self.graph.platform.is_windows() { "cppvsdbg" } else { "cuda-gdb" };
        let launches = self.programs("${workspaceFolder}").into_iter().map(|(name, program, args, cwd)| {
            json!({ "name": name, "type": debugger, "request": "launch", "program": program, "args": args, "cwd": cwd, "preLaunchTask": "cubuild" })
        });
        let settings = json!({
            "clangd.arguments": [format!("--compile-commands-dir={top}")],
            "C_Cpp.default.compileCommands": format!("{top}/compile_commands.json"),
            "files.associations": { "*.cu": "cuda-cpp", "*.cuh": "cuda-cpp" },
        });
        vec![
            (".vscode/settings.json", settings),
            (".vscode/tasks.json", json!({ "version": "2.0.0", "tasks": [task] })),
            (
                ".vscode/launch.json",
                json!({ "version": "0.2.0", "configurations": launches.collect::<Vec<_>>() }),
            ),
        ]
    }

    fn visual_studio(&self, build: &[String]) -> Vec<(&'static str, Value)> {
        let (project, layout) = (&self.loaded.project, &self.graph.layout);
        let usages = || {
            project
                .all_settings()
                .map(|settings| &settings.usage)
                .chain(project.targets.iter().map(|target| &target.public))
        };
        let dirs = usages()
            .flat_map(|usage| usage.include_dirs.iter().chain(&usage.system_include_dirs))
            .map(|dir| layout.absolute(dir));
        let dirs = dirs
            .chain(self.loaded.found.toolchain.toolkit.include_dirs.iter().cloned())
            .map(|dir| self.in_workspace(&dir, "${workspaceRoot}"));
        let properties = json!({
            "name": self.loaded.options.profile,
            "inheritEnvironments": ["msvc_x64"],
            "intelliSenseMode": "windows-msvc-x64",
            "includePath": dirs.chain(["${env.INCLUDE}".to_owned()]).collect::<std::collections::BTreeSet<_>>(),
            "defines": usages().flat_map(|usage| &usage.defines).collect::<std::collections::BTreeSet<_>>(),
        });
        let task = |context: &str, args: &[String]| json!({ "taskLabel": format!("cubuild {context}"), "appliesTo": "/", "type": "launch", "contextType": context, "command": "cubuild", "args": args });
        let launches = self.programs("${workspaceRoot}").into_iter().map(|(name, program, args, dir)| {
            json!({ "type": "default", "name": name, "project": program.trim_start_matches("${workspaceRoot}/"), "projectTarget": "", "args": args, "currentDir": dir })
        });
        vec![
            ("CppProperties.json", json!({ "configurations": [properties] })),
            (
                ".vs/tasks.vs.json",
                json!({ "version": "0.2.1", "tasks": [task("build", build), task("clean", &["clean".to_owned()])] }),
            ),
            (
                ".vs/launch.vs.json",
                json!({ "version": "0.2.1", "configurations": launches.collect::<Vec<_>>() }),
            ),
        ]
    }
}

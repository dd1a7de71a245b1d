//! The files that a generator makes of a graph, and writing those that changed.

use std::path::Path;

use cubuild_os::Stamp;
use cuda_model::{ActionGraph, BuildError};

/// Changes when a program of the toolchain does, even if the new one is the older file.
pub const TOOLS_FILE: &str = ".cubuild/tools";

/// Files by their paths relative to the build directory. The main one comes first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Generated {
    /// Each path with its text.
    pub files: Vec<(String, String)>,
}

/// How generated files bring themselves up to date.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Regenerate {
    /// The command that generates them. It runs in the project's root.
    pub args: Vec<String>,
    /// The variables that it gets, or does without.
    pub env: Vec<(String, Option<String>)>,
    /// The absolute paths of the files and directories whose change runs it.
    pub inputs: Vec<String>,
}

impl Generated {
    /// The main file, the files that `graph` and its actions want written, and `more`.
    pub fn new(main: (&str, String), graph: &ActionGraph, more: Vec<(String, String)>) -> Self {
        let wanted =
            graph.files.iter().chain(graph.actions.iter().flat_map(|action| &action.write_files));
        let wanted = wanted.map(|(path, text)| (path.to_string(), text.clone()));
        Self {
            files: [(main.0.to_owned(), main.1)].into_iter().chain(wanted).chain(more).collect(),
        }
    }

    /// The text of the main file.
    pub fn main(&self) -> &str {
        self.files.first().map_or("", |(_, text)| text)
    }

    /// Writes the files that differ, the main one last.
    pub fn write(&self, graph: &ActionGraph) -> Result<(), BuildError> {
        let tools = (TOOLS_FILE.to_owned(), format!("{}\n", Stamp::digest_all(&graph.tools)));
        for (file, text) in self.files.iter().chain([&tools]).rev() {
            let path = Path::new(graph.layout.build_dir()).join(file);
            cubuild_os::write_if_changed(&path, text.as_bytes())
                .map_err(BuildError::io("write", &path))?;
        }
        Ok(())
    }
}

impl Regenerate {
    /// A command that runs when one of `inputs` changes.
    pub fn new(args: Vec<String>, inputs: Vec<String>) -> Self {
        Self { args, env: Vec::new(), inputs }
    }
}

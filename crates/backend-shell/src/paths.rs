//! Lists of paths in a generated file.

use std::collections::BTreeSet;

use cuda_model::{Action, ActionKind, BuildError, FilePath};

use crate::shell::Shell;

/// Writes each path of a list after a space, and remembers those that may be deleted later.
#[derive(Debug)]
pub struct Paths<'a> {
    shell: &'a Shell<'a>,
    refused: &'static str,
    escape: fn(&str) -> String,
    removable: BTreeSet<String>,
}

impl<'a> Paths<'a> {
    /// For a format that cannot hold the characters `refused`, and holds others as `escape` writes them.
    pub fn new(shell: &'a Shell<'a>, refused: &'static str, escape: fn(&str) -> String) -> Self {
        Self { shell, refused, escape, removable: BTreeSet::new() }
    }

    /// Paths as the build tool names them.
    pub fn list(&self, paths: impl IntoIterator<Item = String>) -> Result<String, BuildError> {
        paths
            .into_iter()
            .map(|path| Ok(format!(" {}", (self.escape)(self.shell.refuse(&path, self.refused)?))))
            .collect()
    }

    /// Files of the graph.
    pub fn files(&self, files: &[FilePath]) -> Result<String, BuildError> {
        self.list(files.iter().map(|file| self.shell.path(file)))
    }

    /// The other names of an action's outputs. Dependency files give a generated header by its
    /// absolute path, which the build tool would take for another file.
    pub fn aliases(&self, action: &Action) -> Result<String, BuildError> {
        let headers = action.outputs.iter().filter(|_| action.kind == ActionKind::Generate);
        self.list(headers.map(|file| self.shell.absolute(file)))
    }

    /// Paths whose loss is a reason to run, and not an error.
    pub fn removable(
        &mut self,
        paths: impl IntoIterator<Item = String>,
    ) -> Result<String, BuildError> {
        let paths: Vec<String> = paths.into_iter().collect();
        self.removable.extend(paths.iter().cloned());
        self.list(paths)
    }

    /// What an action depends on besides its inputs: optional inputs that `exist`, tools, options files.
    pub fn implicit(
        &mut self,
        action: &Action,
        exists: &dyn Fn(&str) -> bool,
    ) -> Result<String, BuildError> {
        let others = self.removable(self.shell.other_inputs(action, exists))?;
        Ok(others + &self.list(action.write_files.iter().map(|(path, _)| self.shell.path(path)))?)
    }

    /// All paths that were listed as [`removable`](Self::removable).
    pub fn all_removable(&self) -> impl Iterator<Item = String> + '_ {
        self.removable.iter().cloned()
    }
}

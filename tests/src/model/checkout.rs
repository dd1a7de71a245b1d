//! A directory that holds the model's project, and is edited to follow it.

use std::collections::BTreeMap;

use super::project::{Entry, Project, path_in};
use crate::Sandbox;

pub(super) struct Checkout {
    /// It has the variables that the project calls for.
    pub(super) sandbox: Sandbox,
    without_variables: Sandbox,
    /// The project as it stands on the disk.
    pub(super) project: Project,
    files: BTreeMap<String, Entry>,
}

impl Checkout {
    pub(super) fn new(sandbox: Sandbox) -> Self {
        let without_variables = sandbox.clone();
        Self { sandbox, without_variables, project: Project::default(), files: BTreeMap::new() }
    }

    /// Changes just the files that differ, as a user or `git switch` would.
    pub(super) fn follow(&mut self, project: &Project) {
        let (sandbox, wanted) = (&self.sandbox, project.files());
        for path in self.files.keys().filter(|path| !wanted.contains_key(*path)) {
            std::fs::remove_file(path_in(sandbox, path)).expect("the file is there");
        }
        for (path, entry) in
            wanted.iter().filter(|(path, entry)| self.files.get(*path) != Some(entry))
        {
            let script = match entry {
                Entry::Text(text) => {
                    sandbox.write_now(&path_in(sandbox, path), text);
                    continue;
                }
                Entry::Dated(text, time) => {
                    sandbox.write_now(path, text);
                    format!("touch -d {time} {path}")
                }
                Entry::Script(body) => {
                    sandbox.write_now("../spare/script", format!("#!/bin/sh\n{body}\n"));
                    format!(
                        "install -D ../spare/script ../spare/ready && mkdir -p $(dirname {path}) && mv ../spare/ready {path}"
                    )
                }
                Entry::Link(target) => format!("ln -sfn {target} {path}"),
                Entry::Folder(header) => {
                    sandbox.write_now("../spare/new/moved.h", header);
                    format!(
                        "rm -rf ../spare/old; mv {path} ../spare/old 2>/dev/null; mv ../spare/new {path}"
                    )
                }
                Entry::Archive(source) => {
                    sandbox.write_now("../spare/vendor.c", source);
                    format!(
                        "(cd ../spare && gcc -c vendor.c && rm -f new.a && ar rcs new.a vendor.o) && mkdir -p $(dirname {path}) && mv ../spare/new.a {path}"
                    )
                }
            };
            sandbox.sh(&script).ok();
        }
        self.sandbox = project.shell(&self.without_variables);
        (self.project, self.files) = (project.clone(), wanted);
    }

    /// Has Ninja and Make run everything that an edit which they cannot notice may have reached.
    pub(super) fn touch_sources(&self) {
        self.sandbox.sh("sleep 0.02; touch src/*.c* tool/*.c generate.sh").ok();
    }
}

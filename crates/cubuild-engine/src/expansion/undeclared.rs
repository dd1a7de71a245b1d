//! Tells a user which files a command reads without declaring them, since Ninja and Make need to know.

use cuda_model::Layout;

use super::context::Context;
use crate::command::declared_inputs;
use crate::footprint::{Fact, Footprint, Usage};
use crate::roots::{is_in_python_package, is_within};

/// More undeclared inputs than this are counted, not named.
const MOST_NAMED: usize = 20;

/// Names the files that a command read although it does not declare them.
pub(super) fn explain_undeclared(context: &Context<'_>, footprint: &Footprint) {
    let declared = declared_inputs(context.action, context.layout);
    let undeclared = undeclared_reads(footprint, &declared, context.layout);
    for path in undeclared.iter().take(MOST_NAMED) {
        let short = path
            .strip_prefix(context.layout.root())
            .and_then(|rest| rest.strip_prefix('/'))
            .unwrap_or(path);
        context.explain(format!(
            "it read {short}, which it does not declare; Ninja and Make need it in `inputs`"
        ));
    }
    if let Some(more @ 1..) = undeclared.len().checked_sub(MOST_NAMED) {
        context.explain(format!("it read {more} more files that it does not declare"));
    }
}

/// Files that belong to the system or to the installation of a program that it ran are left out,
/// since nobody would declare Python's own modules. So are hidden ones elsewhere, as in `~/.pyenv`.
fn undeclared_reads(footprint: &Footprint, declared: &[String], layout: &Layout) -> Vec<String> {
    let (root, build_dir) = (layout.root(), layout.build_dir());
    let is_program =
        |(_, fact): &(String, Fact)| matches!(fact, Fact::Contents { usage: Usage::Loaded, .. });
    let program_dirs = footprint.groups.iter().filter(|group| group.facts.iter().any(is_program));
    let installations = program_dirs.filter_map(|group| group.dir.strip_suffix("/bin"));
    let foreign: Vec<&str> = (installations.chain(["/etc", "/usr", "/lib", "/var"]))
        .filter(|dir| !is_within(root, dir) && !is_within(build_dir, dir))
        .collect();
    let is_foreign = |path: &str| {
        foreign.iter().any(|dir| is_within(path, dir))
            || is_in_python_package(path)
            || (is_hidden_outside(path, root) && is_hidden_outside(path, build_dir))
    };
    let read = footprint.files_read().map(|(path, _)| source_of_bytecode(&path).unwrap_or(path));
    let mut undeclared: Vec<String> =
        read.filter(|path| !is_foreign(path) && !declared.contains(path)).collect();
    undeclared.sort_unstable();
    undeclared.dedup();
    undeclared
}

/// Whether the way from `dir` to `path` leaves `dir`, and then passes a hidden name.
fn is_hidden_outside(path: &str, dir: &str) -> bool {
    let common =
        path.split('/').zip(dir.split('/')).take_while(|(one, other)| one == other).count();
    let is_hidden = |name: &str| name.starts_with('.') && name != "..";
    !is_within(path, dir) && path.split('/').skip(common).any(is_hidden)
}

/// The module that Python has compiled into the file at `path`, if it is such a file.
fn source_of_bytecode(path: &str) -> Option<String> {
    let (dir, name) = path.rsplit_once("/__pycache__/")?;
    Some(format!("{dir}/{}.py", name.split('.').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commands_undeclared_inputs_are_named_but_not_the_systems() {
        let read =
            Fact::Contents { digest: Default::default(), executable: false, usage: Usage::Read };
        let paths = [
            "/project/make.py",
            "/project/table.csv",
            "/project/__pycache__/helper.cpython-311.pyc",
            "/usr/lib/python3/os.py",
            "/home/user/.pyenv/version",
        ];
        let footprint = Footprint::of(paths.map(|path| (path, read.clone())));
        let layout = Layout::new("/project", "/project/build");
        let undeclared = undeclared_reads(&footprint, &["/project/make.py".to_owned()], &layout);
        assert_eq!(undeclared, ["/project/helper.py", "/project/table.csv"]);
    }
}

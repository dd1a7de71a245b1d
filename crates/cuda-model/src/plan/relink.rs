//! A second link of a target, with the run path that it needs where a package will put it.
//!
//! Editing the first link's run path instead would leave traces of the old one in the file, such as
//! its length and the build id.

use super::link_line::LinkLine;
use super::{Planner, unique};
use crate::names::folder_name;
use crate::{Action, FilePath, Problem};

impl Planner<'_> {
    /// Plans the second link if it is asked for. `start` is the first one, up to its files.
    pub(super) fn relink(
        &mut self,
        index: usize,
        start: &Action,
        objects: &[FilePath],
        line: &LinkLine,
    ) {
        let name = self.nodes[index].name;
        let Some(given) = self.options.relink.get(name) else { return };
        let own = line.usage.rpath.iter().filter(|dir| dir.starts_with('$'));
        let run_path = unique(given.iter().chain(own).cloned());
        let output = FilePath::build(&format!("relinked/{}", folder_name(name)));

        let mut action = start.clone();
        action.description = format!("link {output}");
        action.outputs = vec![output.clone()];
        action.args.extend(self.gnu_link_args(objects, line, &output, &run_path));
        self.shorten(&mut action, 1);
        self.graph.actions.push(action);
        self.planned[index].relinked = Some(output);
    }

    /// Reports each second link that was asked for and cannot be made.
    pub(super) fn check_relinks(&mut self) {
        if !self.problems.is_empty() {
            return;
        }
        for name in self.options.relink.keys() {
            let index = self.indices.get(name.as_str());
            if index.is_none_or(|index| self.planned[*index].relinked.is_none()) {
                self.problems.push(Problem::new(format!(
                    "`{name}` cannot be linked with another run path; name a program, a shared library or a module of a build for Linux"
                )));
            }
        }
    }
}

//! The commands that make archives, programs and shared libraries.

use super::device_link::relocatable_code;
use super::link_line::LinkLine;
use super::{Object, Planner, strings, unique};
use crate::{Action, ActionKind, FilePath, LinkItem, Problem, Product, TargetKind};

impl Planner<'_> {
    /// Plans what a target makes of its objects.
    pub(super) fn binary(&mut self, index: usize, product: &mut Product) {
        let kind = product.kind;
        let has_objects = !self.planned[index].objects.is_empty()
            || self.nodes[index]
                .edges
                .iter()
                .filter_map(|edge| edge.dep.node())
                .any(|other| self.planned[other].passes_objects);
        self.planned[index].passes_objects =
            has_objects && matches!(kind, TargetKind::Object | TargetKind::Interface);

        // In a long chain of libraries, the links that nobody makes or asks about would be most of the work.
        let may_link_device_code = kind == TargetKind::Static
            && self.planned[index].settings.device_link.unwrap_or(self.options.export_device_links);
        let needs_line = kind.is_linked() || may_link_device_code || self.options.describe_links;
        let mut objects = if product.file.is_some() { self.all_objects(index) } else { Vec::new() };
        let line = match needs_line {
            true => self.link_device_code(index, &mut objects, product),
            false => LinkLine::default(),
        };

        let paths: Vec<FilePath> = objects.iter().map(|object| object.path.clone()).collect();
        match (kind, product.file.clone()) {
            (TargetKind::Static, Some(file)) => {
                let action =
                    self.archive(format!("archive {}", file.file_name()), &paths, file.clone());
                self.graph.actions.push(action);
                self.planned[index].archived_code = relocatable_code(&objects);
                self.planned[index].library = Some(file.clone());
                product.artifacts.push(file);
            }
            (_, Some(file)) => self.link(index, &paths, &line, file, product),
            _ => product
                .artifacts
                .extend(self.planned[index].objects.iter().map(|object| object.path.clone())),
        }
        self.describe_link(index, line, product);
    }

    /// Gathers a target's link, and plans its device link, whose object joins `objects`.
    fn link_device_code(
        &mut self,
        index: usize,
        objects: &mut Vec<Object>,
        product: &mut Product,
    ) -> LinkLine {
        let linked = self.linked(index);
        let device = self.device_inputs(objects, &linked);
        let line = self.link_line(index, &linked, !device.is_empty());
        let Some(object) = self.device_link(index, &device, &line) else { return line };
        match &product.file {
            // nvlink passes over code whose device link it finds, so one for others to use stands apart.
            Some(file)
                if product.kind == TargetKind::Static
                    && self.planned[index].settings.device_link.is_none() =>
            {
                let (stem, extension) =
                    file.as_str().rsplit_once('.').unwrap_or((file.as_str(), "a"));
                let archive = FilePath::build(&format!("{stem}.device-link.{extension}"));
                let description = format!("archive {}", archive.file_name());
                self.graph.actions.push(self.archive(description, &[object], archive.clone()));
                product.artifacts.push(archive.clone());
                product.device_link = Some(archive);
            }
            _ => {
                // Two archives whose device links both cover a third could not be linked together.
                self.planned[index].prelinked = self.device_inputs(&[], &linked).is_empty();
                objects.push(Object { path: object, relocatable: None });
            }
        }
        line
    }

    /// Records what it takes to run a target, and to link it into something outside the project.
    fn describe_link(&mut self, index: usize, line: LinkLine, product: &mut Product) {
        product.rpath.clone_from(&line.usage.rpath);
        product.runtime_dirs = line.runtime_dirs;
        // Windows has no run path, so a program needs the directories of its libraries' libraries too.
        if self.toolchain.platform.is_windows() {
            let products = line.own.iter().filter_map(|other| self.product_of(*other));
            let theirs = products.flat_map(|other| other.runtime_dirs.iter().cloned());
            product.runtime_dirs = unique(product.runtime_dirs.drain(..).chain(theirs));
        }
        if !self.options.describe_links {
            return;
        }
        let file = self.planned[index].library.as_ref();
        product.link.extend(file.map(|file| LinkItem::File(self.layout.absolute(file))));
        if product.kind == TargetKind::Static {
            product.link_candidates = self.link_candidates(&line.usage.flags.link, &line.external);
        }
        product.link.extend(match product.kind {
            TargetKind::Shared => self.public_link(index),
            _ => self.described_items(&line.own, &line.usage.flags.link, line.external),
        });
    }

    pub(super) fn archive(
        &self,
        description: String,
        objects: &[FilePath],
        output: FilePath,
    ) -> Action {
        let (tool, written) = (&self.toolchain.host.archiver, self.layout.argument(&output));
        // `q` keeps objects of one name from different folders. `D` leaves out times and owners.
        let head = if self.msvc() {
            strings([tool, "/nologo", &format!("/OUT:{written}")])
        } else {
            strings([tool, "qcsD", &written])
        };
        let mut action =
            self.tool_action(ActionKind::Archive, description, head.to_vec(), output, false);
        action.args.extend(objects.iter().map(|path| self.layout.argument(path)));
        action.inputs = objects.to_vec();
        action.delete_first = true;
        self.shorten(&mut action, head.len());
        action
    }

    fn link(
        &mut self,
        index: usize,
        objects: &[FilePath],
        line: &LinkLine,
        file: FilePath,
        product: &mut Product,
    ) {
        let (target, host) = (&self.project.targets[index], &self.toolchain.host);
        if objects.is_empty() && line.own.is_empty() {
            let message = "there is nothing to link: the target has no source that supports a requested architecture";
            let reported =
                target.all_sources().next().is_none() && self.nodes[index].edges.is_empty();
            return self
                .problems
                .extend((!reported).then(|| Problem::new(message).under("sources")));
        }
        let (version, soversion) =
            if self.msvc() { Default::default() } else { target.version_suffixes() };
        let (real, soname) = (file.with_suffix(&version), file.with_suffix(&soversion));
        let description = format!("link {}", file.file_name());
        let mut action = self.tool_action(
            ActionKind::Link,
            description,
            vec![host.linker.clone()],
            real.clone(),
            false,
        );
        action.inputs = objects.to_vec();
        action
            .inputs
            .extend(line.own.iter().filter_map(|other| self.planned[*other].library.clone()));
        action.inputs.extend(line.external.iter().filter_map(|item| match item {
            LinkItem::File(path) => Some(self.layout.classify(&FilePath::new(path))),
            _ => None,
        }));
        action.order_only = self.made_first(index);
        action.optional_inputs = self.link_candidates(&line.usage.flags.link, &line.external);

        let mut library = file.clone();
        if self.msvc() {
            library = FilePath::Build(format!("lib/{}.lib", target.base_name()));
            action.args.extend(self.msvc_link_args(index, objects, line, &file, &library));
            action.outputs.extend((target.kind == TargetKind::Shared).then(|| library.clone()));
        } else {
            action.args.extend_from_slice(&host.flags);
            action
                .args
                .extend((target.kind != TargetKind::Executable).then(|| "-shared".to_owned()));
            action.args.extend(
                (target.kind == TargetKind::Shared)
                    .then(|| format!("-Wl,-soname,{}", soname.file_name())),
            );
            let position_dependent = target.kind == TargetKind::Executable
                && line
                    .own
                    .iter()
                    .chain([&index])
                    .any(|node| self.planned[*node].settings.pic == Some(false));
            action.args.extend(position_dependent.then(|| "-no-pie".to_owned()));
            self.relink(index, &action, objects, line);
            let run_path = self.run_path(line, &real);
            action.args.extend(self.gnu_link_args(objects, line, &real, &run_path));
        }
        product.artifacts.extend_from_slice(&action.outputs);
        self.shorten(&mut action, 1);
        self.graph.actions.push(action);

        // The name for linking leads to the soname, and that to the file.
        for (link, to) in
            [(&soname, &real), (&file, &soname)].into_iter().filter(|(link, to)| link != to)
        {
            let args = strings(["ln", "-sf", to.file_name(), &self.layout.argument(link)]).to_vec();
            let mut action = Action::new(
                ActionKind::Copy,
                format!("symlink {}", link.file_name()),
                args,
                link.clone(),
            );
            action.inputs.push(to.clone());
            self.graph.actions.push(action);
            product.artifacts.push(link.clone());
        }
        self.planned[index].library = (target.kind == TargetKind::Shared).then_some(library);
    }
}

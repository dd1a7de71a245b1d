//! The commands that make archives, programs and shared libraries.

use super::deps::{Dep, closure};
use super::link_line::LinkLine;
use super::{Object, Planner, strings, unique};
use crate::{Action, ActionKind, FilePath, LinkItem, Problem, Product, TargetKind};

impl Planner<'_> {
    /// Plans what a target makes of its objects.
    pub(super) fn binary(&mut self, index: usize, product: &mut Product) {
        let linked = self.linked(index);
        let mut objects = self.all_objects(index);
        let device = self.device_inputs(index, &objects, &linked);
        let line = self.link_line(index, &linked, !device.is_empty());
        let mut device_link = self.device_link(index, &device, &line.usage);
        // nvlink passes over code whose device link it finds, so one for others to use stands apart.
        if product.kind == TargetKind::Static
            && self.planned[index].settings.device_link.is_none()
            && let Some((object, file)) = device_link.take().zip(product.file.as_ref())
        {
            let (stem, extension) = file.as_str().rsplit_once('.').unwrap_or((file.as_str(), "a"));
            let archive = FilePath::build(&format!("{stem}.device-link.{extension}"));
            let action = self.archive(
                format!("archive {}", archive.file_name()),
                &[object],
                archive.clone(),
            );
            self.graph.actions.push(action);
            product.artifacts.push(archive.clone());
            product.device_link = Some(archive);
        }

        // Two archives whose device links both cover a third could not be linked together.
        self.planned[index].prelinked =
            device_link.is_some() && self.device_inputs(index, &[], &linked).is_empty();
        objects.extend(device_link.map(|path| Object { path, relocatable: None }));
        let paths: Vec<FilePath> = objects.iter().map(|object| object.path.clone()).collect();

        match (product.kind, product.file.clone()) {
            (TargetKind::Static, Some(file)) => {
                let action =
                    self.archive(format!("archive {}", file.file_name()), &paths, file.clone());
                self.graph.actions.push(action);
                self.planned[index].objects = objects;
                self.planned[index].library = Some(file.clone());
                product.artifacts.push(file);
            }
            (_, Some(file)) => self.link(index, &paths, &line, file, product),
            _ => product
                .artifacts
                .extend(self.planned[index].objects.iter().map(|object| object.path.clone())),
        }

        let own = self.planned[index]
            .library
            .iter()
            .chain(line.own.iter().filter_map(|other| self.planned[*other].library.as_ref()));
        product.link = own.map(|file| LinkItem::File(self.layout.absolute(file))).collect();
        if product.kind == TargetKind::Static {
            product.link_candidates = self.link_candidates(&line.usage.flags.link, &line.external);
        }
        product.rpath.clone_from(&line.usage.rpath);
        if product.kind == TargetKind::Shared {
            product.link.truncate(1);
            product.link.extend(self.public_link(index));
        } else {
            product.link.extend(
                line.usage.flags.link.iter().cloned().map(LinkItem::Flag).chain(line.external),
            );
        }
        product.runtime_dirs = line.runtime_dirs;
        // Windows has no run path, so a program needs the directories of its libraries' libraries too.
        for other in line.own.iter().filter(|_| self.toolchain.platform.is_windows()) {
            let theirs =
                self.graph.product(self.nodes[*other].name).map(|other| other.runtime_dirs.clone());
            product.runtime_dirs =
                unique(product.runtime_dirs.drain(..).chain(theirs.unwrap_or_default()));
        }
    }

    /// What the users of a shared library link besides it.
    fn public_link(&self, index: usize) -> Vec<LinkItem> {
        let public = closure(self.nodes, index, |_, edge| edge.public);
        let items = public.into_iter().flat_map(|dep| match dep {
            Dep::Node(other) => self
                .graph
                .product(self.nodes[other].name)
                .map(|other| other.link.clone())
                .unwrap_or_default(),
            Dep::Library(_, library) => library.link.clone(),
        });
        items.collect()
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
            let reported = target.sources.is_empty() && self.nodes[index].edges.is_empty();
            return self
                .problems
                .extend((!reported).then(|| Problem::about(&target.name, message)));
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
            action.args.extend(self.gnu_link_args(objects, line, &real));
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

//! The commands that make archives, programs and shared libraries.

use super::deps::{Dep, closure};
use super::link_line::{LinkLine, parent};
use super::{Object, Planner, files, strings, unique};
use crate::{Action, ActionKind, FilePath, LinkItem, Problem, Product, TargetKind};

impl Planner<'_> {
    /// Plans what a target makes of its objects.
    pub(super) fn binary(&mut self, index: usize, product: &mut Product) {
        let linked = self.linked(index);
        let mut objects = self.all_objects(index);
        let device = self.device_inputs(index, &objects, &linked);
        let line = self.link_line(index, &linked, !device.is_empty());
        self.planned[index].needs_driver =
            line.own.iter().any(|other| self.planned[*other].needs_driver)
                || linked
                    .iter()
                    .any(|dep| matches!(dep, Dep::Library(_, library) if library.needs_driver));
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
            return self.problems.push(Problem::about(&target.name, message));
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

    fn gnu_link_args(
        &self,
        objects: &[FilePath],
        line: &LinkLine,
        output: &FilePath,
    ) -> Vec<String> {
        // Options such as --as-needed act on what follows them, and libraries on what precedes them.
        let (late, early): (Vec<_>, Vec<_>) = split_link_flags(&line.usage.flags.link);
        let mut args = early;
        args.extend(strings(["-o", &self.layout.argument(output)]));
        args.extend(objects.iter().map(|path| self.layout.argument(path)));
        for (library, whole) in self.own_libraries(line) {
            args.extend(if whole {
                vec!["-Wl,--whole-archive".to_owned(), library, "-Wl,--no-whole-archive".to_owned()]
            } else {
                vec![library]
            });
        }
        args.extend(late);
        args.extend(line.external.iter().map(|item| match item {
            LinkItem::File(text) | LinkItem::Flag(text) => text.clone(),
            LinkItem::Name(name) if name.ends_with(".a") || name.contains(".so") => {
                format!("-l:{}", name.trim_start_matches(':'))
            }
            LinkItem::Name(name) => format!("-l{name}"),
            LinkItem::Dir(dir) => format!("-L{dir}"),
        }));
        let dirs = line.runtime_dirs.iter().map(|dir| match dir {
            FilePath::Build(_) => from_origin(&parent(output), dir),
            _ => self.layout.absolute(dir),
        });
        let stubs = |dir: &String| dir.ends_with("/stubs");
        for dir in unique(line.usage.rpath.iter().cloned().chain(dirs.filter(|dir| !stubs(dir)))) {
            args.extend(if dir.contains(',') {
                strings(["-Xlinker", "-rpath", "-Xlinker", &dir]).to_vec()
            } else {
                vec![format!("-Wl,-rpath,{dir}")]
            });
        }
        // The driver that a shared library needs may not be on this machine.
        let needs_driver = |other: &usize| {
            self.planned[*other].needs_driver
                && self.nodes[*other].kind() == Some(TargetKind::Shared)
        };
        args.extend(
            line.own.iter().any(needs_driver).then(|| "-Wl,--allow-shlib-undefined".to_owned()),
        );
        args
    }

    fn msvc_link_args(
        &self,
        index: usize,
        objects: &[FilePath],
        line: &LinkLine,
        output: &FilePath,
        import: &FilePath,
    ) -> Vec<String> {
        let kind = self.project.targets[index].kind;
        let mut args = strings([
            "/nologo",
            "/INCREMENTAL:NO",
            &format!("/OUT:{}", self.layout.argument(output)),
        ])
        .to_vec();
        args.extend((kind != TargetKind::Executable).then(|| "/DLL".to_owned()));
        args.extend(
            (kind == TargetKind::Shared)
                .then(|| format!("/IMPLIB:{}", self.layout.argument(import))),
        );
        args.extend(
            (self.planned[index].settings.debug == Some(true)).then(|| "/DEBUG".to_owned()),
        );
        // The toolkit's static libraries ask for /MT's runtime, whatever the program uses.
        let runtime = self.planned[index].settings.msvc_runtime.unwrap_or_default();
        args.extend(
            (self.planned[index].uses_cuda && runtime != cuda_arch::MsvcRuntime::Static)
                .then(|| "/NODEFAULTLIB:LIBCMT".to_owned()),
        );
        args.extend_from_slice(&line.usage.flags.link);
        args.extend(objects.iter().map(|path| self.layout.argument(path)));
        args.extend(self.own_libraries(line).map(|(library, whole)| {
            if whole { format!("/WHOLEARCHIVE:{library}") } else { library }
        }));
        args.extend(line.external.iter().map(|item| match item {
            LinkItem::File(text) | LinkItem::Flag(text) => text.clone(),
            LinkItem::Name(name) => format!("{}.lib", name.trim_end_matches(".lib")),
            LinkItem::Dir(dir) => format!("/LIBPATH:{dir}"),
        }));
        args
    }

    /// The project's libraries as arguments, and whether all of each is wanted.
    fn own_libraries<'l>(
        &'l self,
        line: &'l LinkLine,
    ) -> impl Iterator<Item = (String, bool)> + 'l {
        line.own.iter().filter_map(|other| {
            Some((
                self.layout.argument(self.planned[*other].library.as_ref()?),
                self.nodes[*other].target?.whole_archive,
            ))
        })
    }

    /// Every file that the linker might read for a flag, or for a library that is given by name.
    pub(super) fn link_candidates(&self, flags: &[String], external: &[LinkItem]) -> Vec<FilePath> {
        let words: Vec<&str> = flags.iter().flat_map(|flag| flag.split(',')).collect();
        let values = |option: &str| -> Vec<&str> {
            let value = |index: usize| match words[index].strip_prefix(option)? {
                "" => words.get(index + 1).copied(),
                joined => Some(joined),
            };
            (0..words.len()).filter_map(value).collect()
        };
        let (mut dirs, mut names) = (values("-L"), values("-l"));
        for item in external {
            match item {
                LinkItem::Dir(dir) => dirs.push(dir),
                LinkItem::Name(name) => names.push(name),
                _ => {}
            }
        }
        dirs.extend(self.toolchain.host.lib_dirs.iter().map(String::as_str));
        let files = names.into_iter().flat_map(|name| match name.trim_start_matches(':') {
            name if self.msvc() => vec![format!("{}.lib", name.trim_end_matches(".lib"))],
            file if file.ends_with(".a") || file.contains(".so") => vec![file.to_owned()],
            name => vec![format!("lib{name}.so"), format!("lib{name}.a")],
        });
        let paths = files
            .flat_map(|file| dirs.iter().map(move |dir| FilePath::new(&format!("{dir}/{file}"))));
        paths
            .map(|path| self.layout.classify(&path))
            .chain(files::named_in(flags, self.layout))
            .collect()
    }
}

/// Link flags that name libraries, and the others.
fn split_link_flags(flags: &[String]) -> (Vec<String>, Vec<String>) {
    let names_library = |flag: &String| {
        flag.starts_with("-l")
            || (!flag.starts_with('-') && (flag.ends_with(".a") || flag.ends_with(".so")))
    };
    // From the first library on the order is the user's own, as in `--start-group -la -lb --end-group`.
    let Some(mut first) = flags.iter().position(names_library) else {
        return (Vec::new(), flags.to_vec());
    };
    let brackets = ["--start-group", "--whole-archive", "-Bstatic", "--push-state", "-Xlinker"];
    while first > 0 && brackets.iter().any(|opening| flags[first - 1].contains(opening)) {
        first -= 1;
    }
    (flags[first..].to_vec(), flags[..first].to_vec())
}

/// `to` as the loader finds it from a binary in `from`, both in the build directory.
fn from_origin(from: &FilePath, to: &FilePath) -> String {
    if from == to {
        return "$ORIGIN".to_owned();
    }
    let up = "/..".repeat(from.as_str().split('/').filter(|part| *part != ".").count());
    format!("$ORIGIN{up}/{to}")
}

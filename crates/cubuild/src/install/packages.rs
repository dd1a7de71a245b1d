//! What the package files of pkg-config and of CMake both say of an installed library.

use std::collections::HashSet;
use std::path::Path;

use cuda_model::internal::LinkerState;
use cuda_model::{FilePath, LinkItem, Product, TargetKind};

use crate::plan::Plan;

/// Stands for the prefix while a path is being assembled and escaped.
pub(super) const PREFIX: &str = "\u{1}";

/// The libraries of a project, as they are installed.
pub(super) struct Package<'a> {
    pub(super) plan: &'a Plan,
    pub(super) name: &'a str,
    pub(super) version: &'a str,
    pub(super) libraries: Vec<&'a Product>,
    /// The paths of the archives that are linked whole, in the build directory.
    whole_archives: HashSet<String>,
}

/// Whether a directory's headers are the project's to install. Those of a dependency's tree are,
/// since the project's own include them. An installed package has its own already.
pub(super) fn is_own(plan: &Plan, dir: &FilePath) -> bool {
    let trees = plan.loaded.project.dependencies.values();
    let is_in = |tree: &FilePath| Path::new(dir.as_str()).starts_with(tree.as_str());
    !matches!(dir, FilePath::External(_)) || trees.into_iter().any(is_in)
}

impl<'a> Package<'a> {
    pub(super) fn new(plan: &'a Plan, libraries: Vec<&'a Product>) -> Self {
        let (project, graph) = (&plan.loaded.project, &plan.graph);
        let whole = project
            .targets
            .iter()
            .filter(|target| target.whole_archive && !graph.platform.is_windows());
        let files = whole.filter_map(|target| target.output(&graph.platform));
        Self {
            plan,
            name: &project.name,
            version: project.version.as_deref().unwrap_or("0"),
            libraries,
            whole_archives: files.map(|file| graph.layout.absolute(&file)).collect(),
        }
    }

    pub(super) fn is_windows(&self) -> bool {
        self.plan.graph.platform.is_windows()
    }

    /// Where a file is once it is installed.
    pub(super) fn installed(&self, path: &str) -> String {
        match path.strip_prefix(self.plan.graph.layout.build_dir()) {
            Some("") => PREFIX.to_owned(),
            Some(rest) if rest.starts_with('/') => self.in_prefix(&rest[1..]),
            _ => path.to_owned(),
        }
    }

    /// The same for a path that is relative to the build directory.
    pub(super) fn in_prefix(&self, path: &str) -> String {
        format!("{PREFIX}/{}", self.below_prefix(path))
    }

    pub(super) fn below_prefix(&self, path: &str) -> String {
        self.plan.loaded.options.installed_path(path)
    }

    /// The relative path from that place of the folder `dir` to the prefix.
    pub(super) fn way_up(&self, dir: &str) -> String {
        let dir = self.below_prefix(dir);
        vec![".."; dir.split('/').filter(|part| *part != ".").count()].join("/")
    }

    pub(super) fn include_dirs(&self, library: &Product) -> Vec<String> {
        let installed = library
            .include_dirs
            .iter()
            .any(|dir| is_own(self.plan, dir))
            .then(|| format!("{PREFIX}/include"));
        let others = library
            .include_dirs
            .iter()
            .filter(|dir| !is_own(self.plan, dir))
            .chain(&library.system_include_dirs);
        let others = others
            .map(|dir| self.plan.graph.layout.absolute(dir))
            .filter(|dir| !self.plan.loaded.found.toolchain.host.include_dirs.contains(dir));
        installed.into_iter().chain(others).collect()
    }

    /// What a program links to use `library`, with installed paths.
    ///
    /// Other tools move and drop the words of a link. So libraries that a flag acts on become one
    /// word together with that flag, as in `-Wl,--whole-archive,-lx,--no-whole-archive`.
    pub(super) fn link_items(&self, library: &Product) -> Vec<LinkItem> {
        let (mut items, mut state, mut group) = (Vec::new(), LinkerState::default(), Vec::new());
        for item in &library.link {
            let was_neutral = state.is_neutral();
            let item = match item {
                LinkItem::File(path) if self.whole_archives.contains(path) => LinkItem::Flag(
                    format!("-Wl,--whole-archive,{},--no-whole-archive", self.installed(path)),
                ),
                LinkItem::File(path) => LinkItem::File(self.installed(path)),
                LinkItem::Dir(dir) => LinkItem::Dir(self.installed(dir)),
                LinkItem::Flag(flag) => {
                    state.pass(flag);
                    self.item_of_flag(flag)
                }
                other => other.clone(),
            };
            let word = word_of(&item);
            match word.strip_prefix("-Wl,") {
                _ if was_neutral && state.is_neutral() => items.push(item),
                Some(list) => group.push(list.to_owned()),
                None if matches!(item, LinkItem::File(_) | LinkItem::Name(_)) => group.push(word),
                None => items.push(item),
            }
            if state.is_neutral() && !group.is_empty() {
                items.push(LinkItem::Flag(format!("-Wl,{}", std::mem::take(&mut group).join(","))));
            }
        }
        // A flag that is never undone, such as `--no-as-needed`, brackets nothing.
        items.extend(group.into_iter().map(|word| {
            match word.starts_with("-l") || !word.starts_with('-') {
                true => self.item_of_flag(&word),
                false => LinkItem::Flag(format!("-Wl,{word}")),
            }
        }));
        // A C program's link has no C++ library of its own accord.
        if library.kind != TargetKind::Shared && self.has_archives(library) && !self.is_windows() {
            let uses_libcxx = library.link.contains(&LinkItem::Flag("-stdlib=libc++".to_owned()));
            items.extend(
                [if uses_libcxx { "c++" } else { "stdc++" }, "m"]
                    .map(|name| LinkItem::Name(name.to_owned())),
            );
        }
        items
    }

    fn has_archives(&self, library: &Product) -> bool {
        library.link.iter().any(|item| matches!(item, LinkItem::File(path) if path.ends_with(".a")))
    }

    fn item_of_flag(&self, flag: &str) -> LinkItem {
        let absolute =
            |path: &str| self.installed(&self.plan.graph.layout.absolute(&FilePath::new(path)));
        match (flag.strip_prefix("-L"), flag.strip_prefix("-l")) {
            _ if self.is_windows() => LinkItem::Flag(flag.to_owned()),
            (Some(dir), _) => LinkItem::Dir(absolute(dir)),
            (_, Some(name)) => LinkItem::Name(name.to_owned()),
            _ if flag.starts_with(PREFIX) => LinkItem::File(flag.to_owned()),
            _ if !flag.starts_with('-') && (flag.ends_with(".a") || flag.contains(".so")) => {
                LinkItem::File(absolute(flag))
            }
            _ => LinkItem::Flag(flag.to_owned()),
        }
    }
}

/// An item as the driver that links takes it.
pub(super) fn word_of(item: &LinkItem) -> String {
    match item {
        LinkItem::Name(name) if name.ends_with(".a") || name.contains(".so") => {
            format!("-l:{}", name.trim_start_matches(':'))
        }
        LinkItem::Name(name) => format!("-l{name}"),
        LinkItem::Dir(dir) => format!("-L{dir}"),
        LinkItem::File(word) | LinkItem::Flag(word) => word.clone(),
        _ => String::new(),
    }
}

/// The project's own archives among `items`, and the place after the last of its files.
pub(super) fn own_archives(items: &[LinkItem]) -> (Vec<&str>, usize) {
    let count = items
        .iter()
        .take_while(|item| !matches!(item, LinkItem::Dir(_)) && word_of(item).contains(PREFIX))
        .count();
    let archives = items[..count].iter().filter_map(|item| match item {
        LinkItem::File(path) if path.ends_with(".a") => Some(path.as_str()),
        _ => None,
    });
    (archives.collect(), count)
}

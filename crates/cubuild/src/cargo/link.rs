//! A link line as rustc takes it: search paths, libraries by name, and arguments.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use cubuild_os::{Digest, path_text};
use cuda_arch::HostFamily;
use cuda_model::{FilePath, LinkItem, Product};

use super::directives::Directives;
use super::host::Cargo;
use crate::error::{CargoError, Error};
use crate::plan::Plan;

/// These act on the libraries after them, and rustc puts all arguments after all libraries.
const POSITIONAL: [&str; 6] =
    ["--whole-archive", "--no-as-needed", "-Bstatic", "-dn", "-non_shared", "--push-state"];

/// rustc links only the shared libraries that are needed anyway.
const WITHOUT_EFFECT: [&str; 2] = ["-Wl,--push-state,--as-needed", "-Wl,--pop-state"];

const GROUP_START: [&str; 3] = ["--start-group", "-start-group", "-("];
const GROUP_END: [&str; 3] = ["--end-group", "-end-group", "-)"];

/// rustc refuses a library that is named twice with modifiers. So for each `OUT_DIR` and name, this
/// has the directory of links of the script's first build that used the name.
static NAMED: Mutex<BTreeMap<(PathBuf, String), PathBuf>> = Mutex::new(BTreeMap::new());

struct Link<'a> {
    plan: &'a Plan,
    cargo: &'a Cargo,
    directives: &'a mut Directives,
    /// Links to the libraries from outside. rustc takes no path, and another directory might have
    /// a file of the same name. `cargo run` and `cargo test` also put this one on the loader's path.
    links: PathBuf,
    /// The directories in which the linker looks for a name.
    dirs: Vec<String>,
    /// The libraries since `--start-group`, as a linker script names them.
    group: Option<Vec<String>>,
}

/// Tells Cargo all that the crate must link for `archive`.
pub(super) fn link(
    plan: &Plan,
    archive: &Product,
    cargo: &Cargo,
    directives: &mut Directives,
) -> Result<(), Error> {
    let links = plan.top_build_dir().join(".links");
    drop(std::fs::remove_dir_all(&links));
    std::fs::create_dir_all(&links).map_err(Error::io("create", &links))?;
    let mut link = Link { plan, cargo, directives, links, dirs: Vec::new(), group: None };
    link.search(&path_text(&link.links));

    let whole = plan.loaded.project.targets.iter().any(|target| target.whole_archive);
    let mut items = archive.link.iter();
    if let Some(LinkItem::File(path)) = items.next() {
        link.file(path, if whole { "static:+whole-archive," } else { "static:" })?;
    }
    for item in items {
        match item {
            // The toolkit's archives are not bundled: two crates would bring two copies.
            LinkItem::File(path) if path.ends_with(".a") => link.file(path, "static:-bundle,")?,
            LinkItem::File(path) => link.file(path, "dylib:")?,
            LinkItem::Dir(dir) => link.search(dir),
            LinkItem::Name(name) => link.name(name)?,
            LinkItem::Flag(flag) if flag == "-L" || flag == "-l" => {
                return Err(CargoError::FlagWithoutValue { flag: flag.clone() }.into());
            }
            LinkItem::Flag(flag) => link.flag(flag)?,
            _ => {}
        }
    }
    link.end_group()?;
    if !plan.graph.platform.is_windows() {
        link.name(if cargo.crt_static() { "libstdc++.a" } else { "stdc++" })?;
        let dirs = archive.runtime_dirs.iter().map(|dir| plan.graph.layout.absolute(dir));
        for dir in archive.rpath.iter().cloned().chain(dirs.filter(|dir| !is_stubs(dir))) {
            for arg in ["-Xlinker", "-rpath", "-Xlinker", &dir] {
                link.directives.add("rustc-link-arg", arg);
            }
        }
    }
    link.runtime_libraries(archive)
}

/// The driver's stub must never be loaded.
fn is_stubs(dir: &str) -> bool {
    dir.ends_with("/stubs")
}

impl Link<'_> {
    fn search(&mut self, dir: &str) {
        self.dirs.push(dir.to_owned());
        self.directives
            .add("rustc-link-search", format!("native={}", self.cargo.as_cargo_names(dir)));
    }

    fn name(&mut self, name: &str) -> Result<(), Error> {
        let file = name.trim_start_matches(':');
        let is_file = file != name || name.ends_with(".a") || name.contains(".so");
        if let Some(group) = &mut self.group {
            group.push(if is_file { format!("\"{file}\"") } else { format!("-l{name}") });
            return Ok(());
        }
        if !is_file {
            self.directives.add("rustc-link-lib", name);
            return Ok(());
        }
        let dirs = self.dirs.iter().skip(1).chain(&self.plan.loaded.found.toolchain.host.lib_dirs);
        match dirs.map(|dir| format!("{dir}/{file}")).find(|path| Path::new(path).is_file()) {
            Some(path) if file.ends_with(".a") => self.file(&path, "static:-bundle,")?,
            Some(path) => self.file(&path, "dylib:")?,
            None => self.directives.add("rustc-link-lib", format!("dylib:+verbatim={file}")),
        }
        Ok(())
    }

    /// Whether no other build of the script has given rustc this name.
    fn may_name(&self, name: &str) -> bool {
        let mut named = NAMED.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (self.cargo.out_dir.clone(), name.to_owned());
        *named.entry(key).or_insert_with(|| self.links.clone()) == self.links
    }

    fn file(&mut self, path: &str, kind: &str) -> Result<(), Error> {
        if let Some(group) = &mut self.group {
            group.push(format!("\"{path}\""));
            return Ok(());
        }
        let (dir, file) = path.rsplit_once('/').unwrap_or((".", path));
        let mark = Digest::of_parts([path, &path_text(&self.links)]).to_string();
        // A shared library without a soname is loaded under the name by which it was linked.
        let name = match file.strip_suffix(".a") {
            Some(stem) => format!("{stem}-{mark:.8}.a"),
            None if self.may_name(file) => file.to_owned(),
            None => format!("{mark:.8}-{file}"),
        };
        if std::fs::read_link(self.links.join(&name)).is_ok_and(|other| other == Path::new(path)) {
            return Ok(());
        }
        if is_stubs(dir) && name == file {
            self.search(dir);
        } else {
            self.add_link(Path::new(path), &name)?;
        }
        self.directives.add("rustc-link-lib", format!("{kind}+verbatim={name}"));
        Ok(())
    }

    /// A link argument would not reach the crates that depend on this one, so few flags become one.
    fn flag(&mut self, flag: &str) -> Result<(), Error> {
        let (layout, host) = (&self.plan.graph.layout, &self.plan.loaded.found.toolchain.host);
        if WITHOUT_EFFECT.contains(&flag) {
            return Ok(());
        }
        // This flag holds the libraries that it acts on, so its place does not matter.
        if flag.starts_with("-Wl,--push-state,--no-as-needed,") && flag.ends_with(",--pop-state") {
            self.directives.add("rustc-link-arg", flag);
            return Ok(());
        }
        if flag.split(',').any(|part| POSITIONAL.contains(&part)) {
            return Err(CargoError::PositionalFlag { flag: flag.to_owned() }.into());
        }
        let for_linker = flag.strip_prefix("-Wl,").unwrap_or_default();
        let is_bracket = |word: &str| GROUP_START.contains(&word) || GROUP_END.contains(&word);
        if !for_linker.is_empty() && (self.group.is_some() || for_linker.split(',').any(is_bracket))
        {
            return for_linker.split(',').try_for_each(|word| self.word_for_linker(word));
        }
        match (flag, flag.strip_prefix("-l"), flag.strip_prefix("-L")) {
            _ if self.group.is_some() && self.is_library(flag) => {
                self.file(&layout.absolute(&FilePath::new(flag)), "")?;
            }
            ("-pthread", ..) => self.name("pthread")?,
            ("-fopenmp", ..) => {
                self.name(if host.family == HostFamily::Gnu { "gomp" } else { "omp" })?;
            }
            (_, Some(name), _) => self.name(name)?,
            (_, _, Some(dir)) => self.search(&layout.absolute(&FilePath::new(dir))),
            _ => self.directives.add("rustc-link-arg", flag),
        }
        Ok(())
    }

    /// One word of a flag such as `-Wl,--start-group,-la,-lb,--end-group`.
    fn word_for_linker(&mut self, word: &str) -> Result<(), Error> {
        if GROUP_START.contains(&word) {
            self.group.get_or_insert_default();
            Ok(())
        } else if GROUP_END.contains(&word) {
            self.end_group()
        } else if word.starts_with("-l") || word.starts_with("-L") || self.is_library(word) {
            self.flag(word)
        } else {
            self.directives.add("rustc-link-arg", format!("-Wl,{word}"));
            Ok(())
        }
    }

    /// Whether a word of a link is the path of a library.
    fn is_library(&self, word: &str) -> bool {
        (word.ends_with(".a") || word.contains(".so"))
            && Path::new(&self.plan.graph.layout.absolute(&FilePath::new(word))).is_file()
    }

    /// rustc has no groups, but a linker takes a script in place of a library. That keeps its place
    /// among the libraries, and reaches the crates that depend on this one.
    fn end_group(&mut self) -> Result<(), Error> {
        let Some(members) = self.group.take().filter(|all| !all.is_empty()) else { return Ok(()) };
        let script = format!("GROUP ( {} )\n", members.join(" "));
        let mark = Digest::of_parts([&script, &path_text(&self.links)]).to_string();
        let name = format!("group-{mark:.8}.ld");
        let path = self.links.join(&name);
        if !path.exists() {
            std::fs::write(&path, script).map_err(Error::io("write", &path))?;
            let kind = if self.cargo.crt_static() { "static:-bundle," } else { "dylib:" };
            self.directives.add("rustc-link-lib", format!("{kind}+verbatim={name}"));
        }
        Ok(())
    }

    /// Cargo puts only the search paths inside its target folder on the loader's path.
    fn runtime_libraries(&mut self, archive: &Product) -> Result<(), Error> {
        let (graph, toolkit) = (&self.plan.graph, &self.plan.loaded.found.toolchain.toolkit);
        let stems: BTreeSet<&str> = archive
            .link
            .iter()
            .filter_map(|item| match item {
                LinkItem::File(path) => path.rsplit('/').next()?.split('.').next(),
                _ => None,
            })
            .collect();
        for dir in &archive.runtime_dirs {
            let absolute = graph.layout.absolute(dir);
            if matches!(dir, FilePath::Build(_)) {
                self.search(&absolute);
                continue;
            }
            let by_name = archive.link.contains(&LinkItem::Dir(absolute.clone()))
                && !toolkit.lib_dirs.contains(&absolute);
            for entry in std::fs::read_dir(&absolute)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|_| !is_stubs(&absolute))
            {
                let name = entry.file_name().to_string_lossy().into_owned();
                // A stem also takes what a library loads itself, such as nvrtc-builtins.
                let wanted = by_name || stems.iter().any(|stem| name.starts_with(stem));
                if wanted
                    && (name.contains(".so") || name.ends_with(".dll"))
                    && !self.links.join(&name).exists()
                {
                    self.add_link(&entry.path(), &name)?;
                }
            }
        }
        Ok(())
    }

    fn add_link(&self, to: &Path, name: &str) -> Result<(), Error> {
        let at = self.links.join(name);
        if let Ok(other) = std::fs::read_link(&at) {
            return Err(CargoError::LibraryClash { first: other, second: to.to_owned() }.into());
        }
        #[cfg(unix)]
        let linked = std::os::unix::fs::symlink(to, &at);
        #[cfg(not(unix))]
        let linked = std::fs::hard_link(to, &at).or_else(|_| std::fs::copy(to, &at).map(drop));
        linked.map_err(Error::io("create", &at))
    }
}

//! Copying what was built into a prefix.
//!
//! Programs and libraries keep their places relative to each other, so the run paths that they
//! were linked with stay right.

mod cmake;
mod dlls;
mod outside;
mod packages;
mod pkg_config;
mod selection;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cuda_model::{FilePath, Product, Target, TargetKind};

use self::packages::is_own;
use self::selection::{Selection, installable};
use crate::error::{Error, RequestError};
use crate::globs::Glob;
use crate::plan::Plan;

const HEADERS: [&str; 11] =
    ["h", "hpp", "hh", "hxx", "cuh", "inl", "inc", "tpp", "ipp", "def", "tcc"];

impl Plan {
    /// Whether a header of the include directory `dir` is left out by the `install-headers` of all
    /// targets that have this directory.
    fn withholds(&self, dir: &FilePath, header: &str) -> bool {
        let (layout, targets) = (&self.graph.layout, self.loaded.project.targets.iter());
        let has_dir = |target: &&Target| {
            let of_interface =
                (target.kind == TargetKind::Interface).then_some(&target.settings.usage);
            of_interface
                .into_iter()
                .chain([&target.public])
                .any(|usage| usage.include_dirs.contains(dir))
        };
        let path = layout.classify(&crate::globs::join(dir, header));
        let mut lists =
            targets.filter(has_dir).map(|target| target.install_headers.as_ref()).peekable();
        lists.peek().is_some() && lists.all(|list| list.is_some_and(|files| !files.contains(&path)))
    }

    /// The files below `dir` that some target's `install-headers` names, whatever their extension.
    fn chosen_headers(&self, dir: &str) -> Vec<String> {
        let chosen = self
            .loaded
            .project
            .targets
            .iter()
            .flat_map(|target| target.install_headers.iter().flatten());
        let below = |file| {
            Some(self.graph.layout.absolute(file).strip_prefix(dir)?.strip_prefix('/')?.to_owned())
        };
        chosen.filter_map(below).collect()
    }

    /// Installs programs, libraries, public headers and package files, and returns their paths.
    ///
    /// They must have been built, and for users of separable archives with
    /// [`export_device_links`](cuda_model::PlanOptions::export_device_links).
    pub fn install(&self, prefix: &Path) -> Result<Vec<PathBuf>, Error> {
        self.install_targets(prefix, &[])
    }

    /// Like [`install`](Self::install), for these targets and the libraries that they need. No name means all.
    ///
    /// [`goals_to_install`](Self::goals_to_install) tells what must have been built.
    pub fn install_targets(&self, prefix: &Path, names: &[String]) -> Result<Vec<PathBuf>, Error> {
        let selection = Selection::of(self, names)?;
        let (layout, options) = (&self.graph.layout, &self.loaded.options);
        let mut copies: BTreeMap<String, String> = BTreeMap::new();
        let mut add = |to: String, from: String| {
            let to = options.installed_path(&to);
            match copies.insert(to.clone(), from.clone()) {
                Some(first) if first != from => {
                    Err(RequestError::InstallClash { first, second: from, path: to })
                }
                _ => Ok(()),
            }
        };
        for product in selection.products() {
            for file in &product.artifacts {
                let shared = if product.kind.is_device() {
                    format!("share/{}/", self.loaded.project.name)
                } else {
                    String::new()
                };
                add(format!("{shared}{file}"), layout.absolute(file))?;
            }
            for dll in self.dlls(product)? {
                add(format!("bin/{}", dll.name), cubuild_os::path_text(dll.path))?;
            }
        }
        for (dir, file) in selection.extra_files() {
            add(
                FilePath::new(&format!("{dir}/{}", file.file_name())).to_string(),
                layout.absolute(file),
            )?;
        }
        let with_headers =
            selection.own.iter().filter(|product| product.kind != TargetKind::Executable);
        let dirs: BTreeSet<&FilePath> =
            with_headers.flat_map(|product| &product.include_dirs).collect();
        for dir in dirs.into_iter().filter(|dir| is_own(self, dir)) {
            let absolute = layout.absolute(dir);
            let all =
                headers(&absolute, self, prefix)?.into_iter().chain(self.chosen_headers(&absolute));
            for header in all.filter(|header| !self.withholds(dir, header)) {
                add(format!("include/{header}"), format!("{absolute}/{header}"))?;
            }
        }
        let is_lazy = |path: &&String| backend_direct::has_lazy_code(path.as_ref());
        if let Some(path) = copies.values().find(is_lazy).cloned() {
            return Err(RequestError::LazyObject { path }.into());
        }
        let mut installed = Vec::new();
        for (to, from) in &copies {
            // A link stays one only where it leads to a file that is installed beside it.
            let beside = |path: &str, name: &Path| {
                cubuild_os::path_text(Path::new(path).with_file_name(name))
            };
            let keeps_link = fs::read_link(from).is_ok_and(|name| {
                name.components().count() == 1
                    && copies.get(&beside(to, &name)) == Some(&beside(from, &name))
            });
            let to = prefix.join(to);
            copy(Path::new(from), &to, keeps_link).map_err(Error::io("install", &to))?;
            installed.push(to);
        }
        // The package goes on to describe the libraries that an earlier install has put there.
        let is_described = |product: &&Product| {
            matches!(product.kind, TargetKind::Static | TargetKind::Shared | TargetKind::Interface)
                && (selection.own.contains(product)
                    || prefix.join(pkg_config::path(self, product)).exists())
        };
        let package =
            packages::Package::new(self, installable(self).filter(is_described).collect());
        for (to, text) in pkg_config::files(&package).into_iter().chain(cmake::files(&package)) {
            let to = prefix.join(to);
            cubuild_os::write_if_changed(&to, text.as_bytes())
                .map_err(Error::io("install", &to))?;
            installed.push(to);
        }
        Ok(installed)
    }

    /// On Windows, the DLLs from outside that a binary names, and those that they name.
    fn dlls(&self, product: &Product) -> Result<Vec<dlls::Dll>, Error> {
        let needs_dlls = self.graph.platform.is_windows() && product.kind.is_linked();
        let Some(binary) = self.path_of(product).filter(|_| needs_dlls) else {
            return Ok(Vec::new());
        };
        let outside = product.runtime_dirs.iter().filter(|dir| !matches!(dir, FilePath::Build(_)));
        dlls::named_by(binary, outside.map(|dir| self.graph.layout.absolute(dir)))
    }
}

/// The headers below `dir`. In a directory named `include`, so are files without an extension.
fn headers(dir: &str, plan: &Plan, prefix: &Path) -> Result<Vec<String>, Error> {
    // As a root of its own, a directory of generated headers is read like any other.
    let layout = cuda_model::Layout::new(dir, &format!("{dir}/{}", cubuild_os::STATE_DIR));
    let all = Glob::new(&FilePath::new("."), "**/*", &layout)?;
    let is_header = |file: &FilePath| {
        file.file_name()
            .rsplit_once('.')
            .map_or(dir.ends_with("/include"), |(_, extension)| HEADERS.contains(&extension))
    };
    let prefix = prefix.canonicalize().ok().filter(|prefix| !Path::new(dir).starts_with(prefix));
    let installed = |file: &FilePath| {
        prefix.as_ref().is_some_and(|prefix| Path::new(&layout.absolute(file)).starts_with(prefix))
    };
    let files =
        all.expand(&layout, plan.top_build_dir(), &Default::default(), &mut Default::default());
    Ok(files
        .into_iter()
        .filter(|file| is_header(file) && !installed(file))
        .map(|file| file.to_string())
        .collect())
}

/// Replaces `to` in one step, so that a running program keeps its file. An equal file keeps its time.
fn copy(from: &Path, to: &Path, keeps_link: bool) -> std::io::Result<()> {
    let contents = |path: &Path| {
        Some((cubuild_os::Digest::of_file(path).ok()?, fs::metadata(path).ok()?.permissions()))
    };
    if !keeps_link
        && !to.is_symlink()
        && contents(to).is_some_and(|old| Some(old) == contents(from))
    {
        return Ok(());
    }
    let (scratch, _) = cubuild_os::Scratch::file_beside(to)?;
    #[cfg(unix)]
    if keeps_link {
        fs::remove_file(scratch.path())?;
        std::os::unix::fs::symlink(fs::read_link(from)?, scratch.path())?;
        return scratch.persist(to);
    }
    fs::copy(from, scratch.path())?;
    scratch.persist(to)
}

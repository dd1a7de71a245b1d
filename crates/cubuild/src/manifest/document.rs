//! A manifest and those that it includes, found and parsed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cuda_arch::VersionReq;
use cuda_model::{FilePath, Layout};

use super::diagnostics::{self, Diagnostic};
use super::tree::{self, File, Node};
use crate::error::Error;
use crate::globs::Glob;
use crate::watched::Watched;

/// Far above real use, and low enough for a quick refusal.
const MAX_BYTES: u64 = 32 << 20;
const MAX_FILES: usize = 10_000;

/// A manifest and those that it includes, parsed but not yet evaluated.
#[derive(Debug, Clone)]
pub struct Manifest {
    root: PathBuf,
    /// The main one first.
    pub(super) files: Arc<[File]>,
    pub(super) watched: Watched,
}

impl Manifest {
    /// The file's name.
    pub const FILE_NAME: &'static str = "cubuild.toml";

    /// Reads the manifest at `path`, or in the directory `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = if path.as_ref().is_dir() {
            path.as_ref().join(Self::FILE_NAME)
        } else {
            path.as_ref().to_owned()
        };
        let missing = |error| Error::Request(format!("cannot read `{}`: {error}", path.display()));
        let dir = std::path::absolute(&path)
            .map_err(missing)?
            .parent()
            .unwrap_or(Path::new("/"))
            .canonicalize()
            .map_err(missing)?;
        let text = cubuild_os::path_text(&dir);
        let layout = Layout::new(&text, &format!("{text}/build/.none"));

        let (mut files, mut diagnostics, mut watched) =
            (Vec::new(), Vec::new(), Watched::default());
        let mut open = vec![FilePath::Source(
            path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        )];
        let mut seen = std::collections::BTreeSet::new();
        while let Some(path) = open.pop() {
            let absolute = layout.absolute(&path);
            if !seen.insert(Path::new(&absolute).canonicalize().unwrap_or_default()) {
                continue;
            }
            if files.len() == MAX_FILES {
                return Err(Error::Request(format!(
                    "a project may have {MAX_FILES} manifests at most; merge some"
                )));
            }
            let text = read_text(&absolute)?;
            let (tree, errors) = tree::parse(&text, files.len());
            diagnostics.extend(
                errors
                    .into_iter()
                    .map(|(place, message)| Diagnostic { place: Some(place), message }),
            );
            let file = File { path, text, tree };
            watched.files.insert(absolute);
            let patterns = [Some(&file.tree), file.tree.get("project")]
                .into_iter()
                .flatten()
                .filter_map(|table| table.get("include"));
            let mut included = Vec::new();
            for node in patterns.flat_map(Node::items) {
                let glob = node
                    .scalar()
                    .ok_or_else(|| "expected the path of a manifest".to_owned())
                    .and_then(|text| {
                        let whole = if text.ends_with(".toml") {
                            text.to_owned()
                        } else {
                            format!("{text}/{}", Self::FILE_NAME)
                        };
                        Glob::new(&file.dir(), &whole, &layout)
                    });
                match glob.map(|glob| {
                    glob.expand(&layout, &dir.join("build"), &Default::default(), &mut watched.dirs)
                }) {
                    Ok(paths) if paths.is_empty() => diagnostics.push(Diagnostic::at(
                        node,
                        "no manifest matches; correct the path, or remove it",
                    )),
                    Ok(paths) => included.extend(paths),
                    Err(why) => diagnostics.push(Diagnostic::at(node, why)),
                }
            }
            open.extend(included.into_iter().rev());
            files.push(file);
        }
        let manifest = Self { root: dir, files: files.into(), watched };
        if diagnostics.is_empty() { Ok(manifest) } else { Err(manifest.report(diagnostics)) }
    }

    /// The manifest of the project that `dir` lies in. One that is only included does not count.
    pub fn find(dir: &Path) -> Result<Self, Error> {
        let dir = dir.canonicalize().map_err(|error| {
            Error::Request(format!("cannot enter `{}`: {error}", dir.display()))
        })?;
        let mut nearest = None;
        for path in
            dir.ancestors().map(|dir| dir.join(Self::FILE_NAME)).filter(|path| path.is_file())
        {
            let manifest = Self::read(&path);
            let Some(inner) = &nearest else {
                let manifest = manifest?;
                if manifest.files[0].tree.get("project").is_some() {
                    return Ok(manifest);
                }
                nearest = Some(manifest);
                continue;
            };
            if let Some(outer) =
                manifest.ok().filter(|outer| outer.watched.files.is_superset(&inner.watched.files))
            {
                nearest = Some(outer);
            }
        }
        let (name, dir) = (Self::FILE_NAME, dir.display());
        nearest.ok_or_else(|| Error::Request(format!("there is no {name} in `{dir}` or above it; run `cubuild new NAME`, or name the project with `-C DIR`")))
    }

    /// The directory of the main manifest, to which its paths are relative.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.root.join(self.files[0].path.as_str())
    }

    pub(crate) fn requirement(&self) -> Option<VersionReq> {
        self.files[0].tree.get("project")?.get("cuda")?.scalar()?.parse().ok()
    }

    pub(crate) fn mentions(&self, flag: &str) -> bool {
        self.files.iter().any(|file| {
            file.text.contains(flag)
                && file
                    .tree
                    .find(&|node| node.scalar().is_some_and(|text| text.ends_with(flag)))
                    .is_some()
        })
    }

    pub(super) fn report(&self, diagnostics: Vec<Diagnostic>) -> Error {
        Error::Manifest(diagnostics::render(diagnostics, &self.files))
    }
}

fn read_text(path: &str) -> Result<String, Error> {
    if std::fs::metadata(path).is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
        return Err(Error::Request(format!(
            "`{path}` is larger than {} MiB, which is the limit for a manifest; use globs",
            MAX_BYTES >> 20
        )));
    }
    std::fs::read_to_string(path).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidData => {
            Error::Request(format!("`{path}` is not UTF-8 text; save it as UTF-8"))
        }
        _ => Error::Request(format!("cannot read `{path}`: {error}")),
    })
}

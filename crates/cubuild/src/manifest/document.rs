//! A manifest and those that it includes, found and parsed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cuda_arch::VersionReq;
use cuda_model::{FilePath, Layout};

use super::diagnostics::{self, Diagnostic};
use super::tree::{self, File, Node};
use crate::error::{Error, RequestError};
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
    pub(super) files: Vec<Arc<File>>,
    /// The number of the main file among those of all manifests that are evaluated together.
    pub(super) first: usize,
    pub(super) watched: Watched,
}

impl Manifest {
    /// The file's name.
    pub const FILE_NAME: &'static str = "cubuild.toml";

    /// Reads the manifest at `path`, or in the directory `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (manifest, diagnostics) = Self::parse(path.as_ref(), 0, None)?;
        if diagnostics.is_empty() { Ok(manifest) } else { Err(manifest.report(diagnostics)) }
    }

    /// The manifest with the faults of its syntax. For a dependency, `within` has the layout of the
    /// main project, and the manifest's path as that project names it.
    pub(super) fn parse(
        path: &Path,
        first: usize,
        within: Option<(&Layout, FilePath)>,
    ) -> Result<(Self, Vec<Diagnostic>), Error> {
        let path = if path.is_dir() { path.join(Self::FILE_NAME) } else { path.to_owned() };
        let missing =
            |source| RequestError::Unreadable { doing: "read", path: path.clone(), source };
        let absolute = std::path::absolute(&path).map_err(missing)?;
        let dir = absolute.parent().unwrap_or(Path::new("/")).canonicalize().map_err(missing)?;
        let text = cubuild_os::path_text(&dir);
        let own_layout = Layout::new(&text, &format!("{text}/build/.none"));
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (layout, main) = within.unwrap_or((&own_layout, FilePath::Source(name)));

        let (mut files, mut diagnostics, mut watched) =
            (Vec::new(), Vec::new(), Watched::default());
        let mut open = vec![main];
        let mut seen = std::collections::BTreeSet::new();
        while let Some(path) = open.pop() {
            let absolute = layout.absolute(&path);
            if !seen.insert(Path::new(&absolute).canonicalize().unwrap_or_default()) {
                continue;
            }
            if files.len() == MAX_FILES {
                return Err(RequestError::TooManyManifests { limit: MAX_FILES }.into());
            }
            let text = read_text(&absolute)?;
            let (tree, errors) = tree::parse(&text, first + files.len());
            diagnostics.extend(errors.into_iter().map(Diagnostic::from));
            let file = File { path, text, tree };
            watched.files.insert(absolute);
            let mut included = Vec::new();
            let tables = [&file.tree].into_iter().chain(file.tree.get("project"));
            for node in tables.flat_map(|table| table.items_of("include")) {
                match included_by(node, &file, layout, &dir.join("build"), &mut watched) {
                    Ok(paths) => included.extend(paths),
                    Err(why) => diagnostics.push(Diagnostic::at(node, why)),
                }
            }
            open.extend(included.into_iter().rev());
            files.push(Arc::new(file));
        }
        Ok((Self { root: dir, files, first, watched }, diagnostics))
    }

    /// A manifest without a file, for a project in `root` that was made in Rust.
    pub(crate) fn empty(root: &Path) -> Self {
        Self { root: root.to_owned(), files: Vec::new(), first: 0, watched: Watched::default() }
    }

    /// The manifest, as if it included one more with this text. Messages call that one `name`.
    pub(crate) fn including(mut self, name: &str, text: String) -> Result<Self, Error> {
        let (tree, errors) = tree::parse(&text, self.files.len());
        self.files.push(Arc::new(File { path: FilePath::Source(name.to_owned()), text, tree }));
        let diagnostics: Vec<Diagnostic> = errors.into_iter().map(Diagnostic::from).collect();
        if diagnostics.is_empty() { Ok(self) } else { Err(self.report(diagnostics)) }
    }

    /// The file in which `node` stands.
    pub(super) fn file_of(&self, node: &Node) -> &File {
        &self.files[node.place.0 - self.first]
    }

    /// The entries of all its tables of one kind, such as `target`, in the order written.
    pub(super) fn named(&self, kind: &'static str) -> impl Iterator<Item = &(Node, Node)> {
        self.files.iter().filter_map(move |file| file.tree.get(kind)).flat_map(Node::entries)
    }

    /// A value of `[project]`.
    pub(super) fn project_value(&self, key: &str) -> Option<&Node> {
        self.files[0].tree.get("project")?.get(key)
    }

    /// The manifest of the project that `dir` lies in. One that is only included does not count.
    pub fn find(dir: &Path) -> Result<Self, Error> {
        let missing =
            |source| RequestError::Unreadable { doing: "enter", path: dir.into(), source };
        let dir = dir.canonicalize().map_err(missing)?;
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

        nearest.ok_or_else(|| RequestError::NoManifest { dir }.into())
    }

    /// The directory of the main manifest, to which its paths are relative.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.root.join(self.files[0].path.file_name())
    }

    pub(crate) fn requirement(&self) -> Option<VersionReq> {
        self.project_value("cuda")?.scalar()?.parse().ok()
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

    fn report(&self, diagnostics: Vec<Diagnostic>) -> Error {
        diagnostics::report(diagnostics, &self.files).into()
    }
}

/// The manifests that one item of `include` names. The search passes over `build_dir`.
fn included_by(
    node: &Node,
    file: &File,
    layout: &Layout,
    build_dir: &Path,
    watched: &mut Watched,
) -> Result<Vec<FilePath>, String> {
    let mut pattern = node.scalar().ok_or("expected the path of a manifest")?.to_owned();
    if !pattern.ends_with(".toml") {
        pattern.extend(["/", Manifest::FILE_NAME]);
    }
    let glob = Glob::new(&file.dir(), &pattern, layout).map_err(|error| error.to_string())?;
    let paths = glob.expand(layout, build_dir, &Default::default(), &mut watched.dirs);
    let no_match = "no manifest matches; correct the path, or remove it";
    if paths.is_empty() { Err(no_match.to_owned()) } else { Ok(paths) }
}

fn read_text(path: &str) -> Result<String, RequestError> {
    if std::fs::metadata(path).is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
        return Err(RequestError::ManifestTooLarge {
            path: path.into(),
            limit_mib: MAX_BYTES >> 20,
        });
    }
    std::fs::read_to_string(path).map_err(|source| match source.kind() {
        std::io::ErrorKind::InvalidData => RequestError::ManifestEncoding { path: path.into() },
        _ => RequestError::Unreadable { doing: "read", path: path.into(), source },
    })
}

#[cfg(test)]
mod tests {
    use super::{MAX_BYTES, Manifest};
    use crate::error::{Error, Position, RequestError};

    fn error_of(contents: impl AsRef<[u8]>) -> Error {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(Manifest::FILE_NAME), contents).unwrap();
        let error = Manifest::read(dir.path()).unwrap_err();
        assert_eq!(error.exit_status(), 2);
        error
    }

    #[test]
    fn a_fault_has_the_position_that_its_text_shows() {
        let error = error_of("[project]\nname = 'p'\ninclude = 'none'\n");
        let Error::Manifest(error) = error else { panic!("{error}") };
        let position = Position { file: "cubuild.toml".to_owned(), line: 3, column: 11 };
        assert_eq!(error.faults[0].position, Some(position));
        assert!(error.to_string().starts_with(&error.faults[0].message));
        assert!(error.to_string().contains("cubuild.toml:3:11"), "{error}");
    }

    #[test]
    fn a_fault_in_any_long_line_is_reported() {
        for lead in ["\r", " ", "\t", "\u{3000}", "é"] {
            for length in [30, 100, 500] {
                let text = format!("[project]\n{}'\r{}]\n", lead.repeat(length), "N".repeat(120));
                assert!(error_of(text).to_string().contains("cubuild.toml:2:"));
            }
        }
    }

    #[test]
    fn a_manifest_in_another_encoding_is_named_with_the_fix() {
        let text = "# Grüße\n[project]\n";
        let latin: Vec<u8> = text.chars().map(|c| c as u8).collect();
        let utf16 = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
        for error in [latin, utf16.collect()].map(error_of) {
            assert!(matches!(error, Error::Request(RequestError::ManifestEncoding { .. })));
            assert!(
                error.to_string().ends_with("cubuild.toml` is not UTF-8 text; save it as UTF-8")
            );
        }
    }

    #[test]
    fn a_huge_manifest_is_refused() {
        let error = error_of(vec![b' '; MAX_BYTES as usize + 1]);
        assert!(
            error.to_string().contains("larger than 32 MiB, which is the limit for a manifest")
        );
    }
}

//! Paths as text with forward slashes, so that a plan is the same on every machine that makes it.

use std::fmt;

/// A file, named relative to the root that owns it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum FilePath {
    /// Relative to the project's root. It may start with `..`.
    Source(String),
    /// Relative to the build directory of the profile.
    Build(String),
    /// Absolute.
    External(String),
}

/// Where a project lies and where one profile of it is built.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Layout {
    root: String,
    build: String,
    /// `build` as a command that runs in `root` names it.
    build_arg: String,
}

impl FilePath {
    /// A path as users write it: absolute, or relative to the project's root.
    pub fn new(path: &str) -> Self {
        let path = normalize(path);
        if is_absolute(&path) { Self::External(path) } else { Self::Source(path) }
    }

    /// A file in the build directory.
    pub fn build(path: &str) -> Self {
        Self::Build(normalize(path))
    }

    /// The path, without its root.
    pub fn as_str(&self) -> &str {
        let (Self::Source(path) | Self::Build(path) | Self::External(path)) = self;
        path
    }

    /// Whether it is in the build directory.
    pub(crate) fn is_built(&self) -> bool {
        matches!(self, Self::Build(_))
    }

    /// Whether its name is a header's. Users list those for their editors, and no compiler runs on them.
    pub fn is_header(&self) -> bool {
        const HEADERS: [&str; 9] = ["h", "hpp", "hh", "hxx", "cuh", "inl", "inc", "tpp", "ipp"];
        let extension = self.file_name().rsplit_once('.').map_or("", |(_, extension)| extension);
        HEADERS.iter().any(|header| header.eq_ignore_ascii_case(extension))
    }

    /// The directory that holds it.
    pub(crate) fn parent(&self) -> Self {
        let dir = self.as_str().rsplit_once('/').map_or(".", |(dir, _)| dir);
        if self.is_built() { Self::build(dir) } else { Self::new(dir) }
    }

    /// The last component.
    pub fn file_name(&self) -> &str {
        self.as_str().rsplit('/').next().unwrap_or_default()
    }

    /// The last component without its extension.
    pub fn stem(&self) -> &str {
        self.file_name().rsplit_once('.').map_or(self.file_name(), |(stem, _)| stem)
    }

    /// The same path with `suffix` appended.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        let mut longer = self.clone();
        let (Self::Source(path) | Self::Build(path) | Self::External(path)) = &mut longer;
        path.push_str(suffix);
        longer
    }
}

impl From<&str> for FilePath {
    fn from(path: &str) -> Self {
        Self::new(path)
    }
}

impl From<String> for FilePath {
    fn from(path: String) -> Self {
        Self::new(&path)
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Layout {
    /// From two absolute paths that hold no symbolic link: the root, and `build/<profile>`.
    pub fn new(root: &str, build: &str) -> Self {
        let (root, build) = (normalize(root), normalize(build));
        let build_arg = within(&build, &root).unwrap_or(&build).to_owned();
        Self { root, build, build_arg }
    }

    /// The project's root, in which every action runs.
    pub fn root(&self) -> &str {
        &self.root
    }

    /// The build directory of the profile.
    pub fn build_dir(&self) -> &str {
        &self.build
    }

    /// The absolute form of `path`.
    pub fn absolute(&self, path: &FilePath) -> String {
        match path {
            FilePath::Source(path) => join(&self.root, path),
            FilePath::Build(path) => join(&self.build, path),
            FilePath::External(path) => path.clone(),
        }
    }

    /// The shortest form of `path` that is right for a command running in the root.
    pub fn argument(&self, path: &FilePath) -> String {
        let short = match path {
            FilePath::Build(path) => join(&self.build_arg, path),
            FilePath::Source(path) | FilePath::External(path) => path.clone(),
        };
        if short.starts_with(['-', '@']) { format!("./{short}") } else { short }
    }

    /// The file that a user or a flag names as `path`, under the root that owns it.
    pub(crate) fn file(&self, path: &str) -> FilePath {
        self.classify(&FilePath::new(path))
    }

    /// `path` under the root that owns it, so that one file has one name.
    pub fn classify(&self, path: &FilePath) -> FilePath {
        match path {
            FilePath::Build(_) => return path.clone(),
            FilePath::Source(relative)
                if !relative.starts_with("..") && within(relative, &self.build_arg).is_none() =>
            {
                return path.clone();
            }
            _ => {}
        }
        let absolute = self.absolute(path);
        match (within(&absolute, &self.build), within(&absolute, &self.root)) {
            (Some(rest), _) => FilePath::Build(rest.to_owned()),
            (_, Some(rest)) => FilePath::Source(rest.to_owned()),
            _ => path.clone(),
        }
    }
}

/// The paths that some texts stand for.
pub(crate) fn file_paths<'a>(
    texts: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = FilePath> {
    texts.into_iter().map(|text| FilePath::new(text))
}

/// Whether `path` starts at the top of a file system, on Unix or on Windows.
pub(crate) fn is_absolute(path: &str) -> bool {
    let bytes = path.as_bytes();
    path.starts_with('/')
        || (bytes.len() > 2 && bytes[0].is_ascii_alphabetic() && &bytes[1..3] == b":/")
}

/// What follows `dir` in `path`.
fn within<'a>(path: &'a str, dir: &str) -> Option<&'a str> {
    match path.strip_prefix(dir.trim_end_matches('/'))? {
        "" => Some("."),
        rest => rest.strip_prefix('/'),
    }
}

/// `dir` has no symbolic link, so each `..` at the start of `path` takes off one component.
fn join(mut dir: &str, mut path: &str) -> String {
    while let Some(rest) = within(path, "..") {
        dir = dir.rsplit_once('/').map_or(dir, |(parent, _)| parent);
        path = rest;
    }
    match (dir, path) {
        (".", _) => path.to_owned(),
        ("", ".") => "/".to_owned(),
        (_, ".") => dir.to_owned(),
        _ => [dir.trim_end_matches('/'), "/", path].concat(),
    }
}

/// Forward slashes, without `.` or empty components. An inner `..` stays: it may follow a link.
fn normalize(path: &str) -> String {
    let path = path.strip_prefix(r"\\?\").unwrap_or(path).replace('\\', "/");
    let lead = if path.starts_with("//") && !path.starts_with("///") {
        "//"
    } else if path.starts_with('/') {
        "/"
    } else {
        ""
    };
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if lead.is_empty() && parts.is_empty() {
        return ".".to_owned();
    }
    [lead, &parts.join("/")].concat()
}

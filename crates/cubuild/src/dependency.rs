//! Dependencies that are given in Rust. Each becomes the table that a manifest would have for it.

use std::path::Path;

use cuda_model::Project;
use toml_writer::{ToTomlValue, TomlStringBuilder};

/// Another project, a source tree or an installed package, for [`Config::dependency`](crate::Config::dependency).
///
/// Its methods are the keys of `[dependency.NAME]`. Targets name it in their `deps` as they would in a manifest.
///
/// ```no_run
/// use cubuild::model::{Project, Target};
/// use cubuild::{Config, Dependency};
///
/// let config = Config::new(std::env::vars_os().collect())
///     .dependency(Dependency::new("geometry").path("../geometry").option("exact", true))
///     .dependency(Dependency::new("fmt").cmake("fmt").version("9"));
/// let app = Target::executable("app").sources(["main.cu"]).deps(["geometry::mesh", "fmt::fmt"]);
/// let plan = config.load_project(Project::new("app").target(app), ".".as_ref())?.plan()?;
/// # Ok::<(), cubuild::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Dependency {
    name: String,
    /// Each key with its values, both as TOML has them.
    keys: Vec<(String, Value)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Value {
    One(String),
    List(Vec<String>),
}

impl Dependency {
    /// A dependency that has no source yet.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), keys: Vec::new() }
    }

    /// Takes it from a folder. A relative one starts at the project's root.
    pub fn path(self, dir: impl AsRef<Path>) -> Self {
        self.text("path", &cubuild_os::path_text(dir))
    }

    /// Takes it from a commit, a tag or a branch of a git repository.
    pub fn git(self, url: &str, rev: &str) -> Self {
        self.text("git", url).text("rev", rev)
    }

    /// Fetches only the git submodules at or below these paths. With no paths, none is fetched.
    pub fn submodules(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.list("submodules", paths)
    }

    /// Takes it from an archive. That needs the feature `archives`.
    pub fn archive(self, url: &str, sha256: &str) -> Self {
        self.text("url", url).text("sha256", sha256)
    }

    /// Takes the headers of an installed Python package.
    pub fn python(self, package: &str) -> Self {
        self.text("python", package)
    }

    /// Takes an installed CMake package. If it has another source too, that serves where the package is missing.
    pub fn cmake(self, package: &str) -> Self {
        self.text("cmake", package)
    }

    /// Asks for a version of the CMake package, such as `9.1` or `>=9, <12`.
    pub fn version(self, version: &str) -> Self {
        self.text("version", version)
    }

    /// Asks for components of the CMake package.
    pub fn components(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.list("components", names)
    }

    /// Sets a variable before CMake looks for the package.
    pub fn variable(self, name: &str, value: impl ToString) -> Self {
        self.text(&format!("variables.{}", quoted(name)), &value.to_string())
    }

    /// Sets an option of its manifest.
    pub fn option(self, name: &str, value: impl ToString) -> Self {
        self.text(&format!("options.{}", quoted(name)), &value.to_string())
    }

    /// Takes the manifest at this path within the tree, or with `None` no manifest at all.
    pub fn manifest(self, path: Option<&str>) -> Self {
        self.set("manifest", path.map_or("false".to_owned(), literal))
    }

    /// Lets it be missing. [`Loaded::has_dependency`](crate::Loaded::has_dependency) then tells.
    pub fn optional(self) -> Self {
        self.set("optional", "true".to_owned())
    }

    /// Has all manifests that name this dependency get this one.
    pub fn overriding(self) -> Self {
        self.set("override", "true".to_owned())
    }

    /// Adds folders of a tree without a manifest in which its users look for headers.
    pub fn include_dirs(self, dirs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.list("include-dirs", dirs)
    }

    /// Adds defines for the users of such a tree.
    pub fn defines(self, defines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.list("defines", defines)
    }

    /// Adds to any other list that such a tree gives its users, by its key, such as `cuda-flags`.
    pub fn usage(self, key: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.list(key, items)
    }

    /// Gives such a tree the static library `DEPENDENCY::name`, of these paths or globs within it.
    pub fn static_library(
        self,
        name: &str,
        sources: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let table = format!("target.{}", quoted(name));
        self.text(&format!("{table}.kind"), "static").list(&format!("{table}.sources"), sources)
    }

    fn text(self, key: &str, text: &str) -> Self {
        self.set(key, literal(text))
    }

    fn set(mut self, key: &str, value: String) -> Self {
        self.keys.retain(|(known, _)| known != key);
        self.keys.push((key.to_owned(), Value::One(value)));
        self
    }

    fn list(mut self, key: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let items = items.into_iter().map(|item| literal(item.as_ref()));
        match self.keys.iter_mut().find(|(known, _)| known == key) {
            Some((_, Value::List(list))) => list.extend(items),
            _ => self.keys.push((key.to_owned(), Value::List(items.collect()))),
        }
        self
    }
}

/// A manifest with these dependencies, and with the profiles of `project` for them to follow.
pub(crate) fn manifest_text(dependencies: &[Dependency], project: Option<&Project>) -> String {
    let mut text = String::new();
    for Dependency { name, keys } in dependencies {
        text += &format!("[dependency.{}]\n", quoted(name));
        for (key, value) in keys {
            text += &match value {
                Value::One(value) => format!("{key} = {value}\n"),
                Value::List(items) => format!("{key} = [{}]\n", items.join(", ")),
            };
        }
    }
    for (name, profile) in project.into_iter().flat_map(|project| &project.profiles) {
        text += &format!("[profile.{}]\n", quoted(name));
        text.extend(
            profile.inherits.iter().map(|parent| format!("inherits = {}\n", literal(parent))),
        );
    }
    text
}

/// A string in which no variable is expanded.
fn literal(text: &str) -> String {
    quoted(&text.replace("${", "$${"))
}

fn quoted(text: &str) -> String {
    TomlStringBuilder::new(text).as_basic().to_toml_value()
}

//! The table of a dependency, read but not yet acted on.

use std::fmt;
use std::path::Path;

use cubuild_fetch::{Source, Submodules};
use cuda_model::FilePath;
use cuda_model::internal::USAGE_KEYS;
use cuda_toolchain::CmakeRequest;

use super::evaluator::Evaluator;
use super::tree::{Node, Value};
use crate::globs::join;

/// The keys that each name a tree.
const TREES: [&str; 4] = ["path", "git", "url", "python"];

/// Keys, each with another that it cannot do without.
const NEEDS: [(&str, &str, &str); 8] = [
    ("git", "rev", "add a commit, a tag or a branch"),
    ("url", "sha256", "add the hash that `sha256sum` prints for the archive"),
    ("rev", "git", "add that, or remove this"),
    ("submodules", "git", "add that, or remove this"),
    ("sha256", "url", "add that, or remove this"),
    ("version", "cmake", "a tree's version is its `rev` or its `url`"),
    ("components", "cmake", "add that, or remove this"),
    ("variables", "cmake", "the options of a manifest are set with `options`"),
];

pub(super) struct Declaration<'a> {
    pub(super) key: &'a Node,
    pub(super) table: &'a Node,
    /// The package to take, if it is installed.
    pub(super) package: Option<CmakeRequest>,
    pub(super) tree: Option<Tree>,
    pub(super) manifest: ManifestChoice,
    pub(super) is_optional: bool,
    pub(super) overrides: bool,
}

/// Where a tree comes from.
pub(super) enum Tree {
    Folder(FilePath),
    Remote(Source),
    Python(String),
}

pub(super) enum ManifestChoice {
    /// The one at the top of the tree, if there is one.
    Usual,
    At(String),
    Ignored,
}

impl<'a> Evaluator<'a> {
    /// There is none if the table has a fault.
    pub(super) fn declaration(
        &mut self,
        key: &'a Node,
        table: &'a Node,
    ) -> Option<Declaration<'a>> {
        let text = |this: &mut Self, name: &str| this.text(table.get(name)?);
        let tree = match TREES.into_iter().find(|name| table.get(name).is_some()) {
            Some("path") => Some(Tree::Folder(self.path(table.get("path")?)?)),
            Some("git") => Some(Tree::Remote(Source::Git {
                url: self.address(table.get("git")?)?,
                rev: text(self, "rev")?,
                submodules: self.submodules(table.get("submodules")),
            })),
            Some("url") => Some(Tree::Remote(Source::Archive {
                url: self.address(table.get("url")?)?,
                sha256: text(self, "sha256")?,
            })),
            Some(_) => Some(Tree::Python(text(self, "python")?)),
            None => None,
        };
        let package = match table.get("cmake") {
            Some(node) => Some(self.cmake_request(node, table)?),
            None => None,
        };
        let manifest = match table.get("manifest") {
            Some(Node { value: Value::Bool(_), .. }) => ManifestChoice::Ignored,
            Some(node) => ManifestChoice::At(self.text(node)?),
            None => ManifestChoice::Usual,
        };
        let (is_optional, overrides) =
            (self.is_on(table, "optional"), self.is_on(table, "override"));
        Some(Declaration { key, table, package, tree, manifest, is_optional, overrides })
    }

    /// Reports keys that are missing or do not go together, whether the dependency is used or not.
    pub(super) fn check_declaration(&mut self, key: &Node, table: &Node) {
        let trees: Vec<&Node> = TREES.iter().filter_map(|name| table.key(name)).collect();
        match trees[..] {
            [] if table.get("cmake").is_none() => self.error(
                key,
                "the dependency has no source; add `path`, `git` and `rev`, `url` and `sha256`, `cmake` or `python`",
            ),
            [] => {
                let for_trees = description_key(table).or(table.key("options")).or(table.key("manifest"));
                if let Some(found) = for_trees {
                    self.error(found, format!(
                        "`{}` is for a source tree, and a CMake package says itself how it is used; remove it",
                        found.name()
                    ));
                }
            }
            [first, second, ..] => self.error(second, format!(
                "the dependency has `{}` already; remove one, or for a local copy build with `--override {}=DIR`",
                first.name(), key.name()
            )),
            _ => {}
        }
        for (name, needed, fix) in NEEDS {
            if let Some(found) = table.key(name).filter(|_| table.get(needed).is_none()) {
                self.error(found, format!("`{name}` needs `{needed}`; {fix}"));
            }
        }
    }

    /// An address. One that is a relative path is made relative to the main project, as its lock file is.
    fn address(&mut self, node: &Node) -> Option<String> {
        let text = self.text(node)?;
        let path = join(&self.dir(node), &text);
        let is_path = path.as_str() != FilePath::new(&text).as_str()
            && Path::new(&self.context.layout.absolute(&path)).exists();
        Some(if is_path { path.to_string() } else { text })
    }

    fn submodules(&mut self, node: Option<&Node>) -> Submodules {
        let Some(node) = node else { return Submodules::All };
        if matches!(node.value, Value::List(_)) {
            return Submodules::at(&self.texts(node));
        }
        // A variable that stands for a boolean gives its text.
        match self.scalar(node, ["false", "true"]) {
            Some(word) if word == "true" => Submodules::All,
            Some(path) if path != "false" => Submodules::at(&[path]),
            _ => Submodules::at(&[]),
        }
    }

    fn cmake_request(&mut self, package: &Node, table: &Node) -> Option<CmakeRequest> {
        let mut request = CmakeRequest::new(self.text(package)?);
        if let Some(node) = table.get("version") {
            request.version = Some(self.parsed(node, cmake_version)?);
        }
        request.components = self.texts_of(table, "components");
        request.variables = self.pairs(table.get("variables"));
        request.debug = self.context.profile == "debug";
        Some(request)
    }
}

/// The first key with which a table describes a tree that has no manifest.
pub(super) fn description_key(table: &Node) -> Option<&Node> {
    table.key("target").or_else(|| usage_key(table))
}

/// The first key of a table that is a usage requirement.
pub(super) fn usage_key(table: &Node) -> Option<&Node> {
    let is_usage = |name: &str| name == "std" || USAGE_KEYS.iter().any(|key| key.name == name);
    table.entries().iter().map(|(key, _)| key).find(|key| is_usage(key.name()))
}

/// A version as `find_package` takes it, which may also be written as that of the toolkit is.
fn cmake_version(text: &str) -> Result<String, String> {
    let compact = text.replace(' ', "");
    let version = match compact.strip_prefix(">=") {
        // A bare `9` would leave it to the package whether 10 will do, and CMake has no open range.
        Some(rest) if !rest.contains(',') => format!("{rest}...{}", i32::MAX),
        Some(rest) => rest.replace(",<=", "...").replace(",<", "...<"),
        None => compact.strip_prefix('=').map_or(compact.clone(), |rest| format!("{rest};EXACT")),
    };
    let ends = version.trim_end_matches(";EXACT").split("...");
    let mut numbers = ends.flat_map(|end| end.trim_start_matches('<').split('.'));
    match !version.starts_with('<') && numbers.all(|number| number.parse::<u32>().is_ok()) {
        true => Ok(version),
        false => {
            Err(format!("`{text}` is no version for CMake; write `9.1`, `=9.1.0` or `>=9, <12`"))
        }
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => write!(f, "the folder `{path}`"),
            Self::Remote(source) => source.fmt(f),
            Self::Python(name) => write!(f, "the Python package `{name}`"),
        }
    }
}

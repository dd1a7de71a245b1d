//! Finding what each `[dependency.NAME]` stands for. The whole project has one version of each.

use std::path::Path;

use cubuild_fetch::Source;
use cubuild_os::path_text;
use cuda_model::FilePath;
use cuda_model::internal::{name_fault, qualified};

use super::assembly::{Content, Resolved};
use super::declaration::{Declaration, ManifestChoice, Tree, description_key};
use super::document::Manifest;
use super::evaluator::{Evaluator, Link, Reach};
use super::option_requests::Request;
use super::tree::Node;
use crate::globs::join;
use crate::packages::Package;

/// What stands before `::` in the names of libraries.
const RESERVED: [&str; 3] = ["cuda", "pkg", "cmake"];

/// Why a dependency is not there, with the place of the value that names it.
enum Lack<'a> {
    /// It is not installed, which an optional one need not be.
    Missing(&'a Node, String),
    Fault(&'a Node, String),
}

impl<'a> Evaluator<'a> {
    /// All of this manifest's are found before any is entered, so that its word on them comes first.
    pub(super) fn read_dependencies(&mut self) {
        for (key, table) in self.manifest.named("dependency") {
            let (link, faults) = self.with_faults(|this| this.link(key, table));
            self.assembly.is_partial |= !matches!(link, Link::Present(_));
            self.assembly.certain.extend(faults);
            self.dependencies.insert(key.name(), link);
        }
        for (key, _) in self.manifest.named("dependency") {
            if let Some(Link::Present(name)) = self.dependencies.get(key.name()).cloned() {
                self.enter(&name, key);
            }
        }
    }

    fn link(&mut self, key: &'a Node, table: &'a Node) -> Link {
        let (name, known) = (key.name(), self.assembly.diagnostics.len());
        let is_remote = table.get("git").or(table.get("url")).is_some();
        for spelling in [name.to_owned(), self.global(name)] {
            *self.assembly.declared.entry(spelling).or_default() |= is_remote;
        }
        self.check_declaration(key, table);
        let taken = || format!("`{name}::` starts the names of libraries; rename the dependency");
        let is_reserved = RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name));
        if let Some(fault) =
            name_fault("name of a dependency", name).or_else(|| is_reserved.then(taken))
        {
            self.error(key, fault);
        }
        // Nothing is fetched for a manifest that has a slip, which may be in this very table.
        let has_faults =
            self.assembly.diagnostics.len() > known || !self.assembly.certain.is_empty();
        if has_faults || self.context.reach == Reach::Alone {
            self.unknown::<()>();
            return Link::Unknown;
        }
        let read = self.if_known(|this| {
            let condition = table.get("if").filter(|_| this.context.reach == Reach::Used);
            let is_used = condition.is_none_or(|condition| this.holds(condition));
            is_used.then(|| (this.declaration(key, table), this.pairs(table.get("options"))))
        });
        let (declaration, options) = match read {
            Some(Some((Some(declaration), options))) => (declaration, options),
            Some(None) => return Link::Absent("its `if` does not hold".to_owned()),
            _ => return Link::Unknown,
        };
        match self.resolve(&declaration) {
            Ok(global) => {
                self.request_options(&global, table, options);
                Link::Present(global)
            }
            Err(Lack::Missing(_, why))
                if declaration.is_optional || self.context.reach == Reach::Declared =>
            {
                Link::Absent(why)
            }
            Err(Lack::Missing(node, why) | Lack::Fault(node, why)) => {
                self.error(node, why);
                self.unknown::<()>();
                Link::Unknown
            }
        }
    }

    /// The dependency's name in the whole project.
    fn resolve(&mut self, declaration: &Declaration<'a>) -> Result<String, Lack<'a>> {
        let (key, name) = (declaration.key, declaration.key.name());
        let earlier = self.assembly.resolved.get(name).cloned();
        let is_decided = earlier.as_ref().is_some_and(|earlier| earlier.overrides);
        let is_same_remote = matches!((&earlier, &declaration.tree), (Some(earlier), Some(tree @ Tree::Remote(_))) if earlier.source == tree.to_string());
        let located = match &earlier {
            Some(earlier) if is_decided || is_same_remote => earlier.clone(),
            _ => self.locate(declaration, earlier.as_ref())?,
        };
        let chain = &self.assembly.chain;
        if let Some(start) = chain.iter().position(|(_, identity)| *identity == located.identity) {
            let names: Vec<&str> = chain[start..]
                .iter()
                .chain([&chain[start]])
                .map(|(link, _)| link.as_str())
                .collect();
            return Err(Lack::Fault(
                key,
                format!(
                    "the dependencies form a cycle: {}; remove this one, or put it under `if = {{ main = true }}` if only the tests need it",
                    names.join(" -> ")
                ),
            ));
        }
        if let Some(earlier) = earlier {
            let agree =
                earlier.identity == located.identity || self.context.reach == Reach::Declared;
            let declarer = self.owner.name.as_deref();
            let conflict =
                || Lack::Fault(key, two_versions(name, declarer, &located.source, &earlier));
            return if agree { Ok(name.to_owned()) } else { Err(conflict()) };
        }
        let same =
            self.assembly.resolved.iter().find(|(_, other)| other.identity == located.identity);
        let is_package = matches!(located.content, Content::Package { .. });
        if let Some((global, _)) = same.filter(|_| !is_package) {
            return Ok(global.clone());
        }
        let declarer = self.owner.name.clone();
        let overrides = declaration.overrides && declarer.is_none();
        let resolved = Resolved { declarer, overrides, ..located };
        self.assembly.resolved.insert(name.to_owned(), resolved);
        Ok(name.to_owned())
    }

    fn locate(
        &mut self,
        declaration: &Declaration<'a>,
        earlier: Option<&Resolved>,
    ) -> Result<Resolved, Lack<'a>> {
        let (key, table) = (declaration.key, declaration.table);
        let at = |name: &str| table.get(name).unwrap_or(key);
        let replacement = self.context.trees.borrow_mut().replacement(key.name());
        if let Some(dir) = replacement {
            self.assembly.is_partial = true;
            self.assembly
                .notices
                .push(format!("the dependency `{}` is overridden by {dir}", key.name()));
            let dir = self
                .folder(&FilePath::new(&dir))
                .map_err(|why| Lack::Fault(key, format!("its override is wrong: {why}")))?;
            return self.tree_at(declaration, dir, None, "an override".to_owned());
        }
        if let Some((request, found)) = declaration.package.as_ref().zip(self.context.found) {
            let search =
                self.context.searches.borrow_mut().find(request, found, self.context.cmake);
            match search.map_err(|error| Lack::Fault(at("cmake"), error.to_string()))? {
                Ok(package) => {
                    self.assembly.is_partial |= declaration.tree.is_some();
                    let identity = format!("{} {:?}", request.package, package.dir);
                    let dir = package.dir.as_deref().map(FilePath::new);
                    let source = format!(
                        "the CMake package `{}`{}",
                        request.package,
                        package.dir.iter().map(|dir| format!(" in {dir}")).collect::<String>()
                    );
                    self.assembly.packages.push(Package::new(key.name(), package));
                    return Ok(Resolved::new(Content::Package { dir }, identity, source));
                }
                Err(why) if declaration.tree.is_none() => {
                    return Err(Lack::Missing(at("cmake"), why));
                }
                Err(_) => {}
            }
        }
        let (dir, headers) = match (&declaration.tree, self.context.found) {
            (Some(Tree::Folder(path)), _) => {
                (self.folder(path).map_err(|why| Lack::Missing(at("path"), why))?, None)
            }
            (Some(Tree::Remote(remote)), _) => (self.fetch(declaration, remote, earlier)?, None),
            (Some(Tree::Python(name)), Some(found)) => {
                let package =
                    found.python_package(name).map_err(|why| Lack::Missing(at("python"), why))?;
                (FilePath::new(&package.dir), package.include_dir.as_deref().map(FilePath::new))
            }
            _ => return Err(Lack::Missing(key, "it is an installed package".to_owned())),
        };
        let source = match &declaration.tree {
            Some(Tree::Folder(_)) | None => Tree::Folder(dir.clone()).to_string(),
            Some(tree) => tree.to_string(),
        };
        self.tree_at(declaration, dir, headers, source)
    }

    fn fetch(
        &mut self,
        declaration: &Declaration<'a>,
        source: &Source,
        earlier: Option<&Resolved>,
    ) -> Result<FilePath, Lack<'a>> {
        let (key, table) = (declaration.key, declaration.table);
        // The first declaration has the plain name in the lock file. Another may be the same commit.
        let pin = match (earlier, &self.owner.name) {
            (Some(_), Some(owner)) => qualified(owner, key.name()),
            _ => key.name().to_owned(),
        };
        let dir = self.context.trees.borrow_mut().fetch(&pin, source).map_err(|error| {
            Lack::Fault(
                error.key().and_then(|name| table.get(name)).unwrap_or(key),
                error.to_string(),
            )
        })?;
        Ok(self.context.layout.classify(&FilePath::new(&path_text(dir))))
    }

    /// A folder by its real path, which is relative to the project if `path` is.
    fn folder(&mut self, path: &FilePath) -> Result<FilePath, String> {
        let layout = self.context.layout;
        let absolute = layout.absolute(path);
        let Some(real) = Path::new(&absolute).canonicalize().ok().filter(|real| real.is_dir())
        else {
            self.assembly.watched.absent.insert(absolute.clone());
            return Err(match Path::new(&absolute).exists() {
                true => format!(
                    "`{path}` is a file; name a folder, and a manifest in it with `manifest`"
                ),
                false => self.why_missing(path),
            });
        };
        let root = Path::new(layout.root());
        let relative = root.ancestors().enumerate().find_map(|(up, common)| {
            Some(format!("{}{}", "../".repeat(up), path_text(real.strip_prefix(common).ok()?)))
        });
        let text =
            relative.filter(|_| matches!(path, FilePath::Source(_))).unwrap_or(path_text(&real));
        Ok(layout.classify(&FilePath::new(&text)))
    }

    fn tree_at(
        &mut self,
        declaration: &Declaration<'a>,
        dir: FilePath,
        headers: Option<FilePath>,
        source: String,
    ) -> Result<Resolved, Lack<'a>> {
        let (table, layout) = (declaration.table, self.context.layout);
        let manifest = match &declaration.manifest {
            ManifestChoice::Ignored => None,
            ManifestChoice::Usual => Some(join(&dir, Manifest::FILE_NAME)),
            ManifestChoice::At(path) if path.ends_with(".toml") => Some(join(&dir, path)),
            ManifestChoice::At(path) => Some(join(&join(&dir, path), Manifest::FILE_NAME)),
        };
        let exists = |path: &FilePath| Path::new(&layout.absolute(path)).is_file();
        match (manifest, table.get("manifest"), description_key(table)) {
            (Some(path), _, None) if exists(&path) => {
                let identity = layout.absolute(&path);
                Ok(Resolved::new(Content::Project { dir, manifest: path }, identity, source))
            }
            (Some(path), _, Some(key)) if exists(&path) => Err(Lack::Fault(
                key,
                format!(
                    "the tree has a manifest, which says how it is used; remove `{}`, or add `manifest = false`",
                    key.name()
                ),
            )),
            (Some(path), Some(node), _) => Err(Lack::Fault(node, self.why_missing(&path))),
            _ => {
                let identity = layout.absolute(&dir);
                Ok(Resolved::new(Content::Tree { dir, headers }, identity, source))
            }
        }
    }

    fn request_options(&mut self, dependency: &str, table: &Node, values: Vec<(String, String)>) {
        let Some(options) = table.get("options") else { return };
        let resolved = &self.assembly.resolved[dependency];
        if matches!(resolved.content, Content::Tree { .. }) && resolved.declarer == self.owner.name
        {
            return self
                .error(options, "the tree has no manifest, and so no options; use `defines`");
        }
        for (option, value) in values {
            let place = options.key(&option).unwrap_or(options).place.clone();
            let (dependency, asker) = (dependency.to_owned(), self.owner.name.clone());
            self.assembly.requests.add(Request { dependency, option, value, asker, place });
        }
    }
}

/// The message for a dependency that `declarer` has from `source`, and an earlier one from elsewhere.
pub(super) fn two_versions(
    name: &str,
    declarer: Option<&str>,
    source: &str,
    earlier: &Resolved,
) -> String {
    let who = |declarer: Option<&str>| {
        declarer.map_or("the main manifest".to_owned(), |name| format!("`{name}`"))
    };
    format!(
        "there are two versions of `{name}`: {} takes {source}, and {} takes {}; \
         a program can have only one, so choose it in the main manifest, as `[dependency.{name}]` with `override = true`",
        who(declarer),
        who(earlier.declarer.as_deref()),
        earlier.source
    )
}

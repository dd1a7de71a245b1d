//! The CMake packages of a project. CMake is asked only for those targets that the project names.

use std::collections::BTreeSet;

use cuda_model::internal::{dependency_of, near_miss, qualified};
use cuda_toolchain::{CmakePackage, CmakeRequest, Found};

use crate::watched::Watched;

/// A package that has been found.
#[derive(Debug, Clone)]
pub(crate) struct Package {
    /// The name of its dependency.
    name: String,
    request: CmakeRequest,
    /// Its imported targets. Aliases are not among them.
    targets: Vec<String>,
}

impl Package {
    pub(crate) fn new(name: &str, request: &CmakeRequest, targets: Vec<String>) -> Self {
        Self { name: name.to_owned(), request: request.clone(), targets }
    }

    /// The library that the bare name of the dependency `name` stands for.
    pub(crate) fn main_name(name: &str) -> String {
        qualified("cmake", name)
    }

    pub(crate) fn lists(&self, target: &str) -> bool {
        self.targets.iter().any(|own| own == target)
    }

    /// Whether a name that no package has was probably meant for this one.
    fn is_meant_by(&self, name: &str) -> bool {
        let Some(space) = dependency_of(name) else { return false };
        let spaces = self.targets.iter().filter_map(|own| dependency_of(own));
        let mut spaces = spaces.chain([self.name.as_str(), &self.request.package]);
        name == Self::main_name(&self.name) || spaces.any(|own| own.eq_ignore_ascii_case(space))
    }

    fn lacks(&self, name: &str) -> String {
        let targets =
            self.targets.iter().map(String::as_str).filter(|own| *own != CmakePackage::MAIN);
        let listed = match targets.clone().take(20).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => format!("it lists none, so try `{}` alone", self.name),
            some => format!("it has {some}"),
        };
        let package = &self.request.package;
        match name == Self::main_name(&self.name) {
            true => {
                format!("the CMake package `{package}` has no main target, so name one; {listed}")
            }
            false => format!(
                "the CMake package `{package}` has no target `{name}`; {}",
                near_miss(name, targets).unwrap_or(listed + ", and `components` may add more")
            ),
        }
    }
}

/// Records in the toolchain what those of `names` mean that belong to `packages`.
pub(crate) fn find_targets(
    packages: &[Package],
    names: &BTreeSet<&str>,
    found: &mut Found,
    watched: &mut Watched,
) {
    for package in packages {
        let main = Package::main_name(&package.name);
        let is_for_it = |name: &&str| match dependency_of(name) {
            _ if found.toolchain.libraries.contains_key(*name) => false,
            Some("cmake") => *name == main,
            _ => package.lists(name) || !packages.iter().any(|other| other.lists(name)),
        };
        let wanted: Vec<&str> = names.iter().copied().filter(is_for_it).collect();
        let in_cmake =
            |name: &str| if name == main { CmakePackage::MAIN.to_owned() } else { name.to_owned() };
        let asked: Vec<String> = wanted.iter().map(|name| in_cmake(name)).collect();
        if asked.is_empty() {
            continue;
        }
        let answer = found
            .cmake_package(&package.request, &asked.iter().map(String::as_str).collect::<Vec<_>>());
        for name in wanted {
            let library = match &answer {
                Ok(own) => own.libraries.get(&in_cmake(name)).cloned().map(Ok),
                Err(why) => package.is_meant_by(name).then(|| Err(why.clone())),
            };
            found.toolchain.libraries.extend(library.map(|library| (name.to_owned(), library)));
        }
        watched.files.extend(answer.into_iter().flat_map(|own| own.files));
    }
    for name in names {
        if let Some(package) = packages.iter().find(|package| package.is_meant_by(name)) {
            let libraries = &mut found.toolchain.libraries;
            libraries.entry((*name).to_owned()).or_insert_with(|| Err(package.lacks(name)));
        }
    }
}

//! What the names in `deps` mean that belong to CMake packages.
//!
//! Packages are asked together, as one CMake project would use them. So one may use the targets of
//! another, and CMake decides the order of all their libraries.

use std::collections::{BTreeMap, BTreeSet};

use cuda_arch::Standard;
use cuda_model::internal::{
    Consumer, ConsumerLibrary, dependency_of, near_miss, package_consumers, qualified,
};
use cuda_model::{Language, Library, PlanOptions, Project, TargetKind};
use cuda_toolchain::{CmakePackage, Found};

use super::runs::Cmake;
use crate::error::Error;
use crate::watched::Watched;

/// A package that has been found.
#[derive(Debug, Clone)]
pub(crate) struct Package {
    /// The name of its dependency.
    name: String,
    found: CmakePackage,
}

/// Packages that CMake is asked about in one run. Most projects have only one such group.
struct Group<'a>(Vec<&'a Package>);

impl Package {
    pub(crate) fn new(name: &str, found: CmakePackage) -> Self {
        Self { name: name.to_owned(), found }
    }

    /// The library that the bare name of the dependency `name` stands for.
    pub(crate) fn main_name(name: &str) -> String {
        qualified("cmake", name)
    }

    pub(crate) fn lists(&self, target: &str) -> bool {
        self.found.targets.iter().any(|known| known == target)
    }

    /// Whether a name that no package has was probably meant for this one.
    fn is_meant_by(&self, name: &str) -> bool {
        let Some(space) = dependency_of(name) else { return false };
        let spaces = self.found.targets.iter().filter_map(|known| dependency_of(known));
        let mut spaces = spaces.chain([self.name.as_str(), &self.found.request.package]);
        name == Self::main_name(&self.name) || spaces.any(|known| known.eq_ignore_ascii_case(space))
    }

    fn lacks(&self, name: &str) -> String {
        let targets = self.found.targets.iter().map(String::as_str);
        let listed = match targets.clone().take(20).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => format!("it lists none, so try `{}` alone", self.name),
            some => format!("it has {some}"),
        };
        let package = &self.found.request.package;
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

impl<'a> Group<'a> {
    fn all(packages: &'a [Package]) -> Vec<Self> {
        let mut groups: Vec<Self> = Vec::new();
        for package in packages {
            let fits = |group: &&mut Self| {
                group.0.iter().all(|member| member.found.can_join(&package.found))
            };
            match groups.iter_mut().find(fits) {
                Some(group) => group.0.push(package),
                None => groups.push(Self(vec![package])),
            }
        }
        groups
    }

    /// CMake's name for the target `name`, if the group is known to have it.
    fn target<'n>(&'n self, name: &'n str) -> Option<&'n str> {
        self.0.iter().find_map(|package| match name == Package::main_name(&package.name) {
            true => package.found.main.as_deref(),
            false => package.lists(name).then_some(name),
        })
    }

    /// The libraries of each consumer, or CMake's complaint.
    fn ask(
        &self,
        run_name: &str,
        consumers: &[Consumer],
        found: &Found,
        cmake: Cmake<'_>,
        watched: &mut Watched,
    ) -> Result<Result<Vec<LibraryByLanguage>, String>, Error> {
        let packages: Vec<&CmakePackage> = self.0.iter().map(|member| &member.found).collect();
        let mut consumers = consumers.to_vec();
        for name in consumers.iter_mut().flat_map(|consumer| &mut consumer.libraries) {
            *name = self.target(name).unwrap_or(name).to_owned();
        }
        let answer = match found.cmake_probes(&packages, &consumers) {
            Ok(run) => cmake.ask(run_name, run, found, watched)?,
            Err(why) => return Ok(Err(why)),
        };
        Ok(answer
            .failure()
            .map_or_else(|| Ok(found.cmake_libraries(&packages, &consumers, &answer)), Err))
    }
}

type LibraryByLanguage = Vec<(Language, Library)>;

/// Records in the toolchain what those of the project's libraries mean that belong to `packages`.
pub(crate) fn explain_targets(
    packages: &[Package],
    project: &Project,
    options: &PlanOptions,
    found: &mut Found,
    cmake: Cmake<'_>,
    watched: &mut Watched,
) -> Result<(), Error> {
    if packages.is_empty() {
        return Ok(());
    }
    // What an earlier plan has learned may have been for other consumers.
    let toolchain = &mut found.toolchain;
    toolchain
        .libraries
        .retain(|_, library| !matches!(library, Ok(library) if library.package.is_some()));
    toolchain.consumer_libraries.clear();
    let mut names = project.external_deps();
    names.retain(|name| !toolchain.libraries.contains_key(*name));

    let groups = Group::all(packages);
    let mut open = candidates(&names, &groups);
    // Which targets CMake is asked about together follows from this much of their libraries.
    let mut with_candidates = toolchain.clone();
    for (name, group) in &open {
        let library = in_package(Library::default(), name, *group);
        with_candidates.libraries.insert((*name).to_owned(), Ok(library));
    }
    let all_consumers = package_consumers(project, &with_candidates, options);

    for (index, group) in groups.iter().enumerate() {
        let mut wanted = open.clone();
        wanted.retain(|_, of_group| of_group.is_none_or(|of_group| of_group == index));
        if wanted.is_empty() {
            continue;
        }
        let is_wanted = |consumer: &&Consumer| wanted.contains_key(consumer.libraries[0].as_str());
        let alone = wanted.keys().map(|name| plain_consumer(name));
        let consumers: Vec<Consumer> =
            alone.chain(all_consumers.iter().filter(is_wanted).cloned()).collect();
        let answers = group.ask(&format!("targets-{index}"), &consumers, found, cmake, watched)?;
        let toolchain = &mut found.toolchain;
        let mut answers = match answers {
            Ok(answers) => consumers.into_iter().zip(answers),
            Err(why) => {
                let is_meant = |name: &str| group.0.iter().any(|member| member.is_meant_by(name));
                for name in
                    wanted.keys().filter(|name| is_meant(name) || group.target(name).is_some())
                {
                    toolchain.libraries.insert((*name).to_owned(), Err(why.clone()));
                }
                continue;
            }
        };
        for ((name, group), (_, mut answer)) in wanted.iter().zip(answers.by_ref()) {
            let Some((_, library)) = answer.pop() else { continue };
            toolchain.libraries.insert((*name).to_owned(), Ok(in_package(library, name, *group)));
            open.remove(name);
        }
        for (consumer, answer) in answers {
            toolchain.consumer_libraries.extend(answer.into_iter().map(|(language, library)| {
                ConsumerLibrary { consumer: consumer.clone(), language, library }
            }));
        }
    }
    for name in names {
        if let Some(package) = packages.iter().find(|package| package.is_meant_by(name)) {
            let libraries = &mut found.toolchain.libraries;
            libraries.entry(name.to_owned()).or_insert_with(|| Err(package.lacks(name)));
        }
    }
    Ok(())
}

/// The names that may be CMake's targets, each with the index of its group if that is known.
///
/// CMake does not list aliases, so any name may be one.
fn candidates<'n>(
    names: &BTreeSet<&'n str>,
    groups: &[Group<'_>],
) -> BTreeMap<&'n str, Option<usize>> {
    let with_group = |name: &&'n str| {
        let known = groups.iter().position(|group| group.target(name).is_some());
        let may_be_target = known.is_some() || dependency_of(name) != Some("cmake");
        may_be_target.then_some((*name, known.or((groups.len() == 1).then_some(0))))
    };
    names.iter().filter_map(with_group).collect()
}

/// `library` as the target `name` of a package. One whose group is not known is asked about alone.
fn in_package(mut library: Library, name: &str, group: Option<usize>) -> Library {
    library.package =
        Some(group.map_or(format!("target {name}"), |index| format!("group {index}")));
    library
}

/// A program in C++ that uses only `name`. Its answer describes the target to all but the planner.
fn plain_consumer(name: &str) -> Consumer {
    Consumer {
        kind: TargetKind::Executable,
        languages: vec![Language::Cxx],
        std: Standard::cxx("c++17").expect("it is a standard"),
        c_std: None,
        libraries: vec![name.to_owned()],
    }
}

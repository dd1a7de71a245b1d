//! The facts about a command's searches for programs and libraries, which hold while the same is found.

use cubuild_observe::{Access, Report};
use cubuild_os::Stamp;
use rustc_hash::FxHashSet;

use super::workplace::Workplace;
use super::writes::{name, parent};
use crate::command::Command;
use crate::footprint::{Fact, Facts, LIBRARY_PATH, PROGRAM_PATH, Usage};

/// Where the loader looks last: in its index of the system's libraries, and in a few folders.
const LOADERS_INDEX: &str = "/etc/ld.so.cache";
const LOADERS_DIRS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

pub(super) fn add(place: &Workplace<'_>, command: &Command, report: &Report, facts: &mut Facts) {
    let world = place.machine.world();
    let program_dirs: Vec<String> = world.search_dirs(PROGRAM_PATH).collect();
    let is_on_path =
        |path: &str| program_dirs.iter().any(|dir| dir.trim_end_matches('/') == parent(path));
    // The toolchain's own programs are found before the plan is made, and are named in the key.
    let is_planned = |path: &str| command.tools.iter().any(|tool| name(tool) == name(path));
    // A program is also noted by its path without links, for which nobody has searched.
    let is_link_target = |path: &str| {
        report.programs.iter().any(|program| program.path == path)
            && facts.iter().any(|(other, _)| {
                other != path && is_planned(other) && Stamp::of(other) == Stamp::of(path)
            })
    };
    let search_of = |(path, fact): &(String, Fact)| match fact {
        Fact::Contents { usage: Usage::Loaded, .. } if name(path).contains(".so") => {
            Some((LIBRARY_PATH, name(path).to_owned()))
        }
        _ if !is_on_path(path) || is_planned(path) => None,
        Fact::Contents { usage: Usage::Loaded, .. } if is_link_target(path) => None,
        Fact::Contents { usage: Usage::Loaded, .. } => Some((PROGRAM_PATH, name(path).to_owned())),
        _ => command.tools.is_empty().then(|| (PROGRAM_PATH, name(path).to_owned())),
    };
    let mut searches: FxHashSet<_> = facts.iter().filter_map(search_of).collect();
    for library in libraries_not_loaded(report) {
        searches.insert((LIBRARY_PATH, library.to_owned()));
        facts.extend(of_missed_library(place, report, library));
    }
    for (variable, name) in searches {
        let found = world.search(variable, &name);
        facts.push((format!("{variable}/{name}"), Fact::OnSearchPath { found }));
    }
}

/// The names for which `dlopen` was asked in vain.
fn libraries_not_loaded(report: &Report) -> impl Iterator<Item = &str> {
    let is_loaded = |wanted: &str| {
        let mut accesses = report.accesses.iter();
        accesses.any(|(path, access)| matches!(access, Access::Loaded(_)) && name(path) == wanted)
    };
    report.wanted_libraries.iter().map(String::as_str).filter(move |wanted| !is_loaded(wanted))
}

/// What keeps `dlopen` from loading `library`, besides the places in which it was seen to look.
fn of_missed_library(place: &Workplace<'_>, report: &Report, library: &str) -> Facts {
    let files = place.machine.files;
    let in_last_places = LOADERS_DIRS.map(|dir| format!("{dir}/{library}"));
    let mut accesses = report.accesses.iter();
    let seen = accesses
        .find(|(path, access)| matches!(access, Access::Present(_)) && name(path) == library);
    if let Some((path, _)) = seen {
        let cause = format!("it has failed to load {path}, and what that lacks cannot be seen");
        return vec![(path.clone(), Fact::Unknown { cause })];
    }
    let fact_about =
        |path: String| {
            let fact = files.contents(&path).map_or(Fact::Absent, |(stamp, digest)| {
                Fact::Contents { digest, executable: stamp.executable, usage: Usage::Named }
            });
            (path, fact)
        };
    in_last_places.into_iter().chain([LOADERS_INDEX.to_owned()]).map(fact_about).collect()
}

//! All that the last runs of some actions found, for a process that waits until it no longer holds.

use std::collections::BTreeMap;

use cuda_model::{ActionGraph, Environment};
use rustc_hash::FxHashSet;

use crate::files::Files;
use crate::footprint::{Fact, Group};
use crate::freshness::World;
use crate::state::State;

/// Facts about files outside the build directory, by their absolute paths. Those of failed runs count too.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    facts: BTreeMap<String, Vec<Fact>>,
}

cubuild_os::stored!(Evidence { facts });

impl Evidence {
    /// What the actions of `graph` with these indices last found, at the paths that are `wanted`.
    pub fn of(graph: &ActionGraph, actions: &[usize], wanted: impl Fn(&str) -> bool) -> Self {
        let (state, _) = State::load(graph.layout.build_dir());
        let groups: FxHashSet<&Group> =
            actions.iter().flat_map(|index| state.last_footprint(&graph.actions[*index])).collect();
        let mut evidence = Self::default();
        for group in groups.into_iter().filter(|group| group.dir.starts_with('/') || cfg!(windows))
        {
            for (name, fact) in &group.facts {
                let path = group.path_of(name);
                if wanted(&path) {
                    evidence.facts.entry(path).or_default().push(fact.clone());
                }
            }
        }
        evidence
    }

    /// The paths that it is about.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.facts.keys().map(String::as_str)
    }

    /// Whether a run would find something else at one of those paths now.
    ///
    /// A doubt about a folder stands for a tool that could not be watched, and is no change.
    pub fn is_outdated_at<'p>(&self, mut paths: impl Iterator<Item = &'p str>) -> bool {
        let (files, env) = (Files::new("", None, Vec::new()), Environment::default());
        let world = World { files: &files, env: &env, cwd: "" };
        paths.any(|path| {
            let (dir, name) = files.split(path);
            self.facts.get(path).into_iter().flatten().any(|fact| match fact {
                Fact::Unknown { .. } => !std::path::Path::new(path).is_dir(),
                _ => !world.holds(&dir, name, fact),
            })
        })
    }
}

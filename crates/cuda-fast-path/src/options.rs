//! The choices about the fast path that a user or a launcher can make.

use nvcc_phases::Depfile;

use crate::shortcut::Shortcut;

/// The strategy that takes every shortcut which is known to be safe, unless it is told otherwise.
#[derive(Debug, Clone, Default)]
pub struct FastPath {
    /// Whether nvcc runs whole, in which case its compiles are not cached.
    pub no_split: bool,
    /// Whether every CUDA compile is done with plain nvcc too, and fails if the results differ.
    pub verify: bool,
    /// Whether warm front ends outlive the build.
    pub keep_warm: bool,
    /// Whether each shortcut is taken even where it costs time, so that small projects can test it.
    pub eager: bool,
    /// Whether each CUDA source that is parsed gives an [`Event::Parsed`](cuda_model::Event::Parsed).
    pub weigh_includes: bool,
    /// If kernels are to compile at their first use, the path of the `cubuild` program that does that.
    pub lazy: Option<String>,
    /// Whether another build system has just written the sources, as it writes the programs of its checks.
    pub has_new_sources: bool,
    /// The shortcuts that are switched off.
    pub without: Vec<Shortcut>,
    /// What the actions do about the paths of their checkout.
    pub paths: PathPolicy,
    /// Whether the user has asked that the actions with given paths hide them. They have flags for that.
    pub hide_paths: bool,
    /// For each action, the dependency file that is to be written for it as its compiler would.
    pub depfiles: Vec<Option<Depfile>>,
}

/// What the actions of a graph do about the paths of their checkout.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum PathPolicy {
    /// Each has an identity that is the same in every checkout, and flags that keep paths out of its
    /// output. cubuild's planner makes such actions.
    #[default]
    Hidden,
    /// Their identities and flags are another build system's. The layer `portable` must find out where
    /// else a result may serve.
    AsGiven,
}

impl FastPath {
    /// Whether a shortcut may be taken.
    pub fn allows(&self, shortcut: Shortcut) -> bool {
        !self.without.contains(&shortcut)
    }

    /// The names of the shortcuts that are off. They are in every key, so that nothing they made is used.
    pub(crate) fn switched_off(&self) -> impl Iterator<Item = &'static str> {
        Shortcut::ALL
            .iter()
            .filter(|shortcut| !self.allows(**shortcut))
            .map(|shortcut| shortcut.name())
    }
}

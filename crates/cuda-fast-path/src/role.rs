//! What each of the fast path's commands is for, and what follows from that for the engine.

use cubuild_engine::Kind;
use nvcc_phases::Tool;

/// What a command is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A compile by nvcc that is not split.
    Nvcc,
    /// Asks nvcc for its phases.
    DryRun,
    /// One of those phases.
    Phase(Tool),
    /// A front end reads the headers that several sources share, and stays as a fork server.
    WarmUp(Tool),
    /// cicc up to its optimiser, to tell whether an edit has changed the device code.
    Comparison,
    /// cicc up to its optimiser, to have the kernel stubs sooner.
    EarlyStubs,
    /// Compiles the library of lazy builds, or links it into an object.
    LazyLibrary,
    /// Asks a tool something, such as how cicc compiles built-in functions.
    Probe,
}

/// Whether a process with this name in reports translates code, and does not only prepare or pack it.
pub fn is_compiler(name: &str) -> bool {
    let preprocess = Tool::Preprocess;
    let others = [
        Role::DryRun,
        Role::Probe,
        Role::LazyLibrary,
        Role::WarmUp(preprocess),
        Role::Phase(preprocess),
        Role::Phase(Tool::Fatbinary),
    ];
    others.iter().all(|role| role.name() != name)
}

impl Role {
    pub(crate) fn kind(self) -> Kind {
        let preprocesses = matches!(
            self,
            Self::Nvcc | Self::Phase(Tool::Preprocess) | Self::WarmUp(Tool::Preprocess)
        );
        let (name, is_probe) = (self.name(), self == Self::Probe);
        Kind { name, is_compile: true, preprocesses, is_probe, ..Kind::default() }
    }

    /// The name in reports.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Nvcc => "nvcc",
            Self::DryRun => "dry run",
            Self::Phase(tool) => tool.name(),
            Self::WarmUp(Tool::Preprocess) => "preprocess headers",
            Self::WarmUp(Tool::FrontEnd) => "cudafe++ headers",
            Self::WarmUp(_) => "cicc headers",
            Self::Comparison => "cicc comparison",
            Self::EarlyStubs => "cicc stubs",
            Self::LazyLibrary => "lazy library",
            Self::Probe => "probe",
        }
    }

    /// The share in percent of its compile's time that still lies ahead when the command starts.
    ///
    /// A dry run counts double, so that the phases that it reveals can compete for the next slot.
    /// So does fatbinary, which takes no time and comes before the host compile, and so do a
    /// warm-up and a probe, for which other actions wait too.
    pub(crate) fn percent_remaining(self) -> u64 {
        match self {
            Self::DryRun | Self::Phase(Tool::Fatbinary) => 200,
            Self::WarmUp(_) | Self::Probe | Self::LazyLibrary => 200,
            Self::Nvcc | Self::Phase(Tool::Preprocess) => 100,
            Self::Phase(Tool::Cicc) | Self::Comparison => 80,
            Self::Phase(Tool::FrontEnd) => 50,
            Self::Phase(Tool::Ptxas) => 30,
            Self::Phase(_) | Self::EarlyStubs => 20,
        }
    }
}

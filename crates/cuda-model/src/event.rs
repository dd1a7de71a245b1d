//! What a backend tells while it builds. An action is named by its index in the graph.

use std::fmt;
use std::time::Duration;

/// Something that happened during a build.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Event {
    /// How far the build is.
    Progress {
        /// The actions that are finished or were up to date.
        done: usize,
        /// All actions that the goals need.
        total: usize,
    },
    /// An action is out of date and has begun.
    Started {
        /// The action.
        action: usize,
        /// Why it runs.
        reason: Reason,
    },
    /// A decision about how an action is done: a shortcut taken or declined, a cache miss.
    Explained {
        /// The action.
        action: usize,
        /// The decision and its cause.
        text: String,
    },
    /// A compile has missed the cache only because its result there names the paths of another checkout or
    /// environment, and hiding paths would have kept those out.
    MissedForPaths {
        /// The action.
        action: usize,
    },
    /// One process has ended.
    Span(Span),
    /// A CUDA source has been parsed, and this is how much of its code each `#include` brings in.
    Parsed {
        /// The action.
        action: usize,
        /// The path of each header, with its share between 0 and 1.
        includes: Vec<(String, f64)>,
    },
    /// An action has ended.
    Finished {
        /// The action.
        action: usize,
        /// How.
        outcome: Outcome,
        /// What its tools printed.
        output: String,
    },
    /// A line that Ninja or Make printed.
    Output(String),
    /// Something that the user should know.
    Notice(String),
}

/// How an action ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Outcome {
    /// Its tools ran.
    Built,
    /// Its output came whole from the cache.
    Cached,
    /// It failed.
    Failed,
}

/// Why an action runs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Reason {
    /// No finished run of it is on record.
    New,
    /// Its arguments or its environment changed.
    CommandChanged,
    /// One of its programs changed.
    ToolChanged,
    /// It may read this variable, which has changed, come or gone.
    VariableChanged(String),
    /// This input changed or is gone.
    InputChanged(String),
    /// This file has come or gone where an `#include` looks.
    IncludeChanged(String),
    /// This output changed or is gone.
    OutputChanged(String),
    /// What its last run read is not known for certain, for this cause.
    Uncertain(String),
    /// Its output came from a cache, in whole or in part, and this build is to use none.
    FromCache,
    /// It is to be compared with plain nvcc.
    Verify,
    /// It runs in every build.
    Always,
}

/// The run of one process.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Span {
    /// The action that it is part of.
    pub action: usize,
    /// The phase, such as `cicc`.
    pub phase: String,
    /// The architecture of the phase, if it has one.
    pub arch: Option<cuda_arch::Arch>,
    /// When it began, after the start of the build.
    pub start: Duration,
    /// How long it ran.
    pub duration: Duration,
    /// Its peak memory in bytes, or 0 where the system does not tell.
    pub peak_memory: u64,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::New => f.write_str("it has not been built"),
            Self::CommandChanged => f.write_str("its command changed"),
            Self::ToolChanged => f.write_str("a tool changed"),
            Self::VariableChanged(name) => write!(f, "the variable {name} changed"),
            Self::InputChanged(path) => write!(f, "{path} changed"),
            Self::IncludeChanged(path) => write!(f, "{path} has come or gone on the include path"),
            Self::OutputChanged(path) => write!(f, "its output {path} changed or is gone"),
            Self::Uncertain(cause) => f.write_str(cause),
            Self::FromCache => f.write_str("it came from the cache, which is now switched off"),
            Self::Verify => f.write_str("it is to be verified"),
            Self::Always => f.write_str("it runs in every build"),
        }
    }
}

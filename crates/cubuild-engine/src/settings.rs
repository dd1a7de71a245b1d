//! What the engine is told about the machine and the user's wishes.

use std::sync::Arc;

use cuda_model::{Cancel, Environment};

use crate::cache::Cache;
use crate::peers::Peers;

/// The settings of a build.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The variables in which tools run.
    pub env: Environment,
    /// The most processes that run at once. Without it there is one for each core.
    pub jobs: Option<usize>,
    /// Each process but the first takes a token from it.
    pub jobserver: Option<jobserver::Client>,
    /// The bytes to plan for, instead of what the machine or its control group has free.
    pub memory: Option<u64>,
    /// Stops the build.
    pub cancel: Cancel,
    /// Where results are kept.
    pub cache: Option<Cache>,
    /// Whether all is still done after a failure that does not depend on it.
    pub keep_going: bool,
    /// Whether the files that tools read are observed. Without that nothing enters the cache.
    pub observe: bool,
    /// Whether the results of an action's parts are uploaded only once that of the whole is stored.
    pub delays_uploads: bool,
    /// How the tools' messages reach the user.
    pub messages: Messages,
    /// The top of the source tree, if that lies outside the graph's root.
    pub source_root: Option<String>,
    /// The executors in other processes with which this one shares the machine.
    pub peers: Option<Arc<Peers>>,
}

/// How the tools' messages reach the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Messages {
    /// As a part of cubuild's own report, with both output streams as one text.
    Reported,
    /// Byte for byte as the tools print them, with nothing added. The build ends with an error if a
    /// tool prints something that could not be passed on so.
    Verbatim {
        /// Whether they go to a terminal.
        has_terminal: bool,
    },
}

impl Settings {
    /// Tools run in `env`, observed, on every core and without a cache.
    pub fn new(env: Environment) -> Self {
        Self {
            env,
            jobs: None,
            jobserver: None,
            memory: None,
            cancel: Cancel::default(),
            cache: None,
            keep_going: false,
            observe: true,
            delays_uploads: false,
            messages: Messages::Reported,
            source_root: None,
            peers: None,
        }
    }

    /// Whether messages are passed on byte for byte.
    pub fn is_verbatim(&self) -> bool {
        self.messages != Messages::Reported
    }

    /// Whether tools are to print as they do on a terminal.
    pub fn has_terminal(&self) -> bool {
        self.messages == Messages::Verbatim { has_terminal: true }
    }
}

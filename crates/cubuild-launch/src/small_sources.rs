//! C sources that compile in little more time than a launch takes.
//!
//! A launch would slow such a compile by half, and a later hit would save a few milliseconds. A source's
//! size does not tell what its headers cost. So an interception first launches some small sources, and
//! leaves the rest alone only if those were brief on average.

use std::time::Duration;

use cubuild_observe::Interceptor;
use cuda_model::Environment;
use serde::{Deserialize, Serialize};

/// Why such a source is passed through.
pub(crate) const REASON: &str = "a small C source compiles faster by itself";

/// A small source has fewer bytes than this.
const SMALL: u64 = 4096;

/// A launch adds a sixth to a compile that takes so long.
const BRIEF: Duration = Duration::from_millis(60);

/// So many brief compiles are taken to speak for the others.
const ENOUGH: u64 = 8;

/// How many compiles of small C sources have been launched, and how long they took together.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct SmallSources {
    count: u64,
    seconds: f64,
}

impl SmallSources {
    /// The compile of a C source of so many `bytes`, if that is small.
    pub(crate) fn of_compile(bytes: u64, duration: Duration) -> Option<Self> {
        (bytes < SMALL).then_some(Self { count: 1, seconds: duration.as_secs_f64() })
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.seconds += other.seconds;
    }

    /// Exempts the small sources to come from the interception of `env`, if these were brief.
    pub(crate) fn exempt_the_rest(self, env: &Environment) {
        if self.count >= ENOUGH && self.seconds < BRIEF.as_secs_f64() * self.count as f64 {
            drop(Interceptor::exempt_c_sources(env, SMALL));
        }
    }
}

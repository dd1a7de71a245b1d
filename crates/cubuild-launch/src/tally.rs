//! The counts of what launches have done, for one interception and for the whole cache.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cubuild_engine::ActionReport;
use cuda_model::Environment;
use serde::{Deserialize, Serialize};

use crate::small_sources::{self, SmallSources};

/// The variable that holds the path of the tally of the `exec` that a launch runs under.
pub(crate) const EXEC_TALLY_VARIABLE: &str = "CUBUILD_EXEC_TALLY";

/// The tally of all launches, in the directory of the cache.
const FILE_NAME: &str = "launches-1.json";

/// Past this many reasons, a new one counts under [`OTHER_REASON`].
const MOST_REASONS: usize = 40;
const OTHER_REASON: &str = "for other reasons";

/// What some launches have done. A file that cannot be read counts as none.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// How many compiles came whole from the cache.
    pub hits: u64,
    /// How many of the hits came from the remote cache.
    pub remote_hits: u64,
    /// How many were compiled, with success or not.
    pub misses: u64,
    /// For how many of those no compiler ran, since all that follows the preprocessor came from the cache.
    pub hits_by_phases: u64,
    /// How many of the misses would have been hits if both compiles had hidden their paths.
    pub missed_for_paths: u64,
    saved_seconds: f64,
    /// How many commands ran as they were, by the reason for that.
    passed_through: BTreeMap<String, u64>,
    pub(crate) small_sources: SmallSources,
}

impl Tally {
    pub(crate) fn of_compiles(reports: &[ActionReport], remote_hits: u64) -> Self {
        let spared: Vec<Duration> = reports.iter().filter_map(|report| report.cached).collect();
        let (hits, misses) = (spared.len() as u64, (reports.len() - spared.len()) as u64);
        let saved_seconds = spared.iter().sum::<Duration>().as_secs_f64();
        Self { hits, remote_hits, misses, saved_seconds, ..Self::default() }
    }

    pub(crate) fn of_passing_through(reason: &str) -> Self {
        let first_line = reason.lines().next().unwrap_or_default().to_owned();
        Self { passed_through: [(first_line, 1)].into(), ..Self::default() }
    }

    /// The compiles that an interceptor has left alone, since their sources are small.
    pub(crate) fn of_exempted(count: u64) -> Self {
        let reason = (count > 0).then(|| (small_sources::REASON.to_owned(), count));
        Self { passed_through: reason.into_iter().collect(), ..Self::default() }
    }

    /// The file of all launches that have used the cache of `env`.
    pub fn path(env: &Environment) -> Option<PathBuf> {
        Some(cuda_toolchain::cache_dir(env)?.join(FILE_NAME))
    }

    /// The counts in a file.
    pub fn read(path: &Path) -> Self {
        let read = |file: File| {
            cubuild_os::lock_patiently(|| file.try_lock_shared()).map(|()| Self::in_file(&file))
        };
        File::open(path).and_then(read).unwrap_or_default()
    }

    /// Adds these counts to those of the cache and of the `exec` in `env`. A failure only loses them.
    pub(crate) fn record(&self, env: &Environment) {
        Self::path(env).iter().for_each(|path| drop(self.add_to(path)));
        if let Some(Ok(sum)) =
            env.get_os(EXEC_TALLY_VARIABLE).map(|path| self.add_to(path.as_ref()))
        {
            sum.small_sources.exempt_the_rest(env);
        }
    }

    /// Adds these counts to those in a file, and returns the sum.
    fn add_to(&self, path: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = cubuild_os::open_lock(path)?;
        cubuild_os::lock_patiently(|| file.try_lock())?;
        let mut sum = Self::in_file(&file);
        sum.hits = sum.hits.saturating_add(self.hits);
        sum.remote_hits = sum.remote_hits.saturating_add(self.remote_hits);
        sum.misses = sum.misses.saturating_add(self.misses);
        sum.hits_by_phases = sum.hits_by_phases.saturating_add(self.hits_by_phases);
        sum.missed_for_paths = sum.missed_for_paths.saturating_add(self.missed_for_paths);
        sum.saved_seconds += self.saved_seconds;
        sum.small_sources.add(self.small_sources);
        for (reason, count) in &self.passed_through {
            let reasons = &mut sum.passed_through;
            let has_room = reasons.len() < MOST_REASONS || reasons.contains_key(reason);
            let total =
                reasons.entry(if has_room { reason } else { OTHER_REASON }.to_owned()).or_default();
            *total = total.saturating_add(*count);
        }
        let mut text = serde_json::to_vec(&sum)?;
        // Some file systems flush a file that is cut short, so spaces cover an older text's tail.
        text.resize(text.len().max(file.metadata()?.len() as usize), b' ');
        file.rewind()?;
        file.write_all(&text).map(|()| sum)
    }

    fn in_file(file: &File) -> Self {
        serde_json::from_reader(io::BufReader::new(file)).unwrap_or_default()
    }

    /// The time that the compilers of the hits had taken, for people.
    pub fn saved(&self) -> String {
        match self.saved_seconds {
            seconds @ ..100.0 => format!("{seconds:.1} s"),
            seconds @ ..6000.0 => format!("{:.1} min", seconds / 60.0),
            seconds => format!("{:.1} h", seconds / 3600.0),
        }
    }

    /// How many commands ran as they were.
    pub fn passed_count(&self) -> u64 {
        self.passed_through.values().fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// Each reason for passing through, with its count before it. The most frequent is the first.
    pub fn reasons(&self) -> Vec<String> {
        let mut reasons: Vec<(&String, &u64)> = self.passed_through.iter().collect();
        reasons.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        reasons.into_iter().map(|(reason, count)| format!("{count} × {reason}")).collect()
    }
}

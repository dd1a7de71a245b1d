//! The place of a command's result in the cache.

use crate::command::Command;
use crate::root_set::RootSet;
use crate::run_result::RunResult;

/// All that is given to a command, and so decides under which digest its result is cached.
///
/// The command's outputs are what is stored and restored.
#[derive(Debug, Clone)]
pub struct CacheKey {
    /// The command. Its hints and its copies are no part of the key.
    pub command: Command,
    /// Whatever else decides its result, such as the identity of an object.
    pub settings: Vec<String>,
    /// Other files that are stored and restored with the outputs. Their paths are no part of the key.
    pub beside: Vec<String>,
    /// Whether the result goes to a remote cache.
    pub reach: Reach,
}

/// Who else can use a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It stays in this machine's cache, since it is source text or is not worth a round trip.
    Local,
    /// It is shared through the remote cache, as the result of a part of an action.
    SharedPart,
    /// It is shared through the remote cache, as the result of a whole compile.
    SharedWhole,
}

/// A result on its way into the cache.
#[derive(Debug, Clone)]
pub struct Storage {
    /// The key that it goes under.
    pub key: CacheKey,
    /// The result. One that has failed, or whose footprint may be incomplete, is not stored.
    pub result: RunResult,
    /// The roots whose places the result is known to depend on. The cache finds others itself.
    pub ties: RootSet,
    /// Whether it replaces earlier results under this key, instead of joining them.
    pub replaces: bool,
}

/// Why the cache has no result for a key.
#[derive(Debug, Clone, Default)]
pub struct Miss {
    /// The reason, for `--explain`.
    pub cause: String,
    /// Whether it has one that would serve if it were not tied to the places of its roots.
    pub is_for_paths: bool,
}

impl CacheKey {
    /// The key of a command that is a part of an action, and has no settings.
    pub fn new(command: Command) -> Self {
        Self { command, settings: Vec::new(), beside: Vec::new(), reach: Reach::SharedPart }
    }

    /// This key with one more setting.
    #[must_use]
    pub fn with(mut self, setting: impl ToString) -> Self {
        self.settings.push(setting.to_string());
        self
    }
}

impl Storage {
    /// A result that serves in any checkout, and joins the others under its key.
    pub fn new(key: CacheKey, result: RunResult) -> Self {
        Self { key, result, ties: RootSet::default(), replaces: false }
    }
}

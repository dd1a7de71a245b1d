//! Environment variables as a value, so that no library reads the process's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::sync::Arc;

/// A set of environment variables. Collect one from [`std::env::vars_os`], or from any pairs.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Environment {
    variables: Arc<BTreeMap<OsString, OsString>>,
    /// The true values of variables that neither a child process nor a manifest may see.
    withheld: Arc<BTreeMap<String, OsString>>,
}

impl Environment {
    /// The value of `name`. An empty value counts as none.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name).and_then(OsStr::to_str)
    }

    /// Like [`get`](Self::get), for a value that need not be text.
    pub fn get_os(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(&key(name.into()))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// Reads a variable that turns something on or off. `0` is off, and any other value is on.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.get(name).map(|value| value != "0")
    }

    /// This environment with `name` set.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self = self.without(name);
        Arc::make_mut(&mut self.variables).insert(key(name.into()), value.into());
        self
    }

    /// This environment without `name`.
    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.variables).remove(&key(name.into()));
        if self.withheld.contains_key(name) {
            Arc::make_mut(&mut self.withheld).remove(name);
        }
        self
    }

    /// This environment with the value of `name` put aside, and with `stand_in` in its place.
    ///
    /// Only [`withheld`](Self::withheld) and [`revealed`](Self::revealed) give the value back.
    #[must_use]
    pub fn withholding(mut self, name: &str, stand_in: Option<String>) -> Self {
        if let Some(value) = self.get_os(name).map(OsStr::to_owned) {
            self = self.changed(&[(name.to_owned(), stand_in)]);
            Arc::make_mut(&mut self.withheld).insert(name.to_owned(), value);
        }
        self
    }

    /// The variables that have been put aside, with their true values.
    pub fn withheld(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.withheld.iter().map(|(name, value)| (name.as_str(), value.as_os_str()))
    }

    /// This environment with those variables back in place.
    #[must_use]
    pub fn revealed(&self) -> Self {
        self.withheld().fold(self.clone(), |env, (name, value)| env.with(name, value))
    }

    /// This environment with each variable set, or removed where its value is `None`.
    #[must_use]
    pub fn changed(&self, changes: &[(String, Option<String>)]) -> Self {
        changes.iter().fold(self.clone(), |env, (name, value)| match value {
            Some(value) => env.with(name, value),
            None => env.without(name),
        })
    }

    /// Every variable, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The variables that a program of the user's may make its results from: the `declared` ones, or
    /// else all but cubuild's own and those that only tell one shell, terminal or run of Make from another.
    pub fn readable(&self, declared: Option<&[String]>) -> Vec<(&OsStr, &OsStr)> {
        let is_passing = |name: &str| {
            name.starts_with("CUBUILD_") || PASSING.split(' ').any(|passing| passing == name)
        };
        let is_readable = |name: &OsStr| match declared {
            Some(names) => names.iter().any(|declared| name == declared.as_str()),
            None => !name.to_str().is_some_and(is_passing),
        };
        self.iter().filter(|(name, _)| is_readable(name)).collect()
    }
}

/// Every variable by its name, as a child process gets them.
impl AsRef<BTreeMap<OsString, OsString>> for Environment {
    fn as_ref(&self) -> &BTreeMap<OsString, OsString> {
        &self.variables
    }
}

/// Only the names are shown, since values may be credentials.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Environment").field(&self.variables.keys()).finish()
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let variables = pairs.into_iter().map(|(name, value)| (key(name.into()), value.into()));
        Self { variables: Arc::new(variables.collect()), withheld: Arc::default() }
    }
}

/// The variables that [`Environment::readable`] leaves out. `PWD` is set anew for each program.
const PASSING: &str = "_ PWD OLDPWD SHLVL MAKEFLAGS MFLAGS MAKELEVEL MAKE_TERMOUT MAKE_TERMERR \
    CARGO_MAKEFLAGS SSH_CLIENT SSH_CONNECTION SSH_TTY SSH_AUTH_SOCK SSH_AGENT_PID GPG_TTY TMUX TMUX_PANE STY \
    WINDOWID XDG_SESSION_ID TERM_SESSION_ID WT_SESSION WSL_INTEROP GNOME_TERMINAL_SCREEN \
    GNOME_TERMINAL_SERVICE VSCODE_IPC_HOOK_CLI VSCODE_GIT_IPC_HANDLE INVOCATION_ID JOURNAL_STREAM";

/// Windows ignores the case of a variable's name.
fn key(name: OsString) -> OsString {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name }
}

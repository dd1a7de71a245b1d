//! Running the `git` program, with the user's settings for servers and with none for files.
//!
//! A command that talks to a server has the user's configuration, so credential helpers, ssh keys,
//! proxies and `insteadOf` work. Every other command has none of it, so that no `autocrlf`, filter,
//! template or hook makes one user's tree differ from another's.
//!
//! Some file systems give every new folder to another owner, and git refuses such a repository.
//! Those that cubuild has just made are trusted. Whether a source on this machine is trusted is
//! left to the user's `safe.directory`.

use std::io::{Read, Seek};
use std::path::Path;

use cubuild_os::Process;
use cuda_model::Environment;

use crate::address::Address;
use crate::error::{Error, Key};
use crate::job::Job;

/// The variables that point git at a repository or a part of one, as they do in a hook.
const REPOSITORY_VARIABLES: [&str; 17] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DEFAULT_HASH",
    "GIT_DEFAULT_REF_FORMAT",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// The variables that bring the user's configuration, besides `HOME`.
const CONFIGURATION_VARIABLES: [&str; 5] = [
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_PARAMETERS",
    "GIT_CONFIG_SYSTEM",
    "XDG_CONFIG_HOME",
];

/// The whole configuration of a command that talks to no server. It is a file, since older releases
/// of git take this setting from nowhere else.
const LOCAL_CONFIGURATION: &[u8] = b"[safe]\ndirectory = *\n";

/// Unless the user says otherwise, an HTTP server that sends nothing for a minute is given up. Each
/// limit has the end of its setting's name, a variable that wins over the setting, and a default.
const STALL_LIMITS: [(&str, &str, &str); 2] = [
    (".lowspeedlimit", "GIT_HTTP_LOW_SPEED_LIMIT", "1"),
    (".lowspeedtime", "GIT_HTTP_LOW_SPEED_TIME", "60"),
];

/// Every command gets these. Nothing may go on in the background, or write down an address.
const SETTINGS: [&str; 8] = [
    "core.eol=lf",
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.logAllRefUpdates=false",
    "core.longpaths=true",
    "gc.auto=0",
    // Git 3 makes SHA-256 the default, and such a repository cannot fetch from one with SHA-1.
    "init.defaultObjectFormat=sha1",
    "maintenance.auto=false",
];

/// So many of git's last lines are quoted when it fails.
const QUOTED_LINES: usize = 8;

/// Git, set up for one repository's address.
pub(super) struct Git<'a> {
    pub(super) address: Address,
    /// A private directory, in which git never looks upward for a repository.
    pub(super) work: &'a Path,
    /// Whether the address may name a file of this machine.
    pub(super) may_be_local: bool,
}

impl Git<'_> {
    /// Runs a command that only works on the files in `dir`, and returns its standard output.
    pub(super) fn local(
        &self,
        dir: &Path,
        args: &[&str],
        job: &mut Job<'_>,
    ) -> Result<String, Error> {
        let file = self.work.join(".gitconfig");
        cubuild_os::write_if_changed(&file, LOCAL_CONFIGURATION)
            .map_err(Error::io("write", &file))?;
        let env = CONFIGURATION_VARIABLES.into_iter().fold(self.env(job), Environment::without);
        let env = env.without("GIT_ALLOW_PROTOCOL").without("GIT_PROTOCOL_FROM_USER");
        let env = env.with("HOME", self.work).with("GIT_CONFIG_NOSYSTEM", "1");
        self.run(dir, &[], args, &env.with("GIT_ATTR_NOSYSTEM", "1"), job)
    }

    /// Runs a command that talks to the server, and returns its standard output.
    ///
    /// `repository` is the one that it fetches into, if it does.
    pub(super) fn remote(
        &self,
        repository: Option<&Path>,
        args: &[&str],
        job: &mut Job<'_>,
    ) -> Result<String, Error> {
        let dir = repository.unwrap_or(self.work);
        let mut env = self.env(job).with("GIT_TERMINAL_PROMPT", "0");
        if repository.is_some() {
            // Git does not ask who owns a repository that it is given by name.
            env = env.with("GIT_DIR", ".git");
        }
        // As in a clone, this turns on the user's `includeIf "hasconfig:remote.*.url:…"`.
        let remote = format!("remote.cubuild.url={}", self.address);
        let configured =
            self.run(dir, &[&remote], &["config", "--list", "--name-only"], &env, job)?;
        for (setting, variable, default) in STALL_LIMITS {
            let is_limit = |name: &str| name.starts_with("http.") && name.ends_with(setting);
            if env.get(variable).is_none() && !configured.lines().any(is_limit) {
                env = env.with(variable, default);
            }
        }
        if !self.may_be_local {
            env = env.with("GIT_PROTOCOL_FROM_USER", "0");
        }
        self.run(dir, &[&remote], args, &env, job)
    }

    fn env(&self, job: &Job<'_>) -> Environment {
        let env = REPOSITORY_VARIABLES.into_iter().fold(job.env.clone(), Environment::without);
        env.with("GIT_CEILING_DIRECTORIES", self.work.parent().unwrap_or(self.work))
    }

    fn run(
        &self,
        dir: &Path,
        more_settings: &[&str],
        args: &[&str],
        env: &Environment,
        job: &mut Job<'_>,
    ) -> Result<String, Error> {
        if Process::locate("git", dir, env).is_none() {
            let message = format!("`{}` needs git, which is not on PATH; install it", job.name);
            return Err(Error::at(Key::Git, message));
        }
        let settings = SETTINGS.iter().chain(more_settings).flat_map(|setting| ["-c", setting]);
        let words: Vec<&str> = ["git"].into_iter().chain(settings).chain(args.to_vec()).collect();
        let cannot_run = Error::io("run git in", dir);
        let mut stdout = cubuild_os::scratch_file(self.work).map_err(&cannot_run)?;
        let process = Process::new(&words, dir, env)
            .stdout(Some(stdout.try_clone().map_err(&cannot_run)?))
            .cancel(job.cancel)
            .without_terminal()
            .redrawn_lines();
        let mut lines = Vec::new();
        let exit = process.stream(&mut |line| {
            let line = self.address.scrub(line.trim_end());
            if !line.is_empty() {
                // Git's errors are reported once, and not at all if another way succeeds.
                if line.contains("% (") { job.say(line) } else { lines.push(line) }
            }
        });
        job.check_cancelled()?;
        if !exit.map_err(&cannot_run)?.success() {
            let quoted = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n  ");
            return Err(Error::new(format!("`git {}` has failed:\n  {quoted}", args[0])));
        }
        let mut bytes = Vec::new();
        stdout.rewind().and_then(|()| stdout.read_to_end(&mut bytes)).map_err(&cannot_run)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

//! What each sanitizer needs of the build, and of the run.

use std::collections::BTreeSet;

use cuda_model::Environment;

use crate::compile_commands::CompileCommands;
use crate::config::Config;
use crate::error::{Error, RunError};
use crate::plan::Loaded;

/// Every sanitizer is told to report a finding with this status, which programs rarely use.
pub(super) const FINDING: i32 = 86;

/// A tool that looks for errors while a program runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Sanitizer {
    /// compute-sanitizer's check of the accesses of kernels.
    Memcheck,
    /// compute-sanitizer's check for races.
    Racecheck,
    /// compute-sanitizer's check for reads of unwritten memory.
    Initcheck,
    /// compute-sanitizer's check of barriers.
    Synccheck,
    /// The host compiler's AddressSanitizer.
    Address,
    /// The host compiler's UndefinedBehaviorSanitizer.
    Undefined,
}

/// The sanitizers of one build: at most one of compute-sanitizer's tools, and any for host code.
#[derive(Debug, Clone, Default)]
pub struct Sanitizers {
    device: Option<Sanitizer>,
    host: Vec<Sanitizer>,
}

impl Sanitizer {
    /// Its name on the command line of its tool, and of cubuild.
    pub fn name(self) -> &'static str {
        match self {
            Self::Memcheck => "memcheck",
            Self::Racecheck => "racecheck",
            Self::Initcheck => "initcheck",
            Self::Synccheck => "synccheck",
            Self::Address => "address",
            Self::Undefined => "undefined",
        }
    }
}

impl Sanitizers {
    /// Fails if two of them are tools of compute-sanitizer, which runs only one at a time.
    pub fn new(wanted: &[Sanitizer]) -> Result<Self, Error> {
        let (host, device): (Vec<_>, Vec<_>) = BTreeSet::from_iter(wanted.iter().copied())
            .into_iter()
            .partition(|tool| matches!(tool, Sanitizer::Address | Sanitizer::Undefined));
        if let [first, second, ..] = device[..] {
            return Err(
                RunError::TwoSanitizers { first: first.name(), second: second.name() }.into()
            );
        }
        Ok(Self { device: device.first().copied(), host })
    }

    /// The tool of compute-sanitizer among them. It needs a GPU.
    pub fn device_tool(&self) -> Option<Sanitizer> {
        self.device
    }

    /// Like [`Config::new`], for a build with these sanitizers.
    ///
    /// The build gets a directory of its own, such as `release+address`, and leaves
    /// `compile_commands.json` alone. All tools of compute-sanitizer share one directory.
    pub fn config(&self, env: Environment) -> Config {
        // Generators that the build makes are instrumented too, and run with the observer preloaded.
        let options = "verify_asan_link_order=0:detect_leaks=0";
        let mut config = Config::new(self.with_options(env, Sanitizer::Address, options));
        let host_names = self.host.iter().map(|tool| tool.name());
        for name in self.device.map(|_| "lineinfo").into_iter().chain(host_names) {
            config.dir_suffix.extend(["+", name]);
            config.compile_commands = CompileCommands::None;
        }
        config
    }

    /// Adds their flags to every target, including those of dependencies. Call it before planning.
    pub fn instrument(&self, loaded: &mut Loaded) -> Result<(), Error> {
        for target in &mut loaded.project.targets {
            target.settings.lineinfo = self.device.map(|_| true).or(target.settings.lineinfo);
            target.settings.debug = self.host.first().map(|_| true).or(target.settings.debug);
        }
        let is_msvc = loaded.found.toolchain.platform.is_windows();
        if is_msvc && self.host.contains(&Sanitizer::Undefined) {
            return Err(RunError::UnsupportedSanitizer { name: Sanitizer::Undefined.name() }.into());
        }
        let flags = &mut loaded.options.flags;
        for flag in self.host.iter().map(|tool| format!("-fsanitize={}", tool.name())) {
            for list in [&mut flags.host, &mut flags.cxx, &mut flags.c] {
                list.push(flag.clone());
                list.extend((!is_msvc).then(|| "-fno-omit-frame-pointer".to_owned()));
            }
            flags.link.extend((!is_msvc).then_some(flag));
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.device.is_none() && self.host.is_empty()
    }

    /// Adds the options for a program or a test to its variables.
    pub(super) fn for_run(&self, env: Environment) -> Environment {
        // The driver needs the addresses that AddressSanitizer would otherwise keep free.
        let address = format!("protect_shadow_gap=0:exitcode={FINDING}");
        let undefined = format!("halt_on_error=1:print_stacktrace=1:exitcode={FINDING}");
        let env = self.with_options(env, Sanitizer::Address, &address);
        self.with_options(env, Sanitizer::Undefined, &undefined)
    }

    /// The user's options come after ours, so that they win.
    fn with_options(&self, env: Environment, sanitizer: Sanitizer, options: &str) -> Environment {
        let variable =
            if sanitizer == Sanitizer::Address { "ASAN_OPTIONS" } else { "UBSAN_OPTIONS" };
        let all = [options].into_iter().chain(env.get(variable)).collect::<Vec<_>>().join(":");
        if self.host.contains(&sanitizer) { env.with(variable, all) } else { env }
    }
}

#[cfg(test)]
mod tests {
    use super::Sanitizer::{Address, Memcheck, Racecheck, Undefined};
    use super::*;

    #[test]
    fn the_directory_depends_on_the_flags_and_not_on_the_order() {
        let suffix =
            |wanted| Sanitizers::new(wanted).unwrap().config(Default::default()).dir_suffix;
        assert_eq!(suffix(&[]), "");
        assert_eq!(suffix(&[Memcheck]), suffix(&[Racecheck]));
        assert_eq!(suffix(&[Undefined, Address, Memcheck, Address]), "+lineinfo+address+undefined");
    }

    #[test]
    fn compute_sanitizer_runs_one_tool_at_a_time() {
        let error = Sanitizers::new(&[Racecheck, Memcheck]).unwrap_err().to_string();
        assert_eq!(error, "memcheck and racecheck cannot watch one run; use one after the other");
    }

    #[test]
    fn the_users_options_come_last() {
        let env = Environment::default().with("ASAN_OPTIONS", "exitcode=1");
        let env = Sanitizers::new(&[Address]).unwrap().for_run(env);
        assert_eq!(env.get("ASAN_OPTIONS"), Some("protect_shadow_gap=0:exitcode=86:exitcode=1"));
        assert_eq!(env.get("UBSAN_OPTIONS"), None);
    }
}

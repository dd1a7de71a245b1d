//! `--sanitize`: what each sanitizer needs of the build, and of the run.

use clap::ValueEnum;
use cubuild::model::Environment;
use cubuild::{Error, Loaded};

/// The status with which every sanitizer is told to report a finding. Programs rarely have it.
pub(crate) const FINDING: i32 = 86;

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sanitizer {
    /// Accesses of kernels that are out of bounds or misaligned
    Memcheck,
    /// Races on shared memory
    Racecheck,
    /// Reads of device memory that was never written
    Initcheck,
    /// Wrong uses of barriers
    Synccheck,
    /// Memory errors in host code, and with --emulate in kernels too
    Address,
    /// Undefined behaviour in host code
    Undefined,
}

/// The sanitizers of one command: one of compute-sanitizer's tools at most, and any for host code.
#[derive(Default)]
pub(crate) struct Sanitizers {
    pub(crate) device: Option<Sanitizer>,
    host: Vec<Sanitizer>,
}

impl Sanitizer {
    pub(crate) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

impl Sanitizers {
    pub(crate) fn new(given: &[Sanitizer]) -> Result<Self, Error> {
        let all = std::collections::BTreeSet::from_iter(given.iter().copied());
        let (host, device): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|own| *own >= Sanitizer::Address);
        match device[..] {
            [first, second, ..] => Err(Error::Request(format!(
                "{} and {} cannot watch one run; use one after the other",
                first.name(),
                second.name()
            ))),
            _ => Ok(Self { device: device.first().copied(), host }),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.device.is_none() && self.host.is_empty()
    }

    /// What tells its build directory from the profile's own. All tools for kernels share one.
    pub(crate) fn variant(&self) -> Option<String> {
        let of_device = self.device.map(|_| "lineinfo".to_owned());
        let names: Vec<String> =
            of_device.into_iter().chain(self.host.iter().map(|own| own.name())).collect();
        Some(names.join("+")).filter(|name| !name.is_empty())
    }

    /// Adds the flags, to dependencies too.
    pub(crate) fn instrument(&self, loaded: &mut Loaded) -> Result<(), Error> {
        for target in &mut loaded.project.targets {
            target.settings.lineinfo = self.device.map(|_| true).or(target.settings.lineinfo);
            target.settings.debug = self.host.first().map(|_| true).or(target.settings.debug);
        }
        let is_msvc = loaded.found.toolchain.platform.is_windows();
        if is_msvc && self.host.contains(&Sanitizer::Undefined) {
            return Err(Error::Request(
                "MSVC has no sanitizer `undefined`; leave it out".to_owned(),
            ));
        }
        let flags = &mut loaded.options.flags;
        for flag in self.host.iter().map(|own| format!("-fsanitize={}", own.name())) {
            for list in [&mut flags.host, &mut flags.cxx, &mut flags.c] {
                list.push(flag.clone());
                list.extend((!is_msvc).then(|| "-fno-omit-frame-pointer".to_owned()));
            }
            flags.link.extend((!is_msvc).then_some(flag));
        }
        Ok(())
    }

    /// The variables of the build, in which generators that it has made run beside the observer's library.
    pub(crate) fn for_build(&self, env: Environment) -> Environment {
        self.with_options(env, Sanitizer::Address, "verify_asan_link_order=0:detect_leaks=0")
    }

    /// The variables of a program or a test. The user's own options still win.
    pub(crate) fn for_run(&self, env: Environment) -> Environment {
        // The driver needs the addresses that AddressSanitizer would otherwise keep free.
        let env = self.with_options(
            env,
            Sanitizer::Address,
            &format!("protect_shadow_gap=0:exitcode={FINDING}"),
        );
        self.with_options(
            env,
            Sanitizer::Undefined,
            &format!("halt_on_error=1:print_stacktrace=1:exitcode={FINDING}"),
        )
    }

    fn with_options(&self, env: Environment, sanitizer: Sanitizer, options: &str) -> Environment {
        let variable =
            if sanitizer == Sanitizer::Address { "ASAN_OPTIONS" } else { "UBSAN_OPTIONS" };
        let all = [options].into_iter().chain(env.get(variable)).collect::<Vec<_>>().join(":");
        if self.host.contains(&sanitizer) { env.with(variable, all) } else { env }
    }
}

//! What this process was given: its environment, its jobserver and its signals.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use cubuild::direct::{Direct, LookAhead};
use cubuild::model::{Cancel, CudaCompiler, Environment, Platform};
use cubuild::testing::{Sanitizer, Sanitizers};
use cubuild::toolchain::Query;
use cubuild::{CompileCommands, Config, LoadEvent, Loaded, Manifest, Plan, credentials};
use cubuild_observe::Interceptor;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::Error;
use crate::options::{Options, split_command};
use crate::output::loading::Loading;

pub(crate) struct Session {
    /// The remote cache's credentials are withheld in it.
    pub(crate) env: Environment,
    pub(crate) jobserver: Option<cubuild::direct::Jobserver>,
    pub(crate) started: Instant,
    /// The files that children read for as long as this process holds them open.
    pub(crate) shared_files: RefCell<Vec<File>>,
    cancelled: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
    look_ahead: Cell<Option<LookAhead>>,
    /// Whether loading has written to a fetched tree, which the look ahead may have seen before.
    has_fetched: Arc<AtomicBool>,
}

impl Session {
    pub(crate) fn new() -> Self {
        Self {
            // SAFETY: the session is made before this process opens any pipe.
            #[allow(unsafe_code)]
            jobserver: unsafe { cubuild::inherited_jobserver() },
            // Under `exec`, the compilers that this process starts must not be launched again.
            env: credentials::withhold(Interceptor::removed_from(std::env::vars_os().collect())),
            started: Instant::now(),
            shared_files: RefCell::default(),
            cancelled: Arc::default(),
            signal: Arc::default(),
            look_ahead: Cell::new(None),
            has_fetched: Arc::default(),
        }
    }

    /// From now on Ctrl-C and SIGTERM set the handle, so that children are stopped first.
    pub(crate) fn cancel_on_signal(&self) -> Cancel {
        self.cancel_on(|signal| [SIGINT, SIGTERM].contains(&signal) || !is_ignored(signal))
    }

    /// The same for a process that stands in for a compiler, which would go on ignoring any signal.
    pub(crate) fn cancel_unless_ignored(&self) -> Cancel {
        self.cancel_on(|signal| !is_ignored(signal))
    }

    fn cancel_on(&self, is_wanted: impl Fn(i32) -> bool) -> Cancel {
        for signal in ENDING_SIGNALS.iter().copied().filter(|signal| is_wanted(*signal)) {
            // Without a handler the signal ends the process at once, which the next build survives too.
            drop(signal_hook::flag::register_usize(signal, self.signal.clone(), signal as usize));
            drop(signal_hook::flag::register(signal, self.cancelled.clone()));
        }
        self.cancelled.clone().into()
    }

    /// The signal that has asked this process to end, if one has.
    pub(crate) fn signal(&self) -> Option<i32> {
        Some(self.signal.load(Ordering::SeqCst) as i32).filter(|signal| *signal != 0)
    }

    /// The status that a shell gives a process which that signal has ended.
    pub(crate) fn signal_status(&self) -> Option<u8> {
        self.signal().map(|signal| 128 + signal as u8)
    }

    pub(crate) fn manifest(&self) -> Result<Manifest, Error> {
        Ok(Manifest::find(Path::new("."))?)
    }

    /// The project's root. A manifest that is broken still has one.
    pub(crate) fn root(&self) -> Result<PathBuf, Error> {
        self.manifest().map(|manifest| manifest.root().to_owned()).or_else(|error| {
            let start = std::env::current_dir().unwrap_or_default();
            start
                .ancestors()
                .find(|dir| dir.join(Manifest::FILE_NAME).is_file())
                .map(Path::to_owned)
                .ok_or(error)
        })
    }

    pub(crate) fn plan(&self, options: &Options) -> Result<Plan, Error> {
        Ok(self.load(options, false)?.1.plan()?)
    }

    /// Loads the project. With `looks_ahead`, another core meanwhile checks the files of the last build.
    pub(crate) fn load(
        &self,
        options: &Options,
        looks_ahead: bool,
    ) -> Result<(Config, Loaded), Error> {
        let config = self.config(options)?;
        let (config, loaded) = match &options.single_file {
            Some(file) => file.load(config, &options.deps, options.build_dir.is_some())?,
            None if !options.deps.is_empty() => {
                return Err(Error::DepInProject);
            }
            None => {
                let manifest = self.manifest()?;
                if looks_ahead {
                    self.look_ahead.set(config.look_ahead(&manifest)?);
                }
                let loaded = config.load(&manifest)?;
                (config, loaded)
            }
        };
        Ok((config, adjusted(loaded, options)?))
    }

    pub(crate) fn config(&self, options: &Options) -> Result<Config, Error> {
        let sanitizers = Sanitizers::new(&options.sanitize)?;
        if let Some(tool) =
            sanitizers.device_tool().filter(|tool| options.emulate && *tool != Sanitizer::Racecheck)
        {
            return Err(Error::SanitizerNeedsGpu(tool.name()));
        }
        let mut config = sanitizers.config(self.env.clone()).emulate(options.emulate);
        config = given(config.lazy(options.lazy), std::env::current_exe().ok(), Config::program);
        config = given(config, options.profile.as_ref(), Config::profile);
        config = given(config, options.build_dir.as_ref(), Config::build_dir);
        if let Some(list) = &options.arch {
            config = config.architectures(list.parse().map_err(Error::Arch)?, "--arch");
        }
        for pair in &options.set {
            let (name, value) = split_pair("--set", "NAME=VALUE", pair, format!("{pair}=true"))?;
            config = config.set(name, value);
        }
        for pair in &options.overrides {
            let (name, dir) =
                split_pair("--override", "NAME=DIR", pair, format!("{pair}=../{pair}"))?;
            config = config.override_dependency(name, dir);
        }
        config = given(config, options.jobs.map(usize::from), Config::jobs);
        config = given(config, self.jobserver.clone(), Config::jobserver);
        config = config.offline(options.offline).locked(options.locked).no_cache(options.no_cache);
        let (loading, has_fetched) = (Loading::new(options), self.has_fetched.clone());
        config = config.listen(move |event| {
            has_fetched.fetch_or(matches!(event, LoadEvent::Fetch(_)), Ordering::Relaxed);
            loading.show(event);
        });
        config = given(
            config,
            options.launcher.as_deref().map(|line| self.launcher(line)).transpose()?,
            Config::launcher,
        );
        config = config.compile_commands(match options.compile_commands.as_deref() {
            Some("exact") => CompileCommands::Exact,
            Some("none") => CompileCommands::None,
            None if !options.sanitize.is_empty() || options.emulate || options.lazy => {
                CompileCommands::None
            }
            _ => CompileCommands::Clangd,
        });
        let arm = options.arm.as_deref().map(str::parse).transpose()?;
        let clang = options.cuda_compiler.as_ref().filter(|name| *name == "clang");
        Ok(config.toolchain(|mut query| {
            query = given(query, options.cuda.as_deref().map(Into::into), Query::cuda);
            query = given(query, clang.map(|_| CudaCompiler::Clang), Query::cuda_compiler);
            query = given(query, options.triple.as_deref().map(Platform::new), Query::target);
            query = given(query, arm, Query::arm);
            query = given(query, options.host_compiler.as_ref(), Query::host_compiler);
            query = given(query, options.sysroot.as_ref(), Query::sysroot);
            given(query, options.python.as_ref(), Query::python)
        }))
    }

    /// The words of `--launcher`, with its program's absolute path.
    fn launcher(&self, line: &str) -> Result<Vec<String>, Error> {
        let mut words = split_command("--launcher", line)?;
        if let Some(program) = words.first_mut() {
            let found = match program.contains(['/', '\\']) {
                true => std::path::absolute(&*program).ok().filter(|path| path.is_file()),
                false => cubuild_os::which(program, self.env.get_os("PATH")),
            };
            *program =
                cubuild_os::path_text(found.ok_or_else(|| Error::NoLauncher(program.clone()))?);
        }
        Ok(words)
    }

    pub(crate) fn direct(&self, config: &Config, options: &Options) -> Result<Direct, Error> {
        let direct = config
            .direct()?
            .cancel(self.cancel_on_signal())
            .keep_going(options.keep_going)
            .split(!options.no_split)
            .weigh_includes(options.timings)
            .verify(options.verify);
        let direct = options.without.iter().copied().fold(direct, Direct::without);
        let direct = given(direct, options.keep_warm.then_some(true), Direct::keep_warm);

        let look_ahead =
            self.look_ahead.take().filter(|_| !self.has_fetched.load(Ordering::Relaxed));
        Ok(given(direct, look_ahead, Direct::look_ahead))
    }
}

/// The signals after which a build ends in order, and so gives its jobserver's tokens back.
/// The jobserver's client uses `SIGUSR1` itself, to wake its thread.
#[cfg(unix)]
const ENDING_SIGNALS: &[i32] = {
    use signal_hook::consts::{SIGALRM, SIGHUP, SIGQUIT, SIGUSR2};
    &[SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR2, SIGALRM]
};
#[cfg(not(unix))]
const ENDING_SIGNALS: &[i32] = &[SIGINT, SIGTERM];

#[cfg(unix)]
use cubuild_os::ignores_signal as is_ignored;

#[cfg(not(unix))]
fn is_ignored(_: i32) -> bool {
    false
}

/// `loaded` with the options that change its plan.
fn adjusted(mut loaded: Loaded, options: &Options) -> Result<Loaded, Error> {
    Sanitizers::new(&options.sanitize)?.instrument(&mut loaded)?;
    loaded.options.keep = options.keep;
    // Only `install` asks what a target's users must link.
    loaded.options.describe_links = false;
    loaded.options.hide_paths = options.hide_paths;
    for pair in &options.relink {
        let example = format!("'{pair}=$ORIGIN'");
        let (target, run_path) = split_pair("--relink", "TARGET=DIR:DIR", pair, example)?;
        let dirs = run_path.split(':').filter(|dir| !dir.is_empty()).map(str::to_owned);
        loaded.options.relink.insert(target.to_owned(), dirs.collect());
    }
    Ok(loaded)
}

/// The parts of `pair` before and after its `=`. The other arguments are for the error.
fn split_pair<'a>(
    option: &'static str,
    form: &'static str,
    pair: &'a str,
    example: String,
) -> Result<(&'a str, &'a str), Error> {
    pair.split_once('=').ok_or(Error::NoPair { option, form, example })
}

/// `builder` with an option's value, if the user gave one.
pub(crate) fn given<B, T>(builder: B, value: Option<T>, set: impl FnMut(B, T) -> B) -> B {
    value.into_iter().fold(builder, set)
}

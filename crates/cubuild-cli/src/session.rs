//! What this process was given: its environment, its jobserver and its signals.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use cubuild::direct::{Direct, LookAhead};
use cubuild::model::{Cancel, CudaCompiler, Environment, Platform};
use cubuild::toolchain::Query;
use cubuild::{CompileCommands, Config, Error, Loaded, Manifest};
use cubuild_observe::Interceptor;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::args::{BackendName, Options};
use crate::loading::Loading;

pub(crate) struct Session {
    pub(crate) env: Environment,
    pub(crate) jobserver: Option<cubuild::direct::Jobserver>,
    pub(crate) started: Instant,
    cancelled: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
    look_ahead: Cell<Option<LookAhead>>,
}

impl Session {
    pub(crate) fn new() -> Self {
        Self {
            jobserver: cubuild::inherited_jobserver(),
            // Under `exec`, the compilers that this process starts must not be launched again.
            env: Interceptor::removed_from(std::env::vars_os().collect()),
            started: Instant::now(),
            cancelled: Arc::default(),
            signal: Arc::default(),
            look_ahead: Cell::new(None),
        }
    }

    /// From now on Ctrl-C and SIGTERM set the handle, so that children are stopped first.
    pub(crate) fn cancel_on_signal(&self) -> Cancel {
        for signal in [SIGINT, SIGTERM] {
            // Without a handler the signal ends the process at once, which the next build survives too.
            drop(signal_hook::flag::register_usize(signal, self.signal.clone(), signal as usize));
            drop(signal_hook::flag::register(signal, self.cancelled.clone()));
        }
        self.cancelled.clone().into()
    }

    /// The status that a shell gives a process which the signal ended.
    pub(crate) fn signal_status(&self) -> Option<u8> {
        Some(self.signal.load(Ordering::SeqCst) as u8)
            .filter(|signal| *signal != 0)
            .map(|signal| 128 + signal)
    }

    pub(crate) fn manifest(&self) -> Result<Manifest, Error> {
        Manifest::find(Path::new("."))
    }

    pub(crate) fn load(&self, options: &Options) -> Result<(Config, Loaded), Error> {
        let config = self.config(options)?;
        let loaded = load(&config, &self.manifest()?, options)?;
        Ok((config, loaded))
    }

    /// Like `load`, for a command that will build. Another core meanwhile looks at the last build's files.
    pub(crate) fn load_to_build(&self, options: &Options) -> Result<(Config, Loaded), Error> {
        let (config, manifest) = (self.config(options)?, self.manifest()?);
        if options.backend == BackendName::Direct {
            let cache = if options.no_cache { None } else { config.cache()? };
            self.look_ahead.set(config.look_ahead(&manifest, cache));
        }
        let loaded = load(&config, &manifest, options)?;
        Ok((config, loaded))
    }

    pub(crate) fn config(&self, options: &Options) -> Result<Config, Error> {
        let mut config = Config::new(self.env.clone());
        config = given(config, options.profile.as_ref(), Config::profile);
        config = given(config, options.build_dir.as_ref(), Config::build_dir);
        if let Some(list) = &options.arch {
            config = config.architectures(
                list.parse().map_err(|error| Error::Request(format!("--arch: {error}")))?,
                "--arch",
            );
        }
        for pair in &options.set {
            let (name, value) = pair.split_once('=').ok_or_else(|| {
                Error::Request(format!("--set takes NAME=VALUE; write `--set {pair}=true`"))
            })?;
            config = config.set(name, value);
        }
        for pair in &options.overrides {
            let (name, dir) = pair.split_once('=').ok_or_else(|| {
                Error::Request(format!(
                    "--override takes NAME=DIR; write `--override {pair}=../{pair}`"
                ))
            })?;
            config = config.override_dependency(name, dir);
        }
        let loading = Loading::new(options);
        config = (config.offline(options.offline).locked(options.locked))
            .early_limits(options.jobs.map(usize::from), self.jobserver.clone(), options.no_cache)
            .listen(move |event| loading.show(event));
        config = given(
            config,
            options.launcher.as_deref().map(|line| self.launcher(line)).transpose()?,
            Config::launcher,
        );
        config = config.compile_commands(match options.compile_commands.as_deref() {
            Some("exact") => CompileCommands::Exact,
            Some("none") => CompileCommands::None,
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
        let mut words = shlex::split(line).ok_or_else(|| {
            Error::Request(format!("a quote in --launcher `{line}` is not closed"))
        })?;
        if let Some(program) = words.first_mut() {
            let found = match program.contains(['/', '\\']) {
                true => std::path::absolute(&*program).ok().filter(|path| path.is_file()),
                false => cubuild_os::which(program, self.env.get_os("PATH")),
            };
            let missing = || {
                format!(
                    "--launcher names `{program}`, which was not found; install it, or give its path"
                )
            };
            *program = cubuild_os::path_text(found.ok_or_else(|| Error::Request(missing()))?);
        }
        Ok(words)
    }

    pub(crate) fn direct(&self, config: &Config, options: &Options) -> Result<Direct, Error> {
        let direct =
            if options.no_cache { config.direct_without_cache()? } else { config.direct()? };
        let direct = direct
            .cancel(self.cancel_on_signal())
            .keep_going(options.keep_going)
            .split(!options.no_split)
            .weigh_includes(options.timings)
            .verify(options.verify);
        let direct = options.without.iter().copied().fold(direct, Direct::without);
        let direct = given(direct, options.keep_warm.then_some(true), Direct::keep_warm);
        let direct = given(direct, options.jobs.map(usize::from), Direct::jobs);
        let direct = given(direct, self.look_ahead.take(), Direct::look_ahead);
        Ok(given(direct, self.jobserver.clone(), Direct::jobserver))
    }
}

fn load(config: &Config, manifest: &Manifest, options: &Options) -> Result<Loaded, Error> {
    let mut loaded = config.load(manifest)?;
    // Only `install` asks what a target's users must link.
    loaded.options.describe_links = false;
    loaded.options.hide_paths = options.hide_paths;
    for pair in &options.relink {
        let (target, run_path) = pair.split_once('=').ok_or_else(|| {
            Error::Request(format!(
                "--relink takes TARGET=DIR:DIR; write `--relink '{pair}=$ORIGIN'`"
            ))
        })?;
        let dirs = run_path.split(':').filter(|dir| !dir.is_empty()).map(str::to_owned);
        loaded.options.relink.insert(target.to_owned(), dirs.collect());
    }
    Ok(loaded)
}

/// `builder` with an option's value, if the user gave one.
pub(crate) fn given<B, T>(builder: B, value: Option<T>, set: impl FnMut(B, T) -> B) -> B {
    value.into_iter().fold(builder, set)
}

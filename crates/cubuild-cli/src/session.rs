//! What this process was given: its environment, its jobserver and its signals.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cubuild::direct::Direct;
use cubuild::model::{Cancel, CudaCompiler, Environment, Platform};
use cubuild::{CompileCommands, Config, Error, Loaded, Manifest};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::args::Options;

pub(crate) struct Session {
    pub(crate) env: Environment,
    pub(crate) jobserver: Option<cubuild::direct::Jobserver>,
    cancelled: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
}

impl Session {
    pub(crate) fn new() -> Self {
        Self {
            jobserver: cubuild::inherited_jobserver(),
            env: std::env::vars_os().collect(),
            cancelled: Arc::default(),
            signal: Arc::default(),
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
        let loaded = config.load(&self.manifest()?)?;
        Ok((config, loaded))
    }

    pub(crate) fn config(&self, options: &Options) -> Result<Config, Error> {
        let mut config = Config::new(self.env.clone());
        config.profile = options.profile.clone().unwrap_or(config.profile);
        config.build_dir.clone_from(&options.build_dir);
        if let Some(list) = &options.arch {
            config.architectures = Some((
                list.parse().map_err(|error| Error::Request(format!("--arch: {error}")))?,
                "--arch".to_owned(),
            ));
        }
        for pair in &options.set {
            let (name, value) = pair.split_once('=').ok_or_else(|| {
                Error::Request(format!("--set takes NAME=VALUE; write `--set {pair}=true`"))
            })?;
            config.set.push((name.to_owned(), value.to_owned()));
        }
        if let Some(launcher) = &options.launcher {
            config.launcher = shlex::split(launcher).ok_or_else(|| {
                Error::Request(format!("a quote in --launcher `{launcher}` is not closed"))
            })?;
            if let Some(program) = config.launcher.first_mut() {
                let found = if program.contains(['/', '\\']) {
                    std::path::absolute(&*program).ok().filter(|path| path.is_file())
                } else {
                    cubuild_os::which(program, self.env.get_os("PATH"))
                };
                *program = cubuild_os::path_text(found.ok_or_else(|| Error::Request(format!("--launcher names `{program}`, which was not found; install it, or give its path")))?);
            }
        }
        config.compile_commands = match options.compile_commands.as_deref() {
            Some("exact") => CompileCommands::Exact,
            Some("none") => CompileCommands::None,
            _ => CompileCommands::Clangd,
        };
        let query = &mut config.query;
        query.cuda = options.cuda.as_deref().map(Into::into).unwrap_or_default();
        query.cuda_compiler = if options.cuda_compiler.as_deref() == Some("clang") {
            CudaCompiler::Clang
        } else {
            CudaCompiler::Nvcc
        };
        query.target = options.triple.as_deref().map(Platform::new);
        query.arm = options.arm.as_deref().map(str::parse).transpose()?;
        (query.host_compiler, query.sysroot, query.python) =
            (options.host_compiler.clone(), options.sysroot.clone(), options.python.clone());
        Ok(config)
    }

    pub(crate) fn direct(&self, config: &Config, options: &Options) -> Result<Direct, Error> {
        let direct =
            if options.no_cache { Direct::new(self.env.clone()) } else { config.direct()? };
        let direct = direct
            .cancel(self.cancel_on_signal())
            .keep_going(options.keep_going)
            .split(!options.no_split)
            .verify(options.verify);
        let direct = options.jobs.into_iter().fold(direct, |direct, jobs| direct.jobs(jobs.into()));
        Ok(self.jobserver.clone().into_iter().fold(direct, Direct::jobserver))
    }
}

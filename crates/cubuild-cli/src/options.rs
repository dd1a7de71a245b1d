//! The options that most commands share.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use cubuild::direct::Shortcut;
use cubuild::testing::Sanitizer;

use crate::error::Error;
use crate::single_file::SingleFile;

#[derive(ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum BackendName {
    #[default]
    Direct,
    Ninja,
    Make,
}

#[derive(ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum MessageFormat {
    #[default]
    Human,
    Json,
}

#[derive(Args, Clone, Default)]
pub(crate) struct Options {
    /// Change to this folder first
    #[arg(short = 'C', value_name = "DIR")]
    pub(crate) directory: Option<PathBuf>,
    /// What runs the commands [default: direct]
    #[arg(long, value_enum)]
    backend: Option<BackendName>,
    /// The profile [default: release]
    #[arg(long, value_name = "NAME")]
    pub(crate) profile: Option<String>,
    /// The default, for those who type it out of habit
    #[arg(long, hide = true, conflicts_with = "profile")]
    release: bool,
    /// GPU architectures, such as 80,90 or native
    #[arg(long, value_name = "LIST")]
    pub(crate) arch: Option<String>,
    /// The toolkit
    #[arg(long, value_name = "PATH|VERSION|auto")]
    pub(crate) cuda: Option<String>,
    /// The C++ compiler, which also links
    #[arg(long, value_name = "PATH")]
    pub(crate) host_compiler: Option<String>,
    /// What compiles CUDA sources [default: nvcc]
    #[arg(long, value_parser = ["nvcc", "clang"])]
    pub(crate) cuda_compiler: Option<String>,
    /// The platform to build for, such as aarch64-unknown-linux-gnu
    #[arg(long = "target", id = "triple", value_name = "TRIPLE")]
    pub(crate) triple: Option<String>,
    /// Which aarch64 libraries to take, where the toolkit has both
    #[arg(long, value_parser = ["server", "jetson"])]
    pub(crate) arm: Option<String>,
    /// The root of the target platform's headers and libraries
    #[arg(long, value_name = "DIR")]
    pub(crate) sysroot: Option<PathBuf>,
    /// The interpreter for the dependencies `python` and `torch`
    #[arg(long, value_name = "PATH")]
    pub(crate) python: Option<String>,
    /// Set an option of the manifest, or as DEPENDENCY::NAME one of a dependency
    #[arg(long, value_name = "NAME=VALUE")]
    pub(crate) set: Vec<String>,
    /// Take a dependency from this folder
    #[arg(long = "override", value_name = "NAME=DIR")]
    pub(crate) overrides: Vec<String>,
    /// Fail if a dependency would have to be downloaded
    #[arg(long)]
    pub(crate) offline: bool,
    /// Fail if cubuild.lock would have to change
    #[arg(long)]
    pub(crate) locked: bool,
    /// Do without the options that `cubuild configure` has remembered
    #[arg(long)]
    pub(crate) ignore_configured: bool,
    /// A library for a single source, such as cuda::cublas
    #[arg(long = "dep", value_name = "NAME")]
    pub(crate) deps: Vec<String>,
    /// Run kernels on the CPU, so that no GPU is needed. The build has a directory of its own
    #[arg(long)]
    pub(crate) emulate: bool,
    /// Compile each kernel at its first use, for development. The build has a directory of its own
    #[arg(long, conflicts_with_all = ["emulate", "triple", "no_split", "verify", "keep"])]
    pub(crate) lazy: bool,
    /// Look for errors at run time. The build has a directory of its own
    #[arg(long, value_parser = sanitizer(), value_name = "NAMES", value_delimiter = ',')]
    pub(crate) sanitize: Vec<Sanitizer>,
    /// Have nvcc keep its intermediate files, below keep in the profile's directory
    #[arg(long)]
    pub(crate) keep: bool,
    /// Where to build [default: build in the project]
    #[arg(long, value_name = "DIR")]
    pub(crate) build_dir: Option<PathBuf>,
    /// Keep this machine's directories out of __FILE__ and of the host's debug information
    #[arg(long)]
    pub(crate) hide_paths: bool,
    /// Link this target a second time, into relinked/TARGET, with this run path
    #[arg(long, value_name = "TARGET=DIR:DIR")]
    pub(crate) relink: Vec<String>,
    /// How many compilers run at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) jobs: Option<u16>,
    /// After a failure, still build all that does not depend on it
    #[arg(short, long)]
    pub(crate) keep_going: bool,
    /// Neither read nor fill the cache
    #[arg(long)]
    pub(crate) no_cache: bool,
    /// Run the planned nvcc commands whole
    #[arg(long)]
    pub(crate) no_split: bool,
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help = help_of_without())]
    pub(crate) without: Vec<Shortcut>,
    /// Leave the compilers' front ends running behind the headers, for the next build
    #[arg(long, conflicts_with_all = ["no_split", "launcher"])]
    pub(crate) keep_warm: bool,
    /// Run every compile through this command, such as sccache
    #[arg(long, value_name = "COMMAND")]
    pub(crate) launcher: Option<String>,
    /// Compile with plain nvcc too, and fail if the device code differs
    #[arg(long, conflicts_with_all = ["no_split", "launcher"])]
    pub(crate) verify: bool,
    /// Say why each step runs, and which shortcuts it takes
    #[arg(long)]
    pub(crate) explain: bool,
    /// Say where the time went, and write a timeline as HTML and as a Chrome trace
    #[arg(long)]
    pub(crate) timings: bool,
    /// Which commands compile_commands.json holds [default: clangd]
    #[arg(long, value_parser = ["clangd", "exact", "none"], value_name = "STYLE")]
    pub(crate) compile_commands: Option<String>,
    /// Show each command
    #[arg(short, long)]
    pub(crate) verbose: bool,
    /// How to report
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT")]
    pub(crate) message_format: MessageFormat,
    /// The file in which `watch` is told what the build reads
    #[arg(long, hide = true)]
    pub(crate) list_inputs: Option<PathBuf>,
    /// The source that is built in place of a project.
    #[arg(skip)]
    pub(crate) single_file: Option<SingleFile>,
}

/// Reads the name of a sanitizer, and gives the help its line on each.
fn sanitizer() -> impl TypedValueParser<Value = Sanitizer> {
    const ALL: [(Sanitizer, &str); 6] = [
        (Sanitizer::Memcheck, "Accesses of kernels that are out of bounds or misaligned"),
        (Sanitizer::Racecheck, "Races on shared memory"),
        (Sanitizer::Initcheck, "Reads of device memory that was never written"),
        (Sanitizer::Synccheck, "Wrong uses of barriers"),
        (Sanitizer::Address, "Memory errors in host code, and with --emulate in kernels too"),
        (Sanitizer::Undefined, "Undefined behaviour in host code"),
    ];
    let values = ALL.map(|(tool, help)| PossibleValue::new(tool.name()).help(help));
    let named =
        |name: String| ALL.into_iter().map(|(tool, _)| tool).find(|tool| tool.name() == name);
    PossibleValuesParser::new(values).try_map(move |name| named(name).ok_or("no such sanitizer"))
}

/// The words of the command that `option` has as its value.
pub(crate) fn split_command(option: &'static str, line: &str) -> Result<Vec<String>, Error> {
    shlex::split(line).ok_or_else(|| Error::OpenQuote { option, line: line.to_owned() })
}

impl Options {
    pub(crate) fn json(&self) -> bool {
        self.message_format == MessageFormat::Json
    }

    /// Refuses `--emulate` and `--lazy` for a command that is about the machine code of all kernels.
    pub(crate) fn require_machine_code(&self, command: &'static str) -> Result<(), Error> {
        match (self.emulate, self.lazy) {
            (true, _) => Err(Error::CommandNeedsGpu(command)),
            (_, true) => Err(Error::CommandNeedsKernels(command)),
            _ => Ok(()),
        }
    }

    pub(crate) fn backend(&self) -> BackendName {
        self.backend.unwrap_or_default()
    }

    /// These options, and those of `other` that can be remembered and are not given here.
    pub(crate) fn over(self, other: Self) -> Self {
        let by_name = |given: Vec<String>, others: Vec<String>| {
            let name = |pair: &String| pair.split('=').next().map(str::to_owned);
            let kept =
                others.into_iter().filter(|pair| given.iter().all(|new| name(new) != name(pair)));
            kept.collect::<Vec<_>>().into_iter().chain(given).collect()
        };
        Self {
            backend: self.backend.or(other.backend),
            profile: self.profile.or(self.release.then(|| "release".to_owned())).or(other.profile),
            arch: self.arch.or(other.arch),
            cuda: self.cuda.or(other.cuda),
            host_compiler: self.host_compiler.or(other.host_compiler),
            cuda_compiler: self.cuda_compiler.or(other.cuda_compiler),
            triple: self.triple.or(other.triple),
            arm: self.arm.or(other.arm),
            sysroot: self.sysroot.or(other.sysroot),
            python: self.python.or(other.python),
            set: by_name(self.set, other.set),
            overrides: by_name(self.overrides, other.overrides),
            emulate: self.emulate || other.emulate,
            offline: self.offline || other.offline,
            locked: self.locked || other.locked,
            build_dir: self.build_dir.or(other.build_dir),
            hide_paths: self.hide_paths || other.hide_paths,
            jobs: self.jobs.or(other.jobs),
            launcher: self.launcher.or(other.launcher),
            compile_commands: self.compile_commands.or(other.compile_commands),
            ..self
        }
    }

    /// The name of an option that is given, and that `configure` does not remember.
    pub(crate) fn for_one_command(&self) -> Option<&'static str> {
        let given = [
            ("dep", !self.deps.is_empty()),
            ("sanitize", !self.sanitize.is_empty()),
            ("keep", self.keep),
            ("lazy", self.lazy),
            ("relink", !self.relink.is_empty()),
            ("keep-going", self.keep_going),
            ("no-cache", self.no_cache),
            ("no-split", self.no_split),
            ("without", !self.without.is_empty()),
            ("keep-warm", self.keep_warm),
            ("verify", self.verify),
            ("timings", self.timings),
        ];
        given.into_iter().find(|(_, is_given)| *is_given).map(|(name, _)| name)
    }

    /// The options that `configure` remembers, as arguments that mean the same in any directory.
    pub(crate) fn remembered_args(&self) -> Vec<String> {
        [self.choice_args(), self.running_args()].concat()
    }

    /// As such arguments, all options with which a later command builds the same, in the same way.
    pub(crate) fn repeating_args(&self) -> Vec<String> {
        [self.planning_args(), self.running_args()].concat()
    }

    fn running_args(&self) -> Vec<String> {
        let backend = self.backend.and_then(|backend| {
            Some(format!("--backend={}", backend.to_possible_value()?.get_name()))
        });
        backend.into_iter().chain(self.jobs.map(|count| format!("--jobs={count}"))).collect()
    }

    /// As such arguments, the options with which a later command makes the same plan.
    pub(crate) fn planning_args(&self) -> Vec<String> {
        let relinks = self.relink.iter().map(|pair| format!("--relink={pair}"));
        let sanitizers = self.sanitize.iter().map(|tool| format!("--sanitize={}", tool.name()));
        let others = relinks.chain(sanitizers).chain(self.keep.then(|| "--keep".to_owned()));
        let others = others.chain(self.lazy.then(|| "--lazy".to_owned()));
        self.choice_args().into_iter().chain(others).collect()
    }

    fn choice_args(&self) -> Vec<String> {
        let absolute = |path: &std::path::Path| {
            cubuild_os::path_text(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
        };
        let program = |name: &String| {
            if name.contains(['/', '\\']) { absolute(name.as_ref()) } else { name.clone() }
        };
        let single = [
            ("profile", self.profile.clone().or(self.release.then(|| "release".to_owned()))),
            ("arch", self.arch.clone()),
            ("cuda", self.cuda.as_ref().map(program)),
            ("host-compiler", self.host_compiler.as_ref().map(program)),
            ("cuda-compiler", self.cuda_compiler.clone()),
            ("target", self.triple.clone()),
            ("arm", self.arm.clone()),
            ("sysroot", self.sysroot.as_deref().map(absolute)),
            ("python", self.python.as_ref().map(program)),
            ("build-dir", self.build_dir.as_deref().map(absolute)),
            ("launcher", self.launcher.clone()),
            ("compile-commands", self.compile_commands.clone()),
        ];
        let sets = self.set.iter().map(|pair| ("set", Some(pair.clone())));
        let overrides = self.overrides.iter().map(|pair| {
            (
                "override",
                pair.split_once('=')
                    .map(|(name, dir)| format!("{name}={}", absolute(dir.as_ref()))),
            )
        });
        let switches = [
            ("emulate", self.emulate),
            ("hide-paths", self.hide_paths),
            ("offline", self.offline),
            ("locked", self.locked),
        ];
        single
            .into_iter()
            .chain(overrides)
            .chain(sets)
            .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
            .chain(switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| format!("--{name}")))
            .collect()
    }
}

fn help_of_without() -> String {
    let names: Vec<&str> = Shortcut::ALL.iter().map(|shortcut| shortcut.name()).collect();
    format!("Switch these shortcuts off: {}", names.join(", "))
}

//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Builds CUDA C++ projects.
#[derive(Parser)]
#[command(name = "cubuild", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Build targets, or all of them
    Build {
        /// The targets
        targets: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Build a program and run it
    Run {
        /// The program, if the project has several
        target: Option<String>,
        /// Arguments for the program
        #[arg(last = true)]
        args: Vec<OsString>,
        #[command(flatten)]
        options: Options,
    },
    /// Build the targets that have `test = true`, and run them
    Test {
        /// The tests
        targets: Vec<String>,
        /// Arguments for each test
        #[arg(last = true)]
        args: Vec<OsString>,
        #[command(flatten)]
        options: Options,
    },
    /// Build, and copy programs, libraries, headers and package files into a prefix
    Install {
        /// Where to install. DESTDIR is put before it
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
        #[command(flatten)]
        options: Options,
    },
    /// Download every remote dependency, and pin it in cubuild.lock
    Fetch {
        /// Look up the branches and tags of these dependencies again, or of all
        #[arg(long, value_name = "NAME", num_args = 0..)]
        update: Option<Vec<String>>,
        #[command(flatten)]
        options: Options,
    },
    /// Write files for Ninja, Make or an editor
    Generate {
        /// What to write files for
        #[arg(required = true)]
        what: Vec<Generator>,
        #[command(flatten)]
        options: Options,
    },
    /// Print the targets and every command as JSON
    Plan {
        #[command(flatten)]
        options: Options,
    },
    /// List the files that the last build of targets read, or of all of them
    Inputs {
        /// The targets
        targets: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Start a project in a new folder
    New {
        /// The folder
        name: PathBuf,
        /// What kind of project it is
        #[arg(long, value_enum, default_value_t)]
        template: Template,
    },
    /// Delete what was built, in every profile or in that of --profile
    Clean {
        #[command(flatten)]
        options: Options,
    },
    /// Check the toolkits, compiler, driver and libraries of this machine
    Doctor {
        #[command(flatten)]
        options: Options,
    },
    /// Show which architectures a binary holds, and on which GPUs it runs
    Inspect {
        /// A program, library, object, fatbin, cubin or PTX file
        file: PathBuf,
    },
    /// List, install and choose CUDA toolkits
    Toolkit {
        #[command(subcommand)]
        command: ToolkitCommand,
    },
    /// Look at the cache of compiles, or empty it
    Cache {
        #[command(subcommand)]
        command: CacheCommand,
    },
    /// Run a build that is not cubuild's, with its compilers on the fast path and the cache
    Exec(Exec),
    /// Run one command of nvcc, GCC or clang that way, as a compiler launcher
    Launch {
        /// The compiler and its arguments
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Print the JSON Schema of cubuild.toml
    Schema,
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(crate) struct Exec {
    /// The toolkit that the command is to find [default: its own choice, or the first that fits]
    #[arg(long, value_name = "PATH|VERSION|auto")]
    pub(crate) cuda: Option<String>,
    /// How many compilers run at once, however many the command starts [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) jobs: Option<u16>,
    /// Leave the compilers' front ends running behind the headers, for the next build
    #[arg(long)]
    pub(crate) keep_warm: bool,
    /// Compile with plain nvcc too, and fail if the code differs
    #[arg(long)]
    pub(crate) verify: bool,
    /// Have each compile say which shortcuts it takes
    #[arg(long)]
    pub(crate) explain: bool,
    /// The command, such as `make -j8` or `pip install .`
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

#[derive(Subcommand)]
pub(crate) enum ToolkitCommand {
    /// List the toolkits in search order
    List,
    /// Install NVIDIA's wheels through pip into the user's cache
    Install {
        /// A release, such as 13.0
        version: String,
        /// Libraries besides the runtime, such as cublas,curand
        #[arg(long, value_delimiter = ',', value_name = "NAMES")]
        with: Vec<String>,
        /// Also install the libraries for cross builds to this platform
        #[arg(long, value_name = "TRIPLE")]
        target: Option<String>,
    },
    /// Show the saved default, or save one
    Default {
        /// A path or a version, or `auto` to forget the default
        toolkit: Option<String>,
    },
}

#[derive(Subcommand, Clone, Copy)]
pub(crate) enum CacheCommand {
    /// Show its place and size, and what `launch` and `exec` have done
    Stats,
    /// Remove every entry, and reset those counts. Installed toolkits stay
    Clean,
    /// End the front ends that --keep-warm has left running
    Stop,
}

#[derive(ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum BackendName {
    #[default]
    Direct,
    Ninja,
    Make,
}

#[derive(ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Template {
    /// A program that runs one kernel
    #[default]
    Program,
    /// A Python package with an extension module
    #[value(alias = "python-module")]
    Python,
    /// A Python package with a PyTorch operator
    #[value(alias = "torch-operator")]
    Torch,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Generator {
    Ninja,
    Make,
    Vscode,
    VisualStudio,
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
    /// What runs the commands
    #[arg(long, value_enum, default_value_t)]
    pub(crate) backend: BackendName,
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
    /// Switch these shortcuts off: host-half, warm-front-ends, precompiled-headers, device-cut-off or memory-tuning
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(crate) without: Vec<cubuild::direct::Shortcut>,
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
}

impl Command {
    pub(crate) fn options(&self) -> Option<&Options> {
        match self {
            Self::Build { options, .. }
            | Self::Run { options, .. }
            | Self::Test { options, .. }
            | Self::Install { options, .. }
            | Self::Fetch { options, .. }
            | Self::Generate { options, .. }
            | Self::Plan { options }
            | Self::Inputs { options, .. }
            | Self::Clean { options }
            | Self::Doctor { options } => Some(options),
            _ => None,
        }
    }
}

impl Options {
    pub(crate) fn json(&self) -> bool {
        self.message_format == MessageFormat::Json
    }

    /// The options that decide the plan, as arguments that mean the same in any directory.
    pub(crate) fn planning_args(&self) -> Vec<String> {
        let absolute = |path: &std::path::Path| {
            cubuild_os::path_text(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
        };
        let program = |name: &String| {
            if name.contains(['/', '\\']) { absolute(name.as_ref()) } else { name.clone() }
        };
        let single = [
            ("profile", self.profile.clone()),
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
        let relinks = self.relink.iter().map(|pair| ("relink", Some(pair.clone())));
        let overrides = self.overrides.iter().map(|pair| {
            (
                "override",
                pair.split_once('=')
                    .map(|(name, dir)| format!("{name}={}", absolute(dir.as_ref()))),
            )
        });
        let switches =
            [("hide-paths", self.hide_paths), ("offline", self.offline), ("locked", self.locked)];
        single
            .into_iter()
            .chain(overrides)
            .chain(sets)
            .chain(relinks)
            .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
            .chain(switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| format!("--{name}")))
            .collect()
    }
}

//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::budgets::CheckBudget;
use crate::configure::Configure;
use crate::invocation::RunnerOption;
use crate::kernels::Kernels;
use crate::kernels::asm::Asm;
use crate::options::Options;
use crate::testing::Test;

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
        /// The targets, or sources to compile alone
        targets: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Build a program and run it
    Run {
        /// The program, if the project has several, or one source that needs no manifest
        target: Option<String>,
        /// Arguments for the program
        #[arg(last = true)]
        args: Vec<OsString>,
        #[command(flatten)]
        runner: RunnerOption,
        #[command(flatten)]
        options: Options,
    },
    /// Build the tests and run them
    Test(Test),
    /// Repeat build, run, test, kernels or asm after each change, and keep the front ends warm
    Watch {
        /// The command with its arguments [default: build]
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Show each kernel's registers, spills, memory and occupancy
    Kernels(Kernels),
    /// Show one kernel's machine code or PTX
    Asm(Asm),
    /// Remember options for this project's later commands, and list the options of its manifest
    Configure(Configure),
    #[command(hide = true)]
    CheckBudget(CheckBudget),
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

impl Command {
    pub(crate) fn options_mut(&mut self) -> Option<&mut Options> {
        match self {
            Self::Build { options, .. }
            | Self::Run { options, .. }
            | Self::Test(Test { options, .. })
            | Self::Kernels(Kernels { options, .. })
            | Self::Asm(Asm { options, .. })
            | Self::Configure(Configure { options, .. })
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

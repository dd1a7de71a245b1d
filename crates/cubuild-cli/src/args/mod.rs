//! The commands of the command line. Most declare their arguments in their own module.

pub(crate) mod resolve;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::commands::configure::Configure;
use crate::commands::generate::Generator;
use crate::commands::kernels::Kernels;
use crate::commands::kernels::asm::Asm;
use crate::commands::new::Template;
use crate::commands::run::RunnerOptions;
use crate::commands::test::Test;
use crate::commands::toolkit::{CacheCommand, ToolkitCommand};
use crate::options::Options;

/// Builds CUDA C++ projects.
#[derive(Parser)]
#[command(name = "cubuild", version, after_help = "Example: cubuild new hello")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Build targets, or all of them
    #[command(after_help = "Example: cubuild build --arch 80,90 --profile debug")]
    Build {
        /// The targets, or sources to compile alone
        targets: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Build a program and run it
    #[command(after_help = "Example: cubuild run app -- --size 1024")]
    Run {
        /// The program, if the project has several, or one source that needs no manifest
        target: Option<String>,
        /// Arguments for the program
        #[arg(last = true)]
        args: Vec<OsString>,
        #[command(flatten)]
        runner: RunnerOptions,
        #[command(flatten)]
        options: Options,
    },
    /// Build the tests and run them
    #[command(after_help = "Example: cubuild test 'gemm*' --emulate")]
    Test(Test),
    /// Repeat build, run, test, kernels or asm after each change, and keep the front ends warm
    #[command(after_help = "Example: cubuild watch test --emulate")]
    Watch {
        /// The command with its arguments [default: build]
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Show each kernel's registers, spills, memory and occupancy
    #[command(after_help = "Example: cubuild kernels 'gemm*' --sort spills")]
    Kernels(Kernels),
    /// Show one kernel's machine code or PTX
    #[command(after_help = "Example: cubuild asm gemm --ptx")]
    Asm(Asm),
    /// Remember options for this project's later commands, and list the options of its manifest
    #[command(after_help = "Example: cubuild configure --arch 90 --set tile=64")]
    Configure(Configure),
    #[command(hide = true)]
    CheckBudget {
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    #[command(hide = true)]
    CompileKernel { gpus: String, symbol: Option<String> },
    /// Build, and copy programs, libraries, headers and package files into a prefix
    #[command(after_help = "Example: cubuild install --prefix ~/.local")]
    Install(Install),
    /// Download every remote dependency, and pin it in cubuild.lock
    #[command(after_help = "Example: cubuild fetch --update cutlass")]
    Fetch {
        /// Look up the branches and tags of these dependencies again, or of all
        #[arg(long, value_name = "NAME", num_args = 0..)]
        update: Option<Vec<String>>,
        #[command(flatten)]
        options: Options,
    },
    /// Write files for Ninja, Make or an editor
    #[command(after_help = "Example: cubuild generate ninja vscode")]
    Generate {
        /// What to write files for
        #[arg(required = true)]
        what: Vec<Generator>,
        #[command(flatten)]
        options: Options,
    },
    /// Print the targets and every command as JSON
    #[command(after_help = "Example: cubuild plan --arch 90")]
    Plan {
        #[command(flatten)]
        options: Options,
    },
    /// List the files that the last build of targets read, or of all of them
    #[command(after_help = "Example: cubuild inputs app")]
    Inputs {
        /// The targets
        targets: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Start a project in a new folder
    #[command(after_help = "Example: cubuild new gpusum --template python")]
    New {
        /// The folder
        name: PathBuf,
        /// What kind of project it is
        #[arg(long, value_enum, default_value_t)]
        template: Template,
    },
    /// Delete what was built, in every profile or in that of --profile
    #[command(after_help = "Example: cubuild clean --profile debug")]
    Clean {
        /// Delete only what was built for these targets, in one profile
        targets: Vec<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Check the toolkits, compiler, driver and libraries of this machine
    #[command(after_help = "Example: cubuild doctor --cuda 13.0")]
    Doctor {
        #[command(flatten)]
        options: Options,
    },
    /// Show which architectures a binary holds, and on which GPUs it runs
    #[command(after_help = "Example: cubuild inspect build/release/bin/app")]
    Inspect {
        /// A program, library, object, fatbin, cubin or PTX file
        file: PathBuf,
    },
    /// List, install and choose CUDA toolkits
    #[command(after_help = "Example: cubuild toolkit install 13.0")]
    Toolkit {
        #[command(subcommand)]
        command: ToolkitCommand,
    },
    /// Look at the cache of compiles, or empty it
    #[command(after_help = "Example: cubuild cache stats")]
    Cache {
        #[command(subcommand)]
        command: CacheCommand,
    },
    /// Run a build that is not cubuild's, with its compilers on the fast path and the cache
    #[command(after_help = "Example: cubuild exec -- cmake --build build")]
    Exec(Exec),
    /// Run one command of nvcc, GCC or clang that way, as a compiler launcher
    #[command(after_help = "Example: cubuild launch nvcc -c kernel.cu -o kernel.o")]
    Launch {
        /// Compile each kernel at its first use, for development
        #[arg(long)]
        lazy: bool,
        /// The compiler and its arguments
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<OsString>,
    },
    /// Print the JSON Schema of cubuild.toml
    #[command(after_help = "Example: cubuild schema > cubuild.schema.json")]
    Schema,
    /// Print a completion script for a shell
    #[command(after_help = "Example: cubuild completions bash > cubuild.bash")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(crate) struct Install {
    /// The targets to install, with the libraries that they need [default: all]
    pub(crate) targets: Vec<String>,
    /// Where to install. DESTDIR is put before it
    #[arg(long, value_name = "DIR")]
    pub(crate) prefix: PathBuf,
    /// The folder below the prefix for libraries and package files, such as lib64 [default: lib]
    #[arg(long, value_name = "DIR", alias = "libdir")]
    pub(crate) lib_dir: Option<String>,
    #[command(flatten)]
    pub(crate) options: Options,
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
    /// Keep this machine's directories out of `__FILE__` and debug information, so that results serve anywhere
    #[arg(long)]
    pub(crate) hide_paths: bool,
    /// Compile each kernel at its first use, for development
    #[arg(long, conflicts_with = "verify")]
    pub(crate) lazy: bool,
    /// Build programs whose kernels run on the CPU
    #[arg(long, conflicts_with = "lazy")]
    pub(crate) emulate: bool,
    /// With --emulate, the one architecture to build for [default: the oldest that each compile names, or 80]
    #[arg(long, value_name = "ARCH")]
    pub(crate) arch: Option<String>,
    /// Have each compile say which shortcuts it takes
    #[arg(long)]
    pub(crate) explain: bool,
    /// The command, such as `make -j8` or `pip install .`
    #[arg(required = true, trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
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
            | Self::Install(Install { options, .. })
            | Self::Fetch { options, .. }
            | Self::Generate { options, .. }
            | Self::Plan { options }
            | Self::Inputs { options, .. }
            | Self::Clean { options, .. }
            | Self::Doctor { options } => Some(options),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::Cli;

    /// Checks `command`, which users type as `path`, and the commands below it.
    fn check_examples(command: &clap::Command, path: &str) {
        let help = command.clone().render_long_help().to_string();
        let example = help.lines().find_map(|line| line.strip_prefix("Example: "));
        let example = example.unwrap_or_else(|| panic!("`{path} --help` has no example"));
        assert!(example.starts_with(path), "`{path} --help` has the example `{example}`");
        let words = shlex::split(example).unwrap().into_iter().take_while(|word| word != ">");
        if let Err(error) = Cli::try_parse_from(words) {
            panic!("`{example}` does not parse: {error}");
        }
        for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
            check_examples(inner, &format!("{path} {}", inner.get_name()));
        }
    }

    #[test]
    fn the_help_of_each_command_has_an_example_that_parses() {
        check_examples(&Cli::command(), "cubuild");
    }
}

//! The `cubuild` command. It is the only part of cubuild that prints, exits or handles signals.

/// Like `println!`, but a closed pipe, as after `| head`, is no reason to panic.
macro_rules! say {
    ($($arg:tt)*) => {{
        use std::io::Write;
        drop(writeln!(std::io::stdout(), $($arg)*));
    }};
}

/// Like `say!`, on the standard error stream.
macro_rules! tell {
    ($($arg:tt)*) => {{
        use std::io::Write;
        drop(writeln!(std::io::stderr(), $($arg)*));
    }};
}

mod args;
mod building;
mod commands;
mod compile_kernel;
mod error;
mod exec;
mod foreground;
mod handover;
mod launch;
mod options;
mod output;
mod session;
mod single_file;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::args::resolve::resolve;
use crate::args::{Cli, Command};
use crate::commands::{
    build, configure, doctor, fetch, generate, inspect, kernels, new, run, test, toolkit, watch,
};
use crate::error::Error;
use crate::output::json::{emit, print_plan};
use crate::session::Session;

/// The commands that `watch` can repeat. The first is its default.
const REPEATABLE: [&str; 5] = ["build", "run", "test", "kernels", "asm"];

/// Planning and checking a large project is mostly small allocations on two threads. glibc's
/// allocator is slower at that, and keeps each large buffer that a worker has once used.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let mut command = Cli::parse().command;
    let session = Session::new();
    let json = command.options_mut().is_some_and(|options| options.json());
    ExitCode::from(dispatch(command, &session).unwrap_or_else(|error| {
        output::progress::error(&error, json);
        session.signal_status().unwrap_or(error.exit_status())
    }))
}

/// Does the command, and returns the exit status.
fn dispatch(mut command: Command, session: &Session) -> Result<u8, Error> {
    if let Some(text) = resolve(&mut command, session)? {
        let is_plan = matches!(command, Command::Plan { .. });
        match command.options_mut().is_some_and(|options| options.json()) && !is_plan {
            true => emit("notice", serde_json::json!({ "text": text })),
            false => tell!("note: {text}"),
        }
    }
    match command {
        Command::Build { targets, options } => build::build(session, &options, &targets)?,
        Command::Run { target, args, runner, options } => {
            return run::run(session, &options, target.as_deref(), &args, &runner);
        }
        Command::Test(given) => return test::test(session, &given),
        Command::Watch { command } => return watch(session, command),
        Command::Kernels(given) => kernels::kernels(session, &given)?,
        Command::Asm(given) => kernels::asm::asm(session, &given)?,
        Command::Configure(given) => configure::configure(session, &given)?,
        Command::CheckBudget { args } => {
            cubuild::check_budget(&args)?.iter().for_each(|text| tell!("warning: {text}"))
        }
        Command::Install(install) => build::install(session, &install)?,
        Command::Fetch { update, options } => fetch::fetch(session, &options, update)?,
        Command::Generate { what, options } => generate::generate(session, &options, &what)?,
        Command::Plan { options } => {
            print_plan(&building::with_budget_actions(session.plan(&options)?))
        }
        Command::Inputs { targets, options } => build::inputs(session, &options, &targets)?,
        Command::New { name, template } => new::new(&name, template)?,
        Command::Clean { targets, options } => build::clean(session, &options, &targets)?,
        Command::Doctor { options } => return doctor::doctor(session, &options),
        Command::Inspect { file } => inspect::inspect(&file)?,
        Command::Toolkit { command } => toolkit::toolkit(session, command)?,
        Command::Cache { command } => toolkit::cache(session, command)?,
        Command::Exec(exec) => return exec::exec(session, &exec),
        Command::Launch { lazy, command } => return launch::launch(session, lazy, &command),
        Command::CompileKernel { gpus, symbol } => {
            return compile_kernel::compile_kernel(session, &gpus, symbol.as_deref());
        }
        Command::Schema => say!("{}", cubuild::Manifest::schema()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cubuild", &mut script);
            say!("{}", String::from_utf8_lossy(&script).trim_end());
        }
    }
    Ok(0)
}

/// Reads the command that is to be repeated, so that a mistake in it is reported once.
fn watch(session: &Session, mut args: Vec<OsString>) -> Result<u8, Error> {
    // Options may stand before the command's name too, as in `watch -C DIR run`.
    let mut before_dashes = args.iter().take_while(|arg| *arg != "--");
    let name = before_dashes.position(|arg| REPEATABLE.iter().any(|name| arg == name));
    let is_value = |at: &usize| {
        *at > 0 && ["--build-dir", "-C", "--profile"].iter().any(|option| args[at - 1] == *option)
    };
    let name = name.filter(|at| !is_value(at)).map_or(REPEATABLE[0].into(), |at| args.remove(at));
    args.insert(0, name);
    let mut command = Cli::parse_from([OsString::from("cubuild")].iter().chain(&args)).command;
    let start = std::env::current_dir().unwrap_or_default();
    resolve(&mut command, session)?;
    watch::watch(session, &args, &command.options_mut().cloned().unwrap_or_default(), &start)
}

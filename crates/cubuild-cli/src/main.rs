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
mod build;
mod doctor;
mod editors;
mod exec;
mod export;
mod fetch;
mod foreground;
mod generate;
mod inputs;
mod inspect;
mod launch;
mod loading;
mod new;
mod ranking;
mod report;
mod run;
mod session;
mod tally;
mod timings;
mod toolkit;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use cubuild::Error;

use crate::args::{Cli, Command, Options};
use crate::session::Session;

/// Planning and checking a large project is mostly small allocations on two threads. glibc's
/// allocator is slower at that, and keeps each large buffer that a worker has once used.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let session = Session::new();
    let json = command.options().is_some_and(Options::json);
    ExitCode::from(dispatch(command, &session).unwrap_or_else(|error| {
        report::error(&error, json);
        session.signal_status().unwrap_or(error.exit_status())
    }))
}

/// Does the command, and returns the exit status.
fn dispatch(command: Command, session: &Session) -> Result<u8, Error> {
    if let Some(dir) = command.options().and_then(|options| options.directory.as_ref()) {
        std::env::set_current_dir(dir).map_err(|error| {
            Error::Request(format!("-C cannot enter `{}`: {error}", dir.display()))
        })?;
    }
    match command {
        Command::Build { targets, options } => build::build(session, &options, &targets)?,
        Command::Run { target, args, options } => {
            return run::run(session, &options, target.as_deref(), &args);
        }
        Command::Test { targets, args, options } => {
            return run::test(session, &options, &targets, &args);
        }
        Command::Install { prefix, options } => build::install(session, &options, &prefix)?,
        Command::Fetch { update, options } => fetch::fetch(session, &options, update)?,
        Command::Generate { what, options } => generate::generate(session, &options, &what)?,
        Command::Plan { options } => export::print_plan(&session.load(&options)?.1.plan()?),
        Command::Inputs { targets, options } => inputs::inputs(session, &options, &targets)?,
        Command::New { name, template } => new::new(&name, template)?,
        Command::Clean { options } => build::clean(session, &options)?,
        Command::Doctor { options } => return doctor::doctor(session, &options),
        Command::Inspect { file } => inspect::inspect(&file)?,
        Command::Toolkit { command } => toolkit::toolkit(session, command)?,
        Command::Cache { command } => toolkit::cache(session, command)?,
        Command::Exec(exec) => return exec::exec(session, &exec),
        Command::Launch { command } => return launch::launch(session, &command),
        Command::Schema => say!(
            "{:#}",
            cubuild::Manifest::schema().parse::<serde_json::Value>().unwrap_or_default()
        ),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cubuild", &mut script);
            say!("{}", String::from_utf8_lossy(&script).trim_end());
        }
    }
    Ok(0)
}

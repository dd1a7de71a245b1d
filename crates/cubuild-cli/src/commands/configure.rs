//! `configure`, and the options that it remembers for a project's later commands.
//!
//! They are stored as the arguments that give them, since those mean the same in every release.

use std::path::{Path, PathBuf};

use clap::{Args, Parser};
use cubuild::ManifestOption;
use cubuild::model::BuildError;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::Error;
use crate::options::Options;
use crate::output::json::emit;
use crate::session::Session;

/// Relative to the project's root, whatever `--build-dir` says, since that may be remembered itself.
const FILE: &str = "build/cubuild-configured.json";
const VERSION: u32 = 1;

#[derive(Args)]
pub(crate) struct Configure {
    /// Forget all that was remembered
    #[arg(long)]
    reset: bool,
    /// Forget one option, such as arch, or one value of --set
    #[arg(long, value_name = "NAME")]
    forget: Vec<String>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    arguments: Vec<String>,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Remembered {
    #[command(flatten)]
    options: Options,
}

pub(crate) fn configure(session: &Session, given: &Configure) -> Result<(), Error> {
    if let Some(name) = given.options.for_one_command() {
        return Err(Error::CannotRemember(name));
    }
    let path = file(session)
        .map_or_else(|| session.manifest().map(|manifest| manifest.root().join(FILE)), Ok)?;
    let mut earlier = if given.reset { Vec::new() } else { read(&path)? };
    for name in &given.forget {
        let starts =
            [format!("--{name}="), format!("--set={name}="), format!("--override={name}=")];
        let count = earlier.len();
        earlier.retain(|arg| {
            *arg != format!("--{name}") && !starts.iter().any(|start| arg.starts_with(start))
        });
        if earlier.len() == count {
            return Err(Error::NotRemembered(name.clone()));
        }
    }
    let options = given.options.clone().over(parse(&earlier, &path)?);
    let arguments = options.remembered_args();
    // Forgetting must work even if the project is broken. New options are stored only if they plan.
    let only_forgets = given.options.remembered_args().is_empty();
    if only_forgets && (given.reset || !given.forget.is_empty()) {
        write(&path, &arguments)?;
        show_remembered(&arguments, &options);
        return Ok(());
    }
    if only_forgets {
        show_remembered(&arguments, &options);
    }
    let plan = session.plan(&options)?;
    if !only_forgets {
        write(&path, &arguments)?;
        show_remembered(&arguments, &options);
    }
    crate::output::progress::introduce(&plan, &options);
    show_options(&plan.loaded.manifest_options, &options);
    Ok(())
}

/// Adds the options that are remembered for this project to `given`. Also returns the added arguments.
pub(crate) fn with_remembered(
    session: &Session,
    given: Options,
) -> Result<(Options, Vec<String>), Error> {
    let Some(path) = file(session).filter(|_| !given.ignore_configured) else {
        return Ok((given, Vec::new()));
    };
    let (given_args, remembered) = (given.remembered_args(), parse(&read(&path)?, &path)?);
    let options = given.over(remembered);
    let added =
        options.remembered_args().into_iter().filter(|arg| !given_args.contains(arg)).collect();
    Ok((options, added))
}

/// The file with the remembered options, if this project has one.
fn file(session: &Session) -> Option<PathBuf> {
    // Finding the root reads the manifest, which most commands would then do twice for nothing.
    std::env::current_dir().ok()?.ancestors().find(|dir| dir.join(FILE).is_file())?;
    Some(session.root().ok()?.join(FILE)).filter(|path| path.is_file())
}

fn read(path: &Path) -> Result<Vec<String>, Error> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.map_err(BuildError::io("read", path))?,
    };
    match serde_json::from_slice::<Stored>(&bytes).map_err(|error| unusable(path, error))? {
        Stored { version: VERSION, arguments } => Ok(arguments),
        Stored { version, .. } => Err(unusable(
            path,
            format!("it has version {version}, which a newer cubuild has written"),
        )),
    }
}

fn parse(arguments: &[String], path: &Path) -> Result<Options, Error> {
    Remembered::try_parse_from(arguments)
        .map(|parsed| parsed.options)
        .map_err(|error| unusable(path, error.kind()))
}

fn unusable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::RememberedOptions { path: path.to_owned(), reason: why.to_string() }
}

fn write(path: &Path, arguments: &[String]) -> Result<(), Error> {
    let stored = json!(Stored { version: VERSION, arguments: arguments.to_vec() });
    let written = match arguments {
        [] => cubuild_os::remove_file(path).map(|()| drop(path.parent().map(std::fs::remove_dir))),
        _ => cubuild_os::write_atomically(path, format!("{stored:#}\n").as_bytes()),
    };
    Ok(written.map_err(BuildError::io("write", path))?)
}

/// Arguments as a user would type them.
pub(crate) fn typed(arguments: &[String]) -> String {
    let words = arguments.iter().flat_map(|arg| arg.splitn(2, '='));
    words.map(cubuild::arch::escape::posix).collect::<Vec<_>>().join(" ")
}

fn show_remembered(arguments: &[String], options: &Options) {
    match arguments {
        _ if options.json() => emit("configured", json!({ "arguments": arguments })),
        [] => say!("nothing is remembered"),
        _ => say!("remembered: {}", typed(arguments)),
    }
}

fn show_options(declared: &[ManifestOption], options: &Options) {
    if !declared.is_empty() && !options.json() {
        say!("options, for --set:");
    }
    let setting = |option: &ManifestOption| format!("{} = {}", option.name, option.value);
    let width = declared.iter().map(|option| setting(option).chars().count()).max().unwrap_or(0);
    for option @ ManifestOption { name, value, default, allowed, description, .. } in declared {
        if options.json() {
            let fields = json!({ "name": name, "value": value, "default": default, "values": allowed, "description": description });
            emit("option", fields);
            continue;
        }
        let choices = (!allowed.is_empty()).then(|| format!("one of {}", allowed.join(", ")));
        let notes: Vec<String> = choices
            .into_iter()
            .chain((value != default).then(|| format!("by default {default}")))
            .collect();
        let notes =
            if notes.is_empty() { String::new() } else { format!("({})", notes.join("; ")) };
        say!(
            "{}",
            format!("  {:width$}  {}", setting(option), format!("{description} {notes}").trim())
                .trim_end()
        );
    }
}

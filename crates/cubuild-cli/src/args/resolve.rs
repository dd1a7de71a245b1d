//! Where a command works: in which folder, on a project or on one file, and with which remembered options.

use std::path::Path;

use cubuild::LAZY_VARIABLE;
use cubuild::model::TargetKind;
use cubuild_os::path_text;

use crate::args::Command;
use crate::commands::configure;
use crate::commands::kernels::Kernels;
use crate::commands::kernels::asm::Asm;
use crate::error::Error;
use crate::options::BackendName;
use crate::session::Session;
use crate::single_file::{SingleFile, is_source};

/// Enters the command's folder and completes its options. Returns a line on what was remembered.
pub(crate) fn resolve(command: &mut Command, session: &Session) -> Result<Option<String>, Error> {
    if let Some(dir) = command.options_mut().and_then(|options| options.directory.as_ref()) {
        std::env::set_current_dir(dir).map_err(|error| Error::Directory(dir.clone(), error))?;
    }
    let note = complete(command, session)?;
    let (generates, configures) =
        (matches!(command, Command::Generate { .. }), matches!(command, Command::Configure(_)));
    if let Some(options) = command.options_mut().filter(|_| !configures) {
        options.lazy |= session.env.switch(LAZY_VARIABLE).unwrap_or(false) && !options.emulate;
        // Ninja and Make run plain commands, so a launch must make the objects lazy.
        if options.lazy && (generates || options.backend() != BackendName::Direct) {
            let program = path_text(std::env::current_exe().unwrap_or_default());
            let launch = shlex::try_join([&*program, "launch", "--lazy"]).ok();
            options.launcher = options.launcher.take().or(launch);
        }
    }
    Ok(note)
}

/// Adds the single file, or else the remembered options.
fn complete(command: &mut Command, session: &Session) -> Result<Option<String>, Error> {
    let is_for_project = !take_file(command, session) && !matches!(command, Command::Configure(_));
    let cleans = matches!(command, Command::Clean { .. });
    let Some(options) = command.options_mut().filter(|_| is_for_project) else { return Ok(None) };
    let profile = options.profile.clone();
    let (completed, remembered) = configure::with_remembered(session, std::mem::take(options))?;
    *options = completed;
    // Only a profile that is given narrows what is deleted.
    if cleans {
        options.profile = profile;
    }
    Ok((!remembered.is_empty() && !cleans)
        .then(|| format!("remembered by `cubuild configure`: {}", configure::typed(&remembered))))
}

/// Notes the source that the command builds without a manifest, if there is one. Returns whether the
/// command is about a single file, and not about a project.
fn take_file(command: &mut Command, session: &Session) -> bool {
    let (path, kind, options) = match command {
        // A target may be named like a source.
        Command::Run { target, options, .. } => {
            let is_file = |word: &mut String| {
                is_source(word)
                    && (Path::new(word).exists() || word.contains('/') || session.root().is_err())
            };
            (target.take_if(is_file).map(Into::into), TargetKind::Executable, options)
        }
        Command::Build { targets, options }
            if targets.len() == 1 && is_source(&targets[0]) && session.root().is_err() =>
        {
            (targets.pop().map(Into::into), TargetKind::Object, options)
        }
        Command::Kernels(Kernels { words, subject, options, .. })
        | Command::Asm(Asm { words, subject, options, .. }) => {
            subject.take_file(words);
            if subject.file.as_ref().is_some_and(|path| !is_source(&path_text(path))) {
                return true;
            }
            (subject.file.clone(), TargetKind::Object, options)
        }
        _ => return false,
    };
    options.single_file = path.map(|path| SingleFile { path, kind });
    options.single_file.is_some()
}

//! The role of each argument of an nvcc command, by the table of nvcc's options.

use cuda_arch::nvcc::{self, Arguments, Artifact, Handling};

use super::depfile::Request;
use super::role::{Argument, Role, SourceKind, extension};
use crate::decline::Decline;

/// With these, nvcc compiles its sources to objects first, as it does for a program.
const ENDS_WITH_OBJECTS: [&str; 4] = ["-link", "-lib", "-dlink", "-run"];

pub(super) fn arguments(
    words: &[String],
    read: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<Vec<Argument>, Decline> {
    let all = Arguments::exact(words, read)?;
    let (language, has_plain_link) = (all.value("-x"), !all.has("-dlink"));
    let with_role = |argument: &nvcc::Argument| {
        let role = role(argument, language)?;
        // With `-dlink` these say what the device link makes.
        if matches!(role, Role::StopsAt(_)) && !has_plain_link {
            return Err(Decline::new("it is a device link"));
        }
        Ok(Argument { words: argument.spelled.clone(), role })
    };
    all.iter().map(with_role).collect()
}

fn role(argument: &nvcc::Argument, language: Option<&str>) -> Result<Role, Decline> {
    let (name, value) = (argument.name(), argument.value.clone().unwrap_or_default());
    if argument.is_file() {
        return Ok(match language.unwrap_or(extension(name)) {
            "cu" => Role::Source(SourceKind::Cuda),
            "c++" | "cc" | "cpp" | "cxx" => Role::Source(SourceKind::Cxx),
            "c" => Role::Source(SourceKind::C),
            _ => Role::OtherFile,
        });
    }
    Ok(match (name, argument.handling()) {
        ("-o", _) => Role::Output(value),
        ("-odir", _) => Role::OutputDir(value),
        ("-x", _) => Role::Language,
        ("-MD", _) => Role::Depfile(Request::Write),
        ("-MMD", _) => Role::Depfile(Request::WriteOwn),
        ("-MP", _) => Role::Depfile(Request::EmptyRules),
        ("-MF", _) => Role::Depfile(Request::File(value)),
        ("-MT", _) => Role::Depfile(Request::Target(value)),
        (_, Handling::Makes(Artifact::Object)) => Role::StopsAt("o"),
        (_, Handling::Makes(Artifact::Ptx)) => Role::StopsAt("ptx"),
        (_, Handling::Makes(Artifact::Cubin)) => Role::StopsAt("cubin"),
        (_, Handling::Makes(Artifact::Fatbin)) => Role::StopsAt("fatbin"),
        _ if ENDS_WITH_OBJECTS.contains(&name) => Role::ForLink,
        ("-", _) => return Err(Decline::new("it reads its standard input")),
        ("-h" | "-V", _) => return Err(Decline::new("it compiles nothing")),
        (_, Handling::Makes(Artifact::Other) | Handling::RunsWhole) => {
            return Err(Decline::new(format!("it has `{name}`")));
        }
        _ if argument.option.is_some_and(|option| !option.steps.compile) => Role::ForLink,
        _ => Role::Option,
    })
}

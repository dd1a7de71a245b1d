//! The role of each argument of an nvcc command, by the table of nvcc's options.

use cuda_arch::nvcc::{self, Arguments, Artifact, Handling};
use cuda_model::Language;
use nvcc_phases::DepfileOption;

use super::role::{Argument, Role, extension};

/// With these, nvcc compiles its sources to objects first, as it does for a program.
const ENDS_WITH_OBJECTS: [&str; 4] = ["-link", "-lib", "-dlink", "-run"];

pub(super) fn arguments(
    words: &[String],
    read: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<Vec<Argument>, String> {
    let all = Arguments::exact(words, read).map_err(|why| why.to_string())?;
    let (language, has_plain_link) = (all.value("-x"), !all.has("-dlink"));
    let with_role = |argument: &nvcc::Argument| {
        let role = role(argument, language)?;
        // With `-dlink` these say what the device link makes.
        if matches!(role, Role::StopsAt(_)) && !has_plain_link {
            return Err("it is a device link".into());
        }
        Ok(Argument { words: argument.spelled.clone(), role })
    };
    all.iter().map(with_role).collect()
}

fn role(argument: &nvcc::Argument, language: Option<&str>) -> Result<Role, String> {
    let (name, value) = (argument.name(), argument.value.clone().unwrap_or_default());
    if argument.is_file() {
        return Ok(match language.unwrap_or(extension(name)) {
            "cu" => Role::Source(Language::Cuda),
            "c++" | "cc" | "cpp" | "cxx" => Role::Source(Language::Cxx),
            "c" => Role::Source(Language::C),
            _ => Role::OtherFile,
        });
    }
    Ok(match (name, argument.handling()) {
        ("-o", _) => Role::Output(value),
        ("-odir", _) => Role::OutputDir(value),
        ("-x", _) => Role::Language,
        ("-MD", _) => Role::Depfile(DepfileOption::Write),
        ("-MMD", _) => Role::Depfile(DepfileOption::WriteOwn),
        ("-MP", _) => Role::Depfile(DepfileOption::EmptyRules),
        ("-MF", _) => Role::Depfile(DepfileOption::File(value)),
        ("-MT", _) => Role::Depfile(DepfileOption::Target(value)),
        (_, Handling::Makes(Artifact::Object)) => Role::StopsAt("o"),
        (_, Handling::Makes(Artifact::Ptx)) => Role::StopsAt("ptx"),
        (_, Handling::Makes(Artifact::Cubin)) => Role::StopsAt("cubin"),
        (_, Handling::Makes(Artifact::Fatbin)) => Role::StopsAt("fatbin"),
        _ if ENDS_WITH_OBJECTS.contains(&name) => Role::ForLink,
        ("-", _) => return Err("it reads its standard input".into()),
        ("-h" | "-V", _) => return Err("it compiles nothing".into()),
        (_, Handling::Makes(Artifact::Other) | Handling::RunsWhole) => {
            return Err(format!("it has `{name}`"));
        }
        _ if argument.option.is_some_and(|option| !option.steps.compile) => Role::ForLink,
        _ => Role::Option,
    })
}

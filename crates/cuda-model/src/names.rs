//! The names of targets and commands. Those of a dependency are qualified, as in `geometry::mesh`.

use std::borrow::Cow;

const SEPARATOR: &str = "::";

/// Stands for the separator in paths, where Make and Windows take no colon. No name has one.
const SEPARATOR_IN_PATHS: &str = "@";

/// The name of a dependency's target or command in the project that uses it.
pub fn qualified(dependency: &str, name: &str) -> String {
    [dependency, SEPARATOR, name].concat()
}

/// The dependency that a target or a command belongs to, unless it is the project's own.
pub fn dependency_of(name: &str) -> Option<&str> {
    name.split_once(SEPARATOR).map(|(dependency, _)| dependency)
}

/// The name that a target or a command has in its own project.
pub fn local_name(name: &str) -> &str {
    name.split_once(SEPARATOR).map_or(name, |(_, local)| local)
}

/// The name of the folder that holds the objects or the outputs of a target or a command.
pub(crate) fn folder_name(name: &str) -> Cow<'_, str> {
    match dependency_of(name) {
        Some(_) => name.replace(SEPARATOR, SEPARATOR_IN_PATHS).into(),
        None => name.into(),
    }
}

/// The target or the command whose folder has this name.
pub(crate) fn name_of_folder(folder: &str) -> String {
    folder.replace(SEPARATOR_IN_PATHS, SEPARATOR)
}

/// Why `name` cannot be part of a path, if it cannot. `what` says what it is the name of.
pub fn name_fault(what: &str, name: &str) -> Option<String> {
    // Some systems write an accent as a character of its own.
    let allowed =
        |c: char| c.is_alphanumeric() || "_-.+".contains(c) || ('\u{300}'..='\u{36f}').contains(&c);
    let is_valid = (1..=200).contains(&name.len())
        && !name.starts_with(['.', '-'])
        && name.chars().all(allowed);
    (!is_valid).then(|| {
        format!(
            "`{}` is no valid {what}; use letters, digits and `_-.+`, and start with none of `.-`",
            name.escape_debug()
        )
    })
}

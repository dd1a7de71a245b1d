//! Faults that show without planning any command, and faults of the finished graph.

use std::collections::{BTreeSet, HashMap};

use crate::{ActionGraph, FilePath, Problem, Project, Target, TargetKind};

/// Far above real use, and low enough for a quick answer.
const MAX_TARGETS: usize = 100_000;

/// Goals and directories that the backends have themselves.
const RESERVED: [&str; 4] = ["all", "clean", "build.ninja", "Makefile"];

pub(super) fn project(project: &Project) -> Vec<Problem> {
    if project.targets.len() + project.commands.len() > MAX_TARGETS {
        return vec![Problem::new(format!(
            "a project may have {MAX_TARGETS} targets at most; split it"
        ))];
    }
    let mut problems = Vec::new();
    let mut seen = BTreeSet::new();
    for name in project.names() {
        problems.extend(name_problem("name", name));
        if RESERVED.contains(&name) {
            problems.push(Problem::about(
                name,
                format!("the name `{name}` is taken by the generated files; choose another"),
            ));
        }
        if !seen.insert(name) {
            problems.push(Problem::about(
                name,
                format!("two targets or commands are named `{name}`; rename one"),
            ));
        }
    }
    problems.extend(project.profiles.keys().filter_map(|name| name_problem("profile name", name)));
    problems.extend(name_problem("project name", &project.name.replace(' ', "-")));
    for target in &project.targets {
        problems.extend(
            target_problems(target).into_iter().map(|problem| problem.within(&target.name)),
        );
    }
    for command in &project.commands {
        let mut own: Vec<Problem> =
            command.outputs.iter().chain(&command.stdout).filter_map(|path| inside(path)).collect();
        if command.args.is_empty() || command.all_outputs().is_empty() {
            own.push(Problem::new("a command needs `run` and `outputs`"));
        }
        problems.extend(own.into_iter().map(|problem| problem.within(&command.name)));
    }
    for define in project.all_usage().flat_map(|usage| &usage.defines) {
        let name = define.split(['=', '(']).next().unwrap_or_default();
        if name.is_empty()
            || name.starts_with(|c: char| c.is_ascii_digit())
            || !name.chars().all(|c| c.is_alphanumeric() || c == '_')
            || define.contains(['\n', '\r', '\0'])
        {
            let shown = define.escape_debug();
            problems.push(Problem::about(
                define,
                format!(
                    "`{shown}` is no define; write `NAME` or `NAME=VALUE` on one line, without `-D`"
                ),
            ));
        }
    }
    problems
}

fn target_problems(target: &Target) -> Vec<Problem> {
    let mut problems = Vec::new();
    let kind = target.kind.name();
    problems.extend(target.output_name.iter().filter_map(|name| name_problem("output name", name)));
    problems.extend(
        target
            .output_suffix
            .iter()
            .filter_map(|suffix| name_problem("output suffix", &format!("name{suffix}"))),
    );
    problems.extend(
        target
            .version
            .iter()
            .chain(&target.soversion)
            .filter_map(|version| name_problem("version", version)),
    );
    problems.extend(target.output_dir.iter().filter_map(|dir| inside(dir)));
    for files in target.files.iter().map(|files| &files.settings) {
        let set = [
            ("runtime", files.runtime.is_some()),
            ("device-link", files.device_link.is_some()),
            ("msvc-runtime", files.msvc_runtime.is_some()),
        ];
        for (key, _) in set.into_iter().filter(|(_, set)| *set) {
            problems.push(Problem::about(
                key,
                format!("`{key}` is for a whole target; move it out of the `files` entry"),
            ));
        }
    }
    let misplaced = [
        ("test", target.test, target.kind == TargetKind::Executable),
        ("args", !target.args.is_empty(), target.kind == TargetKind::Executable),
        ("whole-archive", target.whole_archive, target.kind == TargetKind::Static),
        ("soversion", target.soversion.is_some(), target.kind == TargetKind::Shared),
        ("version", target.version.is_some(), target.kind == TargetKind::Shared),
        (
            "sources",
            target.sources.iter().any(|path| crate::Language::of(path).is_some()),
            target.kind != TargetKind::Interface,
        ),
    ];
    for (key, _, _) in misplaced.into_iter().filter(|(_, set, allowed)| *set && !allowed) {
        problems.push(Problem::about(
            key,
            format!("a target of kind `{kind}` takes no `{key}`; remove it, or change the kind"),
        ));
    }
    problems
}

fn name_problem(what: &str, name: &str) -> Option<Problem> {
    // Some systems write an accent as a character of its own.
    let allowed =
        |c: char| c.is_alphanumeric() || "_-.+".contains(c) || ('\u{300}'..='\u{36f}').contains(&c);
    (name.is_empty() || name.len() > 200 || name.starts_with(['.', '-']) || !name.chars().all(allowed)).then(|| {
        let shown = name.escape_debug();
        Problem::about(name, format!("`{shown}` is no valid {what}; use letters, digits and `_-.+`, and start with none of `.-`"))
    })
}

/// A problem unless `path` stays below the directory that it is relative to.
fn inside(path: &str) -> Option<Problem> {
    let leaves = match FilePath::new(path) {
        FilePath::Source(relative) => {
            relative.split('/').any(|part| part == ".." || part == ".cubuild")
        }
        _ => true,
    };
    leaves.then(|| Problem::about(path, format!("`{path}` leads out of its place in the build directory; write a relative path without `..`")))
}

pub(super) fn graph(graph: &ActionGraph) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut makers: HashMap<&FilePath, &str> = HashMap::with_capacity(graph.actions.len());
    for action in &graph.actions {
        for input in action.inputs.iter().filter(|path| matches!(path, FilePath::Build(_))) {
            if !makers.contains_key(input) {
                problems.push(Problem::about(
                    input,
                    format!("`{}` needs `{input}` from the build directory, which nothing makes first; list it in a command's `outputs`", action.description),
                ));
            }
        }
        for output in &action.outputs {
            if let Some(other) = makers.insert(output, &action.description) {
                problems.push(Problem::new(format!(
                    "`{other}` and `{}` both write `{output}`; rename a source, or set `output-name`",
                    action.description
                )));
            }
        }
    }
    problems
}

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
        problems.extend(name_problem("name", name).map(|problem| problem.under("name")));
        if RESERVED.contains(&name) {
            problems.push(
                Problem::about(
                    name,
                    format!("the name `{name}` is taken by the generated files; choose another"),
                )
                .under("name"),
            );
        }
        if !seen.insert(name) {
            problems.push(
                Problem::about(
                    name,
                    format!("two targets or commands are named `{name}`; rename one"),
                )
                .under("name"),
            );
        }
    }
    problems.extend(
        project
            .profiles
            .keys()
            .filter_map(|name| name_problem("profile name", name))
            .map(|problem| problem.under("name")),
    );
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
            ).under("defines"));
        }
    }
    problems
}

fn target_problems(target: &Target) -> Vec<Problem> {
    let mut problems = Vec::new();
    let kind = target.kind.name();
    let suffixed = target.output_suffix.as_ref().map(|suffix| format!("name{suffix}"));
    for (key, what, name) in [
        ("output-name", "output name", &target.output_name),
        ("output-suffix", "output suffix", &suffixed),
        ("version", "version", &target.version),
        ("soversion", "version", &target.soversion),
    ] {
        let problem = name.as_ref().and_then(|name| name_problem(what, name));
        problems.extend(problem.map(|problem| problem.under(key)));
    }
    let outside = target.output_dir.as_deref().and_then(inside);
    problems.extend(outside.map(|problem| problem.under("output-dir")));
    for key in target.files.iter().flat_map(|files| files.settings.whole_target_keys()) {
        let message = format!("`{key}` is for a whole target; move it out of the `files` entry");
        problems.push(Problem::new(message).under(&format!("files.{key}")));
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
        let message =
            format!("a target of kind `{kind}` takes no `{key}`; remove it, or change the kind");
        problems.push(Problem::new(message).under(key));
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

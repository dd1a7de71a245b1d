//! Faults that show without planning any command, and faults of the finished graph.

use std::collections::{BTreeSet, HashMap};

use crate::names::{dependency_of, local_name, name_fault};
use crate::{ActionGraph, FilePath, Instance, Problem, Project, Target, TargetKind};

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
        let is_qualified =
            dependency_of(name).is_some_and(|own| project.dependencies.contains_key(own));
        let local = if is_qualified { local_name(name) } else { name };
        problems.extend(name_problem("name", local).map(|problem| problem.under("name")));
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
    problems.extend(group_problems(project));
    problems.extend(
        project.dependencies.keys().filter_map(|name| name_problem("name of a dependency", name)),
    );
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
            command.output_names().filter_map(|path| inside(path)).collect();
        let has_files = !command.texts.is_empty() || !command.copies.is_empty();
        if command.folder {
            own.push(Problem::new("a command with `folder` must be run before the plan is made; use `cubuild::Loaded::plan`"));
        } else if command.args.is_empty() != command.written().next().is_none()
            || (command.args.is_empty() && !has_files)
        {
            own.push(Problem::new("a command needs `run` and `outputs`"));
        }
        problems.extend(own.into_iter().map(|problem| problem.within(&command.name)));
    }
    let instances = project.targets.iter().flat_map(|target| &target.instances);
    let of_instances: BTreeSet<String> = instances.flat_map(Instance::defines).collect();
    for define in project.all_usage().flat_map(|usage| &usage.defines).chain(&of_instances) {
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

/// A group is a goal, so its name is no other's. One of its own targets may have it.
fn group_problems(project: &Project) -> Vec<Problem> {
    let groups: BTreeSet<&str> =
        project.targets.iter().filter_map(|target| target.group.as_deref()).collect();
    let outsiders =
        project.targets.iter().filter(|target| target.group.as_ref() != Some(&target.name));
    let commands = project.commands.iter().map(|command| command.name.as_str());
    let others = outsiders.map(|target| target.name.as_str()).chain(commands).chain(RESERVED);
    let taken = others.filter(|name| groups.contains(name)).map(|name| {
        Problem::about(
            name,
            format!("the name `{name}` of a group of targets is taken; rename one"),
        )
    });
    let invalid = groups.iter().filter_map(|name| name_problem("name", local_name(name)));
    taken.chain(invalid).map(|problem| problem.under("name")).collect()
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
    for key in target.instances.iter().flat_map(|instance| instance.settings.whole_target_keys()) {
        let message = format!("`{key}` is for a whole target; move it out of `instances`");
        problems.push(Problem::new(message).under(key));
    }
    let mut instances = BTreeSet::new();
    for instance in &target.instances {
        if !instances.insert((&instance.source, BTreeSet::from_iter(&instance.values))) {
            let message = format!(
                "`{}` has the instance `{}` twice; remove one",
                instance.source,
                instance.description()
            );
            problems.push(Problem::new(message).under("instances"));
        }
    }
    let misplaced = [
        ("instances", !target.instances.is_empty(), target.kind != TargetKind::Interface),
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
    name_fault(what, name).map(|message| Problem::about(name, message))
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
    makers.extend(graph.files.iter().map(|(path, _)| (path, "a template")));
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

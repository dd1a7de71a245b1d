//! The faults that show without planning any command, and the faults of the finished graph.

use std::collections::{BTreeSet, HashMap};

use crate::action::Action;
use crate::command::Command;
use crate::error::Problem;
use crate::graph::ActionGraph;
use crate::instances::Instance;
use crate::names::{dependency_of, local_name, name_fault};
use crate::path::FilePath;
use crate::project::Project;
use crate::settings::Language;
use crate::target::{Target, TargetKind};

/// Far above real use, and low enough for a quick answer.
const MAX_TARGETS: usize = 100_000;

/// Goals and directories that the backends have themselves.
const RESERVED: [&str; 4] = ["all", "clean", "build.ninja", "Makefile"];

pub(super) fn project(project: &Project) -> Vec<Problem> {
    if project.targets.len() + project.commands.len() > MAX_TARGETS {
        let message = format!("a project may have {MAX_TARGETS} targets at most; split it");
        return vec![Problem::new(message)];
    }
    let names = node_name_problems(project).into_iter().chain(group_problems(project));
    let mut problems: Vec<Problem> = names.map(|problem| problem.under("name")).collect();
    for name in project.dependencies.keys() {
        problems.extend(name_problem("name of a dependency", name));
    }
    for name in project.profiles.keys() {
        problems.extend(name_problem("profile name", name).map(|problem| problem.under("name")));
    }
    problems.extend(name_problem("project name", &project.name.replace(' ', "-")));
    let of_targets = project.targets.iter().map(|target| (&target.name, target_problems(target)));
    let of_commands =
        project.commands.iter().map(|command| (&command.name, command_problems(command)));
    for (name, found) in of_targets.chain(of_commands) {
        problems.extend(found.into_iter().map(|problem| problem.within(name)));
    }
    let instances = project.targets.iter().flat_map(|target| &target.instances);
    let of_instances: BTreeSet<String> = instances.flat_map(Instance::defines).collect();
    let defines = project.all_usage().flat_map(|usage| &usage.defines).chain(&of_instances);
    problems.extend(defines.filter_map(|define| define_problem(define)));
    problems
}

fn node_name_problems(project: &Project) -> Vec<Problem> {
    let (mut problems, mut seen) = (Vec::new(), BTreeSet::new());
    for name in project.names() {
        let is_qualified =
            dependency_of(name).is_some_and(|dep| project.dependencies.contains_key(dep));
        problems.extend(name_problem("name", if is_qualified { local_name(name) } else { name }));
        if RESERVED.contains(&name) {
            let message =
                format!("the name `{name}` is taken by the generated files; choose another");
            problems.push(Problem::about(name, message));
        }
        if !seen.insert(name) {
            let message = format!("two targets or commands are named `{name}`; rename one");
            problems.push(Problem::about(name, message));
        }
    }
    problems
}

/// A group is a goal, so nothing else may have its name, except one of its own targets.
fn group_problems(project: &Project) -> Vec<Problem> {
    let groups: BTreeSet<&str> =
        project.targets.iter().filter_map(|target| target.group.as_deref()).collect();
    let outsiders =
        project.targets.iter().filter(|target| target.group.as_ref() != Some(&target.name));
    let commands = project.commands.iter().map(|command| command.name.as_str());
    let others = outsiders.map(|target| target.name.as_str()).chain(commands).chain(RESERVED);
    let taken = others.filter(|name| groups.contains(name)).map(|name| {
        let message = format!("the name `{name}` of a group of targets is taken; rename one");
        Problem::about(name, message)
    });
    taken.chain(groups.iter().filter_map(|name| name_problem("name", local_name(name)))).collect()
}

fn command_problems(command: &Command) -> Vec<Problem> {
    let mut problems: Vec<_> =
        command.output_names().filter_map(|path| path_problem(path)).collect();
    let has_files = !command.texts.is_empty() || !command.copies.is_empty();
    if command.folder {
        problems.push(Problem::new("a command with `folder` must be run before the plan is made; use `cubuild::Loaded::plan`"));
    } else if command.args.is_empty() != command.written().next().is_none()
        || (command.args.is_empty() && !has_files)
    {
        problems.push(Problem::new("a command needs `run` and `outputs`"));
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
    let outside = target.output_dir.as_deref().and_then(path_problem);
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
            let (source, values) = (&instance.source, instance.description());
            let message = format!("`{source}` has the instance `{values}` twice; remove one");
            problems.push(Problem::new(message).under("instances"));
        }
    }
    let has_sources = target.sources.iter().any(|path| Language::of(path).is_some());
    let misplaced = [
        ("instances", !target.instances.is_empty(), target.kind != TargetKind::Interface),
        ("test", target.test, target.kind == TargetKind::Executable),
        ("args", !target.args.is_empty(), target.kind == TargetKind::Executable),
        ("whole-archive", target.whole_archive, target.kind == TargetKind::Static),
        ("soversion", target.soversion.is_some(), target.kind == TargetKind::Shared),
        ("version", target.version.is_some(), target.kind == TargetKind::Shared),
        ("sources", has_sources, target.kind != TargetKind::Interface),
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

fn define_problem(define: &str) -> Option<Problem> {
    let name = define.split(['=', '(']).next().unwrap_or_default();
    let is_valid = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !define.contains(['\n', '\r', '\0']);
    (!is_valid).then(|| {
        let shown = define.escape_debug();
        let message = format!(
            "`{shown}` is no define; write `NAME` or `NAME=VALUE` on one line, without `-D`"
        );
        Problem::about(define, message).under("defines")
    })
}

/// The problem with `path`, unless it stays below the directory that it is relative to.
fn path_problem(path: &str) -> Option<Problem> {
    let file = FilePath::new(path);
    let leaves = !matches!(file, FilePath::Source(_))
        || file.as_str().split('/').any(|part| part == ".." || part == ".cubuild");
    leaves.then(|| Problem::about(path, format!("`{path}` leads out of its place in the build directory; write a relative path without `..`")))
}

pub(super) fn graph(graph: &ActionGraph) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut makers: HashMap<&FilePath, &str> = HashMap::with_capacity(graph.actions.len());
    makers.extend(graph.files.iter().map(|(path, _)| (path, "a template")));
    for Action { description, inputs, outputs, .. } in &graph.actions {
        for input in inputs.iter().filter(|path| path.is_built() && !makers.contains_key(path)) {
            let message = format!(
                "`{description}` needs `{input}` from the build directory, which nothing makes first; list it in a command's `outputs`"
            );
            problems.push(Problem::about(input, message));
        }
        for output in outputs {
            if let Some(other) = makers.insert(output, description) {
                problems.push(Problem::new(format!(
                    "`{other}` and `{description}` both write `{output}`; rename a source, or set `output-name`"
                )));
            }
        }
    }
    problems
}

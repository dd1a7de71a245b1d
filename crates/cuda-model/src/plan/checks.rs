//! The commands that answer checks. Each check is planned as a small target of its own.

use std::collections::HashMap;

use cuda_arch::HostFamily;
use cuda_arch::nvcc::{self, Argument, Steps};

use super::options::PlanOptions;
use super::passes::plan;
use crate::action::ActionKind;
use crate::check::{Check, Question};
use crate::command::Command;
use crate::error::PlanError;
use crate::graph::ActionGraph;
use crate::names::{dependency_of, folder_name};
use crate::path::{FilePath, file_paths};
use crate::project::Project;
use crate::settings::Language;
use crate::target::{Target, TargetKind};
use crate::toolchain::Toolchain;

/// How the host compiler's flags start that only a link can judge.
const LINKER_FLAGS: [&str; 5] = ["-Wl,", "-fuse-ld=", "-static", "-rdynamic", "-l"];

/// The actions of some checks.
#[derive(Debug)]
pub struct PlannedChecks {
    /// Its goals are the checks. Each of its actions that [asks](crate::Action::asks) must succeed for a yes.
    pub graph: ActionGraph,
    /// For each check, the outputs of those actions, in the order in which they run.
    pub answers: Vec<Vec<FilePath>>,
}

/// The name of the target that answers the check `name`. A dependency's check stays that dependency's.
pub fn check_target(name: &str) -> String {
    format!("{name}+check")
}

/// The project in which `checks` are targets. It has the settings and the dependencies of `project`.
pub fn project_of_checks(project: &Project, checks: &[Check], toolchain: &Toolchain) -> Project {
    let mut with_checks = project.clone();
    with_checks.targets.retain(|target| target.dependency().is_some());
    with_checks.commands.retain(|command| dependency_of(&command.name).is_some());
    let levels = with_checks.profiles.values_mut().map(|profile| &mut profile.settings);
    // These dependencies may be the project's targets, which are built only after the checks.
    levels.chain([&mut with_checks.settings]).for_each(|settings| settings.usage.deps.clear());
    for check in checks {
        let (source, target) = target_of(check, toolchain);
        with_checks.commands.push(source);
        with_checks.targets.push(target);
    }
    with_checks
}

/// Plans the project that [`project_of_checks`] has made.
pub fn plan_checks(
    project: &Project,
    checks: &[Check],
    toolchain: &Toolchain,
    options: &PlanOptions,
) -> Result<PlannedChecks, PlanError> {
    // A project is configured as for a GPU, even under emulation.
    let toolchain = Toolchain { emulator: None, ..toolchain.clone() };
    let mut graph = plan(project, &toolchain, options)?;
    let mut answers = Vec::new();
    let mut replaced: HashMap<FilePath, FilePath> = HashMap::new();
    for name in checks.iter().map(|check| check_target(&check.name)) {
        let (name, objects) = (&name, format!("obj/{}/", folder_name(&name)));
        let program = graph.product(name).and_then(|product| product.file.clone());
        let mut of_check = Vec::new();
        for action in &mut graph.actions {
            let output = action.outputs[0].clone();
            if !output.as_str().starts_with(&objects) && Some(&output) != program.as_ref() {
                continue;
            }
            // A failed compile leaves no object, so a link waits for that compile's answer instead.
            for input in &mut action.inputs {
                if let Some(answer) = replaced.get(input) {
                    action.optional_inputs.push(std::mem::replace(input, answer.clone()));
                }
            }
            let answer = output.with_suffix(".answer");
            (action.kind, action.compile, action.asks) = (ActionKind::Compile, None, true);
            action.outputs = vec![answer.clone()];
            of_check.push(answer.clone());
            replaced.insert(output, answer);
        }
        let goals = graph.goals.iter_mut().filter(|goal| goal.name == *name);
        goals.for_each(|goal| goal.outputs.clone_from(&of_check));
        answers.push(of_check);
    }
    Ok(PlannedChecks { graph, answers })
}

fn target_of(check: &Check, toolchain: &Toolchain) -> (Command, Target) {
    let language = check.language();
    let mut target = Target::new(check_target(&check.name), TargetKind::Object);
    target.settings.clone_from(&check.settings);
    target.settings.language = Some(language);
    let usage = &mut target.settings.usage;
    let toolkit_dirs = file_paths(&toolchain.toolkit.include_dirs);
    usage.system_include_dirs.extend(toolkit_dirs.filter(|_| language != Language::Cuda));

    let main = "int main(void) { return 0; }\n";
    let code = match &check.question {
        Question::Compiles(code) => format!("{code}\n"),
        Question::Links(code) => {
            target.kind = TargetKind::Executable;
            let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
            format!("{code}\n{}", if words.any(|word| word == "main") { "" } else { main })
        }
        Question::Header(name) => {
            format!("#include <{}>\n{main}", name.trim_matches(['<', '>', '"']))
        }
        Question::Flag(flag)
            if steps_of_nvcc(flag).is_none()
                && LINKER_FLAGS.iter().any(|start| flag.starts_with(start)) =>
        {
            target.kind = TargetKind::Executable;
            usage.flags.link.extend([flag.clone(), "-Wl,--fatal-warnings".to_owned()]);
            main.to_owned()
        }
        Question::Flag(flag) => {
            let flags = match language {
                Language::Cuda => &mut usage.flags.cuda,
                Language::Cxx => &mut usage.flags.cxx,
                Language::C | Language::Assembly => &mut usage.flags.c,
            };
            flags.extend(strict(flag, language, toolchain.host.family));
            // A compile does not look at what an option such as `-Xnvlink` hands to a link.
            if let Some(steps) = steps_of_nvcc(flag).filter(|steps| !steps.compile) {
                target.kind = TargetKind::Executable;
                target.settings.separable = target.settings.separable.or(Some(steps.device_link));
            }
            if language == Language::Assembly { String::new() } else { main.to_owned() }
        }
    };
    let file = match language {
        Language::Cuda => "check.cu",
        Language::Cxx => "check.cpp",
        Language::C => "check.c",
        Language::Assembly => "check.S",
    };
    let source = Command::text(format!("{}+source", target.name), file, code);
    target.sources.push(source.output(file));
    (source, target)
}

/// The steps that `flag` is for, if only nvcc has such an option.
fn steps_of_nvcc(flag: &String) -> Option<Steps> {
    let argument = nvcc::parse([flag]).pop().filter(Argument::is_only_for_nvcc)?;
    Some(argument.option?.steps)
}

/// `flag`, with what makes the compiler fail where it would only warn of it, or say nothing.
fn strict(flag: &str, language: Language, family: HostFamily) -> Vec<String> {
    match (language, family) {
        (Language::Cuda, _) => vec![flag.to_owned()],
        (_, HostFamily::Msvc) => vec![flag.to_owned(), "/options:strict".to_owned()],
        _ => {
            // GCC takes any `-Wno-NAME` in silence, until it has another warning to give.
            let positive = flag.strip_prefix("-Wno-").map(|name| format!("-W{name}"));
            vec![positive.unwrap_or_else(|| flag.to_owned()), "-Werror".to_owned()]
        }
    }
}

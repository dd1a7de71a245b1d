//! One evaluation of a project's manifest and of its dependencies, and what must happen next.

use std::collections::BTreeMap;

use cuda_model::Project;

use super::answers::Unanswered;
use super::assembly::{Assembly, UnknownOption};
use super::diagnostics::Diagnostic;
use super::document::Manifest;
use super::evaluator::{Context, Evaluator, Owner, Reach};
use super::option_requests::{OptionRequests, option_of};
use super::option_value::ManifestOption;
use super::origins::Origins;
use crate::error::Error;
use crate::packages::Package;
use crate::watched::Watched;

/// What a manifest comes to for one toolchain and profile, as far as that is known.
pub(crate) struct Evaluated {
    /// The project, with all targets and commands of its dependencies.
    pub(crate) project: Project,
    pub(crate) watched: Watched,
    pub(crate) origins: Origins,
    pub(crate) packages: Vec<Package>,
    /// What the bare name of each of the main manifest's dependencies stands for.
    pub(crate) aliases: BTreeMap<String, Vec<String>>,
    pub(crate) options: Vec<ManifestOption>,
    pub(crate) notices: Vec<String>,
    /// The names of all dependencies, used or not, each with whether the lock file may pin it.
    pub(crate) declared: BTreeMap<String, bool>,
    /// Whether every dependency has been seen, so that no other name can be pinned.
    pub(crate) is_complete: bool,
    /// What is wrong with the project. That counts only if the next evaluation needs nothing.
    pub(crate) faults: Option<Error>,
    pub(crate) next: Next,
}

/// What the next evaluation needs, commands with `folder` aside.
pub(crate) enum Next {
    Nothing,
    /// A dependency was evaluated before all values for its options were known.
    Options(OptionRequests),
    /// The answers of these checks, which get the settings of this project.
    Checks(Vec<Unanswered>, Box<Project>),
}

impl Manifest {
    pub(crate) fn evaluate(&self, context: &Context<'_>) -> Result<Evaluated, Error> {
        let mut assembly = Assembly::default();
        assembly.origins.files.clone_from(&self.files);
        assembly.chain.push(("the project".to_owned(), cubuild_os::path_text(self.path())));
        let owner =
            Owner { name: None, profile: context.profile.to_owned(), set: context.set.to_vec() };
        let mut evaluator = Evaluator::new(self, context, owner, assembly);
        let mut project = evaluator.project();
        let aliases = evaluator.aliases();
        let has_questions = !evaluator.assembly.unanswered.is_empty();
        let for_checks = has_questions.then(|| evaluator.head_for_checks());

        let mut assembly = evaluator.assembly;
        project.targets.append(&mut assembly.targets);
        project.commands.append(&mut assembly.commands);
        project.dependencies = (assembly.resolved.iter())
            .filter_map(|(name, resolved)| Some((name.clone(), resolved.content.dir()?.clone())))
            .collect();
        let next = match for_checks {
            _ if assembly.has_outdated_options(context) => Next::Options(assembly.requests.clone()),
            _ if !assembly.certain.is_empty() => return Err(assembly.report(context)),
            Some(head) => Next::Checks(std::mem::take(&mut assembly.unanswered), Box::new(head)),
            None => Next::Nothing,
        };
        let faults = assembly.faults(context);
        Ok(Evaluated {
            project,
            aliases,
            next,
            faults: (!faults.is_empty()).then(|| assembly.origins.report(faults)),
            declared: assembly.declared,
            is_complete: !assembly.is_partial,
            watched: assembly.watched,
            origins: assembly.origins,
            packages: assembly.packages,
            options: assembly.options,
            notices: assembly.notices,
        })
    }
}

impl Assembly {
    fn has_outdated_options(&self, context: &Context<'_>) -> bool {
        self.resolved.iter().any(|(name, resolved)| {
            let wanted = self.requests.values(name, &OptionRequests::default(), context.set);
            resolved.set.as_ref().is_some_and(|set| *set != wanted)
        })
    }

    /// The faults that are certain, with the others if those cannot be blamed on an unknown value.
    fn report(mut self, context: &Context<'_>) -> Error {
        let mut all = std::mem::take(&mut self.certain);
        if self.unknowns == 0 {
            all.extend(self.faults(context));
        }
        self.origins.report(all)
    }

    fn faults(&mut self, context: &Context<'_>) -> Vec<Diagnostic> {
        // Such an evaluation is never repeated, and what it leaves out may be what is missed.
        if context.reach == Reach::Alone && self.unknowns > 0 {
            return Vec::new();
        }
        if context.reach == Reach::Used && self.unanswered.is_empty() && !self.waiting.is_empty() {
            return std::mem::take(&mut self.waiting);
        }
        let mut faults = std::mem::take(&mut self.diagnostics);
        faults.extend(self.requests.conflicts(context.set));
        for UnknownOption { dependency, name, message } in &self.unknown_options {
            let is_for_dependency = || {
                let has_manifest =
                    self.resolved.iter().filter(|(_, resolved)| resolved.set.is_some());
                has_manifest.into_iter().any(|(owner, _)| option_of(owner, name).is_some())
            };
            match dependency {
                Some(owner) => faults.push(Diagnostic {
                    place: self.requests.place_of(owner, name),
                    message: format!("in the dependency `{owner}`, {message}"),
                }),
                None if is_for_dependency() => {}
                None => faults.push(Diagnostic { place: None, message: message.clone() }),
            }
        }
        faults
    }
}

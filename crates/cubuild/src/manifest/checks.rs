//! `[check.NAME]`. A check is asked only once something uses its answer.

use std::collections::BTreeSet;

use cuda_model::internal::{check_target, name_fault};
use cuda_model::{Check, Project, Question};

use super::answers::{CheckKey, Unanswered};
use super::diagnostics::Diagnostic;
use super::evaluator::{Evaluator, missing};
use super::subprojects::common_settings;
use super::tree::Node;

/// The keys that hold a question, each with the kind of question.
type Asking = (&'static str, fn(String) -> Question);

const QUESTIONS: [Asking; 4] = [
    ("compiles", Question::Compiles),
    ("links", Question::Links),
    ("header", Question::Header),
    ("flag", Question::Flag),
];

impl<'a> Evaluator<'a> {
    pub(super) fn answer(&mut self, name: &str) -> Result<bool, String> {
        let names = || self.manifest.named("check").map(|(key, _)| key.name());
        let name =
            names().find(|known| *known == name).ok_or_else(|| missing("check", name, names()))?;
        self.answers_read += 1;
        match self.context.answers.checks.get(&self.check_key(name)) {
            _ if self.is_for_checks => {}
            Some(holds) => return Ok(*holds),
            None => drop(self.wanted_checks.insert(name)),
        }
        Ok(self.unknown())
    }

    fn check_key(&self, name: &str) -> CheckKey {
        CheckKey { name: self.global(name), set: self.owner.set.clone() }
    }

    /// Hands on the checks that were used and have no answer, and those that they use themselves.
    pub(super) fn ask_checks(&mut self) {
        let tables: Vec<&'a (Node, Node)> = self.manifest.named("check").collect();
        tables.iter().for_each(|(key, table)| self.check_form(key, table));
        let mut seen = BTreeSet::new();
        while let Some((key, table)) = (tables.iter().copied())
            .find(|(key, _)| self.wanted_checks.contains(key.name()) && seen.insert(key.name()))
        {
            match self.with_faults(|this| this.if_known(|this| this.read_check(key, table))) {
                (None, _) => self.assembly.waiting.push(Diagnostic::at(key, format!(
                    "the check `{}` needs its own answer, or that of a check which does; remove one of those uses",
                    key.name()
                ))),
                (Some(Some(check)), faults) if faults.is_empty() => {
                    self.assembly.origins.owners.insert(check_target(&check.name), key.place.clone());
                    let key = self.check_key(key.name());
                    self.assembly.unanswered.push(Unanswered { key, check });
                }
                (_, faults) => self.assembly.certain.extend(faults),
            }
        }
    }

    fn check_form(&mut self, key: &Node, table: &Node) {
        let asked: Vec<&Node> = QUESTIONS.iter().filter_map(|(name, _)| table.key(name)).collect();
        let fault = match asked[..] {
            [] => Diagnostic::at(
                key,
                "the check asks nothing; add `compiles`, `links`, `header` or `flag`",
            ),
            [_, second, ..] => {
                Diagnostic::at(second, "a check asks one question; make this a check of its own")
            }
            _ => match name_fault("name of a check", key.name()) {
                Some(fault) => Diagnostic::at(key, fault),
                None => return,
            },
        };
        self.assembly.certain.push(fault);
    }

    fn read_check(&mut self, key: &Node, table: &Node) -> Option<Check> {
        let (node, question) =
            QUESTIONS.iter().find_map(|(name, question)| Some((table.get(name)?, question)))?;
        let mut check = Check::new(self.global(key.name()), question(self.text(node)?));
        if self.owner.name.is_some() {
            check.settings = common_settings(&self.head_for_checks(), &self.owner.profile);
            check.settings.usage.deps.clear();
        }
        self.settings(table, &mut check.settings);
        for dep in table.items_of("deps") {
            let name = dep.name();
            if !name.contains("::")
                && (self.targets.contains_key(name) || self.commands.contains(name))
            {
                self.error(dep, format!(
                    "a check comes before the project's own `{name}`; give it `include-dirs`, or a library in `deps`"
                ));
            }
        }
        Some(check)
    }

    /// The project's settings and profiles, without all that rests on a check or on a built file.
    pub(super) fn head_for_checks(&mut self) -> Project {
        let unknowns = self.assembly.unknowns;
        self.is_for_checks = true;
        // The same faults have been found when the project itself was read.
        let (head, _) = self.with_faults(Self::head);
        (self.is_for_checks, self.assembly.unknowns) = (false, unknowns);
        head
    }
}

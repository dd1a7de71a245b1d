//! All tests of a project, and those that a user has chosen.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use cubuild::model::internal::near_miss;
use cubuild::model::{Environment, Product, Target, TestSettings};
use cubuild::{Error, Plan};
use cubuild_os::Process;
use cuda_kernels::matches_glob;

use crate::invocation::Invocation;

/// One thing to run: a program or a command, with one of its lists of arguments.
#[derive(Clone)]
pub(super) struct Case {
    /// As `unit`, or `unit/small` for one of several.
    pub(super) name: String,
    /// The target or the `[test.NAME]` that it comes of.
    pub(super) owner: String,
    group: Option<String>,
    pub(super) invocation: Invocation,
    pub(super) settings: TestSettings,
    /// The goals to build first.
    pub(super) needs: Vec<String>,
}

/// The tests that `patterns` name, or all. A program that is named outright need not be marked as a test.
pub(super) fn chosen(
    plan: &Plan,
    patterns: &[String],
    env: &Environment,
) -> Result<Vec<Case>, Error> {
    let project = &plan.loaded.project;
    let targets: HashMap<&str, &Target> =
        project.targets.iter().map(|own| (own.name.as_str(), own)).collect();
    let of_product = |product: &Product| -> Result<Vec<Case>, Error> {
        let settings = targets
            .get(product.name.as_str())
            .map(|own| own.test_settings.clone())
            .unwrap_or_default();
        let (name, invocation) = (product.name.clone(), Invocation::of(plan, product, env)?);
        Ok(Case {
            owner: name.clone(),
            needs: vec![name.clone()],
            name,
            group: product.group.clone(),
            invocation,
            settings,
        }
        .expand())
    };
    let mut all = Vec::new();
    for product in plan.graph.products.iter().filter(|product| product.test) {
        all.extend(of_product(product)?);
    }
    for test in &project.tests {
        let layout = &plan.graph.layout;
        let dir = PathBuf::from(
            test.working_dir.as_ref().map_or(layout.root().to_owned(), |dir| layout.absolute(dir)),
        );
        let mut args: Vec<OsString> = test.args.iter().map(OsString::from).collect();
        if let Some(program) =
            test.args.first().and_then(|program| Process::locate(program, &dir, env))
        {
            args[0] = program.into();
        }
        let (name, invocation) =
            (test.name.clone(), Invocation { args, dir: Some(dir), env: env.clone() });
        all.extend(
            Case {
                owner: name.clone(),
                name,
                group: None,
                invocation,
                settings: test.settings.clone(),
                needs: test.needs.clone(),
            }
            .expand(),
        );
    }
    if patterns.is_empty() {
        return Ok(all);
    }
    let mut chosen: Vec<Case> = Vec::new();
    for pattern in patterns {
        let mut own: Vec<Case> =
            all.iter().filter(|case| case.is_meant_by(pattern)).cloned().collect();
        if own.is_empty()
            && (plan.goal(pattern).is_ok() || all.is_empty() || plan.is_disabled(pattern))
        {
            own = crate::run::programs(plan, pattern)?
                .into_iter()
                .map(of_product)
                .collect::<Result<Vec<_>, _>>()?
                .concat();
        }
        if own.is_empty() {
            let fix = near_miss(pattern, all.iter().map(|case| case.name.as_str()));
            return Err(Error::Request(format!(
                "no test matches `{pattern}`; {}",
                fix.as_deref().unwrap_or("`cubuild test --list` shows them")
            )));
        }
        own.retain(|case| chosen.iter().all(|earlier| earlier.name != case.name));
        chosen.extend(own);
    }
    Ok(chosen)
}

impl Case {
    pub(super) fn is_meant_by(&self, pattern: &str) -> bool {
        [&self.name, &self.owner]
            .into_iter()
            .chain(&self.group)
            .any(|name| matches_glob(pattern, name))
    }

    pub(super) fn has_label(&self, pattern: &str) -> bool {
        self.settings.labels.iter().any(|label| matches_glob(pattern, label))
    }

    /// One for each of its lists of arguments, or itself.
    fn expand(mut self) -> Vec<Self> {
        let lists = std::mem::take(&mut self.settings.cases);
        if lists.is_empty() {
            return vec![self];
        }
        let with = |(name, args): (String, Vec<String>)| {
            let mut own = Self { name: format!("{}/{name}", self.name), ..self.clone() };
            own.invocation.args.extend(args.into_iter().map(OsString::from));
            own
        };
        lists.into_iter().map(with).collect()
    }
}

//! The tests of a project, and choosing among them.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cubuild_os::Process;
use cuda_kernels::matches_glob;
use cuda_model::internal::{near_miss, unique};
use cuda_model::{Environment, Product, Test, TestSettings};

use super::runner::Invocation;
use crate::error::{Error, RunError};
use crate::plan::Plan;

/// One thing to run: a program or a command, with one of its lists of arguments.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TestCase {
    /// Its name, such as `unit`, or `unit/small` for one of several lists.
    pub name: String,
    /// The target or the `[test.NAME]` that it belongs to.
    pub owner: String,
    /// What it runs.
    pub invocation: Invocation,
    /// How it is run and judged.
    pub settings: TestSettings,
    /// The goals to build first.
    pub needs: Vec<String>,
    /// What the tools printed, if [`Plan::build_tests`] could not build those goals.
    pub build_failure: Option<String>,
    /// The table with `each` that has made its target.
    group: Option<String>,
}

/// Which tests are wanted. The default takes all. Every name and label may be a glob.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Takes only these tests. A program that is named exactly need not be marked as a test.
    pub names: Vec<String>,
    /// Takes only the tests that have one of these labels.
    pub labels: Vec<String>,
    /// Leaves out these tests.
    pub excluded_names: Vec<String>,
    /// Leaves out the tests that have one of these labels.
    pub excluded_labels: Vec<String>,
    /// Takes only the tests whose last run has failed.
    pub only_failed: bool,
}

impl Plan {
    /// The tests that `filter` chooses, each to run with the variables of `env`.
    ///
    /// Choosing none is an error, unless that is because no test has failed.
    pub fn tests(&self, filter: &Filter, env: &Environment) -> Result<Vec<TestCase>, Error> {
        let mut cases = filter.apply_exclusions(self.tests_named(&filter.names, env)?)?;
        if filter.only_failed {
            let failed = self.failed_tests();
            cases.retain(|case| failed.contains(&case.name));
        }
        Ok(cases)
    }

    /// The names of the tests whose last run has failed.
    pub(super) fn failed_tests(&self) -> BTreeSet<String> {
        let text = std::fs::read_to_string(self.failed_tests_file()).unwrap_or_default();
        text.lines().map(str::to_owned).collect()
    }

    pub(super) fn failed_tests_file(&self) -> PathBuf {
        Path::new(self.graph.layout.build_dir()).join(".cubuild/failed-tests")
    }

    fn tests_named(&self, patterns: &[String], env: &Environment) -> Result<Vec<TestCase>, Error> {
        let (project, products) = (&self.loaded.project, &self.graph.products);
        let settings: HashMap<&String, &TestSettings> =
            project.targets.iter().map(|target| (&target.name, &target.test_settings)).collect();
        let cases_of_program = |product: &Product| -> Result<Vec<TestCase>, Error> {
            let mut test = Test::new(&product.name, Vec::<String>::new());
            test.settings = settings.get(&product.name).copied().cloned().unwrap_or_default();
            test.needs.push(product.name.clone());
            Ok(cases_of(&test, Invocation::of(self, product, env)?, product.group.clone()))
        };
        let mut all = Vec::new();
        for product in products.iter().filter(|product| product.test) {
            all.extend(cases_of_program(product)?);
        }
        for test in &project.tests {
            all.extend(cases_of(test, self.invocation_of(test, env), None));
        }
        if patterns.is_empty() {
            return Ok(all);
        }
        let mut chosen: Vec<TestCase> = Vec::new();
        for pattern in patterns {
            let mut matching: Vec<TestCase> =
                all.iter().filter(|case| case.has_name(pattern)).cloned().collect();
            let is_target = self.graph.goal(pattern).is_ok() || self.is_declared(pattern);
            if matching.is_empty() && (is_target || all.is_empty()) {
                let members =
                    products.iter().filter(|product| product.group.as_ref() == Some(pattern));
                let mut names: Vec<&String> = members.map(|member| &member.name).collect();
                names.extend(names.is_empty().then_some(pattern));
                for name in names {
                    matching.extend(cases_of_program(self.program(Some(name))?)?);
                }
            }
            if matching.is_empty() {
                let fix = near_miss(pattern, all.iter().map(|case| case.name.as_str()));
                let fix = fix.unwrap_or_else(|| "`cubuild test --list` shows them".to_owned());
                return Err(RunError::UnknownTest { pattern: pattern.clone(), fix }.into());
            }
            matching.retain(|case| chosen.iter().all(|earlier| earlier.name != case.name));
            chosen.extend(matching);
        }
        Ok(chosen)
    }

    fn invocation_of(&self, test: &Test, env: &Environment) -> Invocation {
        let dir = PathBuf::from(self.working_dir(test.working_dir.as_ref()));
        let mut args: Vec<OsString> = test.args.iter().map(OsString::from).collect();
        if let Some(program) = test.args.first().and_then(|name| Process::locate(name, &dir, env)) {
            args[0] = program.into();
        }
        Invocation { args, dir: Some(dir), env: env.clone() }
    }
}

impl Filter {
    fn apply_exclusions(&self, mut cases: Vec<TestCase>) -> Result<Vec<TestCase>, RunError> {
        if cases.is_empty() {
            return Err(RunError::NoTest);
        }
        let labels = unique(cases.iter().flat_map(|case| case.settings.labels.clone()));
        cases.retain(|case| {
            (self.labels.is_empty() || self.labels.iter().any(|label| case.has_label(label)))
                && !self.excluded_labels.iter().any(|label| case.has_label(label))
                && !self.excluded_names.iter().any(|pattern| case.has_name(pattern))
        });
        if cases.is_empty() { Err(RunError::AllExcluded { labels }) } else { Ok(cases) }
    }
}

impl TestCase {
    fn has_name(&self, pattern: &str) -> bool {
        let mut names = [&self.name, &self.owner].into_iter().chain(&self.group);
        names.any(|name| matches_glob(pattern, name))
    }

    fn has_label(&self, pattern: &str) -> bool {
        self.settings.labels.iter().any(|label| matches_glob(pattern, label))
    }
}

/// One case for each of the test's lists of arguments, or a single case if it has no list.
fn cases_of(test: &Test, invocation: Invocation, group: Option<String>) -> Vec<TestCase> {
    let Test { name, mut settings, needs, .. } = test.clone();
    let (lists, owner) = (std::mem::take(&mut settings.cases), name.clone());
    let plain = TestCase { name, owner, invocation, settings, needs, build_failure: None, group };
    if lists.is_empty() {
        return vec![plain];
    }
    let with_list = |(name, args): (String, Vec<String>)| {
        let mut case = TestCase { name: format!("{}/{name}", plain.name), ..plain.clone() };
        case.invocation.args.extend(args.into_iter().map(OsString::from));
        case
    };
    lists.into_iter().map(with_list).collect()
}

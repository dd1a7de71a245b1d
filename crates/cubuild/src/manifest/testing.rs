//! `[test.NAME]`, and the keys that it shares with a target that is a test.

use std::time::Duration;

use cuda_model::internal::name_fault;
use cuda_model::{Target, Test, TestSettings};

use super::evaluator::Evaluator;
use super::keys::TEST_SETTINGS;
use super::tree::{Blocks, Node, Value};

/// Longer than anybody waits, and short enough to add to any time.
const MAX_SECONDS: f64 = 1e9;

impl<'a> Evaluator<'a> {
    /// The tests that are commands. Those of a dependency are never run.
    pub(super) fn tests(&mut self, targets: &[Target]) -> Vec<Test> {
        let mut tests: Vec<Test> = Vec::new();
        for (key, table) in
            self.manifest.named("test").filter(|_| self.owner.name.is_none()).collect::<Vec<_>>()
        {
            let name = key.name();
            let is_taken = tests.iter().any(|test| test.name == name)
                || targets.iter().any(|target| target.test && target.name == name);
            let taken = || format!("there is another test `{name}`; rename one");
            if let Some(fault) = name_fault("name of a test", name).or_else(|| is_taken.then(taken))
            {
                self.error(key, fault);
            }
            tests.extend(self.test(name, table));
        }
        tests
    }

    fn test(&mut self, name: &str, table: &'a Node) -> Option<Test> {
        let blocks = self.blocks(table);
        if blocks.last("enabled").and_then(|node| self.boolean(node)) == Some(false) {
            return None;
        }
        self.mentioned.clear();
        let run = blocks.last("run")?;
        if run.items().is_empty() {
            self.error(run, "`run` is empty; name a program");
        }
        let mut test = Test::new(name, self.texts(run));
        test.working_dir =
            blocks.last("working-dir").and_then(|node| self.path(node)).or(Some(self.dir(table)));
        test.settings = self.test_settings(&blocks);
        test.needs = self.mentioned.drain(..).map(|(name, _)| name).collect();
        for node in blocks.items("deps") {
            let names = self.dep_names(node);
            let is_built = |name: &String| self.assembly.origins.has(name);
            if !names.iter().all(is_built) {
                self.error(
                    node,
                    format!(
                        "`{}` is no target or command, so it cannot be built for a test",
                        node.name()
                    ),
                );
            }
            test.needs.extend(names);
        }
        Some(test)
    }

    /// The same keys on a target, which must be a test.
    pub(super) fn test_settings_of(
        &mut self,
        target: &mut Target,
        table: &Node,
        blocks: &Blocks<'_>,
    ) {
        target.test_settings = self.test_settings(blocks);
        if table.find(&|node| node.get("test").is_some()).is_some() {
            return;
        }
        let keys = blocks
            .0
            .iter()
            .flat_map(|block| TEST_SETTINGS.iter().filter_map(|(name, ..)| block.key(name)));
        for key in keys {
            self.error(
                key,
                format!("`{}` is for a test; add `test = true`, or remove it", key.name()),
            );
        }
    }

    fn test_settings(&mut self, blocks: &Blocks<'_>) -> TestSettings {
        let mut settings = TestSettings::default();
        settings.timeout = blocks.last("timeout").and_then(|node| self.parsed(node, timeout));
        settings.gpus = blocks.last("gpus").and_then(|node| self.parsed(node, gpu_count));
        settings.env = blocks.all("env").flat_map(|node| self.pairs(Some(node))).collect();
        settings.labels = blocks.all("labels").flat_map(|node| self.texts(node)).collect();
        for (key, list) in
            [("pass-regex", &mut settings.pass_regex), ("fail-regex", &mut settings.fail_regex)]
        {
            list.extend(blocks.items(key).filter_map(|node| self.parsed(node, expression)));
        }
        for node in blocks.all("cases") {
            let named = node.entries().iter().map(|(name, args)| (name.name().to_owned(), args));
            let listed = node.items().iter().filter(|_| !matches!(node.value, Value::Table(_)));
            let numbered =
                (settings.cases.len() + 1..).map(|number| number.to_string()).zip(listed);
            let cases: Vec<_> =
                named.chain(numbered).map(|(name, args)| (name, self.texts(args))).collect();
            settings.cases.extend(cases);
        }
        settings
    }
}

/// Only the test runner uses a pattern, so a program without it is spared the parser.
fn expression(text: &str) -> Result<String, String> {
    #[cfg(feature = "testing")]
    if let Err(error) = regex_lite::Regex::new(text) {
        let fix = "put `\\` before a character such as `(` to mean itself";
        return Err(format!("this is no regular expression: {error}; {fix}"));
    }
    Ok(text.to_owned())
}

fn timeout(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds) if seconds > 0.0 && seconds < MAX_SECONDS => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => Err(format!("`timeout` is a number of seconds above 0, not `{text}`")),
    }
}

fn gpu_count(text: &str) -> Result<f64, String> {
    match text.parse::<f64>() {
        Ok(count) if count >= 0.0 && (count < 1.0 || count.fract() == 0.0) => Ok(count),
        _ => Err(format!(
            "`gpus` is a whole number, or a share of one GPU such as 0.25, not `{text}`"
        )),
    }
}

//! `[test.NAME]`, and the keys that it shares with a target that is a test.

use std::time::Duration;

use cuda_model::internal::name_fault;
use cuda_model::{Target, Test, TestSettings};

use super::evaluator::Evaluator;
use super::keys::TEST_SETTINGS;
use super::tree::{Node, Value};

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
            let is_taken = tests.iter().any(|own| own.name == name)
                || targets.iter().any(|own| own.test && own.name == name);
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
        let all = |key: &'static str| blocks.iter().filter_map(move |block| block.get(key));
        if all("enabled").next_back().and_then(|node| self.boolean(node)) == Some(false) {
            return None;
        }
        self.mentioned.clear();
        let run = all("run").next_back()?;
        if run.items().is_empty() {
            self.error(run, "`run` is empty; name a program");
        }
        let mut test = Test::new(name, self.texts(run));
        test.working_dir = all("working-dir")
            .next_back()
            .and_then(|node| self.path(node))
            .or(Some(self.dir(table)));
        test.settings = self.test_settings(&blocks);
        test.needs = self.mentioned.drain(..).map(|(name, _)| name).collect();
        for node in all("deps").flat_map(Node::items) {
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
    pub(super) fn test_settings_of(&mut self, target: &mut Target, table: &Node, blocks: &[&Node]) {
        target.test_settings = self.test_settings(blocks);
        if table.find(&|node| node.get("test").is_some()).is_some() {
            return;
        }
        let keys = blocks
            .iter()
            .flat_map(|block| TEST_SETTINGS.iter().filter_map(|(name, ..)| block.key(name)));
        for key in keys {
            self.error(
                key,
                format!("`{}` is for a test; add `test = true`, or remove it", key.name()),
            );
        }
    }

    fn test_settings(&mut self, blocks: &[&Node]) -> TestSettings {
        let all = |key: &'static str| blocks.iter().filter_map(move |block| block.get(key));
        let mut settings = TestSettings::default();
        settings.timeout = all("timeout").next_back().and_then(|node| {
            let is_valid = |seconds: f64| seconds > 0.0 && seconds < MAX_SECONDS;
            self.number(node, is_valid, "`timeout` is a number of seconds above 0")
                .map(Duration::from_secs_f64)
        });
        settings.gpus = all("gpus").next_back().and_then(|node| {
            let is_valid =
                |count: f64| (0.0..1.0).contains(&count) || (count >= 1.0 && count.fract() == 0.0);
            self.number(
                node,
                is_valid,
                "`gpus` is a whole number, or a share of one GPU such as 0.25",
            )
        });
        settings.env = all("env").flat_map(|node| self.pairs(Some(node))).collect();
        settings.labels = all("labels").flat_map(|node| self.texts(node)).collect();
        for (key, list) in
            [("pass-regex", &mut settings.pass_regex), ("fail-regex", &mut settings.fail_regex)]
        {
            list.extend(all(key).flat_map(Node::items).filter_map(|node| self.expression(node)));
        }
        for node in all("cases") {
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

    fn number(&mut self, node: &Node, is_valid: impl Fn(f64) -> bool, rule: &str) -> Option<f64> {
        let text = self.text(node)?;
        self.check(
            node,
            text.parse()
                .ok()
                .filter(|own| is_valid(*own))
                .ok_or_else(|| format!("{rule}, not `{text}`")),
        )
    }

    fn expression(&mut self, node: &Node) -> Option<String> {
        let text = self.text(node)?;
        let wrong = |error| {
            format!(
                "this is no regular expression: {error}; put `\\` before a character such as `(` to mean itself"
            )
        };
        self.check(node, regex_lite::Regex::new(&text).map_err(wrong)).map(|_| text)
    }
}

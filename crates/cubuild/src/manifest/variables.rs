//! `${…}` in a string. A value stays one argument, and is not expanded again.

use cuda_model::internal::near_miss;
use cuda_model::{Command, FilePath, Platform, TargetKind};

use super::evaluator::Evaluator;
use super::tree::Node;
use crate::globs::is_pattern;

/// Defaults that each use the one before twice would otherwise fill the memory.
const MAX_EXPANDED: usize = 1 << 20;

const FIXED: [&str; 9] = [
    "project.version",
    "build-dir",
    "source-dir",
    "out-dir",
    "profile",
    "cuda.root",
    "cuda.include",
    "python.executable",
    "python.module-suffix",
];

impl Evaluator<'_> {
    pub(super) fn expand(&mut self, text: &str, node: &Node) -> Result<String, String> {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(literal) = before.strip_suffix('$') {
                expanded.extend([literal, "${"]);
                rest = after;
                continue;
            }
            let (name, tail) = after
                .split_once('}')
                .ok_or("`${` is not closed; write `$${` for those two characters themselves")?;
            expanded.extend([before, &self.variable(name, node)?]);
            if expanded.len() > MAX_EXPANDED {
                return Err(format!(
                    "with its variables this is longer than {} MiB, which is the limit; shorten it",
                    MAX_EXPANDED >> 20
                ));
            }
            rest = tail;
        }
        Ok(expanded + rest)
    }

    fn variable(&mut self, name: &str, node: &Node) -> Result<String, String> {
        let (layout, toolkit) =
            (self.context.layout, self.context.found.map(|found| &found.toolchain.toolkit));
        let command_dir =
            |name: &str| layout.absolute(&Command::new(name, Vec::<String>::new()).dir());
        let (space, rest) = name.split_once('.').unwrap_or((name, ""));
        match (space, rest) {
            ("build-dir", "") => Ok(layout.build_dir().to_owned()),
            ("source-dir", "") => Ok(layout.absolute(&self.dir(node))),
            ("profile", "") => Ok(self.context.profile.to_owned()),
            ("out-dir", "") => self.command.map(command_dir).ok_or_else(|| {
                "`${out-dir}` is for commands; elsewhere write `${command.NAME.dir}`".to_owned()
            }),
            ("project", "version") => {
                let version = self.manifest.files[0]
                    .tree
                    .get("project")
                    .and_then(|table| table.get("version")?.scalar());
                match version {
                    Some(text) if !text.contains("${project") => self.expand(text, node),
                    _ => Err("the project has no version; set `version` in `[project]`".to_owned()),
                }
            }
            ("option", _) => self.option(rest).map(|option| option.text()),
            ("env", _) => {
                let (variable, default) = rest
                    .split_once(":-")
                    .map_or((rest, None), |(variable, default)| (variable, Some(default)));
                if variable.is_empty()
                    || !variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                {
                    return Err(format!("`{variable}` is no name of an environment variable"));
                }
                self.watched.variables.insert(variable.to_owned());
                let value = self.context.env.get(variable).or(default).map(str::to_owned);
                value.ok_or_else(|| format!("the variable {variable} is not set; set it, or give a default, as in `${{env.{variable}:-value}}`"))
            }
            ("cuda", "root") => Ok(toolkit.map(|toolkit| toolkit.root.clone()).unwrap_or_default()),
            ("cuda", "include") => Ok(toolkit
                .and_then(|toolkit| toolkit.include_dirs.first().cloned())
                .unwrap_or_default()),
            ("python", "executable" | "module-suffix") => {
                let Some(found) = self.context.found else { return Ok(String::new()) };
                let python = found.python()?;
                Ok(if rest == "executable" { python.executable } else { python.module_suffix })
            }
            ("command", _) if rest.ends_with(".dir") => {
                let command = rest.trim_end_matches(".dir");
                self.commands
                    .get(command)
                    .map(|_| command_dir(command))
                    .ok_or_else(|| missing("command", command, self.commands.keys().copied()))
            }
            ("target", _) if rest.ends_with(".file") => {
                let target = rest.trim_end_matches(".file");
                let file = self.target_file(target)?;
                self.mentioned.push((target.to_owned(), file.clone()));
                Ok(layout.absolute(&file))
            }
            _ => {
                let fix = near_miss(name, FIXED).or_else(|| {
                    self.options
                        .contains_key(name)
                        .then(|| format!("did you mean `option.{name}`?"))
                });
                let others = "there are option.NAME, env.NAME, target.NAME.file, command.NAME.dir";
                let fix = fix.unwrap_or_else(|| {
                    format!("{others}, {}. Write `$${{` for a literal `${{`", FIXED.join(", "))
                });
                Err(format!("there is no variable `{name}`; {fix}"))
            }
        }
    }

    /// A target's program or library. For device code: its one fatbin, or else their directory.
    fn target_file(&mut self, name: &str) -> Result<FilePath, String> {
        let (&name, &table) = self
            .targets
            .get_key_value(name)
            .ok_or_else(|| missing("target", name, self.targets.keys().copied()))?;
        if !self.naming.is_empty() {
            return Err("the name of an output cannot depend on a target's file".to_owned());
        }
        self.naming.push(name);
        let blocks = self.blocks(table);
        let target = self.named_target(name, &blocks);
        self.naming.pop();
        let target = target.ok_or_else(|| {
            format!("the target `{name}` is disabled; put this under the same condition")
        })?;
        let sources: Vec<&str> = blocks
            .iter()
            .filter_map(|block| block.get("sources"))
            .flat_map(Node::items)
            .map(Node::name)
            .collect();
        let platform = self
            .context
            .found
            .map_or_else(|| Platform::new("linux"), |found| found.toolchain.platform.clone());
        match (target.kind, &sources[..]) {
            (TargetKind::Fatbin, [only]) if !is_pattern(only) => Ok(target
                .device_dir()
                .with_suffix(&format!("/{}.fatbin", FilePath::new(only).stem()))),
            (kind, _) if kind.is_device() => Ok(target.device_dir()),
            (kind, _) => target.output(&platform).ok_or_else(|| {
                format!("a target of kind `{}` makes no file of its own", kind.name())
            }),
        }
    }
}

fn missing<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    format!(
        "there is no {what} `{name}`; {}",
        near_miss(name, known).unwrap_or_else(|| format!("add a `[{what}.{name}]` table"))
    )
}

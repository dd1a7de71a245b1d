//! `${…}` in a string. A value stays one argument, and is not expanded again.

use cuda_model::internal::{dependency_of, near_miss};
use cuda_model::{Command, FilePath, Platform, Target, TargetKind};

use super::evaluator::{Declared, Evaluator, missing};
use super::tree::Node;
use crate::globs::is_pattern;

/// Defaults that each use the one before twice would otherwise fill the memory.
const MAX_EXPANDED: usize = 1 << 20;

const FIXED: [&str; 15] = [
    "project.version",
    "project.version-major",
    "project.version-minor",
    "project.version-patch",
    "build-dir",
    "source-dir",
    "out-dir",
    "profile",
    "cuda.root",
    "cuda.include",
    "python.executable",
    "python.module-suffix",
    "each.stem",
    "each.dir",
    "each.folder",
];

const VERSION_PARTS: [&str; 3] = ["version-major", "version-minor", "version-patch"];

impl<'a> Evaluator<'a> {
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
            |name: String| layout.absolute(&Command::new(name, Vec::<String>::new()).dir());
        let (space, rest) = name.split_once('.').unwrap_or((name, ""));
        match (space, rest) {
            ("build-dir", "") => Ok(layout.build_dir().to_owned()),
            ("source-dir", "") => Ok(layout.absolute(&self.manifest.file_of(node).dir())),
            ("profile", "") => Ok(self.context.profile.to_owned()),
            ("out-dir", "") => {
                self.command.map(|name| command_dir(self.global(name))).ok_or_else(|| {
                    "`${out-dir}` is for commands; elsewhere write `${command.NAME.dir}`".to_owned()
                })
            }
            ("project", "version") => {
                let version = self.manifest.project_value("version").and_then(Node::scalar);
                match version {
                    Some(text) if !text.contains("${project") => self.expand(text, node),
                    _ => Err("the project has no version; set `version` in `[project]`".to_owned()),
                }
            }
            ("project", _) if VERSION_PARTS.contains(&rest) => {
                let version = self.variable("project.version", node)?;
                let end = version.find(|letter: char| !letter.is_ascii_digit() && letter != '.');
                let numbers = version[..end.unwrap_or(version.len())].split_terminator('.');
                let numbers: Result<Vec<u64>, _> = numbers.map(str::parse).collect();
                let numbers =
                    numbers.ok().filter(|numbers| !numbers.is_empty()).ok_or_else(|| {
                        format!("the version `{version}` has no parts; write it like `1.2.3`")
                    })?;
                let part = VERSION_PARTS.iter().zip(numbers).find(|(name, _)| **name == rest);
                Ok(part.map_or(0, |(_, number)| number).to_string())
            }
            ("option", _) => self.option(rest).map(|option| option.text()),
            ("check", _) => self.answer(rest).map(|holds| u8::from(holds).to_string()),
            ("dependency", _) if rest.ends_with(".dir") => {
                let dir = self.dependency_dir(&rest[..rest.len() - ".dir".len()])?;
                Ok(dir.map(|dir| layout.absolute(&dir)).unwrap_or_default())
            }
            ("each", "stem" | "dir" | "folder") => {
                let file =
                    self.within.each.as_ref().ok_or("`${each.…}` is for a target with `each`")?;
                let path = layout.absolute(file);
                let dir = path.rsplit_once('/').map_or("", |(dir, _)| dir);
                Ok(match rest {
                    "stem" => file.stem(),
                    "dir" => dir,
                    _ => dir.rsplit('/').next().unwrap_or(dir),
                }
                .to_owned())
            }
            // Checks come before anything is built.
            ("command" | "target", _) if self.is_for_checks => Ok(self.unknown()),
            ("cuda", "root" | "include")
                if self.context.found.is_some_and(|found| !found.has_toolkit()) =>
            {
                Err(format!(
                    "`${{{name}}}` needs a CUDA toolkit, and none was found; `cubuild doctor` says why"
                ))
            }
            ("env", _) => {
                let (variable, default) = rest
                    .split_once(":-")
                    .map_or((rest, None), |(variable, default)| (variable, Some(default)));
                if variable.is_empty()
                    || !variable.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                {
                    return Err(format!("`{variable}` is no name of an environment variable"));
                }
                self.assembly.watched.variables.insert(variable.to_owned());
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
                self.command_name(&rest[..rest.len() - ".dir".len()]).map(command_dir)
            }
            ("target", _) if rest.ends_with(".file") => {
                let Some((target, file)) = self.target_file(&rest[..rest.len() - ".file".len()])?
                else {
                    return Ok(String::new());
                };
                let absolute = layout.absolute(&file);
                self.mentioned.push((target, file));
                Ok(absolute)
            }
            _ => {
                let fix = near_miss(name, FIXED).or_else(|| {
                    self.options
                        .contains_key(name)
                        .then(|| format!("did you mean `option.{name}`?"))
                });
                let others = "there are option.NAME, check.NAME, env.NAME, target.NAME.file, command.NAME.dir, dependency.NAME.dir";
                let fix = fix.unwrap_or_else(|| {
                    format!("{others}, {}. Write `$${{` for a literal `${{`", FIXED.join(", "))
                });
                Err(format!("there is no variable `{name}`; {fix}"))
            }
        }
    }

    /// A target's name in the whole project, with its program or library. For device code, that is
    /// its one fatbin, or else their directory.
    fn target_file(&mut self, name: &str) -> Result<Option<(String, FilePath)>, String> {
        if self.is_naming {
            return Err("the name of an output cannot depend on a target's file".to_owned());
        }
        let target = match self.declared_target(name) {
            Some(declared) => self.outline(&declared).ok_or_else(|| {
                format!("the target `{name}` is disabled; put this under the same condition")
            })?,
            None if self.dependencies.contains_key(dependency_of(name).unwrap_or_default()) => {
                let Some(global) = self.of_dependency(name)?.pop() else { return Ok(None) };
                let found = self.assembly.targets.iter().find(|target| target.name == global);
                found.cloned().ok_or_else(|| format!("`{name}` is no target that makes a file"))?
            }
            None => return Err(missing("target", name, self.targets.keys().map(String::as_str))),
        };
        let platform = self
            .context
            .found
            .map_or_else(|| Platform::new("linux"), |found| found.toolchain.platform.clone());
        let file = match (target.kind, &target.sources[..]) {
            (TargetKind::Fatbin, [only]) if !is_pattern(only.as_str()) => {
                target.device_dir().with_suffix(&format!("/{}.fatbin", only.stem()))
            }
            (kind, _) if kind.is_device() => target.device_dir(),
            (kind, _) => target.output(&platform).ok_or_else(|| {
                format!("a target of kind `{}` makes no file of its own", kind.name())
            })?,
        };
        Ok(Some((target.name, file)))
    }

    /// A target with what decides the name of its output, and with its sources as they are written.
    fn outline(&mut self, declared: &Declared<'a>) -> Option<Target> {
        let outer = std::mem::replace(&mut self.within, declared.within.clone());
        self.is_naming = true;
        let blocks = self.blocks(declared.table);
        let target = self.named_target(&declared.name, &blocks);
        self.is_naming = false;
        let own_file = std::mem::replace(&mut self.within, outer).each;
        let written = blocks.items("sources");
        Some(target?.sources(own_file).sources(written.map(Node::name)))
    }
}

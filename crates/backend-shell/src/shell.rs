//! The one place where an argument array becomes a shell string.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use cubuild_os::{Digest, Hasher, STATE_DIR, Stamp};
use cuda_arch::escape;
use cuda_model::{Action, ActionGraph, ActionKind, BuildError, Environment, FilePath};

type Variables = [(String, Option<String>)];

/// Renders the commands and paths of one graph, for a tool that runs in the build directory.
#[derive(Debug)]
pub struct Shell<'a> {
    graph: &'a ActionGraph,
    backend: &'static str,
    windows: bool,
    envs: Vec<Arc<Variables>>,
}

impl<'a> Shell<'a> {
    /// For the backend with this name, which errors use.
    pub fn new(graph: &'a ActionGraph, backend: &'static str) -> Self {
        let mut envs: Vec<Arc<Variables>> = Vec::new();
        for action in &graph.actions {
            if !envs.iter().any(|env| Arc::ptr_eq(env, &action.env) || *env == action.env) {
                envs.push(action.env.clone());
            }
        }
        Self { graph, backend, windows: graph.platform.is_windows(), envs }
    }

    /// For each environment in the graph, the commands that enter the root and set it up.
    pub fn setups(&self) -> Result<Vec<Vec<String>>, BuildError> {
        self.envs.iter().map(|env| self.setup(env)).collect()
    }

    /// Which of [`setups`](Self::setups) an action needs.
    pub fn setup_of(&self, action: &Action) -> usize {
        self.envs
            .iter()
            .position(|env| Arc::ptr_eq(env, &action.env) || *env == action.env)
            .unwrap_or(0)
    }

    /// The commands that enter the root and set `env` up.
    pub fn setup(&self, env: &Variables) -> Result<Vec<String>, BuildError> {
        let root = self.file(self.graph.layout.root())?;
        let mut steps = vec![format!("cd {}{root}", if self.windows { "/d " } else { "" })];
        let unset: Vec<&str> = env
            .iter()
            .filter(|(_, value)| value.is_none())
            .map(|(name, _)| name.as_str())
            .collect();
        steps.extend(
            (!self.windows && !unset.is_empty()).then(|| format!("unset {}", unset.join(" "))),
        );
        for (name, value) in env {
            match (self.windows, value) {
                (true, _) => steps.push(format!(
                    "set \"{name}={}\"",
                    self.refuse(value.as_deref().unwrap_or_default(), "\n\r\0\"%")?
                )),
                (false, Some(value)) => steps.push(format!("export {name}={}", self.word(value)?)),
                (false, None) => {}
            }
        }
        Ok(steps)
    }

    /// An action's own command, to run after its setup.
    pub fn command(&self, action: &Action) -> Result<String, BuildError> {
        let mut line =
            if action.delete_first { self.removal(action)? + " && " } else { String::new() };
        if let Some(dir) = &action.fresh_dir {
            line += &(self.emptying(dir, action)? + " && ");
        }
        line += &self.words(&action.args)?;
        if let Some(output) = &action.stdout {
            line += &format!(" > {}", self.file(&self.graph.layout.argument(output))?);
        }
        if action.always { self.keeping_times(action, line) } else { Ok(line) }
    }

    /// The command that deletes the files in `dir` which are no outputs of `action`.
    ///
    /// A program may leave an output alone that has not changed, and so spare what depends on it.
    fn emptying(&self, dir: &FilePath, action: &Action) -> Result<String, BuildError> {
        let layout = &self.graph.layout;
        if self.windows {
            return Ok(format!(
                "(del /s /q {} > nul 2> nul || type nul)",
                self.file(&layout.argument(dir))?
            ));
        }
        let mut words =
            ["find", &layout.argument(dir), "!", "-type", "d"].map(str::to_owned).to_vec();
        for output in &action.outputs {
            let pattern = layout.argument(output).replace(['\\', '[', '*'], "?");
            words.extend(["!".to_owned(), "-path".to_owned(), pattern]);
        }
        words.push("-delete".to_owned());
        self.words(&words)
    }

    /// `line`, such that an output which comes out the same is the old file, with its old time.
    fn keeping_times(&self, action: &Action, mut line: String) -> Result<String, BuildError> {
        let marker = self.marker(action, &|_| false);
        for (number, output) in action.outputs.iter().enumerate() {
            let previous = marker.with_suffix(&format!(".previous{number}"));
            let new = self.file(&self.graph.layout.argument(output))?;
            let old = self.file(&self.graph.layout.argument(&previous))?;
            line = match self.windows {
                true => format!(
                    "(if exist {new} move /y {new} {old} > nul) && {line} && (fc /b {old} {new} > nul 2> nul && move /y {old} {new} > nul || type nul)"
                ),
                false => format!(
                    "(test ! -e {new} || mv -f {new} {old}) && {line} && if cmp -s {old} {new}; then mv -f {old} {new}; else touch -c {new}; fi"
                ),
            };
        }
        Ok(line)
    }

    /// Whether the build tool knows a goal by its name. It cannot where an output has that name,
    /// and Make takes no colon, which a dependency's targets have.
    pub fn has_name(goal: &str, producers: &HashMap<&FilePath, usize>) -> bool {
        !goal.contains(':') && !producers.contains_key(&FilePath::build(goal))
    }

    /// The command that deletes an action's outputs, to run after its setup.
    pub fn removal(&self, action: &Action) -> Result<String, BuildError> {
        let removals = action.outputs.iter().map(|output| self.remove(output));
        Ok(removals.collect::<Result<Vec<_>, BuildError>>()?.join(" && "))
    }

    /// The file that exists only while an action's last run has come to its end.
    ///
    /// Ninja and Make go by times, so what a killed command has half written looks new to them. They
    /// also miss that an input has left the list, so the file is named after that list. The files
    /// that a user's command names are left out, since it may be the one that makes them.
    pub fn marker(&self, action: &Action, exists: &dyn Fn(&str) -> bool) -> FilePath {
        let mut files = Hasher::default();
        for paths in [&action.outputs, &action.inputs] {
            files.all(paths.iter().map(FilePath::as_str));
        }
        if action.kind != ActionKind::Generate {
            files.all(self.other_inputs(action, exists));
        }
        FilePath::Build(format!("{STATE_DIR}/finished/{:.16}", files.finish().to_string()))
    }

    /// Deletes a command's marker if a file that it names has gone, or has come since it ended.
    pub(crate) fn notice_named_files(&self, action: &Action) -> std::io::Result<()> {
        let exists = |path: &str| Path::new(path).is_file();
        let marker = self.absolute(&self.marker(action, &exists));
        let (list, now) = (format!("{marker}.named"), self.other_inputs(action, &exists));
        let text = std::fs::read_to_string(&list).unwrap_or_default();
        let before: Vec<&str> = text.lines().collect();
        let ended = Stamp::of(&marker).map(|stamp| stamp.modified);
        let is_new = |path: &String| {
            !before.contains(&path.as_str()) && Stamp::of(path).map(|stamp| stamp.changed) > ended
        };
        if now.iter().any(is_new) || !before.iter().all(|path| exists(path)) {
            cubuild_os::remove_file(Path::new(&marker))?;
        }
        cubuild_os::write_if_changed(Path::new(&list), now.join("\n").as_bytes()).map(drop)
    }

    /// Deletes a command's marker if a variable that it may read has changed since the last call.
    pub(crate) fn notice_variables(
        &self,
        action: &Action,
        env: &Environment,
    ) -> std::io::Result<()> {
        let marker = self.absolute(&self.marker(action, &|_| false));
        let digest = Digest::of_variables(&env.readable(action.variables.as_deref()));
        if has_changed(Path::new(&format!("{marker}.variables")), digest)? {
            cubuild_os::remove_file(Path::new(&marker))?;
        }
        Ok(())
    }

    /// The command that deletes a file if it exists, to run after a setup.
    pub fn remove(&self, path: &FilePath) -> Result<String, BuildError> {
        let file = self.file(&self.graph.layout.argument(path))?;
        Ok(if self.windows {
            format!("(if exist {file} del {file})")
        } else {
            format!("rm -f {file}")
        })
    }

    /// The command that makes an empty file, to run after a setup.
    pub fn create(&self, path: &FilePath) -> Result<String, BuildError> {
        let file = self.file(&self.graph.layout.argument(path))?;
        Ok(format!("{} > {file}", if self.windows { "type nul" } else { ":" }))
    }

    /// A program and its arguments.
    pub fn words(&self, args: &[String]) -> Result<String, BuildError> {
        let Some((program, rest)) = args.split_first() else { return Ok(String::new()) };
        // Unquoted, a first word with `=` would set a variable.
        let mut line = match self.file(program)? {
            word if word == *program && word.contains('=') && !self.windows => format!("'{word}'"),
            word => word,
        };
        for arg in rest {
            line.push(' ');
            line += &self.word(arg)?;
        }
        Ok(line)
    }

    /// A file as the build tool names it: relative to the build directory if in it, else absolute.
    pub fn path(&self, path: &FilePath) -> String {
        match path {
            FilePath::Build(relative) => relative.clone(),
            _ => self.graph.layout.absolute(path),
        }
    }

    pub(crate) fn absolute(&self, path: &FilePath) -> String {
        self.graph.layout.absolute(path)
    }

    /// The files besides its inputs whose change must run an action, of those that `exist`.
    ///
    /// The toolchain's programs are not among them, since every action depends on those.
    pub(crate) fn other_inputs(
        &self,
        action: &Action,
        exists: &dyn Fn(&str) -> bool,
    ) -> Vec<String> {
        let optional = action
            .optional_inputs
            .iter()
            .filter(|path| !matches!(path, FilePath::Build(_)))
            .map(|path| self.path(path));
        let tools = action
            .tools
            .iter()
            .filter(|tool| action.compile.is_none() && !self.graph.tools.contains(tool))
            .cloned();
        optional.chain(tools).filter(|path| exists(path)).collect()
    }

    /// `text`, or the error that the backend cannot express one of `characters` in it.
    pub fn refuse<'t>(&self, text: &'t str, characters: &str) -> Result<&'t str, BuildError> {
        match text.chars().find(|c| !c.is_alphanumeric() && characters.contains(*c)) {
            Some(character) => Err(BuildError::Inexpressible {
                backend: self.backend,
                text: text.to_owned(),
                character,
            }),
            None => Ok(text),
        }
    }

    fn file(&self, path: &str) -> Result<String, BuildError> {
        if self.windows { self.word(&path.replace('/', "\\")) } else { self.word(path) }
    }

    fn word(&self, word: &str) -> Result<String, BuildError> {
        if !self.windows {
            return self.refuse(word, "\n\r\0").map(escape::posix);
        }
        // cmd.exe takes an escaped quote for the end of the quoting, and expands `%` anywhere.
        self.refuse(word, if word.contains('"') { "\n\r\0%&|<>^" } else { "\n\r\0%" })
            .map(escape::windows)
    }
}

/// Keeps `digest` in a file, and tells whether that has held another.
pub(crate) fn has_changed(file: &Path, digest: Digest) -> std::io::Result<bool> {
    let existed = file.exists();
    Ok(cubuild_os::write_if_changed(file, digest.to_string().as_bytes())? && existed)
}

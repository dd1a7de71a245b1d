//! Whether an action must run, and why. It is fresh if all is as its record has it.

use std::sync::Arc;

use cubuild_os::{Digest, Hasher, Stamp};
use cuda_model::{Action, ActionGraph, BuildError, Reason};
use rustc_hash::FxHashMap;

use crate::Direct;
use crate::files::Files;
use crate::footprint::Checked;
use crate::state::{Facts, Record};

pub(crate) struct Freshness<'a> {
    graph: &'a ActionGraph,
    options: &'a Direct,
    files: &'a Files,
    /// By the address of the list, which actions share.
    tools: FxHashMap<usize, Digest>,
    envs: FxHashMap<usize, Digest>,
    checked: Checked,
}

impl<'a> Freshness<'a> {
    pub(crate) fn new(graph: &'a ActionGraph, options: &'a Direct, files: &'a Files) -> Self {
        let (tools, envs, checked) = Default::default();
        Self { graph, options, files, tools, envs, checked }
    }

    /// The command, tools and inputs of an action as they are before it runs.
    pub(crate) fn facts(&mut self, action: &Action) -> Result<Facts, BuildError> {
        let layout = &self.graph.layout;
        let mut inputs = Vec::with_capacity(action.inputs.len() + action.optional_inputs.len());
        for input in &action.inputs {
            let missing = || {
                BuildError::Request(format!(
                    "cannot {}: `{input}` is missing or cannot be read",
                    action.description
                ))
            };
            inputs.push(Some(self.files.digest(&layout.absolute(input)).ok_or_else(missing)?));
        }
        inputs.extend(
            action.optional_inputs.iter().map(|input| self.files.digest(&layout.absolute(input))),
        );

        let mut hasher = Hasher::default();
        hasher
            .add(layout.root())
            .all(&action.args)
            .all(action.write_files.iter().map(|(_, text)| text));
        let env = self.envs.entry(Arc::as_ptr(&action.env).cast::<u8>() as usize);
        hasher.add(env.or_insert_with(|| env_digest(action)));
        for paths in [&action.inputs, &action.optional_inputs, &action.outputs] {
            hasher.all(paths.iter().map(|path| path.as_str()));
        }
        hasher.all(action.stdout.iter().map(|path| path.as_str()));
        // Turning a shortcut off must not leave what it made.
        if let Some(hints) = action.compile.as_ref().filter(|hints| hints.nvcc) {
            hasher
                .add(&hints.identity)
                .add([u8::from(hints.share_ptx), u8::from(self.options.split)]);
        }
        Ok(Facts {
            command: hasher.finish(),
            tools: self.tools(action),
            inputs,
            ..Facts::default()
        })
    }

    fn tools(&mut self, action: &Action) -> Digest {
        if action.tools.is_empty() {
            let program = action
                .args
                .first()
                .and_then(|name| cubuild_os::which(name, self.options.env.get_os("PATH")));
            return Stamp::digest_all(
                program.filter(|_| !action.args[0].contains('/')).map(cubuild_os::path_text),
            );
        }
        let digest = || {
            Hasher::default()
                .add(Stamp::digest_all(action.tools.iter()))
                .all(&self.graph.include_path)
                .finish()
        };
        *self.tools.entry(Arc::as_ptr(&action.tools).cast::<u8>() as usize).or_insert_with(digest)
    }

    /// Why an action with these facts must run, if it must.
    pub(crate) fn reason(
        &mut self,
        action: &Action,
        now: &Facts,
        record: Option<&Record>,
    ) -> Option<Reason> {
        let Some(Record { facts: then, footprint }) = record else { return Some(Reason::New) };
        if then.command != now.command {
            return Some(Reason::CommandChanged);
        }
        if then.tools != now.tools {
            return Some(Reason::ToolChanged);
        }
        let inputs = action.inputs.iter().chain(&action.optional_inputs);
        if let Some((path, _)) =
            inputs.zip(then.inputs.iter().zip(&now.inputs)).find(|(_, (then, now))| then != now)
        {
            return Some(Reason::InputChanged(path.to_string()));
        }
        if let Some(cause) = &then.uncertain {
            return Some(Reason::Uncertain(cause.clone()));
        }
        let layout = &self.graph.layout;
        if let Some((path, _)) = action
            .outputs
            .iter()
            .zip(&then.outputs)
            .find(|(path, digest)| self.files.digest(&layout.absolute(path)) != Some(**digest))
        {
            return Some(Reason::OutputChanged(path.to_string()));
        }
        let short = |path: String| {
            path.strip_prefix(layout.root())
                .and_then(|rest| rest.strip_prefix('/'))
                .unwrap_or(&path)
                .to_owned()
        };
        match footprint.difference(self.files, &mut self.checked) {
            Some(Reason::InputChanged(path)) => Some(Reason::InputChanged(short(path))),
            Some(Reason::IncludeChanged(path)) => Some(Reason::IncludeChanged(short(path))),
            _ => (self.options.verify && action.compile.as_ref().is_some_and(|hints| hints.nvcc))
                .then_some(Reason::Verify),
        }
    }

    /// Drops all verdicts, after an action that may have written anywhere.
    pub(crate) fn forget(&mut self) {
        self.files.next_epoch();
        self.checked = Checked::default();
    }
}

pub(crate) fn env_digest(action: &Action) -> Digest {
    let mut hasher = Hasher::default();
    for (name, value) in action.env.iter() {
        hasher.add(name).all(value);
    }
    hasher.finish()
}

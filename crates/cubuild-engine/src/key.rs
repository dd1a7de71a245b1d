//! The digests of all that is given to an action or to a command.
//!
//! A key covers all that is given to a command. What the command then finds in the file system, its tools'
//! contents included, is in its footprint. A result is good while both are as they were.

use std::sync::Arc;

use cubuild_os::{Digest, Hasher};
use cuda_model::{Action, Dependencies, Environment, Layout, Reason};

use crate::cache_key::CacheKey;
use crate::command::{Variables, declared_inputs};
use crate::footprint::{LIBRARY_PATH, PROGRAM_PATH};
use crate::root_set::RootSet;
use crate::roots::Roots;

/// Raise this whenever a key or a footprint comes to mean something else, or a fault has been mended
/// that may have put wrong results into caches.
pub const RULES: &str = "cubuild key rules 8";

/// The digest of each part of a command, so that a difference can be named.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Key {
    command: Digest,
    environment: Digest,
    tools: Digest,
}

cubuild_os::stored!(Key { command, environment, tools });

/// Makes keys in which some roots go by name.
pub(crate) struct Keys<'a> {
    roots: &'a Roots,
    cwd: &'a str,
    env: &'a Environment,
    /// Thousands of actions share a few lists of variables and of tools, so each is hashed once.
    environments: Vec<(Variables, Digest)>,
    tool_lists: Vec<(Arc<[String]>, Digest)>,
    /// The roots whose paths stand in a key so far, as part of some text.
    pub(crate) mentioned: RootSet,
}

impl<'a> Keys<'a> {
    /// For commands that run in `cwd`, with their own variables on top of `env`.
    pub(crate) fn new(roots: &'a Roots, cwd: &'a str, env: &'a Environment) -> Self {
        let (environments, tool_lists, mentioned) = Default::default();
        Self { roots, cwd, env, environments, tool_lists, mentioned }
    }

    /// The key of a command's result in the cache.
    pub(crate) fn of(&mut self, CacheKey { command, settings, .. }: &CacheKey) -> Key {
        let (roots, mut hasher) = (self.roots, Hasher::default());
        hasher.add(RULES).add(command.kind.name).add(&*roots.hide_path(self.cwd));
        hasher.all(command.inputs.iter().map(|input| input.digest)).all(settings);
        let lines = command.texts.iter().flat_map(|(_, text)| text.split('\n'));
        let outputs = command.outputs.iter().map(|output| output.path.as_str());
        self.add_arguments(&mut hasher, command.args.iter().map(String::as_str));
        self.add_arguments(&mut hasher, lines);
        self.add_arguments(&mut hasher, command.declared.iter().map(String::as_str));
        self.add_arguments(&mut hasher, outputs.chain(command.stdout.as_deref()));
        // A driver adds the user's own search paths to these two, and footprints tell what was found there.
        for (name, value) in command.tool_env.iter() {
            if ![PROGRAM_PATH, LIBRARY_PATH].contains(&name.as_str()) {
                hasher.add(name).all(value.as_deref().map(|value| roots.hide_text(value)));
            }
        }
        self.key(hasher.finish(), &command.env, &command.tools)
    }

    /// The key in an action's record, which holds the paths of its own checkout.
    pub(crate) fn of_action(&mut self, action: &Action, layout: &Layout, settings: &[&str]) -> Key {
        let mut hasher = Hasher::default();
        hasher.add(RULES).add(action.kind.name()).add(self.cwd).all(settings).all(&action.args);
        hasher.all(action.write_files.iter().map(|(_, text)| text));
        hasher.all(declared_inputs(action, layout));
        hasher.all(action.outputs.iter().chain(&action.stdout).map(|path| layout.argument(path)));
        // Taking a declaration back must not leave what rests on it.
        hasher.all(action.variables.iter().map(|names| names.join("=")));
        let lists_headers = action.dependencies != Dependencies::None;
        hasher
            .add([action.complete_inputs, action.fresh_dir.is_some(), lists_headers].map(u8::from));
        self.key(hasher.finish(), &action.env, &action.tools)
    }

    fn key(&mut self, command: Digest, env: &Variables, tools: &Arc<[String]>) -> Key {
        Key { command, environment: self.environment(env), tools: self.tool_list(tools) }
    }

    fn add_arguments<'s>(&mut self, hasher: &mut Hasher, arguments: impl Iterator<Item = &'s str>) {
        for argument in arguments {
            let hidden = self.roots.hide_argument(argument);
            self.mentioned |= self.roots.mentioned_in(hidden.as_bytes());
            hasher.add(&*hidden);
        }
        hasher.all([""; 0]);
    }

    fn environment(&mut self, variables: &Variables) -> Digest {
        if let Some(digest) = remembered(&self.environments, variables) {
            return digest;
        }
        let mut hasher = Hasher::default();
        for (name, value) in variables.iter() {
            self.mentioned |=
                self.roots.mentioned_in(value.as_deref().unwrap_or_default().as_bytes());
            hasher.add(name).all(value);
        }
        let digest = hasher.all(cubuild_observe::users_preload(self.env)).finish();
        remember(&mut self.environments, variables, digest)
    }

    fn tool_list(&mut self, tools: &Arc<[String]>) -> Digest {
        if let Some(digest) = remembered(&self.tool_lists, tools) {
            return digest;
        }
        // The list is sorted by path, and so its order depends on where the roots lie.
        let mut hidden: Vec<_> = tools.iter().map(|tool| self.roots.hide_path(tool)).collect();
        hidden.sort_unstable();
        let digest = Digest::of_parts(hidden.iter().map(|tool| tool.as_bytes()));
        remember(&mut self.tool_lists, tools, digest)
    }
}

fn remembered<T: ?Sized>(known: &[(Arc<T>, Digest)], list: &Arc<T>) -> Option<Digest> {
    known.iter().find(|(other, _)| Arc::ptr_eq(other, list)).map(|(_, digest)| *digest)
}

fn remember<T: ?Sized>(known: &mut Vec<(Arc<T>, Digest)>, list: &Arc<T>, digest: Digest) -> Digest {
    const MOST_REMEMBERED: usize = 8;
    known.truncate(MOST_REMEMBERED - 1);
    known.insert(0, (list.clone(), digest));
    digest
}

impl Key {
    /// The whole key, under which results are cached.
    pub(crate) fn digest(&self) -> Digest {
        Digest::of_parts([self.command, self.environment, self.tools])
    }

    /// Why a command with this key must run, if the last run had the key `earlier`.
    pub(crate) fn difference(&self, earlier: &Self) -> Option<Reason> {
        if (self.command, self.environment) != (earlier.command, earlier.environment) {
            return Some(Reason::CommandChanged);
        }
        (self.tools != earlier.tools).then_some(Reason::ToolChanged)
    }
}

#[cfg(test)]
mod tests {
    use cuda_model::{
        Action, ActionGraph, ActionKind, Environment, FilePath, Layout, Platform, Reason,
    };

    use super::{Key, Keys};
    use crate::root_set::{Root, RootSet};
    use crate::roots::Roots;
    use crate::{CacheKey, Command};

    type Change = fn(&mut Action);

    const HERE: [&str; 3] = ["/here", "/here/build/release", "/opt/cuda"];
    const THERE: [&str; 3] = ["/else where", "/out", "/home/cuda"];

    /// The key of a compile with `flag`, in which `ROOT` stands for the project's root.
    fn key(place: [&str; 3], flag: &str, change: Change) -> (Key, RootSet) {
        let ([in_cache, _], mentioned) = keys(place, flag, change);
        (in_cache, mentioned)
    }

    /// Its keys in the cache and in its record.
    fn keys([root, build, toolkit]: [&str; 3], flag: &str, change: Change) -> ([Key; 2], RootSet) {
        let layout = Layout::new(root, build);
        let mut graph = ActionGraph::new(layout.clone(), Platform::new("x86_64-unknown-linux-gnu"));
        graph.toolkit_root = Some(toolkit.to_owned());
        let output = FilePath::build("obj/a.o");
        let args = [
            format!("{toolkit}/bin/nvcc"),
            flag.replace("ROOT", root),
            format!("{root}/a.cu"),
            layout.argument(&output),
        ];
        let mut action = Action::new(ActionKind::Compile, String::new(), args.to_vec(), output);
        action.inputs.push("a.cu".into());
        action.tools = [args[0].clone(), "/usr/bin/g++".to_owned()].into();
        change(&mut action);
        let (roots, env) = (Roots::of(&graph, None), Environment::default());
        let mut keys = Keys::new(&roots, root, &env);
        let in_cache = keys.of(&CacheKey::new(Command::planned(&action, &layout)));
        ([in_cache, keys.of_action(&action, &layout, &[])], keys.mentioned)
    }

    #[test]
    fn paths_below_known_roots_give_one_key_everywhere() {
        for flag in [
            "-IROOT/include",
            "-isystemROOT",
            "-fmacro-prefix-map=ROOT/=",
            "-fdebug-prefix-map=ROOT=.",
            "ROOT/more.o",
        ] {
            assert_eq!(key(HERE, flag, |_| {}), key(THERE, flag, |_| {}), "{flag}");
            assert!(key(HERE, flag, |_| {}).1.is_empty());
        }
    }

    #[test]
    fn a_path_that_may_be_text_stays_and_ties_the_result() {
        for flag in
            ["-DDATA=ROOT/d", "-Wp,-DDATA=\"ROOT/d\"", "-Xcompiler=-DD=ROOT", "--unknown=ROOT"]
        {
            assert_ne!(key(HERE, flag, |_| {}).0, key(THERE, flag, |_| {}).0, "{flag}");
            assert_eq!(key(HERE, flag, |_| {}).1, RootSet::of(&[Root::Checkout]));
        }
    }

    #[test]
    fn every_part_counts_and_is_named() {
        let changes: [(Change, Reason); 7] = [
            (|action| action.args.push(String::new()), Reason::CommandChanged),
            (|action| action.args[1..3].rotate_left(1), Reason::CommandChanged),
            (|action| action.optional_inputs.push("b".into()), Reason::CommandChanged),
            (|action| action.outputs.push(FilePath::build("b")), Reason::CommandChanged),
            (
                |action| action.write_files.push((FilePath::build("b"), "-O".into())),
                Reason::CommandChanged,
            ),
            (|action| action.env = [("CPATH".to_owned(), None)].into(), Reason::CommandChanged),
            (|action| action.tools = ["/usr/bin/clang++".to_owned()].into(), Reason::ToolChanged),
        ];
        let (plain, _) = keys(HERE, "-O2", |_| {});
        for (change, reason) in changes {
            for (changed, plain) in keys(HERE, "-O2", change).0.iter().zip(&plain) {
                assert_eq!(plain.difference(plain), None);
                assert_eq!(changed.difference(plain).as_ref(), Some(&reason));
                assert_ne!(changed.digest(), plain.digest());
            }
        }
    }
}

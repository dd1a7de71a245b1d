//! The engine's context, with what every part of one compile's expansion needs besides.

use std::cell::{Cell, OnceCell};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use cubuild_engine::{
    CacheKey, Command, Context, Footprint, Hints, Move, OutputFormat, Placement, RunResult,
    Summary, Workplace, planned_command,
};
use cubuild_os::Digest;
use cuda_model::{BuildError, CompileHints};
use nvcc_phases::{Decline, Depfile};

use crate::format::Format;
use crate::layers::huge_pages;
use crate::layers::warm_front_ends::choice::Member;
use crate::options::{FastPath, PathPolicy};
use crate::role::Role;
use crate::shortcut::Shortcut;

/// The context of a compile. It has all methods of the engine's [`Context`] too.
pub(crate) struct CompileContext<'a> {
    engine: Rc<Context<'a>>,
    pub(crate) options: &'a FastPath,
    pub(crate) hints: &'a CompileHints,
    /// Its part in the choice of fork servers, if it may use any.
    pub(crate) member: Option<Member>,
    /// What `-march=native` means here, if the compile has it. Every key gets it.
    pub(crate) processor: OnceCell<Digest>,
    /// The file that holds the preprocessed text of a host compile, if there is one, and what that rests on.
    pub(crate) host_text: Cell<Option<(String, Arc<Footprint>)>>,
}

impl<'a> Deref for CompileContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.engine
    }
}

impl<'a> CompileContext<'a> {
    pub(crate) fn new(
        engine: Rc<Context<'a>>,
        options: &'a FastPath,
        hints: &'a CompileHints,
    ) -> Self {
        let request = &engine.request;
        let has_company = request.graph.actions.len() > 1 || request.settings.peers.is_some();
        let mut context = Self {
            engine: engine.clone(),
            options,
            hints,
            member: None,
            processor: OnceCell::new(),
            host_text: Cell::default(),
        };
        if context.may_start_warm() && (has_company || options.keep_warm) {
            context.member =
                Some(Member::join(request.board.clone(), request.memory, options.keep_warm));
        }
        context
    }

    /// The context of a kernel of this compile's lazy object. More kernels are likely to follow it, so it
    /// starts a warm front end although no other compile has shown the same head.
    pub(crate) fn for_kernels(&self) -> Self {
        let request = &self.request;
        let join = || Member::join(request.board.clone(), request.memory, true);
        let (engine, member) = (self.engine.clone(), self.may_start_warm().then(join));
        let (processor, host_text) = Default::default();
        Self { engine, member, processor, host_text, ..*self }
    }

    /// Whether its front ends may be warm ones, which takes watching them.
    fn may_start_warm(&self) -> bool {
        self.hints.nvcc
            && !self.options.no_split
            && self.request.settings.observe
            && self.options.allows(Shortcut::WarmFrontEnds)
    }

    /// Whether the compile's identity and flags are another build system's.
    pub(crate) fn has_given_paths(&self) -> bool {
        self.options.paths == PathPolicy::AsGiven
    }

    /// Whether messages must be the very ones that the compiler would print by itself.
    pub(crate) fn is_verbatim(&self) -> bool {
        self.request.settings.is_verbatim()
    }

    /// The path of the compile's output, as its command names it.
    pub(crate) fn output_path(&self) -> String {
        self.layout.argument(&self.action.outputs[0])
    }

    /// A command that has the action's variables and tools, and no files yet.
    pub(crate) fn command(&self, role: Role, args: Vec<String>) -> Command {
        let tuning = huge_pages::tuning(role, self.options);
        let hints = Hints { arch: None, percent_remaining: role.percent_remaining(), tuning };
        Command { hints, ..Command::new(role.kind(), args, self.action) }
    }

    /// The compile's own command, and the moves that put its output into its place.
    pub(crate) fn planned(&self, format: Format, placement: Placement) -> (Command, Vec<Move>) {
        let (mut command, moves) = planned_command(self, placement);
        command.outputs[0] = format.output(&command.outputs[0].path).summarized();
        if self.hints.nvcc {
            command.kind.name = Role::Nvcc.name();
            command.kind.tidy_messages =
                (!self.is_verbatim()).then_some(nvcc_phases::without_repeats);
        }
        (command, moves)
    }

    /// The key of a command, with all that may change the result of any command of this compile.
    pub(crate) fn key(&self, command: Command) -> CacheKey {
        let switched_off = self.options.switched_off().map(str::to_owned);
        let settings = switched_off.chain(self.processor.get().map(Digest::to_string)).collect();
        CacheKey { settings, ..CacheKey::new(command) }
    }

    /// Replaces an object by what `change` makes of its bytes, and returns its new summary.
    pub(crate) async fn rewrite_object(
        &self,
        name: &str,
        object: &str,
        change: impl FnOnce(Vec<u8>, &Workplace<'_>) -> Result<Result<Vec<u8>, Decline>, BuildError>
        + Send
        + 'static,
    ) -> Result<Summary, Decline> {
        let object = object.to_owned();
        self.compute(name, move |place| {
            let changed = change(place.read(&object)?, place)?;
            changed.iter().try_for_each(|bytes| place.write(&object, bytes))?;
            Ok(changed.map(|bytes| Format::Object.summarize(&bytes, &place.roots).0))
        })
        .await
    }

    /// The dependency file that is to be written as the compiler would.
    pub(crate) fn depfile(&self) -> Option<&'a Depfile> {
        self.options.depfiles.get(self.request.index)?.as_ref()
    }

    /// Writes that file. A compile that has failed may not have come as far as its list of headers.
    pub(crate) async fn write_depfile(&self, result: &RunResult) {
        let is_due = result.succeeded() || result.headers.is_some();
        let Some(depfile) = self.depfile().filter(|_| is_due) else { return };
        let text = result.headers.as_ref().map(|headers| {
            depfile.text(headers.iter().map(|header| (header.path.as_str(), header.is_system)))
        });
        let path = depfile.path().to_owned();
        let unknown = || BuildError::Request("its headers could not be listed".to_owned());
        let write =
            move |place: &Workplace<'_>| place.write(&path, text.ok_or_else(unknown)?.as_bytes());
        self.compute("write the dependency file", write).await
    }
}

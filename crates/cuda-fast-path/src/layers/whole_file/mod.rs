//! A cache hit for a whole compile, which starts no process at all.
//!
//! It is safe because the key holds the whole command, and the footprint every file that any of the
//! compile's processes read, ran or looked for in vain. What else a compiler can learn is the clock,
//! which is observed too, the processors, and the paths of its files, which tie a result to its roots.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::time::Duration;

use cubuild_engine::{CacheKey, Memo, Move, Placement, Reach, RunResult, Storage, aside_path};
use cuda_model::Event;
use nvcc_phases::{Invocation, PrefixMaps};

use crate::context::CompileContext;
use crate::format::Format;
use crate::layers::lazy::package;
use crate::layers::native_processor;
use crate::layers::portable::ties::{self, Exposure};
use crate::layers::portable::{SharedId, Transfer, twins};
use crate::placement::flag_that_needs_place;

/// A compile's place in the cache.
pub(crate) struct WholeFile<'a> {
    context: &'a CompileContext<'a>,
    /// The key that holds the object's identity.
    own: CacheKey,
    /// Where paths are given, the one that does not.
    anywhere: Option<CacheKey>,
    transfer: Transfer,
    maps: PrefixMaps,
    /// Whether the cache has a result that would have served, but for its ties.
    missed_for_paths: Cell<bool>,
}

/// What is stored with a result about its making.
struct Origin {
    module_id: String,
    /// How long its processes ran.
    millis: u64,
}

cubuild_os::stored!(Origin { module_id, millis });

impl<'a> WholeFile<'a> {
    /// There is none if a flag rules the cache out, for the compile's phases too.
    pub(crate) fn new(
        context: &'a CompileContext<'a>,
        invocation: Option<&Invocation>,
        host_flags: &[String],
        format: Format,
    ) -> Option<Self> {
        let (action, hints) = (context.action, context.hints);
        let is_planned = |file: &str| {
            action.write_files.iter().any(|(path, _)| context.layout.argument(path) == file)
        };
        let is_resolved =
            |flag: &str| context.processor.get().is_some() && native_processor::ends_in_flag(flag);
        // The first two give results that depend on this machine. A response file may hold any flag.
        let forbids = |flag: &&String| {
            ((flag.ends_with("=native") || *flag == "native") && !is_resolved(flag))
                || flag.starts_with("-ftime-")
                || flag.strip_prefix('@').is_some_and(|file| !is_planned(file))
        };
        let args =
            invocation.map_or_else(|| action.args.clone(), |invocation| invocation.args(&[]));
        let all_flags = args.iter().chain(host_flags);
        if let Some(flag) = all_flags.clone().find(forbids).or(flag_that_needs_place(host_flags)) {
            context.explain(format!("not cached, because of `{flag}`"));
            return None;
        }
        let (mut command, _) = context.planned(format, Placement::Aside);
        command.outputs =
            vec![format.output(aside_path(context, &context.output_path())).summarized()];
        // The others are guessed from the flags, and are in the footprint whether they exist or not.
        command.declared.truncate(action.inputs.len());
        if let Some(invocation) = invocation {
            (command.args, command.texts) = (invocation.words_for_key(), Vec::new());
        }
        let key = context.key(command).with(context.request.source.unwrap_or_default());
        let key = CacheKey {
            reach: Reach::SharedWhole,
            ..key.with(invocation.is_some() && hints.share_ptx)
        };
        // A lazy object holds source text, and names the program that compiles it.
        let key = match context.options.lazy.as_ref().filter(|_| invocation.is_some()) {
            Some(program) => {
                CacheKey { reach: Reach::Local, ..key.with(package::MARK).with(program) }
            }
            None => key,
        };
        let own = key.clone().with(invocation.map_or("", |_| &hints.identity));
        let transfer = Transfer::of(invocation, host_flags);
        let may_move = context.has_given_paths() && transfer != Transfer::Impossible;
        let anywhere = may_move.then(|| key.with("anywhere").with(context.options.hide_paths));
        let (maps, missed_for_paths) = (PrefixMaps::of(host_flags), Cell::default());
        Some(Self { context, own, anywhere, transfer, maps, missed_for_paths })
    }

    /// What puts a restored or a newly built output into its place.
    pub(crate) fn moves(&self) -> Vec<Move> {
        vec![Move { from: self.output().to_owned(), to: self.context.output_path() }]
    }

    /// The memo of the module id that this compile has had in another place, if it needs one.
    pub(crate) fn shared_id(&self) -> Option<Memo<SharedId>> {
        let key = self.anywhere.clone().filter(|_| self.transfer == Transfer::Relocatable)?;
        Some(Memo::new("module id", CacheKey { reach: Reach::SharedPart, ..key }))
    }

    /// The result of a hit. Its duration is that of the compile which it spares.
    pub(crate) async fn restore(&self) -> Option<RunResult> {
        let tries_own = self.anywhere.is_none() || self.transfer == Transfer::Relocatable;
        let mut first_cause = None;
        for key in self.anywhere.iter().chain(tries_own.then_some(&self.own)) {
            match self.restore_from(key).await {
                Ok(result) => return Some(result),
                Err(cause) => first_cause = first_cause.or(Some(cause)),
            }
        }
        self.context.explain(format!("no whole-file hit: {}", first_cause?));
        None
    }

    async fn restore_from(&self, key: &CacheKey) -> Result<RunResult, String> {
        let result = self.context.restore(key).await.map_err(|miss| {
            self.missed_for_paths.set(self.missed_for_paths.get() || miss.is_for_paths);
            miss.cause
        })?;
        let origin: Origin = borsh::from_slice(&result.note).map_err(|why| why.to_string())?;
        self.transfer.take_over(self.context, self.output(), &result, &origin.module_id).await?;
        Ok(RunResult { duration: Duration::from_millis(origin.millis), ..result })
    }

    /// Stores the result of a compile with this module id.
    pub(crate) async fn store(&self, result: &RunResult, exposure: Exposure, module_id: &str) {
        let (context, mut result) = (self.context, result.clone());
        if let Some(cause) = result.footprint.why_not_cached() {
            return context.explain(format!("not cached: {cause}"));
        }
        if self.missed_for_paths.get() && exposure.can_be_hidden() {
            context.tell(Event::MissedForPaths { action: context.request.index });
        }
        let ties = ties::find(context, &mut result, exposure, &self.maps).await;
        twins::forget_times(context, &mut result).await;
        let key = match &self.anywhere {
            Some(anywhere) if self.transfer.is_possible(context, self.output()).await => anywhere,
            _ => &self.own,
        };
        let millis = result.duration.as_millis() as u64;
        let note =
            borsh::to_vec(&Origin { module_id: module_id.to_owned(), millis }).unwrap_or_default();
        let result = RunResult { note, ..result };
        context.store(Storage { ties, ..Storage::new(key.clone(), result) }).await;
    }

    fn output(&self) -> &str {
        &self.own.command.outputs[0].path
    }
}

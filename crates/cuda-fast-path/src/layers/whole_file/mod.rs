//! A cache hit for a whole compile, which starts no process at all.
//!
//! It is safe because the key holds the whole command, and the footprint every file that any of the
//! compile's processes read, ran or looked for in vain. What else a compiler can learn is the clock,
//! which is observed too, the processors, and the paths of its files, which tie a result to its roots.

#[cfg(test)]
mod tests;

use std::time::Duration;

use cubuild_engine::{
    CacheKey, Move, Placement, Reach, Root, RootSet, RunResult, Storage, aside_path, is_within,
};
use nvcc_phases::{Invocation, PathUse};

use crate::context::CompileContext;
use crate::format::Format;
use crate::layers::native_processor;
use crate::layers::portable::{self, Exposure, Transfer};
use crate::placement::flag_that_needs_place;

/// A compile's place in the cache.
pub(crate) struct WholeFile<'a> {
    context: &'a CompileContext<'a>,
    /// The key that holds the object's identity.
    own: CacheKey,
    /// Where paths are given, the one that does not.
    anywhere: Option<CacheKey>,
    transfer: Transfer,
    /// Whether `__FILE__` is relative to the project's root.
    maps_root: bool,
    /// The roots of whose paths a prefix map replaces only the start.
    partly_mapped: RootSet,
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
        let own = key.clone().with(invocation.map_or("", |_| &hints.identity));
        let transfer = Transfer::of(invocation, host_flags);
        let maps_root =
            host_flags.contains(&format!("-fmacro-prefix-map={}/=", context.layout.root()));
        let may_move = context.has_given_paths() && transfer != Transfer::Impossible;
        let anywhere = may_move.then(|| key.with("anywhere"));
        let partly_mapped = partly_mapped_roots(context, host_flags);
        Some(Self { context, own, anywhere, transfer, maps_root, partly_mapped })
    }

    /// What puts a restored or a newly built output into its place.
    pub(crate) fn moves(&self) -> Vec<Move> {
        vec![Move { from: self.output().to_owned(), to: self.context.output_path() }]
    }

    /// The result of a hit. Its duration is that of the compile which it spares.
    pub(crate) async fn restore(&self) -> Option<RunResult> {
        let mut restored = Err(String::new());
        if let Some(anywhere) = &self.anywhere {
            restored = self.restore_from(anywhere).await;
        }
        if restored.is_err() && (self.anywhere.is_none() || self.transfer == Transfer::Relocatable)
        {
            restored = self.restore_from(&self.own).await;
        }
        restored.map_err(|cause| self.context.explain(format!("no whole-file hit: {cause}"))).ok()
    }

    async fn restore_from(&self, key: &CacheKey) -> Result<RunResult, String> {
        let result = self.context.restore(key).await?;
        let origin: Origin = borsh::from_slice(&result.note).map_err(|why| why.to_string())?;
        self.transfer.take_over(self.context, self.output(), &result, &origin.module_id).await?;
        Ok(RunResult { duration: Duration::from_millis(origin.millis), ..result })
    }

    /// Stores the result of a compile with this module id.
    pub(crate) async fn store(&self, result: &RunResult, exposure: Exposure, module_id: &str) {
        let context = self.context;
        if let Some(cause) = result.footprint.why_not_cached() {
            return context.explain(format!("not cached: {cause}"));
        }
        let mut ties = result.summary(0).roots | self.partly_mapped;
        let mut footprint = result.footprint.clone();
        ties |= match context.has_given_paths() {
            true => portable::ties(context, &mut footprint, exposure, ties).await,
            false => self.ties_of_planned(result, exposure),
        };
        if exposure.paths != PathUse::None || exposure.sees_paths {
            ties |= RootSet::of(&[Root::Toolkit, Root::HostCompiler]);
        }
        let key = match &self.anywhere {
            Some(anywhere) if self.transfer.is_possible(context, self.output()).await => anywhere,
            _ => &self.own,
        };
        let millis = result.duration.as_millis() as u64;
        let note =
            borsh::to_vec(&Origin { module_id: module_id.to_owned(), millis }).unwrap_or_default();
        let result = RunResult { note, footprint, ..result.clone() };
        context.store(Storage { ties, ..Storage::new(key.clone(), result) }).await;
    }

    /// The project's roots that a planned compile's result is tied to.
    fn ties_of_planned(&self, result: &RunResult, exposure: Exposure) -> RootSet {
        let paths = if exposure.sees_paths { PathUse::Any } else { exposure.paths };
        let harmless =
            if self.context.hints.relative_debug_paths { PathUse::Debug } else { PathUse::None };
        // No flag makes cicc's path in an `assert` relative.
        let own = RootSet::of(&[Root::Checkout, Root::Build]);
        let mut ties = exposure.in_code.unwrap_or_default() & own;
        // Code may compute with `__FILE__`, and leave no path in the object to be found.
        if paths > harmless || !self.maps_root {
            ties |= RootSet::of(&[Root::Checkout]);
        }
        let is_generated = |path: &str| is_within(path, self.context.layout.build_dir());
        if paths != PathUse::None
            && result.footprint.files_read().any(|(path, _)| is_generated(&path))
        {
            ties |= RootSet::of(&[Root::Build]);
        }
        ties
    }

    fn output(&self) -> &str {
        &self.own.command.outputs[0].path
    }
}

/// The rest of such a root's path may be in the result, where no search for the whole path finds it.
fn partly_mapped_roots(context: &CompileContext<'_>, host_flags: &[String]) -> RootSet {
    let maps =
        host_flags.iter().filter_map(|flag| flag.split_once("prefix-map=")?.1.split('=').next());
    let starts: Vec<&str> = maps.collect();
    portable::users_roots(context, |dir| {
        starts.iter().any(|start| dir.starts_with(start) && dir != *start)
    })
}

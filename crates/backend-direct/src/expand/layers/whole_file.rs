//! A cache hit for a whole compile, which starts no process at all.
//!
//! It is safe because the key holds the whole command, and the footprint every file that any of the
//! compile's processes read, ran or looked for in vain. What else a compiler can learn is the clock,
//! which is observed too, the processors, and the paths of its files, which tie a result to its roots.

use std::sync::Arc;
use std::time::Duration;

use cuda_model::CompileHints;
use nvcc_phases::{Invocation, PathUse};

use super::native_processor;
use super::portable::{self, Exposure, Transfer};
use crate::expand::context::Context;
use crate::expand::placement::{Placement, aside_path, flag_that_needs_place, planned_step};
use crate::roots::{Root, RootSet, is_within};
use crate::step::{Format, Outcome, Output, Step};
use crate::task::{Move, Storage};

/// A compile's place in the cache.
pub(in crate::expand) struct WholeFile<'c, 'a> {
    context: &'c Context<'a>,
    hints: &'a CompileHints,
    /// The step whose key holds the object's identity.
    own: Arc<Step<'a>>,
    /// For a launched command, the one whose key does not.
    anywhere: Option<Arc<Step<'a>>>,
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

impl<'c, 'a> WholeFile<'c, 'a> {
    /// There is none if a flag rules the cache out, for the compile's phases too.
    pub(in crate::expand) fn new(
        context: &'c Context<'a>,
        invocation: Option<&Invocation>,
        host_flags: &[String],
        format: Format,
    ) -> Option<Self> {
        let (action, hints) = (context.action, context.action.compile.as_ref()?);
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
        let args = invocation.map_or_else(|| action.args.clone(), |own| own.args(&[]));
        let all_flags = args.iter().chain(host_flags);
        if let Some(flag) = all_flags.clone().find(forbids).or(flag_that_needs_place(host_flags)) {
            context.explain(format!("not cached, because of `{flag}`"));
            return None;
        }
        let (mut step, _) = planned_step(context, format, Placement::Aside);
        let output = context.layout.argument(&action.outputs[0]);
        step.outputs = vec![Output::new(aside_path(context, &output), format).summarized()];
        step.intermediates.extend(context.request.source);
        // They are guessed from the flags, and are in the footprint whether they exist or not.
        step.declared.truncate(action.inputs.len());
        step.settings.extend(context.request.switches.without.settings());
        if let Some(invocation) = invocation {
            (step.args, step.texts) = (invocation.words_for_key().into(), Vec::new());
            step.settings.push(hints.share_ptx.to_string().into());
        }
        let mut own = step.clone();
        own.settings.extend(invocation.map(|_| hints.identity.as_str().into()));
        step.settings.push("launched".into());
        let transfer = Transfer::of(invocation, host_flags);
        let maps_root =
            host_flags.contains(&format!("-fmacro-prefix-map={}/=", context.layout.root()));
        let may_move = context.request.launching.is_some() && transfer != Transfer::Impossible;
        let (own, anywhere) = (Arc::new(own), may_move.then(|| Arc::new(step)));
        let partly_mapped = partly_mapped_roots(context, host_flags);
        Some(Self { context, hints, own, anywhere, transfer, maps_root, partly_mapped })
    }

    /// What puts a restored or a newly built output into its place.
    pub(in crate::expand) fn moves(&self) -> Vec<Move> {
        let to = self.context.layout.argument(&self.context.action.outputs[0]);
        vec![Move { from: self.output().to_owned(), to }]
    }

    /// The outcome of a hit. Its duration is that of the compile which it spares.
    pub(in crate::expand) async fn restore(&self) -> Option<Outcome> {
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

    async fn restore_from(&self, step: &Arc<Step<'a>>) -> Result<Outcome, String> {
        let outcome = self.context.restore(step).await?;
        let origin: Origin = borsh::from_slice(&outcome.note).map_err(|why| why.to_string())?;
        self.transfer.take_over(self.context, self.output(), &outcome, &origin.module_id).await?;
        Ok(Outcome { duration: Duration::from_millis(origin.millis), ..outcome })
    }

    /// Stores the result of a compile with this module id.
    pub(in crate::expand) async fn store(
        &self,
        outcome: &Outcome,
        exposure: Exposure,
        module_id: &str,
    ) {
        let context = self.context;
        if let Some(cause) = outcome.footprint.why_not_cached() {
            return context.explain(format!("not cached: {cause}"));
        }
        let mut ties = outcome.summary(0).roots | self.partly_mapped;
        let mut footprint = outcome.footprint.clone();
        ties |= match context.request.launching {
            Some(_) => portable::ties(context, &mut footprint, exposure, ties).await,
            None => self.ties_of_planned(outcome, exposure),
        };
        if exposure.paths != PathUse::None || exposure.sees_paths {
            ties |= RootSet::of(&[Root::Toolkit, Root::HostCompiler]);
        }
        let step = match &self.anywhere {
            Some(anywhere) if self.transfer.is_possible(context, self.output()).await => anywhere,
            _ => &self.own,
        };
        let millis = outcome.duration.as_millis() as u64;
        let note =
            borsh::to_vec(&Origin { module_id: module_id.to_owned(), millis }).unwrap_or_default();
        let outcome = Outcome { note, footprint, ..outcome.clone() };
        context.store(Storage { step: step.clone(), outcome, ties, replaces: false }).await;
    }

    /// The project's roots that a planned compile's result is tied to.
    fn ties_of_planned(&self, outcome: &Outcome, exposure: Exposure) -> RootSet {
        let paths = if exposure.sees_paths { PathUse::Any } else { exposure.paths };
        let harmless = if self.hints.relative_debug_paths { PathUse::Debug } else { PathUse::None };
        // No flag makes cicc's path in an `assert` relative.
        let own = RootSet::of(&[Root::Checkout, Root::Build]);
        let mut ties = exposure.in_code.unwrap_or_default() & own;
        // Code may compute with `__FILE__`, and leave no path in the object to be found.
        if paths > harmless || !self.maps_root {
            ties |= RootSet::of(&[Root::Checkout]);
        }
        let is_generated = |path: &str| is_within(path, self.context.layout.build_dir());
        if paths != PathUse::None
            && outcome.footprint.files_read().any(|(path, _)| is_generated(&path))
        {
            ties |= RootSet::of(&[Root::Build]);
        }
        ties
    }

    fn output(&self) -> &str {
        &self.own.outputs[0].path
    }
}

/// The rest of such a root's path may be in the result, where no search for the whole path finds it.
fn partly_mapped_roots(context: &Context<'_>, host_flags: &[String]) -> RootSet {
    let maps =
        host_flags.iter().filter_map(|flag| flag.split_once("prefix-map=")?.1.split('=').next());
    let starts: Vec<&str> = maps.collect();
    portable::users_roots(context, |dir| {
        starts.iter().any(|start| dir.starts_with(start) && dir != *start)
    })
}

//! A cache hit for a whole compile, which starts no process at all.
//!
//! It is safe because the key holds the whole command, and the footprint every file that any of the
//! compile's processes read, ran or looked for in vain. What else a compiler can learn is the clock,
//! which is observed too, the processors, and the paths of its files, which tie a result to its roots.

use std::sync::Arc;
use std::time::Duration;

use cuda_model::CompileHints;
use nvcc_phases::{Device, Invocation, PathUse};

use super::portable::{self, Exposure, Transfer};
use crate::expand::context::Context;
use crate::expand::phases::{list, list_phases};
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
    anywhere: Arc<Step<'a>>,
    transfer: Transfer,
    /// Whether `__FILE__` is relative to the project's root.
    maps_root: bool,
}

/// What is stored with a result about its making.
struct Origin {
    /// The module id that follows from the object's identity.
    module_id: String,
    /// How long its processes ran.
    millis: u64,
}

cubuild_os::stored!(Origin { module_id, millis });

impl<'c, 'a> WholeFile<'c, 'a> {
    /// There is none if a flag rules the cache out, for the compile's phases too.
    pub(in crate::expand) async fn new(
        context: &'c Context<'a>,
        invocation: Option<&Invocation>,
        host_flags: &[String],
        format: Format,
    ) -> Option<Self> {
        let (action, hints) = (context.action, context.action.compile.as_ref()?);
        let is_planned = |file: &str| {
            action.write_files.iter().any(|(path, _)| context.layout.argument(path) == file)
        };
        let is_native = invocation.is_some_and(Invocation::is_native);
        let names_gpus =
            |flag: &str| is_native && ["-arch=native", "--gpu-architecture=native"].contains(&flag);
        // The first two give results that depend on this machine. A response file may hold any flag.
        let forbids = |flag: &&String| {
            (flag.ends_with("=native") && !names_gpus(flag))
                || flag.starts_with("-ftime-")
                || flag.strip_prefix('@').is_some_and(|file| !is_planned(file))
        };
        let all_flags = action.args.iter().chain(host_flags);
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
            if is_native {
                step.settings.push(native_architectures(context, hints, invocation).await?.into());
            }
        }
        let mut own = step.clone();
        own.settings.extend(invocation.map(|_| hints.identity.as_str().into()));
        step.settings.push("launched".into());
        let transfer = match context.request.launching {
            Some(_) => Transfer::of(invocation, host_flags),
            None => Transfer::Impossible,
        };
        let maps_root =
            host_flags.contains(&format!("-fmacro-prefix-map={}/=", context.layout.root()));
        let (own, anywhere) = (Arc::new(own), Arc::new(step));
        Some(Self { context, hints, own, anywhere, transfer, maps_root })
    }

    /// Whether the module id is to derive from the contents, so that the result can serve elsewhere.
    pub(in crate::expand) fn wants_id_by_contents(&self) -> bool {
        let launching = self.context.request.launching;
        self.transfer == Transfer::ByContents
            && launching.is_some_and(|own| own.is_first_build[self.context.request.index])
    }

    /// What puts a restored or a newly built output into its place.
    pub(in crate::expand) fn moves(&self) -> Vec<Move> {
        let to = self.context.layout.argument(&self.context.action.outputs[0]);
        vec![Move { from: self.output().to_owned(), to }]
    }

    /// The outcome of a hit. Its duration is that of the compile which it spares.
    pub(in crate::expand) async fn restore(&self) -> Option<Outcome> {
        let mut restored = Err(String::new());
        if self.transfer != Transfer::Impossible {
            restored = self.restore_from(&self.anywhere).await;
        }
        if restored.is_err() && matches!(self.transfer, Transfer::ByContents | Transfer::Impossible)
        {
            restored = self.restore_from(&self.own).await;
        }
        restored.map_err(|cause| self.context.explain(format!("no whole-file hit: {cause}"))).ok()
    }

    async fn restore_from(&self, step: &Arc<Step<'a>>) -> Result<Outcome, String> {
        let outcome = self.context.restore(step).await?;
        let origin: Origin = borsh::from_slice(&outcome.note).map_err(|why| why.to_string())?;
        if self.transfer == Transfer::Renamed && origin.module_id != self.module_id() {
            let ids = [origin.module_id, self.module_id()];
            self.context.rename_module(self.output(), ids).await.map_err(|why| why.to_string())?;
        }
        Ok(Outcome { duration: Duration::from_millis(origin.millis), ..outcome })
    }

    /// Stores the result. `id_by_contents` is its module id, if that is not its identity's.
    pub(in crate::expand) async fn store(
        &self,
        outcome: &Outcome,
        exposure: Exposure,
        id_by_contents: Option<&str>,
    ) {
        let context = self.context;
        if let Some(cause) = outcome.footprint.why_not_cached() {
            return context.explain(format!("not cached: {cause}"));
        }
        let mut ties = outcome.summary(0).roots;
        let mut footprint = outcome.footprint.clone();
        ties |= match context.request.launching {
            Some(launching) => {
                portable::ties(context, launching, &mut footprint, exposure, ties).await
            }
            None => self.ties_of_planned(outcome, exposure.paths),
        };
        if exposure.paths != PathUse::None {
            ties |= RootSet::of(&[Root::Toolkit, Root::HostCompiler]);
        }
        let serves_anywhere = match (self.transfer, id_by_contents) {
            (Transfer::AsItIs | Transfer::Renamed, _) => true,
            (Transfer::ByContents, Some(id)) => context.is_exclusive(self.output(), id).await,
            _ => false,
        };
        let step = if serves_anywhere { &self.anywhere } else { &self.own }.clone();
        let millis = outcome.duration.as_millis() as u64;
        let note =
            borsh::to_vec(&Origin { module_id: self.module_id(), millis }).unwrap_or_default();
        let outcome = Outcome { note, footprint, ..outcome.clone() };
        context.store(Storage { step, outcome, ties, replaces: false }).await;
    }

    /// The project's roots that a planned compile's result is tied to, given how far `paths` reach.
    fn ties_of_planned(&self, outcome: &Outcome, paths: PathUse) -> RootSet {
        let harmless = if self.hints.relative_debug_paths { PathUse::Debug } else { PathUse::None };
        let mut ties = RootSet::default();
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

    fn module_id(&self) -> String {
        nvcc_phases::module_id(&self.hints.identity, self.hints.source.as_str())
    }
}

/// What `-arch=native` means on this machine, as nvcc's dry run tells. Without an answer nothing is cached.
async fn native_architectures(
    context: &Context<'_>,
    hints: &CompileHints,
    invocation: &Invocation,
) -> Option<String> {
    let (phases, _) = list_phases(context, hints, invocation).await.ok()?;
    let of_device = |device: &Device| {
        let real = device.ptxas.iter().filter_map(|phase| phase.arch);
        list([device.arch].into_iter().chain(real)) + ";"
    };
    Some(phases.devices.iter().map(of_device).chain([phases.warnings.clone()]).collect())
}

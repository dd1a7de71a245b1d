//! A cache hit for a whole compile, which starts no process at all.
//!
//! It is safe because the key holds the whole command, and the footprint every file that any of the
//! compile's processes read, ran or looked for in vain. What else a compiler can learn is the clock,
//! which is observed too, the processor, and the paths of its files, which tie a result to its roots.

use std::sync::Arc;

use nvcc_phases::{Invocation, PathUse};

use crate::expand::context::Context;
use crate::expand::placement::{Placement, aside_path, flag_that_needs_place, planned_step};
use crate::roots::{Root, RootSet, is_within};
use crate::step::{Format, Outcome, Output, Step};
use crate::task::{Move, Storage};

/// A compile's place in the cache.
pub(in crate::expand) struct WholeFile<'c, 'a> {
    context: &'c Context<'a>,
    step: Arc<Step<'a>>,
    /// Whether `__FILE__` is relative to the project's root.
    maps_root: bool,
}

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
        // The first two give results that depend on this machine. A response file may hold any flag.
        let forbids = |flag: &&String| {
            flag.ends_with("=native")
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
        if let Some(invocation) = invocation {
            (step.args, step.texts) = (invocation.words_for_key().into(), Vec::new());
            step.settings =
                vec![hints.identity.as_str().into(), hints.share_ptx.to_string().into()];
        }
        step.settings.extend(context.request.switches.without.settings());
        let maps_root =
            host_flags.contains(&format!("-fmacro-prefix-map={}/=", context.layout.root()));
        Some(Self { context, step: Arc::new(step), maps_root })
    }

    /// What puts a restored or a newly built output into its place.
    pub(in crate::expand) fn moves(&self) -> Vec<Move> {
        let to = self.context.layout.argument(&self.context.action.outputs[0]);
        vec![Move { from: self.step.outputs[0].path.clone(), to }]
    }

    pub(in crate::expand) async fn restore(&self) -> Option<Outcome> {
        let restored = self.context.restore(&self.step).await;
        restored.map_err(|cause| self.context.explain(format!("no whole-file hit: {cause}"))).ok()
    }

    /// Stores the result, which may hold the path of any file as far as `paths` says.
    pub(in crate::expand) async fn store(&self, outcome: &Outcome, paths: PathUse) {
        if let Some(cause) = outcome.footprint.why_not_cached() {
            return self.context.explain(format!("not cached: {cause}"));
        }
        let mut ties = outcome.summary(0).roots;
        let is_relative =
            self.context.action.compile.as_ref().is_some_and(|hints| hints.relative_debug_paths);
        let harmless = if is_relative { PathUse::Debug } else { PathUse::None };
        // Code may compute with `__FILE__`, and leave no path in the object to be found.
        if paths > harmless || !self.maps_root {
            ties |= RootSet::of(&[Root::Checkout]);
        }
        if paths != PathUse::None {
            ties |= RootSet::of(&[Root::Toolkit, Root::HostCompiler]);
            if outcome
                .footprint
                .files_read()
                .any(|(path, _)| is_within(&path, self.context.layout.build_dir()))
            {
                ties |= RootSet::of(&[Root::Build]);
            }
        }
        self.context
            .store(Storage {
                step: self.step.clone(),
                outcome: outcome.clone(),
                ties,
                replaces: false,
            })
            .await;
    }
}

//! The phases of one split compile as steps, and the account of those that have run.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use cuda_arch::Arch;
use cuda_model::CompileHints;
use nvcc_phases::{Device, Invocation, Phase, Phases, Tool};

use super::context::Context;
use crate::footprint::Footprint;
use crate::roots::RootSet;
use crate::shortcut::Shortcut;
use crate::step::{
    Format, HeaderList, ListedHeader, Outcome, Output, Role, Step, Summary, Variables,
    declared_inputs,
};

/// What the layers of a split compile share.
pub(super) struct Pipeline<'c, 'a> {
    pub(super) context: &'c Context<'a>,
    pub(super) phases: &'c Phases,
    pub(super) use_cache: bool,
    /// Whether architectures may share work.
    pub(super) share: bool,
    /// The compile's own output.
    pub(super) output: Output,
    /// The summary of the kernel stubs that the host compile includes, once cicc has written them.
    pub(super) stubs: Cell<Option<Summary>>,
    env: Variables,
    pub(super) account: RefCell<Account>,
}

/// What the phases have printed, read and done.
#[derive(Default)]
pub(super) struct Account {
    pub(super) entries: Vec<Entry>,
    /// The number of each phase that another has stood for, with that one's.
    pub(super) served: Vec<(usize, usize)>,
    /// The summary of the compile's output, and what its step has told of that output's path.
    pub(super) last: Option<Outcome>,
    /// Whether something was seen that ties the object to this checkout.
    pub(super) sees_paths: bool,
    /// Whether the host code can compute with the module id.
    pub(super) sees_module_id: bool,
    /// The roots whose paths stand in the preprocessed code.
    pub(super) roots_in_code: RootSet,
    /// Whether a preprocessor has given another text than the one that was known for it.
    pub(super) text_changed: bool,
    /// The runs of cicc whose results could serve again after an edit, each with its architecture.
    pub(super) optimized: Vec<(Arch, Outcome)>,
}

/// One phase that has run, or has come from the cache.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) tool: Tool,
    pub(super) arch: Option<Arch>,
    /// Its place in nvcc's order.
    pub(super) number: usize,
    pub(super) headers: Option<Vec<ListedHeader>>,
    pub(super) cached: bool,
    pub(super) code: i32,
    pub(super) printed: String,
    pub(super) footprint: Arc<Footprint>,
    pub(super) duration: Duration,
}

/// A phase has failed, and the account says how.
#[derive(Debug, Clone, Copy)]
pub(super) struct PhaseFailed;

impl<'c, 'a> Pipeline<'c, 'a> {
    pub(super) fn new(
        context: &'c Context<'a>,
        phases: &'c Phases,
        output: Output,
        use_cache: bool,
        share: bool,
    ) -> Self {
        let is_known = |tool| phases.unknown_flag(tool).is_none();
        let share = share && is_known(Tool::Preprocess) && is_known(Tool::Cicc);
        let (env, (stubs, account)) = (phases.env.as_slice().into(), Default::default());
        Self { context, phases, use_cache, share, output, stubs, env, account }
    }

    pub(super) fn allows(&self, shortcut: Shortcut) -> bool {
        self.context.request.switches.without.allows(shortcut)
    }

    /// Whether the host compile includes the kernel stubs that this architecture's cicc writes.
    pub(super) fn writes_stubs(&self, device: &Device) -> bool {
        self.phases.host.as_ref().is_some_and(|host| device.cicc.outputs.contains(&host.stub))
    }

    /// Whether a flag puts line numbers and paths into the results of this tool.
    pub(super) fn keeps_lines(&self, tool: Tool) -> bool {
        match tool {
            Tool::FrontEnd | Tool::HostCompile => self.phases.host_keeps_lines().is_some(),
            _ => self.phases.keeps_lines().is_some(),
        }
    }

    /// The step that runs a phase. What it reads of earlier phases' files is for a layer to add.
    pub(super) fn step(&self, phase: &Phase) -> Step<'a> {
        let mut step = Step::new(Role::Phase(phase.tool), phase.args.clone(), self.context.action);
        step.arch = phase.arch;
        step.architectures = self.phases.devices.len() as u64;
        step.phase_env = self.env.clone();
        step.settings.push(self.phases.module_id.clone().into());
        step.settings.extend(self.context.request.switches.without.settings());
        step.outputs = phase
            .outputs
            .iter()
            .enumerate()
            .map(|(index, path)| self.output(phase, index, path))
            .collect();
        let is_relative =
            self.context.action.compile.as_ref().is_some_and(|hints| hints.relative_debug_paths);
        if let Some(ptx) =
            step.outputs.first_mut().filter(|own| is_relative && own.format == Format::Ptx)
        {
            ptx.format = Format::RelativePtx;
            step.settings.push("relative".into());
        }
        if phase.tool == Tool::Preprocess {
            step.declared = declared_inputs(self.context.action, self.context.layout);
            step.header_list = HeaderList::LineMarkers;
        }
        step
    }

    fn output(&self, phase: &Phase, index: usize, path: &str) -> Output {
        let host = self.phases.host.as_ref();
        let output = |format| Output::new(path, format);
        match phase.tool {
            _ if path == self.output.path => self.output.clone(),
            Tool::Preprocess => output(Format::Source).summarized(),
            Tool::FrontEnd if self.allows(Shortcut::HostHalf) => {
                output(Format::HostSource).summarized()
            }
            Tool::FrontEnd => output(Format::Source).summarized(),
            Tool::Cicc if index == 0 && path.ends_with(".ptx") => output(Format::Ptx).summarized(),
            Tool::Cicc if index == 0 => output(Format::Any).summarized(),
            Tool::Cicc if index == 1 && host.is_some() => output(Format::Source).summarized(),
            // cicc leaves out the side files that it has no use for.
            Tool::Cicc => Output { optional: true, ..output(Format::Any) },
            Tool::Ptxas => output(Format::Object),
            Tool::Fatbinary if host.is_some_and(|host| host.fatbin == path) => {
                output(Format::Any).summarized()
            }
            Tool::Fatbinary if path.ends_with(".fatbin") => output(Format::Fatbin),
            _ => output(Format::Any),
        }
    }

    /// Runs a phase's step, and enters it in the account.
    pub(super) async fn run(&self, phase: &Phase, step: Step<'a>) -> Result<Outcome, PhaseFailed> {
        self.conclude(phase, self.context.run(step).await)
    }

    /// Enters a run of a phase in the account.
    pub(super) fn conclude(&self, phase: &Phase, outcome: Outcome) -> Result<Outcome, PhaseFailed> {
        self.enter(phase, &outcome, false);
        if outcome.succeeded() { Ok(outcome) } else { Err(PhaseFailed) }
    }

    /// Notes that `leader` has done the work of `phase`, which would have printed the same.
    pub(super) fn serve(&self, phase: &Phase, leader: &Phase) {
        self.account.borrow_mut().served.push((phase.number, leader.number));
    }

    /// Notes that the compile's result rests on this outcome of a phase.
    pub(super) fn enter(&self, phase: &Phase, outcome: &Outcome, cached: bool) {
        let mut account = self.account.borrow_mut();
        let (printed, footprint) = (outcome.printed.clone(), outcome.footprint.clone());
        account.entries.push(Entry {
            tool: phase.tool,
            arch: phase.arch,
            number: phase.number,
            headers: outcome.headers.clone().filter(|_| phase.tool == Tool::Preprocess),
            cached,
            code: outcome.code,
            printed,
            footprint,
            duration: outcome.duration,
        });
        if phase.tool == Tool::Preprocess {
            for text in &outcome.summaries {
                account.sees_paths |= text.sees_paths;
                account.sees_module_id |= text.sees_module_id && phase.arch.is_none();
                account.roots_in_code |= text.roots_in_code;
            }
        }
        if phase.outputs.contains(&self.output.path) {
            account.last = Some(outcome.clone());
        }
    }
}

/// The phases and the outcome of the dry run that has listed them, or why there are none.
pub(super) async fn list_phases(
    context: &Context<'_>,
    hints: &CompileHints,
    invocation: &Invocation,
) -> Result<(Phases, Outcome), String> {
    if context.request.graph.platform.is_windows() {
        return Err("its phases are not split on Windows".to_owned());
    }
    let work = &context.request.work;
    let args = invocation.dry_run(work).map_err(|why| why.to_string())?;
    let outcome = context.run(Step::new(Role::DryRun, args, context.action)).await;
    if !outcome.succeeded() {
        return Err("its dry run failed".to_owned());
    }
    let (source, env) = (hints.source.as_str(), &context.action.env);
    let phases = Phases::parse(&outcome.printed, invocation, work, &hints.identity, source, env);
    Ok((phases.map_err(|why| why.to_string())?, outcome))
}

/// Architectures as `--explain` lists them.
pub(super) fn list(archs: impl IntoIterator<Item = Arch>) -> String {
    archs.into_iter().map(|arch| arch.to_string()).collect::<Vec<_>>().join(", ")
}

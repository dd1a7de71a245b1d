//! The phases of one split compile as commands, and the log of those that have run.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use cubuild_engine::{
    CacheKey, Command, Footprint, HeaderList, ListedHeader, Output, RootSet, RunResult, Summary,
    Variables, declared_inputs,
};
use cuda_arch::Arch;
use nvcc_phases::{Device, Invocation, Phase, Phases, Tool};

use crate::context::CompileContext;
use crate::format::{Format, Mark};
use crate::role::Role;
use crate::shortcut::Shortcut;

/// What the layers of a split compile share.
pub(crate) struct Pipeline<'a> {
    pub(crate) context: &'a CompileContext<'a>,
    pub(crate) phases: &'a Phases,
    pub(crate) use_cache: bool,
    /// Whether architectures may share work.
    pub(crate) share: bool,
    /// Whether the preprocessors' texts may be pruned.
    pub(crate) may_prune: bool,
    /// Whether it makes a lazy object, whose front ends read outlines.
    pub(crate) is_lazy: bool,
    /// The compile's own output.
    pub(crate) output: Output,
    /// The summary of the kernel stubs that the host compile includes, once cicc has written them.
    pub(crate) stubs: Cell<Option<Summary>>,
    /// The architecture whose cicc has begun to make them, and the file that holds its text.
    pub(crate) awaited_run: Cell<Option<(Device, String)>>,
    env: Variables,
    pub(crate) log: RefCell<PhaseLog>,
}

/// What the phases have printed, read and done.
#[derive(Default)]
pub(crate) struct PhaseLog {
    pub(crate) entries: Vec<PhaseResult>,
    /// The number of each phase that another has stood for, with that one's.
    pub(crate) served: Vec<(usize, usize)>,
    /// The summary of the compile's output, and what its command has told of that output's path.
    pub(crate) last: Option<RunResult>,
    /// Whether something was seen that ties the object to this checkout.
    pub(crate) sees_paths: bool,
    /// Whether the host code can compute with the module id.
    pub(crate) sees_module_id: bool,
    /// The roots whose paths stand in the preprocessed code.
    pub(crate) roots_in_code: RootSet,
    /// Those that the host compiler may put in the place of a built-in.
    pub(crate) roots_in_built_ins: RootSet,
    /// Whether a preprocessor has given another text than the one that was known for it.
    pub(crate) text_changed: bool,
    /// Whether any preprocessor's text has been pruned.
    pub(crate) is_pruned: bool,
    /// What has been seen that keeps the object from being lazy.
    pub(crate) why_not_lazy: Option<String>,
    /// The runs of cicc whose results could serve again after an edit, each with its architecture.
    pub(crate) optimized: Vec<(Arch, RunResult)>,
}

/// One phase that has run, or has come from the cache.
#[derive(Clone)]
pub(crate) struct PhaseResult {
    pub(crate) tool: Tool,
    pub(crate) arch: Option<Arch>,
    /// Its place in nvcc's order.
    pub(crate) number: usize,
    pub(crate) headers: Option<Vec<ListedHeader>>,
    pub(crate) cached: bool,
    pub(crate) code: i32,
    pub(crate) printed: String,
    pub(crate) footprint: Arc<Footprint>,
    pub(crate) duration: Duration,
}

/// A phase has failed, and the log says how.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PhaseFailed;

impl<'a> Pipeline<'a> {
    pub(crate) fn new(
        context: &'a CompileContext<'a>,
        phases: &'a Phases,
        output: Output,
        use_cache: bool,
        may_prune: bool,
    ) -> Self {
        let is_known = |tool| phases.unknown_flag(tool).is_none();
        let share = context.hints.share_ptx && is_known(Tool::Preprocess) && is_known(Tool::Cicc);
        let (env, (stubs, awaited_run, log)) = (phases.env.as_slice().into(), Default::default());
        let is_lazy = false;
        Self {
            context,
            phases,
            use_cache,
            share,
            may_prune,
            is_lazy,
            output,
            stubs,
            awaited_run,
            env,
            log,
        }
    }

    /// This pipeline, for a lazy object.
    pub(crate) fn lazy(self) -> Self {
        Self { is_lazy: true, ..self }
    }

    pub(crate) fn allows(&self, shortcut: Shortcut) -> bool {
        self.context.options.allows(shortcut)
    }

    /// Whether the host compile includes the kernel stubs that this architecture's cicc writes.
    pub(crate) fn writes_stubs(&self, device: &Device) -> bool {
        self.phases.host.as_ref().is_some_and(|host| device.cicc.outputs.contains(&host.stub))
    }

    /// Whether a flag puts line numbers and paths into the results of this tool.
    pub(crate) fn keeps_lines(&self, tool: Tool) -> bool {
        match tool {
            Tool::FrontEnd | Tool::HostCompile => self.phases.host_keeps_lines().is_some(),
            Tool::Ptxas => self.phases.may_hide_paths_in_device_code(),
            _ => self.phases.keeps_lines().is_some(),
        }
    }

    /// The command that runs a phase. What it reads of earlier phases' files is for a layer to add.
    pub(crate) fn command(&self, phase: &Phase) -> Command {
        self.command_as(Role::Phase(phase.tool), phase)
    }

    /// The same for a run that serves another end than the compile itself.
    pub(crate) fn command_as(&self, role: Role, phase: &Phase) -> Command {
        let mut command = self.context.command(role, phase.args.clone());
        (command.hints.arch, command.tool_env) = (phase.arch, self.env.clone());
        let outputs = phase.outputs.iter().enumerate();
        command.outputs = outputs.map(|(index, path)| self.output(phase, index, path)).collect();
        match phase.tool {
            Tool::Preprocess => {
                command.declared = declared_inputs(self.context.action, self.context.layout);
                command.header_list = HeaderList::InOutput;
            }
            // With several architectures each run is short, and so is left to fill the last gaps.
            Tool::Ptxas => {
                command.hints.percent_remaining /= self.phases.devices.len().max(1) as u64
            }
            _ => {}
        }
        command
    }

    /// The key of a phase's command.
    pub(crate) fn key(&self, command: Command) -> CacheKey {
        let is_cicc = command.kind.name == Tool::Cicc.name();
        let is_relative = is_cicc && self.context.hints.relative_debug_paths;
        self.context.key(command).with(&self.phases.module_id).with(is_relative)
    }

    /// The format of what cudafe++ writes.
    pub(crate) fn format_of_host_code(&self) -> Format {
        if self.allows(Shortcut::HostHalf) { Format::HostSource } else { Format::Source }
    }

    fn output(&self, phase: &Phase, index: usize, path: &str) -> Output {
        let host = self.phases.host.as_ref();
        let output = |format: Format| format.output(path);
        let is_ptx = phase.tool == Tool::Cicc && index == 0 && path.ends_with(".ptx");
        match phase.tool {
            _ if is_ptx && self.context.hints.relative_debug_paths => {
                output(Format::RelativePtx).summarized()
            }
            _ if path == self.output.path => self.output.clone(),
            Tool::Preprocess => output(Format::Source).summarized(),
            Tool::FrontEnd => output(self.format_of_host_code()).summarized(),
            Tool::Cicc if is_ptx => output(Format::Ptx).summarized(),
            Tool::Cicc if index == 0 => output(Format::Any).summarized(),
            Tool::Cicc if index == 1 && host.is_some() => {
                Output { is_relocatable: true, ..output(Format::Source).summarized() }
            }
            // cicc leaves out the side files that it has no use for.
            Tool::Cicc => Output { optional: true, ..Output::new(path) },
            Tool::Ptxas => output(Format::Object),
            Tool::Fatbinary if host.is_some_and(|host| host.fatbin == path) => {
                output(Format::Any).summarized()
            }
            Tool::Fatbinary if path.ends_with(".fatbin") => output(Format::Fatbin),
            _ => Output::new(path),
        }
    }

    /// Runs a phase's command, and enters it in the log.
    pub(crate) async fn run(
        &self,
        phase: &Phase,
        command: Command,
    ) -> Result<RunResult, PhaseFailed> {
        self.record_and_check(phase, self.context.run(command).await)
    }

    /// Enters a run of a phase in the log, and tells whether the compile can go on.
    pub(crate) fn record_and_check(
        &self,
        phase: &Phase,
        result: RunResult,
    ) -> Result<RunResult, PhaseFailed> {
        self.record(phase, &result, false);
        if result.succeeded() { Ok(result) } else { Err(PhaseFailed) }
    }

    /// Takes the runs of a tool out of the log, since their results will not be used.
    pub(crate) fn forget(&self, tool: Tool) {
        self.log.borrow_mut().entries.retain(|entry| entry.tool != tool);
    }

    /// Notes that `leader` has done the work of `phase`, which would have printed the same.
    pub(crate) fn serve(&self, phase: &Phase, leader: &Phase) {
        self.log.borrow_mut().served.push((phase.number, leader.number));
    }

    /// Notes what the front end that follows `preprocess` can learn from its `text`.
    pub(crate) fn record_text(&self, preprocess: &Phase, text: Summary) {
        let mut log = self.log.borrow_mut();
        log.sees_paths |= Mark::SeesPaths.is_on(text);
        log.sees_module_id |= Mark::SeesModuleId.is_on(text) && preprocess.arch.is_none();
        log.is_pruned |= Mark::IsPruned.is_on(text);
        log.roots_in_code |= text.roots_in_code;
        if Mark::HostSeesPaths.is_on(text) {
            log.roots_in_built_ins |= text.roots;
        }
        if Mark::Asserts.is_on(text) && !self.phases.writes_ptx() {
            log.roots_in_code |= text.roots;
        }
    }

    /// Notes that the compile's result rests on this result of a phase.
    pub(crate) fn record(&self, phase: &Phase, result: &RunResult, cached: bool) {
        let mut log = self.log.borrow_mut();
        let (printed, footprint) = (result.printed.clone(), result.footprint.clone());
        log.entries.push(PhaseResult {
            tool: phase.tool,
            arch: phase.arch,
            number: phase.number,
            headers: result.headers.clone().filter(|_| phase.tool == Tool::Preprocess),
            cached,
            code: result.code,
            printed,
            footprint,
            duration: result.duration,
        });
        if phase.outputs.contains(&self.output.path) {
            log.last = Some(result.clone());
        }
    }
}

/// The phases and the result of the dry run that has listed them, or why there are none.
pub(crate) async fn list_phases(
    context: &CompileContext<'_>,
    invocation: &Invocation,
) -> Result<(Phases, RunResult), String> {
    if context.request.graph.platform.is_windows() {
        return Err("its phases are not split on Windows".to_owned());
    }
    let (work, hints) = (&context.request.work, context.hints);
    let args = invocation.dry_run(work).map_err(|why| why.to_string())?;
    let result = context.run(context.command(Role::DryRun, args)).await;
    if !result.succeeded() {
        return Err("its dry run failed".to_owned());
    }
    let (source, env) = (hints.source.as_str(), &context.action.env);
    let phases = Phases::parse(&result.printed, invocation, work, &hints.identity, source, env);
    Ok((phases.map_err(|why| why.to_string())?, result))
}

/// Architectures as `--explain` lists them.
pub(crate) fn list(archs: impl IntoIterator<Item = Arch>) -> String {
    archs.into_iter().map(|arch| arch.to_string()).collect::<Vec<_>>().join(", ")
}

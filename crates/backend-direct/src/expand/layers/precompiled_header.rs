//! A run of the host compiler that starts from a precompiled header of the head that others share.
//!
//! The argument for its safety is with `nvcc_phases::HostCommand`, `HostCode` and `CxxSource`. A header
//! lasts for one build or group of launches. It is used only while the footprint of its making holds,
//! and that of each user includes it. Whatever goes wrong, the caller compiles in the usual way.

use std::sync::Arc;

use cubuild_os::{Digest, STATE_DIR};
use cuda_model::FilePath;
use nvcc_phases::{Cut, CxxSource, HEADERS_DIR, Host, HostCode, HostCommand};

use super::self_check::command_digest;
use crate::depfile;
use crate::expand::context::Context;
use crate::expand::coroutine::until;
use crate::expand::headers::Choice;
use crate::expand::phases::Pipeline;
use crate::footprint::Footprint;
use crate::step::{Format, ListedHeader, Outcome, Output, Role, Step};

/// A compile that may have a head in common with others.
struct Candidate<'c, 'a> {
    context: &'c Context<'a>,
    step: &'c Step<'a>,
    command: HostCommand,
}

/// A precompiled header that is ready.
struct Header {
    /// The cut as the build's account knows it, and as the compile's own text has it.
    shared: Cut,
    cut: Digest,
    path: String,
    footprint: Arc<Footprint>,
}

/// The directory of a build's precompiled headers, relative to the build directory.
pub(crate) fn headers_dir() -> String {
    format!("{STATE_DIR}/work/{HEADERS_DIR}")
}

/// The outcome of the host compile `step`, if a precompiled header has served for it.
pub(super) async fn for_host_code<'a>(
    pipeline: &Pipeline<'_, 'a>,
    host: &Host,
    step: &Step<'a>,
) -> Option<Outcome> {
    let (context, input) = (pipeline.context, host.compile.inputs.first()?);
    // Debug information would tell of the head's stand-in for the source.
    let is_possible = host.is_compiled_by_gcc() && pipeline.phases.host_keeps_lines().is_none();
    let candidate = Candidate::new(context, step, input).filter(|_| is_possible)?;
    let code = HostCode::new(&pipeline.phases.module_id);
    let rest = context.private(&format!("rest/{}", input.rsplit('/').next()?));
    let write_head = async |cut, path: &str| {
        context.divide_host_code(&code, input, cut, [Some(path), None]).await
    };
    let header = candidate.header(context.list_host_cuts(&code, input).await, write_head).await?;

    let compile = async {
        context.divide_host_code(&code, input, header.cut, [None, Some(&rest)]).await?;
        let mut step = step.clone();
        let args = step.args.to_mut();
        args.iter_mut().filter(|arg| *arg == input).for_each(|arg| arg.clone_from(&rest));
        args.extend(["-iquote".to_owned(), context.request.work.clone()]);
        let mut outcome = candidate.compile(step, &header).await?;
        let restored = context.restore_module_id(&code, &pipeline.output.path).await;
        outcome.summaries = vec![restored.map_err(|why| why.to_string())?];
        Ok(outcome)
    };
    candidate.conclude(&header, compile.await)
}

/// The outcome of `step`, which compiles the C++ file `path`, if a precompiled header has served for it.
pub(in crate::expand) async fn for_source<'a>(
    context: &Context<'a>,
    step: &Step<'a>,
    path: &str,
) -> Option<Outcome> {
    let candidate = Candidate::new(context, step, path)?;
    let (text, as_read) = context.read(path).await;
    let source = CxxSource::read(&text?, path)?;
    let write_head = async |cut, path: &str| {
        let [header, twice] = source.header(cut).ok_or("it has no such head")?;
        let (input, output) = (format!("{path}.twice"), context.private("head.ii"));
        context.write(&input, &twice).await;
        candidate.run_in_silence(candidate.command.preprocessing(&input, &output), &output).await?;
        context.judge_head(&output).await?;
        context.write(path, &header).await;
        Ok(())
    };
    let header = candidate.header(source.cuts(), write_head).await?;
    let outcome = candidate.conclude(&header, candidate.compile(step.clone(), &header).await)?;
    // The head was chosen by the source as it was then.
    Some(Outcome {
        footprint: context.join(vec![outcome.footprint.clone(), as_read]).await,
        ..outcome
    })
}

impl<'c, 'a> Candidate<'c, 'a> {
    fn new(context: &'c Context<'a>, step: &'c Step<'a>, input: &str) -> Option<Self> {
        let command =
            context.sharer.has_prospects().then(|| HostCommand::new(&step.args, input))??;
        Some(Self { context, step, command })
    }

    /// The header at one of `cuts`, if there is one or it would pay to make one.
    async fn header(
        &self,
        cuts: Vec<Cut>,
        write_head: impl AsyncFn(Digest, &str) -> Result<(), String>,
    ) -> Option<Header> {
        let (context, sharer) = (self.context, &self.context.sharer);
        let setting =
            [context.layout.root(), self.depfile_flag().unwrap_or_default()].map(str::to_owned);
        let command = [self.command.digest(), command_digest(self.step, &setting)];
        let of_command = |cut: &Cut| Cut {
            digest: Digest::of_parts([command[0], command[1], cut.digest]),
            ..*cut
        };
        let peers = sharer.announce(cuts.iter().map(of_command).collect());
        let own =
            |shared: &Cut| cuts.iter().find(|cut| of_command(cut) == *shared).map(|cut| cut.digest);
        let dir = match context.request.launching.and_then(|own| own.group.as_ref()) {
            Some(group) => group.headers_dir(),
            None => context.layout.argument(&FilePath::Build(headers_dir())),
        };
        let path = |shared: &Cut| format!("{dir}/{}.h", shared.digest);
        let footprint_file = |shared: &Cut| format!("{dir}/{}.footprint", shared.digest);
        let tell = |why| context.explain(format!("the shared headers are not precompiled: {why}"));
        let header = loop {
            match until(|| sharer.choose(peers)).await {
                Choice::Cold => break None,
                Choice::Use(shared) => {
                    match context.recall_footprint(footprint_file(&shared)).await {
                        Ok(footprint) => {
                            let (cut, path) = (own(&shared)?, path(&shared));
                            break Some(Header { shared, cut, path, footprint });
                        }
                        Err(why) => {
                            tell(why);
                            sharer.give_up(&shared);
                        }
                    }
                }
                Choice::Make(shared) => {
                    let (cut, path) = (own(&shared)?, path(&shared));
                    let (args, output) = self.command.precompiling(&path);
                    let make = async {
                        write_head(cut, &path).await?;
                        let footprint = self.run_in_silence(args, &output).await?;
                        context.keep_footprint(footprint_file(&shared), footprint).await
                    };
                    sharer.made(make.await.map_err(tell).is_ok());
                }
            }
        };
        sharer.leave();
        header
    }

    /// Runs the host compiler on a head, and returns the footprint of that.
    async fn run_in_silence(
        &self,
        mut args: Vec<String>,
        output: &str,
    ) -> Result<Arc<Footprint>, String> {
        // The users of a precompiled header do not list the files in it.
        if let Some(flag) = self.depfile_flag() {
            args.extend([flag, "-MF", &format!("{output}.d")].map(str::to_owned));
        }
        let step = Step {
            phase_env: self.step.phase_env.clone(),
            outputs: vec![Output::new(output, Format::Any)],
            ..Step::new(Role::Precompile, args, self.context.action)
        };
        silent(self.context.run(step).await).map(|outcome| outcome.footprint)
    }

    async fn compile(&self, mut step: Step<'a>, header: &Header) -> Result<Outcome, String> {
        step.args.to_mut().extend(["-include".to_owned(), header.path.clone()]);
        let outcome = silent(self.context.run(step).await)?;
        if outcome.depends_on_output_path {
            return Err("its object names the precompiled header".to_owned());
        }
        self.context.refuse_twins(&header.footprint, &outcome.footprint).await?;
        let footprint =
            self.context.join(vec![header.footprint.clone(), outcome.footprint.clone()]).await;
        let mut headers = outcome.headers.clone();
        if let Some(listed) = headers.as_mut().filter(|_| self.depfile_flag().is_some()) {
            let (text, _) = self.context.read(&format!("{}.gch.d", header.path)).await;
            let in_head = text
                .and_then(|text| depfile::prerequisites(&text))
                .ok_or("its headers are not listed")?;
            let in_head = in_head.into_iter().map(|path| ListedHeader { path, is_system: false });
            listed.splice(listed.len().min(1)..listed.len().min(1), in_head);
            listed.retain(|own| !own.path.starts_with(&header.path));
        }
        Ok(Outcome { footprint, headers, ..outcome })
    }

    /// The flag with which a launched C++ compile lists its headers.
    fn depfile_flag(&self) -> Option<&'static str> {
        let mut flags =
            ["-MD", "-MMD"].into_iter().filter(|_| self.context.request.launching.is_some());
        flags.find(|flag| self.step.args.iter().any(|arg| arg == flag))
    }

    fn conclude(&self, header: &Header, result: Result<Outcome, String>) -> Option<Outcome> {
        self.context.sharer.used(&header.shared, result.is_ok());
        self.context.explain(match &result {
            Ok(_) => "the host compiler starts from a precompiled header".to_owned(),
            Err(why) => format!("the host compiler starts cold: {why}"),
        });
        result.ok()
    }
}

/// The outcome, if the step has succeeded without a word, and all that it read is known.
fn silent(outcome: Outcome) -> Result<Outcome, String> {
    if !outcome.succeeded() || !outcome.printed.is_empty() {
        return Err("it has messages that only a cold run gives rightly".to_owned());
    }
    match outcome.footprint.why_not_cached() {
        Some(cause) => Err(cause.to_string()),
        None => Ok(outcome),
    }
}

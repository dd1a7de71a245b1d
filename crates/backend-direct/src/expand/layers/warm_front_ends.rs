//! A run of the preprocessor, cudafe++ or cicc as a fork of one that has read the shared headers.
//!
//! The argument for its safety is in `nvcc_phases::FrontEnd`. The fork is the very same program, and
//! its footprint holds the server's. No command is forked before it has passed a self-check, and
//! after any surprise the phase runs cold.

use std::sync::Arc;

use cubuild_observe::RUN_DIR;
use cubuild_os::Digest;
use nvcc_phases::{Cut, FrontEnd, Phase, Tool};

use super::self_check::{self, command_digest, once};
use crate::expand::coroutine::{all, until};
use crate::expand::phases::{PhaseFailed, Pipeline};
use crate::expand::servers::Choice;
use crate::roots::RootSet;
use crate::step::{Lifetime, Outcome, Role, ServerId, Step, Surprise, Warm};
use crate::task::Storage;

/// Runs the step of a phase, as a fork where that is possible and pays.
pub(super) async fn run<'a>(
    pipeline: &Pipeline<'_, 'a>,
    phase: &Phase,
    step: Step<'a>,
) -> Result<Outcome, PhaseFailed> {
    let context = pipeline.context;
    if context.request.switches.warm {
        let forked = fork(pipeline, phase, &step).await;
        context.member.pass(phase.tool);
        match forked {
            Ok(Some(outcome)) => return pipeline.conclude(phase, outcome),
            Ok(None) => {}
            Err(why) => context.explain(format!("{} starts cold: {why}", label(phase))),
        }
    }
    pipeline.run(phase, step).await
}

/// The outcome of a fork, if the input has a head that is worth sharing, or why there can be none.
async fn fork<'a>(
    pipeline: &Pipeline<'_, 'a>,
    phase: &Phase,
    step: &Step<'a>,
) -> Result<Option<Outcome>, String> {
    let (context, member) = (pipeline.context, &pipeline.context.member);
    let front_end =
        FrontEnd::new(pipeline.phases, phase, RUN_DIR).map_err(|why| why.to_string())?;
    let mark = cold_mark(pipeline, phase);
    recall(pipeline, &mark).await.map_err(|earlier| earlier.cause)?;
    let input = step.copies.first().map_or_else(|| front_end.input(), |(from, _)| from.clone());
    let cuts = context.list_cuts(&front_end, input).await;
    let peers = member.announce(phase.tool, &cuts);
    if member.lifetime() == Lifetime::Kept {
        let survey = async || {
            member.found(context.survey_servers().await);
            true
        };
        once(member, Digest::of(b"survey"), survey).await;
    }

    let command = command_digest(step, front_end.args());
    let id = |digest| ServerId { digest, lifetime: member.lifetime() };
    let warm = |cut: Cut| {
        let server = id(member.server_of(command, &cut));
        Arc::new(Warm { front_end: front_end.clone(), cut: cut.digest, server })
    };
    let mut failure = None;
    let warm = loop {
        match until(|| member.choose(phase.tool, command, &cuts, peers)).await {
            Choice::NothingShared => return failure.map_or(Ok(None), Err),
            Choice::NoRoom => return Err("there is no memory for another warm one".to_owned()),
            Choice::Fork(cut) => break warm(cut),
            Choice::Start(cut, evicted) => {
                all(evicted.into_iter().map(|digest| context.stop_server(id(digest)))).await;
                let warm = warm(cut);
                let memory = start_server(pipeline, step, &warm).await;
                member.started(warm.server.digest, memory.as_ref().ok().copied());
                match memory {
                    Ok(_) => break warm,
                    // The cause is in this head, so a shorter one may do.
                    Err(surprise) if surprise.would_recur => failure = Some(surprise.cause),
                    Err(surprise) => return Err(surprise.cause),
                }
            }
        }
    };

    let outcome = context.run(Step { warm: Some(warm.clone()), ..step.clone() }).await;
    let Some(surprise) = outcome.surprise else {
        context.explain(format!("{} starts warm, behind the shared headers", label(phase)));
        return Ok(Some(outcome));
    };
    member.surprised_by(warm.server.digest);
    remember(pipeline, mark, &surprise).await;
    Err(surprise.cause)
}

/// Starts a server on the head of the input of `step`, and returns the bytes that it holds.
async fn start_server<'a>(
    pipeline: &Pipeline<'_, 'a>,
    step: &Step<'a>,
    warm: &Arc<Warm>,
) -> Result<u64, Surprise> {
    let mark = head_mark(pipeline, warm);
    recall(pipeline, &mark).await?;
    if !self_check::passes(pipeline, step, &warm.front_end).await {
        return Err(Surprise::new("it has failed its self-check"));
    }
    let warm_up = Step {
        role: Role::WarmUp(warm.front_end.tool()),
        args: warm.front_end.args().to_vec().into(),
        declared: Vec::new(),
        outputs: Vec::new(),
        warm: Some(warm.clone()),
        ..step.clone()
    };
    let outcome = pipeline.context.run(warm_up).await;
    let surprise = match (outcome.surprise.clone(), outcome.into_result()) {
        (_, Ok(outcome)) => return Ok(outcome.peak_memory),
        (surprise, Err(cause)) => surprise.unwrap_or_else(|| Surprise::new(cause)),
    };
    pipeline.context.stop_server(warm.server).await;
    remember(pipeline, mark, &surprise).await;
    Err(surprise)
}

/// The key under which it is noted that this object's cicc cannot be forked. A fork in vain would
/// optimise its kernels twice after every edit.
fn cold_mark<'a>(pipeline: &Pipeline<'_, 'a>, phase: &Phase) -> Option<Arc<Step<'a>>> {
    let mut step = Step { outputs: Vec::new(), ..pipeline.step(phase) };
    step.settings.push("stays cold".into());
    (pipeline.use_cache && phase.tool == Tool::Cicc).then(|| Arc::new(step))
}

/// The key under which it is noted that this head can have no server. Each build would read it in vain.
fn head_mark<'a>(pipeline: &Pipeline<'_, 'a>, warm: &Warm) -> Option<Arc<Step<'a>>> {
    let step = Step {
        settings: vec![format!("no server {}", warm.server.digest).into()],
        ..Step::new(Role::Probe, warm.front_end.args().to_vec(), pipeline.context.action)
    };
    pipeline.use_cache.then(|| Arc::new(step))
}

/// Fails with the surprise that an earlier build has noted under `mark`.
async fn recall<'a>(
    pipeline: &Pipeline<'_, 'a>,
    mark: &Option<Arc<Step<'a>>>,
) -> Result<(), Surprise> {
    let Some(mark) = mark else { return Ok(()) };
    match pipeline.context.restore(mark).await {
        Ok(earlier) => Err(Surprise { cause: earlier.printed, would_recur: true }),
        Err(_) => Ok(()),
    }
}

/// Notes a surprise under `mark`, if it would happen again.
async fn remember<'a>(
    pipeline: &Pipeline<'_, 'a>,
    mark: Option<Arc<Step<'a>>>,
    surprise: &Surprise,
) {
    if let Some(step) = mark.filter(|_| surprise.would_recur) {
        let outcome = Outcome { printed: surprise.cause.clone(), ..Outcome::default() };
        let storage = Storage { step, outcome, ties: RootSet::default(), replaces: true };
        pipeline.context.store(storage).await;
    }
}

fn label(phase: &Phase) -> String {
    let name = if phase.tool == Tool::Preprocess { "the preprocessor" } else { phase.tool.name() };
    phase.arch.map_or(name.to_owned(), |arch| format!("{name} for {arch}"))
}

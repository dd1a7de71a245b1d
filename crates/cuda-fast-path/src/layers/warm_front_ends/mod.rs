//! A run of the preprocessor, cudafe++ or cicc as a fork of one that has read the shared headers.
//!
//! The argument for its safety is in `nvcc_phases::FrontEnd`. The fork is the very same program, and
//! its footprint holds the server's. No command is forked before it has passed a self-check, and
//! after anything unexpected the phase runs cold.

pub(crate) mod choice;
mod runner;
mod self_check;
mod servers;
#[cfg(test)]
mod tests;

use cubuild_engine::{CacheKey, Command, Memo, RunResult, RunnerFailure, Workplace, all};
use cubuild_observe::RUN_DIR;
use cubuild_os::{Digest, Hasher};
use nvcc_phases::{Cut, FrontEnd, Phase, Tool};

use self::choice::{Choice, Member, Promise};
use self::runner::Warm;
pub use self::servers::stop_warm_front_ends;
use self::servers::{Lifetime, ServerId};
use crate::pipeline::{PhaseFailed, Pipeline};
use crate::role::Role;

const NO_HEAD: &str = "its input does not begin with headers";
const NOTHING_SHARED: &str = "no other compile has begun with the same headers";

/// Runs the command of a phase, as a fork where that is possible and pays.
pub(crate) async fn run(
    pipeline: &Pipeline<'_>,
    phase: &Phase,
    command: Command,
    promise: Promise,
) -> Result<RunResult, PhaseFailed> {
    let context = pipeline.context;
    if let Some(member) = &context.member {
        match fork(pipeline, member, phase, &command, promise).await {
            Ok(result) => return pipeline.record_and_check(phase, result),
            Err(why) => context.explain(format!("{} starts cold: {why}", label(phase))),
        }
    }
    pipeline.run(phase, command).await
}

/// The result of a fork, or why there can be none.
async fn fork(
    pipeline: &Pipeline<'_>,
    member: &Member,
    phase: &Phase,
    command: &Command,
    promise: Promise,
) -> Result<RunResult, String> {
    let (context, board) = (pipeline.context, &pipeline.context.request.board);
    let front_end = FrontEnd::new(pipeline.phases, phase, RUN_DIR, &command.env)
        .map_err(|why| why.to_string())?;
    // A fork of cicc in vain would optimise the object's kernels twice after every edit.
    let is_costly = pipeline.use_cache && phase.tool == Tool::Cicc;
    let stays_cold =
        Obstacle(is_costly.then(|| Memo::new("stays cold", pipeline.key(pipeline.command(phase)))));
    stays_cold.recall(pipeline).await.map_err(|earlier| earlier.cause)?;

    let lifetime = match context.request.settings.peers {
        _ if context.options.keep_warm => Lifetime::Kept,
        Some(_) => Lifetime::Peers,
        None => Lifetime::Build,
    };
    let path = command.copies.first().map_or_else(|| front_end.input(), |(from, _)| from.clone());
    let reader = front_end.clone();
    let list_cuts = move |place: &Workplace<'_>| {
        let text = place.read(&path).unwrap_or_default();
        let cuts = reader.cuts(&text, &|path| place.is_projects_own(path));
        let scope = servers::scope(place, lifetime, &reader);
        let is_source = reader.tool() == Tool::Preprocess;
        Ok((cuts, scope, is_source.then(|| reader.for_any_module(&text, place.cwd()))))
    };
    let (cuts, scope, general) = context.compute("list cuts", list_cuts).await;
    let front_end = general.unwrap_or(front_end);
    let unshared = if cuts.is_empty() { NO_HEAD } else { NOTHING_SHARED };
    let with_search = Hasher::default().add(scope).all(front_end.search()).finish();
    let shared_command = command.digest_with_variables(front_end.args());
    let input = member.announce(promise, phase.tool, with_search, shared_command, cuts);
    if lifetime == Lifetime::Kept {
        let survey = async || {
            let kept = context.compute("survey servers", |place| Ok(servers::survey(place))).await;
            for path in &kept.changed_files {
                context.explain(format!("a warm front end has ended, since {path} has changed"));
            }
            member.found(kept.running);
            true
        };
        board.once(Digest::of(b"survey"), survey).await;
    }

    let id = |digest| ServerId { digest, lifetime };
    let at = |cut: Cut, is_start| Warm {
        front_end: front_end.clone(),
        cut: cut.digest,
        server: id(input.server_at(&cut)),
        is_start,
    };
    let mut cause = None;
    let (runner, how) = loop {
        match board.until(|| member.choose(&input)).await {
            Choice::NothingShared => return Err(cause.unwrap_or_else(|| unshared.to_owned())),
            Choice::NoRoom => return Err("there is no memory for another warm one".to_owned()),
            Choice::Fork(cut) => break (at(cut, false), "starts warm, behind the shared headers"),
            Choice::Start { cut, evicted, hold: _until_it_has_started } => {
                if !evicted.is_empty() {
                    context.explain("the warm front ends that were idle longest have ended, to free their memory");
                }
                all(evicted.into_iter().map(|digest| id(digest).stop(context))).await;
                let memory = start_server(pipeline, command, at(cut, true), scope).await;
                member.started(input.server_at(&cut), memory.as_ref().ok().copied());
                match memory {
                    Ok(_) => {
                        break (
                            at(cut, false),
                            "reads the shared headers, and is kept warm behind them",
                        );
                    }
                    // The cause is in this head, so a shorter one may do.
                    Err(failure) if failure.would_recur => cause = Some(failure.cause),
                    Err(failure) => return Err(failure.cause),
                }
            }
        }
    };

    let (server, result) = (runner.server, context.run_by(runner, command.clone()).await);
    let Some(failure) = result.runner_failure else {
        context.explain(format!("{} {how}", label(phase)));
        return Ok(result);
    };
    member.failed(server.digest);
    stays_cold.remember(pipeline, &failure).await;
    Err(failure.cause)
}

/// Starts a server on the head of the input of `command`, and returns the bytes that it holds.
async fn start_server(
    pipeline: &Pipeline<'_>,
    command: &Command,
    runner: Warm,
    scope: Digest,
) -> Result<u64, RunnerFailure> {
    let (context, front_end, server) = (pipeline.context, &runner.front_end, runner.server);
    let mut warm_up = context.command(Role::WarmUp(front_end.tool()), front_end.args().to_vec());
    (warm_up.tool_env, warm_up.hints.arch) = (command.tool_env.clone(), command.hints.arch);
    // Each build would read such a head in vain.
    let key = CacheKey::new(warm_up.clone()).with(runner.cut);
    let has_no_server = Obstacle(pipeline.use_cache.then(|| Memo::new("no server", key)));
    has_no_server.recall(pipeline).await?;
    if !self_check::passes(context, command, front_end, scope).await {
        return Err(RunnerFailure::new("it has failed its self-check"));
    }
    (warm_up.copies, warm_up.header_list) = (command.copies.clone(), command.header_list.clone());
    let result = context.run_by(runner, warm_up).await;
    let failure = match (result.runner_failure.clone(), result.into_success()) {
        (_, Ok(result)) => return Ok(result.peak_memory),
        (failure, Err(cause)) => failure.unwrap_or_else(|| RunnerFailure::new(cause)),
    };
    server.stop(context).await;
    has_no_server.remember(pipeline, &failure).await;
    Err(failure)
}

/// The memo of why something cannot be forked, unless none is to be kept.
struct Obstacle(Option<Memo<String>>);

impl Obstacle {
    /// Fails as an earlier build has.
    async fn recall(&self, pipeline: &Pipeline<'_>) -> Result<(), RunnerFailure> {
        let Some(memo) = &self.0 else { return Ok(()) };
        memo.get(pipeline.context).await.map(RunnerFailure::recurring).map_or(Ok(()), Err)
    }

    /// Keeps a failure, if it would happen again.
    async fn remember(&self, pipeline: &Pipeline<'_>, failure: &RunnerFailure) {
        if let Some(memo) = self.0.as_ref().filter(|_| failure.would_recur) {
            memo.put(pipeline.context, &failure.cause, Default::default()).await;
        }
    }
}

fn label(phase: &Phase) -> String {
    let name = if phase.tool == Tool::Preprocess { "the preprocessor" } else { phase.tool.name() };
    phase.arch.map_or(name.to_owned(), |arch| format!("{name} for {arch}"))
}

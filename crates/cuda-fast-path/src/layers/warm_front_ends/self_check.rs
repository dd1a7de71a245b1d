//! Whether a front end's forks do what its cold runs do, tried once for each program and flags.
//!
//! One small input becomes a server. Another with the same head is run both cold and as its fork.
//! All outputs and messages must be the same, byte for byte.

use cubuild_engine::{CacheKey, Command, Memo, Output, RunResult, all};
use cubuild_observe::Observer;
use cubuild_os::Digest;
use nvcc_phases::{FrontEnd, SelfCheck};

use super::runner::Warm;
use super::servers::{Lifetime, ServerId};
use crate::context::CompileContext;
use crate::role::Role;

/// Whether `command`, which is `front_end`, may be forked. Peers with the same `scope` share the answer.
pub(super) async fn passes(
    context: &CompileContext<'_>,
    command: &Command,
    front_end: &FrontEnd,
    scope: Digest,
) -> bool {
    let mut probe = context.command(Role::Probe, front_end.args_to_check());
    (probe.tool_env, probe.hints.arch) = (command.tool_env.clone(), command.hints.arch);
    let name = probe.digest_with_variables(&probe.args);
    let has_passed =
        Memo::<()>::new("self-check", CacheKey::new(probe.clone()).with(Observer::version()));
    let check = async || {
        if context.has_cache() && has_passed.get(context).await.is_some() {
            return true;
        }
        let tell = |why| {
            context.explain(format!("{} fails its self-check: {why}", front_end.tool().name()))
        };
        // A failure may be the machine's, so it is known to this build only.
        let Ok(result) = compare(context, &probe, front_end, name).await.map_err(tell) else {
            return false;
        };
        if context.has_cache() {
            has_passed.put(context, &(), result.footprint).await;
        }
        true
    };
    context.request.board.once(Digest::of_parts([scope, name]), check).await
}

/// The result of a cold run if the forks' are the same, and else what went wrong.
async fn compare(
    context: &CompileContext<'_>,
    probe: &Command,
    front_end: &FrontEnd,
    name: Digest,
) -> Result<RunResult, String> {
    let dir = context.private(&format!("check-{name}"));
    let with_warnings =
        compare_runs(context, probe, &front_end.self_check(&dir, true), name).await?;
    // The command may make errors of warnings. Then only the messages have been compared so far.
    match with_warnings.succeeded() {
        true => Ok(with_warnings),
        false => compare_runs(context, probe, &front_end.self_check(&dir, false), name)
            .await?
            .into_success(),
    }
}

/// The result of the cold run of `check`, with success or not, if its fork's is the same.
async fn compare_runs(
    context: &CompileContext<'_>,
    probe: &Command,
    check: &SelfCheck,
    name: Digest,
) -> Result<RunResult, String> {
    let output = |(index, path)| Output { optional: index > 0, ..Output::new(path) };
    let command = Command {
        args: check.cold_args.clone(),
        texts: check.files.to_vec(),
        outputs: check.outputs.iter().enumerate().map(output).collect(),
        ..probe.clone()
    };
    let with_texts = async |result: RunResult| {
        let written = check.outputs.iter().filter(|_| result.succeeded());
        let texts = all(written.map(|path| context.read(path))).await;
        (result, texts.into_iter().map(|(text, _)| text).collect::<Vec<_>>())
    };
    let (cold, cold_texts) = with_texts(context.run(command.clone()).await).await;

    let server = ServerId { digest: name, lifetime: Lifetime::Build };
    let cut = check.cut.ok_or("its input has no head")?;
    let runner = |front_end: &FrontEnd, is_start| Warm {
        front_end: front_end.clone(),
        cut,
        server,
        is_start,
    };
    let mut warm_up =
        context.command(Role::WarmUp(check.first.tool()), check.first.args().to_vec());
    (warm_up.tool_env, warm_up.hints.arch) = (probe.tool_env.clone(), probe.hints.arch);
    let forked = match context.run_by(runner(&check.first, true), warm_up).await.into_success() {
        Ok(_) => Ok(with_texts(context.run_by(runner(&check.second, false), command).await).await),
        Err(why) => Err(why),
    };
    server.stop(context).await;
    let (fork, fork_texts) = forked?;
    if let Some(failure) = fork.runner_failure {
        return Err(failure.cause);
    }
    if (cold.code, &cold.printed) != (fork.code, &fork.printed) {
        return Err(format!("a fork prints {:?}, and a cold run {:?}", fork.printed, cold.printed));
    }
    if cold_texts.first() == Some(&None) || cold_texts != fork_texts {
        return Err("a fork writes other files than a cold run".to_owned());
    }
    Ok(cold)
}

//! Whether a front end's forks do what its cold runs do, tried once for each program and flags.
//!
//! One small input becomes a server. Another with the same head is run both cold and as its fork.
//! All outputs and messages must be the same, byte for byte.

use std::sync::Arc;

use cubuild_observe::Observer;
use cubuild_os::{Digest, Hasher};
use nvcc_phases::{FrontEnd, SelfCheck};

use crate::expand::coroutine::{all, until};
use crate::expand::phases::Pipeline;
use crate::expand::servers::Member;
use crate::roots::RootSet;
use crate::step::{Format, Lifetime, Outcome, Output, Role, ServerId, Step, Warm};
use crate::task::Storage;

/// Whether the command of `step`, which is `front_end`, may be forked.
pub(super) async fn passes<'a>(
    pipeline: &Pipeline<'_, 'a>,
    step: &Step<'a>,
    front_end: &FrontEnd,
) -> bool {
    let context = pipeline.context;
    let key = Arc::new(Step {
        arch: step.arch,
        phase_env: step.phase_env.clone(),
        settings: vec![format!("forked by {}", Observer::version()).into()],
        ..Step::new(Role::Probe, front_end.args_to_check(), context.action)
    });
    let name = command_digest(&key, &key.args);
    let check = async || {
        if context.request.switches.cache && context.restore(&key).await.is_ok() {
            return true;
        }
        let compared = compare(pipeline, &key, front_end, name).await;
        let tell = |why| {
            context.explain(format!("{} fails its self-check: {why}", front_end.tool().name()))
        };
        let Ok(outcome) = compared.map_err(tell) else { return false };
        // A failure may be the machine's, so it is known to this build only.
        if context.request.switches.cache {
            let (step, outcome) =
                (key.clone(), Outcome { footprint: outcome.footprint, ..Outcome::default() });
            context
                .store(Storage { step, outcome, ties: RootSet::default(), replaces: false })
                .await;
        }
        true
    };
    once(&context.member, name, check).await
}

/// The outcome of a cold run if the forks' are the same, and else what went wrong.
async fn compare<'a>(
    pipeline: &Pipeline<'_, 'a>,
    key: &Step<'a>,
    front_end: &FrontEnd,
    name: Digest,
) -> Result<Outcome, String> {
    let dir = pipeline.context.private(&format!("check-{name}"));
    let with_warnings =
        compare_runs(pipeline, key, &front_end.self_check(&dir, true), name).await?;
    // The command may make errors of warnings. Then only the messages have been compared so far.
    match with_warnings.succeeded() {
        true => Ok(with_warnings),
        false => compare_runs(pipeline, key, &front_end.self_check(&dir, false), name)
            .await?
            .into_result(),
    }
}

/// The outcome of the cold run of `check`, with success or not, if its fork's is the same.
async fn compare_runs<'a>(
    pipeline: &Pipeline<'_, 'a>,
    key: &Step<'a>,
    check: &SelfCheck,
    name: Digest,
) -> Result<Outcome, String> {
    let context = pipeline.context;
    let output = |(index, path)| Output { optional: index > 0, ..Output::new(path, Format::Any) };
    let texts = check.files.iter().map(|(path, text)| (path.clone(), text.clone().into()));
    let step = Step {
        args: check.cold_args.clone().into(),
        texts: texts.collect(),
        outputs: check.outputs.iter().enumerate().map(output).collect(),
        ..key.clone()
    };
    let results = async |step: Step<'a>| {
        let outcome = context.run(step).await;
        let written = check.outputs.iter().filter(|_| outcome.succeeded());
        let texts = all(written.map(|path| context.read(path))).await;
        (outcome, texts.into_iter().map(|(text, _)| text).collect::<Vec<_>>())
    };
    let (cold, cold_texts) = results(step.clone()).await;

    let (server, cut) = (
        ServerId { digest: name, lifetime: Lifetime::Build },
        check.cut.ok_or("its input has no head")?,
    );
    let warm =
        |front_end: &FrontEnd| Some(Arc::new(Warm { front_end: front_end.clone(), cut, server }));
    let warm_up = Step {
        role: Role::WarmUp(check.first.tool()),
        args: check.first.args().to_vec().into(),
        warm: warm(&check.first),
        ..key.clone()
    };
    let forked = match context.run(warm_up).await.into_result() {
        Ok(_) => Ok(results(Step { warm: warm(&check.second), ..step }).await),
        Err(why) => Err(why),
    };
    context.stop_server(server).await;
    let (fork, fork_texts) = forked?;
    if let Some(surprise) = fork.surprise {
        return Err(surprise.cause);
    }
    if (cold.code, &cold.printed) != (fork.code, &fork.printed) {
        return Err(format!("a fork prints {:?}, and a cold run {:?}", fork.printed, cold.printed));
    }
    if cold_texts.first() == Some(&None) || cold_texts != fork_texts {
        return Err("a fork writes other files than a cold run".to_owned());
    }
    Ok(cold)
}

/// The digest of `args` with the variables of `step`.
pub(super) fn command_digest(step: &Step<'_>, args: &[String]) -> Digest {
    let mut hasher = Hasher::default();
    for (variable, value) in step.env.iter().chain(step.phase_env.iter()) {
        hasher.add(variable).all(value);
    }
    hasher.all(args).finish()
}

/// The result of `work`, which just one compile of the build does under this name.
pub(super) async fn once(member: &Member, name: Digest, work: impl AsyncFnOnce() -> bool) -> bool {
    if let Some(known) = until(|| member.claim(name)).await {
        return known;
    }
    let result = work().await;
    member.settle(name, result);
    result
}

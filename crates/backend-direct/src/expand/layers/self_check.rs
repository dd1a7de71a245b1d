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

/// The outcome of the cold run if the fork's is the same, and else what went wrong.
async fn compare<'a>(
    pipeline: &Pipeline<'_, 'a>,
    key: &Step<'a>,
    front_end: &FrontEnd,
    name: Digest,
) -> Result<Outcome, String> {
    let context = pipeline.context;
    let dir = context.private(&format!("check-{name}"));
    let step_of = |check: &SelfCheck| {
        let output =
            |(index, path)| Output { optional: index > 0, ..Output::new(path, Format::Any) };
        let texts = check.files.iter().map(|(path, text)| (path.clone(), text.clone().into()));
        let outputs = check.outputs.iter().enumerate().map(output).collect();
        Step {
            args: check.cold_args.clone().into(),
            texts: texts.collect(),
            outputs,
            ..key.clone()
        }
    };
    let results = async |check: &SelfCheck, step: Step<'a>| {
        let outcome = context.run(step).await.into_result()?;
        let texts = all(check.outputs.iter().map(|path| context.read(path))).await;
        Ok::<_, String>((outcome, texts.into_iter().map(|(text, _)| text).collect::<Vec<_>>()))
    };
    let mut check = front_end.self_check(&dir, true);
    let (cold, cold_texts) = match results(&check, step_of(&check)).await {
        Ok(found) => found,
        // The command may make errors of warnings.
        Err(_) => {
            check = front_end.self_check(&dir, false);
            results(&check, step_of(&check)).await?
        }
    };

    let (server, cut) = (
        ServerId { digest: name, lifetime: Lifetime::Build },
        check.cut.ok_or("its input has no head")?,
    );
    let warm =
        |front_end: &FrontEnd| Some(Arc::new(Warm { front_end: front_end.clone(), cut, server }));
    let warm_up = Step {
        role: Role::WarmUp(front_end.tool()),
        args: check.first.args().to_vec().into(),
        warm: warm(&check.first),
        ..key.clone()
    };
    let forked = match context.run(warm_up).await.into_result() {
        Ok(_) => results(&check, Step { warm: warm(&check.second), ..step_of(&check) }).await,
        Err(why) => Err(why),
    };
    context.stop_server(server).await;
    let (fork, fork_texts) = forked?;
    if cold_texts[0].is_none() || cold_texts != fork_texts {
        return Err("a fork writes other files than a cold run".to_owned());
    }
    if cold.printed != fork.printed {
        return Err(format!("a fork prints {:?}, and a cold run {:?}", fork.printed, cold.printed));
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

//! The device half of a split compile, in which one run of cicc serves several architectures.
//!
//! That needs identical preprocessed text and equal flags, and that every built-in which the code
//! reaches has been measured to compile alike. It rests on measurement, not on a proof.

mod measurements;
#[cfg(test)]
mod tests;

use cubuild_engine::{OutputFormat, RunResult, Summary, Workplace, all, both};
use cubuild_os::Digest;
use nvcc_phases::{Device, Phase, Tool};

use crate::format::{Format, Mark};
use crate::layers::known_text::Text;
use crate::layers::phase_cache::PhaseKeys;
use crate::layers::shared_preprocessing::preprocess_devices;
use crate::layers::warm_front_ends::choice::Promise;
use crate::layers::{device_cut_off, early_stubs, ptxas_threads, warm_front_ends};
use crate::pipeline::{PhaseFailed, Pipeline, list};
use crate::shortcut::Shortcut;

/// An architecture with its preprocessed text.
#[derive(Clone, Copy)]
struct Chain<'p> {
    device: &'p Device,
    text: &'p Text,
}

/// The summary of the PTX of each architecture.
type Compiled = Result<Vec<Summary>, PhaseFailed>;

struct Devices<'p> {
    pipeline: &'p Pipeline<'p>,
}

/// Takes every architecture from its source to its machine code.
pub(crate) async fn compile_devices(
    pipeline: &Pipeline<'_>,
    preprocess: Promise,
    cicc: Promise,
) -> Compiled {
    let texts = preprocess_devices(pipeline, preprocess).await;
    let mut groups: Vec<(Option<[Digest; 2]>, Vec<Chain<'_>>)> = Vec::new();
    for (device, text) in pipeline.phases.devices.iter().zip(&texts) {
        let Ok(text) = text else { continue };
        let key =
            device.sharing_key().filter(|_| pipeline.share).map(|key| [key, text.summary.digest]);
        match groups.iter_mut().find(|(other, _)| key.is_some() && *other == key) {
            Some((_, members)) => members.push(Chain { device, text }),
            None => groups.push((key, vec![Chain { device, text }])),
        }
    }
    let sharable =
        groups.iter().filter(|(key, _)| key.is_some()).map(|(_, members)| members[0].device.arch);
    if sharable.clone().count() > 1 {
        pipeline.context.explain(format!("the preprocessed source differs for {}", list(sharable)));
    }
    // Each group has its own text, so the first alone would hide what the others could share.
    let (devices, promises) = (Devices { pipeline }, vec![cicc; groups.len()]);
    let runs = groups
        .iter()
        .zip(promises)
        .map(|((_, members), promise)| devices.compile_group(members, promise));
    let compiled = gather(all(runs).await);
    if texts.iter().any(Result::is_err) { Err(PhaseFailed) } else { compiled }
}

/// Runs one architecture's cicc on `text`, by the cheapest way that there is.
pub(crate) async fn translate(
    pipeline: &Pipeline<'_>,
    device: &Device,
    text: &Text,
    promise: Promise,
) -> Result<RunResult, PhaseFailed> {
    Devices { pipeline }.cicc(Chain { device, text }, false, promise).await
}

/// Runs ptxas on the result of that, whose outputs have these summaries.
pub(crate) async fn assemble(
    pipeline: &Pipeline<'_>,
    device: &Device,
    summaries: &[Summary],
) -> Compiled {
    Devices { pipeline }.assemble(device, summaries).await
}

impl Devices<'_> {
    /// Compiles chains whose text is identical. The lowest architecture goes first, and leads.
    async fn compile_group(&self, members: &[Chain<'_>], promise: Promise) -> Compiled {
        let [leader, followers @ ..] = members else { return Ok(Vec::new()) };
        let is_awaited = members.iter().any(|chain| self.pipeline.writes_stubs(chain.device));
        let (device, result) = (leader.device, self.cicc(*leader, is_awaited, promise).await);
        let Ok(result) = result else {
            return self.compile_apart(followers).await.and(Err(PhaseFailed));
        };
        let own = async { Ok::<_, PhaseFailed>(self.assemble(device, &result.summaries).await) };
        let (own, others) = both(own, self.compile_followers(members)).await?;
        gather(vec![own, others])
    }

    /// The result of an architecture's cicc, by the cheapest way that there is.
    async fn cicc(
        &self,
        Chain { device, text }: Chain<'_>,
        is_awaited: bool,
        mut promise: Promise,
    ) -> Result<RunResult, PhaseFailed> {
        let (pipeline, phase) = (self.pipeline, &device.cicc);
        let mut command = pipeline.command(phase);
        // The host compile waits for the kernel stubs of one run, so that goes before the others.
        command.hints.percent_remaining += if is_awaited { 10 } else { 0 };
        let texts = [(&*device.preprocess.outputs[0], text.summary)];
        let keys = PhaseKeys::with_inputs(pipeline, Tool::Cicc, &mut command, &texts, &[]);
        if let Some(result) = keys.restore(pipeline, phase).await {
            return Ok(result);
        }
        text.provide(pipeline, &device.preprocess, &mut command).await?;
        let may_cut_off = keys.loose.is_some()
            && !Mark::Asserts.is_on(text.summary)
            && pipeline.use_cache
            && pipeline.allows(Shortcut::DeviceCutOff);
        if may_cut_off && let Some(baseline) = device_cut_off::recall(pipeline, device).await {
            promise = Promise::default();
            if let Some(result) =
                device_cut_off::attempt(pipeline, device, &command, baseline).await
            {
                keys.store(pipeline, &result).await;
                return Ok(result);
            }
        }
        if is_awaited {
            early_stubs::announce(pipeline, device, &command);
        }
        let result = warm_front_ends::run(pipeline, phase, command, promise).await?;
        keys.store(pipeline, &result).await;
        if may_cut_off {
            pipeline.log.borrow_mut().optimized.push((device.arch, result.clone()));
        }
        Ok(result)
    }

    async fn compile_apart(&self, chains: &[Chain<'_>]) -> Compiled {
        gather(
            all(chains
                .chunks(1)
                .map(|chain| Box::pin(self.compile_group(chain, Promise::default()))))
            .await,
        )
    }

    /// Compiles all members but the first, whose cicc has run. Those that measure alike stay together.
    async fn compile_followers(&self, members: &[Chain<'_>]) -> Compiled {
        let devices: Vec<&Device> = members.iter().map(|chain| chain.device).collect();
        let Some(classes) = measurements::classes(self.pipeline, &devices).await else {
            return self.compile_apart(&members[1..]).await;
        };
        let mut by_class: Vec<(Digest, Vec<Chain<'_>>)> = Vec::new();
        for (chain, class) in members.iter().zip(&classes).skip(1) {
            match by_class.iter_mut().find(|(other, _)| other == class) {
                Some((_, alike)) => alike.push(*chain),
                None => by_class.push((*class, vec![*chain])),
            }
        }
        let compile = async |(class, alike): &(Digest, Vec<Chain<'_>>)| match *class == classes[0] {
            true => self.follow(devices[0], alike).await,
            false => Box::pin(self.compile_group(alike, Promise::default())).await,
        };
        gather(all(by_class.iter().map(compile)).await)
    }

    /// Gives each of `followers` the result of `leader`'s cicc.
    async fn follow(&self, leader: &Device, followers: &[Chain<'_>]) -> Compiled {
        let context = self.pipeline.context;
        let derived = all(followers.iter().map(|chain| self.retarget(leader, chain.device))).await;
        let Some(derived) = derived.into_iter().collect::<Option<Vec<_>>>() else {
            context.explain(format!(
                "{} shares no cicc run: its PTX cannot be retargeted",
                leader.arch
            ));
            return self.compile_apart(followers).await;
        };
        followers.iter().for_each(|chain| self.pipeline.serve(&chain.device.cicc, &leader.cicc));
        let archs = followers.iter().map(|chain| chain.device.arch);
        context.explain(format!(
            "one cicc run serves {}",
            list([leader.arch].into_iter().chain(archs))
        ));
        let pairs = followers.iter().zip(&derived);
        gather(all(pairs.map(|(chain, summaries)| self.assemble(chain.device, summaries))).await)
    }

    /// Writes the follower's PTX and stubs from the leader's, and returns their summaries.
    ///
    /// They are all that later phases read of cicc's outputs.
    async fn retarget(&self, leader: &Device, follower: &Device) -> Option<Vec<Summary>> {
        let name = format!("retarget {} to {}", leader.arch, follower.arch);
        let (leader, follower) = (leader.clone(), follower.clone());
        let derive = move |place: &Workplace<'_>| {
            let mut summaries = Vec::new();
            let pairs = leader.cicc.outputs.iter().zip(&follower.cicc.outputs);
            for (index, ((from, to), format)) in
                pairs.zip([Format::Ptx, Format::Source]).enumerate()
            {
                let text = std::fs::read_to_string(place.path(from)).ok();
                let Some(text) =
                    text.and_then(|text| follower.derive_output(&leader, index, &text))
                else {
                    return Ok(None);
                };
                place.write(to, text.as_bytes())?;
                summaries.push(format.summarize(text.as_bytes(), &place.roots).0);
            }
            Ok(Some(summaries))
        };
        self.pipeline.context.compute(name, derive).await
    }

    /// Runs ptxas on an architecture's PTX. `summaries` are of the PTX and, if there are any, the stubs.
    async fn assemble(&self, device: &Device, summaries: &[Summary]) -> Compiled {
        let (pipeline, ptx) = (self.pipeline, summaries[0]);
        if pipeline.writes_stubs(device) {
            pipeline.stubs.set(summaries.get(1).copied());
            pipeline.context.request.board.notify();
        }
        let ptxas = async |phase: &Phase| {
            let mut command = pipeline.command(phase);
            let keys = PhaseKeys::with_inputs(
                pipeline,
                Tool::Ptxas,
                &mut command,
                &[],
                &[(&device.cicc.outputs[0], ptx)],
            );
            if keys.restore(pipeline, phase).await.is_none() {
                let result = match ptxas_threads::assemble(
                    pipeline,
                    phase,
                    &command,
                    &device.cicc.outputs[0],
                )
                .await
                {
                    Some(result) => pipeline.record_and_check(phase, result)?,
                    None => pipeline.run(phase, command).await?,
                };
                keys.store(pipeline, &result).await;
            }
            Ok(())
        };
        all(device.ptxas.iter().map(ptxas)).await.into_iter().collect::<Result<(), _>>()?;
        Ok(vec![ptx])
    }
}

fn gather(results: Vec<Compiled>) -> Compiled {
    Ok(results.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

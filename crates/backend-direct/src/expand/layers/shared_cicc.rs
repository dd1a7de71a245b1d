//! The device half of a split compile, in which one run of cicc serves several architectures.
//!
//! That needs identical preprocessed text and equal flags, and that every built-in which the code
//! reaches has been measured to compile alike. It rests on measurement, not on a proof.

use cubuild_os::Digest;
use nvcc_phases::{Device, Phase, Tool};

use super::known_text::Text;
use super::measurements::{self, Measurements};
use super::phase_cache::PhaseKeys;
use super::shared_preprocessing::preprocess_devices;
use super::{device_cut_off, warm_front_ends};
use crate::expand::coroutine::{all, both};
use crate::expand::phases::{PhaseFailed, Pipeline, list};
use crate::shortcut::Shortcut;
use crate::step::{Outcome, Step, Summary};

/// An architecture with its preprocessed text.
#[derive(Clone, Copy)]
struct Chain<'p> {
    device: &'p Device,
    text: &'p Text,
}

/// The summary of the PTX of each architecture.
type Compiled = Result<Vec<Summary>, PhaseFailed>;

struct Devices<'p, 'c, 'a> {
    pipeline: &'p Pipeline<'c, 'a>,
    measurements: &'p Measurements,
}

/// Takes every architecture from its source to its machine code.
pub(in crate::expand) async fn compile_devices(
    pipeline: &Pipeline<'_, '_>,
    measurements: &Measurements,
) -> Compiled {
    let texts = preprocess_devices(pipeline).await;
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
    pipeline.context.member.expect(Tool::Cicc, groups.len());
    let devices = Devices { pipeline, measurements };
    let compiled =
        gather(all(groups.iter().map(|(_, members)| devices.compile_group(members))).await);
    if texts.iter().any(Result::is_err) { Err(PhaseFailed) } else { compiled }
}

impl Devices<'_, '_, '_> {
    /// Compiles chains whose text is identical. The lowest architecture goes first, and leads.
    async fn compile_group(&self, members: &[Chain<'_>]) -> Compiled {
        let [leader, followers @ ..] = members else { return Ok(Vec::new()) };
        let is_awaited = members.iter().any(|chain| self.pipeline.writes_stubs(chain.device));
        let (device, outcome) = (leader.device, self.cicc(*leader, is_awaited).await);
        self.pipeline.context.member.pass(Tool::Cicc);
        let Ok(outcome) = outcome else {
            return self.compile_apart(followers).await.and(Err(PhaseFailed));
        };
        let own = async { Ok::<_, PhaseFailed>(self.assemble(device, &outcome.summaries).await) };
        let (own, others) = both(own, self.compile_followers(members)).await?;
        gather(vec![own, others])
    }

    /// The outcome of an architecture's cicc, by the cheapest way that there is.
    async fn cicc(
        &self,
        Chain { device, text }: Chain<'_>,
        is_awaited: bool,
    ) -> Result<Outcome, PhaseFailed> {
        let (pipeline, phase) = (self.pipeline, &device.cicc);
        let mut step = Step { is_awaited, ..pipeline.step(phase) };
        let keys = PhaseKeys::new(pipeline, &step, &[text.summary], &[]);
        if let Some(outcome) = keys.restore(pipeline, phase).await {
            return Ok(outcome);
        }
        text.provide(pipeline, &device.preprocess, &mut step).await?;
        let may_cut_off =
            keys.loose.is_some() && pipeline.use_cache && pipeline.allows(Shortcut::DeviceCutOff);
        if may_cut_off && let Some(outcome) = device_cut_off::attempt(pipeline, device, &step).await
        {
            keys.store(pipeline, &outcome).await;
            return Ok(outcome);
        }
        let outcome = warm_front_ends::run(pipeline, phase, step).await?;
        keys.store(pipeline, &outcome).await;
        if may_cut_off {
            pipeline.account.borrow_mut().optimized.push((device.arch, outcome.clone()));
        }
        Ok(outcome)
    }

    async fn compile_apart(&self, chains: &[Chain<'_>]) -> Compiled {
        gather(all(chains.chunks(1).map(|chain| Box::pin(self.compile_group(chain)))).await)
    }

    /// Compiles all members but the first, whose cicc has run. Those that measure alike stay together.
    async fn compile_followers(&self, members: &[Chain<'_>]) -> Compiled {
        let devices: Vec<&Device> = members.iter().map(|chain| chain.device).collect();
        let Some(classes) = measurements::classes(self.pipeline, self.measurements, &devices).await
        else {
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
            false => Box::pin(self.compile_group(alike)).await,
        };
        gather(all(by_class.iter().map(compile)).await)
    }

    /// Gives each of `followers` the result of `leader`'s cicc.
    async fn follow(&self, leader: &Device, followers: &[Chain<'_>]) -> Compiled {
        let context = self.pipeline.context;
        let derived =
            all(followers.iter().map(|chain| context.retarget(leader, chain.device))).await;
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

    /// Runs ptxas on an architecture's PTX. `summaries` are of the PTX and, if there are any, the stubs.
    async fn assemble(&self, device: &Device, summaries: &[Summary]) -> Compiled {
        let (pipeline, ptx) = (self.pipeline, summaries[0]);
        if pipeline.writes_stubs(device) {
            pipeline.stubs.set(summaries.get(1).copied());
            pipeline.context.has_news.set(true);
        }
        let ptxas = async |phase: &Phase| {
            let step = pipeline.step(phase);
            let keys = PhaseKeys::new(pipeline, &step, &[], &[ptx.digest]);
            if keys.restore(pipeline, phase).await.is_none() {
                keys.store(pipeline, &pipeline.run(phase, step).await?).await;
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

//! The device half of a split compile, in which architectures share cicc runs where they can.

use std::sync::atomic::Ordering;

use cubuild_os::Digest;
use nvcc_phases::{Device, Preprocessed};

use super::{Halt, Split, each, join, list};

#[derive(Clone, Copy)]
struct Chain<'a> {
    device: &'a Device,
    text: &'a Preprocessed,
}

impl Split<'_> {
    pub(super) fn devices(&self, share: bool) -> Result<(), Halt> {
        let devices = &self.phases.devices;
        let texts = self.preprocess_devices(share);
        let mut groups: Vec<(Option<[Digest; 2]>, Vec<_>)> = Vec::new();
        for (device, text) in devices.iter().zip(&texts) {
            let Ok(text) = text else { continue };
            let key = device.sharing_key().filter(|_| share).map(|key| [key, text.exact]);
            match groups.iter_mut().find(|(other, _)| key.is_some() && *other == key) {
                Some((_, members)) => members.push(Chain { device, text }),
                None => groups.push((key, vec![Chain { device, text }])),
            }
        }
        let sharable: Vec<_> = groups
            .iter()
            .filter(|(key, _)| key.is_some())
            .map(|(_, members)| members[0].device.arch)
            .collect();
        if sharable.len() > 1 {
            self.job.explain(format!("the preprocessed source differs for {}", list(&sharable)));
        }
        all(each(&groups, |(_, members)| self.group(members)))?;
        texts.iter().try_for_each(|text| text.as_ref().map(drop).map_err(|_| Halt))
    }

    /// Compiles chains whose preprocessed text is identical, the lowest architecture first.
    fn group(&self, members: &[Chain<'_>]) -> Result<(), Halt> {
        let [leader, followers @ ..] = members else { return Ok(()) };
        let apart = |chains: &[Chain<'_>]| all(each(chains, |chain| self.group(&[*chain])));
        if self
            .obtain(&leader.device.cicc, self.keys(&[&leader.device.cicc], &[leader.text], &[]))
            .is_err()
        {
            return apart(followers).and(Err(Halt));
        }
        std::thread::scope(|scope| {
            let own = scope.spawn(|| self.assemble(leader.device));
            let devices: Vec<&Device> = members.iter().map(|chain| chain.device).collect();
            let rest = self.classes(&devices).and_then(|classes| {
                let Some(classes) = classes else { return apart(followers) };
                let mut distinct = classes.clone();
                distinct.sort_unstable();
                distinct.dedup();
                all(each(distinct, |class| {
                    let alike: Vec<Chain<'_>> = followers
                        .iter()
                        .zip(&classes[1..])
                        .filter(|(_, own)| **own == class)
                        .map(|(chain, _)| *chain)
                        .collect();
                    if class == classes[0] {
                        self.follow(leader.device, &alike)
                    } else {
                        self.group(&alike)
                    }
                }))
            });
            join(own).and(rest)
        })
    }

    /// Gives each of `followers` the result of `leader`'s cicc.
    fn follow(&self, leader: &Device, followers: &[Chain<'_>]) -> Result<(), Halt> {
        let derive = |device: &Device| {
            let texts = leader
                .cicc
                .outputs
                .iter()
                .map(|path| std::fs::read_to_string(self.job.path(path)).ok());
            // The PTX and the stubs are all that later phases read.
            texts
                .take(2)
                .enumerate()
                .map(|(index, text)| device.derive_output(leader, index, &text?))
                .collect::<Option<Vec<_>>>()
        };
        let Some(derived) =
            followers.iter().map(|chain| derive(chain.device)).collect::<Option<Vec<_>>>()
        else {
            self.job.explain(format!(
                "{} shares no cicc run: its PTX cannot be retargeted",
                leader.arch
            ));
            return all(each(followers, |chain| self.group(&[*chain])));
        };
        if !followers.is_empty() {
            let archs: Vec<_> = [leader]
                .into_iter()
                .chain(followers.iter().map(|chain| chain.device))
                .map(|device| device.arch)
                .collect();
            self.job.explain(format!("one cicc run serves {}", list(&archs)));
        }
        all(each(followers.iter().zip(derived), |(chain, texts)| {
            chain
                .device
                .cicc
                .outputs
                .iter()
                .zip(texts)
                .try_for_each(|(path, text)| self.write(path, text))?;
            self.assemble(chain.device)
        }))
    }

    fn assemble(&self, device: &Device) -> Result<(), Halt> {
        let ptx = self.read(device.ptx())?;
        // The fatbin is compressed, so the object itself would not show it.
        self.portable.fetch_and(!self.job.build.roots.appear_in(&ptx), Ordering::Relaxed);
        let digest = Digest::of(&ptx);
        drop(ptx);
        all(each(&device.ptxas, |phase| self.obtain(phase, self.keys(&[phase], &[], &[digest]))))
    }
}

fn all(results: Vec<Result<(), Halt>>) -> Result<(), Halt> {
    results.into_iter().collect()
}

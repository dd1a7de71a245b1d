//! Preprocessing for the host, and once for the architectures that the source cannot tell apart.

use std::sync::atomic::Ordering;

use nvcc_phases::{ArchUses, Device, Phase, Preprocessed};

use super::{Halt, Split, each, list};
use crate::files::lock;
use crate::footprint::absolute;

/// A run of the preprocessor for one architecture.
struct Done<'a> {
    device: &'a Device,
    text: Result<Preprocessed, Halt>,
    /// All that it did with the architecture, if that is known.
    uses: Option<ArchUses>,
}

impl Split<'_> {
    /// The summary of the host's text.
    pub(super) fn preprocess_host(&self, phase: &Phase) -> Result<Preprocessed, Halt> {
        self.recall(phase).map_or_else(|| self.preprocess(phase).map(|(text, _)| text), Ok)
    }

    /// The summary of each architecture's text, in order.
    pub(super) fn preprocess_devices(&self, share: bool) -> Vec<Result<Preprocessed, Halt>> {
        let recalled: Vec<_> = self
            .phases
            .devices
            .iter()
            .map(|device| (device, self.recall(&device.preprocess)))
            .collect();
        let unknown: Vec<&Device> =
            recalled.iter().filter(|(_, text)| text.is_none()).map(|(device, _)| *device).collect();
        if unknown.len() < recalled.len() {
            let archs: Vec<_> = recalled
                .iter()
                .filter(|(_, text)| text.is_some())
                .map(|(device, _)| device.arch)
                .collect();
            self.job.explain(format!(
                "the preprocessed source for {} is known from the last compile",
                list(&archs)
            ));
        }
        let mut made = self.preprocess_all(&unknown, share).into_iter();
        recalled
            .into_iter()
            .map(|(_, text)| text.map(Ok).or_else(|| made.next()).unwrap_or(Err(Halt)))
            .collect()
    }

    /// Makes the text that `phase` reads, if so far only its summary is known.
    pub(super) fn provide_input(&self, phase: &Phase) -> Result<(), Halt> {
        let owed =
            lock(&self.log).recalled.extract_if(.., |(own, _)| own.outputs == phase.inputs).next();
        let Some((preprocess, expected)) = owed else { return Ok(()) };
        let same = self.preprocess(&preprocess)?.0.exact == expected;
        lock(&self.log).outdated |= !same;
        if same { Ok(()) } else { Err(Halt) }
    }

    fn recall(&self, phase: &Phase) -> Option<Preprocessed> {
        let text = self.earlier.get(ArchUses::key_without_list(phase, b"")?)?;
        lock(&self.log).recalled.push((phase.clone(), text.exact));
        self.note(phase, &text, b"");
        Some(text)
    }

    /// Runs the preprocessor, and returns the summary and the bytes of its output.
    fn preprocess(&self, phase: &Phase) -> Result<(Preprocessed, Vec<u8>), Halt> {
        self.execute(phase)?;
        let bytes = self.read(&phase.outputs[0])?;
        let text = Preprocessed::read(&bytes);
        self.note(phase, &text, &bytes);
        Ok((text, bytes))
    }

    fn note(&self, phase: &Phase, text: &Preprocessed, printed: &[u8]) {
        self.portable.fetch_and(!text.sees_file, Ordering::Relaxed);
        let key = ArchUses::key_without_list(phase, printed);
        let mut log = lock(&self.log);
        log.headers.extend_from_slice(&text.headers);
        key.into_iter().for_each(|key| log.summaries.add(key, text));
    }

    /// Writes the text of each of `devices`.
    fn preprocess_all(&self, devices: &[&Device], share: bool) -> Vec<Result<Preprocessed, Halt>> {
        let devices = || devices.iter().copied();
        // Waiting for the first run pays only if other work can use the cores meanwhile.
        let thrifty = share && devices().len() > self.job.build.pool.idle().max(1);
        let mut done: Vec<Done<'_>> = Vec::new();
        let mut next: Vec<&Device> = devices().take(if thrifty { 1 } else { usize::MAX }).collect();
        while !next.is_empty() {
            done.extend(
                each(std::mem::take(&mut next), |device| {
                    Ok(self.preprocess_device(device, thrifty))
                })
                .into_iter()
                .flatten(),
            );
            // Runs that will probably serve others too. Each shows afterwards whether it does.
            for device in devices().filter(|device| serving(&done, device).is_none()) {
                if !done[0]
                    .uses
                    .as_ref()
                    .is_some_and(|uses| next.iter().any(|other| uses.alike(other, device)))
                {
                    next.push(device);
                }
            }
        }
        if done.len() < devices().len() {
            let mut ran: Vec<_> = done.iter().map(|done| done.device.arch).collect();
            ran.sort_unstable();
            self.job.explain(format!(
                "preprocessed for {}; no condition tells the others from these",
                list(&ran)
            ));
        }
        let text = |device: &Device| {
            let leader = serving(&done, device).ok_or(Halt)?;
            let text = leader.text.clone()?;
            if !std::ptr::eq(leader.device, device) {
                let bytes = self.read(&leader.device.preprocess.outputs[0])?;
                self.note(&device.preprocess, &text, &bytes);
                self.write(&device.preprocess.outputs[0], bytes)?;
            }
            Ok(text)
        };
        devices().map(text).collect()
    }

    fn preprocess_device<'a>(&self, device: &'a Device, scan: bool) -> Done<'a> {
        let result = self.preprocess(&device.preprocess);
        // Every run reads cuda_runtime.h, so one that names no header was told to print no markers.
        let uses = result
            .as_ref()
            .ok()
            .filter(|(text, _)| scan && !text.headers.is_empty())
            .and_then(|(text, bytes)| {
                let (files, mut uses) = (self.job.build.files, ArchUses::of_command(device, bytes));
                let source = self.job.build.graph.layout.absolute(&self.job.action.inputs[0]);
                let mut read: Vec<&String> = text.headers.iter().chain([&source]).collect();
                read.sort_unstable();
                read.dedup();
                for path in read {
                    uses.extend(&*files.arch_uses(&absolute(self.job.cwd(), path), self.start)?);
                    if uses.escapes() {
                        return None;
                    }
                }
                Some(uses)
            });
        Done { device, text: result.map(|(text, _)| text), uses }
    }
}

/// The run that was for `device`, or else one that gave the same text.
fn serving<'d, 'a>(done: &'d [Done<'a>], device: &Device) -> Option<&'d Done<'a>> {
    let alike =
        |done: &&Done<'_>| done.uses.as_ref().is_some_and(|uses| uses.alike(done.device, device));
    done.iter().find(|done| std::ptr::eq(done.device, device)).or_else(|| done.iter().find(alike))
}

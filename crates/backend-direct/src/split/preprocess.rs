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
    /// Runs the preprocessor, and returns the summary and the bytes of its output.
    pub(super) fn preprocess(&self, phase: &Phase) -> Result<(Preprocessed, Vec<u8>), Halt> {
        self.execute(phase)?;
        let bytes = self.read(&phase.outputs[0])?;
        let text = Preprocessed::read(&bytes);
        lock(&self.log).headers.extend_from_slice(&text.headers);
        self.portable.fetch_and(!text.sees_file, Ordering::Relaxed);
        Ok((text, bytes))
    }

    /// Writes the preprocessed source of each architecture, and returns their summaries in order.
    pub(super) fn preprocess_devices(&self, share: bool) -> Vec<Result<Preprocessed, Halt>> {
        let devices = &self.phases.devices;
        // Waiting for the first run pays only if other work can use the cores meanwhile.
        let thrifty = share && devices.len() > self.job.build.pool.idle().max(1);
        let mut done: Vec<Done<'_>> = Vec::new();
        let mut next: Vec<&Device> =
            devices.iter().take(if thrifty { 1 } else { usize::MAX }).collect();
        while !next.is_empty() {
            done.extend(
                each(std::mem::take(&mut next), |device| {
                    Ok(self.preprocess_device(device, thrifty))
                })
                .into_iter()
                .flatten(),
            );
            // Runs that will probably serve others too. Each shows afterwards whether it does.
            for device in devices.iter().filter(|device| serving(&done, device).is_none()) {
                if !done[0]
                    .uses
                    .as_ref()
                    .is_some_and(|uses| next.iter().any(|other| uses.alike(other, device)))
                {
                    next.push(device);
                }
            }
        }
        if done.len() < devices.len() {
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
                self.write(
                    &device.preprocess.outputs[0],
                    self.read(&leader.device.preprocess.outputs[0])?,
                )?;
            }
            Ok(text)
        };
        devices.iter().map(text).collect()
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

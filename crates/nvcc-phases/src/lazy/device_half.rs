//! The phases that make a compile's device code, apart from its host half and for the GPUs at hand.

use borsh::{BorshDeserialize, BorshSerialize};
use cuda_arch::Arch;

use crate::phases::{Device, Phase, Phases, Tool};

/// The warnings of cudafe++ and cicc about what is unused. Code that was left out may have used it.
const UNUSED_ON_DEVICE: &str = "--diag_suppress=177,550";

/// The same for the host compiler, which cudafe++ tells what only device code uses.
const UNUSED_ON_HOST: [&str; 2] = ["-Wno-unused", "-Wno-unused-function"];

impl Phases {
    /// These phases for a text from which the bodies of kernels were taken.
    #[must_use]
    pub fn for_outline(&self) -> Self {
        let mut phases = self.without_unused_warnings();
        if let Some(host) = &mut phases.host {
            host.front_end.args.insert(1, UNUSED_ON_DEVICE.to_owned());
            let each = ["variable", "const-variable", "but-set-variable", "local-typedefs"];
            let flags = &mut host.compile.args;
            flags.extend(UNUSED_ON_HOST.map(str::to_owned));
            flags.extend(each.map(|kind| format!("-Wno-unused-{kind}")));
            // The object's symbols and sections must be there to be changed.
            if flags.iter().any(|flag| flag.starts_with("-flto")) {
                flags.push("-fno-lto".to_owned());
            }
        }
        phases
    }

    /// Whether cicc reads C++17 or later.
    pub fn has_constexpr_if(&self) -> bool {
        let standard = |arg: &String| arg.strip_prefix("--c++")?.parse::<u8>().ok();
        let mut args = self.devices.iter().flat_map(|device| &device.cicc.args);
        args.find_map(standard).is_some_and(|year| (17..98).contains(&year))
    }

    /// The phases that make the device code alone. The last writes it as a fatbin.
    pub fn device_half(&self) -> Option<Self> {
        let (mut fatbinary, embedded) = (self.fatbinary.clone()?, &self.host.as_ref()?.fatbin);
        let fatbin = embedded.strip_suffix(".c")?.to_owned();
        let is_output = |arg: &String| arg.starts_with("--create") || arg.ends_with(embedded);
        fatbinary.args.retain(|arg| !is_output(arg));
        fatbinary.args.push(format!("--create={fatbin}"));
        fatbinary.outputs = vec![fatbin];
        let phases = self.without_unused_warnings();
        Some(Self { host: None, fatbinary: Some(fatbinary), warnings: String::new(), ..phases })
    }

    /// These phases with their files in the directory `work`.
    #[must_use]
    pub fn moved_to(mut self, work: &str) -> Self {
        let old = self.module_id_file.rsplit_once('/').map(|(dir, _)| format!("{dir}/"));
        let (old, new) = (old.unwrap_or_default(), format!("{work}/"));
        self.module_id_file = self.module_id_file.replace(&old, &new);
        let of_devices = self.devices.iter_mut().flat_map(|device| {
            [&mut device.preprocess, &mut device.cicc].into_iter().chain(&mut device.ptxas)
        });
        for phase in of_devices.chain(&mut self.fatbinary) {
            let words = phase.args.iter_mut().chain(&mut phase.inputs).chain(&mut phase.outputs);
            words.for_each(|word| *word = word.replace(&old, &new));
        }
        self
    }

    /// A device half with just the images that the driver would choose for these GPUs, if any GPU has one.
    pub fn for_gpus(&self, gpus: &[Arch]) -> Option<Self> {
        let mut fatbinary = self.fatbinary.clone()?;
        let is_packed = |path: &String| fatbinary.inputs.contains(path);
        let code = self.devices.iter().flat_map(|device| &device.ptxas);
        let code = code.filter_map(|phase| phase.arch.zip(phase.outputs.first()));
        let ptx = self.devices.iter().map(|device| (device.arch, &device.cicc.outputs[0]));
        let mut chosen: Vec<String> = Vec::new();
        for gpu in gpus {
            let code =
                code.clone().filter(|(arch, path)| arch.code_runs_on(*gpu) && is_packed(path));
            let ptx = ptx.clone().filter(|(arch, path)| arch.ptx_runs_on(*gpu) && is_packed(path));
            let fitting = [Vec::from_iter(code), Vec::from_iter(ptx)];
            let images = fitting.into_iter().find(|images| !images.is_empty()).unwrap_or_default();
            let newest = images.iter().map(|(arch, _)| arch.number()).max();
            let best = images.into_iter().filter(|(arch, _)| Some(arch.number()) == newest);
            chosen.extend(best.map(|(_, path)| path.clone()));
        }
        let is_chosen = |phase: &Phase| phase.outputs.iter().any(|path| chosen.contains(path));
        let mut devices = self.devices.clone();
        devices.iter_mut().for_each(|device| device.ptxas.retain(is_chosen));
        devices.retain(|device| !device.ptxas.is_empty() || is_chosen(&device.cicc));
        let (kept, dropped) = fatbinary.inputs.into_iter().partition(|path| chosen.contains(path));
        let dropped: Vec<String> = dropped;
        fatbinary.args.retain(|arg| !dropped.iter().any(|path| arg.ends_with(path)));
        fatbinary.inputs = kept;
        (!devices.is_empty()).then(|| Self { devices, fatbinary: Some(fatbinary), ..self.clone() })
    }

    /// Has ptxas make the code of one kernel alone.
    pub fn assemble_only(&mut self, symbol: &str) {
        let names_entries = |arg: &String| arg.starts_with("--entry") || arg == "-e";
        let phases = self.devices.iter_mut().flat_map(|device| &mut device.ptxas);
        for phase in phases.filter(|phase| !phase.args.iter().any(names_entries)) {
            phase.args.push(format!("--entry={symbol}"));
        }
    }

    fn without_unused_warnings(&self) -> Self {
        let mut phases = self.clone();
        let flags = phases.devices.iter_mut().map(|device| &mut device.cicc.args);
        flags.for_each(|args| args.insert(1, UNUSED_ON_DEVICE.to_owned()));
        phases
    }
}

/// A phase in a stored device half. Its tool follows from its place there.
type StoredPhase = (Option<String>, usize, Vec<String>, Vec<String>, Vec<String>);
type StoredDevice = (StoredPhase, StoredPhase, Vec<StoredPhase>);
type Variables = Vec<(String, Option<String>)>;
type StoredHalf = (Variables, String, String, Vec<StoredDevice>, Option<StoredPhase>);

/// Only a device half can be stored, and only one whose flags are all known.
impl BorshSerialize for Phases {
    fn serialize<W: std::io::Write>(&self, writer: &mut W) -> std::io::Result<()> {
        let phase = |phase: &Phase| -> StoredPhase {
            let Phase { arch, number, args, inputs, outputs, .. } = phase.clone();
            (arch.map(|arch| arch.to_string()), number, args, inputs, outputs)
        };
        let device = |device: &Device| -> StoredDevice {
            (
                phase(&device.preprocess),
                phase(&device.cicc),
                device.ptxas.iter().map(phase).collect(),
            )
        };
        let Self { env, module_id_file, module_id, devices, fatbinary, .. } = self;
        let devices = Vec::from_iter(devices.iter().map(device));
        (env, module_id_file, module_id, devices, fatbinary.as_ref().map(phase)).serialize(writer)
    }
}

impl BorshDeserialize for Phases {
    fn deserialize_reader<R: std::io::Read>(reader: &mut R) -> std::io::Result<Self> {
        let (env, module_id_file, module_id, devices, fatbinary) =
            StoredHalf::deserialize_reader(reader)?;
        let phase = |tool, (arch, number, args, inputs, outputs): StoredPhase| {
            let arch = arch.and_then(|name| name.parse().ok());
            Phase { tool, arch, number, args, inputs, outputs }
        };
        let device = |(preprocess, cicc, ptxas): StoredDevice| {
            let (preprocess, cicc) = (phase(Tool::Preprocess, preprocess), phase(Tool::Cicc, cicc));
            let ptxas = ptxas.into_iter().map(|ptxas| phase(Tool::Ptxas, ptxas)).collect();
            Some(Device { arch: cicc.arch?, preprocess, cicc, ptxas })
        };
        let devices: Option<Vec<Device>> = devices.into_iter().map(device).collect();
        Ok(Self {
            env,
            warnings: String::new(),
            module_id_file,
            module_id,
            host: None,
            devices: devices.ok_or(std::io::ErrorKind::InvalidData)?,
            fatbinary: fatbinary.map(|fatbinary| phase(Tool::Fatbinary, fatbinary)),
            unknown_front_end_flag: None,
        })
    }
}

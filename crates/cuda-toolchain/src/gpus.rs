//! The GPUs and the driver of this machine.

use std::path::Path;

use cubuild_os::{path_text, which};
use cuda_arch::{Arch, Gpus, Version};
use cuda_model::internal::Emulator;

use crate::dirs::expand;
use crate::found::Found;

/// NVIDIA's driver.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Driver {
    /// Its own version, such as 580.65.06.
    pub version: String,
    /// The newest CUDA whose PTX it compiles.
    pub cuda: Version,
}

impl Found {
    /// Looks for GPUs, and records the answer in the toolchain. A cross build never looks.
    pub fn probe_gpus(&mut self) {
        self.toolchain.gpus = match self.cross {
            _ if self.toolchain.emulator.is_some() => Gpus::Found(vec![Emulator::DEFAULT_DEVICE]),
            true => Gpus::Absent("this is a cross build".to_owned()),
            false => self.gpus().map_or_else(Gpus::Absent, Gpus::Found),
        };
    }

    fn gpus(&self) -> Result<Vec<Arch>, String> {
        // Starting the driver takes long. Its device files are made anew whenever the GPUs can change.
        let devices: Vec<String> =
            expand(Path::new("/dev"), "nvidia*").iter().map(path_text).collect();
        let ask = |args: &[&str]| {
            let answer = match devices.is_empty() {
                true => self.prober.run(args)?,
                false => self.prober.cached(args, |_| Some(devices.clone()))?,
            };
            parse_gpus(&answer).ok_or_else(|| format!("`{}` answered {:?}", args[0], answer.trim()))
        };
        let from_toolkit = || {
            let bin = format!("{}/bin", self.toolchain.toolkit.root);
            let query = which("__nvcc_device_query", Some(bin.as_ref()));
            ask(&[&path_text(query.ok_or("the toolkit has no GPU probe")?)])
        };
        let from_driver = || {
            // nvidia-smi would list the GPUs that CUDA_VISIBLE_DEVICES hides.
            let hides_none = self.prober.env.iter().all(|(name, _)| name != "CUDA_VISIBLE_DEVICES");
            let smi = self.prober.locate("nvidia-smi").filter(|_| hides_none)?;
            ask(&[&smi, "--query-gpu=compute_cap", "--format=csv,noheader"]).ok()
        };
        from_toolkit().or_else(|why| from_driver().ok_or_else(|| format!("none was found ({why})")))
    }

    /// The driver, if nvidia-smi finds one.
    pub fn driver(&self) -> Option<Driver> {
        let answer = self.prober.run(&[&self.prober.locate("nvidia-smi")?, "--query"]).ok()?;
        let field = |name: &str| {
            answer.lines().find_map(|line| {
                line.strip_prefix(name)?.split_once(':')?.1.split_whitespace().next()
            })
        };
        Some(Driver {
            version: field("Driver Version")?.to_owned(),
            cuda: field("CUDA Version")?.parse().ok()?,
        })
    }
}

/// The architectures that a GPU probe lists, each once. Anything but such a list gives none.
pub fn parse_gpus(answer: &str) -> Option<Vec<Arch>> {
    let words = answer
        .split(|c: char| c == ',' || c == ';' || c.is_whitespace())
        .filter(|word| !word.is_empty());
    let mut gpus: Vec<Arch> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
    gpus.sort_unstable();
    gpus.dedup();
    Some(gpus).filter(|gpus| !gpus.is_empty())
}

//! NVIDIA's programs that no build needs, such as nvdisasm, compute-sanitizer and ncu.

use std::path::Path;

use cubuild_os::path_text;

use crate::dirs::expand;
use crate::found::Found;
use crate::query::Query;

/// Where a toolkit has such programs, below its root.
const PLACES: [&str; 3] = ["bin", "compute-sanitizer", "nsight-compute*"];

impl Found {
    /// One of NVIDIA's programs: this toolkit's own, or the one on `PATH`, or another toolkit's.
    ///
    /// The error says how to install it.
    pub fn tool(&self, name: &str) -> Result<String, String> {
        let toolkit = &self.toolchain.toolkit;
        let of_this =
            self.has_toolkit().then(|| in_toolkit(Path::new(&toolkit.root), name)).flatten();
        let of_others = || {
            let others = Query::new(self.prober.env.clone()).toolkits().ok()?;
            others.into_iter().find_map(|(_, other)| in_toolkit(Path::new(&other.ok()?.root), name))
        };
        of_this.or_else(|| self.prober.locate(name)).or_else(of_others).ok_or_else(|| {
            let release = if toolkit.version().major() >= 13 { toolkit.version().release() } else { "13.0".to_owned() };
            let get = match name {
                "nvdisasm" | "cuobjdump" => format!(
                    "run `cubuild toolkit install {release} --with cuobjdump`, or install conda's cuda-{name}"
                ),
                "compute-sanitizer" => "install conda's cuda-sanitizer-api, or NVIDIA's package cuda-sanitizer".to_owned(),
                "ncu" => "install conda's nsight-compute, or NVIDIA's package cuda-nsight-compute".to_owned(),
                _ => "install it, or give its path".to_owned(),
            };
            format!("`{name}` was not found in a toolkit or on PATH; {get}")
        })
    }

    /// The GPUs that programs may use, as `CUDA_VISIBLE_DEVICES` would name each.
    pub fn visible_gpus(&self) -> Vec<String> {
        // Each process has an emulated device of its own, so there are none to hand out.
        if self.toolchain.emulator.is_some() {
            return Vec::new();
        }
        let given = self.prober.env.iter().find(|(name, _)| *name == "CUDA_VISIBLE_DEVICES");
        if let Some((_, list)) = given {
            // The driver stops at the first entry that is no GPU.
            let is_gpu = |name: &&str| {
                name.parse::<u32>().is_ok() || name.starts_with("GPU-") || name.starts_with("MIG-")
            };
            let list = path_text(list);
            return list.split(',').map(str::trim).take_while(is_gpu).map(str::to_owned).collect();
        }
        let listed =
            self.prober.locate("nvidia-smi").and_then(|smi| self.prober.run(&[&smi, "-L"]).ok());
        let count =
            listed.unwrap_or_default().lines().filter(|line| line.starts_with("GPU ")).count();
        (0..count).map(|index| index.to_string()).collect()
    }
}

fn in_toolkit(root: &Path, name: &str) -> Option<String> {
    let mut dirs = PLACES.into_iter().flat_map(|place| expand(root, place));
    dirs.find_map(|dir| cubuild_os::which(name, Some(dir.as_os_str()))).map(path_text)
}

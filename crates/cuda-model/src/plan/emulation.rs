//! The compiles of a source whose kernels are to run on the CPU.
//!
//! clang compiles each CUDA source twice. The first run makes LLVM bitcode of the device's half. The
//! second compiles the host's half, and the emulator's plugin joins the two into an ordinary object.
//! Separable code then needs no device link.

use cuda_arch::{Arch, ArchSet, DeviceCode, DeviceDebug, Emit, OptLevel, Options, Variant};

use super::compile::Mode;
use super::deps::Dep;
use super::recipe::{Recipe, Recipes};
use super::sources::Source;
use super::{Object, Planner, strings};
use crate::toolchain::Emulator;
use crate::{ActionKind, CudaCompiler, FilePath, Language, NoticeKind, Problem, Settings, Usage};

/// The libraries of the toolkit that work under emulation: the emulator stands in for the first
/// three, and the others need no GPU.
const WORKING_LIBRARIES: [&str; 8] =
    ["cudart", "cudart_static", "cudadevrt", "toolkit", "culibos", "nvtx3", "nvToolsExt", "nvrtc"];

/// Which of the two runs of clang a compile is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Half {
    Device,
    Host,
}

/// The flags that only one of the two runs has. They follow all others.
#[derive(Default)]
pub(super) struct HalfFlags {
    device: Vec<String>,
    host: Vec<String>,
}

impl<'a> Planner<'a> {
    /// The emulator, if it runs the kernels of this target. Device code alone stays as a GPU takes it.
    pub(super) fn emulator(&self, index: usize) -> Option<&'a Emulator> {
        self.toolchain.emulator.as_ref().filter(|_| !self.project.targets[index].kind.is_device())
    }

    /// The architecture of the device that a target's program sees: the oldest that it asks for.
    fn emulated_device(&mut self, index: usize) -> Arch {
        let oldest = self.all_requested(&self.planned[index].settings.clone()).into_iter().min();
        let device = oldest.unwrap_or(Emulator::DEFAULT_DEVICE).generic();
        self.graph.notify(
            NoticeKind::Requested,
            format!("kernels run on the CPU, as on an sm_{device} GPU"),
        );
        device
    }

    fn all_requested(&mut self, settings: &Settings) -> Vec<Arch> {
        let flags = [&settings.usage.flags.cuda[..], &self.options.flags.cuda].concat();
        let by_flags = self.user_flags(&flags).named_architectures();
        self.requested(settings).iter().map(|(arch, _)| arch).chain(by_flags).collect()
    }

    /// Of the architectures that a source would have, the one that the emulated device would take.
    /// If none runs there, the oldest is compiled, and its kernels fail to launch as they would there.
    pub(super) fn emulated_architecture(&mut self, index: usize, all: &ArchSet) -> ArchSet {
        let device = self.emulated_device(index);
        let mut each = all.iter().map(|(arch, _)| arch);
        let best = all.iter().map(|(arch, _)| arch).rfind(|arch| arch.number() <= device.number());
        [(best.or(each.next()).unwrap_or(device), Emit::Ptx)].into_iter().collect()
    }

    /// The recipe for both halves. The flags that were written for nvcc are translated.
    pub(super) fn emulated_recipe(
        &mut self,
        index: usize,
        emulator: &Emulator,
        mut usage: Usage,
        mut options: Options,
    ) -> Result<Recipe, Problem> {
        // clang's own default for CUDA would fuse more in host code than any host compiler does.
        let mut own = vec!["-ffp-contract=on".to_owned()];
        own.append(&mut usage.flags.host);
        let mut device = strings([
            "--cuda-device-only",
            "-emit-llvm",
            "--cuda-noopt-device-debug",
            "-w",
            "-fno-sanitize=all",
            "-fno-vectorize",
            "-fno-slp-vectorize",
            "-fno-lto",
            // The host's flags for arithmetic are not the kernels'.
            "-fno-fast-math",
            // clang would exploit what C++ leaves undefined where nvcc does not, and kernels rely on
            // that: punned types, saturating conversions, and shuffles of unset values.
            "-fno-strict-aliasing",
            "-fno-strict-float-cast-overflow",
            "-Xclang",
            "-no-enable-noundef-analysis",
            // It would also assume that an allocation succeeds if nothing uses the memory.
            "-fno-builtin-malloc",
        ])
        .to_vec();
        let is_unfused;
        if self.toolchain.cuda_compiler == CudaCompiler::Clang {
            own.extend_from_slice(&usage.flags.cuda);
            is_unfused = usage.flags.cuda.iter().any(|flag| flag == "-ffp-contract=off");
        } else {
            let user = self.user_flags(&usage.flags.cuda);
            own.extend(user.for_clang()?);
            options.device_code = options.device_code.max(user.device_code());
            options.fast_math |= user.has("-use_fast_math");
            options.device_debug =
                if user.device_debug() { DeviceDebug::Full } else { options.device_debug };
            let flushes =
                user.values("-ftz").last().map_or(options.fast_math, |value| value == "true");
            own.extend(flushes.then(|| "-fgpu-flush-denormals-to-zero".to_owned()));
            is_unfused = user.values("-fmad").last().is_some_and(|value| value == "false");
        }
        let fusing = if is_unfused { "off" } else { "fast-honor-pragmas" };
        device.push(format!("-ffp-contract={fusing}"));
        usage.flags.cxx = own;

        // As with nvcc, kernels are optimised whatever the host's level. But where host code is
        // built for a debugger, so are they.
        let is_for_debugger = options.device_debug == DeviceDebug::Full
            || (options.debug && options.opt_level == Some(OptLevel::O0));
        device.push(if is_for_debugger { "-O0" } else { "-O3" }.to_owned());
        options.debug |= is_for_debugger;

        let mut recipe = self.host_recipe(&usage, &options, Language::Cxx, true)?;
        let dir = &emulator.include_dir;
        let switches = [
            // The emulator's reports name lines.
            (!options.debug, "-gline-tables-only"),
            (options.device_code != DeviceCode::Whole, "-fgpu-rdc"),
            (options.fast_math, "-fgpu-approx-transcendentals"),
        ];
        recipe
            .head
            .extend(switches.into_iter().filter(|(on, _)| *on).map(|(_, flag)| flag.to_owned()));
        let version = self.toolchain.toolkit.version();
        recipe.head.extend([
            // Libraries such as CUTLASS choose their instructions by these.
            format!("-D__CUDACC_VER_MAJOR__={}", version.major()),
            format!("-D__CUDACC_VER_MINOR__={}", version.minor()),
            format!("-D__CUDACC_VER_BUILD__={}", version.patch()),
            format!("--cuda-path={}", self.toolchain.toolkit.clang_root),
            format!("-DCUBUILD_EMULATED={}", self.emulated_device(index)),
        ]);
        recipe.head.extend(strings([
            "--no-offload-new-driver",
            "-nocudainc",
            "-include",
            &format!("{dir}/cubuild_prelude.h"),
            "-idirafter",
            &format!("{dir}/fallback"),
            "-ivfsoverlay",
            &format!("{dir}/overlay.json"),
            "-Qunused-arguments",
            "-Wno-unknown-cuda-version",
            "-Wno-unknown-warning-option",
            "-Wno-pass-failed",
            "-Wno-c++11-narrowing",
        ]));
        // The stacks of kernels' threads must be the runtime's own, even under AddressSanitizer.
        let host = strings([
            "--cuda-host-only",
            "-fsanitize-address-use-after-return=never",
            &format!("-fpass-plugin={}", emulator.plugin),
        ]);
        recipe.halves = HalfFlags { device, host: host.to_vec() };
        Ok(recipe)
    }

    /// Plans both runs of clang for a source.
    pub(super) fn compile_emulated(
        &mut self,
        recipes: &mut Recipes,
        source: &Source<'_>,
        architectures: &ArchSet,
        object: &FilePath,
    ) {
        for (half, output) in [(Half::Device, bitcode_of(object)), (Half::Host, object.clone())] {
            self.compile(recipes, source, architectures.clone(), Mode::Emulated(half), output);
        }
    }

    /// The flags that make a compile one half, and the file that it reads besides its source.
    pub(super) fn half_flags(
        &self,
        half: Half,
        recipe: &Recipe,
        architectures: &ArchSet,
        output: &FilePath,
    ) -> (Vec<String>, Option<FilePath>) {
        // clang has no architectures of a family.
        let plain =
            |arch: Arch| if arch.variant() == Variant::Family { arch.generic() } else { arch };
        let mut flags: Vec<String> = architectures
            .iter()
            .map(|(arch, _)| format!("--cuda-gpu-arch=sm_{}", plain(arch)))
            .collect();
        let bitcode = if half == Half::Host { bitcode_of(output) } else { output.clone() };
        // Both halves derive the names of static kernels and variables from this.
        flags.push(format!("-cuid={}/{bitcode}", self.project.name));
        if half == Half::Device {
            return ([flags, recipe.halves.device.clone()].concat(), None);
        }
        flags.extend_from_slice(&recipe.halves.host);
        flags.extend(strings([
            "-Xclang",
            "-fcuda-include-gpubinary",
            "-Xclang",
            &self.layout.argument(&bitcode),
        ]));
        (flags, Some(bitcode))
    }

    /// Gives a binary that calls CUDA's runtime, but has no CUDA source, the choice of its device.
    pub(super) fn choose_emulated_device(&mut self, index: usize, sources: &[Source<'_>]) {
        let is_linked = self.project.targets[index].kind.is_linked();
        let Some(emulator) =
            self.emulator(index).filter(|_| is_linked && self.planned[index].uses_cuda)
        else {
            return;
        };
        if sources.iter().any(|source| source.language == Language::Cuda && !source.omitted()) {
            return;
        }
        let (header, device) =
            (format!("{}/cubuild_device.h", emulator.include_dir), self.emulated_device(index));
        let path = self.intermediate(index, "emulated-device.o");
        let args = strings([
            &self.toolchain.host.cxx,
            "-fPIC",
            &format!("-DCUBUILD_EMULATED={device}"),
            "-x",
            "c++",
            "-c",
            &header,
            "-o",
            &self.layout.argument(&path),
        ]);
        let description = format!("compile the choice of the device ({})", self.nodes[index].name);
        let mut action =
            self.tool_action(ActionKind::Compile, description, args.to_vec(), path.clone(), false);
        action.inputs.push(FilePath::new(&header));
        self.graph.actions.push(action);
        self.planned[index].objects.push(Object { path, relocatable: None });
    }

    /// Says which of a target's libraries need a GPU. A program links them, and stops if it calls one.
    pub(super) fn warn_of_gpu_libraries(&mut self, index: usize) {
        for edge in self.nodes[index].edges.iter().filter(|_| self.toolchain.emulator.is_some()) {
            let Dep::Library(name, _) = edge.dep else { continue };
            if name.strip_prefix("cuda::").is_some_and(|own| !WORKING_LIBRARIES.contains(&own)) {
                let target = self.nodes[index].name;
                let notice =
                    format!("`{name}` is not emulated, so `{target}` stops where that needs a GPU");
                self.graph.notify(NoticeKind::Warning, notice);
            }
        }
    }
}

fn bitcode_of(object: &FilePath) -> FilePath {
    object.with_suffix(".bc")
}

//! The compiles of a source whose kernels are to run on the CPU.
//!
//! clang compiles each CUDA source twice. The first run makes LLVM bitcode of the device's half. The
//! second compiles the host's half, and the emulator's plugin joins the two into an ordinary object.
//! Separable code then needs no device link.

use cuda_arch::{DeviceCode, DeviceDebug, OptLevel, Options, escape};

use super::pass::{CompilePass, Object};
use super::recipe::Recipe;
use crate::action::{Action, ActionKind};
use crate::error::Problem;
use crate::graph::NoticeKind;
use crate::lists::{flag_if, strings};
use crate::path::FilePath;
use crate::plan::architectures::emulated_device;
use crate::plan::draft::Draft;
use crate::plan::resolve::nodes::Dep;
use crate::settings::{Language, Usage};
use crate::toolchain::{CudaCompiler, Emulator};

/// The libraries of the toolkit that work under emulation: the emulator stands in for the first
/// three, and the others need no GPU.
const WORKING_LIBRARIES: [&str; 8] =
    ["cudart", "cudart_static", "cudadevrt", "toolkit", "culibos", "nvtx3", "nvToolsExt", "nvrtc"];

/// The flags of the run that compiles the kernels.
const DEVICE_HALF: [&str; 14] = [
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
];

/// clang would warn of code and of flags that nvcc takes in silence.
const SILENCED: [&str; 5] = [
    "-Qunused-arguments",
    "-Wno-unknown-cuda-version",
    "-Wno-unknown-warning-option",
    "-Wno-pass-failed",
    "-Wno-c++11-narrowing",
];

/// The recipe for both halves. The flags that were written for nvcc are translated.
pub(super) fn emulated_recipe(
    pass: CompilePass<'_>,
    emulator: &Emulator,
    mut usage: Usage,
    mut options: Options,
    draft: &mut Draft,
) -> Result<Recipe, Problem> {
    let (cx, toolkit) = (pass.cx, &pass.cx.toolchain.toolkit);
    // clang's own default for CUDA would fuse more in host code than any host compiler does.
    let mut flags = strings(["-ffp-contract=on"]);
    flags.append(&mut usage.flags.host);
    let is_unfused = if cx.toolchain.cuda_compiler == CudaCompiler::Clang {
        flags.extend_from_slice(&usage.flags.cuda);
        usage.flags.cuda.iter().any(|flag| flag == "-ffp-contract=off")
    } else {
        let user = cx.user_flags(&usage.flags.cuda);
        flags.extend(user.for_clang().map_err(untranslatable)?);
        options.device_code = options.device_code.max(user.device_code());
        options.fast_math |= user.has("-use_fast_math");
        if user.has("-G") {
            options.device_debug = DeviceDebug::Full;
        }
        let flushes = user.values("-ftz").pop().map_or(options.fast_math, |value| value == "true");
        flags.extend(flag_if(flushes, "-fgpu-flush-denormals-to-zero"));
        user.values("-fmad").pop().is_some_and(|value| value == "false")
    };
    usage.flags.cxx = flags;
    // As with nvcc, kernels are optimised whatever the host's level. But where host code is
    // built for a debugger, so are they.
    let is_for_debugger = options.device_debug == DeviceDebug::Full
        || (options.debug && options.opt_level == Some(OptLevel::O0));
    options.debug |= is_for_debugger;

    let mut recipe = Recipe::for_host(cx, &usage, &options, Language::Cxx, true)?;
    let (head, dir, version) = (&mut recipe.head, &emulator.include_dir, toolkit.version());
    // The emulator's reports name lines.
    head.extend(flag_if(!options.debug, "-gline-tables-only"));
    head.extend(flag_if(options.device_code != DeviceCode::Whole, "-fgpu-rdc"));
    head.extend(flag_if(options.fast_math, "-fgpu-approx-transcendentals"));
    head.extend([
        // Libraries such as CUTLASS choose their instructions by these.
        format!("-D__CUDACC_VER_MAJOR__={}", version.major()),
        format!("-D__CUDACC_VER_MINOR__={}", version.minor()),
        format!("-D__CUDACC_VER_BUILD__={}", version.patch()),
        format!("--cuda-path={}", toolkit.clang_root),
        format!("-DCUBUILD_EMULATED={}", emulated_device(cx, &pass.node.settings, draft)),
    ]);
    head.extend(strings(["--no-offload-new-driver", "-nocudainc"]));
    head.extend(strings(["-include", &format!("{dir}/cubuild_prelude.h")]));
    head.extend(strings(["-idirafter", &format!("{dir}/fallback")]));
    head.extend(strings(["-ivfsoverlay", &format!("{dir}/overlay.json")]));
    head.extend(strings(SILENCED));

    let fusing = if is_unfused { "-ffp-contract=off" } else { "-ffp-contract=fast-honor-pragmas" };
    let level = if is_for_debugger { "-O0" } else { "-O3" };
    recipe.device_half = [strings(DEVICE_HALF), strings([fusing, level])].concat();
    // The stacks of kernels' threads must be the runtime's own, even under AddressSanitizer.
    recipe.host_half = strings(["--cuda-host-only", "-fsanitize-address-use-after-return=never"]);
    recipe.host_half.push(format!("-fpass-plugin={}", emulator.plugin));
    Ok(recipe)
}

fn untranslatable(flag: &str) -> Problem {
    // A flag that nvcc has dropped has advice of its own.
    if let Err(error) = escape::check_flag(flag) {
        return error.into();
    }
    let message = format!(
        "`{flag}` is no known option of nvcc, so it cannot be translated for `--emulate`; if it is for the host compiler, move it to `host-flags`"
    );
    Problem::about(flag, message).under("cuda-flags")
}

/// Under emulation, the object that chooses the device of a binary which has no CUDA source to do so.
pub(super) fn choice_of_device(pass: CompilePass<'_>, draft: &mut Draft) -> Option<Object> {
    let CompilePass { cx, node, .. } = pass;
    let header = format!("{}/cubuild_device.h", pass.emulator()?.include_dir);
    let define = format!("-DCUBUILD_EMULATED={}", emulated_device(cx, &node.settings, draft));
    let path = node.intermediate("emulated-device.o");
    let mut args = strings([&cx.toolchain.host.cxx, "-fPIC", &define, "-x", "c++"]);
    args.extend(strings(["-c", &header, "-o", &cx.layout.argument(&path)]));
    let description = format!("compile the choice of the device ({})", node.name);
    let mut action = Action::new(ActionKind::Compile, description, args, path.clone());
    action.inputs.push(FilePath::new(&header));
    draft.graph.actions.push(cx.with_tools(action, false));
    Some(Object { path, relocatable: None })
}

/// Under emulation, says which of a target's libraries need a GPU. A program links them all the same.
pub(super) fn warn_of_gpu_libraries(pass: CompilePass<'_>, draft: &mut Draft) {
    let target = pass.node.name;
    for edge in pass.node.edges.iter().filter(|_| pass.emulator().is_some()) {
        let Dep::Library(name, _) = edge.dep else { continue };
        if name.strip_prefix("cuda::").is_some_and(|short| !WORKING_LIBRARIES.contains(&short)) {
            let notice =
                format!("`{name}` is not emulated, so `{target}` stops where that needs a GPU");
            draft.graph.notify(NoticeKind::Warning, notice);
        }
    }
}

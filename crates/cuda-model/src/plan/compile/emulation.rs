//! What differs in the compile of a source whose kernels are to run on the CPU.
//!
//! The emulator works from the PTX of one architecture, and its reports name lines.

use cuda_arch::{DeviceCode, DeviceDebug, OptLevel, Options};

use super::pass::{CompilePass, Object};
use super::standard::remove_nvcc_flags;
use crate::action::{Action, ActionKind};
use crate::lists::strings;
use crate::path::FilePath;
use crate::plan::architectures::emulated_device;
use crate::plan::draft::Draft;
use crate::settings::Usage;
use crate::toolchain::Emulator;

/// Changes the settings of a CUDA source.
pub(super) fn adapt_to_emulator(
    pass: CompilePass<'_>,
    emulator: &Emulator,
    usage: &mut Usage,
    options: &mut Options,
    draft: &mut Draft,
) {
    let user = pass.cx.user_flags(&usage.flags.cuda);
    // Code for link-time optimisation has no PTX.
    options.device_code = options.device_code.max(user.device_code()).min(DeviceCode::Relocatable);
    // As on a GPU, kernels are optimised whatever the host's level. But where host code is built for a
    // debugger, so are they.
    let is_for_debugger =
        user.has("-G") || (options.debug && options.opt_level == Some(OptLevel::O0));
    let is_full = is_for_debugger || options.device_debug == DeviceDebug::Full;
    options.device_debug = if is_full { DeviceDebug::Full } else { DeviceDebug::LineInfo };
    remove_nvcc_flags(&mut usage.flags.cuda, |flag| {
        flag.chooses_architectures() || flag.asks_for_lto() || flag.name() == "-lineinfo"
    });
    usage.flags.host.splice(0..0, Emulator::host_flags(options.debug || user.has("-g")));
    usage.defines.push(Emulator::define(emulated_device(pass.cx, &pass.node.settings, draft)));
    usage.flags.cuda.extend(strings(["-include", &emulator.device_choice]));
}

/// Under emulation, the object that chooses the device of a binary which has no CUDA source to do so.
pub(super) fn choice_of_device(pass: CompilePass<'_>, draft: &mut Draft) -> Option<Object> {
    let CompilePass { cx, node, .. } = pass;
    let header = &pass.emulator()?.device_choice;
    let define = format!("-D{}", Emulator::define(emulated_device(cx, &node.settings, draft)));
    let path = node.intermediate("emulated-device.o");
    let mut args = strings([&cx.toolchain.host.cxx, "-fPIC", &define, "-x", "c++"]);
    args.extend(strings(["-c", header, "-o", &cx.layout.argument(&path)]));
    let description = format!("compile the choice of the device ({})", node.name);
    let mut action = Action::new(ActionKind::Compile, description, args, path.clone());
    action.inputs.push(FilePath::new(header));
    draft.graph.actions.push(cx.with_tools(action, false));
    Some(Object { path, relocatable: None })
}

//! Which architectures some settings ask for, and the notices that tell the user why.

use cuda_arch::nvcc::Arguments;
use cuda_arch::{Arch, ArchSet, Emit, Gpus, Request};

use super::context::Context;
use super::draft::Draft;
use crate::error::Problem;
use crate::graph::NoticeKind;
use crate::settings::Settings;
use crate::toolchain::{Emulator, Toolchain};

/// The architectures that `settings` ask for, before any file restricts them.
pub(super) fn requested_architectures(
    cx: &Context<'_>,
    settings: &Settings,
    draft: &mut Draft,
) -> ArchSet {
    let request = settings.architectures.as_ref();
    let arguments = flags_of(cx, settings);
    // Under emulation such flags are taken out, and only say what the planner is to choose from.
    if cx.toolchain.emulator.is_some() && request.is_none() {
        let named = ArchSet::from_iter(arguments.architectures().map(|arch| (arch, Emit::Both)));
        if !named.is_empty() {
            return named;
        }
    }
    let flags = arguments.architecture_flags().join(" ");
    if !flags.is_empty() {
        let effect = request.map_or("choose the architectures", |_| "add architectures");
        draft.graph.notify(NoticeKind::Requested, format!("flags {effect} (from `{flags}`)"));
    }
    if request.is_none() && !flags.is_empty() {
        return ArchSet::default();
    }
    if let Some((_, set)) = draft.architectures.iter().find(|(known, _)| known.as_ref() == request)
    {
        return set.clone();
    }
    let Toolchain { toolkit, gpus, emulator, .. } = cx.toolchain;
    let only = |arch: Arch| ArchSet::from_iter([(arch, Emit::Both)]);
    let set = match (request, emulator, gpus) {
        (None, Some(_), _) => only(Emulator::DEFAULT_DEVICE),
        (Some(_), ..) | (.., Gpus::Found(_)) => resolve_request(cx, request, draft),
        _ => {
            let set = only(toolkit.support.default_arch());
            let why = "none were asked for and there is no local GPU, so the toolkit's default";
            draft.graph.notify(NoticeKind::Chosen, format!("architectures {set} ({why})"));
            set
        }
    };
    draft.architectures.push((request.cloned(), set.clone()));
    set
}

/// The architecture of the GPU that an emulated program sees: the oldest that `settings` ask for.
pub(super) fn emulated_device(cx: &Context<'_>, settings: &Settings, draft: &mut Draft) -> Arch {
    let (requested, flags) = (requested_architectures(cx, settings, draft), flags_of(cx, settings));
    let oldest = requested.iter().map(|(arch, _)| arch).chain(flags.architectures()).min();
    let device = oldest.unwrap_or(Emulator::DEFAULT_DEVICE).generic();
    let notice = format!("kernels run on the CPU, as on an sm_{device} GPU");
    draft.graph.notify(NoticeKind::Requested, notice);
    device
}

fn flags_of(cx: &Context<'_>, settings: &Settings) -> Arguments {
    cx.user_flags(&[&settings.usage.flags.cuda[..], &cx.options.flags.cuda].concat())
}

/// What `request` means for this toolkit and machine. Without one, the local GPUs are taken.
fn resolve_request(cx: &Context<'_>, request: Option<&Request>, draft: &mut Draft) -> ArchSet {
    use NoticeKind::{Chosen, Requested};
    let replacement = cx.options.architectures.as_ref();
    let origin = replacement.filter(|(given, _)| Some(given) == request).map(|(_, origin)| origin);
    let (kind, why) = match (request, origin, replacement) {
        (None, ..) => (Chosen, "none were asked for, so those of the local GPUs".to_owned()),
        (_, Some(origin), _) => (Requested, format!("from {origin}")),
        (Some(request), ..) if request.needs_gpus() => {
            (Chosen, format!("`{request}` on this machine"))
        }
        (.., Some((_, origin))) => {
            (Chosen, format!("a target's own, which {origin} does not replace"))
        }
        _ => (Requested, "as the project asks".to_owned()),
    };
    let native = Request::native();
    let request = request.unwrap_or(&native);
    let resolved = request.resolve(&cx.toolchain.toolkit.support, &cx.toolchain.gpus);
    let resolved = resolved.map_err(|error| match origin {
        Some(origin) => Problem::new(format!("{origin}: {error}")),
        None => Problem::about(request, error).under("architectures"),
    });
    let Some(resolved) = draft.checked(resolved) else { return ArchSet::default() };
    draft.graph.notify(kind, format!("architectures {} ({why})", resolved.set));
    resolved.notices.into_iter().for_each(|notice| draft.graph.notify(Chosen, notice));
    resolved.set
}

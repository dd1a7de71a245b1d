//! The standard of a source. A dependency can raise it, and never lowers it.

use cuda_arch::nvcc::{self, Argument};
use cuda_arch::{Flags, Standard};

use crate::declare::AddUp;
use crate::plan::context::Context;
use crate::settings::{Language, Settings, Usage};

/// The standard for the compiler's option, or none if its default or a flag in `usage` will do.
///
/// `usage` is all that the source gets. The flags in it that would contradict the answer are removed.
pub(super) fn standard_of(
    cx: &Context<'_>,
    settings: &Settings,
    language: Language,
    usage: &mut Usage,
) -> Option<Standard> {
    let flags = &mut usage.flags;
    let (set, flagged) = match language {
        Language::Assembly => return None,
        Language::C => {
            flags.c.retain(|flag| !Standard::of_flag(flag).is_some_and(Standard::is_cxx));
            return settings.c_std;
        }
        Language::Cxx => (settings.std, last_standard(&flags.cxx)),
        Language::Cuda => {
            // nvcc's own front end must know the standard, so one for the host compiler becomes nvcc's.
            let for_host = last_standard(&flags.host);
            flags.host.retain(|flag| Standard::of_flag(flag).is_none());
            (for_host.or(settings.std), cx.user_flags(&flags.cuda).standard())
        }
    };
    let chosen = flagged.or(set).unwrap_or_else(|| cx.toolchain.host.assumed_std());
    let Some(minimum) = usage.min_std.filter(|minimum| minimum.is_later_than(chosen)) else {
        return set.filter(|_| flagged.is_none());
    };
    remove_standards(flags);
    Some(chosen.at_least(minimum))
}

/// Turns the `-std` flags that a dependency passes on into a minimum.
pub(super) fn demote_standards(cx: &Context<'_>, usage: &mut Usage) {
    let flags = &mut usage.flags;
    let for_nvcc = cx.options.read_nvcc_flags(&flags.cuda).standard();
    for standard in [for_nvcc, last_standard(&flags.host), last_standard(&flags.cxx)] {
        usage.min_std.add_up(&standard);
    }
    remove_standards(flags);
}

/// Drops the flags for C that would lower the standard that a C source has by itself.
pub(super) fn drop_lower_c_standards(inherited: &mut Vec<String>, set: Option<Standard>) {
    let current = set.or(Standard::c("c17").ok());
    let lowers = |(flagged, current): (Standard, _)| !flagged.is_later_than(current);
    inherited.retain(|flag| !Standard::of_flag(flag).zip(current).is_some_and(lowers));
}

/// Removes some options, each with its value, from a list of flags for nvcc.
pub(super) fn remove_nvcc_flags(flags: &mut Vec<String>, is_unwanted: fn(&Argument) -> bool) {
    let kept = nvcc::parse(&*flags).into_iter().filter(|flag| !is_unwanted(flag));
    *flags = kept.flat_map(|flag| flag.spelled).collect();
}

/// Removes the flags that choose a standard for C++ and CUDA sources.
fn remove_standards(flags: &mut Flags) {
    remove_nvcc_flags(&mut flags.cuda, |flag| flag.standard().is_some());
    for list in [&mut flags.host, &mut flags.cxx] {
        list.retain(|flag| Standard::of_flag(flag).is_none());
    }
}

fn last_standard(flags: &[String]) -> Option<Standard> {
    flags.iter().rev().filter_map(|flag| Standard::of_flag(flag)).find(|standard| standard.is_cxx())
}

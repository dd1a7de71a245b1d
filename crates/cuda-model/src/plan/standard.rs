//! The standard of a source. A dependency can raise it, and never lowers it.

use cuda_arch::{HostFamily, Standard};

use super::Planner;
use super::user_flags::{UserFlags, remove_standards};
use crate::declare::AddUp;
use crate::{Language, Settings, Usage};

impl Planner<'_> {
    /// The standard for the compiler's option, or none if its default or a flag in `usage` will do.
    ///
    /// `usage` is all that the source gets. The flags in it that would contradict the answer are removed.
    pub(super) fn standard(
        &self,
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
                (for_host.or(settings.std), self.user_flags(&flags.cuda).standard())
            }
        };
        let own = flagged.or(set).unwrap_or_else(|| self.default_standard());
        match usage.min_std.filter(|minimum| minimum.is_later_than(own)) {
            Some(minimum) => {
                remove_standards(&mut flags.cuda);
                flags.cxx.retain(|flag| Standard::of_flag(flag).is_none());
                Some(own.at_least(minimum))
            }
            None => set.filter(|_| flagged.is_none()),
        }
    }

    /// Turns the `-std` flags that a dependency passes on into a minimum.
    pub(super) fn demote_standards(&self, usage: &mut Usage) {
        let flags = &mut usage.flags;
        let for_nvcc = UserFlags::new(&flags.cuda, &self.options.options_files).standard();
        for standard in [for_nvcc, last_standard(&flags.host), last_standard(&flags.cxx)] {
            usage.min_std.add_up(&standard);
        }
        remove_standards(&mut flags.cuda);
        for list in [&mut flags.host, &mut flags.cxx] {
            list.retain(|flag| Standard::of_flag(flag).is_none());
        }
    }

    pub(super) fn default_standard(&self) -> Standard {
        let host = &self.toolchain.host;
        let usual = if host.family == HostFamily::Msvc { "c++14" } else { "c++17" };
        host.default_std.unwrap_or_else(|| Standard::cxx(usual).expect("both are standards"))
    }
}

/// Drops the flags for C that would lower the standard that a C source has by itself.
pub(super) fn drop_lower_c_standards(inherited: &mut Vec<String>, own: Option<Standard>) {
    let own = own.or(Standard::c("c17").ok());
    inherited.retain(|flag| {
        Standard::of_flag(flag).zip(own).is_none_or(|(theirs, own)| theirs.is_later_than(own))
    });
}

fn last_standard(flags: &[String]) -> Option<Standard> {
    flags.iter().rev().filter_map(|flag| Standard::of_flag(flag)).find(|standard| standard.is_cxx())
}

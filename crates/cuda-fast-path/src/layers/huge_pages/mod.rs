//! Huge pages for the heaps of nvcc's phases, which chase pointers through up to a gigabyte.
//!
//! Many kernels give huge pages only to a program that asks, and glibc's `malloc` asks when one of its
//! tunables says so. That changes how memory is backed, and nothing that a program computes. Other C
//! libraries, and glibc before 2.35, ignore the tunable. A user who tunes glibc is left to do so.

#[cfg(test)]
mod tests;

use crate::options::FastPath;
use crate::role::Role;
use crate::shortcut::Shortcut;

/// The variable that asks for them, if a command of this role is to have it.
pub(crate) fn tuning(role: Role, options: &FastPath) -> Option<(&'static str, &'static str)> {
    let is_phase = matches!(role, Role::Phase(_) | Role::WarmUp(_) | Role::Comparison);
    (is_phase && options.allows(Shortcut::MemoryTuning))
        .then_some(("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"))
}

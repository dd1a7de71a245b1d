//! Huge pages for the heaps of nvcc's phases, which chase pointers through up to a gigabyte.
//!
//! Many kernels give huge pages only to a program that asks, and glibc's `malloc` asks when one of its
//! tunables says so. That changes how memory is backed, and nothing that a program computes. Other C
//! libraries, and glibc before 2.35, ignore the tunable.

use cuda_model::Environment;

use crate::shortcut::{Shortcut, Without};
use crate::step::Role;

const TUNABLES: &str = "GLIBC_TUNABLES";

/// The environment `env` for a step of this role. A user who tunes glibc is left to do so.
pub(super) fn environment(env: Environment, role: Role, without: Without) -> Environment {
    let is_phase = matches!(role, Role::Phase(_) | Role::WarmUp(_) | Role::Comparison);
    if is_phase && without.allows(Shortcut::MemoryTuning) && env.get(TUNABLES).is_none() {
        env.with(TUNABLES, "glibc.malloc.hugetlb=1")
    } else {
        env
    }
}

#[cfg(test)]
mod tests {
    use cuda_model::ActionKind;
    use nvcc_phases::Tool;

    use super::*;

    #[test]
    fn only_phases_ask_for_huge_pages_and_only_if_the_user_has_no_say() {
        let tunables =
            |env, role, without| environment(env, role, without).get(TUNABLES).map(String::from);
        let (none, cicc, mut without) =
            (Environment::default, Role::Phase(Tool::Cicc), Without::default());
        assert_eq!(tunables(none(), cicc, without).unwrap(), "glibc.malloc.hugetlb=1");
        assert_eq!(tunables(none().with(TUNABLES, "own"), cicc, without).unwrap(), "own");
        assert_eq!(tunables(none(), Role::Nvcc, without), None);
        assert_eq!(tunables(none(), Role::Action(ActionKind::Generate), without), None);
        without.add(Shortcut::MemoryTuning);
        assert_eq!(tunables(none(), cicc, without), None);
    }
}

//! The architectures for which relocatable code is linked.

use std::rc::Rc;

use cuda_arch::{Arch, ArchSet, Emit, Variant};

use crate::plan::relocatable::Relocatable;

/// From this architecture on, a family has later members that run its generic code.
const FIRST_WITH_FAMILY: u16 = 100;

/// The architectures of one device link.
#[derive(Debug, Default)]
pub(super) struct LinkArchitectures {
    /// Those for which all the code can be linked.
    pub(super) whole: ArchSet,
    /// Generic ones for which some file has only a specific variant, such as 100 beside 100a.
    ///
    /// Such a link has the other files' kernels, for the GPUs of the family that cannot run the
    /// variant. nvlink does not promise to make it, so its failure is no error.
    pub(super) partial: ArchSet,
}

impl LinkArchitectures {
    pub(super) fn of(code: &[Rc<Relocatable>]) -> Self {
        let all: ArchSet = code.iter().flat_map(|code| code.architectures.iter()).collect();
        // A link for 90a takes objects for 90 too, while one for 90 misses a file built for 90a only.
        let is_partial = |arch: Arch| {
            let has_only_a_variant = |set: &ArchSet| {
                set.get(arch).is_none()
                    && set.iter().any(|(other, emit)| other.generic() == arch && emit != Emit::Ptx)
            };
            arch.variant() == Variant::Generic
                && code.iter().any(|code| has_only_a_variant(&code.architectures))
        };
        // Code for 100f runs wherever that for 100 does.
        let has_a_use = |arch: Arch, emit: Emit| {
            let family = arch.with_variant(Variant::Family).and_then(|family| all.get(family));
            arch.number() >= FIRST_WITH_FAMILY && emit.code() && family.is_none()
        };
        let partial =
            all.iter().filter(|(arch, emit)| is_partial(*arch) && has_a_use(*arch, *emit));
        Self {
            whole: all.iter().filter(|(arch, _)| !is_partial(*arch)).collect(),
            partial: partial.collect(),
        }
    }

    /// The words to put before nvcc, so that it links for the partial architectures too if it can.
    pub(super) fn try_partial(&self) -> Vec<String> {
        if self.partial.is_empty() {
            return Vec::new();
        }
        let (flags, names) = (self.partial.gencode_flags().join("' '"), &self.partial);
        let script = format!(
            "if said=$(\"$@\" '{flags}' 2>&1); then printf %s \"$said\"; else echo 'note: nothing is \
             linked for {names}, since its code needs a file that supports only a variant'; \
             exec \"$@\"; fi"
        );
        vec!["/bin/sh".to_owned(), "-c".to_owned(), script, "sh".to_owned()]
    }
}

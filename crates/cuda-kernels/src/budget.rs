//! Holding kernels to a budget.

use cuda_model::Budget;

use crate::kernel::Kernel;

/// What a budget has found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Audit {
    /// How many kernels it is for.
    pub covered: usize,
    /// One sentence for each figure that is too high, with the kernel's name.
    pub excesses: Vec<String>,
}

/// Compares those of `kernels` that `budget` is for with it.
pub fn audit(kernels: &[Kernel], budget: &Budget) -> Audit {
    let is_covered = |kernel: &&Kernel| {
        let by_name = budget.kernels.is_empty()
            || budget.kernels.iter().any(|pattern| kernel.matches(pattern));
        by_name && budget.architectures.as_ref().is_none_or(|list| list.includes(kernel.arch))
    };
    let mut audit = Audit::default();
    for kernel in kernels.iter().filter(is_covered) {
        audit.covered += 1;
        let figures = [
            (kernel.registers.into(), budget.registers, "uses", "registers"),
            (kernel.spill_bytes + kernel.called_spill_bytes, budget.spill_bytes, "spills", "bytes"),
            (kernel.stack_bytes, budget.stack_bytes, "has", "bytes of stack"),
            (kernel.shared_bytes, budget.shared_bytes, "has", "bytes of shared memory"),
        ];
        for (used, allowed, verb, unit) in figures {
            audit.excesses.extend(allowed.filter(|allowed| used > *allowed).map(|allowed| {
                format!(
                    "`{}` {verb} {used} {unit} on sm_{}, and its budget is {allowed}",
                    kernel.name, kernel.arch
                )
            }));
        }
    }
    audit.excesses = cuda_model::internal::unique(audit.excesses);
    audit
}

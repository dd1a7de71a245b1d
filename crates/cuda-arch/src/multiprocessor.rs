//! The limits of each architecture, on which occupancy depends.

use crate::arch::Arch;

/// What the multiprocessors of one architecture have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Multiprocessor {
    /// How many warps it holds at once.
    pub warps: u64,
    /// How many blocks it holds at once.
    pub blocks: u64,
    /// Its shared memory.
    pub shared_kib: u64,
    /// Its barriers. Before sm_90 they limit nothing.
    pub barriers: Option<u64>,
}

impl Multiprocessor {
    /// That of `arch`, if it is known.
    pub fn of(arch: Arch) -> Option<Self> {
        let (warps, blocks, shared_kib, barriers) = match arch.number() {
            50 | 53 | 60 | 62 => (64, 32, 64, None),
            52 | 61 | 70 | 72 => (64, 32, 96, None),
            75 => (32, 16, 64, None),
            80 => (64, 32, 164, None),
            86 | 88 => (48, 16, 100, None),
            87 => (48, 16, 164, None),
            89 => (48, 24, 100, None),
            90 | 100 | 103 => (64, 32, 228, Some(64)),
            101 | 110 => (48, 24, 228, Some(24)),
            120 | 121 => (48, 24, 100, Some(24)),
            _ => return None,
        };
        Some(Self { warps, blocks, shared_kib, barriers })
    }
}

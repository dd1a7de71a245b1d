//! Theoretical occupancy: how many blocks of a kernel one multiprocessor can hold at once.

use cuda_arch::Multiprocessor;

use crate::kernel::Kernel;

const WARP: u64 = 32;
const REGISTERS: u64 = 64 << 10;
/// A warp gets its registers in such portions.
const REGISTER_PORTION: u64 = 256;

/// How a kernel is launched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Launch {
    /// The threads of a block.
    pub block_size: u32,
    /// The dynamic shared memory of a block, in bytes.
    pub dynamic_shared: u64,
}

/// What keeps a multiprocessor from holding more blocks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    /// It has no room for more warps.
    Warps,
    /// Its registers.
    Registers,
    /// Its shared memory.
    Shared,
    /// Its barriers.
    Barriers,
    /// It can hold no more blocks, however small.
    Blocks,
}

/// The result for one kernel and one launch.
#[derive(Debug, Clone, PartialEq)]
pub struct Occupancy {
    /// The blocks on a multiprocessor. With none, the launch fails.
    pub blocks: u32,
    /// Their share of its warps, between 0 and 1.
    pub fraction: f64,
    /// Each resource that allows no more.
    pub limits: Vec<Limit>,
}

impl Limit {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warps => "warps",
            Self::Registers => "registers",
            Self::Shared => "shared memory",
            Self::Barriers => "barriers",
            Self::Blocks => "blocks",
        }
    }
}

impl Kernel {
    /// Its occupancy, if its architecture is known here. All shared memory that a block can ask for counts as granted.
    /// Like the runtime, it does not look at the kernel's launch bounds.
    pub fn occupancy(&self, launch: Launch) -> Option<Occupancy> {
        let hardware = Multiprocessor::of(self.arch)?;
        let warps = u64::from(launch.block_size).div_ceil(WARP).max(1);
        let by_limit = [
            (Limit::Registers, self.blocks_by_registers(warps)),
            (Limit::Shared, self.blocks_by_shared(&hardware, launch.dynamic_shared)),
            (
                Limit::Barriers,
                hardware
                    .barriers
                    .and_then(|all| all.checked_div(self.barriers.into()))
                    .filter(|count| *count < hardware.blocks),
            ),
            (Limit::Blocks, Some(hardware.blocks)),
            (Limit::Warps, Some(hardware.warps / warps)),
        ];
        let blocks = by_limit.iter().filter_map(|(_, count)| *count).min()?;
        let limits =
            by_limit.iter().filter(|(_, count)| *count == Some(blocks)).map(|(limit, _)| *limit);
        Some(Occupancy {
            blocks: blocks as u32,
            fraction: (blocks * warps) as f64 / hardware.warps as f64,
            limits: limits.collect(),
        })
    }

    /// The registers are divided among the warp schedulers, and a warp has all of its own in one.
    fn blocks_by_registers(&self, warps: u64) -> Option<u64> {
        let schedulers = if self.arch.number() == 60 { 2 } else { 4 };
        let for_a_block =
            if matches!(self.arch.number(), 53 | 62) { REGISTERS / 2 } else { REGISTERS };
        let of_warp = (u64::from(self.registers) * WARP).next_multiple_of(REGISTER_PORTION);
        let held = (REGISTERS / schedulers).checked_div(of_warp)? * schedulers;
        Some(if of_warp * warps.next_multiple_of(4) > for_a_block { 0 } else { held / warps })
    }

    fn blocks_by_shared(&self, hardware: &Multiprocessor, dynamic: u64) -> Option<u64> {
        let (reserved, portion) = if self.arch.number() >= 80 { (1024, 128) } else { (0, 256) };
        let wanted = self.shared_bytes.saturating_add(dynamic).min(1 << 32);
        if self.arch.number() < 70 && wanted > 48 << 10 {
            return Some(0);
        }
        (hardware.shared_kib << 10).checked_div((wanted + reserved).next_multiple_of(portion))
    }
}

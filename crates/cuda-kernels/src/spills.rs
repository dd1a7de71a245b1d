//! How much a function spills. ptxas marks each such instruction, and the instruction has its size.

use cuda_arch::Arch;

/// The kind of annotation that `cuobjdump -elf` calls `SpillRefill`. The instruction's offset follows.
const SPILL_OR_REFILL: u32 = 1;

/// The bytes that a load or a store moves, by the three bits that tell its type.
const SIZES: [u64; 8] = [1, 1, 2, 2, 4, 8, 16, 16];

/// The bytes of all such instructions, each counted once, as `ptxas -v` does.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Spills {
    pub(crate) stores: u64,
    pub(crate) loads: u64,
}

impl Spills {
    pub(crate) fn count(annotations: &[u32], code: &[u8], arch: Arch) -> Self {
        let marked = annotations.chunks_exact(2).filter(|pair| pair[0] == SPILL_OR_REFILL);
        marked.filter_map(|pair| Self::of_instruction(code.get(pair[1] as usize..)?, arch)).sum()
    }

    /// Only `STL` and `LDL` count. What goes to a register or to shared memory is no spill to ptxas.
    fn of_instruction(code: &[u8], arch: Arch) -> Option<Self> {
        let (is_store, is_load, size) = if arch.number() >= 70 {
            let instruction = u128::from_le_bytes(*code.first_chunk()?);
            let operation = instruction & 0x1ff;
            (operation == 0x187, operation == 0x183, (instruction >> 73 & 7) as usize)
        } else {
            let top = u64::from_le_bytes(*code.first_chunk()?) >> 48;
            (top & !7 == 0xef50, top & !7 == 0xef40, (top & 7) as usize)
        };
        Some(Self {
            stores: SIZES[size] * u64::from(is_store),
            loads: SIZES[size] * u64::from(is_load),
        })
    }
}

impl std::iter::Sum for Spills {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, own| Self {
            stores: sum.stores + own.stores,
            loads: sum.loads + own.loads,
        })
    }
}

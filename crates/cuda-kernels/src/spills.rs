//! How much a function spills. ptxas marks each such instruction, and the instruction has its size.

use cuda_arch::Arch;

/// The kind of annotation that `cuobjdump -elf` calls `SpillRefill`. The instruction's offset follows.
const SPILL_OR_REFILL: u32 = 1;

/// A list of annotations holds fewer than this many.
const MOST_MARKS: usize = 1 << 13;

/// The size of an instruction from sm_70 on.
const INSTRUCTION: usize = 16;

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
        let offsets = marked.map(|pair| pair[1] as usize);
        let at = |offset: usize| Self::of_instruction(code.get(offset..)?, arch);
        // The list's size has 16 bits. ptxas lets that overflow and cuts the list, so that all or
        // nearly all of the accesses behind its end are spills too.
        let end = offsets.clone().max().filter(|_| arch.number() >= 70).unwrap_or(code.len());
        let behind = (end..code.len()).step_by(INSTRUCTION).skip(1).filter_map(at);
        let unmarked: Vec<Self> = behind.filter(|part| part.stores + part.loads > 0).collect();
        let is_cut = unmarked.len() >= MOST_MARKS;
        offsets.filter_map(at).chain(unmarked.into_iter().filter(|_| is_cut)).sum()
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
        parts.fold(Self::default(), |sum, part| Self {
            stores: sum.stores + part.stores,
            loads: sum.loads + part.loads,
        })
    }
}

#[cfg(test)]
mod tests {
    use cuda_arch::Arch;

    use super::{MOST_MARKS, Spills};

    #[test]
    fn unmarked_stores_count_only_behind_a_list_that_was_cut() {
        let store = (0x387_u128 | 4 << 73).to_le_bytes();
        let stores = |count: usize| {
            Spills::count(&[1, 0, 1, 16], &store.repeat(count), Arch::new(90)).stores
        };
        assert_eq!([stores(100), stores(MOST_MARKS + 2)], [8, 4 * (MOST_MARKS as u64 + 2)]);
    }
}

//! The arrays that hold a function's local memory.
//!
//! nvcc puts all variables of a function into one *depot*. AddressSanitizer sees an overflow only between
//! arrays, so for it the depot is divided again, at each offset whose address the code takes.

use std::collections::BTreeSet;

use crate::ptx::{Body, Number, Operand, Space};

/// The registers that point to the depot, with a generic address and with a local one.
const GENERIC_POINTER: &str = "%SP";
const LOCAL_POINTER: &str = "%SPL";

#[derive(Debug)]
pub(super) struct DividedDepot {
    /// Its index among the function's variables.
    pub(super) variable: usize,
    starts: BTreeSet<i64>,
    size: i64,
}

impl DividedDepot {
    /// It is `None` if the function has no depot, or points into it in another way than nvcc's usual ones.
    pub(super) fn of(body: &Body<'_>) -> Option<Self> {
        let variable = (body.variables.iter())
            .position(|it| it.space == Space::Local && it.name.starts_with("__local_depot"))?;
        let size = body.variables[variable].size.cast_signed();
        let is_pointer = |operand: &Operand<'_>| Self::is_generic(body, operand).is_some();
        let mut starts = BTreeSet::from([0]);
        for (_, instruction) in body.instructions() {
            match &instruction.operands[..] {
                [result @ Operand::Register(_), ..] if is_pointer(result) => {}
                [_, pointer, Operand::Number(Number::Integer(offset))]
                    if is_pointer(pointer) && instruction.words == ["add", "u64"] =>
                {
                    starts.extend(Some(*offset).filter(|offset| (0..size).contains(offset)));
                }
                operands => {
                    let is_other_use = |operand: &Operand<'_>| match operand {
                        Operand::Variable { index, .. } => *index == variable,
                        Operand::Register(_) => is_pointer(operand),
                        _ => false,
                    };
                    if operands.iter().flat_map(Operand::parts).any(is_other_use) {
                        return None;
                    }
                }
            }
        }
        Some(Self { variable, starts, size })
    }

    /// Whether an operand is based on the generic pointer to the depot, if it is based on one of the two.
    pub(super) fn is_generic(body: &Body<'_>, operand: &Operand<'_>) -> Option<bool> {
        match body.registers[operand.register()?].0 {
            GENERIC_POINTER => Some(true),
            LOCAL_POINTER => Some(false),
            _ => None,
        }
    }

    /// The name and the size of each array.
    pub(super) fn arrays(&self) -> impl Iterator<Item = (String, u64)> {
        let ends = self.starts.iter().skip(1).chain([&self.size]);
        let array =
            |(start, end): (&i64, &i64)| (format!("local_at_{start}"), end.abs_diff(*start));
        self.starts.iter().zip(ends).map(array)
    }

    /// A pointer to the byte at this offset of the whole.
    pub(super) fn pointer(&self, offset: i64) -> String {
        let start = self.starts.range(..=offset).next_back().unwrap_or(&0);
        format!("(local_at_{start} + {})", offset - start)
    }
}

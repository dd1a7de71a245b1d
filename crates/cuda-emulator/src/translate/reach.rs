//! What a kernel needs: the functions that it can call, and its parameters and shared memory.

use std::collections::BTreeSet;

use super::options::Options;
use crate::ptx::{Element, FunctionId, Operand, Program, Space, Symbol, Unreadable, Variable};

/// The addresses of a module's functions lie so far apart. A pointer to a member has a use for the low bits.
pub(crate) const FUNCTION_STRIDE: usize = 8;

/// The runtime's `kReservedSharedBytes`. Shared memory opens with the bytes that CUDA keeps for itself.
const RESERVED_SHARED_BYTES: u64 = 1024;

/// The runtime's `kSharedGuardBytes`.
const SHARED_GUARD_BYTES: u64 = 4096;

/// On a GPU, a wide access to the start of a variable works, and programs rely on that.
pub(super) const WIDEST_ACCESS: u64 = 16;

/// A variable in shared memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SharedId {
    OfModule(usize),
    OfFunction(FunctionId, usize),
}

#[derive(Debug)]
pub(crate) struct SharedPlace<'a> {
    id: SharedId,
    pub(crate) name: &'a str,
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Reach<'a> {
    pub(super) kernel: FunctionId,
    /// The kernel, and all that it can call.
    pub(super) functions: BTreeSet<FunctionId>,
    /// Those among them that can be called through a pointer.
    pub(super) pointed_to: BTreeSet<FunctionId>,
    /// The names of the functions that it calls, and that the module lacks.
    pub(crate) external: BTreeSet<&'a str>,
    /// The offset and the size of each parameter.
    pub(crate) parameters: Vec<(u64, u64)>,
    pub(crate) shared: Vec<SharedPlace<'a>>,
    /// How much static shared memory a GPU would need.
    pub(crate) static_shared_bytes: u64,
    pub(crate) dynamic_shared_offset: u64,
    pub(crate) local_bytes: u64,
}

impl<'a> Reach<'a> {
    pub(crate) fn of(
        program: &Program<'a>,
        kernel: FunctionId,
        options: Options,
    ) -> Result<Self, Unreadable> {
        let mut reach = Self { kernel, ..Self::default() };
        let (mut pending, mut shared, mut has_pointers) = (vec![kernel], BTreeSet::new(), false);
        while let Some(id) = pending.pop() {
            if !reach.functions.insert(id) {
                continue;
            }
            let (body, unit) = (program.body(id)?, program.functions[id].unit);
            for (index, variable) in body.variables.iter().enumerate() {
                match variable.space {
                    Space::Shared => drop(shared.insert(SharedId::OfFunction(id, index))),
                    Space::Local => reach.local_bytes += variable.size,
                    _ => {}
                }
            }
            for (_, instruction) in body.instructions() {
                match instruction.call() {
                    Some((_, Operand::Name { name, .. }, _)) => match program.look_up(unit, name) {
                        Some(Symbol::Function(callee)) => pending.push(callee),
                        _ => drop(reach.external.insert(name)),
                    },
                    Some(_) if !std::mem::replace(&mut has_pointers, true) => {
                        reach.pointed_to = functions_pointed_to(program)?;
                        pending.extend(&reach.pointed_to);
                    }
                    _ => {}
                }
                let used =
                    names(&instruction.operands).filter_map(|name| program.look_up(unit, name));
                shared.extend(used.filter_map(|symbol| match symbol {
                    Symbol::Variable(id) if program.variables[id].item.space == Space::Shared => {
                        Some(SharedId::OfModule(id))
                    }
                    _ => None,
                }));
            }
        }
        reach.place_parameters(&program.functions[kernel].item.parameters);
        reach.place_shared(program, shared, options)?;
        Ok(reach)
    }

    /// Where a variable lies in the block's window. One without a size is the dynamic memory.
    pub(super) fn shared_offset(&self, id: SharedId) -> u64 {
        let place = self.shared.iter().find(|place| place.id == id);
        place.map_or(self.dynamic_shared_offset, |place| place.offset)
    }

    fn place_parameters(&mut self, parameters: &[Variable<'a>]) {
        let mut end = 0_u64;
        for parameter in parameters {
            let offset = end.next_multiple_of(parameter.alignment);
            self.parameters.push((offset, parameter.size));
            end = offset + parameter.size;
        }
    }

    fn place_shared(
        &mut self,
        program: &Program<'a>,
        used: BTreeSet<SharedId>,
        options: Options,
    ) -> Result<(), Unreadable> {
        let guard = if options.has_address_sanitizer { SHARED_GUARD_BYTES } else { 0 };
        let (mut end, mut dynamic_alignment) = (RESERVED_SHARED_BYTES, WIDEST_ACCESS);
        for id in used {
            let Variable { name, size, alignment, .. } = *match id {
                SharedId::OfModule(id) => &program.variables[id].item,
                SharedId::OfFunction(function, index) => &program.body(function)?.variables[index],
            };
            if size == 0 {
                dynamic_alignment = dynamic_alignment.max(alignment);
                continue;
            }
            let offset = (end + guard).next_multiple_of(alignment.max(WIDEST_ACCESS));
            self.shared.push(SharedPlace { id, name, offset, size });
            self.static_shared_bytes = self.static_shared_bytes.next_multiple_of(alignment) + size;
            end = offset + size;
        }
        self.dynamic_shared_offset = (end + guard).next_multiple_of(dynamic_alignment);
        Ok(())
    }
}

/// The names among some operands, and those that their addresses start from.
fn names<'b, 'a>(operands: &'b [Operand<'a>]) -> impl Iterator<Item = &'a str> + use<'a, 'b> {
    operands.iter().flat_map(Operand::parts).filter_map(|operand| match if let Operand::Address {
        base,
        ..
    } = operand
    {
        &**base
    } else {
        operand
    } {
        Operand::Name { name, .. } => Some(*name),
        _ => None,
    })
}

/// The functions whose address is taken anywhere in the module. Another kernel may have stored it.
fn functions_pointed_to(program: &Program<'_>) -> Result<BTreeSet<FunctionId>, Unreadable> {
    let mut named = Vec::new();
    for variable in &program.variables {
        named.extend(variable.item.initial.iter().filter_map(|element| match element {
            Element::Address { name, .. } => Some((variable.unit, *name)),
            Element::Number(_) => None,
        }));
    }
    for (id, function) in program.functions.iter().enumerate() {
        let others = program.body(id)?.instructions().filter(|(_, it)| it.opcode() != "call");
        named.extend(
            others.flat_map(|(_, it)| names(&it.operands)).map(|name| (function.unit, name)),
        );
    }
    let functions =
        named.into_iter().filter_map(|(unit, name)| match program.look_up(unit, name)? {
            Symbol::Function(id) if !program.functions[id].item.is_kernel => Some(id),
            _ => None,
        });
    Ok(functions.collect())
}

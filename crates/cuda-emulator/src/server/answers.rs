//! What the runtime is told of modules and kernels. `native/runtime/modules.cpp` reads it in the same order.

use cuda_arch::Arch;

use super::wire::Answer;
use crate::ptx::{Element, FunctionId, Program, Space, Symbol};
use crate::translate::{FUNCTION_STRIDE, Reach};

/// The PTX in an image that a device of this architecture would use, or else the oldest.
pub(super) fn best_ptx(image: &[u8], device: u16) -> Option<(Arch, String)> {
    cuda_kernels::ptx_texts(image)
        .min_by_key(|(arch, _)| (arch.number() > device, arch.number().abs_diff(device)))
}

/// The names of a module's kernels, and its variables with their first values.
pub(super) fn describe_module(answer: &mut Answer, program: &Program<'_>) {
    let functions = program.functions.iter().enumerate();
    let kernels =
        functions.filter(|(id, it)| it.item.is_kernel && program.is_chosen(Symbol::Function(*id)));
    answer.list(kernels, |answer, (id, kernel)| answer.number(id).bytes(kernel.item.name));
    answer.number(program.functions.len() * FUNCTION_STRIDE);
    answer.list(program.variables.iter().enumerate(), |answer, (id, defined)| {
        let variable = &defined.item;
        // One that needs no memory keeps its number, and has no name.
        let is_used = variable.space != Space::Shared && program.is_chosen(Symbol::Variable(id));
        answer.bytes(if is_used { variable.name } else { "" }).number(variable.size);
        answer.number(variable.space == Space::Constant).number(variable.is_managed);

        let (width, mut bytes, mut addresses) = (variable.element.bytes() as usize, vec![], vec![]);
        for element in &variable.initial {
            let start = bytes.len();
            match *element {
                Element::Number(number) => {
                    bytes.extend(number.bits_as(variable.element.name).to_le_bytes())
                }
                Element::Address { name, offset, shift } => {
                    addresses.extend(
                        program.look_up(defined.unit, name).map(|it| (start, it, offset, shift)),
                    );
                }
            }
            bytes.resize(start + width, 0);
        }
        answer.bytes(bytes).list(addresses, |answer, (start, symbol, offset, shift)| {
            // The module's functions count as one more variable.
            let (target, inner) = match symbol {
                Symbol::Variable(id) => (id, 0),
                Symbol::Function(id) => (program.variables.len(), id * FUNCTION_STRIDE),
            };
            answer.number(start).number(width.min(8)).number(shift).number(target);
            answer.number(offset.cast_unsigned().wrapping_add(inner as u64))
        })
    });
}

/// What a launch of a kernel must fit.
pub(super) fn describe_kernel(
    answer: &mut Answer,
    program: &Program<'_>,
    id: FunctionId,
    reach: &Reach<'_>,
) {
    let kernel = &program.functions[id].item;
    answer.bytes(kernel.cluster_attribute.unwrap_or_default()).number(kernel.most_threads);
    answer
        .number(reach.static_shared_bytes)
        .number(reach.dynamic_shared_offset)
        .number(reach.local_bytes);
    answer.number(reach.external.contains("vprintf"));
    answer.number(reach.external.iter().any(|name| name.contains("malloc") || *name == "free"));
    answer.list(&reach.parameters, |answer, (offset, size)| answer.number(*offset).number(*size));
    answer
        .list(&reach.shared, |answer, it| answer.bytes(it.name).number(it.offset).number(it.size));
}

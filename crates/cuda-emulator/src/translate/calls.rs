//! Calls of functions, and of the runtime's operations.
//!
//! Every function takes a pointer to its result and an array of pointers to its arguments, so that one
//! type serves for all calls through pointers.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::operations::Operation;
use super::scope::{Code, Position, Scope, Unknown};
use super::tables::Tables;
use super::values::Value;
use crate::ptx::{Operand, Symbol, Type, names_in_header};

/// The functions of the C library that kernels have, and their names in the runtime.
const LIBRARY: [(&str, &str); 5] = [
    ("vprintf", "printf"),
    ("__assertfail", "assert"),
    ("malloc", "malloc"),
    ("__nv_aligned_device_malloc_impl", "malloc"),
    ("free", "free"),
];

/// The operations in which a thread waits for others, or that it may repeat until another has acted.
const WAITING: [&str; 18] = [
    "exit",
    "sleep",
    "shuffle",
    "vote",
    "match",
    "warp_reduce",
    "elect",
    "active_mask",
    "warp_barrier",
    "barrier",
    "mbarrier_test",
    "load_fragment",
    "store_fragment",
    "multiply_fragments",
    "multiply_tiles",
    "load_tiles",
    "store_tiles",
    "transpose_tile",
];

/// The runtime's name for each word on which a result can depend.
static MODIFIERS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    names_in_header("EMULATOR_MODIFIERS").map(|name| (name.trim_end_matches('_'), name)).collect()
});

impl<'a> Scope<'_, 'a> {
    pub(super) fn call(&self, operation: &Operation<'_, 'a>, place: &str) -> Code {
        let (result, callee, arguments) =
            operation.instruction.call().ok_or_else(Unknown::default)?;
        let pointer = |operand: &Operand<'a>| match operand {
            Operand::Variable { index, offset: 0 } => self.pointer_to(*index),
            Operand::Register(index) => Ok(format!("(char*)&r{index}")),
            _ => Ok(format!("Temporary{{{}}}.bytes()", self.bits(operand, Type::WORD)?)),
        };
        let result = result.map_or(Ok("buffer".to_owned()), pointer)?;
        let arguments = arguments.iter().map(pointer).collect::<Result<Vec<_>, _>>()?;
        let given =
            format!("{result}, Arguments<{}>{{{{{}}}}}.all", arguments.len(), arguments.join(", "));
        let Operand::Name { name, .. } = callee else {
            return Ok(format!(
                "function_at({}, {place})({given});",
                self.bits(callee, Type::WORD)?
            ));
        };
        match (self.look_up(name), LIBRARY.iter().find(|(known, _)| known == name)) {
            (Some(Symbol::Function(id)), _)
                if !self.kernel.program.functions[id].item.is_kernel =>
            {
                Ok(format!("function{id}({given});"))
            }
            (_, Some((_, own))) => Ok(format!("cubuild_library_{own}({given}, {place});")),
            _ if name.starts_with("cuda") || name.starts_with("__cudaCDP") => {
                Err(Unknown(Some(format!("`{name}`, of the runtime API for kernels,"))))
            }
            _ => Err(Unknown(Some(format!("`{name}`, which has no PTX in this module,")))),
        }
    }

    /// Hands the inputs to the runtime's function `name` as 64-bit words, and takes its outputs.
    pub(super) fn call_runtime(
        &self,
        name: &str,
        operation: &Operation<'_, 'a>,
        position: Position<'_>,
        tables: &mut Tables<'_>,
    ) -> Code {
        let (instruction, mut code) = (operation.instruction, String::new());
        let types = Vec::from_iter(instruction.types());
        // Each address is in the next space that is named. The barrier of a copy is in that of its target.
        let mut spaces = instruction.spaces().chain(instruction.spaces().take(1));
        for (index, input) in operation.input_parts().enumerate() {
            let is_choice = name == "select_by_sign" && index < 2;
            let literal =
                types.get(1).filter(|kind| kind.is_float() && !is_choice).or(types.first());
            let mut value = self.bits(input, literal.copied().unwrap_or(Type::WORD))?;
            if matches!(input, Operand::Address { .. }) {
                value = self.generic(spaces.next(), &value);
            }
            code += &format!("operands.in[{index}] = {value}; ");
        }
        let is_read = |output: &Operand<'a>| output.register().is_some_and(|it| self.is_read[it]);
        let polls = name.ends_with("atomic")
            && position.may_repeat
            && operation.outputs.iter().any(is_read);
        tables.may_wait |= polls || WAITING.contains(&name);
        let record = self.record(operation, position.place, polls);
        let record = tables.instruction(&record);
        // Without operands a thread's frame is smaller, and all of a block's fit the processor's cache.
        if let ("barrier", [number], []) = (name, operation.inputs, operation.outputs) {
            return Ok(format!(
                "cubuild_synchronize({record}, {});",
                self.bits(number, Type::WORD)?
            ));
        }
        code += &format!("cubuild_ptx_{name}({record}, operands);");
        for (index, output) in operation.outputs.iter().enumerate() {
            code += &self.write(output, Value::integer(format!("operands.out[{index}]")))?;
        }
        Ok(code)
    }

    /// The fields of the runtime's `Instruction`.
    fn record(&self, operation: &Operation<'_, 'a>, place: &str, polls: bool) -> String {
        let last_register = operation.inputs.last().and_then(Operand::register);
        // Only the type of its register tells what the last operand of a copy means.
        let ends_in_predicate =
            last_register.is_some_and(|it| self.body.registers[it].1.name == "pred");
        let implied = [
            (operation.words[0] == "bar", "aligned"),
            (operation.words[0] == "cp" && ends_in_predicate, "ignore_src"),
            (polls, "polls"),
        ];
        let words = (operation.words.iter().filter_map(|word| word.split("::").next()))
            .chain(implied.into_iter().filter_map(|(holds, word)| holds.then_some(word)));
        let modifiers = words.filter_map(|word| MODIFIERS.get(word));
        let modifiers = String::from_iter(modifiers.map(|name| format!(" | MODIFIER({name})")));
        let types = operation.instruction.types().map(|kind| format!("Type::{}, ", kind.name));
        let is_shape = |word: &&&str| word.as_bytes().get(1).is_some_and(u8::is_ascii_digit);
        let shape = operation.words.iter().filter(is_shape).find_map(|word| word.strip_prefix('m'));
        format!(
            "0{modifiers}, {place}, {{{}}}, {{{}}}, {}, {}",
            String::from_iter(types),
            shape.unwrap_or_default().replace(['n', 'k'], ", "),
            operation.outputs.len(),
            operation.input_parts().count()
        )
    }
}

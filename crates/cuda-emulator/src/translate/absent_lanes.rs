//! Follows the value that a shuffle takes from a lane which takes no part.
//!
//! That value is undefined. But correct code, such as a reduction in a partial warp, takes such values and
//! drops them. So each register that a shuffle's result can reach has a flag, and the finding comes only
//! when a flagged value is stored in memory.

use super::operations::Operation;
use super::scope::Scope;
use super::table::Kind;
use crate::ptx::{Operand, Space, Type};

/// Whether each register has a flag.
#[derive(Debug)]
pub(super) struct Flags(Vec<bool>);

impl Flags {
    pub(super) fn of(scope: &Scope<'_, '_>) -> Self {
        let mut flags = Self(vec![false; scope.body.registers.len()]);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for operation in scope.operations.iter().flatten() {
                let is_reached = operation.kind == Kind::Called("shuffle")
                    || (passes_on(operation) && flags.any(operation.input_parts()).is_some());
                for register in operation.outputs.iter().filter_map(Operand::register) {
                    has_grown |= is_reached && !std::mem::replace(&mut flags.0[register], true);
                }
            }
        }
        flags
    }

    pub(super) fn declarations(&self) -> String {
        let flagged = self.0.iter().enumerate().filter(|(_, has_flag)| **has_flag);
        flagged.map(|(register, _)| format!("bool undefined{register} = false;\n")).collect()
    }

    /// The code of an operation, with what keeps the flags up to date.
    pub(super) fn around<'a>(
        &self,
        scope: &Scope<'_, 'a>,
        operation: &Operation<'_, 'a>,
        place: &str,
        code: String,
    ) -> String {
        let flag =
            |operand: &Operand<'a>| self.any([operand]).unwrap_or_else(|| "false".to_owned());
        let outputs = Vec::from_iter(operation.outputs.iter().filter_map(|it| self.any([it])));
        if operation.kind == Kind::Called("shuffle") {
            let set =
                |it: &Operand<'a>| Some(format!("{} = operands.is_undefined;", self.any([it])?));
            let result = operation.outputs.first().and_then(set).unwrap_or_default();
            return format!(
                "operands.is_undefined = {}; {code} {result}",
                flag(&operation.inputs[0])
            );
        }
        let check = (self.any(operation.input_parts()).filter(|_| stores(operation)))
            .map(|any| format!("if ({any}) cubuild_report_undefined({place}); "));
        if outputs.is_empty() {
            return check.unwrap_or_default() + &code;
        }
        let bits = |operand| scope.bits(operand, Type::WORD).unwrap_or_default();
        // A defined operand can decide the result alone.
        let unless_decided = |a, b, negation: &str| {
            let (left, right) = (flag(a), flag(b));
            format!(
                "({left} & ({right} | {negation}{})) | ({right} & {negation}{})",
                bits(b),
                bits(a)
            )
        };
        let value = match (&operation.words[..], operation.inputs) {
            (["selp", _], [a, b, choice]) => {
                format!("{} | ({} ? {} : {})", flag(choice), bits(choice), flag(a), flag(b))
            }
            (["and", _] | ["mul", "lo", _], [a, b]) => unless_decided(a, b, "!!"),
            (["or", "pred"], [a, b]) => unless_decided(a, b, "!"),
            _ => (self.any(operation.input_parts()).filter(|_| passes_on(operation)))
                .unwrap_or_else(|| "false".to_owned()),
        };
        format!("{}{} = {value}; {code}", check.unwrap_or_default(), outputs.join(" = "))
    }

    /// An expression for whether any of these operands is undefined, unless none can be.
    fn any<'o, 'a: 'o>(
        &self,
        operands: impl IntoIterator<Item = &'o Operand<'a>>,
    ) -> Option<String> {
        let values = operands.into_iter().filter(|it| !matches!(it, Operand::Address { .. }));
        let flagged = values.filter_map(Operand::register).filter(|register| self.0[*register]);
        let flags = Vec::from_iter(flagged.map(|register| format!("undefined{register}")));
        (!flags.is_empty()).then(|| flags.join(" | "))
    }
}

/// Whether its outputs are computed from its inputs.
fn passes_on(operation: &Operation<'_, '_>) -> bool {
    matches!(operation.kind, Kind::Inline(_) | Kind::Move | Kind::Called(_)) && !stores(operation)
}

fn stores(operation: &Operation<'_, '_>) -> bool {
    let is_private = |space| matches!(space, Space::Local | Space::Parameter);
    ["st", "atom", "red"].contains(&operation.words[0])
        && !operation.instruction.spaces().any(is_private)
}

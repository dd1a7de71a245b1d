//! The instructions that need neither memory nor the runtime: arithmetic, moves and jumps.

use super::operations::Operation;
use super::scope::{Code, Position, Scope, Unknown};
use super::tables::Tables;
use super::values::Value;
use crate::ptx::{Number, Operand, Space, Type};

impl<'a> Scope<'_, 'a> {
    /// Fills in an expression of the table.
    pub(super) fn inline(&self, operation: &Operation<'_, 'a>, expression: &str) -> Code {
        let target = operation.outputs.first().ok_or_else(Unknown::default)?;
        if let [base, Operand::Number(Number::Integer(offset))] = operation.inputs
            && let Some(address) = self.address_in_depot(base, *offset)
        {
            return self.write(target, Value::integer(address));
        }
        let (source, result) = (operation.last_type(), operation.first_type());
        let flushed = |kind: Type, text: String| match operation.has("ftz") && kind.name == "f32" {
            true => format!("flushed({text})"),
            false => text,
        };
        let input = |index: usize| operation.inputs.get(index).ok_or_else(Unknown::default);
        let mut pieces = expression.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (letter, rest) = piece.split_at(1);
            text += &match letter.as_bytes()[0] {
                name @ b'a'..=b'c' => {
                    flushed(source, self.read(input((name - b'a').into())?, source)?)
                }
                name @ (b'B' | b'C') => self.bits(input((name - b'A').into())?, source)?,
                b'T' => source.in_cxx(),
                b'N' => source.bits.to_string(),
                b'W' => format!("{}{}", &source.in_cxx()[..1], 2 * source.bits),
                _ => result.in_cxx(),
            };
            text += rest;
        }
        let is_comparison = operation.words[0] == "setp";
        let value = if is_comparison {
            Value::integer(text)
        } else {
            Value::of(result, flushed(result, text))
        };
        self.write(target, value)
    }

    /// A move may also join registers, or divide one.
    pub(super) fn copy(&self, operation: &Operation<'_, 'a>) -> Code {
        let (kind, sources) = (operation.first_type(), Vec::from_iter(operation.input_parts()));
        let part = |count: usize| {
            let bits = kind.bits.checked_div(count as u32);
            bits.and_then(|bits| Type::named(&format!("b{bits}"))).ok_or_else(Unknown::default)
        };
        match (operation.outputs, &sources[..]) {
            ([target], [source]) => self.write(target, Value::of(kind, self.read(source, kind)?)),
            ([target], _) => {
                let (part, mut whole) = (part(sources.len())?, "0".to_owned());
                for (source, index) in sources.iter().zip(0..) {
                    let value = self.read(source, part)?;
                    whole += &format!(" | ({}){value} << {}", kind.in_cxx(), index * part.bits);
                }
                self.write(target, Value::integer(whole))
            }
            (targets, [source]) => {
                let (bits, whole) = (part(targets.len())?.bits, self.bits(source, kind)?);
                let write = |(target, index): (_, u32)| {
                    self.write(
                        target,
                        Value::integer(format!("(u{bits})({whole} >> {})", index * bits)),
                    )
                };
                targets.iter().zip(0..).map(write).collect()
            }
            _ => Err(Unknown::default()),
        }
    }

    pub(super) fn convert_address(&self, operation: &Operation<'_, 'a>) -> Code {
        let ([target], [source]) = (operation.outputs, operation.inputs) else {
            return Err(Unknown::default());
        };
        let address = self.bits(source, Type::WORD)?;
        let space = match operation.instruction.spaces().next() {
            Some(Space::Parameter)
                if !self.is_kernel() && matches!(source, Operand::Variable { .. }) =>
            {
                Some(Space::Local)
            }
            other => other,
        };
        let converted = match space {
            _ if !operation.has("to") => self.generic(space, &address),
            Some(Space::Shared) => format!("(u32)({address} - (u64)shared)"),
            Some(Space::Local) => format!("{address} - local_window"),
            _ => address,
        };
        self.write(target, Value::integer(converted))
    }

    pub(super) fn fence(
        &self,
        operation: &Operation<'_, 'a>,
        position: Position<'_>,
        tables: &mut Tables<'_>,
    ) -> String {
        let mut code = "__atomic_thread_fence(__ATOMIC_SEQ_CST);".to_owned();
        if self.kernel.options.checks_races {
            code += &format!(" cubuild_watch_fence({});", operation.has("cta"));
        }
        // A loop may wait with a fence and a plain load.
        if position.may_repeat {
            code += " cubuild_yield();";
            tables.may_wait = true;
        }
        code
    }

    pub(super) fn jump(&self, operation: &Operation<'_, 'a>) -> Code {
        let targets = self.body.targets(operation.instruction).ok_or_else(Unknown::default)?;
        if let ("bra", [target]) = (operation.words[0], &targets[..]) {
            return Ok(format!("goto label{target};"));
        }
        let cases =
            targets.iter().enumerate().map(|(case, to)| format!("case {case}: goto label{to}; "));
        let index =
            self.bits(operation.inputs.first().ok_or_else(Unknown::default)?, Type::WORD)?;
        Ok(format!("switch ({index}) {{ {} }}", String::from_iter(cases)))
    }
}

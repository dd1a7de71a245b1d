//! Where a variable is, in the translated code.
//!
//! Only the compiler knows where it has put a variable. So the prologue has it write an instruction that
//! names the variable by its distance from the frame pointer, and the debugger reads that distance from the code.

use std::collections::{BTreeMap, HashMap};

use super::bytes::{Byte, Reader, directives};
use crate::ptx::{FunctionId, Space, Symbol};
use crate::translate::reach::SharedId;
use crate::translate::scope::{KernelScope, Scope};

const OP_ADDR: u64 = 0x03;
const OP_DEREF: u64 = 0x06;
const OP_PLUS: u64 = 0x22;
const OP_REGX: u64 = 0x90;
const OP_BREGX: u64 = 0x92;

/// The operations that are copied, and how many numbers in LEB128 follow each: `deref`, `constu`, `consts`, `and`,
/// `minus`, `mul`, `plus`, `plus_uconst`, `shl`, `shr`, `piece`, `bit_piece` and `stack_value`.
#[rustfmt::skip]
const COPIED: [(u64, usize); 13] = [
    (0x06, 0), (0x10, 1), (0x11, 1), (0x1a, 0), (0x1c, 0), (0x1e, 0), (0x22, 0), (0x23, 1), (0x24, 0), (0x25, 0),
    (0x93, 1), (0x9d, 2), (0x9f, 0),
];

/// The variables that locations have named so far.
#[derive(Debug, Default)]
pub(super) struct Locations {
    /// For each function, the statements that mark its variables, by the label of each.
    pub(super) marks: HashMap<FunctionId, BTreeMap<String, String>>,
    /// A pointer to each variable of the module, by the label of the static variable that is to hold it.
    pub(super) of_module: BTreeMap<String, String>,
}

impl Locations {
    /// The directives for an expression. It is `None` if a part of it is unknown, or not in this kernel.
    pub(super) fn rewrite<'a>(
        &mut self,
        expression: &[Byte<'a>],
        kernel: &KernelScope<'_, 'a>,
        unit: usize,
        function: Option<&Scope<'_, 'a>>,
    ) -> Option<String> {
        let (mut reader, mut text) = (Reader(expression), String::new());
        while !reader.0.is_empty() {
            text += &match reader.number(1)? {
                OP_REGX => self.register(reader.varying()?, function?)?,
                OP_BREGX => {
                    let register = self.register(reader.varying()?, function?)?;
                    let offset = directives(reader.span(Reader::varying)?);
                    format!("{register}.byte {OP_DEREF}, 0x11\n{offset}.byte {OP_PLUS}\n")
                }
                OP_ADDR => {
                    let Byte::Address { name, .. } = reader.take(8)?[0] else { return None };
                    let own = function.and_then(|function| self.of_function(name, function));
                    own.or_else(|| self.of_module(name, kernel, unit))?
                        + &format!(".byte {OP_DEREF}\n")
                }
                code => {
                    let (_, count) = COPIED.iter().find(|(known, _)| *known == code)?;
                    let operands =
                        reader.span(|it| (0..*count).try_for_each(|_| it.varying().map(drop)))?;
                    format!(".byte {code}\n{}", directives(operands))
                }
            };
        }
        Some(text)
    }

    /// The number of a register is the bytes of its name.
    fn register(&mut self, number: u128, function: &Scope<'_, '_>) -> Option<String> {
        let name = String::from_iter(
            number.to_be_bytes().into_iter().filter(|it| *it != 0).map(char::from),
        );
        let index = function.body.registers.iter().position(|(known, _)| *known == name)?;
        Some(self.in_frame(function, &format!("r{index}"), String::new()))
    }

    /// The place of a pointer to one of a function's variables.
    fn of_function(&mut self, name: &str, function: &Scope<'_, '_>) -> Option<String> {
        let index = function.body.variables.iter().position(|variable| variable.name == name)?;
        let definition = format!("char* to_v{index} = {};", function.pointer_to(index).ok()?);
        Some(self.in_frame(function, &format!("to_v{index}"), definition))
    }

    /// The place of a pointer to a variable of the module.
    fn of_module<'a>(
        &mut self,
        name: &'a str,
        kernel: &KernelScope<'_, 'a>,
        unit: usize,
    ) -> Option<String> {
        let Symbol::Variable(id) = kernel.program.look_up(unit, name)? else { return None };
        let pointer = match kernel.program.variables[id].item.space {
            Space::Shared => {
                format!("(u64)shared + {}", kernel.reach.shared_offset(SharedId::OfModule(id)))
            }
            _ => format!("cubuild_context.variables[{id}]"),
        };
        self.of_module.insert(format!("to_variable{id}"), pointer);
        Some(format!(".byte {OP_ADDR}\n.quad to_variable{id}\n"))
    }

    fn in_frame(&mut self, function: &Scope<'_, '_>, variable: &str, definition: String) -> String {
        let label = format!(".Lafter{}_{variable}", function.id);
        let mark = format!("{definition} MARK_VARIABLE({variable}, \"{label}\");\n");
        self.marks.entry(function.id).or_default().insert(label.clone(), mark);
        // This reads the negative distance as four bytes without a sign, and adds it to the frame pointer:
        // `addr`, `deref_size 4`, `breg6 0`, `plus`, `const8u 2^32`, `minus`.
        format!(
            ".byte {OP_ADDR}\n.quad {label} - 4\n.byte 0x94, 4, 0x76, 0, {OP_PLUS}, 0x0e\n.quad 1 << 32\n.byte 0x1c\n"
        )
    }
}

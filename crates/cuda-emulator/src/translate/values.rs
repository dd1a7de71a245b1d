//! Operands as expressions of C++.
//!
//! Addresses are as on a GPU: one in shared or local memory is an offset into that memory, and `cvta` makes a
//! generic one of it. The address of a kernel's parameter is generic, and that of any other is local.

use super::locals::DividedDepot;
use super::reach::{FUNCTION_STRIDE, SharedId};
use super::scope::{Code, Scope, Unknown};
use crate::ptx::{Operand, Space, Symbol, Type, names_in_header};

/// The special registers that need no call. A block is a cluster of its own.
const SPECIAL_REGISTERS: [(&str, &str); 17] = [
    ("tid", "cubuild_threadIdx"),
    ("ntid", "cubuild_blockDim"),
    ("ctaid", "cubuild_blockIdx"),
    ("nctaid", "cubuild_gridDim"),
    ("clusterid", "cubuild_blockIdx"),
    ("nclusterid", "cubuild_gridDim"),
    ("cluster_ctaid", "(Index{0, 0, 0})"),
    ("cluster_nctaid", "(Index{1, 1, 1})"),
    ("cluster_ctarank", "0"),
    ("cluster_nctarank", "1"),
    ("laneid", "LANE"),
    ("warpid", "(cubuild_context.rank / 32)"),
    ("lanemask_eq", "(1u << LANE)"),
    ("lanemask_le", "((2u << LANE) - 1)"),
    ("lanemask_lt", "((1u << LANE) - 1)"),
    ("lanemask_ge", "(~0u << LANE)"),
    ("lanemask_gt", "(~1u << LANE)"),
];

/// An expression, and whether it is a floating number of C++ or else an integer.
#[derive(Debug)]
pub(super) struct Value {
    text: String,
    float: Option<Type>,
}

impl Value {
    pub(super) fn integer(text: impl Into<String>) -> Self {
        Self { text: text.into(), float: None }
    }

    /// An expression that has the C++ type of `kind`.
    pub(super) fn of(kind: Type, text: impl Into<String>) -> Self {
        Self { text: text.into(), float: Some(kind).filter(|kind| kind.is_float()) }
    }

    pub(super) fn bits(self) -> String {
        match self.float {
            Some(Type { name, bits }) => format!("BITS(u{bits}, {name}, {})", self.text),
            None => self.text,
        }
    }

    /// The same bits as a value of another type.
    pub(super) fn cast(self, kind: Type) -> String {
        match kind {
            _ if self.float == Some(kind) => self.text,
            Type { name, bits } if kind.is_float() => {
                format!("FLOAT({name}, u{bits}, {})", self.bits())
            }
            _ => format!("({})({})", kind.in_cxx(), self.bits()),
        }
    }
}

impl<'a> Scope<'_, 'a> {
    /// An operand as a value of this type.
    pub(super) fn read(&self, operand: &Operand<'a>, kind: Type) -> Code {
        match operand {
            Operand::Register(index) if self.body.registers[*index].1.in_cxx() == kind.in_cxx() => {
                Ok(format!("r{index}"))
            }
            _ => Ok(self.value(operand, kind)?.cast(kind)),
        }
    }

    /// The bits of an operand. The type says only how a floating literal is meant.
    pub(super) fn bits(&self, operand: &Operand<'a>, kind: Type) -> Code {
        self.value(operand, kind).map(Value::bits)
    }

    pub(super) fn value(&self, operand: &Operand<'a>, kind: Type) -> Result<Value, Unknown> {
        Ok(Value::integer(match operand {
            Operand::Register(index) => {
                return Ok(Value::of(self.body.registers[*index].1, format!("r{index}")));
            }
            Operand::Negated(index) => format!("!r{index}"),
            Operand::Number(number) => format!("{:#x}ul", number.bits_as(kind.name)),
            Operand::Variable { index, offset } => {
                displaced(self.variable_address(*index)?, *offset)
            }
            Operand::Name { name, offset } => displaced(self.named_value(name)?, *offset),
            Operand::Address { base, offset } => match self.address_in_depot(base, *offset) {
                Some(address) => address,
                None => displaced(self.bits(base, Type::WORD)?, *offset),
            },
            Operand::List(_) => return Err(Unknown::default()),
        }))
    }

    /// The statement that stores a value in a register. A signed integer is extended by its sign.
    pub(super) fn write(&self, target: &Operand<'a>, value: Value) -> Code {
        match target {
            Operand::Name { name: "_", .. } => Ok(String::new()),
            Operand::Register(index) => {
                let kind = self.body.registers[*index].1;
                let text = if kind.is_float() { value.cast(kind) } else { value.bits() };
                Ok(format!("r{index} = {text};"))
            }
            _ => Err(Unknown::default()),
        }
    }

    /// The generic form of an address in `space`.
    pub(super) fn generic(&self, space: Option<Space>, address: &str) -> String {
        match space {
            Some(Space::Shared) => format!("((u64)shared + (u32)({address}))"),
            Some(Space::Local) => format!("(local_window + {address})"),
            _ => address.to_owned(),
        }
    }

    /// The address of a byte of a divided depot, if `base` points to one.
    pub(super) fn address_in_depot(&self, base: &Operand<'a>, offset: i64) -> Option<String> {
        let local = format!("(u64)({} - stack)", self.depot.as_ref()?.pointer(offset));
        let is_generic = DividedDepot::is_generic(self.body, base)?;
        Some(self.generic(is_generic.then_some(Space::Local), &local))
    }

    /// A pointer of C++ to one of the function's variables.
    pub(super) fn pointer_to(&self, index: usize) -> Code {
        match (self.body.variables[index].space, &self.depot) {
            (_, Some(depot)) if depot.variable == index => Ok(depot.pointer(0)),
            (Space::Parameter | Space::Local, _) => Ok(format!("v{index}")),
            (Space::Shared, _) => Ok(format!("(shared + {})", self.variable_address(index)?)),
            _ => Err(Unknown(Some(format!("the variable `{}`", self.body.variables[index].name)))),
        }
    }

    fn variable_address(&self, index: usize) -> Code {
        let is_of_kernel = self.is_kernel() && index < self.kernel.reach.parameters.len();
        Ok(match self.body.variables[index].space {
            Space::Shared => {
                format!(
                    "{}u",
                    self.kernel.reach.shared_offset(SharedId::OfFunction(self.id, index))
                )
            }
            _ if is_of_kernel => format!("(u64){}", self.pointer_to(index)?),
            _ => format!("(u64)({} - stack)", self.pointer_to(index)?),
        })
    }

    fn named_value(&self, name: &'a str) -> Code {
        let (program, reach) = (self.kernel.program, self.kernel.reach);
        match self.look_up(name) {
            Some(Symbol::Variable(id)) if program.variables[id].item.space == Space::Shared => {
                Ok(format!("{}u", reach.shared_offset(SharedId::OfModule(id))))
            }
            Some(Symbol::Variable(id)) => Ok(format!("cubuild_context.variables[{id}]")),
            Some(Symbol::Function(id)) => {
                Ok(format!("(cubuild_context.functions + {})", id * FUNCTION_STRIDE))
            }
            None => {
                special_register(name).ok_or_else(|| Unknown(Some(format!("the use of `{name}`"))))
            }
        }
    }
}

fn special_register(name: &str) -> Option<String> {
    let name = name.strip_prefix('%')?;
    let (stem, member) = name.split_at(name.find('.').unwrap_or(name.len()));
    match SPECIAL_REGISTERS.iter().find(|(known, _)| *known == stem) {
        Some((_, value)) => Some(format!("{value}{member}")),
        None => names_in_header("EMULATOR_SPECIAL_REGISTERS")
            .any(|known| known == name)
            .then(|| format!("cubuild_special_register(SpecialRegister::{name})")),
    }
}

fn displaced(base: String, offset: i64) -> String {
    if offset == 0 { base } else { format!("({base} + {offset:#x}ul)") }
}

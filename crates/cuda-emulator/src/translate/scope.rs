//! What the instructions of one function are translated in view of.

use std::collections::BTreeSet;

use super::locals::DividedDepot;
use super::operations::Operation;
use super::options::Options;
use super::reach::Reach;
use crate::ptx::{Body, FunctionId, Instruction, Operand, Program, Symbol, Unreadable};

/// The emulator cannot run an instruction. The text, if there is one, says what is to blame.
#[derive(Debug, Default)]
pub(super) struct Unknown(pub(super) Option<String>);

/// A statement or an expression of C++.
pub(super) type Code = Result<String, Unknown>;

/// The kernel that is being translated.
#[derive(Debug)]
pub(super) struct KernelScope<'b, 'a> {
    pub(super) program: &'b Program<'a>,
    pub(super) reach: &'b Reach<'a>,
    pub(super) options: Options,
    /// The functions that ask which lanes are active, themselves or through a call.
    pub(super) converging: BTreeSet<FunctionId>,
}

impl<'b, 'a> KernelScope<'b, 'a> {
    pub(super) fn new(
        program: &'b Program<'a>,
        reach: &'b Reach<'a>,
        options: Options,
    ) -> Result<Self, Unreadable> {
        let mut kernel = Self { program, reach, options, converging: BTreeSet::new() };
        loop {
            let before = kernel.converging.len();
            for id in reach.functions.iter().copied() {
                if program.body(id)?.instructions().any(|(_, it)| kernel.converges(id, it)) {
                    kernel.converging.insert(id);
                }
            }
            if kernel.converging.len() == before {
                return Ok(kernel);
            }
        }
    }

    /// Whether an instruction of `function` leads to the question which lanes are active.
    pub(super) fn converges(&self, function: FunctionId, instruction: &Instruction<'a>) -> bool {
        match instruction.call() {
            Some((_, Operand::Name { name, .. }, _)) => {
                let callee = self.program.look_up(self.program.functions[function].unit, name);
                matches!(callee, Some(Symbol::Function(id)) if self.converging.contains(&id))
            }
            Some(_) => !self.converging.is_disjoint(&self.reach.pointed_to),
            None => instruction.opcode() == "activemask",
        }
    }
}

/// One of its functions.
#[derive(Debug)]
pub(super) struct Scope<'b, 'a> {
    pub(super) kernel: &'b KernelScope<'b, 'a>,
    pub(super) id: FunctionId,
    pub(super) body: &'b Body<'a>,
    /// What each statement is, unless it is a label or unknown.
    pub(super) operations: Vec<Option<Operation<'b, 'a>>>,
    /// Whether each register is an input of any instruction.
    pub(super) is_read: Vec<bool>,
    pub(super) depot: Option<DividedDepot>,
}

/// Where an instruction stands.
#[derive(Debug, Clone, Copy)]
pub(super) struct Position<'p> {
    pub(super) statement: usize,
    /// The constant with its file and line.
    pub(super) place: &'p str,
    /// Whether a thread may come here again and again. Only then can it be waiting for another.
    pub(super) may_repeat: bool,
}

impl<'b, 'a> Scope<'b, 'a> {
    pub(super) fn new(kernel: &'b KernelScope<'b, 'a>, id: FunctionId, body: &'b Body<'a>) -> Self {
        let statements = 0..body.statements.len();
        let operations = Vec::from_iter(statements.map(|it| Operation::of(body.instruction(it)?)));
        let mut is_read = vec![false; body.registers.len()];
        for operation in operations.iter().flatten() {
            let inputs = operation.input_parts().chain(&operation.instruction.guard);
            inputs.filter_map(|input| input.register()).for_each(|index| is_read[index] = true);
        }
        let depot = kernel.options.has_address_sanitizer.then(|| DividedDepot::of(body)).flatten();
        Self { kernel, id, body, operations, is_read, depot }
    }

    pub(super) fn is_kernel(&self) -> bool {
        self.id == self.kernel.reach.kernel
    }

    pub(super) fn look_up(&self, name: &'a str) -> Option<Symbol> {
        self.kernel.program.look_up(self.kernel.program.functions[self.id].unit, name)
    }
}

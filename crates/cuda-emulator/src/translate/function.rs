//! Writes one function.

use std::collections::BTreeSet;

use super::absent_lanes::Flags;
use super::accesses::SharedChecks;
use super::flow::{Block, blocks_of};
use super::operations::Operation;
use super::reach::WIDEST_ACCESS;
use super::scope::{Code, Position, Scope, Unknown};
use super::table::Kind;
use super::tables::{Line, Tables, quoted};
use crate::ptx::{Instruction, Operand, Space, Statement, Type};

/// The parameters of every translated function.
pub(super) const SIGNATURE: &str = "(char* result, char* const* arguments)";

/// What a debugger needs in a function, if nvcc's own description of it is to be used.
pub(super) trait Annotations {
    /// What stands before the first statement.
    fn prologue(&self, scope: &Scope<'_, '_>) -> String;
    fn label(&self, scope: &Scope<'_, '_>, name: &str) -> String;
}

/// The definition of the function `scope`.
pub(super) fn write_function(
    scope: &Scope<'_, '_>,
    tables: &mut Tables<'_>,
    annotations: Option<&dyn Annotations>,
) -> String {
    let body = scope.body;
    let lines = Vec::from_iter((0..body.statements.len()).map(|statement| {
        let location = body.instruction(statement).and_then(|it| it.location);
        tables.lines(scope.kernel.program, scope.id, body, location)
    }));
    let places = Vec::from_iter(lines.iter().map(|chain| tables.place(shown(tables, chain))));
    let mut writer = Writer {
        scope,
        tables,
        annotations,
        flags: Flags::of(scope),
        blocks: blocks_of(body),
        counted_loops: BTreeSet::new(),
        checks: SharedChecks::default(),
        lines,
        places,
        marked: None,
    };
    writer.definition()
}

/// The innermost line that is the user's, or else the innermost.
fn shown(tables: &Tables<'_>, chain: &[Line]) -> Option<Line> {
    chain.iter().find(|line| tables.is_of_user(**line)).or(chain.first()).copied()
}

struct Writer<'w, 'k, 'b, 'a> {
    scope: &'w Scope<'b, 'a>,
    tables: &'w mut Tables<'k>,
    annotations: Option<&'w dyn Annotations>,
    flags: Flags,
    blocks: Vec<Block>,
    /// The first blocks of the loops whose rounds are counted.
    counted_loops: BTreeSet<usize>,
    checks: SharedChecks,
    /// The lines and the place of each statement.
    lines: Vec<Vec<Line>>,
    places: Vec<String>,
    /// The line that a debugger was last told of.
    marked: Option<Line>,
}

impl<'a> Writer<'_, '_, '_, 'a> {
    fn definition(&mut self) -> String {
        let scope = self.scope;
        for block in &self.blocks {
            scope.plan_shared_checks(
                block.statements.clone(),
                &self.places,
                &mut self.checks,
                self.tables,
            );
            let mut operations = scope.operations[block.statements.clone()].iter().flatten();
            if operations.any(|operation| self.converges(operation)) {
                self.counted_loops.extend(&block.loops);
            }
        }
        let first_line = self.lines.iter().position(|chain| !chain.is_empty()).unwrap_or(0);
        let mut text = format!("static void function{}{SIGNATURE} {{\n", scope.id);
        text += &self.mark(first_line);
        text += &self.declarations(self.places.get(first_line).map_or("nullptr", String::as_str));
        text.extend(self.annotations.map(|annotations| annotations.prologue(scope)));
        text.extend((0..self.blocks.len()).map(|block| self.block(block)));
        text += "end:;\n";
        let result_count = scope.kernel.program.functions[scope.id].item.results.len();
        for register in scope.body.signature[..result_count].iter().filter_map(Operand::register) {
            text += &format!("__builtin_memcpy(result, &r{register}, sizeof r{register});\n");
        }
        text + "}\n\n"
    }

    fn declarations(&self, place: &str) -> String {
        let (scope, body) = (self.scope, self.scope.body);
        let mut text = "ENTER_FUNCTION;\n".to_owned();
        for (index, (_, kind)) in body.registers.iter().enumerate() {
            text += &format!("{} r{index};\n", kind.in_cxx());
        }
        text.extend((0..self.checks.count).map(|index| format!("char* checked{index};\n")));
        text.extend(self.counted_loops.iter().map(|header| format!("u64 round{header} = 0;\n")));
        text += &self.flags.declarations();
        text += &self.signature();

        let (mut bytes, mut local_arrays) = (0, Vec::new());
        for (index, variable) in body.variables.iter().enumerate() {
            let is_given = body.signature.contains(&Operand::Variable { index, offset: 0 });
            let arrays = match &scope.depot {
                _ if is_given || !matches!(variable.space, Space::Local | Space::Parameter) => {
                    continue;
                }
                Some(depot) if depot.variable == index => depot.arrays().collect(),
                _ => vec![(format!("v{index}"), variable.size)],
            };
            let alignment = variable.alignment.max(WIDEST_ACCESS);
            for (name, size) in arrays {
                text += &format!("alignas({alignment}) char {name}[{size}];\n");
                bytes += size;
                local_arrays.extend((variable.space == Space::Local).then_some(name));
            }
        }
        text += &format!("CHECK_STACK({bytes}, {place});\n");
        text.extend(local_arrays.iter().map(|name| format!("FILL_FRESH({name});\n")));
        // A function may get pointers into its callers' memory, but a kernel has only its own.
        text + &match &local_arrays[..] {
            [only] if scope.is_kernel() && !scope.kernel.options.has_address_sanitizer => {
                format!("LOCAL_MEMORY({only}, sizeof {only});\n")
            }
            _ => "LOCAL_MEMORY(stack, kStackBytes);\n".to_owned(),
        }
    }

    /// Binds the names of the result and the parameters to what the caller has given.
    fn signature(&self) -> String {
        let scope = self.scope;
        let result_count = scope.kernel.program.functions[scope.id].item.results.len();
        let each = scope.body.signature.iter().enumerate().map(|(number, operand)| {
            let given = match number.checked_sub(result_count) {
                None => "result".to_owned(),
                Some(number) if scope.is_kernel() => {
                    format!(
                        "cubuild_context.parameters + {}",
                        scope.kernel.reach.parameters[number].0
                    )
                }
                Some(number) => format!("arguments[{number}]"),
            };
            match operand {
                Operand::Variable { index, .. } => format!("char* const v{index} = {given};\n"),
                Operand::Register(index) => {
                    format!("__builtin_memcpy(&r{index}, {given}, sizeof r{index});\n")
                }
                _ => String::new(),
            }
        });
        each.collect()
    }

    fn block(&mut self, block: usize) -> String {
        let (scope, mut text) = (self.scope, String::new());
        let statements = self.blocks[block].statements.clone();
        if let Statement::Label(name) = scope.body.statements[statements.start] {
            text += &format!("label{}:;\n", statements.start);
            text.extend(self.annotations.map(|annotations| annotations.label(scope, name)));
        }
        text += &self.count_round(block);
        if scope.kernel.options.counts_lines {
            text += &self.count_lines(block);
        }
        for statement in statements {
            if let Some(instruction) = scope.body.instruction(statement) {
                text += &self.mark(statement);
                text += &self.statement(instruction, statement, block);
            }
        }
        text
    }

    /// Tells debuggers and sanitizers the line of what follows.
    fn mark(&mut self, statement: usize) -> String {
        let options = self.scope.kernel.options;
        let Some(chain) = self.lines.get(statement) else { return String::new() };
        match (self.annotations, chain.first(), shown(self.tables, chain)) {
            (Some(_), Some(line), _) if self.marked.replace(*line) != Some(*line) => {
                format!("asm volatile(\".loc {} {}\");\n", line.file + 1, line.number)
            }
            (None, _, Some(line)) if options.has_debugger || options.has_address_sanitizer => {
                format!("#line {} {}\n", line.number, quoted(&self.tables.files[line.file].path))
            }
            _ => String::new(),
        }
    }

    fn statement(
        &mut self,
        instruction: &Instruction<'a>,
        statement: usize,
        block: usize,
    ) -> String {
        let (scope, place) = (self.scope, self.places[statement].clone());
        let may_repeat = !scope.is_kernel() || !self.blocks[block].loops.is_empty();
        let position = Position { statement, place: &place, may_repeat };
        let operation = scope.operations[statement].as_ref().ok_or_else(Unknown::default);
        let code = operation.and_then(|operation| {
            let mut code = self.operation(operation, position)?;
            if self.converges(operation) {
                code = format!("{{ {} {code} }}", self.progress(block, statement));
            }
            Ok(self.flags.around(scope, operation, &place, code))
        });
        let code = code.unwrap_or_else(|Unknown(what)| {
            let words = instruction.words.join(".");
            let what =
                what.unwrap_or_else(|| format!("the PTX `{}`", words.trim_end_matches(".?")));
            format!("cubuild_unsupported({place}, {});", quoted(&what))
        });
        match instruction.guard.as_ref().map(|guard| scope.bits(guard, Type::WORD)) {
            Some(Ok(guard)) => format!("if ({guard}) {{ {code} }}\n"),
            Some(Err(_)) => format!("cubuild_unsupported({place}, \"an undeclared predicate\");\n"),
            None => code + "\n",
        }
    }

    fn operation(&mut self, operation: &Operation<'_, 'a>, position: Position<'_>) -> Code {
        let scope = self.scope;
        match operation.kind {
            Kind::Inline(expression) => scope.inline(operation, expression),
            Kind::Called("exit") if scope.is_kernel() => Ok("goto end;".to_owned()),
            Kind::Called(name) => scope.call_runtime(name, operation, position, self.tables),
            Kind::Move => scope.copy(operation),
            Kind::Load | Kind::Store => {
                scope.access(operation, position, &self.checks, self.tables)
            }
            Kind::ConvertAddress => scope.convert_address(operation),
            Kind::Fence => Ok(scope.fence(operation, position, self.tables)),
            Kind::Jump => scope.jump(operation),
            Kind::Call => scope.call(operation, position.place),
            Kind::Return => Ok("goto end;".to_owned()),
            Kind::Hint => Ok(String::new()),
        }
    }

    /// Whether an operation leads to the question which lanes are active.
    fn converges(&self, operation: &Operation<'_, 'a>) -> bool {
        self.scope.kernel.converges(self.scope.id, operation.instruction)
    }

    /// Notes how far the thread has come in this function. Lanes are together if they agree in all of it,
    /// and one whose numbers are less is behind.
    fn progress(&self, block: usize, statement: usize) -> String {
        let Block { loops, order, .. } = &self.blocks[block];
        let rounds =
            loops.iter().map(|header| format!("{}, round{header}, ", self.blocks[*header].order));
        format!("NOTE_PROGRESS({}{order}, {statement});", String::from_iter(rounds))
    }

    /// At the start of a loop's round, the loops inside it begin anew.
    fn count_round(&self, block: usize) -> String {
        if !self.counted_loops.contains(&block) {
            return String::new();
        }
        let is_inside =
            |header: &&usize| **header != block && self.blocks[**header].loops.contains(&block);
        let inner =
            self.counted_loops.iter().filter(is_inside).map(|it| format!("round{it} = 0; "));
        format!("{}round{block}++;\n", String::from_iter(inner))
    }

    fn count_lines(&mut self, block: usize) -> String {
        let lines = self.lines[self.blocks[block].statements.clone()].iter().flatten().copied();
        let lines = BTreeSet::from_iter(lines.filter(|line| self.tables.is_of_user(*line)));
        let counter = format!("counters[{}]", self.tables.counter_count);
        self.tables.counter_count += 1;
        for Line { file, number } in lines {
            let path = quoted(&self.tables.files[file].path);
            self.tables.counted_lines.push(format!("{{{path}, {number}, &{counter}}}"));
        }
        format!("{counter}++;\n")
    }
}

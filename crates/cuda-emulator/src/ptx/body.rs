//! The statements of a function, with its registers and variables looked up in their scopes.

use std::collections::HashMap;

use super::constants::Number;
use super::declarations::{Space, Variable, variables};
use super::tokens::{Tokens, Unreadable, is_name};
use super::types::Type;
use super::unit::Function;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Operand<'a> {
    /// An index into [`Body::registers`].
    Register(usize),
    /// A predicate with `!` before it.
    Negated(usize),
    Number(Number),
    /// The address of one of [`Body::variables`].
    Variable {
        index: usize,
        offset: i64,
    },
    /// A label, a special register, `_`, or something that the module declares.
    Name {
        name: &'a str,
        offset: i64,
    },
    /// `[base+offset]`.
    Address {
        base: Box<Operand<'a>>,
        offset: i64,
    },
    /// `{a, b}`, `a|b`, or the arguments of a call.
    List(Vec<Operand<'a>>),
}

impl Operand<'_> {
    /// The members of a list, or else itself.
    pub(crate) fn parts(&self) -> &[Self] {
        match self {
            Self::List(parts) => parts,
            _ => std::slice::from_ref(self),
        }
    }

    /// The register that it consists of or is based on.
    pub(crate) fn register(&self) -> Option<usize> {
        match self {
            Self::Register(index) | Self::Negated(index) => Some(*index),
            Self::Address { base, .. } => base.register(),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Instruction<'a> {
    pub(crate) guard: Option<Operand<'a>>,
    /// The opcode and its modifiers, without their dots.
    pub(crate) words: Vec<&'a str>,
    /// It is empty if they cannot be read.
    pub(crate) operands: Vec<Operand<'a>>,
    /// An index into [`Body::locations`].
    pub(crate) location: Option<usize>,
    scope: usize,
}

impl<'a> Instruction<'a> {
    pub(crate) fn opcode(&self) -> &'a str {
        self.words[0]
    }

    pub(crate) fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = Type> {
        self.words.iter().filter_map(|word| Type::named(word))
    }

    pub(crate) fn spaces(&self) -> impl Iterator<Item = Space> {
        self.words.iter().filter_map(|word| Space::named(word))
    }

    /// The result of a call if it has one, the function, and the arguments.
    pub(crate) fn call(&self) -> Option<(Option<&Operand<'a>>, &Operand<'a>, &[Operand<'a>])> {
        let (result, rest) = match &self.operands[..] {
            _ if self.opcode() != "call" => return None,
            [Operand::List(results), rest @ ..] if results.len() <= 1 => (results.first(), rest),
            rest => (None, rest),
        };
        match rest {
            [function, Operand::List(arguments), ..] => Some((result, function, arguments)),
            _ => Some((result, rest.first()?, &[])),
        }
    }
}

#[derive(Debug)]
pub(crate) enum Statement<'a> {
    Label(&'a str),
    Instruction(Instruction<'a>),
}

/// A line of the source.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Location {
    pub(crate) file: u32,
    pub(crate) line: u32,
    /// The earlier location whose call has brought this one here.
    pub(crate) inlined_at: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Body<'a> {
    /// The name and the type of each register that is used.
    pub(crate) registers: Vec<(&'a str, Type)>,
    /// The function's results, then its parameters, and then what it declares in memory.
    pub(crate) variables: Vec<Variable<'a>>,
    /// For each result and parameter, the operand by which instructions name it.
    pub(crate) signature: Vec<Operand<'a>>,
    pub(crate) statements: Vec<Statement<'a>>,
    pub(crate) locations: Vec<Location>,
    scopes: Vec<Scope<'a>>,
}

#[derive(Debug, Default)]
struct Scope<'a> {
    outer: Option<usize>,
    names: HashMap<&'a str, Operand<'a>>,
    /// The type of each row of registers such as `%r<5>`, by their common name.
    rows: HashMap<&'a str, Type>,
    /// The index of each label's statement.
    labels: HashMap<&'a str, usize>,
}

impl<'a> Body<'a> {
    pub(super) fn read(function: &Function<'a>) -> Result<Self, Unreadable> {
        let mut reader = Reader {
            tokens: Tokens::new(function.body),
            body: Self { scopes: vec![Scope::default()], ..Self::default() },
            scope: 0,
            known_locations: HashMap::new(),
        };
        for variable in function.results.iter().chain(&function.parameters) {
            let operand = reader.declare(variable.clone());
            reader.body.signature.push(operand);
        }
        while !reader.tokens.peek().is_empty() {
            reader.statement()?;
        }
        Ok(reader.body)
    }

    pub(crate) fn instruction(&self, statement: usize) -> Option<&Instruction<'a>> {
        match self.statements.get(statement)? {
            Statement::Instruction(instruction) => Some(instruction),
            Statement::Label(_) => None,
        }
    }

    /// Each instruction, with the index of its statement.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = (usize, &Instruction<'a>)> {
        (0..self.statements.len()).filter_map(|index| Some((index, self.instruction(index)?)))
    }

    /// The statements that an instruction may jump to.
    pub(crate) fn targets(&self, jump: &Instruction<'a>) -> Option<Vec<usize>> {
        let label = |operand: &Operand<'a>| {
            let Operand::Name { name, .. } = operand else { return None };
            self.scopes_from(jump.scope)
                .find_map(|scope| self.scopes[scope].labels.get(name).copied())
        };
        match jump.opcode() {
            "bra" => jump.operands.iter().map(label).collect(),
            "brx" => {
                let list = self.instruction(label(jump.operands.last()?)? + 1)?;
                list.operands.iter().map(label).collect()
            }
            _ => Some(Vec::new()),
        }
    }

    fn scopes_from(&self, scope: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(scope), |scope| self.scopes[*scope].outer)
    }
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    body: Body<'a>,
    scope: usize,
    /// The latest location with each file, line and column.
    known_locations: HashMap<[u32; 3], usize>,
}

impl<'a> Reader<'a> {
    fn statement(&mut self) -> Result<(), Unreadable> {
        let start = self.tokens;
        match self.tokens.next() {
            ";" => {}
            "{" => {
                self.body.scopes.push(Scope { outer: Some(self.scope), ..Scope::default() });
                self.scope = self.body.scopes.len() - 1;
            }
            "}" => self.scope = self.body.scopes[self.scope].outer.unwrap_or(0),
            ".loc" => self.location()?,
            ".pragma" | ".callprototype" | ".calltargets" => drop(self.tokens.skip_past(";")),
            ".branchtargets" => self.instruction(None, "branchtargets"),
            "@" => {
                let guard = self.simple_operand()?;
                let opcode = self.tokens.name()?;
                self.instruction(Some(guard), opcode);
            }
            name if is_name(name) && self.tokens.take(":") => {
                self.body.scopes[self.scope].labels.insert(name, self.body.statements.len());
                self.body.statements.push(Statement::Label(name));
            }
            opcode if is_name(opcode) => self.instruction(None, opcode),
            _ => {
                self.tokens = start;
                for variable in variables(&mut self.tokens, false)? {
                    self.declare(variable);
                }
            }
        }
        Ok(())
    }

    fn declare(&mut self, variable: Variable<'a>) -> Operand<'a> {
        let (name, body) = (variable.name, &mut self.body);
        let operand = if variable.space != Space::Register {
            body.variables.push(variable);
            Operand::Variable { index: body.variables.len() - 1, offset: 0 }
        } else if variable.numbered.is_some() {
            body.scopes[self.scope].rows.insert(name, variable.element);
            return Operand::Name { name, offset: 0 };
        } else {
            body.registers.push((name, variable.element));
            Operand::Register(body.registers.len() - 1)
        };
        body.scopes[self.scope].names.insert(name, operand.clone());
        operand
    }

    fn location(&mut self) -> Result<(), Unreadable> {
        let position =
            |tokens: &mut Tokens<'_>| Ok([tokens.count()?, tokens.count()?, tokens.count()?]);
        let (own, mut inlined_at) = (position(&mut self.tokens)?, None);
        if self.tokens.take(",") {
            self.tokens.skip_past("inlined_at");
            let call = position(&mut self.tokens)?;
            let known = self.known_locations.get(&call).copied();
            inlined_at = known.or_else(|| Some(self.add_location(call, None)));
        }
        self.add_location(own, inlined_at);
        Ok(())
    }

    fn add_location(&mut self, position: [u32; 3], inlined_at: Option<usize>) -> usize {
        let (index, [file, line, _]) = (self.body.locations.len(), position);
        self.body.locations.push(Location { file, line, inlined_at });
        self.known_locations.insert(position, index);
        index
    }

    fn instruction(&mut self, guard: Option<Operand<'a>>, opcode: &'a str) {
        let mut words: Vec<&str> = opcode.split('.').collect();
        while let Some(word) = self.tokens.peek().strip_prefix('.') {
            self.tokens.next();
            words.push(word);
        }
        let start = self.tokens;
        let operands = self.list(";", |reader| reader.operand(words[0] == "call"));
        let operands = operands.unwrap_or_else(|_| {
            self.tokens = start;
            self.tokens.skip_past(";");
            words.push("?");
            Vec::new()
        });
        let (location, scope) = (self.body.locations.len().checked_sub(1), self.scope);
        let instruction = Instruction { guard, words, operands, location, scope };
        self.body.statements.push(Statement::Instruction(instruction));
    }

    fn list(
        &mut self,
        end: &str,
        member: impl Fn(&mut Self) -> Result<Operand<'a>, Unreadable>,
    ) -> Result<Vec<Operand<'a>>, Unreadable> {
        let mut members = Vec::new();
        while !self.tokens.take(end) {
            if !members.is_empty() {
                self.tokens.expect(",")?;
            }
            members.push(member(self)?);
        }
        Ok(members)
    }

    fn operand(&mut self, is_call: bool) -> Result<Operand<'a>, Unreadable> {
        if self.tokens.take("{") {
            return self.list("}", Self::simple_operand).map(Operand::List);
        }
        if is_call && self.tokens.take("(") {
            return self.list(")", Self::simple_operand).map(Operand::List);
        }
        if self.tokens.take("[") {
            let base = match self.tokens.name() {
                Ok(name) => self.look_up(name),
                Err(_) => Operand::Number(self.tokens.number()?),
            };
            let offset = self.tokens.offset()?;
            return self
                .tokens
                .expect("]")
                .map(|()| Operand::Address { base: base.into(), offset });
        }
        let first = self.simple_operand()?;
        Ok(match self.tokens.take("|") {
            true => Operand::List(vec![first, self.simple_operand()?]),
            false => first,
        })
    }

    fn simple_operand(&mut self) -> Result<Operand<'a>, Unreadable> {
        let (start, is_negated) = (self.tokens, self.tokens.take("!"));
        if !is_negated && (!is_name(self.tokens.peek()) || self.tokens.peek() == "WARP_SZ") {
            return self.tokens.number().map(Operand::Number);
        }
        let name = self.tokens.name()?;
        match (self.look_up(name), self.tokens.offset()?) {
            (Operand::Register(index), 0) if is_negated => Ok(Operand::Negated(index)),
            (register @ Operand::Register(_), 0) => Ok(register),
            (Operand::Variable { index, .. }, offset) => Ok(Operand::Variable { index, offset }),
            (Operand::Name { name, .. }, offset) => Ok(Operand::Name { name, offset }),
            _ => Err(start.unreadable()),
        }
    }

    /// A register of a row is added when it is first used.
    fn look_up(&mut self, name: &'a str) -> Operand<'a> {
        let (mut next, row) = (Some(self.scope), name.trim_end_matches(char::is_numeric));
        while let Some(index) = next {
            let scope = &mut self.body.scopes[index];
            if let Some(known) = scope.names.get(name) {
                return known.clone();
            }
            if let Some(element) =
                (row.len()..name.len()).find_map(|end| scope.rows.get(&name[..end]))
            {
                let register = Operand::Register(self.body.registers.len());
                self.body.registers.push((name, *element));
                scope.names.insert(name, register.clone());
                return register;
            }
            next = scope.outer;
        }
        Operand::Name { name, offset: 0 }
    }
}

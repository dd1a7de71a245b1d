//! The PTX of one module: that of one source, or of all that a device link has joined.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::body::Body;
use super::declarations::Variable;
use super::tokens::Unreadable;
use super::unit::{Declaration, Function, Linkage, Unit};

/// An index into a program's functions.
pub(crate) type FunctionId = usize;

/// What a name stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Symbol {
    Variable(usize),
    Function(FunctionId),
}

/// A definition, and the index of the unit that has it.
#[derive(Debug)]
pub(crate) struct Defined<T> {
    pub(crate) unit: usize,
    pub(crate) item: T,
}

#[derive(Debug, Default)]
pub(crate) struct Program<'a> {
    pub(crate) units: Vec<Unit<'a>>,
    pub(crate) variables: Vec<Defined<Variable<'a>>>,
    pub(crate) functions: Vec<Defined<Function<'a>>>,
    bodies: Vec<OnceCell<Result<Body<'a>, Unreadable>>>,
    /// Each name goes with its unit, unless all units can use it.
    symbols: HashMap<(Option<usize>, &'a str), (Linkage, Symbol)>,
}

impl<'a> Program<'a> {
    pub(crate) fn read(texts: impl IntoIterator<Item = &'a str>) -> Result<Self, Unreadable> {
        let mut program = Self::default();
        for text in texts {
            let (unit, declarations) = Unit::read(text)?;
            for (linkage, declaration) in declarations {
                program.define(linkage, declaration);
            }
            program.units.push(unit);
        }
        Ok(program)
    }

    fn define(&mut self, linkage: Linkage, declaration: Declaration<'a>) {
        let unit = self.units.len();
        let (name, symbol) = match declaration {
            Declaration::Variable(item) => {
                let name = item.name;
                self.variables.push(Defined { unit, item });
                (name, Symbol::Variable(self.variables.len() - 1))
            }
            Declaration::Function(item) => {
                let name = item.name;
                self.functions.push(Defined { unit, item });
                self.bodies.push(OnceCell::new());
                (name, Symbol::Function(self.functions.len() - 1))
            }
            Declaration::Alias { name, target } => match self.look_up(unit, target) {
                Some(symbol) => (name, symbol),
                None => return,
            },
        };
        let key = (Some(unit).filter(|_| linkage == Linkage::Internal), name);
        if self.symbols.get(&key).is_none_or(|(known, _)| *known < linkage) {
            self.symbols.insert(key, (linkage, symbol));
        }
    }

    /// What `name` means in a unit.
    pub(crate) fn look_up(&self, unit: usize, name: &'a str) -> Option<Symbol> {
        let found =
            self.symbols.get(&(Some(unit), name)).or_else(|| self.symbols.get(&(None, name)));
        found.map(|(_, symbol)| *symbol)
    }

    /// Whether a definition is the one that its name leads to, and no copy of a weak one.
    pub(crate) fn is_chosen(&self, symbol: Symbol) -> bool {
        let (unit, name) = match symbol {
            Symbol::Variable(id) => (self.variables[id].unit, self.variables[id].item.name),
            Symbol::Function(id) => (self.functions[id].unit, self.functions[id].item.name),
        };
        self.look_up(unit, name) == Some(symbol)
    }

    pub(crate) fn body(&self, id: FunctionId) -> Result<&Body<'a>, Unreadable> {
        let read = self.bodies[id].get_or_init(|| Body::read(&self.functions[id].item));
        read.as_ref().map_err(Clone::clone)
    }
}

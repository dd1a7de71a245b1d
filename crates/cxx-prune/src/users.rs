//! The declarations that name each entity, and those that call each function by its arguments.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use crate::fact::Fact;
use crate::mentions::{self, Part};
use crate::program::Program;
use crate::syntax::DeclarationId;

/// A declaration that names something, and whether it exposes that to those who name it in turn.
pub(crate) type User = (DeclarationId, bool);

type Index = FxHashMap<Fact, Vec<User>>;

/// The libraries are most of a text, so they are only read once a question concerns them.
pub(crate) struct Users<'p, 't> {
    program: &'p Program<'t>,
    last_of_library: Option<DeclarationId>,
    after_libraries: OnceCell<Index>,
    everywhere: OnceCell<Index>,
}

impl<'p, 't> Users<'p, 't> {
    pub(crate) fn new(program: &'p Program<'t>, last_of_library: Option<DeclarationId>) -> Self {
        Self {
            program,
            last_of_library,
            after_libraries: OnceCell::new(),
            everywhere: OnceCell::new(),
        }
    }

    /// The declarations that make `fact` hold, from `first` on.
    pub(crate) fn of(
        &self,
        fact: Fact,
        first: Option<DeclarationId>,
    ) -> impl Iterator<Item = User> {
        let index = match first > self.last_of_library {
            true => self.after_libraries.get_or_init(|| self.index_after(self.last_of_library)),
            false => self.everywhere.get_or_init(|| self.index_after(None)),
        };
        index.get(&fact).into_iter().flatten().copied().filter(move |(id, _)| Some(*id) >= first)
    }

    fn index_after(&self, last_skipped: Option<DeclarationId>) -> Index {
        let (syntax, mut index) = (&self.program.syntax, Index::default());
        for (id, declaration) in syntax.declarations().filter(|(id, _)| Some(*id) > last_skipped) {
            let body_is_exposed = declaration.is_templated || syntax.deduces(declaration);
            for (part, exposes) in [(Part::Head, true), (Part::Body, body_is_exposed)] {
                mentions::read(self.program, id, part, |fact| {
                    if matches!(fact, Fact::Named(_) | Fact::Called(_)) {
                        let list = index.entry(fact).or_default();
                        if list.last() != Some(&(id, exposes)) {
                            list.push((id, exposes));
                        }
                    }
                });
            }
        }
        index
    }
}

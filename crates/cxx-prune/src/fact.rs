//! The statements about a text from which it follows what must stay.

use crate::program::EntityId;
use crate::syntax::{DeclarationId, NamespaceId};
use crate::words::Name;

/// Something that holds of the code that stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Fact {
    /// The declaration stays, though perhaps without its body.
    Declared(DeclarationId),
    /// It stays with its body.
    Defined(DeclarationId),
    /// Its name must be declared in its place, if only by a function that no call can choose.
    HoldsName(DeclarationId),
    /// A lookup may find this entity.
    Named(EntityId),
    /// A function of this name may be looked for by the types of its arguments.
    Called(Name),
    /// A function of this name may be used without deducing from its first argument.
    Undeduced(Name),
    /// A literal has this suffix.
    Suffix(Name),
    /// A member of this name may be looked for in any class.
    Member(Name),
    /// The second name may be looked for in a class that has the first.
    MemberOf(Name, Name),
    /// The namespace has a type, so it may be searched for the functions that take one.
    Associated(NamespaceId),
    /// A class or an enum of this name exists.
    Type(Name),
    /// Some class converts to a type that it does not name.
    ConvertsToAnything,
}

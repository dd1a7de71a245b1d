//! What is known of one declaration at the scope of a namespace or a class.

use std::ops::Range;

use super::namespaces::NamespaceId;
use crate::tokens::{Origin, Position};
use crate::words::Name;

/// The place of a declaration among all. A class comes before its members.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct DeclarationId(pub(crate) u32);

#[derive(Debug, Clone)]
pub(crate) struct Declaration {
    pub(crate) form: Form,
    pub(crate) tokens: Range<Position>,
    /// The greatest origin of any of its tokens.
    pub(crate) origin: Origin,
    /// The innermost namespace around it.
    pub(crate) namespace: NamespaceId,
    /// The class in whose body it stands.
    pub(crate) class: Option<DeclarationId>,
    /// What it declares. Only the forms that stay anyway, and unnamed classes and enums, have none.
    pub(crate) name: Option<QualifiedName>,
    pub(crate) specifiers: Specifiers,
    pub(crate) template: Template,
    /// Where the names of its own template parameters stand.
    pub(crate) template_parameters: Vec<Position>,
    /// Whether it is a template or a member of one, so that it has no effect until it is instantiated.
    pub(crate) is_templated: bool,
    /// Where the name of its type begins, if that is a name. For a function it is the type of the result.
    pub(crate) type_name: Option<Position>,
    /// The `(` of a function's parameters.
    pub(crate) parameters: Option<Position>,
    /// The braces of a class or an enum, a function's body with its initialisers of members, or a
    /// variable's initialiser.
    pub(crate) body: Option<Range<Position>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Function,
    /// `T x(y);` at the scope of a namespace, where only the meaning of `y` tells which it is.
    FunctionOrVariable,
    /// A variable, a data member or a concept.
    Variable,
    Class,
    Enum,
    /// A `typedef`, or `using A = B`.
    Alias,
    /// `using a::b`.
    Using,
    /// Something that is understood, and has no single name by which it could go: a `static_assert`,
    /// a using-directive, or a declaration of several things.
    Fixed,
    /// Something that is not understood. It may be several declarations.
    Unsure,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Template {
    #[default]
    None,
    /// It begins with `template <parameters>`.
    Generic,
    /// It begins with `template <>`.
    Specialization,
    /// An explicit instantiation, which emits code.
    Instantiation,
    /// `extern template`, which says that another object has the code.
    ExternInstantiation,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Specifiers {
    pub(crate) is_static: bool,
    pub(crate) is_inline: bool,
    pub(crate) is_constexpr: bool,
    pub(crate) is_extern: bool,
    pub(crate) is_friend: bool,
    pub(crate) is_typedef: bool,
    pub(crate) is_virtual: bool,
    pub(crate) has_c_linkage: bool,
    /// Whether a function ends with `= default`.
    pub(crate) is_defaulted: bool,
    /// Whether a class has a list of bases.
    pub(crate) has_bases: bool,
    /// Whether an enum is an `enum class`.
    pub(crate) is_scoped: bool,
    /// Whether a class or an enum is followed by declarators, as in `struct S {} s;`.
    pub(crate) has_declarators: bool,
    /// Whether a variable has a built-in type or is a pointer, so that no constructor runs for it.
    pub(crate) is_scalar: bool,
}

/// A name such as `a::B<int>::c`.
#[derive(Debug, Clone)]
pub(crate) struct QualifiedName {
    pub(crate) qualifiers: Vec<Name>,
    /// Whether it begins with `::`.
    pub(crate) is_global: bool,
    /// The last part. That of an operator is the token after `operator`.
    pub(crate) last: Name,
    pub(crate) position: Position,
    pub(crate) sort: NameSort,
    /// The template arguments of the last part, without their angles.
    pub(crate) arguments: Option<Range<Position>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum NameSort {
    Identifier,
    Operator,
    /// The operator of a literal, which goes by its suffix.
    Suffix,
    /// A constructor, or the deduction guide of a class.
    Constructor,
    Destructor,
}

impl DeclarationId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Template {
    pub(crate) fn is_generic(self) -> bool {
        self == Self::Generic
    }

    /// Whether a function with this beginning is an overload of its own, and no instance of another.
    pub(crate) fn declares_overload(self) -> bool {
        matches!(self, Self::None | Self::Generic)
    }
}

impl Declaration {
    /// Its name, if code must spell that to use it.
    pub(crate) fn identifier(&self) -> Option<Name> {
        self.name.as_ref().filter(|name| name.sort == NameSort::Identifier).map(|name| name.last)
    }

    pub(crate) fn has_name_of_sort(&self, sort: NameSort) -> bool {
        self.name.as_ref().is_some_and(|name| name.sort == sort)
    }

    /// Whether it specialises or instantiates a template that is declared elsewhere.
    pub(crate) fn is_instance(&self) -> bool {
        !self.template.declares_overload()
            || self.name.as_ref().is_some_and(|name| name.arguments.is_some())
    }

    pub(crate) fn may_be_variable(&self) -> bool {
        matches!(self.form, Form::Variable | Form::FunctionOrVariable)
    }

    pub(crate) fn qualifiers(&self) -> &[Name] {
        self.name.as_ref().map_or(&[], |name| &name.qualifiers)
    }

    /// The body, if it is a function that has one.
    pub(crate) fn function_body(&self) -> Option<Range<Position>> {
        self.body.clone().filter(|_| self.form == Form::Function)
    }

    /// The tokens before its body.
    pub(crate) fn head(&self) -> Range<Position> {
        self.tokens.start..self.body.as_ref().map_or(self.tokens.end, |body| body.start)
    }
}

//! The bodies that can be emptied with no consequence, as long as their functions are not emitted.

use rustc_hash::FxHashSet;

use crate::effects::Effects;
use crate::program::Program;
use crate::syntax::{DeclarationId, Template};
use crate::tokens::Origin;

/// For each declaration, whether it is a host function whose body matters only when it runs.
///
/// It is no template, so nothing is checked when it is used. Its body gives neither a type nor a
/// constant, and instantiates nothing that has an effect.
pub(crate) fn only_for_running(program: &Program<'_>, effects: &Effects) -> Vec<bool> {
    let syntax = &program.syntax;
    // A definition may leave it to an earlier declaration to say that it is for the device.
    let is_announced = |id: &DeclarationId| {
        program.details(*id).of_head.is_on_device && syntax[*id].body.is_none()
    };
    let announced: FxHashSet<_> = syntax
        .ids()
        .filter(is_announced)
        .filter_map(|id| Some(syntax[id].name.as_ref()?.last))
        .collect();
    let is_one = |id: DeclarationId| {
        let (function, details) = (&syntax[id], program.details(id));
        let (Some(statements), Some(name)) = (syntax.statements(function), &function.name) else {
            return false;
        };
        let is_first = function.class.is_some()
            && !function.specifiers.is_friend
            && function.template == Template::None;
        // Whether a constructor or a destructor is empty matters to a variable on the device.
        function.origin == Origin::Library
            && statements.len() > 2
            && !(function.is_templated
                || function.specifiers.is_constexpr
                || syntax.deduces(function))
            && !(details.of_head.is_on_device
                || details.of_body.is_on_device
                || details.of_body.emits)
            && (is_first || !announced.contains(&name.last))
            && !(effects.on_host[id.index()] || effects.on_device[id.index()])
    };
    syntax.ids().map(is_one).collect()
}

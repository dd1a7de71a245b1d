//! Decides the fate of each declaration, by following all that the code which stays may name.

use crate::effects;
use crate::fact::Fact;
use crate::mentions::{self, Part};
use crate::options::{Options, Reader};
use crate::program::{EntityId, Program};
use crate::solver::Solver;
use crate::syntax::{DeclarationId, Form, NamespaceId};
use crate::tokens::Origin;
use crate::words::Kind;
use crate::{anchors, bodies, rules};

/// What becomes of a declaration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Stays,
    /// Its body becomes a `;`.
    LosesBody,
    /// Its statements become an endless loop, which suits any type of result.
    Hollow,
    /// It stays, but only the host compiler needs its statements.
    StaysForRunning,
    /// It becomes a function of its name that no call can choose.
    Placeholder,
    Goes,
}

/// The fate of each declaration.
pub(crate) fn decide(program: &Program<'_>, options: Options) -> Vec<Fate> {
    let effects = effects::find(program, options);
    let only_runs = match options.reader {
        Reader::Cxx => vec![false; program.syntax.count()],
        Reader::CudaHost | Reader::CudaDevice => bodies::only_for_running(program, &effects),
    };
    let is_hollow =
        |id: DeclarationId| options.reader == Reader::CudaDevice && only_runs[id.index()];
    let mut solver = rules::make(program, &effects, options);
    while let Some(fact) = solver.next() {
        match fact {
            Fact::Declared(id) => declare(program, id, &mut solver),
            Fact::Defined(id) => {
                solver.assume(Fact::Declared(id));
                let part = if is_hollow(id) { Part::Initializers } else { Part::Body };
                mentions::read(program, id, part, |fact| solver.assume(fact));
            }
            _ => {}
        }
    }
    let fate = |id: DeclarationId| {
        let declaration = &program.syntax[id];
        match declaration.function_body() {
            _ if declaration.origin != Origin::Library => Fate::Stays,
            _ if !solver.holds(Fact::Declared(id)) => match solver.holds(Fact::HoldsName(id)) {
                true => Fate::Placeholder,
                false => Fate::Goes,
            },
            None => Fate::Stays,
            Some(_) if !solver.holds(Fact::Defined(id)) => Fate::LosesBody,
            Some(_) if is_hollow(id) => Fate::Hollow,
            Some(_) if only_runs[id.index()] => Fate::StaysForRunning,
            Some(_) => Fate::Stays,
        }
    };
    program.syntax.ids().map(fate).collect()
}

/// Tells the solver all that holds once a declaration stays.
fn declare(program: &Program<'_>, id: DeclarationId, solver: &mut Solver) {
    let (syntax, declaration, details) =
        (&program.syntax, &program.syntax[id], program.details(id));
    mentions::read(program, id, Part::Head, |fact| solver.assume(fact));
    // An earlier declaration may give it its linkage, its attributes and its default arguments.
    details.entities.iter().for_each(|entity| solver.assume(Fact::Named(*entity)));
    if let Some(class) = declaration.class {
        solver.assume(Fact::Defined(class));
    }
    if let Some(name) = declaration.identifier() {
        if let Some(owner) = declaration.qualifiers().last() {
            solver.assume(Fact::MemberOf(*owner, name));
        }
        // A function with C's linkage is the same one in every namespace.
        if declaration.specifiers.has_c_linkage {
            let may_be_same = |entity: &&EntityId| {
                let entity = program.entity(**entity);
                entity.home == NamespaceId::GLOBAL
                    || entity.declarations.iter().any(|id| syntax[*id].specifiers.has_c_linkage)
            };
            let namesakes = program.entities_named(name).iter().filter(may_be_same);
            namesakes.for_each(|entity| solver.assume(Fact::Named(*entity)));
        }
        if matches!(declaration.form, Form::Class | Form::Enum) && !declaration.specifiers.is_friend
        {
            solver.assume(Fact::Type(name));
        }
    }
    // A function overrides a virtual one without saying so.
    let tokens = &syntax.tokens;
    match declaration.identifier() {
        Some(name) if declaration.specifiers.is_virtual => solver.assume(Fact::Member(name)),
        None if declaration.name.is_none()
            && declaration.class.is_some()
            && tokens.contains(declaration.head(), Kind::Virtual) =>
        {
            declaration.head().for_each(|at| solver.assume(Fact::Member(tokens[at].name)));
        }
        _ => {}
    }
    // A lambda is a type of its namespace too, and a template as an argument brings its namespace along.
    let may_be_type =
        |at| matches!(tokens.kind(at), Kind::ClassKey | Kind::Enum | Kind::OpenBracket);
    let is_alias_template = declaration.form == Form::Alias && declaration.is_templated;
    if declaration.class.is_none()
        && (is_alias_template || declaration.tokens.clone().any(may_be_type))
    {
        solver.assume(Fact::Associated(syntax.namespaces.home(declaration.namespace)));
    }
    if anchors::converts_to_anything(program, declaration) {
        solver.assume(Fact::ConvertsToAnything);
    }
}

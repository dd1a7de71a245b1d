//! The declarations that must stay because of what they may instantiate.
//!
//! A function that nobody calls still instantiates the templates in its body. That is harmless unless
//! one of them is a *source* of an effect. Each source is followed back to all who may instantiate it.
//! Code can only get at a template by its name, or through another declaration that *exposes* it: a
//! template that uses it, a class that has it in a member, or a function that has it in its type.

use crate::anchors;
use crate::completeness;
use crate::fact::Fact;
use crate::options::Options;
use crate::program::{Entity, EntityId, Program};
use crate::sources::{self, Effect};
use crate::syntax::{DeclarationId, Form, NameSort, NamespaceId};
use crate::tokens::Origin;
use crate::users::{User, Users};
use crate::words::{Kind, Name};

/// For each declaration, whether it may instantiate a source of each effect.
pub(crate) struct Effects {
    pub(crate) on_host: Vec<bool>,
    pub(crate) on_device: Vec<bool>,
}

struct Search<'p, 't> {
    program: &'p Program<'t>,
    users: &'p Users<'p, 't>,
    /// The last declaration of a library. Nothing in a library can rightly call what comes after it.
    last_of_library: Option<DeclarationId>,
    is_affected: Vec<bool>,
    is_exposed: Vec<bool>,
    exposed_namespaces: Vec<NamespaceId>,
    to_follow: Vec<DeclarationId>,
}

pub(crate) fn find(program: &Program<'_>, options: Options) -> Effects {
    let (syntax, sources) = (&program.syntax, sources::find(program));
    let last_of_library = syntax.ids().rfind(|id| syntax[*id].origin == Origin::Library);
    let users = Users::new(program, last_of_library);
    let [mut on_host, on_device] = [Effect::OnHost, Effect::OnDevice].map(|effect| {
        let (is_affected, is_exposed) = (vec![false; syntax.count()], vec![false; syntax.count()]);
        let mut search = Search {
            program,
            users: &users,
            last_of_library,
            is_affected,
            is_exposed,
            exposed_namespaces: Vec::new(),
            to_follow: Vec::new(),
        };
        let of_effect = sources.iter().filter(|(_, its_effect)| *its_effect == effect);
        of_effect.for_each(|(source, _)| search.affect((*source, true)));
        while let Some(id) = search.to_follow.pop() {
            search.follow(id);
        }
        search.is_affected
    });
    completeness::early_askers(program).iter().for_each(|id| on_host[id.index()] = true);
    if options.lists_device_names {
        sources::namers_of_device_entities(program)
            .iter()
            .for_each(|id| on_host[id.index()] = true);
    }
    // A compiler would call these unused, if a library's code lost its use of them.
    for entity in private_entities_of_user(program, last_of_library) {
        let later = users.of(Fact::Named(entity), Some(program.entity(entity).declarations[0]));
        later.for_each(|(user, _)| on_host[user.index()] = true);
    }
    Effects { on_host, on_device }
}

/// The user's functions and variables before `limit` that no other object can name.
fn private_entities_of_user(program: &Program<'_>, limit: Option<DeclarationId>) -> Vec<EntityId> {
    let syntax = &program.syntax;
    let is_private = |id: &DeclarationId| {
        let declaration = &syntax[*id];
        let is_unnamed = syntax.namespaces.home(declaration.namespace) != declaration.namespace;
        declaration.origin == Origin::User
            && declaration.identifier().is_some()
            && (declaration.specifiers.is_static || is_unnamed)
    };
    let private = syntax.ids().take_while(|id| Some(*id) < limit).filter(is_private);
    private.flat_map(|id| program.details(id).entities.iter().copied()).collect()
}

impl Search<'_, '_> {
    fn affect(&mut self, (id, exposes): User) {
        self.is_affected[id.index()] = true;
        // A member is reached through an object of its class, or of a class around that.
        let outermost = self.program.syntax.with_classes(id).last().unwrap_or(id);
        if exposes && !std::mem::replace(&mut self.is_exposed[outermost.index()], true) {
            self.to_follow.push(outermost);
        }
    }

    /// Affects all who can get at an exposed declaration of a namespace.
    fn follow(&mut self, id: DeclarationId) {
        let (program, syntax) = (self.program, &self.program.syntax);
        let (declaration, details) = (&syntax[id], program.details(id));
        // Its members can use each other.
        syntax.members(id).for_each(|member| self.is_affected[member.index()] = true);
        details.owners.iter().for_each(|owner| self.affect((*owner, true)));
        let is_operator =
            declaration.has_name_of_sort(NameSort::Operator) && details.owners.is_empty();
        // An operator or a specialisation needs each of its anchors, and the latter its template too.
        // Whichever is declared last has the fewest users, unless it is the standard library's.
        let is_ordinary = is_operator && !declaration.is_templated;
        let anchors = anchors::of(program, id)
            .into_iter()
            .filter(|anchor| is_ordinary || !anchor.yields_to_conversions);
        let own_first =
            details.entities.iter().map(|entity| program.entity(*entity).declarations[0]).min();
        if let Some(anchor) = anchors.max_by_key(|anchor| anchor.declarations[0])
            && (is_operator
                || declaration.form != Form::Function && Some(anchor.declarations[0]) > own_first)
            && (program.is_standard(declaration)
                || !program.is_standard(&syntax[anchor.declarations[0]]))
        {
            return anchor.declarations.iter().for_each(|class| self.affect((*class, true)));
        }
        let is_known = !details.entities.is_empty() || !details.owners.is_empty();
        if !is_known || declaration.specifiers.has_declarators {
            self.affect_by_any_word(id);
        }
        if is_operator {
            self.expose_namespace(syntax.namespaces.home(declaration.namespace));
        }
        for entity in &details.entities {
            let first = program.entity(*entity).declarations[0];
            self.users.of(Fact::Named(*entity), Some(first)).for_each(|user| self.affect(user));
            let is_function = declaration.parameters.is_some() || declaration.form == Form::Using;
            if is_function && Some(first) <= self.last_of_library {
                self.affect_callers(id, program.entity(*entity));
            }
        }
    }

    /// Affects all who may call a function by the types of its arguments.
    fn affect_callers(&mut self, function: DeclarationId, entity: &Entity) {
        let syntax = &self.program.syntax;
        let library = |id: DeclarationId| syntax.namespaces.outermost(syntax[id].namespace);
        for (caller, exposes) in self.users.of(Fact::Called(entity.name), None) {
            if syntax[caller].is_templated && library(caller) != library(function) {
                // A template of another library only gets here with one of this namespace's types.
                self.expose_namespace(entity.home);
            } else if syntax[caller].is_templated || caller >= entity.declarations[0] {
                self.affect((caller, exposes));
            }
        }
    }

    /// Exposes all that may give code a type of this namespace. That of a lambda comes through `auto`.
    fn expose_namespace(&mut self, home: NamespaceId) {
        if self.exposed_namespaces.contains(&home) {
            return;
        }
        self.exposed_namespaces.push(home);
        let syntax = &self.program.syntax;
        for (id, declaration) in syntax.declarations() {
            if syntax.namespaces.home(declaration.namespace) == home
                && (matches!(declaration.form, Form::Class | Form::Enum)
                    || syntax.deduces(declaration))
            {
                self.affect((id, true));
            }
        }
    }

    /// Affects each later declaration that shares a word with this one, whose names are not known.
    fn affect_by_any_word(&mut self, id: DeclarationId) {
        let (syntax, tokens) = (&self.program.syntax, &self.program.syntax.tokens);
        if matches!(tokens.kind(syntax[id].tokens.start), Kind::StaticAssert)
            || Some(id) >= self.last_of_library
        {
            return;
        }
        let is_unknown = |at: &usize| {
            tokens.kind(*at) == Kind::Word && !syntax[id].template_parameters.contains(at)
        };
        // A declared name may stand in parentheses, but not in braces.
        let next = |at: &usize| match tokens.kind(*at) {
            Kind::OpenBrace => Some(tokens.after(*at)),
            _ => Some(at + 1),
        };
        let outside_braces = std::iter::successors(Some(syntax[id].tokens.start), next)
            .take_while(|at| *at < syntax[id].tokens.end);
        let words: Vec<Name> =
            outside_braces.filter(is_unknown).map(|at| tokens[at].name).collect();
        for (user, declaration) in syntax.declarations().skip(id.index() + 1) {
            if declaration.tokens.clone().any(|at| words.contains(&tokens[at].name)) {
                self.affect((user, true));
            }
        }
    }
}

//! The conditions under which each declaration stays, as rules from facts to facts.

use memchr::memmem;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::effects::Effects;
use crate::fact::Fact;
use crate::options::{Options, Reader};
use crate::program::{Entity, EntityId, Program};
use crate::solver::Solver;
use crate::syntax::{
    Declaration, DeclarationId, Form, NameSort, QualifiedName, Template, read_name,
};
use crate::tokens::{Origin, Reach};
use crate::words::{Kind, Name};
use crate::{anchors, plain_data};

/// The names that a compiler looks up although the code does not spell them.
const IMPLICIT_IN_STD: &str = "align_val_t bad_alloc bad_array_new_length bad_cast bad_typeid \
    coroutine_handle coroutine_traits destroying_delete_t initializer_list nothrow_t partial_ordering \
    strong_ordering terminate tuple_element tuple_size type_info va_list weak_ordering";
const IMPLICIT_MEMBERS: &str = "begin end get type value __impl equal equivalent greater less unordered \
    address await_ready await_resume await_suspend await_transform final_suspend from_address \
    get_return_object get_return_object_on_allocation_failure initial_suspend promise_type return_value \
    return_void unhandled_exception yield_value";

struct Rules<'p, 't> {
    program: &'p Program<'t>,
    options: Options,
    solver: Solver,
    /// The names of the classes that are explicitly instantiated, which emits all their members.
    instantiated: FxHashSet<Name>,
    /// The strings in which the assembler is given names.
    assembler_strings: Vec<u8>,
}

/// A solver with all rules, and with the facts that hold from the start.
pub(crate) fn make(program: &Program<'_>, effects: &Effects, options: Options) -> Solver {
    let syntax = &program.syntax;
    let declarations = syntax.declarations().map(|(_, declaration)| declaration);
    let instantiations =
        declarations.filter(|declaration| declaration.template == Template::Instantiation);
    let instantiated = instantiations.filter_map(Declaration::identifier).collect();
    let assembler_strings = assembler_strings(program);
    let mut rules =
        Rules { program, options, solver: Solver::default(), instantiated, assembler_strings };
    rules.add_implicit_names();
    program.entities().for_each(|(id, entity)| rules.add_entity(id, entity));
    for (id, declaration) in syntax.declarations() {
        // A template that is never instantiated makes no kernel, but it may instantiate a class.
        let has_effect = effects.on_host[id.index()]
            || effects.on_device[id.index()] && !declaration.is_templated;
        if declaration.origin == Origin::User || has_effect {
            rules.solver.assume(Fact::Defined(id));
        } else if let Some(members) = rules.members_instantiated_elsewhere(id) {
            members
                .into_iter()
                .for_each(|it| rules.solver.add(&[Fact::Declared(it)], Fact::Defined(id)));
            continue;
        } else if rules.stays_by_itself(id) {
            rules.solver.add(&rules.classes_asserted_of(declaration), Fact::Defined(id));
        }
        for class in &program.details(id).introduced {
            rules.solver.add(&[Fact::Named(*class)], Fact::Defined(id));
        }
        match declaration.class {
            Some(class) => rules.add_member(id, class),
            None => rules.add_member_outside_its_class(id),
        }
    }
    rules.add_friends_that_define();
    let unknown =
        syntax.tokens.directives.iter().filter(|directive| directive.reach == Reach::Unknown);
    for id in unknown.filter_map(|directive| syntax.innermost_at(directive.before)) {
        rules.solver.assume(Fact::Defined(id));
    }
    rules.solver
}

/// The text of each `asm` outside a function, and of each head with an attribute such as `weakref("name")`.
fn assembler_strings(program: &Program<'_>) -> Vec<u8> {
    let tokens = &program.syntax.tokens;
    let speaks_to_assembler = |(id, declaration): &(DeclarationId, &Declaration)| {
        tokens.kind(declaration.tokens.start) == Kind::Asm || program.details(*id).of_head.emits
    };
    let heads =
        program.syntax.declarations().filter(speaks_to_assembler).flat_map(|(_, it)| it.head());
    let strings = heads.filter(|at| tokens.kind(*at) == Kind::String);
    let bytes =
        |at: usize| &tokens.text[tokens[at].offset as usize..tokens[at + 1].offset as usize];
    strings.flat_map(bytes).copied().collect()
}

impl Rules<'_, '_> {
    fn add_implicit_names(&mut self) {
        let (program, tokens) = (self.program, &self.program.syntax.tokens);
        let std: Vec<_> = tokens
            .words
            .names_in("std")
            .flat_map(|std| program.searched_after(std))
            .copied()
            .collect();
        let in_std =
            tokens.words.names_in(IMPLICIT_IN_STD).flat_map(|name| program.entities_in(&std, name));
        let anywhere =
            tokens.named_by_pragmas.iter().chain(&program.syntax.users_namespaces).copied();
        let named =
            in_std.chain(anywhere.clone().flat_map(|name| program.entities_named(name)).copied());
        let members = tokens.words.names_in(IMPLICIT_MEMBERS).chain(anywhere).map(Fact::Member);
        for fact in named.map(Fact::Named).chain(members) {
            self.solver.assume(fact);
        }
    }

    /// A class may define a friend that is declared, and so can be called, where the class is not named.
    fn add_friends_that_define(&mut self) {
        let functions =
            || self.program.syntax.declarations().filter(|(_, it)| it.form == Form::Function);
        let signature = |it: &Declaration| {
            Some((it.name.as_ref()?.last, it.namespace, it.template.is_generic()))
        };
        let mut undefined: FxHashMap<_, Vec<DeclarationId>> = FxHashMap::default();
        let is_free = |it: &Declaration| it.class.is_none() || it.specifiers.is_friend;
        for (id, function) in functions().filter(|(_, it)| it.body.is_none() && is_free(it)) {
            undefined.entry(signature(function)).or_default().push(id);
        }
        let syntax = &self.program.syntax;
        // A template's friend is defined only by an instance, which counts as an effect.
        let defines = |it: &Declaration| {
            it.specifiers.is_friend
                && it.body.is_some()
                && it.class.is_some_and(|class| !syntax[class].is_templated)
        };
        for (id, friend) in functions().filter(|(_, it)| defines(it)) {
            for declared in undefined.get(&signature(friend)).into_iter().flatten() {
                self.solver.add(&[Fact::Defined(*declared)], Fact::Defined(id));
            }
        }
    }

    /// All members that an `extern template` may be about, if it names their class by an alias.
    fn members_instantiated_elsewhere(&self, id: DeclarationId) -> Option<Vec<DeclarationId>> {
        let (program, details) = (self.program, self.program.details(id));
        let declaration = &program.syntax[id];
        let is_one = declaration.template == Template::ExternInstantiation
            && details.entities.is_empty()
            && details.owners.is_empty();
        let name = declaration.identifier().filter(|_| is_one)?;
        let members = program.syntax.declarations().take(id.index());
        let namesakes =
            members.filter(|(_, it)| it.class.is_some() && it.identifier() == Some(name));
        Some(Vec::from_iter(namesakes.map(|(member, _)| member))).filter(|all| !all.is_empty())
    }

    /// The classes that a `static_assert` is about. Without one of them it concerns no code that stays.
    fn classes_asserted_of(&self, declaration: &Declaration) -> Vec<Fact> {
        let (program, tokens) = (self.program, &self.program.syntax.tokens);
        if tokens.kind(declaration.tokens.start) != Kind::StaticAssert {
            return Vec::new();
        }
        let is_class = |id: &DeclarationId| {
            program.syntax[*id].form == Form::Class && !program.syntax[*id].is_templated
        };
        let names_class = |at: &usize| {
            let name = read_name(tokens, *at)
                .filter(|_| matches!(tokens.kind(at - 1), Kind::Less | Kind::OpenParen));
            let meanings =
                name.map(|(name, _)| program.meanings(declaration, &name)).unwrap_or_default();
            tokens.kind(at + 1) != Kind::Scope
                && !meanings.is_empty()
                && meanings.iter().all(is_class)
        };
        declaration
            .tokens
            .clone()
            .filter(names_class)
            .map(|at| Fact::Type(tokens[at].name))
            .collect()
    }

    /// Whether a declaration stays although nothing names it.
    fn stays_by_itself(&self, id: DeclarationId) -> bool {
        let (program, declaration) = (self.program, &self.program.syntax[id]);
        let (specifiers, details) = (declaration.specifiers, program.details(id));
        let is_emitted =
            details.of_head.emits || details.of_body.emits || details.of_body.has_static_on_device;
        if is_emitted && !declaration.is_templated {
            return true;
        }
        if declaration.class.is_some() {
            let is_static = specifiers.is_static || declaration.form == Form::Unsure;
            let may_define =
                matches!(declaration.form, Form::Variable | Form::Fixed | Form::Unsure)
                    && program.syntax.tokens.contains(declaration.tokens.clone(), Kind::Inline);
            return is_static
                && may_define
                && !specifiers.is_constexpr
                && !declaration.is_templated;
        }
        let has_no_name = details.entities.is_empty() && details.owners.is_empty();
        let has_other_names =
            specifiers.has_declarators && program.syntax.alias_after_body(declaration).is_none();
        if has_no_name || has_other_names || declaration.template == Template::Instantiation {
            return true;
        }
        if declaration.is_templated || declaration.template == Template::ExternInstantiation {
            return false;
        }
        let name =
            program.syntax.tokens.words.spelling(declaration.identifier().unwrap_or_default());
        match declaration.form {
            _ if specifiers.is_static && memmem::find(&self.assembler_strings, name).is_some() => {
                true
            }
            _ if declaration.may_be_variable() => self.variable_stays(id),
            Form::Function if declaration.body.is_some() || specifiers.is_defaulted => {
                // A debugger can call a static function, which is emitted where nothing is optimised.
                let is_private = specifiers.is_static && !self.options.has_debug_information;
                !(specifiers.is_inline
                    || specifiers.is_constexpr
                    || self.is_inline_in_class(id)
                    || is_private)
            }
            // GCC replaces calls of the C library by others, depending on which of those are declared.
            Form::Function => {
                specifiers.has_c_linkage
                    && !specifiers.is_inline
                    && !name.iter().any(u8::is_ascii_uppercase)
            }
            _ => false,
        }
    }

    /// Whether a member that is defined outside its class is declared `inline` in there.
    fn is_inline_in_class(&self, id: DeclarationId) -> bool {
        let (program, definition) = (self.program, &self.program.syntax[id]);
        // A conversion function may spell its type otherwise in each place.
        let is_conversion = |name: &QualifiedName| {
            let first = program.syntax.tokens.spelling(name.position)[0];
            name.sort == NameSort::Operator
                && (first.is_ascii_alphabetic() || b"_:".contains(&first))
        };
        let name = definition.name.as_ref().filter(|name| !is_conversion(name));
        let (Some(name), Template::None) = (name, definition.template) else { return false };
        let owners = program.details(id).owners.iter();
        let namesakes = owners.flat_map(|owner| program.members_named(*owner, name.last));
        let namesakes = namesakes.map(|member| &program.syntax[*member]);
        let may_be_same =
            |member: &&Declaration| member.body.is_none() && member.template == Template::None;
        let mut undefined = namesakes.filter(may_be_same).peekable();
        undefined.peek().is_some() && undefined.all(|member| member.specifiers.is_inline)
    }

    /// The same for a variable of a namespace that is no template.
    fn variable_stays(&self, id: DeclarationId) -> bool {
        let (program, declaration) = (self.program, &self.program.syntax[id]);
        let (specifiers, details) = (declaration.specifiers, program.details(id));
        let entities = details.entities.iter().map(|entity| program.entity(*entity));
        let is_extern = entities
            .flat_map(|entity| &entity.declarations)
            .any(|other| program.syntax[*other].specifiers.is_extern);
        if details.of_head.is_on_device {
            true
        } else if !details.owners.is_empty() {
            // A specialisation without an initialiser is no definition.
            declaration.template != Template::Specialization
                || declaration.body.is_some()
                || declaration.parameters.is_some()
        } else if specifiers.is_constexpr {
            // A header may put a constant on the device only in the device's text. The stubs then name it.
            let may_be_in_stubs =
                self.options.reader == Reader::CudaHost && declaration.form == Form::Variable;
            is_extern
                || may_be_in_stubs
                || self.options.has_debug_information
                || plain_data::escapes_constness(program, declaration)
        } else if specifiers.is_extern {
            declaration.body.is_some() || declaration.parameters.is_some()
        } else {
            let is_private = !is_extern && plain_data::is_private(program, declaration);
            !is_private
                || self.options.has_debug_information
                || !plain_data::is_inert(program, declaration)
        }
    }

    fn add_entity(&mut self, id: EntityId, entity: &Entity) {
        let (program, named) = (self.program, Fact::Named(id));
        let mut namespaces_seen = Vec::new();
        let (mut is_called, mut is_operator) = (false, false);
        for member in &entity.declarations {
            let (declaration, stays) = (&program.syntax[*member], Fact::Defined(*member));
            let is_function = declaration.parameters.is_some() || declaration.form == Form::Using;
            is_called |= is_function && declaration.has_name_of_sort(NameSort::Identifier);
            is_operator |= declaration.has_name_of_sort(NameSort::Operator);
            // A compiler also calls these where the code has no such token.
            if matches!(program.syntax.tokens.words.spelling(entity.name), b"new" | b"delete") {
                self.solver.assume(named);
            }
            if declaration.has_name_of_sort(NameSort::Suffix) {
                self.solver.add(&[Fact::Suffix(entity.name)], stays);
                continue;
            }
            let mut anchors = anchors::of(program, *member);
            // The name must be found from its first declaration on, and hide the same others.
            if !namespaces_seen.contains(&declaration.namespace) {
                namespaces_seen.push(declaration.namespace);
                match declaration.form == Form::Function
                    && declaration.qualifiers().is_empty()
                    && declaration.template.declares_overload()
                {
                    true => self.solver.add(&[named], Fact::HoldsName(*member)),
                    false => anchors.clear(),
                }
            }
            let premises = |with_conversions: bool| {
                let needed = anchors
                    .iter()
                    .filter(|anchor| !(with_conversions && anchor.yields_to_conversions));
                let types = needed.map(|anchor| anchor.premise(program));
                Vec::from_iter(
                    types
                        .chain([named])
                        .chain(with_conversions.then_some(Fact::ConvertsToAnything)),
                )
            };
            self.solver.add(&premises(false), stays);
            if anchors.iter().any(|anchor| anchor.yields_to_conversions) {
                self.solver.add(&premises(true), stays);
            }
            if is_function && declaration.template.declares_overload() && !anchors.is_empty() {
                self.solver.add(&[named, Fact::Undeduced(entity.name)], stays);
            }
        }
        if is_called {
            self.solver.add(&[Fact::Associated(entity.home), Fact::Called(entity.name)], named);
        }
        if is_operator {
            self.solver.add(&[Fact::Associated(entity.home)], named);
        }
    }

    fn add_member(&mut self, id: DeclarationId, class: DeclarationId) {
        let (program, syntax) = (self.program, &self.program.syntax);
        let (member, with_class, stays) = (&syntax[id], Fact::Declared(class), Fact::Defined(id));
        if let (Form::Class, true, Some(name)) =
            (member.form, member.specifiers.is_friend, member.identifier())
        {
            return self.solver.add(&[with_class, Fact::Type(name)], stays);
        }
        let Some(name) = member.identifier().filter(|_| self.goes_by_its_name(id)) else {
            return self.solver.add(&[with_class], stays);
        };
        if member.specifiers.is_friend && syntax[class].is_templated {
            // Each instance of the class declares it or defines it, and either may be an error.
            return self.solver.add(&[with_class], stays);
        }
        if member.specifiers.is_friend {
            let declared = program.entities_named(name).iter().map(|entity| Fact::Named(*entity));
            for fact in declared.chain([Fact::Called(name)]) {
                self.solver.add(&[with_class, fact], stays);
            }
            return;
        }
        let class_name = syntax[class].identifier().unwrap_or_default();
        self.solver.add(&[with_class, Fact::Member(name)], stays);
        self.solver.add(&[with_class, Fact::MemberOf(class_name, name)], stays);
        // To instantiate a class checks the types of its members, and a debugger lists them.
        let is_checked = syntax[class].is_templated && member.form != Form::Class;
        if is_checked || self.options.has_debug_information && member.template == Template::None {
            self.solver.add(&[with_class], Fact::Declared(id));
        }
    }

    /// Whether a member that has an identifier is of no consequence until code spells that.
    fn goes_by_its_name(&self, id: DeclarationId) -> bool {
        let (syntax, details) = (&self.program.syntax, self.program.details(id));
        let (member, specifiers) = (&syntax[id], syntax[id].specifiers);
        let keeps_all = |around: DeclarationId| {
            let mut names =
                syntax[around].qualifiers().iter().copied().chain(syntax[around].identifier());
            names.any(|name| {
                self.instantiated.contains(&name) || self.program.is_only_a_namespace(name)
            })
        };
        let can_go = match member.form {
            Form::Function => !specifiers.is_virtual && member.qualifiers().is_empty(),
            Form::Variable => specifiers.is_static,
            Form::Class => !specifiers.has_declarators,
            Form::Alias => true,
            _ => false,
        };
        can_go
            && !details.of_head.emits
            && !details.of_body.emits
            && !syntax.with_classes(id).any(keeps_all)
    }

    /// A member that is defined outside its class stays with its declaration in there.
    fn add_member_outside_its_class(&mut self, id: DeclarationId) {
        let (program, stays) = (self.program, Fact::Defined(id));
        let (details, name) = (program.details(id), program.syntax[id].identifier());
        let inside = |owner| name.map_or(&[][..], |name| program.members_named(owner, name));
        for owner in &details.owners {
            inside(*owner)
                .iter()
                .for_each(|member| self.solver.add(&[Fact::Defined(*member)], stays));
            if inside(*owner).is_empty() {
                self.solver.add(&[Fact::Declared(*owner)], stays);
            }
        }
        // A specialisation may name its template as the member of a derived class.
        if name.is_some()
            && program.syntax[id].is_instance()
            && details.entities.is_empty()
            && details.owners.iter().all(|owner| inside(*owner).is_empty())
        {
            self.solver.assume(stays);
        }
    }
}

//! The declarations of a text, indexed by the names through which a lookup can find them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::attributes::Attributes;
use crate::syntax::{
    Declaration, DeclarationId, Form, NameSort, NamespaceId, QualifiedName, Syntax, Template,
    read_name,
};
use crate::tokens::Position;
use crate::words::{Kind, Name};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct EntityId(u32);

/// All declarations of one name in one namespace: overloads, specialisations and redeclarations.
pub(crate) struct Entity {
    pub(crate) home: NamespaceId,
    pub(crate) name: Name,
    pub(crate) declarations: Vec<DeclarationId>,
}

/// What is known of a declaration beyond its syntax.
#[derive(Default)]
pub(crate) struct Details {
    /// The entities that it declares. An enum declares one for each enumerator too.
    pub(crate) entities: Vec<EntityId>,
    /// The classes whose member it may be, if it stands outside its class.
    pub(crate) owners: Vec<DeclarationId>,
    /// The classes that it may be the first to declare, as `typedef struct Stream *Handle;` does.
    pub(crate) introduced: Vec<EntityId>,
    /// Whether it is a class whose constructor gets a default argument outside it.
    pub(crate) has_late_defaults: bool,
    /// The attributes before its body, and those in its body. A class's members have their own.
    pub(crate) of_head: Attributes,
    pub(crate) of_body: Attributes,
}

pub(crate) struct Program<'t> {
    pub(crate) syntax: Syntax<'t>,
    details: Vec<Details>,
    entities: Vec<Entity>,
    entities_by_name: Vec<Vec<EntityId>>,
    /// The definitions of classes, at any scope.
    classes: FxHashMap<Name, Vec<DeclarationId>>,
    members: FxHashMap<(DeclarationId, Name), Vec<DeclarationId>>,
    /// For each namespace, those that an unqualified lookup in it may search.
    visible: FxHashMap<NamespaceId, Vec<NamespaceId>>,
    /// For each name of a namespace, those that a lookup after it may search.
    qualified: FxHashMap<Name, Vec<NamespaceId>>,
    /// The names of namespaces that are nowhere the name of a type, but for a class whose members all stay.
    only_namespaces: FxHashSet<Name>,
    /// The names of the aliases that are templates, at any scope.
    alias_templates: FxHashSet<Name>,
}

impl<'t> Program<'t> {
    pub(crate) fn index(syntax: Syntax<'t>) -> Self {
        let (namespaces, words) = (&syntax.namespaces, &syntax.tokens.words);
        let searched_after = |name| (name, namespaces.with_nominated(namespaces.named(name)));
        let mut program = Self {
            details: Vec::new(),
            entities: Vec::new(),
            entities_by_name: vec![Vec::new(); words.count()],
            classes: FxHashMap::default(),
            members: FxHashMap::default(),
            visible: namespaces.ids().map(|id| (id, namespaces.visible_from(id))).collect(),
            qualified: namespaces.names().map(searched_after).collect(),
            only_namespaces: never_types(&syntax),
            alias_templates: FxHashSet::default(),
            syntax,
        };
        for id in program.syntax.ids() {
            program.add(id);
        }
        program
    }

    pub(crate) fn details(&self, id: DeclarationId) -> &Details {
        &self.details[id.index()]
    }

    pub(crate) fn entity(&self, id: EntityId) -> &Entity {
        &self.entities[id.0 as usize]
    }

    pub(crate) fn entities(&self) -> impl Iterator<Item = (EntityId, &Entity)> {
        (0..).map(EntityId).zip(&self.entities)
    }

    /// The entities of this name in all namespaces.
    pub(crate) fn entities_named(&self, name: Name) -> &[EntityId] {
        &self.entities_by_name[name.index()]
    }

    pub(crate) fn entities_in(
        &self,
        homes: &[NamespaceId],
        name: Name,
    ) -> impl Iterator<Item = EntityId> {
        self.entities_named(name)
            .iter()
            .copied()
            .filter(|id| homes.contains(&self.entity(*id).home))
    }

    /// Whether anything but a function has this name in these namespaces.
    pub(crate) fn may_name_type(&self, name: Name, homes: &[NamespaceId]) -> bool {
        let mut declarations =
            self.entities_in(homes, name).flat_map(|id| &self.entity(id).declarations);
        declarations.any(|id| self.syntax[*id].form != Form::Function)
    }

    /// Whether the token at `at` may call the operator of a literal.
    pub(crate) fn may_be_suffix(&self, at: Position) -> bool {
        let entities = self.entities_named(self.syntax.tokens[at].name).iter();
        let mut namesakes = entities.flat_map(|id| &self.entity(*id).declarations);
        namesakes.any(|id| self.syntax[*id].has_name_of_sort(NameSort::Suffix))
    }

    pub(crate) fn classes_named(&self, name: Name) -> &[DeclarationId] {
        self.classes.get(&name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn may_be_alias_template(&self, name: Name) -> bool {
        self.alias_templates.contains(&name)
    }

    pub(crate) fn members_named(&self, class: DeclarationId, name: Name) -> &[DeclarationId] {
        self.members.get(&(class, name)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn visible_from(&self, namespace: NamespaceId) -> &[NamespaceId] {
        &self.visible[&namespace]
    }

    /// The namespaces that a lookup after `qualifier::` may search.
    pub(crate) fn searched_after(&self, qualifier: Name) -> &[NamespaceId] {
        self.qualified.get(&qualifier).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_only_a_namespace(&self, name: Name) -> bool {
        self.only_namespaces.contains(&name)
    }

    /// Whether a declaration is part of the standard library.
    pub(crate) fn is_standard(&self, declaration: &Declaration) -> bool {
        self.syntax.tokens[declaration.tokens.start].is_standard
    }

    /// The declarations that `name` may mean in `user`, with using-declarations followed.
    ///
    /// There are none if it may be a member of a class, or a parameter of the template.
    pub(crate) fn meanings(&self, user: &Declaration, name: &QualifiedName) -> Vec<DeclarationId> {
        let is_parameter = |at: &usize| self.syntax.tokens[*at].name == name.last;
        if user.class.is_some() || user.template_parameters.iter().any(is_parameter) {
            return Vec::new();
        }
        let (mut found, mut seen) = (Vec::new(), Vec::new());
        let mut to_look_up = vec![(user, name)];
        while let Some((user, name)) = to_look_up.pop() {
            let homes = match name.qualifiers.last() {
                Some(qualifier) if self.is_only_a_namespace(*qualifier) => {
                    let has_it =
                        |class: &DeclarationId| !self.members_named(*class, name.last).is_empty();
                    if self.classes_named(*qualifier).iter().any(has_it) {
                        return Vec::new();
                    }
                    self.searched_after(*qualifier)
                }
                None if name.is_global => self.visible_from(NamespaceId::GLOBAL),
                None if user.qualifiers().iter().all(|outer| self.is_only_a_namespace(*outer)) => {
                    self.visible_from(user.namespace)
                }
                _ => return Vec::new(),
            };
            let also = user.qualifiers().iter().filter(|_| name.qualifiers.is_empty());
            let homes: Vec<_> =
                also.flat_map(|outer| self.searched_after(*outer)).chain(homes).copied().collect();
            for entity in self.entities_in(&homes, name.last) {
                if seen.contains(&entity) {
                    continue;
                }
                seen.push(entity);
                for id in &self.entity(entity).declarations {
                    let declaration = &self.syntax[*id];
                    match declaration.name.as_ref().filter(|_| declaration.form == Form::Using) {
                        Some(target) => to_look_up.push((declaration, target)),
                        None => found.push(*id),
                    }
                }
            }
        }
        found
    }

    /// Whether the parentheses of a declaration begin with a type that is not being constructed.
    fn begins_with_parameter(&self, declaration: &Declaration) -> bool {
        let (tokens, Some(open)) = (&self.syntax.tokens, declaration.parameters) else {
            return false;
        };
        let is_typename = tokens.kind(open + 1) == Kind::Typename;
        let Some((name, end)) = read_name(tokens, open + 1 + usize::from(is_typename)) else {
            return false;
        };
        let is_type_parameter = |at: &usize| {
            let keyword = at - 1 - usize::from(tokens.kind(at - 1) == Kind::Ellipsis);
            tokens[*at].name == name.last
                && matches!(tokens.kind(keyword), Kind::Typename | Kind::ClassKey)
        };
        let is_type = |id: &DeclarationId| {
            let meaning = &self.syntax[*id];
            meaning.has_name_of_sort(NameSort::Constructor)
                || matches!(meaning.form, Form::Class | Form::Enum | Form::Alias)
                    && [meaning.identifier(), self.syntax.alias_after_body(meaning)]
                        .contains(&Some(name.last))
        };
        let meanings = self.meanings(declaration, &name);
        let begins_with_type = is_typename
            || name.qualifiers.is_empty()
                && declaration.template_parameters.iter().any(is_type_parameter)
            || !meanings.is_empty() && meanings.iter().all(is_type);
        begins_with_type && !matches!(tokens.kind(end), Kind::OpenParen | Kind::OpenBrace)
    }

    fn add(&mut self, id: DeclarationId) {
        if self.syntax[id].form == Form::FunctionOrVariable
            && self.begins_with_parameter(&self.syntax[id])
        {
            self.syntax.settle_as_function(id);
        }
        let (declaration, tokens) = (&self.syntax[id], &self.syntax.tokens);
        let body = declaration.body.clone().filter(|_| declaration.form != Form::Class);
        let mut details = Details {
            of_head: Attributes::read(tokens, declaration.head()),
            of_body: Attributes::read(tokens, body.unwrap_or_default()),
            ..Details::default()
        };
        let name = declaration.name.as_ref().map(|name| name.last);
        if let (Form::Class, Some(name), Some(_)) = (declaration.form, name, &declaration.body) {
            self.classes.entry(name).or_default().push(id);
        }
        if declaration.form == Form::Alias && declaration.template.is_generic() {
            self.alias_templates.extend(name);
        }
        let home = self.syntax.namespaces.home(declaration.namespace);
        let mut declared = Vec::new();
        match (declaration.class, name, declaration.qualifiers().last()) {
            (Some(class), Some(name), _) if !declaration.specifiers.is_friend => {
                self.members.entry((class, name)).or_default().push(id);
            }
            (None, Some(name), Some(qualifier)) if declaration.form != Form::Using => {
                details.entities.extend(self.entities_in(self.searched_after(*qualifier), name));
                details.owners = self.owners(declaration, *qualifier);
            }
            (None, Some(name), _) => declared.push(name),
            _ => {}
        }
        if declaration.class.is_none()
            && declaration.form == Form::Enum
            && !declaration.specifiers.is_scoped
        {
            let inside = declaration.body.clone().map(|braces| braces.start + 1..braces.end);
            let is_first =
                |at: &usize| matches!(tokens.kind(at - 1), Kind::OpenBrace | Kind::Comma);
            let firsts = tokens.outermost(inside.unwrap_or_default()).filter(is_first);
            declared.extend(
                firsts.filter(|at| tokens.kind(*at) == Kind::Word).map(|at| tokens[at].name),
            );
        }
        // This is `typedef struct { ... } name;`.
        if let Some(alias) =
            self.syntax.alias_after_body(declaration).filter(|_| declaration.class.is_none())
        {
            declared.extend(Some(alias).filter(|_| name != Some(alias)));
        }
        if declaration.has_name_of_sort(NameSort::Constructor)
            && tokens.contains(declaration.head(), Kind::Assign)
        {
            details
                .owners
                .iter()
                .for_each(|class| self.details[class.index()].has_late_defaults = true);
        }
        let introduced = self.classes_introduced(declaration);
        details.introduced.extend(introduced.into_iter().map(|name| self.entity_for(home, name)));
        details.entities.extend(declared.into_iter().map(|name| self.entity_for(home, name)));
        if let Some(name) = name.filter(|_| self.specializes_from_afar(id, &details)) {
            details.entities = self.entities_named(name).to_vec();
        }
        for entity in &details.entities {
            self.entities[entity.0 as usize].declarations.push(id);
        }
        self.details.push(details);
    }

    /// The words after `struct` and its like in a declaration, for which its namespace has no class yet.
    fn classes_introduced(&self, declaration: &Declaration) -> Vec<Name> {
        let (syntax, tokens) = (&self.syntax, &self.syntax.tokens);
        let home = [syntax.namespaces.home(declaration.namespace)];
        let is_new = |at: &Position| {
            let entities = self.entities_in(&home, tokens[*at].name);
            let mut earlier = entities.flat_map(|id| &self.entity(id).declarations);
            tokens.kind(*at) == Kind::Word
                && !matches!(tokens.kind(at + 1), Kind::Scope | Kind::Less)
                && !declaration.template_parameters.contains(at)
                && declaration.name.as_ref().is_none_or(|name| name.position != *at)
                && !earlier.any(|id| syntax[*id].form == Form::Class)
        };
        let range = match declaration.form {
            Form::Class | Form::Function => declaration.head(),
            _ => declaration.tokens.clone(),
        };
        let keys = range.filter(|at| tokens.kind(*at) == Kind::ClassKey);
        keys.map(|at| tokens.after_attributes(at + 1))
            .filter(is_new)
            .map(|at| tokens[at].name)
            .collect()
    }

    /// Whether it is a specialisation whose template may be that of another namespace than it seems.
    fn specializes_from_afar(&self, id: DeclarationId, details: &Details) -> bool {
        let entities = details.entities.iter().map(|entity| self.entity(*entity));
        let mut earlier = entities.flat_map(|entity| &entity.declarations).peekable();
        self.syntax[id].is_instance()
            && !details.entities.is_empty()
            && (earlier.peek().is_none() || earlier.any(|id| self.syntax[*id].form == Form::Using))
    }

    /// The classes that `qualifier` may mean before the name of a declaration outside its class.
    fn owners(&self, declaration: &Declaration, qualifier: Name) -> Vec<DeclarationId> {
        let namespaces = &self.syntax.namespaces;
        let home = namespaces.home(declaration.namespace);
        let is_alias = |id: EntityId| {
            let mut declarations = self.entity(id).declarations.iter();
            declarations.any(|id| self.syntax[*id].form == Form::Alias)
        };
        if self.entities_in(&[home], qualifier).any(is_alias) {
            return Vec::new();
        }
        // Only a namespace around a class can define its members.
        let is_within = |id: &DeclarationId| {
            let class = &self.syntax[*id];
            !class.qualifiers().is_empty()
                || namespaces.enclosing(class.namespace).any(|outer| outer == home)
        };
        let is_like = |id: &DeclarationId| {
            declaration.template != Template::None || !self.syntax[*id].template.is_generic()
        };
        self.classes_named(qualifier).iter().copied().filter(is_within).filter(is_like).collect()
    }

    fn entity_for(&mut self, home: NamespaceId, name: Name) -> EntityId {
        let known = self.entities_in(&[home], name).next();
        known.unwrap_or_else(|| {
            let id = EntityId(self.entities.len() as u32);
            self.entities.push(Entity { home, name, declarations: Vec::new() });
            self.entities_by_name[name.index()].push(id);
            id
        })
    }
}

/// The names of namespaces that stand nowhere in a place where a type could be declared, at any scope.
///
/// A class without bases does not count, such as torch's `at::_ops::std`. It keeps all its members.
fn never_types(syntax: &Syntax<'_>) -> FxHashSet<Name> {
    let (tokens, mut names) = (&syntax.tokens, FxHashSet::from_iter(syntax.namespaces.names()));
    let is_simple_class = |at: usize| {
        syntax.innermost_at(at).map(|id| &syntax[id]).is_some_and(|class| {
            class.form == Form::Class
                && !class.specifiers.has_bases
                && class.name.as_ref().is_some_and(|name| name.position == at)
        })
    };
    let mut strike = |at: usize| {
        if tokens.kind(at + 1) != Kind::Scope
            && names.contains(&tokens[at].name)
            && !is_simple_class(at)
        {
            names.remove(&tokens[at].name);
        }
    };
    for at in tokens.all() {
        match (tokens.kind(at), tokens.kind(at + 1)) {
            (Kind::ClassKey | Kind::Enum | Kind::Using, _) => {
                let start = tokens.after_attributes(at + 1);
                // The name of a class may be qualified where it is defined.
                let name = read_name(tokens, start).filter(|_| tokens.kind(at) != Kind::Using);
                strike(name.map_or(start, |(name, _)| name.position))
            }
            (Kind::Template, Kind::Less) => {
                (at..tokens.after_angles(at + 1).unwrap_or(at)).for_each(&mut strike);
            }
            (Kind::CloseBracket, Kind::Less) => {
                (at..tokens.after_angles(at + 1).unwrap_or(at)).for_each(&mut strike);
            }
            (Kind::Typedef, _) => {
                let statement = tokens.outermost(at..tokens.all().end);
                statement
                    .take_while(|at| tokens.kind(*at) != Kind::Semicolon)
                    .for_each(&mut strike);
            }
            // A using-declaration brings a name from elsewhere, where this has seen it.
            _ => {}
        }
    }
    names
}

//! The namespaces of a text, and which of them a lookup may search.
//!
//! Each answer errs towards more namespaces. An inline or unnamed namespace counts as its parent, a
//! using-directive acts on the whole text, and a qualifier means every namespace of its name.

use rustc_hash::FxHashMap;

use crate::words::Name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NamespaceId(u32);

struct Namespace {
    parent: NamespaceId,
    /// The nearest namespace around it, or itself, that is neither inline nor unnamed.
    home: NamespaceId,
    /// The homes that its using-directives name.
    nominated: Vec<NamespaceId>,
}

pub(crate) struct Namespaces {
    list: Vec<Namespace>,
    children: FxHashMap<(NamespaceId, Name), NamespaceId>,
    /// The homes that a name may stand for, each with the home in which the name is declared.
    by_name: FxHashMap<Name, Vec<(NamespaceId, NamespaceId)>>,
}

impl NamespaceId {
    pub(crate) const GLOBAL: Self = Self(0);
}

impl Namespaces {
    pub(crate) fn new() -> Self {
        let global = NamespaceId::GLOBAL;
        let list = vec![Namespace { parent: global, home: global, nominated: Vec::new() }];
        Self { list, children: FxHashMap::default(), by_name: FxHashMap::default() }
    }

    /// Opens a namespace, or opens it again. An unnamed one has the default name.
    pub(crate) fn open(&mut self, parent: NamespaceId, name: Name, is_inline: bool) -> NamespaceId {
        if let Some(known) = self.children.get(&(parent, name)) {
            return *known;
        }
        let (around, new) = (self.home(parent), NamespaceId(self.list.len() as u32));
        let home = if is_inline || name == Name::default() { around } else { new };
        self.list.push(Namespace { parent, home, nominated: Vec::new() });
        self.by_name.entry(name).or_default().push((home, around));
        // It can also be opened again from outside the inline namespaces that it is in.
        let mut outer = parent;
        while *self.children.entry((outer, name)).or_insert(new) == new && outer != around {
            outer = self.list[outer.0 as usize].parent;
        }
        new
    }

    /// Notes `namespace alias = target;`.
    pub(crate) fn add_alias(&mut self, alias: Name, target: Name) {
        let homes: Vec<_> = self.named(target).map(|home| (home, NamespaceId::GLOBAL)).collect();
        let known = self.by_name.entry(alias).or_default();
        known.extend(homes);
        known.sort_unstable();
        known.dedup();
    }

    /// Notes a using-directive in `within`.
    pub(crate) fn add_directive(&mut self, within: NamespaceId, nominated: Vec<NamespaceId>) {
        let home = self.home(within);
        self.list[home.0 as usize].nominated.extend(nominated);
    }

    pub(crate) fn home(&self, id: NamespaceId) -> NamespaceId {
        self.list[id.0 as usize].home
    }

    /// The homes that a qualifier may stand for.
    pub(crate) fn named(&self, name: Name) -> impl Iterator<Item = NamespaceId> {
        self.by_name.get(&name).into_iter().flatten().map(|(home, _)| *home)
    }

    /// The homes that an unqualified name may stand for, where a lookup searches `visible`.
    pub(crate) fn named_in(&self, name: Name, visible: &[NamespaceId]) -> Vec<NamespaceId> {
        let all = self.by_name.get(&name).into_iter().flatten();
        all.filter(|(_, around)| visible.contains(around)).map(|(home, _)| *home).collect()
    }

    /// The homes from that of `id` outwards.
    pub(crate) fn enclosing(&self, id: NamespaceId) -> impl Iterator<Item = NamespaceId> {
        let outer = |id: &NamespaceId| {
            (*id != NamespaceId::GLOBAL).then(|| self.home(self.list[id.0 as usize].parent))
        };
        std::iter::successors(Some(self.home(id)), outer)
    }

    /// The last home before the global one on the way out from `id`.
    pub(crate) fn outermost(&self, id: NamespaceId) -> Option<NamespaceId> {
        self.enclosing(id).take_while(|home| *home != NamespaceId::GLOBAL).last()
    }

    /// The homes that an unqualified lookup from `id` may search.
    pub(crate) fn visible_from(&self, id: NamespaceId) -> Vec<NamespaceId> {
        self.with_nominated(self.enclosing(id))
    }

    /// These homes, and all that using-directives lead to from there.
    pub(crate) fn with_nominated(
        &self,
        homes: impl IntoIterator<Item = NamespaceId>,
    ) -> Vec<NamespaceId> {
        let (mut found, mut to_visit) = (Vec::new(), Vec::from_iter(homes));
        while let Some(home) = to_visit.pop() {
            if !found.contains(&home) {
                found.push(home);
                to_visit.extend(&self.list[home.0 as usize].nominated);
            }
        }
        found
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = NamespaceId> + use<> {
        (0..self.list.len() as u32).map(NamespaceId)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = Name> {
        self.by_name.keys().copied()
    }
}

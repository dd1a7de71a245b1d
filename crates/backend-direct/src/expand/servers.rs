//! The fork servers of a build, and the choice of where in a source's input one should stand.
//!
//! A server costs no time, since its first user would have had to read the same head anyway. It
//! costs memory. So one is started for any head that two compiles share, while there is room.
//! All compiles of a build share this account, on the executor's thread. So do all of a group of
//! launches, whose executors pass it around.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;

use cubuild_os::{Digest, Participant};
use nvcc_phases::{Cut, Tool};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::step::Lifetime;

/// Servers may hold one part in this many of the build's memory.
const MEMORY_PARTS: u64 = 3;

/// What a server is taken to need for each byte of its head, and at least, until it has started.
const MEMORY_PER_BYTE: u64 = 80;
const LEAST_MEMORY: u64 = 100 << 20;

/// After this many surprises, a server is not used again.
const MOST_SURPRISES: u32 = 2;

/// With more cuts than this in the account, those that only one compile has had are forgotten.
const MOST_SIGHTINGS: usize = 20_000;

/// The front ends, in the order in which a compile's open announcements are counted.
const TOOLS: [Tool; 3] = [Tool::Preprocess, Tool::FrontEnd, Tool::Cicc];

#[derive(Debug)]
pub(crate) struct Servers {
    room: u64,
    keep: bool,
    /// The launch whose compiles these are, if they are no build's.
    launch: Option<Participant>,
    /// Launches use the same servers only if they agree in this.
    scope: Digest,
    account: RefCell<Account>,
    changes: Cell<u64>,
    /// Is set whenever a compile has to wait for another.
    pub(crate) is_awaited: Cell<bool>,
}

#[derive(Debug, Default)]
pub(crate) struct Account {
    /// The compiles that are under way.
    members: BTreeMap<u64, Membership>,
    last_member: u64,
    /// How many compiles have had each cut.
    sightings: FxHashMap<Digest, u32>,
    servers: FxHashMap<Digest, Entry>,
    /// The results of what is done once in a build. One without a result is being done.
    once: FxHashMap<Digest, Option<bool>>,
}

#[derive(Debug, Default)]
struct Membership {
    launch: Participant,
    /// How many inputs of each front end it may yet announce.
    open: [usize; 3],
    /// The servers that it is starting, and the things to be done once that it has taken on.
    begun: Vec<Digest>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Entry {
    is_ready: bool,
    surprises: u32,
    memory: u64,
    /// The number of the last compile that has used it. It is 0 if none of this build has.
    last_user: u64,
    /// Whether it was there before the build, so that its memory never counted as free.
    is_old: bool,
}

cubuild_os::stored!(Account { members, last_member, sightings, servers, once });
cubuild_os::stored!(Membership { launch, open, begun });
cubuild_os::stored!(Entry { is_ready, surprises, memory, last_user, is_old });

/// What a compile is to do about one run of a front end.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Choice {
    Fork(Cut),
    /// Start a server at this cut, after stopping those others.
    Start(Cut, Vec<Digest>),
    NothingShared,
    NoRoom,
}

/// One compile's part in the account. It ends when this is dropped, even if the compile is given up.
pub(super) struct Member {
    servers: Rc<Servers>,
    number: u64,
    announced: RefCell<FxHashSet<Digest>>,
}

impl Servers {
    /// For a build with `memory` bytes. With `keep`, servers outlive it.
    pub(crate) fn new(memory: u64, keep: bool) -> Self {
        let (launch, scope, account, changes, is_awaited) = Default::default();
        Self { room: memory / MEMORY_PARTS, keep, launch, scope, account, changes, is_awaited }
    }

    /// The same for a launch, which shares the servers of those with the same `scope`.
    pub(crate) fn shared(self, launch: Participant, scope: Digest) -> Self {
        Self { launch: Some(launch), scope, ..self }
    }

    pub(crate) fn account(&self) -> Ref<'_, Account> {
        self.account.borrow()
    }

    pub(crate) fn replace_account(&self, account: Account) {
        *self.change() = account;
    }

    /// Ends the memberships of the launches that are absent.
    pub(crate) fn forget(&self, is_absent: &dyn Fn(Participant) -> bool) {
        let mut account = self.change();
        let absent = account.members.iter().filter(|(_, own)| is_absent(own.launch));
        for number in absent.map(|(number, _)| *number).collect::<Vec<_>>() {
            account.end_membership(number);
        }
    }

    pub(crate) fn member_count(&self) -> usize {
        self.account.borrow().members.len()
    }

    /// A count that goes up whenever a compile that waits for another may be able to go on.
    pub(crate) fn changes(&self) -> u64 {
        self.changes.get()
    }

    /// The bytes that the servers which this build has started are holding.
    pub(crate) fn resident(&self) -> u64 {
        let account = self.account.borrow();
        account
            .servers
            .values()
            .filter(|own| own.is_ready && !own.is_old)
            .map(|own| own.memory)
            .sum()
    }

    fn change(&self) -> RefMut<'_, Account> {
        self.changes.set(self.changes.get() + 1);
        self.account.borrow_mut()
    }

    /// The name that something has in the account.
    fn in_scope(&self, digest: Digest) -> Digest {
        Digest(std::array::from_fn(|index| digest.0[index] ^ self.scope.0[index]))
    }

    /// Notes that a compile must wait, if it has no answer.
    fn awaiting<T>(&self, answer: Option<T>) -> Option<T> {
        self.is_awaited.set(self.is_awaited.get() || answer.is_none());
        answer
    }
}

impl Member {
    /// A new member. If `may_announce`, the others wait for its cuts before they choose.
    pub(super) fn join(servers: Rc<Servers>, may_announce: bool) -> Self {
        let mut account = servers.account.borrow_mut();
        account.last_member += 1;
        let number = account.last_member;
        let (launch, open) = (servers.launch.unwrap_or_default(), [usize::from(may_announce); 3]);
        account.members.insert(number, Membership { launch, open, begun: Vec::new() });
        drop(account);
        Self { servers, number, announced: RefCell::default() }
    }

    /// How long the servers live that it starts.
    pub(super) fn lifetime(&self) -> Lifetime {
        match self.servers.launch {
            _ if self.servers.keep => Lifetime::Kept,
            Some(_) => Lifetime::Group,
            None => Lifetime::Build,
        }
    }

    /// The digest that names the server of a command at a cut.
    pub(super) fn server_of(&self, command: Digest, cut: &Cut) -> Digest {
        self.servers.in_scope(Digest::of_parts([command, cut.digest]))
    }

    /// Says that the others should wait for the cuts of `count` inputs of `tool`, if for any.
    ///
    /// Each architecture has its own text, so the first alone would hide what the others share.
    pub(super) fn expect(&self, tool: Tool, count: usize) {
        self.set_open(tool, |open| if open > 0 { count } else { 0 });
    }

    /// Tells the others of an input's cuts. The result is the newest member to wait for in turn.
    pub(super) fn announce(&self, tool: Tool, cuts: &[Cut]) -> u64 {
        self.set_open(tool, |open| open.saturating_sub(1));
        let mut account = self.servers.change();
        if account.sightings.len() > MOST_SIGHTINGS {
            account.sightings.retain(|_, count| *count > 1);
        }
        for cut in cuts.iter().filter(|cut| self.announced.borrow_mut().insert(cut.digest)) {
            *account.sightings.entry(self.servers.in_scope(cut.digest)).or_default() += 1;
        }
        account.last_member
    }

    /// Says that nobody need wait for this compile's cuts for `tool`.
    pub(super) fn pass(&self, tool: Tool) {
        self.set_open(tool, |_| 0);
    }

    fn set_open(&self, tool: Tool, change: impl FnOnce(usize) -> usize) {
        if let Some(Membership { open, .. }) = self.servers.change().members.get_mut(&self.number) {
            open[position(tool)] = change(open[position(tool)]);
        }
    }

    pub(super) fn pass_all(&self) {
        TOOLS.into_iter().for_each(|tool| self.pass(tool));
    }

    /// There is no choice yet while the best server is starting, or a member up to `peers` is silent.
    pub(super) fn choose(
        &self,
        tool: Tool,
        command: Digest,
        cuts: &[Cut],
        peers: u64,
    ) -> Option<Choice> {
        self.servers.awaiting(self.choose_now(tool, command, cuts, peers))
    }

    fn choose_now(&self, tool: Tool, command: Digest, cuts: &[Cut], peers: u64) -> Option<Choice> {
        let mut account = self.servers.account.borrow_mut();
        let entry_of = |cut: &Cut| account.servers.get(&self.server_of(command, cut)).copied();
        let has_failed =
            |cut: &&Cut| entry_of(cut).is_some_and(|own| own.surprises >= MOST_SURPRISES);
        // What went wrong in a head would go wrong in a longer one too. The project's own headers are
        // the likeliest cause, and a small part of most heads.
        let cuts: Vec<Cut> = match cuts.iter().find(has_failed) {
            Some(failed) if !failed.is_stable => {
                cuts.iter().copied().filter(|cut| cut.is_stable).collect()
            }
            Some(failed) => cuts.iter().copied().filter(|cut| cut.size * 2 < failed.size).collect(),
            None => cuts.to_vec(),
        };
        let existing = cuts.iter().rev().find_map(|cut| Some((*cut, entry_of(cut)?)));
        let falls_short_of = |wanted: &Cut| existing.is_none_or(|(cut, _)| !cut.is_most_of(wanted));
        if cuts.last().is_some_and(falls_short_of)
            && account.members.range(..=peers).any(|(_, own)| own.open[position(tool)] > 0)
        {
            return None;
        }
        let wanted = account.best_cut(&cuts, &self.servers).filter(falls_short_of);
        let memory = wanted.map_or(0, |cut| (cut.size as u64 * MEMORY_PER_BYTE).max(LEAST_MEMORY));
        if let Some((cut, evicted)) =
            wanted.and_then(|cut| Some((cut, account.make_room(memory, self.servers.room)?)))
        {
            let server = self.server_of(command, &cut);
            account
                .servers
                .insert(server, Entry { memory, last_user: self.number, ..Entry::default() });
            account.begin(self.number, self.servers.launch.unwrap_or_default(), server);
            return Some(Choice::Start(cut, evicted));
        }
        let Some((cut, entry)) = existing else {
            return Some(if wanted.is_some() { Choice::NoRoom } else { Choice::NothingShared });
        };
        let last_user = entry.last_user.max(self.number);
        account.servers.insert(self.server_of(command, &cut), Entry { last_user, ..entry });
        entry.is_ready.then_some(Choice::Fork(cut))
    }

    /// Enters a server that this member has started, with its memory. Without that, it has failed.
    pub(super) fn started(&self, server: Digest, memory: Option<u64>) {
        let mut account = self.servers.change();
        account.finish(self.number, server);
        if let Some(entry) = account.servers.get_mut(&server) {
            (entry.is_ready, entry.memory) = (true, memory.unwrap_or(0));
            entry.surprises = if memory.is_some() { 0 } else { MOST_SURPRISES };
        }
    }

    /// Enters the servers that earlier builds have left.
    pub(super) fn found(&self, servers: Vec<(Digest, u64)>) {
        let entry = |memory| Entry { is_ready: true, is_old: true, memory, ..Entry::default() };
        self.servers
            .change()
            .servers
            .extend(servers.into_iter().map(|(id, memory)| (id, entry(memory))));
    }

    pub(super) fn surprised_by(&self, server: Digest) {
        self.servers.change().servers.entry(server).and_modify(|entry| entry.surprises += 1);
    }

    /// The result of what is done once under this name, or `Some(None)` if this member is to do it.
    /// There is no answer while another is doing it.
    pub(super) fn claim(&self, name: Digest) -> Option<Option<bool>> {
        let (mut account, name) = (self.servers.account.borrow_mut(), self.servers.in_scope(name));
        match account.once.get(&name) {
            Some(result) => self.servers.awaiting(result.map(Some)),
            None => {
                account.begin(self.number, self.servers.launch.unwrap_or_default(), name);
                account.once.insert(name, None);
                Some(None)
            }
        }
    }

    pub(super) fn settle(&self, name: Digest, result: bool) {
        let (mut account, name) = (self.servers.change(), self.servers.in_scope(name));
        account.finish(self.number, name);
        account.once.insert(name, Some(result));
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.servers.change().end_membership(self.number);
    }
}

impl Account {
    /// Notes that others may wait for this member to do what has this name.
    ///
    /// A launch that was stopped for a while has been taken for absent, and becomes a member again.
    fn begin(&mut self, member: u64, launch: Participant, name: Digest) {
        let new = || Membership { launch, ..Membership::default() };
        self.members.entry(member).or_insert_with(new).begun.push(name);
    }

    fn finish(&mut self, member: u64, name: Digest) {
        self.members.entry(member).and_modify(|own| own.begun.retain(|other| *other != name));
    }

    fn end_membership(&mut self, member: u64) {
        for name in self.members.remove(&member).into_iter().flat_map(|own| own.begun) {
            self.servers.remove(&name);
            self.once.remove(&name);
        }
    }

    /// Of the shared cuts that are nearly the longest, the one that most compiles have.
    ///
    /// A server that is kept is shared with later builds, in which the project's own code may differ.
    fn best_cut(&self, cuts: &[Cut], servers: &Servers) -> Option<Cut> {
        let sharers =
            |cut: &Cut| self.sightings.get(&servers.in_scope(cut.digest)).map_or(0, |count| *count);
        let keep = servers.keep;
        let shared = || cuts.iter().filter(|cut| keep || sharers(cut) > 1);
        let longest = shared().next_back()?;
        let candidates = shared().filter(|cut| cut.is_most_of(longest));
        candidates.max_by_key(|cut| (keep && cut.is_stable, sharers(cut), cut.size)).copied()
    }

    /// Forgets as many servers as it takes, of those that no compile under way has used.
    fn make_room(&mut self, needed: u64, room: u64) -> Option<Vec<Digest>> {
        let oldest_member = self.members.keys().next().copied().unwrap_or(u64::MAX);
        let mut idle: Vec<(&Digest, &Entry)> = self
            .servers
            .iter()
            .filter(|(_, own)| own.last_user < oldest_member && own.memory > 0)
            .collect();
        idle.sort_unstable_by_key(|(id, own)| (std::cmp::Reverse(own.last_user), **id));
        let mut held: u64 = self.servers.values().map(|own| own.memory).sum();
        let mut evicted = Vec::new();
        while held + needed > room {
            let (id, entry) = idle.pop()?;
            held -= entry.memory;
            evicted.push(*id);
        }
        self.servers.retain(|id, _| !evicted.contains(id));
        Some(evicted)
    }
}

fn position(tool: Tool) -> usize {
    TOOLS.iter().position(|other| *other == tool).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use cubuild_os::Digest;
    use nvcc_phases::{Cut, Tool};

    use super::{Choice, LEAST_MEMORY, MEMORY_PARTS, Member, Servers};

    fn cut(head: &str) -> Cut {
        Cut { digest: Digest::of(head.as_bytes()), size: head.len(), is_stable: false }
    }

    /// A compile with one cut.
    struct Compile(Member, Cut);

    impl Compile {
        fn new(servers: &Rc<Servers>, head: &str) -> Self {
            let member = Member::join(servers.clone(), true);
            member.announce(Tool::Cicc, &[cut(head)]);
            Self(member, cut(head))
        }

        fn choose(&self) -> Option<Choice> {
            self.0.choose(Tool::Cicc, Digest::default(), &[self.1], u64::MAX)
        }

        fn server(&self) -> Digest {
            self.0.server_of(Digest::default(), &self.1)
        }
    }

    fn room_for_one() -> Rc<Servers> {
        Rc::new(Servers::new(LEAST_MEMORY * MEMORY_PARTS, false))
    }

    #[test]
    fn one_compile_starts_a_server_and_the_others_wait_for_it() {
        let servers = room_for_one();
        let [first, second, lone] = ["a", "a", "b"].map(|head| Compile::new(&servers, head));
        assert_eq!(lone.choose(), Some(Choice::NothingShared));
        assert_eq!(first.choose(), Some(Choice::Start(cut("a"), Vec::new())));
        assert_eq!(second.choose(), None);
        first.0.started(first.server(), Some(9));
        assert_eq!((second.choose(), servers.resident()), (Some(Choice::Fork(cut("a"))), 9));
        (0..2).for_each(|_| second.0.surprised_by(first.server()));
        assert_eq!(second.choose(), Some(Choice::NothingShared));
    }

    #[test]
    fn nobody_waits_for_a_compile_that_has_ended() {
        let servers = room_for_one();
        let silent = Member::join(servers.clone(), true);
        let [first, second] = ["a", "a"].map(|head| Compile::new(&servers, head));
        assert_eq!(first.choose(), None);
        drop(silent);
        assert!(matches!(first.choose(), Some(Choice::Start(..))));
        drop(first);
        assert!(matches!(second.choose(), Some(Choice::Start(..))));
    }

    #[test]
    fn the_choice_waits_for_every_architecture_of_another_compile() {
        let servers = room_for_one();
        let other = Member::join(servers.clone(), true);
        other.expect(Tool::Cicc, 2);
        other.announce(Tool::Cicc, &[cut("b")]);
        let own = Compile::new(&servers, "a");
        assert_eq!(own.choose(), None);
        other.announce(Tool::Cicc, &[cut("a")]);
        assert_eq!(own.choose(), Some(Choice::Start(cut("a"), Vec::new())));
    }

    #[test]
    fn only_a_server_that_is_not_in_use_makes_way_for_another() {
        let servers = room_for_one();
        let old = ["a", "a"].map(|head| Compile::new(&servers, head));
        let new = ["b", "b"].map(|head| Compile::new(&servers, head));
        let server = old[0].server();
        old[0].choose();
        old[0].0.started(server, Some(LEAST_MEMORY));
        assert_eq!(new[0].choose(), Some(Choice::NoRoom));
        drop(old);
        assert_eq!(new[0].choose(), Some(Choice::Start(cut("b"), vec![server])));
    }
}

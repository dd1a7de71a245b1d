//! The choice of where in a source's input a fork server should stand.
//!
//! A server costs no time, since its first user would have had to read the same head anyway. It
//! costs memory. So one is started for any head that two compiles share, while there is room.

use std::cell::RefCell;
use std::rc::Rc;

use cubuild_engine::{Board, Hold, HoldId, SharedTable};
use cubuild_os::Digest;
use nvcc_phases::{Cut, Tool};
use rustc_hash::{FxHashMap, FxHashSet};

/// Servers may hold one part in this many of the build's memory.
const MEMORY_PARTS: u64 = 3;

/// What a server is taken to need for each byte of its head, and at least, until it has started.
const MEMORY_PER_BYTE: u64 = 80;
const LEAST_MEMORY: u64 = 100 << 20;

/// After this many failures, a server is not used again.
const MOST_FAILURES: u32 = 2;

/// With more cuts than this in the table, those that only one compile has had are forgotten.
const MOST_SIGHTINGS: usize = 20_000;

/// The topic of the compiles that are under way and may use servers.
const MEMBERS: &str = "users of fork servers";

/// A compile's promise to show the others where a head of its input could end, so that they can choose
/// a server that serves it too. They wait until it is kept, or until its last clone is dropped.
#[derive(Clone, Default)]
pub(crate) struct Promise {
    _hold: Option<Rc<Hold>>,
}

/// One compile's part in the choice. The servers that it has used stay until this is dropped.
pub(crate) struct Member {
    board: Rc<Board>,
    hold: Hold,
    /// The bytes that all servers together may hold.
    room: u64,
    /// Whether servers outlive the build.
    keep: bool,
    announced: RefCell<FxHashSet<Digest>>,
}

/// An input whose cuts the other compiles have been shown.
pub(super) struct Announcement {
    tool: Tool,
    /// Compiles can share a server only if they agree in the scope and in the command.
    scope: Digest,
    command: Digest,
    cuts: Vec<Cut>,
    /// The choice waits for the promises up to this one.
    newest: HoldId,
}

/// What a compile is to do about one run of a front end.
pub(super) enum Choice {
    Fork(Cut),
    /// Stop the `evicted` servers, and start one at this cut. Others wait for it until the hold ends.
    Start {
        cut: Cut,
        evicted: Vec<Digest>,
        hold: Hold,
    },
    NothingShared,
    NoRoom,
}

#[derive(Default)]
struct Table {
    /// How many compiles have had each cut.
    sightings: FxHashMap<Digest, u32>,
    servers: FxHashMap<Digest, Server>,
}

#[derive(Clone, Copy, Default)]
struct Server {
    /// Whether its start has come to an end, with success or not.
    has_started: bool,
    failures: u32,
    memory: u64,
    /// The last compile that has used it.
    last_user: HoldId,
    /// Whether it was there before the build, so that its memory never counted as free.
    is_old: bool,
}

cubuild_os::stored!(Table { sightings, servers });
cubuild_os::stored!(Server { has_started, failures, memory, last_user, is_old });

impl SharedTable for Table {
    const NAME: &'static str = "fork servers";
}

impl Announcement {
    /// The digest that names the server of its command at a cut.
    pub(super) fn server_at(&self, cut: &Cut) -> Digest {
        Digest::of_parts([self.scope, self.command, cut.digest])
    }

    fn sighting_of(&self, cut: &Cut) -> Digest {
        Digest(std::array::from_fn(|index| cut.digest.0[index] ^ self.scope.0[index]))
    }
}

impl Member {
    /// A compile of a build with `memory` bytes. With `keep`, servers outlive that build.
    pub(crate) fn join(board: Rc<Board>, memory: u64, keep: bool) -> Self {
        let (hold, room) = (board.hold(MEMBERS), memory / MEMORY_PARTS);
        Self { board, hold, room, keep, announced: RefCell::default() }
    }

    pub(crate) fn promise(&self, tool: Tool) -> Promise {
        Promise { _hold: Some(Rc::new(self.board.hold(tool.name()))) }
    }

    /// Keeps a promise, by showing the other compiles the cuts of an input of `tool`.
    pub(super) fn announce(
        &self,
        _kept: Promise,
        tool: Tool,
        scope: Digest,
        command: Digest,
        cuts: Vec<Cut>,
    ) -> Announcement {
        let input = Announcement { tool, scope, command, cuts, newest: self.board.newest_hold() };
        self.change(|table| {
            if table.sightings.len() > MOST_SIGHTINGS {
                table.sightings.retain(|_, count| *count > 1);
            }
            let sightings = input.cuts.iter().map(|cut| input.sighting_of(cut));
            for sighting in sightings.filter(|it| self.announced.borrow_mut().insert(*it)) {
                *table.sightings.entry(sighting).or_default() += 1;
            }
        });
        input
    }

    /// There is no choice yet while the best server is starting, or while a compile that might share a
    /// longer head has yet to keep its promise.
    pub(super) fn choose(&self, input: &Announcement) -> Option<Choice> {
        self.change(|table| {
            table
                .servers
                .retain(|id, server| server.has_started || !self.board.holds(id).is_empty());
            let cuts = table.usable_cuts(input);
            let existing =
                cuts.iter().rev().find_map(|cut| Some((*cut, table.server(input, cut)?)));
            let is_much_longer =
                |wanted: &Cut| existing.is_none_or(|(cut, _)| !cut.is_most_of(wanted));
            if cuts.last().is_some_and(is_much_longer)
                && self.board.is_held_up_to(input.tool.name(), input.newest)
            {
                return None;
            }
            let (wanted, last_user) =
                (table.best_cut(input, &cuts, self.keep).filter(is_much_longer), self.hold.id());
            if let Some(cut) = wanted {
                let memory = (cut.size as u64 * MEMORY_PER_BYTE).max(LEAST_MEMORY);
                let oldest_member = self.board.holds(MEMBERS).first().copied().unwrap_or(last_user);
                if let Some(evicted) = table.make_room(memory, self.room, oldest_member) {
                    let id = input.server_at(&cut);
                    table.servers.insert(id, Server { memory, last_user, ..Server::default() });
                    return Some(Choice::Start { cut, evicted, hold: self.board.hold(id) });
                }
            }
            let Some((cut, server)) = existing else {
                return Some(if wanted.is_some() { Choice::NoRoom } else { Choice::NothingShared });
            };
            let last_user = server.last_user.max(last_user);
            table.servers.insert(input.server_at(&cut), Server { last_user, ..server });
            server.has_started.then_some(Choice::Fork(cut))
        })
    }

    /// Enters the memory of a server that this compile has started. Without any, the start has failed.
    pub(super) fn started(&self, id: Digest, memory: Option<u64>) {
        self.change(|table| {
            if let Some(server) = table.servers.get_mut(&id) {
                (server.has_started, server.memory) = (true, memory.unwrap_or(0));
                server.failures = if memory.is_some() { 0 } else { MOST_FAILURES };
            }
        });
    }

    /// Enters the servers that earlier builds have left, each with its memory.
    pub(super) fn found(&self, servers: Vec<(Digest, u64)>) {
        let old = |memory| Server { has_started: true, is_old: true, memory, ..Server::default() };
        self.change(|table| {
            table.servers.extend(servers.into_iter().map(|(id, memory)| (id, old(memory))))
        });
    }

    /// Notes that a fork of this server has not served.
    pub(super) fn failed(&self, id: Digest) {
        self.change(|table| table.servers.get_mut(&id).map(|server| server.failures += 1));
    }

    /// Works on the table, and then tells the pool what the servers of this build hold.
    fn change<R>(&self, work: impl FnOnce(&mut Table) -> R) -> R {
        self.board.with_table(|table: &mut Table| {
            let result = work(table);
            let new = table.servers.values().filter(|server| server.has_started && !server.is_old);
            self.board.set_resident(new.map(|server| server.memory).sum());
            result
        })
    }
}

impl Table {
    fn server(&self, input: &Announcement, cut: &Cut) -> Option<Server> {
        self.servers.get(&input.server_at(cut)).copied()
    }

    /// What went wrong in a head would go wrong in a longer one too. The project's own headers are
    /// the likeliest cause, and a small part of most heads.
    fn usable_cuts(&self, input: &Announcement) -> Vec<Cut> {
        let has_failed = |cut: &&Cut| {
            self.server(input, cut).is_some_and(|server| server.failures >= MOST_FAILURES)
        };
        let failed = input.cuts.iter().find(has_failed);
        let is_usable = |cut: &&Cut| match failed {
            Some(failed) if failed.is_stable => cut.size * 2 < failed.size,
            Some(_) => cut.is_stable,
            None => true,
        };
        input.cuts.iter().filter(is_usable).copied().collect()
    }

    /// Of the shared cuts that are nearly the longest, the one that most compiles have.
    ///
    /// A server that is kept is shared with later builds, in which the project's own code may differ.
    fn best_cut(&self, input: &Announcement, cuts: &[Cut], keep: bool) -> Option<Cut> {
        let sharers =
            |cut: &Cut| self.sightings.get(&input.sighting_of(cut)).map_or(0, |count| *count);
        let shared = || cuts.iter().filter(|cut| keep || sharers(cut) > 1);
        let longest = shared().next_back()?;
        let candidates = shared().filter(|cut| cut.is_most_of(longest));
        candidates.max_by_key(|cut| (keep && cut.is_stable, sharers(cut), cut.size)).copied()
    }

    /// Forgets as many servers as it takes, of those that no compile under way has used.
    fn make_room(&mut self, needed: u64, room: u64, oldest_member: HoldId) -> Option<Vec<Digest>> {
        let is_idle = |(_, server): &(&Digest, &Server)| {
            server.last_user < oldest_member && server.memory > 0
        };
        let mut idle: Vec<(&Digest, &Server)> = self.servers.iter().filter(is_idle).collect();
        idle.sort_unstable_by_key(|(id, server)| (std::cmp::Reverse(server.last_user), **id));
        let mut held: u64 = self.servers.values().map(|server| server.memory).sum();
        let mut evicted = Vec::new();
        while held + needed > room {
            let (id, server) = idle.pop()?;
            held -= server.memory;
            evicted.push(*id);
        }
        self.servers.retain(|id, _| !evicted.contains(id));
        Some(evicted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(head: &str) -> Cut {
        Cut { digest: Digest::of(head.as_bytes()), size: head.len(), is_stable: false }
    }

    /// A compile of a build that has room for one server.
    fn member(board: &Rc<Board>) -> Member {
        Member::join(board.clone(), LEAST_MEMORY * MEMORY_PARTS, false)
    }

    fn announce(member: &Member, promise: Promise, head: &str) -> Announcement {
        member.announce(promise, Tool::Cicc, Digest::default(), Digest::default(), vec![cut(head)])
    }

    /// A compile with one cut.
    struct Compile(Member, Announcement);

    impl Compile {
        fn new(board: &Rc<Board>, head: &str) -> Self {
            let member = member(board);
            let input = announce(&member, member.promise(Tool::Cicc), head);
            Self(member, input)
        }

        fn choose(&self) -> Option<Choice> {
            self.0.choose(&self.1)
        }

        fn server(&self) -> Digest {
            self.1.server_at(&self.1.cuts[0])
        }
    }

    #[test]
    fn one_compile_starts_a_server_and_the_others_wait_for_it() {
        let board = Rc::default();
        let [first, second, lone] = ["a", "a", "b"].map(|head| Compile::new(&board, head));
        assert!(matches!(lone.choose(), Some(Choice::NothingShared)));
        let start = first.choose();
        assert!(matches!(start, Some(Choice::Start { .. })) && second.choose().is_none());
        first.0.started(first.server(), Some(9));
        assert!(matches!(second.choose(), Some(Choice::Fork(at)) if at == cut("a")));
        (0..2).for_each(|_| second.0.failed(first.server()));
        assert!(matches!(second.choose(), Some(Choice::NothingShared)));
    }

    #[test]
    fn nobody_waits_for_a_promise_or_a_start_that_was_given_up() {
        let board = Rc::default();
        let promise = member(&board).promise(Tool::Cicc);
        let [first, second] = ["a", "a"].map(|head| Compile::new(&board, head));
        assert!(first.choose().is_none());
        drop(promise);
        assert!(matches!(first.choose(), Some(Choice::Start { .. })));
        assert!(matches!(second.choose(), Some(Choice::Start { .. })));
    }

    #[test]
    fn the_choice_waits_for_every_architecture_of_another_compile() {
        let board = Rc::default();
        let other = member(&board);
        let promise = other.promise(Tool::Cicc);
        announce(&other, promise.clone(), "b");
        let compile = Compile::new(&board, "a");
        assert!(compile.choose().is_none());
        announce(&other, promise, "a");
        assert!(matches!(compile.choose(), Some(Choice::Start { .. })));
    }

    #[test]
    fn only_a_server_that_is_not_in_use_makes_way_for_another() {
        let board = Rc::default();
        let old = ["a", "a"].map(|head| Compile::new(&board, head));
        let new = ["b", "b"].map(|head| Compile::new(&board, head));
        let (server, _start) = (old[0].server(), old[0].choose());
        old[0].0.started(server, Some(LEAST_MEMORY));
        assert!(matches!(new[0].choose(), Some(Choice::NoRoom)));
        drop(old);
        assert!(
            matches!(new[0].choose(), Some(Choice::Start { evicted, .. }) if evicted == [server])
        );
    }
}

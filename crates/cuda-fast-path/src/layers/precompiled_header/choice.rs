//! The choice of whether a precompiled header would pay.
//!
//! Making one takes about three times as long as parsing its head, and saves each user four fifths
//! of that parse. So one is made only if each job can expect to use it several times. How many
//! compiles will is guessed from those that have shown their heads so far.
//!
//! Executors that are peers cannot know how many compiles are to come. Once enough have gone by for
//! a header to have paid, they expect as many again. On that guess a header is made, but nobody waits
//! for it, since their build system would start no other compile meanwhile.

use std::collections::BTreeMap;
use std::rc::Rc;

use cubuild_engine::{Board, Hold, HoldId, Request, SharedTable};
use cubuild_os::Digest;
use nvcc_phases::Cut;
use rustc_hash::FxHashMap;

/// The users that a header needs for each job. Under CUDA, other phases run while it is made.
const CUDA_USERS_PER_JOB: usize = 3;
const CXX_USERS_PER_JOB: usize = 5;

/// One build tries no more headers than this. Each may take most of a gigabyte on disk.
const MOST_HEADERS: usize = 12;

/// A header is given up once so many more compiles have had to be done again than not.
const MOST_LOSSES: i32 = 2;

/// The topic of the compiles that may yet use a header.
const SEATS: &str = "users of precompiled headers";

/// One compile's part in the choice. It ends when this is dropped.
pub(crate) struct Seat {
    board: Rc<Board>,
    hold: Hold,
    /// The topic of the promises of compiles in its language.
    topic: &'static str,
    /// At first its promise to show its cuts. Then it is parked, so that others start in its place.
    state: Hold,
    /// The choice waits for the promises up to this one.
    newest: HoldId,
    /// How many users a header needs.
    least_users: usize,
    has_peers: bool,
}

/// What a compile is to do about a precompiled header.
pub(super) enum Choice {
    Use(Cut),
    /// Make one at this cut. Others wait for it until the hold ends.
    Make(Cut, Hold),
    Cold,
}

#[derive(Default)]
struct Table {
    /// How many compiles have ever had a seat.
    seated: usize,
    /// The cuts of the seats that have shown theirs.
    shown: BTreeMap<HoldId, Vec<Cut>>,
    /// How many compiles have had each cut.
    sightings: FxHashMap<Digest, usize>,
    headers: FxHashMap<Digest, Header>,
}

enum Header {
    BeingMade,
    /// With the number by which its losses exceed its uses.
    Ready {
        losses: i32,
    },
    Declined,
}

cubuild_os::stored!(Table { seated, shown, sightings, headers });
cubuild_os::stored!(enum Header { 0 => BeingMade, 1 => Ready { losses }, 2 => Declined });

impl SharedTable for Table {
    const NAME: &'static str = "precompiled headers";
}

impl Seat {
    /// The seat of the compile of `request`. If the build `is_eager`, two users are enough for a header.
    pub(crate) fn take(request: &Request<'_>, is_cuda: bool, is_eager: bool) -> Self {
        let (topic, per_job) = match is_cuda {
            true => ("heads of host code", CUDA_USERS_PER_JOB),
            false => ("heads of C++", CXX_USERS_PER_JOB),
        };
        let least_users = if is_eager { 2 } else { request.jobs.max(2) * per_job };
        Self::new(request.board.clone(), topic, least_users, request.settings.peers.is_some())
    }

    fn new(board: Rc<Board>, topic: &'static str, least_users: usize, has_peers: bool) -> Self {
        board.with_table(|table: &mut Table| table.seated += 1);
        let (hold, state) = (board.hold(SEATS), board.hold(topic));
        Self { board, hold, topic, state, newest: HoldId::default(), least_users, has_peers }
    }

    /// Whether it is worth finding this compile's cuts.
    pub(super) fn has_prospects(&self) -> bool {
        self.with_table(|table, seats| {
            !table.headers.is_empty() || seats + self.to_come(table, seats) >= self.least_users
        })
    }

    /// Shows the others this compile's cuts.
    pub(super) fn announce(&mut self, cuts: Vec<Cut>) {
        (self.newest, self.state) = (self.board.newest_hold(), self.board.park());
        self.with_table(|table, _| {
            cuts.iter().for_each(|cut| *table.sightings.entry(cut.digest).or_default() += 1);
            table.shown.insert(self.hold.id(), cuts);
        });
    }

    /// There is no choice yet while the best header is being made, or while a compile that might use
    /// a new one has yet to show its cuts.
    pub(super) fn choose(&self) -> Option<Choice> {
        self.with_table(|table, seats| {
            let Some(cuts) = table.shown.get(&self.hold.id()) else { return Some(Choice::Cold) };
            let (least, to_come) = (self.least_users, self.to_come(table, seats));
            let tried = cuts.iter().rev().find(|cut| table.headers.contains_key(&cut.digest));
            let new = || cuts.iter().filter(|cut| tried.is_none_or(|tried| !tried.is_most_of(cut)));
            let may_wait = !self.has_peers || seats + self.board.unstarted() >= least;
            // Peers that cannot be reached might make the same file.
            let may_make = table.headers.len() < MOST_HEADERS && !self.board.has_lost_peers();
            if may_make && new().next().is_some() && seats + to_come >= least {
                if may_wait && self.board.is_held_up_to(self.topic, self.newest) {
                    return None;
                }
                let users = new().map(|cut| (*cut, table.expected_users(cut, seats, to_come)));
                let paying = users.filter(|(_, users)| *users >= least);
                if let Some((cut, _)) =
                    paying.max_by_key(|(cut, users)| cut.size * (users - least / 2))
                {
                    table.headers.insert(cut.digest, Header::BeingMade);
                    return Some(Choice::Make(cut, self.board.hold(cut.digest)));
                }
            }
            for cut in cuts.iter().rev() {
                match table.headers.get(&cut.digest) {
                    Some(Header::BeingMade) if may_wait => return None,
                    Some(Header::Ready { losses }) if *losses < MOST_LOSSES => {
                        return Some(Choice::Use(*cut));
                    }
                    _ => {}
                }
            }
            Some(Choice::Cold)
        })
    }

    /// Enters whether the header at `cut` can be used from now on.
    pub(super) fn set_ready(&self, cut: &Cut, is_ready: bool) {
        let header = if is_ready { Header::Ready { losses: 0 } } else { Header::Declined };
        self.with_table(|table, _| table.headers.insert(cut.digest, header));
    }

    /// How many more compiles are expected than have been started.
    fn to_come(&self, table: &Table, seats: usize) -> usize {
        let gone = table.seated.saturating_sub(seats);
        self.board.unstarted() + if self.has_peers && gone >= self.least_users { gone } else { 0 }
    }

    /// Works on the table and the number of seats, without what ended compiles have left in it.
    fn with_table<R>(&self, work: impl FnOnce(&mut Table, usize) -> R) -> R {
        let seats = self.board.holds(SEATS);
        self.board.with_table(|table: &mut Table| {
            table.shown.retain(|seat, _| seats.contains(seat));
            for (cut, header) in &mut table.headers {
                if matches!(header, Header::BeingMade) && self.board.holds(cut).is_empty() {
                    *header = Header::Declined;
                }
            }
            work(table, seats.len())
        })
    }
}

/// Notes whether a compile with the header at `cut` has served, or had to be done again.
pub(super) fn count_use(board: &Board, cut: &Cut, has_served: bool) {
    board.with_table(|table: &mut Table| {
        if let Some(Header::Ready { losses }) = table.headers.get_mut(&cut.digest) {
            *losses += if has_served { -1 } else { 1 };
        }
    });
}

impl Table {
    /// The compiles that are waiting with this cut and have no better header, and the likely share
    /// of those still to come.
    fn expected_users(&self, cut: &Cut, seats: usize, unstarted: usize) -> usize {
        let has_cut = |cuts: &&Vec<Cut>| {
            cuts.binary_search_by_key(&cut.size, |other| other.size)
                .is_ok_and(|at| cuts[at] == *cut)
        };
        let is_better = |other: &Cut| {
            let header = self.headers.get(&other.digest).filter(|_| other.size > cut.size);
            header.is_some_and(|header| !matches!(header, Header::Declined))
        };
        let silent = seats - self.shown.len();
        let others_with_it = self.sightings.get(&cut.digest).map_or(0, |count| count - 1);
        let to_come = (silent + unstarted) * others_with_it / (self.seated - silent);
        self.shown.values().filter(has_cut).filter(|cuts| !cuts.iter().any(is_better)).count()
            + to_come
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four compiles that have shown these heads, in a build whose headers need six users.
    fn seats(heads: [&str; 4], unstarted: usize) -> [Seat; 4] {
        let board = Rc::new(Board::default());
        board.set_unstarted(unstarted);
        heads.map(|head| {
            let mut seat = Seat::new(board.clone(), "heads", 6, false);
            seat.announce(vec![Cut {
                digest: Digest::of(head.as_bytes()),
                size: 9,
                is_stable: false,
            }]);
            seat
        })
    }

    #[test]
    fn a_header_is_made_only_for_enough_users() {
        let is_made = |heads, unstarted| {
            matches!(seats(heads, unstarted)[0].choose(), Some(Choice::Make(..)))
        };
        assert!(is_made(["a"; 4], 4) && is_made(["a", "a", "b", "c"], 40));
        assert!(!is_made(["a"; 4], 1) && !is_made(["a", "a", "b", "c"], 4));
        assert!(!is_made(["a", "b", "b", "b"], 400));
    }

    #[test]
    fn the_others_wait_for_it_until_its_maker_ends() {
        let [maker, other, _third, _fourth] = seats(["a"; 4], 9);
        let making = maker.choose();
        assert!(other.choose().is_none());
        drop(making);
        assert!(matches!(other.choose(), Some(Choice::Cold)));
    }

    #[test]
    fn a_header_that_does_not_serve_is_given_up() {
        let [maker, other, _third, _fourth] = seats(["a"; 4], 9);
        let Some(Choice::Make(cut, _making)) = maker.choose() else { panic!("it should pay") };
        maker.set_ready(&cut, true);
        count_use(&maker.board, &cut, false);
        assert!(matches!(other.choose(), Some(Choice::Use(..))));
        count_use(&maker.board, &cut, false);
        assert!(matches!(other.choose(), Some(Choice::Cold)));
    }
}

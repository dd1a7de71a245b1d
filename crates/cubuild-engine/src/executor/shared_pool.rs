//! The job slots and the memory of the machine, as executors that are peers share them.
//!
//! Each executor enters in a ledger what its processes hold, and what its next one needs. The wishes
//! are granted in the order in which they are due, and none passes one that does not fit yet.

use std::time::{Duration, Instant};

use cubuild_os::{Digest, Ledger, Participant};

use crate::peers::{LOOK_FOR_ABSENT, Peers};
use crate::pool::Holding;

/// How often the first in line looks for a free slot. Those behind it look less often.
const LOOK_FOR_SLOT: Duration = Duration::from_millis(3);

/// The peaks of this many kinds of process are remembered.
const MOST_PEAKS: usize = 128;

/// What an executor's next process needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Wish {
    /// Its place in the line, in milliseconds of the system's clock.
    pub(super) due: u64,
    pub(super) bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Share {
    peer: Participant,
    holding: Holding,
    wish: Option<Wish>,
}

/// What the ledger holds.
#[derive(Debug, Default)]
struct Book {
    /// The bytes that all processes and fork servers together may need.
    memory: u64,
    entries: Vec<Share>,
    /// The largest peak of each kind of process in each working directory, the latest first.
    peaks: Vec<(Digest, u64)>,
}

cubuild_os::stored!(Wish { due, bytes });
cubuild_os::stored!(Share { peer, holding, wish });
cubuild_os::stored!(Book { memory, entries, peaks });

pub(super) struct SharedPool {
    ledger: Ledger,
    book: Book,
    /// This executor's entry, as the ledger has it.
    own: Share,
    limit: usize,
    /// Sources of one directory are taken to be alike.
    dir: String,
    new_peaks: Vec<(Digest, u64)>,
    looked_for_absent: Instant,
}

impl SharedPool {
    /// For an executor in `dir` that may start a process while fewer than `limit` are running.
    pub(super) fn new(peers: &Peers, dir: &str, limit: usize) -> Option<Self> {
        let mut pool = Self {
            ledger: peers.ledger("pool")?,
            book: Book::default(),
            own: Share { peer: peers.member, holding: Holding::default(), wish: None },
            limit,
            dir: dir.to_owned(),
            new_peaks: Vec::new(),
            looked_for_absent: Instant::now(),
        };
        pool.write(pool.own, 0).ok().map(|_| pool)
    }

    pub(super) fn memory(&self) -> u64 {
        self.book.memory
    }

    /// How many slots nobody holds or wishes for.
    pub(super) fn idle(&self) -> usize {
        let taken = |entry: &Share| entry.holding.processes + usize::from(entry.wish.is_some());
        self.limit.saturating_sub(self.book.entries.iter().map(taken).sum())
    }

    pub(super) fn peak(&self, name: &str) -> Option<u64> {
        let kind = self.kind(name);
        self.book.peaks.iter().find(|(other, _)| *other == kind).map(|(_, peak)| *peak)
    }

    pub(super) fn note_peak(&mut self, name: &str, peak: u64) {
        self.new_peaks.push((self.kind(name), peak));
    }

    /// How soon to ask again, if a wish is open.
    pub(super) fn patience(&self) -> Option<Duration> {
        self.own.wish?;
        Some(LOOK_FOR_SLOT * (1 + self.book.ahead_of(&self.own).count() as u32))
    }

    /// Enters what this executor holds and wishes for, and tells whether the wish is granted.
    ///
    /// Fork servers hold `resident` bytes. After an error the executor must go on by itself.
    pub(super) fn exchange(
        &mut self,
        holding: Holding,
        wish: Option<Wish>,
        resident: u64,
    ) -> std::io::Result<bool> {
        let own = Share { holding, wish, ..self.own };
        let may_have_turn =
            || self.ledger.has_news() || self.looked_for_absent.elapsed() > LOOK_FOR_ABSENT;
        match own != self.own || (wish.is_some() && may_have_turn()) {
            true => self.write(own, resident),
            false => Ok(false),
        }
    }

    fn write(&mut self, mut own: Share, resident: u64) -> std::io::Result<bool> {
        if let Some(book) = self.ledger.begin()? {
            self.book = book;
        }
        let book = &mut self.book;
        if self.looked_for_absent.elapsed() > LOOK_FOR_ABSENT {
            book.entries.retain(|entry| entry.peer.is_active());
            self.looked_for_absent = Instant::now();
        }
        book.enter(own);
        self.new_peaks.drain(..).for_each(|(kind, peak)| book.add_peak(kind, peak));
        let free_now = || cubuild_os::available_memory().map_or(u64::MAX, |bytes| bytes / 10 * 9);
        let is_quiet = book.entries.iter().all(|entry| entry.holding.processes == 0);
        if book.memory == 0 || (is_quiet && own.wish.is_some()) {
            book.memory = free_now().saturating_add(resident);
        }
        // Links and other programs take memory too, which only the system can tell.
        let granted = own.wish.filter(|wish| {
            book.has_room_for(&own, self.limit, resident) && (is_quiet || wish.bytes <= free_now())
        });
        if let Some(wish) = granted {
            (own.holding, own.wish) = (own.holding.with(wish.bytes), None);
            book.enter(own);
        }
        self.own = own;
        self.ledger.commit(book).map(|()| granted.is_some())
    }

    fn kind(&self, name: &str) -> Digest {
        Digest::of_parts([self.dir.as_str(), name])
    }
}

impl Book {
    fn enter(&mut self, own: Share) {
        self.entries.retain(|entry| entry.peer != own.peer);
        if own.holding.processes > 0 || own.wish.is_some() {
            self.entries.push(own);
            self.entries.sort_unstable_by_key(|entry| entry.peer);
        }
    }

    fn add_peak(&mut self, kind: Digest, peak: u64) {
        let earlier = self.peaks.extract_if(.., |(other, _)| *other == kind).last();
        self.peaks.insert(0, (kind, earlier.map_or(peak, |(_, earlier)| earlier.max(peak))));
        self.peaks.truncate(MOST_PEAKS);
    }

    /// The wishes that are due before that of `own`.
    fn ahead_of(&self, own: &Share) -> impl Iterator<Item = Wish> {
        let place = |entry: &Share| entry.wish.map(|wish| (wish.due, entry.peer));
        let own_place = place(own);
        self.entries
            .iter()
            .filter(move |entry| place(entry) < own_place)
            .filter_map(|entry| entry.wish)
    }

    /// Whether the wish of `own` fits beside all that runs or is due earlier. One process always does.
    fn has_room_for(&self, own: &Share, limit: usize, resident: u64) -> bool {
        let held = self.entries.iter().map(|entry| entry.holding);
        let held = held.chain(self.ahead_of(own).map(|wish| Holding::default().with(wish.bytes)));
        let (processes, bytes) = held.fold((0, resident), |(processes, bytes), holding| {
            (processes + holding.processes, bytes.saturating_add(holding.bytes))
        });
        let wanted = own.wish.map_or(0, |wish| wish.bytes);
        processes == 0 || (processes < limit && bytes.saturating_add(wanted) <= self.memory)
    }
}

#[cfg(test)]
mod tests {
    use super::{Book, Holding, Share, Wish};

    fn entry(number: u32, running: &[u64], wish: Option<(u64, u64)>) -> Share {
        let peer = borsh::from_slice(&borsh::to_vec(&(number, 0_u64)).unwrap()).unwrap();
        let holding = running.iter().fold(Holding::default(), |held, bytes| held.with(*bytes));
        Share { peer, holding, wish: wish.map(|(due, bytes)| Wish { due, bytes }) }
    }

    /// For each entry with a wish, whether that is granted with 10 bytes of memory.
    fn granted(entries: &[Share], limit: usize, resident: u64) -> Vec<bool> {
        let book = Book { memory: 10, entries: entries.to_vec(), peaks: Vec::new() };
        let wishing = entries.iter().filter(|share| share.wish.is_some());
        wishing.map(|share| book.has_room_for(share, limit, resident)).collect()
    }

    #[test]
    fn the_free_slots_go_to_the_wishes_that_are_due_first() {
        let entries = [
            entry(1, &[1], Some((9, 1))),
            entry(2, &[], Some((5, 1))),
            entry(3, &[], Some((5, 1))),
        ];
        assert_eq!(granted(&entries, 2, 0), [false, true, false]);
        assert_eq!(granted(&entries, 4, 0), [true, true, true]);
    }

    #[test]
    fn sixty_four_peers_start_no_more_than_fits_into_memory() {
        let entries: Vec<Share> = (0..64).map(|number| entry(number, &[], Some((0, 3)))).collect();
        let count = |resident| {
            granted(&entries, 64, resident).iter().filter(|is_granted| **is_granted).count()
        };
        assert_eq!((count(0), count(4), count(100)), (3, 2, 1));
    }

    #[test]
    fn no_small_process_passes_a_large_one() {
        let entries =
            [entry(1, &[4], None), entry(2, &[], Some((1, 9))), entry(3, &[], Some((2, 1)))];
        assert_eq!(granted(&entries, 8, 0), [false, false]);
    }
}

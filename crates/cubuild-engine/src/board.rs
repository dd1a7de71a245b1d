//! The board: the one way in which expansions wait for each other and share what they know.
//!
//! An expansion that others may have to wait for takes a [`Hold`] on a topic. The hold ends when it is
//! dropped, so nobody waits for an expansion that has failed, been given up or gone another way.
//!
//! All expansions of a build use one board, on the executor's thread. Executors that are peers keep
//! it in a ledger, and each has that locked while it advances its expansions. So their expansions
//! decide together, just as those of one build do. The holds of a peer that has died are dropped.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use borsh::{BorshDeserialize, BorshSerialize};
use cubuild_os::{Digest, Ledger, Participant};
use rustc_hash::FxHashMap;

use crate::peers::{LOOK_FOR_ABSENT, Peers};

/// How often an expansion that waits for a peer looks for news, for every eight peers.
const LOOK_FOR_NEWS: Duration = Duration::from_millis(20);

/// What the expansions of a build, and those of its peers, have in common.
#[derive(Default)]
pub struct Board {
    participant: Participant,
    page: RefCell<Page>,
    /// The tables that have been decoded since the page was last read.
    tables: RefCell<BTreeMap<&'static str, Rc<dyn OpenTable>>>,
    locals: RefCell<FxHashMap<TypeId, Rc<dyn Any>>>,
    /// A build has none, and neither has an executor that has lost touch with its peers.
    link: RefCell<Option<Link>>,
    changes: Cell<u64>,
    is_awaited: Cell<bool>,
}

/// A value that peers share too. It starts as its default.
pub trait SharedTable: BorshSerialize + BorshDeserialize + Default + 'static {
    /// A name that no other table has.
    const NAME: &'static str;
}

/// A claim on a topic, which ends when this is dropped.
pub struct Hold {
    board: Rc<Board>,
    id: HoldId,
}

/// The number of a hold. A later hold has a higher one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HoldId {
    number: u64,
}

/// All that the ledger holds.
#[derive(Default)]
struct Page {
    last_hold: HoldId,
    /// The topic and the holder of each hold.
    holds: BTreeMap<HoldId, (Digest, Participant)>,
    /// The results of what is done only once.
    settled: BTreeMap<Digest, bool>,
    resident: u64,
    tables: BTreeMap<String, Vec<u8>>,
}

cubuild_os::stored!(HoldId { number });
cubuild_os::stored!(Page { last_hold, holds, settled, resident, tables });

struct Link {
    ledger: Ledger,
    last_turn: Instant,
    looked_for_absent: Instant,
}

trait OpenTable: Any {
    fn encode(&self) -> Vec<u8>;
}

impl<T: SharedTable> OpenTable for RefCell<T> {
    fn encode(&self) -> Vec<u8> {
        borsh::to_vec(&*self.borrow()).unwrap_or_default()
    }
}

impl Board {
    /// Takes a hold on a topic. Any number of expansions may have one.
    pub fn hold(self: &Rc<Self>, topic: impl AsRef<[u8]>) -> Hold {
        let mut page = self.page.borrow_mut();
        page.last_hold.number += 1;
        let id = page.last_hold;
        page.holds.insert(id, (Digest::of(topic.as_ref()), self.participant));
        Hold { board: self.clone(), id }
    }

    /// Takes a hold on a topic once no other expansion of this build has one. Peers are not waited for.
    pub async fn local_turn(self: &Rc<Self>, topic: Digest) -> Hold {
        self.turn(Digest::of_parts([
            &topic.0[..],
            &borsh::to_vec(&self.participant).unwrap_or_default(),
        ]))
        .await
    }

    async fn turn(self: &Rc<Self>, topic: Digest) -> Hold {
        self.until(|| self.holds(topic).is_empty().then(|| self.hold(topic))).await
    }

    /// The holds on a topic, the oldest first.
    pub fn holds(&self, topic: impl AsRef<[u8]>) -> Vec<HoldId> {
        let (page, topic) = (self.page.borrow(), Digest::of(topic.as_ref()));
        page.holds.iter().filter(|(_, (held, _))| *held == topic).map(|(id, _)| *id).collect()
    }

    /// The newest hold so far. Whoever waits only for the holds up to it is not kept by newcomers.
    pub fn newest_hold(&self) -> HoldId {
        self.page.borrow().last_hold
    }

    /// Whether a hold on `topic` is left that is no newer than `newest`.
    pub fn is_held_up_to(&self, topic: impl AsRef<[u8]>, newest: HoldId) -> bool {
        self.holds(topic).first().is_some_and(|oldest| *oldest <= newest)
    }

    /// Waits until `condition` gives a value. It is asked again whenever a hold has ended.
    pub async fn until<T>(&self, mut condition: impl FnMut() -> Option<T>) -> T {
        std::future::poll_fn(|_| {
            let value = condition();
            self.is_awaited.set(self.is_awaited.get() || value.is_none());
            value.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }

    /// The result of `work`, which only one expansion does under this name. If that one is given up,
    /// the next takes over.
    pub async fn once(self: &Rc<Self>, name: Digest, work: impl AsyncFnOnce() -> bool) -> bool {
        let settled = || self.page.borrow().settled.get(&name).copied();
        if let Some(result) = settled() {
            return result;
        }
        let _turn = self.turn(name).await;
        if let Some(result) = settled() {
            return result;
        }
        let result = work().await;
        self.page.borrow_mut().settled.insert(name, result);
        result
    }

    /// Reads or changes a table. Nothing of it may be kept, since a peer may replace it.
    pub fn with_table<T: SharedTable, R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let decode = || {
            let stored =
                self.page.borrow().tables.get(T::NAME).map(|bytes| T::try_from_slice(bytes));
            Rc::new(RefCell::new(stored.and_then(Result::ok).unwrap_or_default())) as _
        };
        let table: Rc<dyn Any> =
            self.tables.borrow_mut().entry(T::NAME).or_insert_with(decode).clone();
        work(&mut table.downcast::<RefCell<T>>().expect("each table has its own name").borrow_mut())
    }

    /// The one value of a type that this build's expansions share, and its peers do not.
    pub fn local<T: Default + 'static>(&self) -> Rc<T> {
        let mut locals = self.locals.borrow_mut();
        let value = locals.entry(TypeId::of::<T>()).or_insert_with(|| Rc::<T>::default());
        value.clone().downcast().expect("a value lies under its own type")
    }

    /// Says how many bytes are held by processes that stay between commands. The pool leaves them free.
    pub fn set_resident(&self, bytes: u64) {
        self.page.borrow_mut().resident = bytes;
    }

    /// Has every expansion that waits look again.
    pub fn notify(&self) {
        self.changes.set(self.changes.get() + 1);
    }
}

/// The executor's side.
impl Board {
    pub(crate) fn new(peers: Option<&Peers>) -> Self {
        let now = Instant::now();
        let link = |ledger| Link { ledger, last_turn: now, looked_for_absent: now };
        Self {
            participant: peers.map(|peers| peers.member).unwrap_or_default(),
            link: RefCell::new(peers.and_then(|peers| peers.ledger("board")).map(link)),
            ..Self::default()
        }
    }

    /// A count that goes up whenever an expansion that waits may be able to go on.
    pub(crate) fn changes(&self) -> u64 {
        self.changes.get()
    }

    pub(crate) fn resident(&self) -> u64 {
        self.page.borrow().resident
    }

    /// Takes this executor's turn, with all that its peers have entered.
    pub(crate) fn begin_turn(&self) {
        self.is_awaited.set(false);
        self.with_link(|link| {
            if let Some(page) = link.ledger.begin()? {
                self.page.replace(page);
                self.tables.take();
            }
            if link.looked_for_absent.elapsed() > LOOK_FOR_ABSENT {
                self.drop_holds_of_peers(|peer| !peer.is_active());
                link.looked_for_absent = Instant::now();
            }
            Ok(())
        });
    }

    pub(crate) fn end_turn(&self) {
        self.with_link(|link| {
            let (mut page, tables) = (self.page.borrow_mut(), self.tables.borrow());
            page.tables
                .extend(tables.iter().map(|(name, table)| ((*name).to_owned(), table.encode())));
            link.last_turn = Instant::now();
            link.ledger.commit(&*page)
        });
    }

    /// How soon to look for news, if an expansion may be waiting for a peer.
    pub(crate) fn patience(&self) -> Option<Duration> {
        let is_shared = self.participant != Participant::default();
        (is_shared && self.is_awaited.get()).then(|| {
            let page = self.page.borrow();
            let holders: BTreeSet<_> = page.holds.values().map(|(_, holder)| holder).collect();
            LOOK_FOR_NEWS * (1 + holders.len() as u32 / 8)
        })
    }

    /// Whether an expansion that waits may be able to go on, if this executor takes a turn now.
    pub(crate) fn is_turn_due(&self) -> bool {
        let has_news = |link: &Link, patience| {
            link.last_turn.elapsed() >= patience
                && (link.ledger.has_news() || link.looked_for_absent.elapsed() > LOOK_FOR_ABSENT)
        };
        self.patience().is_some_and(|patience| {
            self.link.borrow().as_ref().is_none_or(|link| has_news(link, patience))
        })
    }

    /// Uses the ledger, if there is one. After an error this executor goes on alone.
    fn with_link(&self, work: impl FnOnce(&mut Link) -> std::io::Result<()>) {
        if self.link.borrow_mut().take_if(|link| work(link).is_err()).is_some() {
            self.drop_holds_of_peers(|_| true);
        }
    }

    fn drop_holds_of_peers(&self, is_absent: impl Fn(Participant) -> bool) {
        let holds = &mut self.page.borrow_mut().holds;
        let holders: BTreeSet<Participant> = holds.values().map(|(_, holder)| *holder).collect();
        let peers = holders.into_iter().filter(|holder| *holder != self.participant);
        let absent: Vec<Participant> = peers.filter(|peer| is_absent(*peer)).collect();
        holds.retain(|_, (_, holder)| !absent.contains(holder));
    }
}

impl Hold {
    /// Its number.
    pub fn id(&self) -> HoldId {
        self.id
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.board.page.borrow_mut().holds.remove(&self.id);
        self.board.notify();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::{Pin, pin};
    use std::task::{Context, Poll, Waker};

    use super::*;

    impl SharedTable for Vec<u8> {
        const NAME: &'static str = "bytes";
    }

    fn poll<T>(future: Pin<&mut impl Future<Output = T>>) -> Poll<T> {
        future.poll(&mut Context::from_waker(Waker::noop()))
    }

    #[test]
    fn nobody_waits_for_a_hold_that_has_ended_or_came_later() {
        let board = Rc::new(Board::default());
        let (early, newest) = (board.hold("topic"), board.newest_hold());
        let _late = board.hold("topic");
        assert!(board.is_held_up_to("topic", newest) && !board.is_held_up_to("other", newest));
        drop(early);
        assert!(!board.is_held_up_to("topic", newest) && board.changes() == 1);
    }

    #[test]
    fn work_is_done_once_and_passes_on_when_its_doer_is_given_up() {
        let (board, name) = (Rc::new(Board::default()), Digest::of(b"work"));
        let mut stuck = Box::pin(board.once(name, async || std::future::pending().await));
        let mut second = pin!(board.once(name, async || true));
        assert!(poll(stuck.as_mut()).is_pending() && poll(second.as_mut()).is_pending());
        drop(stuck);
        assert_eq!(poll(second), Poll::Ready(true));
        assert_eq!(poll(pin!(board.once(name, async || false))), Poll::Ready(true));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn peers_see_each_others_holds_and_tables() {
        let dir = tempfile::tempdir().unwrap();
        let peers = Peers::join(&cuda_model::Environment::default().with("TMPDIR", dir.path()));
        let [one, other] = [(); 2].map(|()| Rc::new(Board::new(peers.as_ref())));
        one.begin_turn();
        let hold = one.hold("topic");
        one.with_table(|bytes: &mut Vec<u8>| bytes.push(7));
        one.end_turn();
        other.begin_turn();
        assert_eq!(other.holds("topic"), [hold.id()]);
        assert_eq!(other.with_table(|bytes: &mut Vec<u8>| bytes.clone()), [7]);
    }
}

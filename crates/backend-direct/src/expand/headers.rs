//! The precompiled headers of a build, and the choice of whether one would pay.
//!
//! Making one takes about three times as long as parsing its head, and saves each user four fifths
//! of that parse. So one is made only if each job can expect to use it several times. How many
//! compiles will is guessed from those that have shown their heads so far.
//! All compiles of a build share this account, on the executor's thread.
//!
//! So do all of a group of launches. Those cannot know how many are to come. Once enough have gone by
//! for a header to have paid, they expect as many again. On that guess a header is made, but nobody
//! waits for it, since the build system would start no other compile meanwhile.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::collections::BTreeMap;
use std::rc::Rc;

use cubuild_os::{Digest, Participant};
use cuda_model::Language;
use nvcc_phases::Cut;
use rustc_hash::FxHashMap;

/// The users that a header needs for each job. Under CUDA, other phases run while it is made.
const CUDA_USERS_PER_JOB: usize = 3;
const CXX_USERS_PER_JOB: usize = 5;

/// One build tries no more headers than this. Each may take most of a gigabyte on disk.
const MOST_HEADERS: usize = 12;

/// A header is given up once so many more compiles have had to be done again than not.
const MOST_LOSSES: i32 = 2;

#[derive(Debug)]
pub(crate) struct Headers {
    jobs: usize,
    is_eager: bool,
    /// How many actions are ready and have not been started.
    unstarted: Cell<usize>,
    /// The launch whose compiles these are, if they are no build's.
    launch: Option<Participant>,
    most_headers: Cell<usize>,
    account: RefCell<Account>,
    changes: Cell<u64>,
    /// Is set whenever a compile has to wait for another.
    pub(crate) is_awaited: Cell<bool>,
}

#[derive(Debug, Default)]
pub(crate) struct Account {
    /// The compiles that may yet use a header.
    sharers: BTreeMap<u64, Share>,
    last_sharer: u64,
    /// How many compiles have had each cut.
    sightings: FxHashMap<Digest, usize>,
    headers: FxHashMap<Digest, Header>,
}

#[derive(Debug)]
struct Share {
    launch: Participant,
    is_cuda: bool,
    /// Its cuts, once it has shown them.
    cuts: Option<Vec<Cut>>,
}

#[derive(Debug, Clone)]
enum Header {
    BeingMade {
        by: Participant,
    },
    /// With the number by which its losses exceed its uses.
    Ready {
        losses: i32,
    },
    Declined,
}

cubuild_os::stored!(Account { sharers, last_sharer, sightings, headers });
cubuild_os::stored!(Share { launch, is_cuda, cuts });
cubuild_os::stored!(enum Header { 0 => BeingMade { by }, 1 => Ready { losses }, 2 => Declined });

/// What a compile is to do about a precompiled header.
#[derive(Debug)]
pub(super) enum Choice {
    Use(Cut),
    Make(Cut),
    Cold,
}

/// One compile's part in the account. It ends when this is dropped, even if the compile is given up.
pub(super) struct Sharer {
    headers: Rc<Headers>,
    number: u64,
    making: Cell<Option<Digest>>,
}

impl Headers {
    /// For a build that runs `jobs` processes at once. If it `is_eager`, two users are enough.
    pub(crate) fn new(jobs: usize, is_eager: bool) -> Self {
        let (unstarted, launch, account, changes, is_awaited) = Default::default();
        let most_headers = Cell::new(MOST_HEADERS);
        Self { jobs, is_eager, unstarted, launch, most_headers, account, changes, is_awaited }
    }

    /// The same for a launch, which shares its headers with others.
    pub(crate) fn shared(self, launch: Participant) -> Self {
        Self { launch: Some(launch), ..self }
    }

    pub(crate) fn account(&self) -> Ref<'_, Account> {
        self.account.borrow()
    }

    pub(crate) fn replace_account(&self, account: Account) {
        *self.change() = account;
    }

    /// Gives up the compiles of the launches that are absent, and the headers that those were making.
    pub(crate) fn forget(&self, is_absent: &dyn Fn(Participant) -> bool) {
        let mut account = self.change();
        account.sharers.retain(|_, share| !is_absent(share.launch));
        for header in account.headers.values_mut() {
            if matches!(header, Header::BeingMade { by } if is_absent(*by)) {
                *header = Header::Declined;
            }
        }
    }

    pub(crate) fn make_no_more(&self) {
        self.most_headers.set(0);
    }

    pub(crate) fn set_unstarted(&self, count: usize) {
        self.unstarted.set(count);
    }

    /// A count that goes up whenever a compile that waits for another may be able to go on.
    pub(crate) fn changes(&self) -> u64 {
        self.changes.get()
    }

    /// How many compiles are waiting for a header. Others should start in their place.
    pub(crate) fn waiting(&self) -> usize {
        self.account.borrow().sharers.values().filter(|share| share.cuts.is_some()).count()
    }

    fn least_users(&self, share: &Share) -> usize {
        match share.is_cuda {
            _ if self.is_eager => 2,
            true => self.jobs.max(2) * CUDA_USERS_PER_JOB,
            false => self.jobs.max(2) * CXX_USERS_PER_JOB,
        }
    }

    /// How many more compiles are expected than have been started, if a header needs `least` users.
    fn to_come(&self, account: &Account, least: usize) -> usize {
        let gone = account.last_sharer as usize - account.sharers.len();
        self.unstarted.get() + if self.launch.is_some() && gone >= least { gone } else { 0 }
    }

    fn change(&self) -> RefMut<'_, Account> {
        self.changes.set(self.changes.get() + 1);
        self.account.borrow_mut()
    }
}

impl Sharer {
    /// A new compile of this language. Without one it takes no part.
    pub(super) fn join(headers: Rc<Headers>, language: Option<Language>) -> Self {
        let mut account = headers.account.borrow_mut();
        account.last_sharer += u64::from(language.is_some());
        let number = language.map_or(0, |_| account.last_sharer);
        let (launch, is_cuda) =
            (headers.launch.unwrap_or_default(), language == Some(Language::Cuda));
        account.sharers.extend(language.map(|_| (number, Share { launch, is_cuda, cuts: None })));
        drop(account);
        Self { headers, number, making: Cell::new(None) }
    }

    /// Whether it is worth finding this compile's cuts.
    pub(super) fn has_prospects(&self) -> bool {
        let (headers, account) = (&self.headers, self.headers.account.borrow());
        account.sharers.get(&self.number).is_some_and(|share| {
            let least = headers.least_users(share);
            !account.headers.is_empty()
                || account.sharers.len() + headers.to_come(&account, least) >= least
        })
    }

    /// Shows the others this compile's cuts. The result is the newest of them to wait for in turn.
    pub(super) fn announce(&self, cuts: Vec<Cut>) -> u64 {
        let mut account = self.headers.change();
        cuts.iter().for_each(|cut| *account.sightings.entry(cut.digest).or_default() += 1);
        account.sharers.entry(self.number).and_modify(|share| share.cuts = Some(cuts));
        account.last_sharer
    }

    /// Says that this compile needs no header any more.
    pub(super) fn leave(&self) {
        self.headers.change().sharers.remove(&self.number);
    }

    /// There is no choice yet while the best header is being made, or a sharer up to `peers` is silent.
    pub(super) fn choose(&self, peers: u64) -> Option<Choice> {
        let choice = self.choose_now(peers);
        self.headers.is_awaited.set(self.headers.is_awaited.get() || choice.is_none());
        choice
    }

    fn choose_now(&self, peers: u64) -> Option<Choice> {
        let (headers, mut account) = (&self.headers, self.headers.account.borrow_mut());
        let Some(share @ Share { cuts: Some(cuts), .. }) = account.sharers.get(&self.number) else {
            return Some(Choice::Cold);
        };
        let header_at = |cut: &Cut| account.headers.get(&cut.digest);
        let tried = cuts.iter().rev().find(|cut| header_at(cut).is_some());
        let new = || cuts.iter().filter(|cut| tried.is_none_or(|tried| !tried.is_most_of(cut)));
        let least = headers.least_users(share);
        let to_come = headers.to_come(&account, least);
        let may_wait =
            headers.launch.is_none() || account.sharers.len() + headers.unstarted.get() >= least;
        if new().next().is_some()
            && account.headers.len() < headers.most_headers.get()
            && account.sharers.len() + to_come >= least
        {
            let is_silent = |other: &Share| other.is_cuda == share.is_cuda && other.cuts.is_none();
            if may_wait && account.sharers.range(..=peers).any(|(_, other)| is_silent(other)) {
                return None;
            }
            let users = new().map(|cut| (*cut, account.expected_users(cut, to_come)));
            let paying = users.filter(|(_, users)| *users >= least);
            if let Some((cut, _)) = paying.max_by_key(|(cut, users)| cut.size * (users - least / 2))
            {
                let by = share.launch;
                account.headers.insert(cut.digest, Header::BeingMade { by });
                self.making.set(Some(cut.digest));
                return Some(Choice::Make(cut));
            }
        }
        for cut in cuts.iter().rev() {
            match header_at(cut) {
                Some(Header::BeingMade { .. }) if may_wait => return None,
                Some(Header::Ready { losses }) if *losses < MOST_LOSSES => {
                    return Some(Choice::Use(*cut));
                }
                _ => {}
            }
        }
        Some(Choice::Cold)
    }

    /// Enters whether the header that this compile was to make is ready.
    pub(super) fn made(&self, is_ready: bool) {
        let header = if is_ready { Header::Ready { losses: 0 } } else { Header::Declined };
        self.headers.change().headers.extend(self.making.take().map(|cut| (cut, header)));
    }

    /// Notes whether a compile with the header at `cut` has served, or had to be done again.
    pub(super) fn used(&self, cut: &Cut, has_served: bool) {
        if let Some(Header::Ready { losses }) = self.headers.change().headers.get_mut(&cut.digest) {
            *losses += if has_served { -1 } else { 1 };
        }
    }

    /// Gives up the header at `cut`, which is out of date.
    pub(super) fn give_up(&self, cut: &Cut) {
        self.headers.change().headers.insert(cut.digest, Header::Declined);
    }
}

impl Drop for Sharer {
    fn drop(&mut self) {
        self.made(false);
        self.leave();
    }
}

impl Account {
    /// The compiles that are waiting with this cut and have no better header, and the likely share
    /// of those still to come.
    fn expected_users(&self, cut: &Cut, unstarted: usize) -> usize {
        let shown = || self.sharers.values().filter_map(|share| share.cuts.as_ref());
        let has_cut = |cuts: &&Vec<Cut>| {
            cuts.binary_search_by_key(&cut.size, |own| own.size).is_ok_and(|at| cuts[at] == *cut)
        };
        let is_better = |own: &Cut| {
            own.size > cut.size
                && self
                    .headers
                    .get(&own.digest)
                    .is_some_and(|header| !matches!(header, Header::Declined))
        };
        let lacks_better = |cuts: &&Vec<Cut>| !cuts.iter().any(is_better);
        let silent = self.sharers.len() - shown().count();
        let others_with_it = self.sightings.get(&cut.digest).map_or(0, |count| count - 1);
        let to_come = (silent + unstarted) * others_with_it / (self.last_sharer as usize - silent);
        shown().filter(has_cut).filter(lacks_better).count() + to_come
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use cubuild_os::Digest;
    use cuda_model::Language;

    use super::{Choice, Headers, Sharer};

    /// Four compiles that have shown these heads, in a build with two jobs.
    fn sharers(heads: [&str; 4], unstarted: usize) -> [Sharer; 4] {
        let headers = Rc::new(Headers::new(2, false));
        headers.set_unstarted(unstarted);
        heads.map(|head| {
            let sharer = Sharer::join(headers.clone(), Some(Language::Cuda));
            sharer.announce(vec![nvcc_phases::Cut {
                digest: Digest::of(head.as_bytes()),
                size: 9,
                is_stable: false,
            }]);
            sharer
        })
    }

    #[test]
    fn a_header_is_made_only_for_enough_users() {
        let is_made = |heads, unstarted| {
            matches!(sharers(heads, unstarted)[0].choose(4), Some(Choice::Make(_)))
        };
        assert!(is_made(["a"; 4], 4) && is_made(["a", "a", "b", "c"], 40));
        assert!(
            !is_made(["a"; 4], 1)
                && !is_made(["a", "a", "b", "c"], 4)
                && !is_made(["a", "b", "b", "b"], 400)
        );
    }

    #[test]
    fn the_others_wait_for_it_until_its_maker_ends() {
        let [maker, other, ..] = sharers(["a"; 4], 9);
        maker.choose(4);
        assert!(other.choose(4).is_none());
        drop(maker);
        assert!(matches!(other.choose(4), Some(Choice::Cold)));
    }

    #[test]
    fn a_header_that_does_not_serve_is_given_up() {
        let [maker, other, ..] = sharers(["a"; 4], 9);
        let Some(Choice::Make(cut)) = maker.choose(4) else { panic!("it should pay") };
        maker.made(true);
        maker.used(&cut, false);
        assert!(matches!(other.choose(4), Some(Choice::Use(..))));
        other.used(&cut, false);
        assert!(matches!(other.choose(4), Some(Choice::Cold)));
    }
}

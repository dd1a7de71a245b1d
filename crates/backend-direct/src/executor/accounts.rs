//! The accounts of fork servers and precompiled headers, as all launches of a group share them.
//!
//! A launch holds the ledger's lock while it advances its expansions. So those decide together, just
//! as the expansions of one build do.

use std::rc::Rc;
use std::time::{Duration, Instant};

use cubuild_os::{Ledger, Participant};

use super::shared_pool::LOOK_FOR_ABSENT;
use crate::expand::{Headers, Servers};
use crate::group::LaunchGroup;

/// How often a compile that waits for another launch looks for news, for every eight under way.
const LOOK_FOR_NEWS: Duration = Duration::from_millis(20);

/// The accounts of a build or of a launch.
pub(super) struct Accounts {
    pub(super) servers: Rc<Servers>,
    pub(super) headers: Rc<Headers>,
    /// A build has none, and neither has a launch that has lost touch with its group.
    ledger: Option<Ledger>,
    own: Participant,
    last_turn: Instant,
    looked_for_absent: Instant,
}

impl Accounts {
    pub(super) fn new(servers: Servers, headers: Headers, group: Option<&LaunchGroup>) -> Self {
        Self {
            servers: Rc::new(servers),
            headers: Rc::new(headers),
            ledger: group.and_then(|group| group.ledger("accounts")),
            own: group.map(|group| group.member).unwrap_or_default(),
            last_turn: Instant::now(),
            looked_for_absent: Instant::now(),
        }
    }

    /// Takes this launch's turn, with all that the others have entered.
    pub(super) fn begin(&mut self) {
        let Some(ledger) = &mut self.ledger else { return };
        match ledger.begin() {
            Ok(Some((servers, headers))) => {
                self.servers.replace_account(servers);
                self.headers.replace_account(headers);
            }
            Ok(None) => {}
            Err(_) => return self.go_alone(),
        }
        if self.looked_for_absent.elapsed() > LOOK_FOR_ABSENT {
            self.forget(|launch| !launch.is_active());
            self.looked_for_absent = Instant::now();
        }
        self.servers.is_awaited.set(false);
        self.headers.is_awaited.set(false);
    }

    /// Ends that turn.
    pub(super) fn commit(&mut self) {
        let Some(ledger) = &mut self.ledger else { return };
        if ledger.commit(&(&*self.servers.account(), &*self.headers.account())).is_err() {
            self.go_alone();
        }
        self.last_turn = Instant::now();
    }

    /// How soon to look for news, if a compile waits for another.
    pub(super) fn patience(&self) -> Option<Duration> {
        let is_waiting = self.servers.is_awaited.get() || self.headers.is_awaited.get();
        is_waiting.then(|| LOOK_FOR_NEWS * (1 + self.servers.member_count() as u32 / 8))
    }

    /// Whether a compile that waits may be able to go on, if this launch takes a turn now.
    pub(super) fn is_turn_due(&self) -> bool {
        self.patience().is_some_and(|patience| self.last_turn.elapsed() >= patience)
            && (self.ledger.as_ref().is_none_or(Ledger::has_news)
                || self.looked_for_absent.elapsed() > LOOK_FOR_ABSENT)
    }

    pub(super) fn is_shared(&self) -> bool {
        self.own != Participant::default()
    }

    /// The others will not hear of what this launch makes, so it must not make what they might.
    fn go_alone(&mut self) {
        self.ledger = None;
        self.forget(|_| true);
        self.headers.make_no_more();
    }

    fn forget(&self, is_absent: impl Fn(Participant) -> bool) {
        let is_absent = |launch| launch != self.own && is_absent(launch);
        self.servers.forget(&is_absent);
        self.headers.forget(&is_absent);
    }
}

//! A server's files as the engine's store: every wait is bounded, and all trouble is one warning.
//!
//! A server that fails quickly costs nothing, so only this process leaves it alone for a while. One
//! that is slow is paused for all processes of the user. One that is busy is asked again, and is
//! paused only if it stays so.

use std::fmt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use cubuild_engine::{RemoteStore, Repetition, Unavailable};
use cubuild_os::Digest;
use cuda_model::{Cancel, Environment};

use crate::backoff::Backoff;
use crate::health::{Health, Record, milliseconds};
use crate::pieces::{self, File, LARGEST_FILE, NoEntry, PIECE};
use crate::server::{Failure, Operation, Server};
use crate::settings::Settings;
use crate::variables::WrongVariable;

/// How long this process sends no request of a kind that has failed.
const REST: Duration = Duration::from_secs(60);

/// The wait before the second try of a request.
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// How often a wait looks whether the build was cancelled.
const POLL: Duration = Duration::from_millis(50);

/// The pieces of one entry, and the uploads after a build, may take this many times the timeout.
const TIMEOUTS_FOR_MANY: u32 = 6;

const DAMAGED: &str = "sent a damaged entry, which was not used";

/// The remote cache that the user's variables name.
pub struct RemoteCache {
    settings: Settings,
    health: Health,
    trouble: Mutex<Trouble>,
}

#[derive(Default)]
struct Trouble {
    first_problem: Option<String>,
    /// A failed look-up stops all requests, and a failed upload only the uploads.
    failed_look_up: Option<Instant>,
    failed_upload: Option<Instant>,
    /// The times before which the server has asked not to get a request of each kind.
    next_look_up: Option<Instant>,
    next_upload: Option<Instant>,
    /// When the server last took an upload.
    last_upload: Option<Instant>,
    dropped_uploads: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    LookUp,
    Upload,
}

impl RemoteCache {
    /// The cache that `CUBUILD_REMOTE_CACHE` names, if it is set. No request is made yet.
    ///
    /// `cache_dir` is the user's local cache, where processes tell each other of a slow server.
    pub fn from_env(env: &Environment, cache_dir: &Path) -> Result<Option<Self>, WrongVariable> {
        Ok(Settings::read(env)?.map(|settings| {
            let name = Digest::of(settings.shown.as_bytes()).to_string();
            let health = Health::new(cubuild_os::CacheFolder::REMOTE.path_in(cache_dir).join(name));
            Self { settings, health, trouble: Mutex::default() }
        }))
    }

    /// The address, without credentials.
    pub fn address(&self) -> &str {
        &self.settings.shown
    }

    /// Whether the user has asked for uploads.
    pub fn writes(&self) -> bool {
        self.settings.writes
    }

    /// Ends any pause and makes a look-up. A writer uploads a trial entry first, and must get it back.
    pub fn check(&self, cancel: &Cancel) -> Result<(), String> {
        self.health.update(|record, _| *record = Record::default());
        // The entry is nearly a full piece, so that it meets any limit on the size of uploads.
        let (key, entry) = (Digest::of(b"a trial entry"), pieces::noise(PIECE / 100 * 99));
        let is_sent = self.writes() && self.put(key, &entry, cancel).is_ok();
        let found = self.get(key, entry.len(), cancel);
        if is_sent && found != Ok(Some(entry)) {
            self.report("took an upload, and did not give it back");
        }
        self.take_warning(Repetition::EveryTime).map_or(Ok(()), Err)
    }

    /// Has the next launch that meets trouble warn of it, as the first one of a new build should.
    pub fn forget_warnings(&self) {
        self.health.update(|record, _| record.forget_warnings());
    }

    /// Calls `attempt` again while the server is busy. Its argument tells whether it is a retry.
    fn patiently<T>(
        &self,
        direction: Direction,
        cancel: &Cancel,
        mut attempt: impl FnMut(bool) -> Result<T, Failure>,
    ) -> Result<T, Unavailable> {
        let (start, timeout) = (Instant::now(), self.settings.timeout);
        let mut backoff = match direction {
            Direction::LookUp => Backoff::of_look_up(timeout),
            Direction::Upload => Backoff::of_upload(timeout, timeout * TIMEOUTS_FOR_MANY),
        };
        let mut next_try = None;
        loop {
            self.wait_for_turn(direction, next_try, cancel);
            let (text, retry_after) = match attempt(next_try.is_some()) {
                Err(Failure::Busy { text, retry_after }) => (text, retry_after),
                result => return result.map_err(|_| Unavailable),
            };
            let last_upload = self.trouble().last_upload.filter(|_| direction == Direction::Upload);
            let stalled = last_upload.map_or(start, |last| last.max(start)).elapsed();
            let Some(wait) = backoff.wait(start.elapsed(), stalled, retry_after) else {
                self.give_up(direction, &text, retry_after.unwrap_or_default());
                return Err(Unavailable);
            };
            next_try = Some(Instant::now() + wait);
            let (mut trouble, asked) =
                (self.trouble(), retry_after.map(|wait| Instant::now() + wait));
            match direction {
                Direction::LookUp => trouble.next_look_up = trouble.next_look_up.max(asked),
                Direction::Upload => trouble.next_upload = trouble.next_upload.max(asked),
            }
        }
    }

    /// Waits for a request's own next try, and for any time that the server has named to another.
    fn wait_for_turn(&self, direction: Direction, next_try: Option<Instant>, cancel: &Cancel) {
        let trouble = self.trouble();
        let of_upload = trouble.next_upload.filter(|_| direction == Direction::Upload);
        let turn = trouble.next_look_up.max(of_upload).max(next_try);
        drop(trouble);
        let left = || turn.and_then(|turn| turn.checked_duration_since(Instant::now()));
        let Some(wait) = left() else { return };
        while let Some(left) = left().filter(|_| !cancel.is_cancelled()) {
            std::thread::sleep(left.min(POLL));
        }
        if direction == Direction::LookUp && !cancel.is_cancelled() {
            self.count_delay(wait);
        }
    }

    /// Pauses a server that stays busy, so that other processes need not wait to find that out.
    fn give_up(&self, direction: Direction, problem: &str, retry_after: Duration) {
        self.report(&format!("{problem}, and stays too busy"));
        self.health.update(|record, now| match direction {
            Direction::LookUp => record.pause_for(milliseconds(retry_after), now),
            Direction::Upload => record.pause_uploads_for(milliseconds(retry_after), now),
        });
    }

    /// The entry under `key`, from the files that `read` gives by name.
    fn read_entry<E>(
        &self,
        key: Digest,
        limit: usize,
        mut read: impl FnMut(&str) -> Result<Option<Vec<u8>>, E>,
    ) -> Result<Option<Vec<u8>>, E> {
        let (start, longest) = (Instant::now(), self.settings.timeout * TIMEOUTS_FOR_MANY);
        let read_in_time = |name: String| {
            if start.elapsed() > longest {
                self.pause(&format!("took over {longest:?} to send one entry"));
            }
            read(&name)
        };
        match pieces::unpack(key, limit, read_in_time) {
            Ok(entry) => Ok(Some(entry)),
            Err(NoEntry::Missing) => Ok(None),
            Err(NoEntry::Unread(error)) => Err(error),
            // Other entries may be sound, and a writer mends this one. Only the time is lost.
            Err(NoEntry::Damaged) => {
                self.report(DAMAGED);
                self.count_delay(start.elapsed());
                Ok(None)
            }
        }
    }

    fn read_file(
        &self,
        direction: Direction,
        name: &str,
        cancel: &Cancel,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let name = name.to_owned();
        let get = move |server: &dyn Server| server.request(Operation::Get(LARGEST_FILE), &name);
        self.request(direction, cancel, get, |file| file.as_ref().map_or(0, Vec::len))
    }

    fn write_file(&self, file: &File, cancel: &Cancel) -> Result<(), Failure> {
        let (name, bytes) = (file.name.clone(), file.bytes.clone());
        let put = move |server: &dyn Server| server.request(Operation::Put(&bytes), &name);
        self.request(Direction::Upload, cancel, put, |_| file.bytes.len())?;
        self.trouble().last_upload = Some(Instant::now());
        Ok(())
    }

    /// The files to upload for an entry, if uploads are wanted and possible.
    fn files_of(&self, key: Digest, bytes: &[u8]) -> Result<Vec<File>, Failure> {
        self.may_ask(Direction::Upload)?;
        pieces::pack(key, bytes).filter(|_| self.writes()).ok_or(Failure::LeftAlone)
    }

    fn trouble(&self) -> MutexGuard<'_, Trouble> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes one request, unless the server is being left alone. `moved` counts its bytes.
    fn request<T: Send + 'static>(
        &self,
        direction: Direction,
        cancel: &Cancel,
        call: impl Fn(&dyn Server) -> Result<T, Failure> + Send + 'static,
        moved: impl FnOnce(&T) -> usize,
    ) -> Result<T, Failure> {
        self.may_ask(direction)?;
        let start = Instant::now();
        let result = self.in_time(call, cancel);
        match &result {
            Ok(_) | Err(Failure::Busy { .. }) => {}
            Err(Failure::Cancelled) => return result,
            Err(Failure::TimedOut) => {
                self.pause(&format!("did not answer within {:?}", self.settings.timeout));
            }
            Err(failure @ Failure::TooLarge) => self.report(&failure.to_string()),
            Err(failure) => self.rest(direction, failure),
        }
        // With the usual timeout, a request is due after half a second and five more for a full piece.
        let share = 0.05 + 0.5 * result.as_ref().map_or(0, moved) as f64 / PIECE as f64;
        self.count_delay(start.elapsed().saturating_sub(self.settings.timeout.mul_f64(share)));
        result
    }

    fn may_ask(&self, direction: Direction) -> Result<(), Failure> {
        let pause = self.health.update(|record, now| match record.pause_left(now) {
            Some(left) => Some(("was too slow or too busy, and is left alone", left)),
            None if direction == Direction::LookUp => None,
            None => Some(("was too busy, and gets no upload", record.upload_pause_left(now)?)),
        });
        if let Some((why, left)) = pause {
            let seconds = left.div_ceil(1000);
            self.report(&format!("{why} for {seconds}s more or until `cubuild doctor` has run"));
            return Err(Failure::LeftAlone);
        }
        let trouble = self.trouble();
        let upload = trouble.failed_upload.filter(|_| direction == Direction::Upload);
        match trouble.failed_look_up.max(upload) {
            Some(failed) if failed.elapsed() < REST => Err(Failure::LeftAlone),
            _ => Ok(()),
        }
    }

    /// Runs a call on a thread that can be left behind, since a file system may hang for good.
    fn in_time<T: Send + 'static>(
        &self,
        call: impl Fn(&dyn Server) -> Result<T, Failure> + Send + 'static,
        cancel: &Cancel,
    ) -> Result<T, Failure> {
        let (server, (sender, answer)) = (Arc::clone(&self.settings.server), mpsc::channel());
        let work = move || {
            let mut result = call(&*server);
            if matches!(result, Err(Failure::Passing(_))) {
                std::thread::sleep(RETRY_AFTER);
                result = call(&*server);
            }
            drop(sender.send(result));
        };
        let no_thread = || Failure::Refused("could not be asked, for want of a thread".to_owned());
        if cancel.is_cancelled() {
            return Err(Failure::Cancelled);
        }
        let start = Instant::now();
        std::thread::Builder::new().spawn(work).map_err(|_| no_thread())?;
        loop {
            match answer.recv_timeout(POLL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => return Err(no_thread()),
                Err(_) if cancel.is_cancelled() => return Err(Failure::Cancelled),
                Err(_) if start.elapsed() > self.settings.timeout => return Err(Failure::TimedOut),
                Err(_) => {}
            }
        }
    }

    fn rest(&self, direction: Direction, failure: &Failure) {
        self.report(&failure.to_string());
        let mut trouble = self.trouble();
        match direction {
            Direction::LookUp => trouble.failed_look_up = Some(Instant::now()),
            Direction::Upload => trouble.failed_upload = Some(Instant::now()),
        }
    }

    /// A server may answer each request just in time, so its delays are added up.
    fn count_delay(&self, overdue: Duration) {
        let (overdue, timeout) = (milliseconds(overdue), self.settings.timeout);
        let add = |record: &mut Record, now| record.add_delay(overdue, now);
        if overdue > 0 && self.health.update(add) > milliseconds(timeout) {
            self.pause(&format!("is so slow that its delays add up to over {timeout:?}"));
        }
    }

    fn pause(&self, problem: &str) {
        self.report(&format!("{problem}, and is left alone for a while"));
        self.health.update(Record::pause);
    }
}

impl RemoteStore for RemoteCache {
    fn get(
        &self,
        key: Digest,
        limit: usize,
        cancel: &Cancel,
    ) -> Result<Option<Vec<u8>>, Unavailable> {
        let direction = Direction::LookUp;
        self.read_entry(key, limit, |name| {
            self.patiently(direction, cancel, |_| self.read_file(direction, name, cancel))
        })
    }

    fn has(&self, key: Digest, bytes: &[u8], cancel: &Cancel) -> bool {
        let has_file = |File { name, .. }| {
            self.patiently(Direction::Upload, cancel, |_| {
                let name = name.clone();
                let head = move |server: &dyn Server| server.request(Operation::Head, &name);
                self.request(Direction::Upload, cancel, head, |_| 0)
            })
        };
        pieces::pack(key, bytes).is_some_and(|files| {
            files.into_iter().all(|file| matches!(has_file(file), Ok(Some(_))))
        })
    }

    fn put(&self, key: Digest, bytes: &[u8], cancel: &Cancel) -> Result<(), Unavailable> {
        self.files_of(key, bytes).map_err(|_| Unavailable)?.iter().try_for_each(|file| {
            self.patiently(Direction::Upload, cancel, |is_retry| {
                // The server may have been busy with the same file from another writer.
                let is_there = is_retry
                    && (self.read_file(Direction::Upload, &file.name, cancel)?)
                        .is_some_and(|found| found.starts_with(&file.bytes));
                if is_there { Ok(()) } else { self.write_file(file, cancel) }
            })
        })
    }

    /// A retry starts with the read, since another writer may be the reason for it.
    fn update(
        &self,
        key: Digest,
        limit: usize,
        change: &mut dyn FnMut(&[u8]) -> Option<Vec<u8>>,
        cancel: &Cancel,
    ) -> Result<bool, Unavailable> {
        self.patiently(Direction::Upload, cancel, |_| {
            let old = self
                .read_entry(key, limit, |name| self.read_file(Direction::Upload, name, cancel))?;
            let Some(new) = change(&old.unwrap_or_default()) else { return Ok(false) };
            self.files_of(key, &new)?.iter().try_for_each(|file| self.write_file(file, cancel))?;
            Ok(true)
        })
    }

    fn upload_wait(&self) -> Option<Duration> {
        self.writes().then(|| self.settings.timeout * TIMEOUTS_FOR_MANY)
    }

    fn count_hit(&self) {
        self.health.update(|record, _| record.forgive(milliseconds(self.settings.timeout / 10)));
    }

    fn report(&self, problem: &str) {
        self.trouble().first_problem.get_or_insert_with(|| problem.to_owned());
    }

    fn report_dropped_uploads(&self, count: usize) {
        self.trouble().dropped_uploads += count;
    }

    /// The next build of this process starts afresh, and so has its own warning.
    fn take_warning(&self, repetition: Repetition) -> Option<String> {
        let Trouble { first_problem, dropped_uploads, .. } = std::mem::take(&mut *self.trouble());
        let dropped = match dropped_uploads {
            0 => String::new(),
            1 => "; 1 result was not uploaded".to_owned(),
            count => format!("; {count} results were not uploaded"),
        };
        let problem = first_problem.or((dropped_uploads > 0).then(|| "has failed".to_owned()))?;
        let is_news = |record: &mut Record, now| {
            let begins_dropping = dropped_uploads > 0 && record.begins_dropping(now);
            record.begins_outage(now) || begins_dropping
        };
        let is_wanted = repetition == Repetition::EveryTime || self.health.update(is_news);
        is_wanted.then(|| format!("the remote cache {} {problem}{dropped}", self.address()))
    }
}

impl fmt::Debug for RemoteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteCache").field("address", &self.address()).finish_non_exhaustive()
    }
}

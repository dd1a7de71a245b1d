//! A server's files as the engine's store: every wait is bounded, and all trouble is one warning.
//!
//! A server that fails quickly costs nothing, so only this process leaves it alone for a while. One
//! that is slow is paused for all processes of the user.

use std::fmt;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use backend_direct::{RemoteStore, Repetition, Unavailable};
use cubuild_os::Digest;
use cuda_model::{Cancel, Environment};

use crate::health::{Health, Record, milliseconds};
use crate::pieces::{self, File, LARGEST_FILE, NoEntry, PIECE};
use crate::server::{Failure, Server};
use crate::settings::{Settings, WrongVariable};

/// The folder of the local cache that holds a record of each remote cache's health.
const RECORDS: &str = "remote-1";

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
            let health = Health::new(cache_dir.join(RECORDS).join(name));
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
    ) -> Result<T, Unavailable> {
        self.may_ask(direction)?;
        let start = Instant::now();
        let result = self.in_time(call, cancel);
        match &result {
            Ok(_) => {}
            Err(Failure::Cancelled) => return Err(Unavailable),
            Err(Failure::TimedOut) => {
                self.pause(&format!("did not answer within {:?}", self.settings.timeout));
            }
            Err(failure @ Failure::TooLarge) => self.report(&failure.to_string()),
            Err(failure) => self.rest(direction, failure),
        }
        // With the usual timeout, a request is due after half a second and five more for a full piece.
        let share = 0.05 + 0.5 * result.as_ref().map_or(0, moved) as f64 / PIECE as f64;
        self.count_delay(start.elapsed().saturating_sub(self.settings.timeout.mul_f64(share)));
        result.map_err(|_| Unavailable)
    }

    fn may_ask(&self, direction: Direction) -> Result<(), Unavailable> {
        if let Some(left) = self.health.update(|record, now| record.pause_left(now)) {
            self.report(&format!(
                "was too slow, and is left alone for {}s more or until `cubuild doctor` has run",
                left.div_ceil(1000)
            ));
            return Err(Unavailable);
        }
        let trouble = self.trouble();
        let upload = trouble.failed_upload.filter(|_| direction == Direction::Upload);
        match trouble.failed_look_up.max(upload) {
            Some(failed) if failed.elapsed() < REST => Err(Unavailable),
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
        let (start, longest) = (Instant::now(), self.settings.timeout * TIMEOUTS_FOR_MANY);
        let read = |name: String| {
            if start.elapsed() > longest {
                self.pause(&format!("took over {longest:?} to send one entry"));
            }
            let get = move |server: &dyn Server| server.get(&name, LARGEST_FILE);
            self.request(Direction::LookUp, cancel, get, |file| file.as_ref().map_or(0, Vec::len))
        };
        match pieces::unpack(key, limit, read) {
            Ok(entry) => Ok(Some(entry)),
            Err(NoEntry::Missing) => Ok(None),
            Err(NoEntry::Unread(unavailable)) => Err(unavailable),
            // Other entries may be sound, and a writer mends this one. Only the time is lost.
            Err(NoEntry::Damaged) => {
                self.report(DAMAGED);
                self.count_delay(start.elapsed());
                Ok(None)
            }
        }
    }

    fn has(&self, key: Digest, bytes: &[u8], cancel: &Cancel) -> bool {
        let has_file = |File { name, .. }| {
            self.request(Direction::Upload, cancel, move |server| server.has(&name), |_| 0)
        };
        pieces::pack(key, bytes)
            .is_some_and(|files| files.into_iter().all(|file| has_file(file) == Ok(true)))
    }

    fn put(&self, key: Digest, bytes: &[u8], cancel: &Cancel) -> Result<(), Unavailable> {
        self.may_ask(Direction::Upload)?;
        let files = pieces::pack(key, bytes).filter(|_| self.writes()).ok_or(Unavailable)?;
        files.into_iter().try_for_each(|File { name, bytes }| {
            let size = bytes.len();
            self.request(
                Direction::Upload,
                cancel,
                move |server| server.put(&name, &bytes),
                |()| size,
            )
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

    /// The next build of this process starts afresh, and so has its own warning.
    fn take_warning(&self, repetition: Repetition) -> Option<String> {
        let problem = std::mem::take(&mut *self.trouble()).first_problem?;
        let is_wanted =
            repetition == Repetition::EveryTime || self.health.update(Record::begins_outage);
        is_wanted.then(|| format!("the remote cache {} {problem}", self.address()))
    }
}

impl fmt::Debug for RemoteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteCache").field("address", &self.address()).finish_non_exhaustive()
    }
}

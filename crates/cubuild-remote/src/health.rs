//! How long a remote cache has kept this machine waiting, and whether the user has been told.
//!
//! A build through `cubuild launch` is hundreds of processes. They share this record through a file
//! in the local cache, so that a dead server costs all of them together one wait and one warning.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A time since 1970, or a span of time.
pub(crate) type Milliseconds = u64;

const MINUTE: Milliseconds = 60_000;

/// A pause starts at the first length, and doubles up to the second while the server stays slow.
const SHORTEST_PAUSE: Milliseconds = MINUTE;
const LONGEST_PAUSE: Milliseconds = 16 * MINUTE;

/// Trouble after this long without any is a new outage, and gets a new warning.
const QUIET_TIME: Milliseconds = 10 * MINUTE;

/// Delay is forgiven at one part in so many of the time that passes.
const FORGIVEN_SHARE: u64 = 10;

/// How long a process waits for the lock on the file.
const PATIENCE: Duration = Duration::from_secs(1);

/// The record, in a file that all processes share.
pub(crate) struct Health {
    file: PathBuf,
    /// This process's copy, which is all there is where the local cache cannot be written.
    copy: Mutex<Record>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Record {
    /// For how long some request has been overdue, less what has been forgiven.
    delay: Milliseconds,
    /// Up to when `delay` is counted. Requests that are overdue side by side count once.
    counted_until: Milliseconds,
    pause_start: Milliseconds,
    pause_length: Milliseconds,
    last_trouble: Milliseconds,
    /// Until when no upload is sent, since the server has been too busy for them.
    upload_pause_end: Milliseconds,
    last_dropped_upload: Milliseconds,
}

cubuild_os::stored!(Record {
    delay,
    counted_until,
    pause_start,
    pause_length,
    last_trouble,
    upload_pause_end,
    last_dropped_upload
});

impl Health {
    pub(crate) fn new(file: PathBuf) -> Self {
        Self { file, copy: Mutex::default() }
    }

    /// Lets `change` see and alter the record. It is given the present time too.
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut Record, Milliseconds) -> T) -> T {
        let mut record = self.copy.lock().unwrap_or_else(PoisonError::into_inner);
        let file = self.open().ok();
        if let Some(Ok(stored)) = file.as_ref().map(read) {
            *record = stored;
        }
        let before = *record;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, milliseconds);
        let result = change(&mut record, now);
        if let Some(file) = file {
            if *record != before {
                drop(write(&file, &record));
            }
            // A process that another thread has just forked would keep the lock of a closed file.
            drop(file.unlock());
        }
        result
    }

    fn open(&self) -> io::Result<File> {
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = cubuild_os::open_lock(&self.file)?;
        // The lock's holder may have been stopped. Without the lock, the worst is a second warning.
        cubuild_os::lock_waits(|| file.try_lock()).find(|waited| *waited > PATIENCE);
        Ok(file)
    }
}

fn read(mut file: &File) -> io::Result<Record> {
    let mut bytes = [0; size_of::<Record>()];
    file.read_exact(&mut bytes)?;
    borsh::from_slice(&bytes)
}

fn write(mut file: &File, record: &Record) -> io::Result<()> {
    file.rewind()?;
    file.write_all(&borsh::to_vec(record)?)
}

pub(crate) fn milliseconds(duration: Duration) -> Milliseconds {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Record {
    /// How long the present pause still lasts. One that starts in the future is from another clock.
    pub(crate) fn pause_left(&self, now: Milliseconds) -> Option<Milliseconds> {
        let passed = now.checked_sub(self.pause_start)?;
        self.pause_length.min(LONGEST_PAUSE).checked_sub(passed).filter(|left| *left > 0)
    }

    /// Begins a pause, unless there is one.
    pub(crate) fn pause(&mut self, now: Milliseconds) {
        if self.pause_left(now).is_none() {
            let doubled = self.pause_length.saturating_mul(2);
            let is_relapse = now.saturating_sub(self.pause_start) < doubled;
            let length = if is_relapse { doubled } else { SHORTEST_PAUSE };
            (self.pause_start, self.pause_length) = (now, length.min(LONGEST_PAUSE));
        }
        self.delay = 0;
    }

    /// Begins a pause that lasts as long as the server has asked, within the usual bounds.
    pub(crate) fn pause_for(&mut self, asked: Milliseconds, now: Milliseconds) {
        self.pause(now);
        self.pause_length = self.pause_length.max(asked).min(LONGEST_PAUSE);
    }

    /// The same for uploads alone.
    pub(crate) fn pause_uploads_for(&mut self, asked: Milliseconds, now: Milliseconds) {
        self.upload_pause_end = now + asked.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }

    pub(crate) fn upload_pause_left(&self, now: Milliseconds) -> Option<Milliseconds> {
        self.upload_pause_end.checked_sub(now).filter(|left| (1..=LONGEST_PAUSE).contains(left))
    }

    /// Counts a request that has just ended, `overdue` later than it should. Returns the whole delay.
    pub(crate) fn add_delay(&mut self, overdue: Milliseconds, now: Milliseconds) -> Milliseconds {
        let uncounted = now.abs_diff(self.counted_until);
        self.forgive(uncounted / FORGIVEN_SHARE);
        self.delay = self.delay.saturating_add(overdue.min(uncounted));
        self.counted_until = now;
        self.delay
    }

    pub(crate) fn forgive(&mut self, delay: Milliseconds) {
        self.delay = self.delay.saturating_sub(delay);
    }

    /// Notes that a process has had trouble, and tells whether it is the first in a while.
    pub(crate) fn begins_outage(&mut self, now: Milliseconds) -> bool {
        now.abs_diff(std::mem::replace(&mut self.last_trouble, now)) > QUIET_TIME
    }

    /// The same for a process that has dropped uploads.
    pub(crate) fn begins_dropping(&mut self, now: Milliseconds) -> bool {
        now.abs_diff(std::mem::replace(&mut self.last_dropped_upload, now)) > QUIET_TIME
    }

    /// Makes the next trouble the first in a while.
    pub(crate) fn forget_warnings(&mut self) {
        (self.last_trouble, self.last_dropped_upload) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::{Health, LONGEST_PAUSE, MINUTE, Record};

    const START: u64 = 1_000_000 * MINUTE;

    #[test]
    fn requests_that_are_late_together_count_once_and_time_forgives() {
        let mut record = Record::default();
        assert_eq!([(); 3].map(|()| record.add_delay(2000, START)), [2000; 3]);
        assert_eq!(record.add_delay(2000, START + 2000), 3800);
        assert_eq!(record.add_delay(100, START + MINUTE), 100);
    }

    #[test]
    fn pauses_grow_while_the_server_stays_slow() {
        let (mut record, mut now, mut minutes) = (Record::default(), START, Vec::new());
        for _ in 0..6 {
            record.pause(now);
            record.pause(now + 1);
            let left = record.pause_left(now).unwrap();
            minutes.push(left / MINUTE);
            now += left;
            assert_eq!(record.pause_left(now), None);
        }
        assert_eq!(minutes, [1, 2, 4, 8, 16, 16]);
        record.pause(now + LONGEST_PAUSE);
        assert_eq!(record.pause_left(now + LONGEST_PAUSE), Some(MINUTE));
        assert_eq!(record.pause_left(START), None);
    }

    #[test]
    fn an_outage_lasts_while_trouble_recurs() {
        let mut record = Record::default();
        let begins = [0, 9, 18, 29].map(|minutes| record.begins_outage(START + minutes * MINUTE));
        assert_eq!(begins, [true, false, false, true]);
    }

    #[test]
    fn the_record_is_shared_by_its_file_and_works_without_one() {
        let dir = tempfile::tempdir().unwrap();
        let begins = |health: &Health| health.update(Record::begins_outage);
        let shared = [(); 2].map(|()| Health::new(dir.path().join("new/record")));
        assert_eq!(shared.each_ref().map(begins), [true, false]);
        let alone = Health::new(dir.path().join("new/record/below a file"));
        assert_eq!([begins(&alone), begins(&alone)], [true, false]);
    }
}

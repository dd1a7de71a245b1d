//! A value that several processes read and change in turn, any of which may be killed or stopped.
//!
//! One file holds the number of the latest version, and is the lock. The versions go into two other
//! files by turns, so that the latest is whole whenever its writer dies.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::locks::{lock_patiently, open_lock};

/// One process's access to such a value.
#[derive(Debug)]
pub struct Ledger {
    path: PathBuf,
    lock: File,
    /// The version that this process has last read or written, and its bytes.
    version: u64,
    bytes: Vec<u8>,
}

/// A running process, told apart from a later one with the same number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Participant {
    number: u32,
    start: u64,
}

crate::stored!(Participant { number, start });

impl Ledger {
    /// The ledger at `path`. A new one has no value until one is saved.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), lock: open_lock(path)?, version: 0, bytes: Vec::new() })
    }

    /// Whether another process has saved a value since this one last looked.
    pub fn has_news(&self) -> bool {
        self.latest_version().is_ok_and(|latest| latest != self.version)
    }

    /// Takes the lock, and returns the value if another process has changed it.
    pub fn begin<T: BorshDeserialize>(&mut self) -> io::Result<Option<T>> {
        lock_patiently(|| self.lock.try_lock())?;
        let latest = self.latest_version()?;
        if latest == self.version {
            return Ok(None);
        }
        (self.version, self.bytes) = (latest, fs::read(self.file_of(latest))?);
        T::deserialize(&mut &self.bytes[..]).map(Some)
    }

    /// Saves the value if it has changed, and gives the lock back.
    pub fn commit(&mut self, value: &impl BorshSerialize) -> io::Result<()> {
        let bytes = borsh::to_vec(value)?;
        if !self.bytes.starts_with(&bytes) {
            let version = self.version + 1;
            // Some file systems flush a file that is cut short, so an older version's tail stays.
            open_lock(&self.file_of(version))?.write_all(&bytes)?;
            (&self.lock).rewind()?;
            (&self.lock).write_all(&version.to_le_bytes())?;
            (self.version, self.bytes) = (version, bytes);
        }
        self.lock.unlock()
    }

    fn latest_version(&self) -> io::Result<u64> {
        let mut bytes = [0; 8];
        (&self.lock).rewind()?;
        match (&self.lock).read_exact(&mut bytes) {
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error),
            _ => Ok(u64::from_le_bytes(bytes)),
        }
    }

    fn file_of(&self, version: u64) -> PathBuf {
        self.path.with_extension((version % 2).to_string())
    }
}

impl Participant {
    /// This process, unless the system does not tell of its processes.
    pub fn this() -> Option<Self> {
        Self::running(std::process::id())
    }

    /// Whether it is still there, and has not been stopped as by Ctrl-Z.
    pub fn is_active(self) -> bool {
        Self::running(self.number) == Some(self)
    }

    fn running(number: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{number}/stat")).ok()?;
        let mut fields = status.rsplit_once(')')?.1.split_whitespace();
        fields.next().filter(|state| !["T", "Z", "X"].contains(state))?;
        Some(Self { number, start: fields.nth(18)?.parse().ok()? })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::{Ledger, Participant};

    #[test]
    fn no_change_is_lost_among_several_writers() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("list");
        let add = |count: u8| {
            let (mut ledger, mut list) = (Ledger::open(&path).unwrap(), Vec::<u8>::new());
            for _ in 0..count {
                list = ledger.begin().unwrap().unwrap_or(list);
                list.push(count);
                ledger.commit(&list).unwrap();
            }
        };
        std::thread::scope(|scope| {
            (50..54).for_each(|count| drop(scope.spawn(move || add(count))))
        });
        let mut reader = Ledger::open(&path).unwrap();
        assert!(reader.has_news());
        assert_eq!(reader.begin::<Vec<u8>>().unwrap().unwrap().len(), 50 + 51 + 52 + 53);
        assert!(!reader.has_news());
    }

    #[test]
    fn a_process_that_is_stopped_or_gone_is_not_active() {
        let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let participant = Participant::running(child.id()).unwrap();
        assert!(participant.is_active() && Participant::this().unwrap().is_active());
        let stop = format!("kill -STOP {}", child.id());
        std::process::Command::new("sh").args(["-c", &stop]).status().unwrap();
        while participant.is_active() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(!participant.is_active());
    }
}

//! `cubuild.lock`: reading it, and changing it without losing what another build has written.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};
use toml_writer::{ToTomlKey, ToTomlValue};

use crate::error::Error;
use crate::pin::{Commit, Pin, Sha256};

const VERSION: u64 = 1;
const HEADING: &str =
    "# cubuild writes this file. Commit it, and change it with `cubuild fetch --update`.";

/// The entries of a lock file, by the names of their dependencies.
pub(crate) type Pins = BTreeMap<String, Pin>;

/// A project's lock file, which need not exist.
#[derive(Debug)]
pub(crate) struct LockFile {
    pub(crate) path: PathBuf,
}

/// Why a text is no lock file that this version can use.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    Later(u64),
    Conflict,
    Damaged(String),
}

impl LockFile {
    pub(crate) fn dir(&self) -> &Path {
        self.path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    pub(crate) fn read(&self) -> Result<Pins, Error> {
        let bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Pins::new()),
            read => read.map_err(Error::io("read", &self.path))?,
        };
        let path = self.path.display();
        let start_again = "or delete the file to pin every dependency anew";
        parse(&bytes).map_err(|why| {
            Error::new(match why {
                Unreadable::Later(version) => format!(
                    "`{path}` has version {version}, and this cubuild reads only version {VERSION}; upgrade cubuild"
                ),
                Unreadable::Conflict => {
                    format!("`{path}` has a merge conflict; resolve it, {start_again}")
                }
                Unreadable::Damaged(how) => {
                    format!("`{path}` is damaged: {how}; restore it, {start_again}")
                }
            })
        })
    }

    /// Applies `change` to what the file holds now, and returns the new entries.
    ///
    /// Equal entries leave the file alone, and no entries remove it.
    pub(crate) fn change(&self, change: impl FnOnce(&mut Pins)) -> Result<Pins, Error> {
        let guard = self.open_guard().map_err(Error::io("open", self.dir()))?;
        match cubuild_os::lock_patiently(|| guard.try_lock()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                let path = self.path.display();
                return Err(Error::new(format!("another program holds `{path}`; let it end")));
            }
            // A file system that has no locks is no reason not to build.
            Ok(()) | Err(_) => {}
        }
        let changed = self.change_alone(change);
        // Closing is not enough while a child of another thread is between fork and exec.
        drop(guard.unlock());
        changed
    }

    fn change_alone(&self, change: impl FnOnce(&mut Pins)) -> Result<Pins, Error> {
        let old = self.read()?;
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            let written = match new.is_empty() {
                true => cubuild_os::remove_file(&self.path),
                false => cubuild_os::write_atomically(&self.path, render(&new).as_bytes()),
            };
            written.map_err(Error::io("write", &self.path))?;
        }
        Ok(new)
    }

    /// The file is replaced when it changes, so writers lock its directory instead.
    #[cfg(unix)]
    fn open_guard(&self) -> io::Result<File> {
        File::open(self.dir())
    }

    /// Windows cannot lock a directory. This file goes away with the last writer that has it open.
    #[cfg(windows)]
    fn open_guard(&self) -> io::Result<File> {
        use std::os::windows::fs::OpenOptionsExt;
        const DELETE_ON_CLOSE: u32 = 0x0400_0000;
        let mut options = File::options();
        options.write(true).create(true).truncate(false).custom_flags(DELETE_ON_CLOSE);
        options.open(self.path.with_extension("lock-guard"))
    }
}

pub(crate) fn render(pins: &Pins) -> String {
    let mut text = format!("{HEADING}\nversion = {VERSION}\n");
    for (name, pin) in pins {
        let fields: &[(&str, &str)] = match pin {
            Pin::Git { url, rev, commit } => {
                &[("git", url), ("rev", rev), ("commit", commit.as_str())]
            }
            Pin::Archive { url, sha256 } => &[("url", url), ("sha256", sha256.as_str())],
        };
        text += &format!("\n[dependency.{}]\n", name.to_toml_key());
        for (key, value) in fields {
            text += &format!("{key} = {}\n", value.to_toml_value());
        }
    }
    text
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Pins, Unreadable> {
    let damaged = |how: &str| Unreadable::Damaged(how.to_owned());
    let text = str::from_utf8(bytes).map_err(|_| damaged("it is not UTF-8"))?;
    let text = text.trim_start_matches('\u{feff}');
    let top = DeTable::parse(text).map_err(|error| {
        if text.lines().any(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>")) {
            return Unreadable::Conflict;
        }
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        damaged(&format!("{} in line {line}", error.message()))
    })?;
    let top = top.get_ref();
    let version = top.get("version").and_then(|value| value.get_ref().as_integer());
    match version.and_then(|number| u64::from_str_radix(number.as_str(), number.radix()).ok()) {
        Some(VERSION) => {}
        Some(later) if later > VERSION => return Err(Unreadable::Later(later)),
        _ => return Err(damaged(&format!("it lacks `version = {VERSION}`"))),
    }
    let mut pins = Pins::new();
    for (key, value) in top {
        match (key.get_ref().as_ref(), value.get_ref()) {
            ("version", _) => {}
            ("dependency", DeValue::Table(entries)) => {
                for (name, entry) in entries {
                    let name = name.get_ref();
                    let pin = entry.get_ref().as_table().and_then(parse_pin);
                    let wrong = || damaged(&format!("the entry `{name}` is not valid"));
                    pins.insert(name.to_string(), pin.ok_or_else(wrong)?);
                }
            }
            (key, _) => return Err(damaged(&format!("`{key}` does not belong in it"))),
        }
    }
    Ok(pins)
}

fn parse_pin(entry: &DeTable<'_>) -> Option<Pin> {
    let text = |key: &str| entry.get(key)?.get_ref().as_str();
    match entry.len() {
        3 => Some(Pin::Git {
            url: text("git")?.to_owned(),
            rev: text("rev")?.to_owned(),
            commit: Commit::parse(text("commit")?)?,
        }),
        2 => Some(Pin::Archive {
            url: text("url")?.to_owned(),
            sha256: Sha256::parse(text("sha256")?)?,
        }),
        _ => None,
    }
}

//! The bytes of a step's log, as `library/observer.h` and `library/log.c` lay them out.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use cubuild_os::{FileKind, Stamp};

use crate::report::{Access, Daemons, Program, Report};

const MAGIC: u64 = 0x3130_676f_6c75_6300;
const PATH_SIZE: usize = 64;
pub(crate) const HEADER_SIZE: usize = 40 + 2 * PATH_SIZE;
const RECORD_SIZE: usize = 48;

/// Stands for the process where the one that will run a program is not known.
const ANY_PROCESS: u32 = 0;

/// The sockets of the services that only tell the names of users and hosts.
const NAME_SERVICES: [&str; 5] =
    ["/nscd/", "/nslcd/", "/systemd/userdb/", "/sss/pipes/", "/winbindd/"];

/// An access that the library has not seen, with the length that the records had at that moment.
pub(crate) type Interjection = (usize, String, Access);

/// What the library needs to know of a step.
pub(crate) struct Header<'a> {
    pub(crate) size: u64,
    pub(crate) group: i32,
    pub(crate) session: i32,
    pub(crate) daemons: Daemons,
    pub(crate) library: &'a str,
    pub(crate) lifeline: &'a str,
}

struct Record<'a> {
    kind: u8,
    process: u32,
    stamp: Stamp,
    path: &'a [u8],
    text: &'a [u8],
}

impl Header<'_> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, self.size, HEADER_SIZE as u64].map(u64::to_ne_bytes).concat();
        let (allows_daemons, has_links) = (i32::from(self.daemons == Daemons::Allowed), 0);
        let numbers = [self.group, self.session, allows_daemons, has_links];
        bytes.extend(numbers.map(i32::to_ne_bytes).concat());
        for path in [self.library, self.lifeline] {
            bytes.extend(path.bytes().chain(std::iter::repeat(0)).take(PATH_SIZE));
        }
        bytes
    }
}

/// How many bytes of records follow this header. There is no answer if some did not fit.
fn length_of_records(header: &[u8; HEADER_SIZE]) -> Option<usize> {
    let [size, end] = [8, 16].map(|at| field(header, at).map(u64::from_ne_bytes));
    usize::try_from(end.filter(|_| end <= size)?).ok()?.checked_sub(HEADER_SIZE)
}

/// How many bytes of records this log has by now.
pub(crate) fn length_so_far(log: &File) -> Option<usize> {
    let mut header = [0; HEADER_SIZE];
    log.read_exact_at(&mut header, 0).ok()?;
    length_of_records(&header)
}

/// The report of a step that was started as `program`, with the `others` of its accesses in their places.
pub(crate) fn decode(mut bytes: &[u8], program: &str, others: Vec<Interjection>) -> Report {
    let mut report = Report::default();
    let (length, mut others) = (bytes.len(), others.into_iter().peekable());
    // For each process and program, how often it was announced less how often it has started.
    let mut awaited: BTreeMap<(u32, &[u8]), i64> = BTreeMap::new();
    let name = program.rsplit('/').next().unwrap_or(program);
    awaited.insert((ANY_PROCESS, name.as_bytes()), 1);
    while !bytes.is_empty() {
        while let Some((_, path, access)) = others.next_if(|(at, ..)| *at <= length - bytes.len()) {
            report.accesses.push((path, access));
        }
        let Some(Record { kind, process, stamp, path, text }) = next_record(&mut bytes) else {
            report.gap = Some("a process ended or went on in the middle of a report".to_owned());
            break;
        };
        let (Ok(path), Ok(words)) = (str::from_utf8(path), str::from_utf8(text)) else {
            let path = String::from_utf8_lossy(path);
            report.gap = Some(format!("it uses the path `{path}`, which is not UTF-8"));
            continue;
        };
        let access = match kind {
            b'R' => Access::Read(stamp),
            b'S' => Access::Inspected(stamp),
            b'X' => Access::Loaded(stamp),
            b'L' => Access::Listed(stamp),
            b'P' => Access::Present(stamp),
            b'A' => Access::Absent,
            b'K' => Access::Link((!words.is_empty()).then(|| words.to_owned())),
            b'C' => Access::Resolved(words.to_owned()),
            b'W' => Access::Created,
            b'M' => Access::Modified,
            b'N' => Access::Appended,
            b'F' => Access::WriteFailed,
            _ => {
                match kind {
                    b'T' => report.read_clock = true,
                    b'G' => report.left_group = true,
                    b'O' => {
                        let (path, runs_script) = (path.to_owned(), !words.is_empty());
                        report.programs.push(Program { path, runs_script, region: process });
                    }
                    b'D' => report.wanted_libraries.push(words.to_owned()),
                    b'Y' if NAME_SERVICES.iter().any(|dir| words.contains(dir)) => {}
                    b'Y' => report.gap = Some(format!("`{path}` talks to a server")),
                    b'E' => *awaited.entry((process, text)).or_default() += 1,
                    b'e' | b'H' => *awaited.entry((process, text)).or_default() -= 1,
                    _ => report.gap = Some(format!("`{path}` {words}")),
                }
                continue;
            }
        };
        report.accesses.push((path.to_owned(), access));
    }
    report.accesses.extend(others.map(|(_, path, access)| (path, access)));
    if let Some(name) = unwatched(&awaited) {
        let name = String::from_utf8_lossy(name);
        report.gap = Some(format!("`{name}` could not be watched, perhaps because it is static"));
    }
    report
}

/// A program that was announced and never reported its start.
fn unwatched<'a>(awaited: &BTreeMap<(u32, &'a [u8]), i64>) -> Option<&'a [u8]> {
    let unannounced_starts = |name: &[u8]| -> i64 {
        let same = awaited.iter().filter(|((_, other), count)| *other == name && **count < 0);
        -same.map(|(_, count)| count).sum::<i64>()
    };
    let mut missing = awaited.iter().filter(|((process, name), count)| {
        **count > 0 && (*process != ANY_PROCESS || **count > unannounced_starts(name))
    });
    missing.next().map(|((_, name), _)| *name)
}

fn next_record<'a>(bytes: &mut &'a [u8]) -> Option<Record<'a>> {
    let size = u32::from_ne_bytes(field(bytes, 0)?);
    let (record, rest) = bytes.split_at_checked(size as usize)?;
    let [kind, process, mode] = [4, 8, 12].map(|at| field(record, at).map(u32::from_ne_bytes));
    let mode = mode?;
    let stamp = Stamp {
        inode: u64::from_ne_bytes(field(record, 16)?),
        size: u64::from_ne_bytes(field(record, 24)?),
        modified: i64::from_ne_bytes(field(record, 32)?),
        changed: i64::from_ne_bytes(field(record, 40)?),
        kind: match mode & libc::S_IFMT {
            libc::S_IFREG => FileKind::File,
            libc::S_IFDIR => FileKind::Directory,
            _ => FileKind::Special,
        },
        executable: mode & 0o111 != 0,
    };
    let mut texts = record[RECORD_SIZE..].split(|byte| *byte == 0);
    let kind = u8::try_from(kind?).ok().filter(|kind| *kind != 0)?;
    *bytes = rest;
    Some(Record { kind, process: process?, stamp, path: texts.next()?, text: texts.next()? })
}

fn field<const SIZE: usize>(bytes: &[u8], at: usize) -> Option<[u8; SIZE]> {
    bytes.get(at..)?.first_chunk().copied()
}

//! The client's side of a fork server, as `library/server.c` expects it.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use cubuild_os::{Exit, user};
use cuda_model::Cancel;

use crate::observer::Watch;
use crate::pause::socket_name;

/// The descriptor under which a server holds its label.
const LABEL_DESCRIPTOR: u32 = 198;

/// The sizes of a request's fields: two paths, and the path of a log.
const FIELD_SIZES: [usize; 3] = [4096, 4096, 64];

/// How often a cancellation is looked for.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// A fork server of this user. It may end at any time.
#[derive(Debug)]
pub struct Server {
    name: String,
    process: libc::pid_t,
}

impl Server {
    /// The name under which a fork's start is reported, in place of a program's.
    pub const FORK: &str = "fork";

    /// The server with this name.
    pub fn find(name: &str) -> io::Result<Self> {
        Ok(Self { name: name.to_owned(), process: connect(name)?.1 })
    }

    /// All servers of this user whose names start with `prefix`.
    pub fn all(prefix: &str) -> Vec<Self> {
        let table = std::fs::read("/proc/net/unix").unwrap_or_default();
        let (table, start) = (String::from_utf8_lossy(&table), format!(" @{}", socket_name("")));
        let names = table.lines().filter_map(|line| Some(line.split_once(&start)?.1));
        let mut names: Vec<&str> = names.filter(|name| name.starts_with(prefix)).collect();
        names.sort_unstable();
        names.dedup();
        names.into_iter().filter_map(|name| Self::find(name).ok()).collect()
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bytes that the server holds for its clients. They are empty at first.
    pub fn label(&self) -> io::Result<Vec<u8>> {
        std::fs::read(self.label_path())
    }

    /// Replaces those bytes.
    pub fn set_label(&self, label: &[u8]) -> io::Result<()> {
        std::fs::write(self.label_path(), label)
    }

    /// Lets a fork go on to its end, with its files in `dir`. What it printed is in a file there.
    pub fn fork(&self, dir: &str, cwd: &str, watch: &Watch, cancel: &Cancel) -> io::Result<Exit> {
        let (mut connection, process) = connect(&self.name)?;
        if process != self.process {
            return Err(io::Error::other("another server has taken its name"));
        }
        let mut request = Vec::new();
        for (field, size) in [dir, cwd, watch.log_path()].into_iter().zip(FIELD_SIZES) {
            let padding = size.checked_sub(field.len()).filter(|padding| *padding > 0);
            let padding = padding.ok_or(ErrorKind::InvalidFilename)?;
            request.extend(field.bytes().chain(std::iter::repeat_n(0, padding)));
        }
        connection.write_all(&request)?;
        connection.set_read_timeout(Some(LOOK_EVERY))?;
        let mut answer = Vec::new();
        while let Err(error) = connection.read_to_end(&mut answer) {
            if error.kind() != ErrorKind::WouldBlock || cancel.is_cancelled() {
                return Err(error);
            }
        }
        let ([status, kibibytes], []) = answer.as_chunks() else {
            return Err(io::Error::other("it has ended"));
        };
        let code = Exit::code_of(ExitStatus::from_raw(i64::from_ne_bytes(*status) as i32));
        Ok(Exit { code, peak_memory: u64::from_ne_bytes(*kibibytes) << 10, ..Exit::default() })
    }

    /// Ends the server, and waits until its name is free. Forks that are running go on.
    #[allow(unsafe_code)]
    pub fn stop(self) {
        let is_there = || connect(&self.name).is_ok_and(|(_, process)| process == self.process);
        if is_there() {
            // SAFETY: kill takes no pointer.
            unsafe { libc::kill(self.process, libc::SIGKILL) };
        }
        for _ in (0..2000).take_while(|_| is_there()) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn label_path(&self) -> String {
        format!("/proc/{}/fd/{LABEL_DESCRIPTOR}", self.process)
    }
}

/// A connection and the server's process. Anyone can take a name, so the kernel is asked who has.
#[allow(unsafe_code)]
fn connect(name: &str) -> io::Result<(UnixStream, libc::pid_t)> {
    let stream = UnixStream::connect_addr(&SocketAddr::from_abstract_name(socket_name(name))?)?;
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (mut size, into) = (size_of_val(&peer) as libc::socklen_t, (&raw mut peer).cast());
    // SAFETY: `into` points to `size` bytes of a live local.
    unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, into, &mut size)
    };
    match peer.pid > 0 && peer.uid == user() {
        true => Ok((stream, peer.pid)),
        false => Err(io::Error::other("it belongs to another user or container")),
    }
}

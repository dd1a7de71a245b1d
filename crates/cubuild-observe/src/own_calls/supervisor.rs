//! A thread that notes each call which the filter reports, and then lets the call go on.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use cubuild_os::Stamp;

use super::calls::{Call, Effect, call_numbered};
use super::filter::Filter;
use crate::log::{self, Interjection};
use crate::report::Access;

/// What the supervisor has seen so far.
#[derive(Debug, Clone, Default)]
pub(crate) struct Seen {
    pub(crate) accesses: Vec<Interjection>,
    /// A program that has made a call whose meaning is not known.
    pub(crate) unknown: Option<String>,
}

/// Watches the children of the thread that has started it, until it is dropped.
#[derive(Debug)]
pub(crate) struct Supervisor {
    seen: Arc<Mutex<Seen>>,
    pub(crate) bars_privileges: bool,
    _alive: PipeWriter,
}

impl Supervisor {
    /// Puts the calling thread under the filter for good. `log` tells the order of the calls.
    pub(crate) fn start(log: Arc<File>) -> io::Result<Self> {
        let ((ended, alive), seen) = (io::pipe()?, Arc::<Mutex<Seen>>::default());
        // A thread that began under the filter could come to wait for itself.
        let (sender, receiver) = std::sync::mpsc::channel::<OwnedFd>();
        let shared = seen.clone();
        std::thread::Builder::new().spawn(move || {
            receiver
                .recv()
                .into_iter()
                .for_each(|listener| serve(&listener, &ended, &log, &shared));
        })?;
        let Filter { listener, bars_privileges } = Filter::install()?;
        sender.send(listener).map_err(io::Error::other)?;
        Ok(Self { seen, bars_privileges, _alive: alive })
    }

    pub(crate) fn seen(&self) -> Seen {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[allow(unsafe_code)]
fn serve(listener: &OwnedFd, ended: &PipeReader, log: &File, seen: &Mutex<Seen>) {
    let listener = listener.as_raw_fd();
    loop {
        let mut ready = [listener, ended.as_raw_fd()].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        // SAFETY: the pointer is to as many live entries as the count says.
        if unsafe { libc::poll(ready.as_mut_ptr(), 2, -1) } <= 0 {
            continue;
        }
        if ready[0].revents & libc::POLLIN == 0 {
            return;
        }
        // SAFETY: the notice is plain integers, and the kernel wants it zeroed.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: the request has the size of a notice, and the pointer is to a live one.
        if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) } != 0 {
            continue;
        }
        let caller = Caller { dir: format!("/proc/{}", notice.pid), arguments: notice.data.args };
        let call = call_numbered(notice.data.nr.into());
        let accesses = call.and_then(|call| caller.accesses(call)).zip(log::length_so_far(log));
        let mut seen = seen.lock().unwrap_or_else(PoisonError::into_inner);
        match accesses {
            Some((accesses, at)) => {
                seen.accesses.extend(accesses.into_iter().map(|(path, access)| (at, path, access)));
            }
            None => seen.unknown = Some(caller.link("exe").unwrap_or_default()),
        }
        let (error, flags) = match call.map(|call| call.effect) {
            Some(Effect::Refused) => (-libc::ENOSYS, 0),
            _ => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        };
        let mut reply = libc::seccomp_notif_resp { id: notice.id, val: 0, error, flags };
        // SAFETY: as above. This fails only if the caller has gone.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply) };
    }
}

/// A thread that waits in a system call.
struct Caller {
    /// Its directory below `/proc`.
    dir: String,
    arguments: [u64; 6],
}

impl Caller {
    /// What the call is about to do. There is no answer if that cannot be told.
    fn accesses(&self, call: &Call) -> Option<Vec<(String, Access)>> {
        let width = 1 + usize::from(call.has_dir);
        let path = match call.effect {
            Effect::Hides => return None,
            Effect::Refused => return Some(Vec::new()),
            Effect::Lists => self.link(&format!("fd/{}", self.arguments[0] as i32))?,
            _ => match self.path(0, call.has_dir)? {
                Some(path) => path,
                None => return Some(Vec::new()),
            },
        };
        let stamp = Stamp::of(&path);
        let found = |access: fn(Stamp) -> Access| stamp.map_or(Access::Absent, access);
        let link = || Access::Link(fs::read_link(&path).ok().map(cubuild_os::path_text));
        let accesses = match call.effect {
            Effect::Opens => of_opening(self.arguments[width] as i32, stamp),
            Effect::Inspects => vec![link(), found(Access::Inspected)],
            Effect::ReadsLink => vec![link(), found(Access::Present)],
            Effect::Lists => vec![found(Access::Listed)],
            Effect::Creates => vec![stamp.map_or(Access::Created, |_| Access::Modified)],
            Effect::Changes | Effect::Hides | Effect::Refused => vec![Access::Modified],
            Effect::Renames => vec![found(Access::Read), Access::Modified],
        };
        let mut all: Vec<_> = accesses.into_iter().map(|access| (path.clone(), access)).collect();
        if call.effect == Effect::Renames {
            all.push((self.path(width, call.has_dir)??, Access::Created));
        }
        Some(all)
    }

    /// The absolute path in the arguments from `first` on. A call about an open file has none.
    fn path(&self, first: usize, has_dir: bool) -> Option<Option<String>> {
        let address = self.arguments[first + usize::from(has_dir)];
        let name = if address == 0 { String::new() } else { self.text_at(address)? };
        let dir = match self.arguments[first] as i32 {
            _ if name.is_empty() => return Some(None),
            // These links mean something else in this process.
            _ if ["/cwd/", "/root/", "/fd/"].iter().any(|link| name.contains(link))
                && (name.starts_with("/proc/") || name.starts_with("/dev/")) =>
            {
                return None;
            }
            _ if name.starts_with('/') => return Some(Some(name)),
            descriptor if has_dir && descriptor != libc::AT_FDCWD => {
                self.link(&format!("fd/{descriptor}"))?
            }
            _ => self.link("cwd")?,
        };
        Some(Some(format!("{dir}/{name}")))
    }

    fn text_at(&self, address: u64) -> Option<String> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let count =
            File::open(format!("{}/mem", self.dir)).ok()?.read_at(&mut bytes, address).ok()?;
        Some(std::ffi::CStr::from_bytes_until_nul(&bytes[..count]).ok()?.to_str().ok()?.to_owned())
    }

    fn link(&self, name: &str) -> Option<String> {
        fs::read_link(format!("{}/{name}", self.dir)).ok()?.into_os_string().into_string().ok()
    }
}

/// What `open` does with these flags to a file that has this stamp, or does not exist.
fn of_opening(flags: i32, stamp: Option<Stamp>) -> Vec<Access> {
    let has = |flag: i32| flags & flag == flag;
    let mode = flags & libc::O_ACCMODE;
    let Some(stamp) = stamp else {
        return vec![if has(libc::O_CREAT) { Access::Created } else { Access::Absent }];
    };
    match mode {
        _ if has(libc::O_EXCL) || has(libc::O_TMPFILE) => vec![Access::Present(stamp)],
        _ if has(libc::O_TRUNC) => vec![Access::Created],
        libc::O_RDONLY => vec![Access::Read(stamp)],
        libc::O_WRONLY if has(libc::O_APPEND) => vec![Access::Appended],
        libc::O_WRONLY => vec![Access::Modified],
        _ => vec![Access::Read(stamp), Access::Modified],
    }
}

//! Ties a child and its descendants to this process, so that they end with it, even after `kill -9`.
//!
//! A killed process runs no code, so the kernel must do the killing. On Linux the children get a
//! process group of their own, and a pipe is told to signal that group when one of its ends closes.
//! This process holds both ends. On Windows a job object does the same.

pub use self::system::Tether;

/// How tethered processes are ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// At once, by a signal that cannot be ignored.
    Kill,
    /// By asking. This is for Ninja, which puts each of its children into another group, and ends
    /// them when it is asked to stop.
    Ask,
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod system {
    use std::ffi::{c_int, c_void};
    use std::io::{self, PipeReader, PipeWriter};
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use super::Ending;
    use crate::system_call::uninterrupted;

    /// The number of `F_SETSIG`, which the libc crate lacks.
    const SET_SIGNAL: c_int = 10;

    /// A process group that is ended when this value is dropped, or when this process dies.
    #[derive(Debug)]
    pub struct Tether {
        group: libc::pid_t,
        /// Whether the group's founder has yet to be reaped. Until then the group exists.
        has_founder: bool,
        _pipe: (PipeReader, PipeWriter),
    }

    impl Tether {
        /// Makes the group before any child exists, so that no child is ever untethered.
        pub fn new(ending: Ending) -> io::Result<Self> {
            let pipe = io::pipe()?;
            let ends = [pipe.0.as_raw_fd(), pipe.1.as_raw_fd()];
            let tether = Self { group: found_group()?, has_founder: true, _pipe: pipe };
            let signal = if ending == Ending::Kill { libc::SIGKILL } else { libc::SIGTERM };
            let settings = [
                (libc::F_SETOWN, -tether.group),
                (SET_SIGNAL, signal),
                (libc::F_SETFL, libc::O_ASYNC),
            ];
            for end in ends {
                for (command, value) in settings {
                    // SAFETY: these commands take a number, and `tether` keeps the pipe open.
                    // An emulated kernel may refuse them, which is no reason not to build.
                    unsafe { libc::fcntl(end, command, value) };
                }
            }
            Ok(tether)
        }

        /// The id of the process group.
        pub fn group(&self) -> i32 {
            self.group
        }

        /// Whether a process of the group is still there.
        pub fn has_members(&self) -> bool {
            self.signal(0)
        }

        /// Starts a process that is tied to this one.
        pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
            let child = command.process_group(self.group).spawn();
            self.reap_founder();
            child
        }

        /// Ends the group now. Its first child must not have been reaped, so that its id is its own.
        pub(crate) fn end(&self, ending: Ending) {
            self.signal(if ending == Ending::Kill { libc::SIGKILL } else { libc::SIGTERM });
        }

        fn signal(&self, signal: c_int) -> bool {
            // SAFETY: killpg takes no pointer.
            unsafe { libc::killpg(self.group, signal) == 0 }
        }

        fn reap_founder(&mut self) {
            if std::mem::take(&mut self.has_founder) {
                // SAFETY: a null status is allowed, and nothing else waits for this child.
                drop(uninterrupted(|| unsafe {
                    libc::waitpid(self.group, std::ptr::null_mut(), 0)
                }));
            }
        }
    }

    impl Drop for Tether {
        fn drop(&mut self) {
            self.reap_founder();
        }
    }

    /// Starts a process that founds a group and exits. It shares this one's memory, since copying
    /// that for each compile would cost more than a small compile does.
    fn found_group() -> io::Result<libc::pid_t> {
        extern "C" fn founder(_: *mut c_void) -> c_int {
            // SAFETY: setpgid takes no pointer.
            unsafe { libc::syscall(libc::SYS_setpgid, 0, 0) as c_int }
        }
        let mut stack: Vec<u128> = Vec::with_capacity(4096);
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: this thread sleeps until the founder has exited, so the stack outlives its use,
        // and the founder touches no other memory.
        match unsafe { libc::clone(founder, top.cast(), flags, std::ptr::null_mut()) } {
            -1 => Err(io::Error::last_os_error()),
            id => Ok(id),
        }
    }
}

#[cfg(windows)]
#[allow(unsafe_code)]
mod system {
    use std::io;
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::process::{Child, Command};

    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
        JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
        QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
    };

    use super::Ending;

    /// A job whose processes are ended when this value is dropped, or when this process dies.
    #[derive(Debug)]
    pub struct Tether(OwnedHandle);

    impl Tether {
        /// Makes the job. Windows has no way to ask a process to end.
        pub fn new(_: Ending) -> io::Result<Self> {
            // SAFETY: null asks for the default attributes and for no name.
            let job = unsafe { CreateJobObjectW(std::ptr::null(), std::ptr::null()) };
            if job.is_null() {
                return Err(io::Error::last_os_error());
            }
            let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
            limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
            let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
            // SAFETY: the handle is new and owned by nothing else, and `limits` is of this class.
            unsafe {
                SetInformationJobObject(job, class, (&raw const limits).cast(), size);
                Ok(Self(OwnedHandle::from_raw_handle(job)))
            }
        }

        /// Whether a process of the job is still there.
        pub fn has_members(&self) -> bool {
            let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
            let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
            let (job, into) = (self.0.as_raw_handle(), (&raw mut counts).cast());
            // SAFETY: `counts` is of this class, and the length of the answer is not asked for.
            unsafe { QueryInformationJobObject(job, class, into, size, std::ptr::null_mut()) };
            counts.ActiveProcesses > 0
        }

        /// Starts a process that is tied to this one.
        pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
            let child = command.spawn()?;
            // SAFETY: both handles are open.
            unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) };
            Ok(child)
        }

        pub(crate) fn end(&self, _: Ending) {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
        }
    }
}

/// No toolkit runs on other systems, so they only plan. Their children are not tied.
#[cfg(not(any(target_os = "linux", windows)))]
mod system {
    use std::io;
    use std::process::{Child, Command};

    use super::Ending;

    /// Holds nothing on this system.
    #[derive(Debug)]
    pub struct Tether(());

    impl Tether {
        /// Makes nothing on this system.
        pub fn new(_: Ending) -> io::Result<Self> {
            Ok(Self(()))
        }

        /// It has none on this system.
        pub fn has_members(&self) -> bool {
            false
        }

        /// Starts a process that is tied to this one.
        pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
            command.spawn()
        }

        pub(crate) fn end(&self, _: Ending) {}
    }
}

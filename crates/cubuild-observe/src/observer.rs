//! The files in memory that watched processes are given: the library, and a log for each step.
//!
//! They reach those files through this process's `/proc/PID/fd`, so they inherit no descriptor.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::{Arc, OnceLock};

use cubuild_os::{Digest, FileKind, Stamp, Tether};
use cuda_model::Environment;

use crate::interceptor::PROGRAM_VARIABLE;
use crate::log::{self, Header};
use crate::memory_file::{descriptors_dir, memory_file};
use crate::own_calls::{self, Scans, Supervisor};
use crate::report::{Access, Daemons, LOG_VARIABLE, Report, users_preload};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/observer.so"));

/// The room for a step's log. Only the part that is used takes memory.
const LOG_SIZE: u64 = 128 << 20;

/// Watches the steps of one build. Dropping it kills the processes that have left their groups.
#[derive(Debug)]
pub struct Observer {
    /// The directory through which watched processes reach this one's files.
    descriptors: String,
    library: File,
    /// A pipe that nothing is written to. Its closing is the signal.
    lifeline: Option<PipeWriter>,
    log_size: u64,
    scans: Scans,
}

/// The log of one step.
#[derive(Debug)]
pub struct Watch {
    log: Arc<File>,
    log_path: String,
    library_path: String,
    supervisor: OnceLock<Supervisor>,
}

impl Observer {
    /// An observer, or the reason why this machine can have none.
    pub fn new() -> io::Result<Self> {
        if LIBRARY.is_empty() {
            return Err(io::Error::other("cubuild was built without its observer"));
        }
        // A write past this limit would end the process.
        let log_size = cubuild_os::file_size_limit().unwrap_or(LOG_SIZE).min(LOG_SIZE);
        if log_size < LIBRARY.len() as u64 {
            return Err(io::Error::other("the limit on the size of files is too low"));
        }
        let mut library = memory_file()?;
        library.write_all(LIBRARY)?;
        let descriptors = descriptors_dir()?;
        // On older kernels a pipe signals all its readers whenever one of them closes it. There, the
        // end of one process on the lifeline would kill all the others.
        let lifeline = if kernel_is_recent() { Some(io::pipe()?.1) } else { None };
        let observer = Self { descriptors, library, lifeline, log_size, scans: Scans::default() };
        File::open(observer.path_of(&observer.library))?;
        Ok(observer)
    }

    /// The digest of the preloaded library. Fork servers of another version must not be used.
    pub fn version() -> Digest {
        Digest::of(LIBRARY)
    }

    /// A log for the step whose processes will belong to `tether`.
    #[allow(unsafe_code)]
    pub fn watch(&self, tether: &Tether, daemons: Daemons) -> io::Result<Watch> {
        let library_path = self.path_of(&self.library);
        let header = Header {
            size: self.log_size,
            group: tether.group(),
            // SAFETY: getsid takes no pointer.
            session: unsafe { libc::getsid(0) },
            daemons,
            library: &library_path,
            lifeline: &self.lifeline.as_ref().map(|pipe| self.path_of(pipe)).unwrap_or_default(),
        };
        let mut log = memory_file()?;
        log.write_all(&header.encode())?;
        log.set_len(self.log_size)?;
        let (log_path, supervisor) = (self.path_of(&log), OnceLock::new());
        Ok(Watch { log: Arc::new(log), log_path, library_path, supervisor })
    }

    /// A program or library of a step that seems to make system calls which `watch` has not seen.
    pub fn unseen_caller<'r>(&self, watch: &Watch, report: &'r Report) -> Option<&'r str> {
        let supervised = report.programs.iter().filter(|program| {
            watch.supervisor.get().is_some() && own_calls::covers(program.region)
        });
        let supervised: Vec<_> =
            supervised.filter_map(|program| Stamp::of(&program.path)).collect();
        report.accesses.iter().find_map(|(path, access)| match access {
            Access::Loaded(stamp)
                if stamp.kind == FileKind::File && !supervised.contains(stamp) =>
            {
                self.scans.finds_calls(path, *stamp).then_some(path.as_str())
            }
            _ => None,
        })
    }

    /// What a step printed, less the loader's complaints that it could not preload the library.
    ///
    /// A 32-bit program makes it complain, and so does one in a container or under an emulator.
    pub fn without_complaints(&self, output: String) -> String {
        let complaint = format!("object '{}' from LD_PRELOAD", self.path_of(&self.library));
        if !output.contains(&complaint) {
            return output;
        }
        output.split_inclusive('\n').filter(|line| !line.contains(&complaint)).collect()
    }

    fn path_of(&self, file: &impl AsRawFd) -> String {
        format!("{}/{}", self.descriptors, file.as_raw_fd())
    }
}

impl Watch {
    /// `env` with the variables that have a process watched. The user's own preloads stay.
    pub fn environment(&self, env: &Environment) -> Environment {
        let preload: Vec<&str> =
            [self.library_path.as_str()].into_iter().chain(users_preload(env)).collect();
        // AddressSanitizer refuses to start behind a preloaded library, unless it is told this. The
        // library tells it too, but a program may have defaults of its own.
        let sanitizer =
            format!("verify_asan_link_order=0:{}", env.get("ASAN_OPTIONS").unwrap_or_default());
        let env = env.clone().with("LD_PRELOAD", preload.join(":")).with("ASAN_OPTIONS", sanitizer);
        env.with(LOG_VARIABLE, &self.log_path).without(PROGRAM_VARIABLE)
    }

    /// Calls `run` on a thread whose children are watched by the kernel too, where it can do that.
    pub fn supervise<T: Send>(&self, run: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let supervised = || {
            if kernel_is_recent()
                && let Ok(supervisor) = Supervisor::start(self.log.clone())
            {
                self.supervisor.get_or_init(|| supervisor);
            }
            run()
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, supervised)?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Whether [`supervise`](Self::supervise) may have kept a program of the step from its privileges.
    ///
    /// A program may have them by its mode or by capabilities, and one in a gap may have started it.
    pub fn may_have_barred_privileges(&self, report: &Report, has_failed: bool) -> bool {
        let sets_user =
            |path: &String| std::fs::metadata(path).is_ok_and(|file| file.mode() & 0o6000 != 0);
        let mut paths = report.programs.iter().map(|program| &program.path);
        self.supervisor.get().is_some_and(|supervisor| supervisor.bars_privileges)
            && ((has_failed && report.gap.is_some())
                || paths.any(|path| sets_user(path) || has_capabilities(path)))
    }

    pub(crate) fn log_path(&self) -> &str {
        &self.log_path
    }

    /// What the step has done so far. `program` is the path or name of the one that was started.
    pub fn report(&self, program: &str) -> io::Result<Report> {
        let Some(length) = log::length_so_far(&self.log) else {
            let gap = Some("it touched more files than the log has room for".to_owned());
            return Ok(Report { gap, ..Report::default() });
        };
        let mut records = vec![0; length];
        self.log.read_exact_at(&mut records, log::HEADER_SIZE as u64)?;
        let seen = self.supervisor.get().map(Supervisor::seen).unwrap_or_default();
        let mut report = log::decode(&records, program, seen.accesses);
        let unknown =
            seen.unknown.map(|program| format!("`{program}` makes system calls of its own"));
        report.gap = report.gap.or(unknown);
        Ok(report)
    }
}

#[allow(unsafe_code)]
fn has_capabilities(program: &str) -> bool {
    let (path, name) = (CString::new(program).unwrap_or_default(), c"security.capability");
    // SAFETY: both names are C strings. With no room for the value, only its size is asked for.
    unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) >= 0 }
}

/// Whether this is Linux 5.6 or later.
fn kernel_is_recent() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let numbers = release.split('.').take(2).map_while(|number| number.parse::<u32>().ok());
    numbers.ge([5, 6])
}

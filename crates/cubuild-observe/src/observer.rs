//! The files in memory that watched processes are given: the library, and a log for each step.
//!
//! They reach those files through this process's `/proc/PID/fd`, so they inherit no descriptor.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use cubuild_os::{Digest, Tether};
use cuda_model::Environment;

use crate::log::{self, Header};
use crate::memory_file::{descriptors_dir, memory_file};
use crate::report::{Daemons, LOG_VARIABLE, Report, users_preload, with_preload};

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
}

/// The log of one step.
#[derive(Debug)]
pub struct Watch {
    log: File,
    log_path: String,
    library_path: String,
}

impl Observer {
    /// An observer, or the reason why this machine can have none.
    pub fn new() -> io::Result<Self> {
        if LIBRARY.is_empty() {
            return Err(io::Error::other("cubuild was built without its observer"));
        }
        // A write past this limit would end the process.
        let log_size = file_size_limit().min(LOG_SIZE);
        if log_size < LIBRARY.len() as u64 {
            return Err(io::Error::other("the limit on the size of files is too low"));
        }
        let mut library = memory_file()?;
        library.write_all(LIBRARY)?;
        let descriptors = descriptors_dir()?;
        let lifeline = if pipes_signal_only_last_close() { Some(io::pipe()?.1) } else { None };
        let observer = Self { descriptors, library, lifeline, log_size };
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
        Ok(Watch { log_path: self.path_of(&log), log, library_path })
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
        // The library says this to AddressSanitizer too, but a program may have defaults of its own.
        with_preload(env, &preload).with(LOG_VARIABLE, &self.log_path)
    }

    pub(crate) fn log_path(&self) -> &str {
        &self.log_path
    }

    /// What the step has done so far. `program` is the path or name of the one that was started.
    pub fn report(&self, program: &str) -> io::Result<Report> {
        let mut header = [0; log::HEADER_SIZE];
        self.log.read_exact_at(&mut header, 0)?;
        let Some(length) = log::length_of_records(&header) else {
            let gap = Some("it touched more files than the log has room for".to_owned());
            return Ok(Report { gap, ..Report::default() });
        };
        let mut records = vec![0; length];
        self.log.read_exact_at(&mut records, log::HEADER_SIZE as u64)?;
        Ok(log::decode(&records, program))
    }
}

#[allow(unsafe_code)]
fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit64(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// Before Linux 5.6 a pipe signalled all its readers whenever one of them closed it. There, the
/// end of one process on the lifeline would kill all the others.
fn pipes_signal_only_last_close() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let numbers = release.split('.').take(2).map_while(|number| number.parse::<u32>().ok());
    numbers.ge([5, 6])
}

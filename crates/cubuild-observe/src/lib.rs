//! Reports which files a process and its children read, ran, wrote or looked for in vain.
//!
//! A small C library, in the folder `library`, is preloaded into each process. It needs no
//! privilege, and lives in memory, as does its log: a full disk or one mounted `noexec` does not
//! affect it. A process that it cannot enter, such as a static program, is reported as a gap.
//! The kernel tells of the calls with which a program goes around the C library: see `own_calls`.
//!
//! The same library can turn a watched program into a fork server: see [`Pause`].
//! Another has the compilers of a foreign build launched by cubuild: see [`Interceptor`].
//!
//! This crate is an inner part of cubuild, and no interface for other programs.
//!
//! ```
//! # #[cfg(target_os = "linux")] {
//! use cubuild_observe::{Access, Daemons, Observer};
//! use cubuild_os::{Ending, Process, Tether};
//!
//! let mut tether = Tether::new(Ending::Kill)?;
//! let observer = Observer::new()?;
//! let watch = observer.watch(&tether, Daemons::Ended)?;
//! let env = watch.environment(&std::env::vars_os().collect());
//! Process::new(&["cat", "/no/such/file"], "/".as_ref(), &env).run_tethered(&mut tether, &mut |_| {})?;
//!
//! let report = watch.report("cat")?;
//! assert!(report.accesses.contains(&("/no/such/file".to_owned(), Access::Absent)));
//! assert_eq!(report.gap, None);
//! # }
//! # Ok::<(), std::io::Error>(())
//! ```

mod interceptor;
#[cfg(observable)]
mod log;
mod memory_file;
#[cfg(observable)]
mod observer;
#[cfg(observable)]
mod own_calls;
mod pause;
mod report;
#[cfg(observable)]
mod server;
#[cfg(all(test, observable))]
mod tests;
#[cfg(not(observable))]
mod unsupported;

pub use interceptor::Interceptor;
pub use memory_file::{memory_file, shared_path};
#[cfg(observable)]
pub use observer::{Observer, Watch};
pub use pause::{NAME_FILE, PRINTED, Pause, RUN_DIR};
pub use report::{Access, Daemons, Program, Report, is_observed, users_preload};
#[cfg(observable)]
pub use server::Server;
#[cfg(not(observable))]
pub use unsupported::{Observer, Server, Watch};

/// No log that a tool has damaged makes the reader panic.
#[cfg(all(feature = "fuzzing", observable))]
pub fn fuzz(bytes: &[u8]) {
    drop(log::decode(bytes, "cc", Vec::new()));
}

//! Has every compiler that a command starts, however deep down, run as `cubuild launch`.
//!
//! The loader gives each program a second library, `library/intercept.c`, which does that. The command's
//! own files and settings keep the real compilers' paths, so it can be run without cubuild afterwards.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use cubuild_os::{CacheFolder, Digest, path_text};
use cuda_model::Environment;

use crate::memory_file::{memory_file, shared_path};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/interceptor.so"));

/// The variable that holds the path of cubuild's program.
pub(crate) const PROGRAM_VARIABLE: &str = "CUBUILD_EXEC";

/// The variable that holds the path of a file which ends with the interceptor.
const LIFELINE_VARIABLE: &str = "CUBUILD_EXEC_LIFELINE";

/// The variable that holds the path of the file of exemptions.
///
/// That file begins with a size, and a C source below that size is compiled without a launch. For each such
/// compile it gets one more byte.
const EXEMPTIONS_VARIABLE: &str = "CUBUILD_EXEC_EXEMPTIONS";

/// The variables that list the loader's auditing libraries, and its preloaded ones.
const LISTS: [&str; 2] = ["LD_AUDIT", "LD_PRELOAD"];

/// Compilers are intercepted for as long as this lives.
#[derive(Debug)]
pub struct Interceptor {
    _in_memory: File,
    lifeline: String,
    library: String,
    exemptions: File,
    exemptions_path: String,
}

impl Interceptor {
    /// An interceptor that keeps its library below `cache` if it can, or the reason why there is none.
    pub fn new(cache: Option<&Path>) -> io::Result<Self> {
        if LIBRARY.is_empty() {
            return Err(io::Error::other("compilers can be intercepted on 64-bit Linux only"));
        }
        let mut in_memory = memory_file()?;
        in_memory.write_all(LIBRARY)?;
        let lifeline = shared_path(&in_memory)?;
        let library = cache.and_then(keep_library).unwrap_or_else(|| lifeline.clone());
        let mut exemptions = memory_file()?;
        exemptions.write_all(&0_u64.to_ne_bytes())?;
        let exemptions_path = shared_path(&exemptions)?;
        Ok(Self { _in_memory: in_memory, lifeline, library, exemptions, exemptions_path })
    }

    /// Has the interceptor that `env` runs under leave alone each C source of fewer than so many `bytes`.
    pub fn exempt_c_sources(env: &Environment, bytes: u64) -> io::Result<()> {
        let path = env.get(EXEMPTIONS_VARIABLE).ok_or(io::ErrorKind::NotFound)?;
        File::options().write(true).open(path)?.write_all(&bytes.to_ne_bytes())
    }

    /// How many compiles it has left alone for that reason.
    pub fn exempted(&self) -> u64 {
        let length = self.exemptions.metadata().map_or(0, |metadata| metadata.len());
        length.saturating_sub(size_of::<u64>() as u64)
    }

    /// `env` with the variables that have compilers launched by `program`. The user's libraries stay.
    pub fn environment(&self, env: &Environment, program: &Path) -> Environment {
        let list = LISTS[usize::from(!unloads_auditors_in_silence())];
        let libraries: Vec<&str> = env.get(list).into_iter().chain([&*self.library]).collect();
        let env = env.clone().with(list, libraries.join(":"));
        env.with(PROGRAM_VARIABLE, program)
            .with(LIFELINE_VARIABLE, &self.lifeline)
            .with(EXEMPTIONS_VARIABLE, &self.exemptions_path)
    }

    /// `env` as it must be for a compiler that is not to be intercepted again.
    pub fn removed_from(env: Environment) -> Environment {
        let Some(lifeline) = env.get(LIFELINE_VARIABLE) else { return env };
        let without_library = |list: &str| {
            let listed = env.get(list).unwrap_or_default().split(':');
            let others: Vec<&str> =
                listed.filter(|path| *path != lifeline && !is_kept_library(path)).collect();
            (list.to_owned(), Some(others.join(":")).filter(|others| !others.is_empty()))
        };
        env.changed(&LISTS.map(without_library))
            .without(PROGRAM_VARIABLE)
            .without(LIFELINE_VARIABLE)
    }
}

pub(crate) fn is_kept_library(path: &str) -> bool {
    Path::new(path).parent().is_some_and(|dir| dir.ends_with(CacheFolder::INTERCEPTORS.path_in("")))
}

/// The path of the library in the cache, if the loader could use it there.
fn keep_library(cache: &Path) -> Option<String> {
    let path = CacheFolder::INTERCEPTORS
        .path_in(std::path::absolute(cache).ok()?)
        .join(format!("{}.so", Digest::of(LIBRARY)));
    cubuild_os::write_if_changed(&path, LIBRARY).ok()?;
    let path = path_text(path);
    #[cfg(observable)]
    if !is_mounted_for_programs(&path) {
        return None;
    }
    Some(path).filter(|path| !path.contains([':', ' ', '$']))
}

#[cfg(observable)]
#[allow(unsafe_code)]
fn is_mounted_for_programs(path: &str) -> bool {
    let path = std::ffi::CString::new(path).unwrap_or_default();
    // SAFETY: the path is a C string, and the answer is plain integers.
    unsafe {
        let mut mount: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut mount) == 0 && mount.f_flag & libc::ST_NOEXEC == 0
    }
}

/// Before glibc 2.30, the loader complains of an auditing library that asks to be unloaded.
#[cfg(all(observable, target_env = "gnu"))]
#[allow(unsafe_code)]
fn unloads_auditors_in_silence() -> bool {
    // SAFETY: the function returns a static C string.
    let version =
        unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
    version.split('.').map_while(|number| number.parse::<u32>().ok()).ge([2, 30])
}

#[cfg(not(all(observable, target_env = "gnu")))]
fn unloads_auditors_in_silence() -> bool {
    true
}

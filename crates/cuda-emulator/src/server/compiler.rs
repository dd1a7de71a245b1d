//! Compiles translated kernels, and keeps them.
//!
//! A kernel's file is named by the digest of its source and its flags. All else that it depends on, which is the
//! compiler and the emulator's headers, is part of the name of the emulator's folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;
use std::time::{Duration, SystemTime};

use cubuild_os::{Digest, Scratch};

use crate::translate::{Options, Translation};

const KERNELS_DIR: &str = "kernels";

/// A kernel that has not run for so long is removed.
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// The compiler's time grows faster than a function's length, so longer ones are optimised less.
const LONGEST_FOR_FULL_OPTIMIZATION: usize = 600;
const LONGEST_FOR_OPTIMIZATION: usize = 6000;

/// About how long the compiler takes.
const OPTIMIZING_A_STATEMENT: Duration = Duration::from_micros(200);

const FLAGS: [&str; 16] = [
    "-std=c++17",
    "-march=x86-64-v3",
    "-fPIC",
    "-shared",
    "-nostdlib",
    "-pipe",
    "-w",
    "-fwrapv",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fno-exceptions",
    "-fno-stack-protector",
    "-fno-plt",
    "-fcf-protection=none",
    "-fvisibility=hidden",
];

#[derive(Debug)]
pub(super) struct Compiler {
    /// The emulator's folder.
    pub(super) root: PathBuf,
    pub(super) runtime: String,
    /// The program and its own flags.
    pub(super) command: Vec<String>,
    pub(super) is_clang: bool,
}

impl Compiler {
    /// The shared library of a translation. Unless it is to be final, a long one may be left unoptimised. It
    /// then comes with the time that optimising it would take.
    pub(super) fn library(
        &self,
        translation: &Translation,
        options: Options,
        is_final: bool,
    ) -> io::Result<(PathBuf, Duration)> {
        let level = match translation.longest_function {
            _ if options.has_debugger => "-O0",
            length if length <= LONGEST_FOR_FULL_OPTIMIZATION => "-O2",
            length if length <= LONGEST_FOR_OPTIMIZATION => "-O1",
            _ => "-Og",
        };
        let best = self.flags(level, translation, options);
        let is_short = translation.statement_count <= LONGEST_FOR_FULL_OPTIMIZATION;
        if is_final || is_short || options.has_debugger || self.path(translation, &best).exists() {
            return Ok((self.compiled(translation, &best)?, Duration::ZERO));
        }
        let quick = self.compiled(translation, &self.flags("-O0", translation, options))?;
        Ok((quick, OPTIMIZING_A_STATEMENT.saturating_mul(translation.statement_count as u32)))
    }

    fn path(&self, translation: &Translation, flags: &[&str]) -> PathBuf {
        let name = Digest::of_parts(flags.iter().copied().chain([&*translation.source]));
        self.root.join(format!("{KERNELS_DIR}/{name}.so"))
    }

    fn compiled(&self, translation: &Translation, flags: &[&str]) -> io::Result<PathBuf> {
        let (dir, library) = (self.root.join(KERNELS_DIR), self.path(translation, flags));
        if let Ok(file) = File::open(&library) {
            drop(file.set_modified(SystemTime::now()));
            return Ok(library);
        }
        fs::create_dir_all(&dir)?;
        static TRIMMED: Once = Once::new();
        TRIMMED.call_once(|| remove_unused(&dir));

        let work = Scratch::dir_in(&dir, "")?;
        let (source, output) = (work.path().join("kernel.cpp"), work.path().join("kernel.so"));
        fs::write(&source, &translation.source)?;
        let (program, own_flags) = self.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut compile = Command::new(program);
        compile.args(own_flags).args(FLAGS).args(flags).arg("-I").arg(&self.root).arg(&source);
        let done =
            compile.arg(&self.runtime).arg("-o").arg(&output).stdin(Stdio::null()).output()?;
        if !done.status.success() {
            let printed = String::from_utf8_lossy(&done.stderr);
            let start = Vec::from_iter(printed.lines().take(20)).join("\n");
            let kept = work.keep().join("kernel.cpp");
            return Err(io::Error::other(format!(
                "{program} has failed on {}:\n{start}",
                kept.display()
            )));
        }
        File::open(&output)?.sync_all()?;
        fs::rename(output, &library).map(|()| library)
    }

    fn flags(
        &self,
        level: &'static str,
        translation: &Translation,
        options: Options,
    ) -> Vec<&'static str> {
        let mut flags = vec![level];
        let has_lines = options.has_debugger || options.has_address_sanitizer;
        if has_lines && !translation.has_own_debug_information {
            flags.extend(["-g1", "-fno-omit-frame-pointer"]);
        }
        if options.has_address_sanitizer {
            // The stacks of a kernel's threads must be the runtime's own.
            let own_stacks = match self.is_clang {
                true => "-fsanitize-address-use-after-return=never",
                false => "--param=asan-use-after-return=0",
            };
            flags.extend(["-fsanitize=address", own_stacks]);
        }
        flags
    }
}

fn remove_unused(dir: &Path) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|status| status.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            drop(fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())));
        }
    }
}

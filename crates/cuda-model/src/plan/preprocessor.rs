//! What the preprocessor is told, in one order for every language.
//!
//! nvcc puts the host compiler's flags before its own options, and gives them to the host compiler
//! once more for the code that it generates. So a `-I` among them would win over `include-dirs` in
//! CUDA sources only, and an `-include` would be read twice. Such flags are therefore taken out of
//! their list, and join the settings that they stand for.

use std::sync::Arc;

use cuda_arch::Error;
use cuda_arch::escape::{self, Shell};

use crate::lists::{flag_if, strings, unique};
use crate::path::{FilePath, Layout};
use crate::settings::Usage;
use crate::toolchain::Toolchain;

/// The macros and the search for headers of a compile.
#[derive(Debug, Default)]
pub(super) struct Preprocessor {
    macros: Vec<Macro>,
    /// Absolute paths.
    pub(super) dirs: Vec<String>,
    pub(super) system_dirs: Vec<String>,
    /// The headers that are read before the source.
    forced: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Macro {
    /// `NAME` or `NAME=VALUE`.
    Define(String),
    Undefine(String),
}

impl Preprocessor {
    /// What `usage` says, and then `flags`. The flags that say something else are returned.
    pub(super) fn new(usage: &Usage, flags: &[String], layout: &Layout) -> (Self, Vec<String>) {
        let absolute = |dirs: &[FilePath]| dirs.iter().map(|dir| layout.absolute(dir)).collect();
        let mut preprocessor = Self {
            macros: unique(usage.defines.iter().cloned().map(Macro::Define)),
            dirs: absolute(&usage.include_dirs),
            system_dirs: absolute(&usage.system_include_dirs),
            forced: Vec::new(),
        };
        let (mut rest, mut others) = (flags, Vec::new());
        while let Some(flag) = rest.first() {
            let taken = preprocessor.take(rest, layout).unwrap_or_else(|| {
                // The word after an option such as `-Xassembler` is for another tool.
                let count = if flag.starts_with("-X") { rest.len().min(2) } else { 1 };
                others.extend_from_slice(&rest[..count]);
                count
            });
            rest = &rest[taken..];
        }
        (preprocessor, others)
    }

    /// Takes the option that `flags` start with if it is the preprocessor's, and counts its words.
    fn take(&mut self, flags: &[String], layout: &Layout) -> Option<usize> {
        let options = ["-I", "-isystem", "-D", "-U", "-include", "--include="];
        let (option, joined) =
            options.iter().find_map(|option| Some((*option, flags[0].strip_prefix(option)?)))?;
        let (value, count) = if joined.is_empty() { (&**flags.get(1)?, 2) } else { (joined, 1) };
        // `-I-`, `-include-pch` and a directory in the sysroot are other things.
        if value.starts_with(['-', '=']) || value.starts_with("$SYSROOT") {
            return None;
        }
        match option {
            "-I" => self.dirs.push(layout.absolute(&FilePath::new(value))),
            "-isystem" => self.system_dirs.push(layout.absolute(&FilePath::new(value))),
            "-D" => self.macros.push(Macro::Define(value.to_owned())),
            "-U" => {
                // nvcc would move a define with odd characters ahead of all others, so none is left to undo.
                self.macros.retain(|earlier| earlier.name() != value);
                self.macros.push(Macro::Undefine(value.to_owned()));
            }
            _ if escape::check_path(value).is_ok() && !value.contains(',') => {
                self.forced.push(value.to_owned());
            }
            _ => return None,
        }
        Some(count)
    }

    /// Drops what is said twice, and the directories that the compiler has anyway. `with_toolkit`
    /// puts the toolkit's directories behind all others.
    pub(super) fn finish(&mut self, toolchain: &Toolchain, with_toolkit: bool) {
        if with_toolkit {
            self.system_dirs.extend_from_slice(&toolchain.toolkit.include_dirs);
        }
        // Naming /usr/include would move it ahead of the C++ library, whose #include_next needs it.
        self.system_dirs.retain(|dir| !toolchain.host.include_dirs.contains(dir));
        for list in [&mut self.dirs, &mut self.system_dirs, &mut self.forced] {
            *list = unique(std::mem::take(list));
        }
    }

    /// Every directory that is searched for headers.
    pub(super) fn all_dirs(&self) -> Arc<[String]> {
        self.dirs.iter().chain(&self.system_dirs).cloned().collect()
    }

    /// Its flags in the spelling of nvcc.
    pub(super) fn nvcc_flags(&self, shell: Shell) -> Result<Vec<String>, Error> {
        let mut flags = Vec::new();
        for text in &self.macros {
            flags.push(match text {
                Macro::Define(text) => escape::define(text, shell)?,
                Macro::Undefine(name) => escape::check_flag(name).map(|()| format!("-U{name}"))?,
            });
        }
        flags.extend(escape::include_dirs(&self.dirs, false, shell)?);
        flags.extend(escape::include_dirs(&self.system_dirs, true, shell)?);
        flags.extend(self.forced.iter().flat_map(|file| strings(["-include", file])));
        Ok(flags)
    }

    /// Its flags in the spelling of a host compiler.
    pub(super) fn host_flags(&self, msvc: bool) -> Vec<String> {
        let (system, force) = if msvc { ("/external:I", "/FI") } else { ("-isystem", "-include") };
        let mut flags = Vec::from_iter(self.macros.iter().map(|text| match text {
            Macro::Define(text) => format!("-D{text}"),
            Macro::Undefine(name) => format!("-U{name}"),
        }));
        flags.extend(self.dirs.iter().map(|dir| format!("-I{dir}")));
        flags.extend(self.system_dirs.iter().flat_map(|dir| strings([system, dir])));
        flags.extend(flag_if(msvc && !self.system_dirs.is_empty(), "/external:W0"));
        flags.extend(self.forced.iter().flat_map(|file| strings([force, file])));
        flags
    }
}

impl Macro {
    fn name(&self) -> &str {
        let (Self::Define(text) | Self::Undefine(text)) = self;
        text.split(['=', '(']).next().unwrap_or(text)
    }
}

//! Telling a compiler driver by its name.

/// A program that runs compilers and the linker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    /// nvcc.
    Nvcc,
    /// GCC, or a program that takes its options.
    Gcc,
    /// clang.
    Clang,
}

impl Driver {
    /// The driver that a program is, going by its name, such as `x86_64-linux-gnu-g++-12`.
    ///
    /// `intercept.c` in `cubuild-observe` makes the same test, in a process that can run no Rust.
    pub fn of(program: &str) -> Option<Self> {
        let name = program.rsplit('/').next()?;
        let is_version = |part: &&str| part.starts_with(|c: char| c.is_ascii_digit());
        let last = name.rsplit('-').find(|part| !is_version(part))?;
        // Only the name of a platform may stand before it.
        if name.split('-').next() != Some(last) && !name.contains("-linux-") {
            return None;
        }
        match last {
            "nvcc" if name == "nvcc" => Some(Self::Nvcc),
            "gcc" | "g++" | "cc" | "c++" => Some(Self::Gcc),
            "clang" | "clang++" => Some(Self::Clang),
            _ => None,
        }
    }
}

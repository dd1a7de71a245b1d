//! A check: a question to the compiler, whose answer is yes or no.

use cuda_arch::nvcc;

use crate::settings::{Language, Settings};

/// A question to the toolchain, as CMake's `try_compile` asks one.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Check {
    /// The name under which its answer is kept.
    pub name: String,
    /// What is asked.
    pub question: Question,
    /// Settings over those of the project, such as `language`, `std` and `deps`.
    pub settings: Settings,
}

/// What a check asks.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Question {
    /// Whether this code compiles.
    Compiles(String),
    /// Whether this code compiles and links. It need not have a `main`.
    Links(String),
    /// Whether this header can be included.
    Header(String),
    /// Whether the compiler, or for a linker's flag the linker, takes this flag without a warning.
    Flag(String),
}

/// What only CUDA code has.
const CUDA_WORDS: [&str; 5] = ["__global__", "__device__", "__shared__", "__CUDA_ARCH__", "<<<"];

impl Check {
    /// A check with the project's settings.
    pub fn new(name: impl Into<String>, question: Question) -> Self {
        Self { name: name.into(), question, settings: Settings::default() }
    }

    /// Changes any setting.
    #[must_use]
    pub fn configure(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// The language of its settings. Without one it is C++, unless the question makes sense only in CUDA.
    pub fn language(&self) -> Language {
        let is_cuda = match &self.question {
            Question::Compiles(code) | Question::Links(code) => {
                CUDA_WORDS.iter().any(|word| code.contains(word)) || code.contains(".cuh>")
            }
            Question::Header(name) => name.trim_end_matches(['>', '"']).ends_with(".cuh"),
            Question::Flag(flag) => {
                nvcc::parse([flag]).iter().any(nvcc::Argument::is_only_for_nvcc)
            }
        };
        self.settings.language.unwrap_or(if is_cuda { Language::Cuda } else { Language::Cxx })
    }
}

#[cfg(test)]
mod tests {
    use super::{Check, Question};
    use crate::Language::{Cuda, Cxx};

    #[test]
    fn the_question_tells_the_language() {
        let of_flag = |flag: &str| Check::new("x", Question::Flag(flag.to_owned())).language();
        let flags = ["-Werror", "-std=c++20", "-g", "-mavx2", "--coverage", "-O3", "-Wl,-z,now"];
        assert_eq!(flags.map(of_flag), [Cxx; 7]);
        let flags =
            ["--extended-lambda", "-Xptxas=-v", "-gencode=arch=compute_80,code=sm_80", "-G"];
        assert_eq!(flags.map(of_flag), [Cuda; 4]);
        let flags = ["-Werror=shadow", "-Wconversion", "-fmax-errors=3", "-stdlib=libc++", "-m64"];
        assert_eq!(flags.map(of_flag), [Cxx; 5]);
        let flags = ["-t2", "-Werror=all-warnings", "--Werror=reorder", "-Xlinker=-s", "-Ofc=max"];
        assert_eq!(flags.map(of_flag), [Cuda; 5]);
        assert_eq!(Check::new("x", Question::Header("cub/cub.cuh".into())).language(), Cuda);
        assert_eq!(Check::new("x", Question::Header("cuda_fp8.h".into())).language(), Cxx);
    }
}

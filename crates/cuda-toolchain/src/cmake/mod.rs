//! Installed CMake packages. CMake itself is asked for them, and for what their targets mean.
//!
//! There are two questions. The first finds one package, and the second explains the targets of
//! several to their users. This module words the questions and reads the answers. Its caller runs
//! CMake as a step of a build, so an answer is kept for as long as all that CMake has read stays.

mod answer;
pub(crate) mod libraries;
mod probes;
mod question;

pub use self::answer::CmakeAnswer;
pub use self::question::CmakeRun;

/// What CMake's `find_package` is asked.
#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct CmakeRequest {
    /// The package's name, such as `fmt`.
    pub package: String,
    /// A version as `find_package` takes it: `9.1`, or the range `9...<12`.
    pub version: Option<String>,
    /// The components that it must have.
    pub components: Vec<String>,
    /// Variables that are set first, such as `Boost_USE_STATIC_LIBS`.
    pub variables: Vec<(String, String)>,
    /// Whether the package's debug libraries are wanted, where it has such.
    pub debug: bool,
}

/// A package that CMake has found.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CmakePackage {
    /// How it was asked for.
    pub request: CmakeRequest,
    /// The folder of its configuration file. One that a find module has found has none.
    pub dir: Option<String>,
    /// Its imported targets. CMake does not list aliases, although they can be asked for.
    pub targets: Vec<String>,
    /// The target that it stands for as a whole. An old package gets one that is made of its variables.
    pub main: Option<String>,
    /// Whether it may treat CUDA sources otherwise than C++ sources, or use the toolkit.
    knows_languages: bool,
    /// Whether only a project that has enabled CUDA and found the toolkit can find it.
    needs_cuda: bool,
}

impl CmakeRequest {
    /// Asks for any version of a package.
    pub fn new(package: impl Into<String>) -> Self {
        Self { package: package.into(), ..Self::default() }
    }
}

impl CmakePackage {
    /// Whether one CMake project can find both packages just as each was found alone.
    pub fn can_join(&self, other: &Self) -> bool {
        let (own, its) = (&self.request, &other.request);
        (own.debug, &own.variables) == (its.debug, &its.variables)
            && (own.package != its.package || self.dir == other.dir)
    }
}

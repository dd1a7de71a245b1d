//! A request for a CMake package, and the package that CMake has found for it.

/// What CMake's `find_package` is asked.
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
    pub(super) knows_languages: bool,
    /// Whether only a project that has enabled CUDA and found the toolkit can find it.
    pub(super) needs_cuda: bool,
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
        let (ours, theirs) = (&self.request, &other.request);
        (ours.debug, &ours.variables) == (theirs.debug, &theirs.variables)
            && (ours.package != theirs.package || self.dir == other.dir)
    }
}

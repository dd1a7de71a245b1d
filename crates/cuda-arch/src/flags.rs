//! Free-form flags, kept apart by the tool that they are for.

/// One list of arguments for each tool, so that no flag reaches a tool it was not meant for.
///
/// Each element is one argument and arrives as written. `cuda` and `device_link` are in nvcc's own
/// grammar.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Flags {
    /// For the CUDA compiler.
    pub cuda: Vec<String>,
    /// For the host compiler behind the CUDA compiler.
    pub host: Vec<String>,
    /// For ptxas.
    pub ptxas: Vec<String>,
    /// For C++ sources.
    pub cxx: Vec<String>,
    /// For C sources.
    pub c: Vec<String>,
    /// For the compiler driver that links.
    pub link: Vec<String>,
    /// For nvcc's device link.
    pub device_link: Vec<String>,
}

impl Flags {
    /// Appends each of `other`'s lists to the same list here.
    pub fn extend(&mut self, other: &Flags) {
        self.cuda.extend_from_slice(&other.cuda);
        self.host.extend_from_slice(&other.host);
        self.ptxas.extend_from_slice(&other.ptxas);
        self.cxx.extend_from_slice(&other.cxx);
        self.c.extend_from_slice(&other.c);
        self.link.extend_from_slice(&other.link);
        self.device_link.extend_from_slice(&other.device_link);
    }
}

//! What pruning must know of the compiler that will read its result.

/// The program that a text is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// A compiler of plain C++.
    Cxx,
    /// cudafe++, and then the host compiler.
    CudaHost,
    /// cicc, which has no use for the bodies of host functions.
    CudaDevice,
}

/// How a text will be compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Options {
    /// The program that reads it.
    pub reader: Reader,
    /// Whether a debugger will be told of its constants, and of all members of its classes.
    pub has_debug_information: bool,
    /// Whether cudafe++ lists for a device link each kernel and variable that any code names, even unused.
    pub lists_device_names: bool,
    /// How many tokens must go for pruning to be worth while.
    pub least_loss: usize,
}

//! One kernel, as it is compiled for one architecture.

use cuda_arch::Arch;

use crate::names::{demangle, matches_glob, short_name};

/// The code of one `__global__` function. All sizes are in bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name in C++.
    pub name: String,
    /// Its mangled name.
    pub symbol: String,
    /// What it is compiled for.
    pub arch: Arch,
    /// The registers of each thread.
    pub registers: u32,
    /// What it stores on the stack for lack of registers.
    pub spill_bytes: u64,
    /// What it loads again.
    pub spill_load_bytes: u64,
    /// What the functions that it calls spill, apart from saving the registers of their callers.
    pub called_spill_bytes: u64,
    /// The stack of each thread.
    pub stack_bytes: u64,
    /// Whether recursion or a call through a pointer may need more stack than that.
    pub stack_is_open: bool,
    /// The static shared memory of each block, without the part that the system reserves.
    pub shared_bytes: u64,
    /// The constant memory that is its own, with its parameters.
    pub constant_bytes: u64,
    /// The `__constant__` variables that it shares with the other kernels of its module.
    pub module_constant_bytes: u64,
    /// The size of its code.
    pub code_bytes: u64,
    /// The barriers of each block.
    pub barriers: u32,
    /// The largest block that its launch bounds allow.
    pub max_threads: Option<u32>,
    /// Whether it awaits a device link, which adds what the functions that it calls need.
    pub is_relocatable: bool,
    /// Whether it was read from PTX. Such a kernel has no machine code, so all its figures are 0.
    pub is_ptx: bool,
    /// Its number in the symbol table of its cubin, by which nvdisasm knows it.
    pub symbol_index: usize,
    /// The number of that cubin among the images of the binary.
    pub(crate) image: usize,
}

impl Kernel {
    pub(crate) fn in_ptx(symbol: &str, arch: Arch) -> Self {
        Self {
            name: demangle(symbol),
            symbol: symbol.to_owned(),
            arch,
            registers: 0,
            spill_bytes: 0,
            spill_load_bytes: 0,
            called_spill_bytes: 0,
            stack_bytes: 0,
            stack_is_open: false,
            shared_bytes: 0,
            constant_bytes: 0,
            module_constant_bytes: 0,
            code_bytes: 0,
            barriers: 0,
            max_threads: None,
            is_relocatable: false,
            is_ptx: true,
            symbol_index: 0,
            image: 0,
        }
    }

    /// Whether a user's pattern means this kernel.
    ///
    /// Plain text may be any part of its name or its symbol. A pattern with `*` or `?` must cover its
    /// name, with or without the parameters, the template's arguments and the namespaces.
    pub fn matches(&self, pattern: &str) -> bool {
        match pattern.contains(['*', '?']) {
            true => {
                self.spellings().any(|name| matches_glob(pattern, name))
                    || self.name.contains(pattern)
            }
            false => {
                self.name.contains(pattern)
                    || (pattern.starts_with("_Z") && self.symbol.contains(pattern))
            }
        }
    }

    /// Whether this is all of its name, in one of those forms.
    pub fn is_named(&self, name: &str) -> bool {
        self.spellings().any(|spelling| spelling == name)
    }

    fn spellings(&self) -> impl Iterator<Item = &str> {
        let short = short_name(&self.name);
        let template = short.split('<').next().unwrap_or(short);
        let local = template.rfind("::").map_or(0, |at| at + 2);
        [self.name.as_str(), &self.symbol, short, template, &short[local..], &template[local..]]
            .into_iter()
    }
}

//! The architectures that a file is built for, and their `-gencode` flags.

use std::collections::BTreeMap;
use std::fmt;

use crate::arch::{Arch, Variant};

/// What is kept for one architecture.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Emit {
    /// Machine code.
    Code,
    /// PTX, which the driver compiles when the program starts.
    Ptx,
    /// Machine code and PTX.
    Both,
}

/// Architectures in ascending order, each once. The empty set passes no flag.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ArchSet(BTreeMap<Arch, Emit>);

impl Emit {
    /// Whether machine code is kept.
    pub fn code(self) -> bool {
        self != Self::Ptx
    }

    /// Whether PTX is kept.
    pub fn ptx(self) -> bool {
        self != Self::Code
    }
}

impl ArchSet {
    /// Adds an architecture, merged with what the set has for it.
    ///
    /// nvcc refuses machine code for both 103 and 103f. That of 103f runs on the same GPUs, so it
    /// takes the other's place.
    pub fn insert(&mut self, arch: Arch, emit: Emit) {
        let merged = self.0.entry(arch).or_insert(emit);
        if *merged != emit {
            *merged = Emit::Both;
        }
        let family = arch.with_variant(Variant::Family).and_then(|family| self.get(family));
        if family.is_some_and(Emit::code) {
            match self.get(arch.generic()) {
                Some(Emit::Code) => self.0.remove(&arch.generic()),
                Some(Emit::Both) => self.0.insert(arch.generic(), Emit::Ptx),
                _ => None,
            };
        }
    }

    /// What is kept for exactly this architecture.
    pub fn get(&self, arch: Arch) -> Option<Emit> {
        self.0.get(&arch).copied()
    }

    /// The members, lowest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Arch, Emit)> + '_ {
        self.0.iter().map(|(arch, emit)| (*arch, *emit))
    }

    /// Whether the set has no member.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a binary that holds this set runs on `gpu`, by machine code or through PTX.
    pub fn runs_on(&self, gpu: Arch) -> bool {
        self.has_code_for(gpu)
            || self.iter().any(|(arch, emit)| emit.ptx() && arch.ptx_runs_on(gpu))
    }

    /// Whether the set has machine code that runs on `gpu`.
    pub fn has_code_for(&self, gpu: Arch) -> bool {
        self.iter().any(|(arch, emit)| emit.code() && arch.code_runs_on(gpu))
    }

    /// One `-gencode` flag for each member.
    ///
    /// `-arch=sm_90a` is never used: it adds a generic pass, which rejects 90a instructions.
    pub fn gencode_flags(&self) -> Vec<String> {
        self.flags("sm")
    }

    /// The flags for a compile that leaves machine code to link-time optimisation.
    pub fn lto_flags(&self) -> Vec<String> {
        self.flags("lto")
    }

    fn flags(&self, real: &str) -> Vec<String> {
        self.iter()
            .map(|(arch, emit)| {
                let code = match emit {
                    Emit::Code => format!("{real}_{arch}"),
                    Emit::Ptx => format!("compute_{arch}"),
                    Emit::Both => format!("[{real}_{arch},compute_{arch}]"),
                };
                format!("-gencode=arch=compute_{arch},code={code}")
            })
            .collect()
    }
}

impl FromIterator<(Arch, Emit)> for ArchSet {
    fn from_iter<I: IntoIterator<Item = (Arch, Emit)>>(members: I) -> Self {
        let mut set = Self::default();
        members.into_iter().for_each(|(arch, emit)| set.insert(arch, emit));
        set
    }
}

/// CMake's spelling, which parses back to the same set.
impl fmt::Display for ArchSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("OFF");
        }
        for (index, (arch, emit)) in self.iter().enumerate() {
            let suffix = match emit {
                Emit::Code => "-real",
                Emit::Ptx => "-virtual",
                Emit::Both => "",
            };
            write!(f, "{}{arch}{suffix}", if index == 0 { "" } else { " " })?;
        }
        Ok(())
    }
}

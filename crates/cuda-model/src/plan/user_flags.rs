//! What free-form flags for nvcc say about things that the planner decides too.

use cuda_arch::nvcc::{self, Argument};

/// Each option with its value, however it was spelled.
pub(super) struct UserFlags(Vec<Argument>);

impl UserFlags {
    pub(super) fn new<'a>(flags: impl IntoIterator<Item = &'a String>) -> Self {
        Self(nvcc::parse(flags))
    }

    /// The flags that choose architectures.
    pub(super) fn architectures(&self) -> Vec<String> {
        let chosen =
            self.0.iter().filter(|flag| ["-arch", "-code", "-gencode"].contains(&flag.name()));
        chosen.map(|flag| format!("{}={}", flag.name(), value(flag))).collect()
    }

    pub(super) fn relocatable(&self) -> bool {
        self.0.iter().rfind(|flag| flag.name() == "-rdc").is_some_and(|flag| value(flag) == "true")
    }

    pub(super) fn device_debug(&self) -> bool {
        self.0.iter().any(|flag| flag.name() == "-G")
    }

    /// Whether they say how far host code is optimised.
    pub(super) fn sets_level(&self) -> bool {
        self.0.iter().any(|flag| match flag.name() {
            "-Xcompiler" => value(flag).split([',', ' ', '"', '\'']).any(is_level),
            name => name == "-O",
        })
    }
}

fn value(flag: &Argument) -> &str {
    flag.value.as_deref().unwrap_or_default()
}

/// Whether a flag for the host compiler says how far it optimises.
pub(super) fn is_level(flag: &str) -> bool {
    flag.starts_with("-O")
}

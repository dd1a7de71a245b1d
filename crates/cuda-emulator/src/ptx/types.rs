//! The types of PTX. The runtime's header lists them, and is the one place that does.

use std::collections::HashMap;
use std::sync::LazyLock;

const HEADER: &str = include_str!("../../native/common/instruction.h");

/// The arguments of each `X(…)` in the macro of this name in the runtime's `instruction.h`.
pub(crate) fn names_in_header(name: &str) -> impl Iterator<Item = &'static str> {
    let definition = HEADER.split_once(&format!("#define {name}(X)")).map_or("", |(_, rest)| rest);
    let lines = definition.lines().take_while(|line| line.contains("X(") || line.ends_with('\\'));
    lines.flat_map(|line| line.split("X(").skip(1)).filter_map(|item| item.split(')').next())
}

/// A type such as `u32` or `f16x2`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) name: &'static str,
    pub(crate) bits: u32,
}

impl Type {
    pub(crate) const WORD: Self = Self { name: "b64", bits: 64 };

    pub(crate) fn named(name: &str) -> Option<Self> {
        static ALL: LazyLock<HashMap<&str, Type>> = LazyLock::new(|| {
            let read = |item: &'static str| {
                let (name, bits) = item.split_once(", ")?;
                Some((name, Type { name, bits: bits.parse().ok()? }))
            };
            names_in_header("EMULATOR_TYPES").filter_map(read).collect()
        });
        ALL.get(name).copied()
    }

    pub(crate) fn bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }

    /// Whether C++ has it as a floating type.
    pub(crate) fn is_float(self) -> bool {
        matches!(self.name, "f32" | "f64")
    }

    /// The type that translated code gives its values. Those that C++ lacks are held as bits.
    pub(crate) fn in_cxx(self) -> String {
        match self.name {
            "pred" => "bool".to_owned(),
            "f32" | "f64" | "s8" | "s16" | "s32" | "s64" => self.name.to_owned(),
            _ => format!("u{}", self.bytes() * 8),
        }
    }
}

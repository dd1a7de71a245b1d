//! One architecture, and the rules of which GPUs run its code.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// A compute capability with its feature variant, such as `80`, `90a` or `103f`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    number: u16,
    variant: Variant,
}

/// Which features code may use. Each variant has all the features of those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Variant {
    /// Features that every later GPU has too.
    Generic,
    /// Suffix `f`: features of one family of GPUs.
    Family,
    /// Suffix `a`: features of exactly one GPU architecture.
    Specific,
}

/// Tegra chips share machine code with no other architecture.
const TEGRA: [u16; 8] = [32, 53, 62, 72, 87, 88, 101, 110];

impl Arch {
    /// The generic architecture with this number: 86 for compute capability 8.6.
    pub const fn new(number: u16) -> Self {
        Self { number, variant: Variant::Generic }
    }

    /// This number with another variant, if that exists: `a` starts at 90 and `f` at 100.
    pub fn with_variant(self, variant: Variant) -> Option<Self> {
        let first = match variant {
            Variant::Generic => 0,
            Variant::Specific => 90,
            Variant::Family => 100,
        };
        (self.number >= first).then_some(Self { number: self.number, variant })
    }

    /// 86 for `sm_86`.
    pub const fn number(self) -> u16 {
        self.number
    }

    /// 8 for `sm_86`.
    pub const fn major(self) -> u16 {
        self.number / 10
    }

    /// The feature variant.
    pub const fn variant(self) -> Variant {
        self.variant
    }

    /// This architecture without its suffix.
    pub const fn generic(self) -> Self {
        Self::new(self.number)
    }

    /// Whether machine code built for this architecture runs on `gpu`.
    pub fn code_runs_on(self, gpu: Arch) -> bool {
        let alone = TEGRA.contains(&self.number) || TEGRA.contains(&gpu.number);
        if alone || self.variant == Variant::Specific {
            return self.number == gpu.number;
        }
        self.major() == gpu.major() && self.number <= gpu.number
    }

    /// Whether the driver can compile this architecture's PTX for `gpu`.
    pub fn ptx_runs_on(self, gpu: Arch) -> bool {
        match self.variant {
            Variant::Generic => self.number <= gpu.number,
            Variant::Family | Variant::Specific => self.code_runs_on(gpu),
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.variant {
            Variant::Generic => "",
            Variant::Family => "f",
            Variant::Specific => "a",
        };
        write!(f, "{}{suffix}", self.number)
    }
}

/// Reads `86`, `8.6`, `sm_86`, `compute_86` or `90a`, in any letter case.
impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = |fix: &str| Error::syntax(text, "a GPU architecture", fix);
        let lower = text.trim().to_ascii_lowercase();
        let bare = ["sm_", "compute_", "sm"]
            .iter()
            .find_map(|prefix| lower.strip_prefix(prefix))
            .unwrap_or(&lower);
        let (digits, variant) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(digits), _) => (digits, Variant::Specific),
            (_, Some(digits)) => (digits, Variant::Family),
            _ => (bare, Variant::Generic),
        };
        let digits = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
            _ => digits.to_owned(),
        };
        let number = Some(&digits)
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
            .and_then(|digits| digits.parse::<u16>().ok())
            .ok_or_else(|| wrong("write it like `86`, `8.6`, `sm_86`, `80-real` or `90a`"))?;
        match number {
            1..20 => Err(wrong(&format!("write `{number}0` for compute capability {number}.0"))),
            20..300 => Self::new(number)
                .with_variant(variant)
                .ok_or_else(|| wrong("the suffix `a` starts at 90, and `f` at 100")),
            _ => Err(wrong("write `86` for compute capability 8.6")),
        }
    }
}

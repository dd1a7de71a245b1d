//! The standards of C and C++, and which of two is the later.

use std::fmt;

use crate::error::Error;

/// A standard of C or C++, such as `c++17`, `gnu++20` or `c11`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Standard {
    cxx: bool,
    gnu: bool,
    year: &'static str,
}

/// Each list is in the order of publication.
const CXX_YEARS: [&str; 7] = ["03", "11", "14", "17", "20", "23", "26"];
const C_YEARS: [&str; 7] = ["89", "90", "99", "11", "17", "2x", "23"];

/// Other names that compilers have for a year, most of them from before it was final.
const CXX_ALIASES: [(&str, &str); 7] = [
    ("98", "03"),
    ("0x", "11"),
    ("1y", "14"),
    ("1z", "17"),
    ("2a", "20"),
    ("2b", "23"),
    ("2c", "26"),
];
const C_ALIASES: [(&str, &str); 3] = [("9x", "99"), ("1x", "11"), ("18", "17")];

impl Standard {
    /// Reads a standard of C++, which CUDA shares: `c++17`, `gnu++17` or `17`.
    pub fn cxx(text: &str) -> Result<Self, Error> {
        Self::parse(text, true).ok_or_else(|| {
            Error::syntax(text, "a C++ standard", "write it like `c++17` or `c++20`")
        })
    }

    /// Reads a standard of C: `c11`, `gnu11` or `11`.
    pub fn c(text: &str) -> Result<Self, Error> {
        Self::parse(text, false)
            .ok_or_else(|| Error::syntax(text, "a C standard", "write it like `c11` or `c17`"))
    }

    /// The standard that a compiler's flag chooses, such as `-std=gnu++17` or `/std:c11`.
    pub fn of_flag(flag: &str) -> Option<Self> {
        let name =
            ["-std=", "--std=", "/std:"].iter().find_map(|start| flag.strip_prefix(start))?;
        Self::parse(name, name.contains("++"))
    }

    /// Whether it is a standard of C++, and not of C.
    pub fn is_cxx(self) -> bool {
        self.cxx
    }

    /// Whether it is a later standard of the same language than `other`.
    pub fn is_later_than(self, other: Self) -> bool {
        let rank = |standard: Self| {
            Self::years(standard.cxx).iter().position(|year| *year == standard.year)
        };
        self.cxx == other.cxx && rank(self) > rank(other)
    }

    /// This standard, or `minimum` if that is later. GNU extensions that were on stay on.
    #[must_use]
    pub fn at_least(self, minimum: Self) -> Self {
        if minimum.is_later_than(self) {
            Self { gnu: self.gnu || minimum.gnu, ..minimum }
        } else {
            self
        }
    }

    /// The last two digits of its year, such as `17`.
    pub fn year(self) -> &'static str {
        self.year
    }

    pub(crate) fn without_extensions(self) -> Self {
        Self { gnu: false, ..self }
    }

    pub(crate) fn msvc_flag(self) -> String {
        match (self.cxx, self.year) {
            (true, "03" | "11") => "/std:c++14".to_owned(),
            (true, "23" | "26") => "/std:c++latest".to_owned(),
            (false, "89" | "90" | "99") => "/std:c11".to_owned(),
            (false, "2x" | "23") => "/std:clatest".to_owned(),
            _ => format!("/std:{}", self.without_extensions()),
        }
    }

    fn years(cxx: bool) -> &'static [&'static str] {
        if cxx { &CXX_YEARS } else { &C_YEARS }
    }

    fn parse(text: &str, cxx: bool) -> Option<Self> {
        let lower = text.to_ascii_lowercase();
        let prefixes: &[&str] = if cxx { &["c++", "gnu++", "cxx", ""] } else { &["c", "gnu", ""] };
        let aliases: &[(&str, &str)] = if cxx { &CXX_ALIASES } else { &C_ALIASES };
        let written = prefixes.iter().find_map(|prefix| lower.strip_prefix(prefix))?;
        let alias = aliases.iter().find(|(alias, _)| *alias == written);
        let meant = alias.map_or(written, |(_, year)| year);
        let year = Self::years(cxx).iter().find(|year| **year == meant)?;
        Some(Self { cxx, gnu: lower.starts_with("gnu"), year })
    }
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dialect = if self.gnu { "gnu" } else { "c" };
        write!(f, "{dialect}{}{}", if self.cxx { "++" } else { "" }, self.year)
    }
}

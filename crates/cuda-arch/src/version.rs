//! Versions of toolkits and compilers, and requirements on them.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// A version such as 13.0.88.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version([u32; 3]);

/// `12.6` (any 12.6), `12.x`, or comparisons such as `>=12.4, <13`. Parse one from text.
///
/// This is not Cargo's grammar, in which `12.6` would admit 12.8.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VersionReq {
    text: String,
    /// Each holds the leading components of a version, and how a match may compare with them.
    bounds: Vec<(Vec<u32>, &'static str)>,
}

impl Version {
    /// From its three numbers.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self([major, minor, patch])
    }

    /// 13 for 13.0.88.
    pub const fn major(self) -> u32 {
        self.0[0]
    }

    /// 0 for 13.0.88.
    pub const fn minor(self) -> u32 {
        self.0[1]
    }

    /// The third number.
    pub const fn patch(self) -> u32 {
        self.0[2]
    }

    /// "13.0" for 13.0.88.
    pub fn release(self) -> String {
        format!("{}.{}", self.major(), self.minor())
    }
}

impl VersionReq {
    /// Whether `version` meets every bound.
    pub fn matches(&self, version: Version) -> bool {
        self.bounds.iter().all(|(leading, allowed)| {
            allowed.contains(match version.0[..leading.len()].cmp(leading) {
                std::cmp::Ordering::Less => '<',
                std::cmp::Ordering::Equal => '=',
                std::cmp::Ordering::Greater => '>',
            })
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.release(), self.0[2])
    }
}

impl fmt::Display for VersionReq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = components(text)
            .ok_or_else(|| Error::syntax(text, "a version", "write it like `12.6`"))?;
        parts.resize(3, 0);
        Ok(Self::new(parts[0], parts[1], parts[2]))
    }
}

impl FromStr for VersionReq {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = || {
            Error::syntax(
                text,
                "a version requirement",
                "write it like `12.6`, `12.x` or `>=12.4, <13`",
            )
        };
        let mut bounds = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let operator =
                [">=", "<=", "==", ">", "<", "="].into_iter().find(|op| rest.starts_with(op));
            let after = rest[operator.map_or(0, str::len)..].trim_start();
            let (number, tail) = after.split_at(after.find([',', ' ']).unwrap_or(after.len()));
            let number = [".x", ".X", ".*"]
                .iter()
                .find_map(|any| number.strip_suffix(any))
                .unwrap_or(number);
            bounds.push((components(number).ok_or_else(wrong)?, operator.unwrap_or("=")));
            rest = tail.trim_start_matches([',', ' ']);
        }
        if bounds.is_empty() {
            return Err(wrong());
        }
        Ok(Self { text: text.trim().to_owned(), bounds })
    }
}

fn components(text: &str) -> Option<Vec<u32>> {
    let parts: Vec<u32> = text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    (parts.len() <= 3).then_some(parts)
}

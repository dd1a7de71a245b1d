//! A request checked against one toolkit and one machine.

use std::collections::{BTreeMap, BTreeSet};

use crate::arch::{Arch, Variant};
use crate::error::Error;
use crate::request::{Entry, Request};
use crate::set::{ArchSet, Emit};
use crate::version::Version;

/// The architectures that a toolkit can build.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Support {
    version: Version,
    listed: BTreeSet<Arch>,
    default: Arch,
}

/// What is known of the GPUs in the machine that builds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Gpus {
    /// Nobody has looked.
    #[default]
    NotProbed,
    /// The architecture of each GPU.
    Found(Vec<Arch>),
    /// None was found, with the reason.
    Absent(String),
}

/// The result of [`Request::resolve`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Resolved {
    /// What to build.
    pub set: ArchSet,
    /// Each way in which the set differs from the request. Show these to the user.
    pub notices: Vec<String>,
}

impl Support {
    /// From a toolkit's version, what `nvcc --list-gpu-code` prints, and nvcc's default.
    pub fn new(version: Version, listed: impl IntoIterator<Item = Arch>, default: Arch) -> Self {
        Self { version, listed: listed.into_iter().map(Arch::generic).collect(), default }
    }

    /// The toolkit's version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The generic architectures, lowest first.
    pub fn listed(&self) -> impl DoubleEndedIterator<Item = Arch> + '_ {
        self.listed.iter().copied()
    }

    /// What nvcc builds when it is given no architecture.
    pub fn default_arch(&self) -> Arch {
        self.default
    }

    /// Whether the toolkit builds `arch`. nvcc lists no variants, so they go by its version.
    pub fn has(&self, arch: Arch) -> bool {
        self.listed.contains(&arch.generic()) && self.version >= variant_since(arch.variant())
    }

    /// An error for those of `archs` that the toolkit cannot build.
    pub fn check(&self, archs: impl IntoIterator<Item = Arch>) -> Result<(), Error> {
        let missing: BTreeSet<Arch> = archs.into_iter().filter(|arch| !self.has(*arch)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let mut by_reason: BTreeMap<String, Vec<Arch>> = BTreeMap::new();
        for arch in &missing {
            by_reason.entry(self.why_not(*arch)).or_default().push(*arch);
        }
        let reasons: Vec<String> = by_reason
            .into_iter()
            .map(|(reason, archs)| format!("{} ({reason})", join(archs)))
            .collect();
        Err(Error::Unsupported(format!(
            "CUDA {} cannot build for {}; it builds for {}. Change the list, choose another \
             toolkit, or mark an architecture as optional, as in `{}?`",
            self.version.release(),
            reasons.join(" or "),
            join(self.listed()),
            missing.first().unwrap_or(&self.default),
        )))
    }

    fn why_not(&self, arch: Arch) -> String {
        let (first, last) = match arch.number() {
            20 | 21 => (None, Some((8, 0))),
            30 | 32 => (None, Some((10, 2))),
            35 | 37 => (None, Some((11, 8))),
            50 | 52 | 53 | 60 | 61 | 62 | 70 | 72 => (None, Some((12, 9))),
            75 | 80 | 86 | 87 | 89 | 90 => (Some((11, 8)), None),
            100 | 120 => (Some((12, 8)), None),
            101 => (Some((12, 8)), Some((12, 9))),
            103 | 121 => (Some((12, 9)), None),
            88 | 110 => (Some((13, 0)), None),
            _ => (None, None),
        };
        let version = |(major, minor)| Version::new(major, minor, 0);
        let first = first.map(version).max(Some(variant_since(arch.variant())));
        match (first, last.map(version)) {
            (Some(first), _) if self.version < first => {
                format!("the first toolkit that does is CUDA {}", first.release())
            }
            (_, Some(last)) => format!("the last toolkit that does is CUDA {}", last.release()),
            _ => "no such architecture is known to it".to_owned(),
        }
    }

    /// `all` and `all-major`: machine code, and PTX for the newest major architecture.
    fn insert_all(&self, only_major: bool, set: &mut ArchSet) {
        let is_major =
            |arch: &Arch| arch.number().is_multiple_of(10) || self.listed.first() == Some(arch);
        for arch in self.listed().filter(|arch| !only_major || is_major(arch)) {
            set.insert(arch, Emit::Code);
        }
        if let Some(newest) = self.listed().rfind(is_major) {
            set.insert(newest, Emit::Ptx);
        }
    }
}

impl Request {
    /// The explicit architectures that this request means for a toolkit and a machine.
    pub fn resolve(&self, support: &Support, gpus: &Gpus) -> Result<Resolved, Error> {
        let mut resolved = Resolved::default();
        let mut wanted = Vec::new();
        for entry in &self.entries {
            match *entry {
                Entry::One { arch, optional: true, .. } if !support.has(arch) => {
                    resolved.notices.push(format!(
                        "the optional architecture {arch} is left out: CUDA {} cannot build it",
                        support.version.release()
                    ));
                }
                Entry::One { arch, emit, .. } => wanted.push((arch, emit)),
                Entry::All => support.insert_all(false, &mut resolved.set),
                Entry::AllMajor => support.insert_all(true, &mut resolved.set),
                Entry::Native => wanted.extend(native(support, gpus, &mut resolved.notices)?),
            }
        }
        support.check(wanted.iter().map(|(arch, _)| *arch))?;
        wanted.iter().for_each(|(arch, emit)| resolved.set.insert(*arch, *emit));
        for (arch, emit) in wanted {
            if emit.code() && !resolved.set.get(arch).is_some_and(Emit::code) {
                resolved.notices.push(format!(
                    "machine code for {arch} comes from {arch}f: nvcc cannot build both"
                ));
            }
        }
        resolved.notices.dedup();
        if resolved.set.is_empty() && !self.entries.is_empty() {
            return Err(Error::Unsupported(format!(
                "CUDA {} builds none of the optional architectures `{self}`; add one of {}",
                support.version.release(),
                join(support.listed())
            )));
        }
        Ok(resolved)
    }
}

fn native(
    support: &Support,
    gpus: &Gpus,
    notices: &mut Vec<String>,
) -> Result<Vec<(Arch, Emit)>, Error> {
    let found = match gpus {
        Gpus::Found(found) if !found.is_empty() => found,
        Gpus::Absent(reason) => return Err(Error::NoGpu(reason.clone())),
        _ => return Err(Error::NoGpu("none was found".to_owned())),
    };
    let pick = |gpu: &Arch| match support.listed().rfind(|arch| arch <= gpu) {
        Some(older) if older != *gpu => {
            notices.push(format!(
                "the local GPU is {gpu}, which CUDA {} does not know; it gets PTX for {older}",
                support.version.release()
            ));
            (older, Emit::Ptx)
        }
        _ => (*gpu, Emit::Code),
    };
    Ok(found.iter().map(pick).collect())
}

fn variant_since(variant: Variant) -> Version {
    match variant {
        Variant::Generic => Version::new(0, 0, 0),
        Variant::Specific => Version::new(12, 0, 0),
        Variant::Family => Version::new(12, 9, 0),
    }
}

fn join(archs: impl IntoIterator<Item = Arch>) -> String {
    archs.into_iter().map(|arch| arch.to_string()).collect::<Vec<_>>().join(", ")
}

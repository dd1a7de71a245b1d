//! What has changed in the figures of kernels, since the build before or since a saved baseline.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::survey::{self, FoundKernel, Survey};
use crate::error::{Error, KernelError};

const BASELINE_VERSION: u32 = 1;

/// A kernel as a baseline has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of `Kernel`, and its first owner")]
pub struct Figures {
    pub name: String,
    pub architecture: String,
    pub target: String,
    pub registers: u64,
    pub spill_bytes: u64,
    pub stack_bytes: u64,
    pub shared_bytes: u64,
    pub constant_bytes: u64,
    pub code_bytes: u64,
}

/// How a kernel differs from what it is compared with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    /// Its figures are the same, or there is nothing to compare with.
    None,
    /// It was not there.
    New,
    /// It had these other figures.
    From(Figures),
}

/// What [`Survey::compare`] has found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Comparison {
    /// The change of each of the survey's kernels, in their order.
    pub changes: Vec<Change>,
    /// The kernels that are no longer there.
    pub gone: Vec<Figures>,
}

/// The figures of some kernels, to keep in a file and to compare with later.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    kernels: Vec<Figures>,
}

impl FoundKernel {
    /// The figures by which it is compared.
    pub fn figures(&self) -> Figures {
        let kernel = &self.kernel;
        Figures {
            name: kernel.name.clone(),
            architecture: kernel.arch.to_string(),
            target: self.owners.first().cloned().unwrap_or_default(),
            registers: kernel.registers.into(),
            spill_bytes: kernel.spill_bytes,
            stack_bytes: kernel.stack_bytes,
            shared_bytes: kernel.shared_bytes,
            constant_bytes: kernel.constant_bytes,
            code_bytes: kernel.code_bytes,
        }
    }
}

impl Figures {
    /// A short name for each of the [`numbers`](Self::numbers).
    pub const TITLES: [&str; 6] = ["registers", "spills", "stack", "shared", "constant", "code"];

    /// The numbers, in the order of the fields.
    pub fn numbers(&self) -> [u64; 6] {
        [
            self.registers,
            self.spill_bytes,
            self.stack_bytes,
            self.shared_bytes,
            self.constant_bytes,
            self.code_bytes,
        ]
    }

    fn identity(&self) -> (String, String) {
        (self.name.clone(), self.architecture.clone())
    }
}

impl Survey {
    /// Compares the kernels with `baseline`, or without one with those of the build before.
    ///
    /// Kernels of one name are paired by their figures first, then by their target, and then in order.
    pub fn compare(&self, baseline: Option<Baseline>) -> Comparison {
        let now = figures_of(&self.kernels);
        let before = match baseline {
            Some(baseline) => baseline.kernels,
            None => figures_of(self.before.as_ref().unwrap_or(&self.kernels)),
        };
        let mut unpaired: BTreeMap<_, Vec<Figures>> = BTreeMap::new();
        for earlier in before {
            unpaired.entry(earlier.identity()).or_default().push(earlier);
        }
        let mut changes = vec![Change::New; now.len()];
        let rules: [fn(&Figures, &Figures) -> bool; 3] = [
            |one, other| one.numbers() == other.numbers(),
            |one, other| one.target == other.target,
            |_, _| true,
        ];
        for fits in rules {
            for (current, change) in now.iter().zip(&mut changes) {
                if *change == Change::New
                    && let Some(others) = unpaired.get_mut(&current.identity())
                    && let Some(at) = others.iter().position(|other| fits(current, other))
                {
                    let earlier = others.remove(at);
                    let is_same = earlier.numbers() == current.numbers();
                    *change = if is_same { Change::None } else { Change::From(earlier) };
                }
            }
        }
        Comparison { changes, gone: unpaired.into_values().flatten().collect() }
    }
}

impl Baseline {
    /// The present figures of a survey's kernels.
    pub fn of(survey: &Survey) -> Self {
        let mut kernels = figures_of(&survey.kernels);
        kernels.sort_by_cached_key(|kernel| (kernel.identity(), kernel.target.clone()));
        Self { version: BASELINE_VERSION, kernels }
    }

    /// Reads what [`write`](Self::write) has written.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = survey::read(path)?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let reason = match serde_json::from_slice(json) {
            Ok(baseline @ Self { version: BASELINE_VERSION, .. }) => return Ok(baseline),
            Ok(Self { version, .. }) => {
                format!("it has version {version}, which a newer cubuild has written")
            }
            Err(error) => error.to_string(),
        };
        Err(KernelError::Baseline { path: path.to_owned(), reason }.into())
    }

    /// Writes it as JSON.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let text = serde_json::to_string_pretty(self).unwrap_or_default() + "\n";
        let path = &std::path::absolute(path).map_err(Error::io("write", path))?;
        cubuild_os::write_atomically(path, text.as_bytes()).map_err(Error::io("write", path))
    }
}

fn figures_of(kernels: &[FoundKernel]) -> Vec<Figures> {
    kernels.iter().map(FoundKernel::figures).collect()
}

//! What has changed in the figures of kernels, since the build before or since a saved baseline.

use std::collections::BTreeMap;
use std::path::Path;

use cubuild::model::BuildError;
use serde::{Deserialize, Serialize};

use super::survey::{self, FoundKernel};
use crate::error::Error;

const BASELINE_VERSION: u32 = 1;

/// A kernel as a baseline has it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Figures {
    pub(super) name: String,
    pub(super) architecture: String,
    pub(super) target: String,
    pub(super) registers: u64,
    pub(super) spill_bytes: u64,
    pub(super) stack_bytes: u64,
    pub(super) shared_bytes: u64,
    pub(super) constant_bytes: u64,
    pub(super) code_bytes: u64,
}

#[derive(Clone, PartialEq)]
pub(super) enum Change {
    None,
    New,
    From(Figures),
}

#[derive(Serialize, Deserialize)]
struct Baseline {
    version: u32,
    kernels: Vec<Figures>,
}

impl Figures {
    pub(super) const TITLES: [&str; 6] =
        ["registers", "spills", "stack", "shared", "constant", "code"];

    pub(super) fn of(FoundKernel { kernel, owners, .. }: &FoundKernel) -> Self {
        Self {
            name: kernel.name.clone(),
            architecture: kernel.arch.to_string(),
            target: owners.first().cloned().unwrap_or_default(),
            registers: kernel.registers.into(),
            spill_bytes: kernel.spill_bytes,
            stack_bytes: kernel.stack_bytes,
            shared_bytes: kernel.shared_bytes,
            constant_bytes: kernel.constant_bytes,
            code_bytes: kernel.code_bytes,
        }
    }

    /// The numbers, in the order of [`TITLES`](Self::TITLES).
    pub(super) fn numbers(&self) -> [u64; 6] {
        [
            self.registers,
            self.spill_bytes,
            self.stack_bytes,
            self.shared_bytes,
            self.constant_bytes,
            self.code_bytes,
        ]
    }
}

/// The change of each of `now`, and those of `before` that are gone.
///
/// Kernels of one name are paired by their figures first, then by their target, and then in order.
pub(super) fn compare(now: &[Figures], before: Vec<Figures>) -> (Vec<Change>, Vec<Figures>) {
    let mut unpaired: BTreeMap<(String, String), Vec<Figures>> = BTreeMap::new();
    for earlier in before {
        unpaired
            .entry((earlier.name.clone(), earlier.architecture.clone()))
            .or_default()
            .push(earlier);
    }
    let mut changes = vec![Change::New; now.len()];
    let rules: [fn(&Figures, &Figures) -> bool; 3] = [
        |one, other| one.numbers() == other.numbers(),
        |one, other| one.target == other.target,
        |_, _| true,
    ];
    for fits in rules {
        for (current, change) in
            now.iter().zip(&mut changes).filter(|(_, change)| **change == Change::New)
        {
            let Some(others) =
                unpaired.get_mut(&(current.name.clone(), current.architecture.clone()))
            else {
                continue;
            };
            if let Some(earlier) =
                others.iter().position(|other| fits(current, other)).map(|at| others.remove(at))
            {
                *change = if earlier.numbers() == current.numbers() {
                    Change::None
                } else {
                    Change::From(earlier)
                };
            }
        }
    }
    (changes, unpaired.into_values().flatten().collect())
}

pub(super) fn save_baseline(path: &Path, mut kernels: Vec<Figures>) -> Result<(), Error> {
    kernels.sort_by_cached_key(|kernel| {
        (kernel.name.clone(), kernel.architecture.clone(), kernel.target.clone())
    });
    let text = serde_json::to_string_pretty(&Baseline { version: BASELINE_VERSION, kernels })
        .unwrap_or_default();
    let path = &std::path::absolute(path).map_err(BuildError::io("write", path))?;
    Ok(cubuild_os::write_atomically(path, (text + "\n").as_bytes())
        .map_err(BuildError::io("write", path))?)
}

pub(super) fn read_baseline(path: &Path) -> Result<Vec<Figures>, Error> {
    let unusable = |reason| Error::Baseline { path: path.to_owned(), reason };
    let bytes = survey::read(path)?;
    match serde_json::from_slice::<Baseline>(
        bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes),
    ) {
        Ok(Baseline { version: BASELINE_VERSION, kernels }) => Ok(kernels),
        Ok(Baseline { version, .. }) => {
            Err(unusable(format!("it has version {version}, which a newer cubuild has written")))
        }
        Err(error) => Err(unusable(error.to_string())),
    }
}

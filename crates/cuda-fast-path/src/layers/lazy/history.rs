//! Which of a file's kernels have run, as a text in the user's cache.
//!
//! Its first line is the digest of the package that they ran from, and each other has the GPUs and a
//! kernel. A use from a newer package starts the list anew, so it follows what the user is working on.
//! It only decides what is compiled early, so a list that is lost or damaged does no harm.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use cubuild_os::{CacheFolder, Digest, lock_patiently, open_lock};
use cuda_arch::Arch;

use super::package::{Package, Wanted};

/// What stands for the whole file. It is no symbol.
const FILE: &str = "*";

pub(super) struct History<'p> {
    package: &'p Package,
    path: PathBuf,
}

impl<'p> History<'p> {
    /// There is none if the build had no cache.
    pub(super) fn of(package: &'p Package) -> Option<Self> {
        let origin = &package.origin;
        let name = Digest::of_parts([&origin.source].into_iter().chain(&origin.defines));
        let path = CacheFolder::USED_KERNELS.path_in(origin.cache.as_ref()?).join(name.to_string());
        Some(Self { package, path })
    }

    /// What has been used, and the package still has, each with the GPUs that it was for.
    pub(super) fn read(&self) -> BTreeSet<(Wanted, Vec<Arch>)> {
        let text = std::fs::read_to_string(&self.path).unwrap_or_default();
        let kernels = self.package.kernels.iter().map(|(symbol, _)| Wanted::Kernel(symbol.clone()));
        let all = kernels.chain([Wanted::File]).filter(|_| !text.is_empty());
        let named: Vec<(String, Wanted)> = all.map(|wanted| (self.name(&wanted), wanted)).collect();
        let mut used = BTreeSet::new();
        for (gpus, name) in text.lines().filter_map(|line| line.split_once(' ')) {
            let gpus: Vec<Arch> = gpus.split(',').filter_map(|gpu| gpu.parse().ok()).collect();
            let matches = named.iter().filter(|(other, _)| other == name);
            used.extend(matches.map(|(_, wanted)| (wanted.clone(), gpus.clone())));
        }
        used
    }

    pub(super) fn add(&self, wanted: &Wanted, gpus: &[Arch]) -> io::Result<()> {
        self.path.parent().map(std::fs::create_dir_all).transpose()?;
        let mut file = open_lock(&self.path)?;
        lock_patiently(|| file.try_lock())?;
        let gpus = Vec::from_iter(gpus.iter().map(Arch::to_string)).join(",");
        let (first, line) =
            (format!("{}\n", self.package.digest()), format!("{gpus} {}\n", self.name(wanted)));
        let text = io::read_to_string(&file).unwrap_or_default();
        if !text.starts_with(&first) {
            std::fs::write(&self.path, first + &line)
        } else if !text.split_inclusive('\n').any(|other| other == line) {
            file.write_all(line.as_bytes())
        } else {
            Ok(())
        }
    }

    /// A kernel goes by its id if it has one, since its symbol may hold the module id.
    fn name(&self, wanted: &Wanted) -> String {
        match wanted {
            Wanted::Kernel(symbol) => {
                self.package.id_of(symbol).map_or(symbol.clone(), |id| id.to_string())
            }
            Wanted::File => FILE.to_owned(),
        }
    }
}

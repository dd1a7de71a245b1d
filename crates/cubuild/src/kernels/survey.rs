//! Reading the kernels of a build, or of any binary.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use cuda_arch::Supports;
use cuda_kernels::Kernel;
use cuda_model::Product;
use cuda_model::internal::near_miss;

use super::history;
use crate::error::{Error, KernelError, RequestError};
use crate::plan::Plan;

/// The kernels of some files.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Survey {
    /// Each is listed once even if several files have it, and as it is after its device link.
    pub kernels: Vec<FoundKernel>,
    /// The kernels from before the last build, if that has replaced any of the files.
    pub before: Option<Vec<FoundKernel>>,
}

/// A kernel, with where it was found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FoundKernel {
    /// Its name and its figures.
    pub kernel: Kernel,
    /// The first file that has it.
    pub path: PathBuf,
    /// Each target that has it with these very figures, or the binary's name.
    pub owners: Vec<String>,
}

/// Which kernels count. By default, those are all that have machine code.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Takes only the kernels for these architectures.
    pub architectures: Option<Supports>,
    /// Also takes those that have only PTX for an architecture.
    pub with_ptx: bool,
}

impl Survey {
    /// Reads a program, a library, an object, a fatbin or a cubin.
    pub fn of_file(path: &Path, selection: &Selection) -> Result<Self, Error> {
        let files = [(cubuild_os::path_text(path), path.to_owned())];
        Ok(Self { kernels: Reader::new(selection).read(&files)?, before: None })
    }

    /// Reads the outputs of `targets`, or of all if there are none. They must have been built.
    pub fn of_build(plan: &Plan, targets: &[String], selection: &Selection) -> Result<Self, Error> {
        plan.remember_kernels();
        let is_chosen = |product: &&Product| {
            let mut names = [&product.name].into_iter().chain(&product.group);
            targets.is_empty() || names.any(|name| targets.contains(name))
        };
        let (mut now, mut then) = (Vec::new(), Vec::new());
        for product in history::with_kernels(plan).filter(is_chosen) {
            for file in product.code_files() {
                let path = PathBuf::from(plan.graph.layout.absolute(&file));
                let earlier = history::before(plan, &file).unwrap_or_else(|| path.clone());
                then.push((product.name.clone(), earlier));
                now.push((product.name.clone(), path));
            }
        }
        let mut reader = Reader::new(selection);
        let kernels = reader.read(&now)?;
        Ok(Self { kernels, before: (then != now).then(|| reader.read(&then).ok()).flatten() })
    }

    /// Keeps the kernels that [match](Kernel::matches) all `patterns`. It is an error if none does.
    pub fn matching(mut self, patterns: &[String]) -> Result<Self, Error> {
        let matches = |found: &FoundKernel| patterns.iter().all(|word| found.kernel.matches(word));
        if !self.kernels.iter().any(matches) {
            let names =
                self.kernels.iter().map(|found| cuda_kernels::short_name(&found.kernel.name));
            let pattern = patterns.join(" ");
            let fix = near_miss(&pattern, names.filter_map(|name| name.split('<').next()));
            let fix = fix.unwrap_or_else(|| "`cubuild kernels` lists them".to_owned());
            return Err(KernelError::Unknown { pattern, fix }.into());
        }
        self.kernels.retain(matches);
        self.before.iter_mut().for_each(|before| before.retain(matches));
        Ok(self)
    }
}

/// Reads each file once.
struct Reader<'a> {
    selection: &'a Selection,
    files: HashMap<PathBuf, Vec<Kernel>>,
}

impl<'a> Reader<'a> {
    fn new(selection: &'a Selection) -> Self {
        Self { selection, files: HashMap::new() }
    }

    /// The kernels of `files`, each of which comes with its owner's name.
    fn read(&mut self, files: &[(String, PathBuf)]) -> Result<Vec<FoundKernel>, Error> {
        let (mut all, mut places) = (Vec::new(), HashMap::new());
        for (owner, path) in files {
            for kernel in self.kernels(path)? {
                let figures = [
                    kernel.registers.into(),
                    kernel.spill_bytes,
                    kernel.stack_bytes,
                    kernel.shared_bytes,
                    kernel.code_bytes,
                ];
                let key = (kernel.symbol.clone(), kernel.arch, kernel.is_relocatable, figures);
                let place = *places.entry(key).or_insert_with(|| {
                    let (kernel, path) = (kernel.clone(), path.clone());
                    all.push(FoundKernel { kernel, path, owners: Vec::new() });
                    all.len() - 1
                });
                let owners = &mut all[place].owners;
                owners.extend((owners.last() != Some(owner)).then(|| owner.clone()));
            }
        }
        let kernels = all.iter().map(|found| &found.kernel);
        let linked: HashSet<_> = kernels
            .filter(|kernel| !kernel.is_relocatable && !kernel.is_ptx)
            .map(identity)
            .collect();
        all.retain(|found| {
            !found.kernel.is_relocatable || !linked.contains(&identity(&found.kernel))
        });
        Ok(all)
    }

    fn kernels(&mut self, path: &Path) -> Result<&[Kernel], Error> {
        if !self.files.contains_key(path) {
            let bytes = read(path)?;
            let mut kernels = cuda_kernels::kernels(&bytes).map_err(|why| damaged(path, why))?;
            if self.selection.with_ptx {
                let compiled: HashSet<_> = kernels.iter().map(identity).collect();
                let in_ptx = cuda_kernels::ptx_kernels(&bytes).into_iter();
                kernels.extend(in_ptx.filter(|kernel| !compiled.contains(&identity(kernel))));
            }
            if let Some(wanted) = &self.selection.architectures {
                kernels.retain(|kernel| wanted.includes(kernel.arch));
            }
            self.files.insert(path.to_owned(), kernels);
        }
        Ok(&self.files[path])
    }
}

fn identity(kernel: &Kernel) -> (String, cuda_arch::Arch) {
    (kernel.symbol.clone(), kernel.arch)
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, RequestError> {
    let unreadable = |source| RequestError::Unreadable { doing: "read", path: path.into(), source };
    std::fs::read(path).map_err(unreadable)
}

pub(super) fn damaged(path: &Path, why: cuda_kernels::Damaged) -> RequestError {
    RequestError::DamagedBinary { path: path.to_owned(), reason: why.to_string() }
}

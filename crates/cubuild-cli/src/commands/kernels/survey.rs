//! The kernels that `kernels` and `asm` look at: those of a build, of one source, or of any binary.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use clap::Args;
use cubuild::arch::Supports;

use cubuild::{Loaded, Plan};
use cuda_kernels::Kernel;

use crate::building::{Build, history, tools, with_budget_actions};
use crate::error::Error;
use crate::options::{BackendName, Options};
use crate::session::Session;
use crate::single_file::is_source;

/// Where the kernels are.
#[derive(Args)]
pub(crate) struct Subject {
    /// Read this binary, or build this one source, in place of the project
    #[arg(long, value_name = "FILE")]
    pub(crate) file: Option<PathBuf>,
    /// Build and read only this target
    #[arg(long, value_name = "TARGET", conflicts_with = "file")]
    of: Vec<String>,
    /// Show only these of the architectures, such as 90 or ">=80"
    #[arg(long, value_name = "LIST")]
    only: Option<Supports>,
}

/// Which kernels count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Code {
    /// Those that have machine code.
    Machine,
    /// Also those that have only PTX for an architecture.
    MachineOrPtx,
}

/// A kernel, with where it was found.
#[derive(Clone)]
pub(crate) struct FoundKernel {
    pub(crate) kernel: Kernel,
    /// The first file that has it.
    pub(crate) path: PathBuf,
    /// Each target that has it with these very figures, or the binary's name.
    pub(crate) owners: Vec<String>,
}

pub(crate) struct Survey {
    /// The plan of the build, unless a binary was read.
    pub(crate) plan: Option<Plan>,
    pub(crate) entries: Vec<FoundKernel>,
    /// The kernels from before the last build, if that has replaced any of the files.
    pub(crate) before: Option<Vec<FoundKernel>>,
}

/// A file with its owner's name.
type Owned = (String, PathBuf);

impl Subject {
    /// Takes one of the words that were given as patterns for the file, if it names one.
    pub(crate) fn take_file(&mut self, words: &mut Vec<String>) {
        let is_file =
            |word: &String| Path::new(word).is_file() || word.contains('/') || is_source(word);
        if let Some(at) = words.iter().position(is_file).filter(|_| self.file.is_none()) {
            self.file = Some(words.remove(at).into());
        }
    }

    /// Whether no option narrows what is read.
    pub(crate) fn is_whole(&self) -> bool {
        self.of.is_empty() && self.only.is_none()
    }

    /// Brings the build up to date, and reads its kernels. Finding none is an error.
    pub(crate) fn survey(
        &self,
        session: &Session,
        options: &Options,
        code: Code,
    ) -> Result<Survey, Error> {
        let survey = self.read(session, options, code)?;
        if !survey.entries.is_empty() {
            return Ok(survey);
        }
        let what = self
            .file
            .as_ref()
            .map_or("the build".to_owned(), |path| format!("`{}`", path.display()));
        Err(match self.only.clone() {
            Some(list) => Error::NoKernelFor(what, list),
            None => Error::NoKernel(what),
        })
    }

    /// Budgets are not checked, since the user may have come to see a kernel that is over one.
    fn read(&self, session: &Session, options: &Options, code: Code) -> Result<Survey, Error> {
        let mut reader = Reader { code, files: HashMap::new() };
        if let Some(path) = self.file.as_ref().filter(|_| options.single_file.is_none()) {
            let entries =
                self.entries(&[(cubuild_os::path_text(path), path.clone())], &mut reader)?;
            return Ok(Survey { plan: None, entries, before: None });
        }
        let mut build = Build::planned_by(session, options, Loaded::plan)?;
        let whole = (options.backend() != BackendName::Direct).then(|| build.plan.clone());
        let had_budgets = build.plan.remove_budgets();
        let built = build.run(&self.of);
        // Whoever runs Ninja or Make by hand next must still have the budgets checked.
        if let Some(whole) = whole.filter(|_| had_budgets) {
            tools::generate(session, options, &with_budget_actions(whole), options.backend())?;
        }
        built?;
        let plan = build.plan;
        history::record(&plan);

        let (mut now, mut then) = (Vec::new(), Vec::new());
        let is_chosen = |name: &String, group: &Option<String>| {
            self.of.is_empty()
                || self.of.iter().any(|goal| goal == name || Some(goal) == group.as_ref())
        };
        for product in
            history::with_kernels(&plan).filter(|product| is_chosen(&product.name, &product.group))
        {
            for file in product.code_files() {
                let path = PathBuf::from(plan.graph.layout.absolute(&file));
                then.push((
                    product.name.clone(),
                    history::before(&plan, &file).unwrap_or_else(|| path.clone()),
                ));
                now.push((product.name.clone(), path));
            }
        }
        let entries = self.entries(&now, &mut reader)?;
        let before = (then != now).then(|| self.entries(&then, &mut reader).ok()).flatten();
        Ok(Survey { plan: Some(plan), entries, before })
    }

    /// Lists a kernel once even if several files have it, and as it is after its device link.
    fn entries(&self, files: &[Owned], reader: &mut Reader) -> Result<Vec<FoundKernel>, Error> {
        let mut entries: Vec<FoundKernel> = Vec::new();
        let mut places = HashMap::new();
        for (owner, path) in files {
            let wanted =
                |kernel: &&Kernel| self.only.as_ref().is_none_or(|list| list.includes(kernel.arch));
            for kernel in reader.kernels(path)?.iter().filter(wanted) {
                let figures = [
                    kernel.registers.into(),
                    kernel.spill_bytes,
                    kernel.stack_bytes,
                    kernel.shared_bytes,
                    kernel.code_bytes,
                ];
                let key = (kernel.symbol.clone(), kernel.arch, kernel.is_relocatable, figures);
                let place = *places.entry(key).or_insert(entries.len());
                if place == entries.len() {
                    entries.push(FoundKernel {
                        kernel: kernel.clone(),
                        path: path.clone(),
                        owners: Vec::new(),
                    });
                }
                let owners = &mut entries[place].owners;
                owners.extend((owners.last() != Some(owner)).then(|| owner.clone()));
            }
        }
        let linked = entries
            .iter()
            .filter(|FoundKernel { kernel, .. }| !kernel.is_relocatable && !kernel.is_ptx);
        let linked: HashSet<_> =
            linked.map(|entry| (entry.kernel.symbol.clone(), entry.kernel.arch)).collect();
        entries.retain(|FoundKernel { kernel, .. }| {
            !kernel.is_relocatable || !linked.contains(&(kernel.symbol.clone(), kernel.arch))
        });
        Ok(entries)
    }
}

/// Reads each file once.
struct Reader {
    code: Code,
    files: HashMap<PathBuf, Vec<Kernel>>,
}

impl Reader {
    fn kernels(&mut self, path: &Path) -> Result<&[Kernel], Error> {
        if !self.files.contains_key(path) {
            let bytes = read(path)?;
            let mut kernels = cuda_kernels::kernels(&bytes).map_err(|why| damaged(path, why))?;
            if self.code == Code::MachineOrPtx {
                let compiled: HashSet<_> =
                    kernels.iter().map(|kernel| (kernel.symbol.clone(), kernel.arch)).collect();
                let in_ptx = cuda_kernels::ptx_kernels(&bytes).into_iter();
                kernels
                    .extend(in_ptx.filter(|kernel| {
                        !compiled.contains(&(kernel.symbol.clone(), kernel.arch))
                    }));
            }
            self.files.insert(path.to_owned(), kernels);
        }
        Ok(&self.files[path])
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(Error::unusable("read", path))
}

pub(crate) fn damaged(path: &Path, why: cuda_kernels::Damaged) -> Error {
    cubuild::RequestError::DamagedBinary { path: path.to_owned(), reason: why.to_string() }.into()
}

pub(super) fn no_such_kernel(pattern: &str, entries: &[FoundKernel]) -> Error {
    let names = entries
        .iter()
        .filter_map(|entry| cuda_kernels::short_name(&entry.kernel.name).split('<').next());
    let fix = cubuild::model::internal::near_miss(pattern, names);
    let fix = fix.unwrap_or_else(|| "`cubuild kernels` lists them".to_owned());
    Error::UnknownKernel { pattern: pattern.to_owned(), fix }
}

//! Where `kernels` and `asm` look: in a build, in one source, or in any binary.

use std::path::{Path, PathBuf};

use clap::Args;
use cubuild::arch::Supports;
use cubuild::kernels::{Selection, Survey};
use cubuild::{Loaded, Plan};

use crate::building::{Build, tools, with_budget_actions};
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
    ///
    /// Also returns the plan of the build, unless a binary was read.
    pub(crate) fn survey(
        &self,
        session: &Session,
        options: &Options,
        mut selection: Selection,
    ) -> Result<(Survey, Option<Plan>), Error> {
        selection.architectures.clone_from(&self.only);
        let (survey, plan) = match self.file.as_ref().filter(|_| options.single_file.is_none()) {
            Some(binary) => (Survey::of_file(binary, &selection)?, None),
            None => {
                let plan = self.build(session, options)?;
                (Survey::of_build(&plan, &self.of, &selection)?, Some(plan))
            }
        };
        if !survey.kernels.is_empty() {
            return Ok((survey, plan));
        }
        let file = self.file.as_ref().map(|path| format!("`{}`", path.display()));
        let what = file.unwrap_or_else(|| "the build".to_owned());
        Err(match selection.architectures {
            Some(list) => Error::NoKernelFor(what, list),
            None => Error::NoKernel(what),
        })
    }

    /// Budgets are not checked, since the user may have come to see a kernel that is over one.
    fn build(&self, session: &Session, options: &Options) -> Result<Plan, Error> {
        let mut build = Build::planned_by(session, options, Loaded::plan)?;
        let whole = (options.backend() != BackendName::Direct).then(|| build.plan.clone());
        let had_budgets = build.plan.remove_budgets();
        let built = build.run(&self.of);
        // Whoever runs Ninja or Make by hand next must still have the budgets checked.
        if let Some(whole) = whole.filter(|_| had_budgets) {
            tools::generate(session, options, &with_budget_actions(whole), options.backend())?;
        }
        built.map(|()| build.plan)
    }
}

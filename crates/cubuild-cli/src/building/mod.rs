//! The build that `build`, `run`, `test`, `install`, `kernels` and `asm` all start with.

pub(crate) mod last_choices;
pub(crate) mod tools;

use backend_make::Make;
use backend_ninja::Ninja;
use cubuild::model::Backend;
use cubuild::{Config, Loaded, Plan};

use self::tools::tool_options;
use crate::error::Error;
use crate::options::{BackendName, Options};
use crate::output::progress::Progress;
use crate::session::Session;

/// A planned project, with all that is needed to build it.
pub(crate) struct Build<'a> {
    session: &'a Session,
    options: &'a Options,
    config: Config,
    pub(crate) plan: Plan,
}

impl<'a> Build<'a> {
    /// Loads and plans the project, with its budgets among the actions.
    pub(crate) fn new(session: &'a Session, options: &'a Options) -> Result<Self, Error> {
        Self::planned_by(session, options, |loaded| loaded.plan().map(with_budget_actions))
    }

    pub(crate) fn planned_by(
        session: &'a Session,
        options: &'a Options,
        plan: impl FnOnce(Loaded) -> Result<Plan, cubuild::Error>,
    ) -> Result<Self, Error> {
        let (config, loaded) = session.load(options, options.backend() == BackendName::Direct)?;
        Ok(Self { session, options, config, plan: plan(loaded)? })
    }

    /// Builds `goals` with the backend that the options name, and shows its progress.
    pub(crate) fn run(&self, goals: &[String]) -> Result<(), Error> {
        let (Self { options, plan, .. }, backend) = (self, self.backend()?);
        goals.iter().try_for_each(|name| plan.goal(name).map(drop))?;
        let mut progress = Progress::new(plan, options, self.session.started);
        self.list_for_watch(goals);
        let result = plan.build(&*backend, goals, &mut |event| progress.event(event));
        self.list_for_watch(goals);
        if result.as_ref().is_ok_and(|summary| summary.ran > 0) && !options.lazy {
            plan.remember_kernels();
        }
        if result.is_ok() && options.sanitize.is_empty() && !options.emulate && !options.lazy {
            last_choices::record(plan);
        }
        progress.finish(result.as_ref().ok(), goals)?;
        result?;
        Ok(())
    }

    /// Lists what `goals` depend on, if `watch` has started this process.
    pub(crate) fn list_for_watch(&self, goals: &[String]) {
        if let Some(list) = &self.options.list_inputs {
            self.plan.list_for_watcher(list, goals, self.options.backend() == BackendName::Direct);
        }
    }

    fn backend(&self) -> Result<Box<dyn Backend>, Error> {
        let Self { session, options, config, plan } = self;

        Ok(match options.backend() {
            BackendName::Direct => Box::new(session.direct(config, options)?),
            _ if options.verify || options.timings => {
                return Err(Error::NeedsDirectBackend("--verify and --timings"));
            }
            _ if options.keep_warm || !options.without.is_empty() => {
                return Err(Error::NeedsDirectBackend("--keep-warm and --without"));
            }
            BackendName::Ninja => {
                Box::new(Ninja::new(tool_options(session, options, plan, "ninja")))
            }
            BackendName::Make => Box::new(Make::new(tool_options(session, options, plan, "make"))),
        })
    }
}

/// `plan` with an action for each budget, in which this program does the check.
pub(crate) fn with_budget_actions(plan: Plan) -> Plan {
    let Ok(program) = std::env::current_exe() else { return plan };
    plan.with_budget_actions(&[cubuild_os::path_text(program), "check-budget".to_owned()])
}

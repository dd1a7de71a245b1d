//! `generate`: files for Ninja, Make or an editor.

use clap::ValueEnum;
use cubuild::editors::{self, Generated};
use cubuild::model::BuildError;
use serde_json::json;

use crate::building::{tools, with_budget_actions};
use crate::error::Error;
use crate::options::{BackendName, Options};
use crate::output::json::emit;
use crate::output::progress::introduce;
use crate::session::Session;

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Generator {
    Ninja,
    Make,
    Vscode,
    VisualStudio,
    Msbuild,
}

pub(crate) fn generate(
    session: &Session,
    options: &Options,
    what: &[Generator],
) -> Result<(), Error> {
    let plan = with_budget_actions(session.plan(options)?);
    introduce(&plan, options);
    plan.prepare()?;
    let for_tool = |backend| {
        let path = tools::generate(session, options, &plan, backend)?;
        Ok::<_, Error>(path.into_iter().map(|path| Generated { path, written: true }).collect())
    };
    let build = [vec!["build".to_owned()], options.planning_args()].concat();
    let plan_of = |profile: &str| {
        let mut options = options.clone();
        options.profile = Some(profile.to_owned());
        session.plan(&options).map(|plan| (plan, options.repeating_args()))
    };
    for generator in what {
        let files = match generator {
            Generator::Ninja => for_tool(BackendName::Ninja)?,
            Generator::Make => for_tool(BackendName::Make)?,
            Generator::Vscode => editors::vs_code(&plan, &build)?,
            Generator::VisualStudio => editors::visual_studio(&plan, &build)?,
            Generator::Msbuild => {
                let program = std::env::current_exe().map_err(BuildError::io("find", "cubuild"))?;
                editors::solution(&plan, &program, plan_of)?
            }
        };
        for Generated { path, written } in files {
            match (options.json(), written) {
                (true, _) => emit("generated", json!({ "path": path, "written": written })),
                (false, true) => tell!("generated {}", path.display()),
                (false, false) => tell!("kept your {}; delete it to get a new one", path.display()),
            }
        }
    }
    Ok(())
}

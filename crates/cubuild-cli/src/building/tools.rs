//! The files for Ninja and Make, and the command with which they bring themselves up to date.

use std::path::{Path, PathBuf};

use backend_make::Make;
use backend_ninja::{Ninja, Regenerate, ToolOptions};
use cubuild::Plan;

use crate::error::Error;
use crate::options::{BackendName, Options};
use crate::session::{Session, given};

/// Writes the file that `backend` builds from, and returns its path. The direct backend has none.
pub(crate) fn generate(
    session: &Session,
    options: &Options,
    plan: &Plan,
    backend: BackendName,
) -> Result<Option<PathBuf>, Error> {
    let tool = |name| tool_options(session, options, plan, name);
    let file = match backend {
        BackendName::Direct => return Ok(None),
        BackendName::Ninja => {
            Ninja::new(tool("ninja")).generate(&plan.graph).map(|()| "build.ninja")
        }
        BackendName::Make => Make::new(tool("make")).generate(&plan.graph).map(|()| "Makefile"),
    };
    Ok(Some(Path::new(plan.graph.layout.build_dir()).join(file?)))
}

pub(super) fn tool_options(
    session: &Session,
    options: &Options,
    plan: &Plan,
    name: &str,
) -> ToolOptions {
    let mut env = plan.loaded.env().clone();
    if !plan.loaded.options.launcher.is_empty() {
        env = crate::handover::for_launches(session, env);
    }
    let tool = ToolOptions::new(env)
        .keep_going(options.keep_going)
        .verbose(options.verbose)
        .explain(options.explain)
        .cancel(session.cancel_on_signal());
    let tool = given(tool, options.jobs.map(usize::from), ToolOptions::jobs);
    given(tool, regenerate(session, options, plan, name), ToolOptions::regenerate)
}

/// The `cubuild generate` that makes the same plan again. A single file has no such command.
fn regenerate(session: &Session, options: &Options, plan: &Plan, name: &str) -> Option<Regenerate> {
    let program = std::env::current_exe().ok().filter(|_| options.single_file.is_none())?;
    // The shell that runs Ninja or Make may find other tools than this one did, so they are named.
    let (loaded, mut same) = (&plan.loaded, options.clone());
    same.cuda = loaded.found.has_toolkit().then(|| loaded.found.toolchain.toolkit.nvcc.clone());
    if session.env.get("CXX").is_none() {
        same.host_compiler = Some(loaded.found.toolchain.host.cxx.clone());
    }
    let launcher = shlex::try_join(loaded.options.launcher.iter().map(String::as_str));
    same.launcher = launcher.ok().filter(|line| !line.is_empty());
    let start = [&cubuild_os::path_text(program), "generate", name, "--ignore-configured"];
    let args = start.map(str::to_owned).into_iter().chain(same.planning_args());
    let mut regenerate = Regenerate::new(args.collect(), plan.planning_inputs());
    regenerate.env = loaded.variables();
    Some(regenerate)
}

//! `generate`, and the command with which generated files bring themselves up to date.

use std::path::Path;

use backend_make::Make;
use backend_ninja::{Ninja, Regenerate, ToolOptions};
use cubuild::{Error, Plan};

use crate::args::Generator;
use crate::editors::{self, Generated};
use crate::options::{BackendName, Options};
use crate::session::{Session, given};

pub(crate) fn generate(
    session: &Session,
    options: &Options,
    what: &[Generator],
) -> Result<(), Error> {
    let plan = crate::session::with_budget_actions(session.load(options)?.1.plan()?);
    crate::report::introduce(&plan, options);
    plan.prepare()?;
    let in_build_dir = |name: &str| {
        vec![Generated { path: Path::new(plan.graph.layout.build_dir()).join(name), written: true }]
    };
    let build: Vec<String> =
        ["build".to_owned()].into_iter().chain(options.planning_args()).collect();
    for generator in what {
        let files = match generator {
            Generator::Ninja => Ninja::new(tool_options(session, options, &plan, "ninja"))
                .generate(&plan.graph)
                .map(|()| in_build_dir("build.ninja"))?,
            Generator::Make => Make::new(tool_options(session, options, &plan, "make"))
                .generate(&plan.graph)
                .map(|()| in_build_dir("Makefile"))?,
            Generator::Vscode => editors::write(&plan, editors::vs_code(&plan, &build))?,
            Generator::VisualStudio => {
                editors::write(&plan, editors::visual_studio(&plan, &build))?
            }
            Generator::Msbuild => crate::msbuild::generate(session, options, &plan)?,
        };
        for Generated { path, written } in files {
            match (options.json(), written) {
                (true, _) => say!(
                    "{}",
                    crate::export::tagged(
                        "generated",
                        serde_json::json!({ "path": path, "written": written })
                    )
                ),
                (false, true) => tell!("generated {}", path.display()),
                (false, false) => tell!("kept your {}; delete it to get a new one", path.display()),
            }
        }
    }
    Ok(())
}

/// Writes the files of the backend that the options name, if it has any.
pub(crate) fn for_backend(session: &Session, options: &Options, plan: &Plan) -> Result<(), Error> {
    match options.backend() {
        BackendName::Direct => {}
        BackendName::Ninja => {
            Ninja::new(tool_options(session, options, plan, "ninja")).generate(&plan.graph)?
        }
        BackendName::Make => {
            Make::new(tool_options(session, options, plan, "make")).generate(&plan.graph)?
        }
    }
    Ok(())
}

pub(crate) fn tool_options(
    session: &Session,
    options: &Options,
    plan: &Plan,
    generator: &str,
) -> ToolOptions {
    let regenerate =
        std::env::current_exe().ok().filter(|_| options.single_file.is_none()).map(|program| {
            // The shell that runs Ninja or Make may lead to other tools than this one did.
            let (loaded, mut same) = (&plan.loaded, options.clone());
            same.cuda =
                loaded.found.has_toolkit().then(|| loaded.found.toolchain.toolkit.nvcc.clone());
            if session.env.get("CXX").is_none() {
                same.host_compiler = Some(loaded.found.toolchain.host.cxx.clone());
            }
            same.launcher = shlex::try_join(loaded.options.launcher.iter().map(String::as_str))
                .ok()
                .filter(|line| !line.is_empty());
            let args =
                [&cubuild_os::path_text(program), "generate", generator, "--ignore-configured"]
                    .map(str::to_owned)
                    .into_iter()
                    .chain(same.planning_args());
            let mut regenerate = Regenerate::new(args.collect(), inputs_of_plan(session, plan));
            regenerate.env = loaded.variables();
            regenerate
        });
    let mut env = plan.loaded.env().clone();
    if !plan.loaded.options.launcher.is_empty() {
        env = crate::handover::for_launches(session, env);
    }
    let tool = ToolOptions::new(env)
        .keep_going(options.keep_going)
        .verbose(options.verbose)
        .explain(options.explain)
        .cancel(session.cancel_on_signal());
    given(
        given(tool, options.jobs.map(usize::from), ToolOptions::jobs),
        regenerate,
        ToolOptions::regenerate,
    )
}

/// The files and directories whose change calls for a new plan.
fn inputs_of_plan(session: &Session, plan: &Plan) -> Vec<String> {
    let (watched, layout) = (&plan.loaded.watched, &plan.graph.layout);
    // These change all the time, and nobody puts a header there for a check to find.
    let temporary = ["/", "/tmp", "/proc", "/dev"].into_iter().chain(session.env.get("TMPDIR"));
    let temporary: Vec<&Path> = temporary.map(Path::new).collect();
    let of_absent = watched.dirs_of_absent().into_iter().filter(|dir| {
        let dir = Path::new(dir);
        dir == Path::new(layout.root())
            || !(temporary.contains(&dir) || dir.starts_with(plan.top_build_dir()))
    });
    // Only a new plan writes a filled template again.
    let filled = plan.loaded.project.commands.iter().flat_map(|command| {
        command.texts.iter().map(|(name, _)| layout.absolute(&command.output(name)))
    });
    let inputs = watched.files.iter().chain(&watched.dirs).cloned().chain(of_absent).chain(filled);
    let inputs = inputs.chain(watched.paths_in_fetched_trees());
    // Ninja would take `bin/../include` for `include`, and refuse to be told of one file twice.
    let plain = |path: String| match ["/../", "/./", "//"].iter().any(|odd| path.contains(odd)) {
        true => Path::new(&path).canonicalize().map_or(path.clone(), cubuild_os::path_text),
        false => path,
    };
    cubuild::model::internal::unique(inputs.map(plain))
}

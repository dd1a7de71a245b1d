//! `build`, `install` and `clean`.

use std::path::Path;

use backend_make::Make;
use backend_ninja::Ninja;
use cubuild::model::{Backend, Event, FilePath, Goal};
use cubuild::{Config, Error, Plan};

use crate::generate::tool_options;
use crate::options::{BackendName, Options};
use crate::report::Report;
use crate::session::Session;
use crate::single_file::is_source;
use crate::watch::list_for_watch;

pub(crate) fn build(session: &Session, options: &Options, goals: &[String]) -> Result<(), Error> {
    let (config, mut plan) = session.plan_to_build(options)?;
    let goals = goals.iter().map(|word| goal_of(&mut plan, word)).collect::<Result<Vec<_>, _>>()?;
    let result = execute(session, options, &config, &plan, &goals);
    if let Some(product) = plan
        .graph
        .products
        .first()
        .filter(|_| options.single_file.is_some() && result.is_ok() && !options.json())
    {
        product.code_files().iter().for_each(|file| say!("{}", plan.graph.layout.absolute(file)));
    }
    // Freeing a large graph piece by piece would be a good part of a build that has nothing to do.
    std::mem::forget(plan);
    result
}

/// The name of the goal that a word means. For a source, a goal with all its objects is added.
fn goal_of(plan: &mut Plan, word: &str) -> Result<String, Error> {
    if !is_source(word) || plan.goal(word).is_ok() {
        return Ok(word.to_owned());
    }
    let graph = &mut plan.graph;
    let real = |path: &Path| path.canonicalize().ok();
    let wanted = real(Path::new(word)).or_else(|| real(&Path::new(graph.layout.root()).join(word)));
    let is_wanted = |source: &FilePath| {
        source.file_name() == FilePath::new(word).file_name()
            && real(graph.layout.absolute(source).as_ref()) == wanted
    };
    let compiles = graph
        .actions
        .iter()
        .filter(|action| action.compile.as_ref().is_some_and(|own| is_wanted(&own.source)));
    let outputs: Vec<FilePath> = compiles.map(|action| action.outputs[0].clone()).collect();
    if outputs.is_empty() || wanted.is_none() {
        let why = if wanted.is_some() {
            "no target compiles it; add it to the `sources` of one"
        } else {
            "it does not exist"
        };
        return Err(Error::Request(format!("`{word}` cannot be built: {why}")));
    }
    // With a colon it is no target's name, and stays out of the files for Ninja and Make.
    let name = format!("source:{word}");
    graph.goals.push(Goal::new(&name, outputs));
    Ok(name)
}

/// Builds `goals` with the backend that the options name, and reports on the way.
pub(crate) fn execute(
    session: &Session,
    options: &Options,
    config: &Config,
    plan: &Plan,
    goals: &[String],
) -> Result<(), Error> {
    if options.backend() != BackendName::Direct && (options.verify || options.timings) {
        return Err(Error::Request(
            "--verify and --timings are for the direct backend; leave out --backend".to_owned(),
        ));
    }
    if options.backend() != BackendName::Direct
        && (options.keep_warm || !options.without.is_empty())
    {
        return Err(Error::Request(
            "--keep-warm and --without are for the direct backend; leave out --backend".to_owned(),
        ));
    }
    let backend: Box<dyn Backend> = match options.backend() {
        BackendName::Direct => Box::new(session.direct(config, options)?),
        BackendName::Ninja => Box::new(Ninja::new(tool_options(session, options, plan, "ninja"))),
        BackendName::Make => Box::new(Make::new(tool_options(session, options, plan, "make"))),
    };
    goals.iter().try_for_each(|name| plan.goal(name).map(drop))?;
    let mut report = Report::new(plan, options, session.started);
    list_for_watch(plan, options, goals);
    let result = plan.build(&*backend, goals, &mut |event| report.event(event));
    list_for_watch(plan, options, goals);
    if result.as_ref().is_ok_and(|summary| summary.ran > 0) {
        crate::history::record(plan);
    }
    if result.is_ok() && options.sanitize.is_empty() && !options.emulate {
        crate::last_build::record(plan);
    }
    report.finish(result.as_ref().ok(), goals)?;
    result.map(drop)
}

pub(crate) fn install(session: &Session, options: &Options, prefix: &Path) -> Result<(), Error> {
    options.refuse_emulation("install")?;
    let (config, mut loaded) = session.load_to_build(options)?;
    (loaded.options.export_device_links, loaded.options.describe_links) = (true, true);
    let plan = crate::session::with_budget_actions(loaded.plan()?);
    crate::last_build::difference(&plan).iter().for_each(|text| tell!("warning: {text}"));
    let goals = plan.installed_targets();
    if goals.is_empty() {
        return Err(Error::Request(
            "there is nothing to install: tests and object targets are not installed".to_owned(),
        ));
    }
    execute(session, options, &config, &plan, &goals)?;
    if matches!(plan.loaded.found.toolchain.gpus, cubuild::arch::Gpus::Found(_)) {
        tell!(
            "warning: this build is for the GPUs of this machine, and may run on no other; name the architectures to make it portable"
        );
    }
    let prefix = std::path::absolute(prefix)
        .map_err(|error| Error::Request(format!("--prefix cannot be used: {error}")))?;
    let staged = session.env.get_os("DESTDIR").map(|stage| {
        Path::new(stage).join(
            prefix
                .components()
                .skip_while(|part| !matches!(part, std::path::Component::Normal(_)))
                .collect::<std::path::PathBuf>(),
        )
    });
    for path in plan.install(&staged.unwrap_or(prefix))? {
        match options.json() {
            true => {
                say!("{}", crate::export::tagged("installed", serde_json::json!({ "path": path })))
            }
            false => tell!("installed {}", path.display()),
        }
    }
    Ok(())
}

pub(crate) fn clean(session: &Session, options: &Options, targets: &[String]) -> Result<(), Error> {
    let mut notice = |event| {
        if let Event::Notice(text) = event {
            tell!("note: {text}");
        }
    };
    if !targets.is_empty() {
        let plan = session.load(options)?.1.plan()?;
        let removed = plan.clean_targets(targets, &session.cancel_on_signal(), &mut notice)?;
        tell!("removed {removed} files");
        return Ok(());
    }
    let top = session.config(options)?.top_build_dir(&session.root()?);
    let cleaned =
        cubuild::clean(&top, options.profile.as_deref(), &session.cancel_on_signal(), &mut notice)?;
    tell!("removed {} files", cleaned.removed);
    cleaned.kept.iter().for_each(|dir| {
        tell!("note: {} stays, since it holds files that cubuild did not make", dir.display())
    });
    Ok(())
}

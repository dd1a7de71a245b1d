//! `build`, `inputs`, `install` and `clean`.

use std::path::{Component, Path, PathBuf};

use cubuild::Plan;
use cubuild::model::{Action, Event, FilePath, Goal};
use serde_json::json;

use crate::args::Install;
use crate::building::{Build, last_choices, with_budget_actions};
use crate::error::Error;
use crate::options::Options;
use crate::output::json::emit;
use crate::session::Session;
use crate::single_file::is_source;

pub(crate) fn build(session: &Session, options: &Options, words: &[String]) -> Result<(), Error> {
    let mut build = Build::new(session, options)?;
    let goals = words.iter().map(|word| goal_of(&mut build.plan, word));
    let goals: Vec<String> = goals.collect::<Result<_, _>>()?;
    build.run(&goals)?;
    let graph = &build.plan.graph;
    if options.single_file.is_some() && !options.json() {
        let files = graph.products.iter().take(1).flat_map(|product| product.code_files());
        files.for_each(|file| say!("{}", graph.layout.absolute(&file)));
    }
    // Freeing a large graph would take a good part of the time of a build that has nothing to do.
    std::mem::forget(build);
    Ok(())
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
    let compiles_it =
        |action: &&Action| action.compile.as_ref().is_some_and(|hints| is_wanted(&hints.source));
    let compiles = graph.actions.iter().filter(compiles_it);
    let outputs: Vec<FilePath> = compiles.map(|action| action.outputs[0].clone()).collect();
    if outputs.is_empty() || wanted.is_none() {
        let unlisted = "no target compiles it; add it to the `sources` of one";
        let reason = if wanted.is_some() { unlisted } else { "it does not exist" };
        return Err(Error::UnbuildableSource { path: word.to_owned(), reason });
    }
    // The colon keeps this name apart from those of targets, and out of the files for Ninja and Make.
    let name = format!("source:{word}");
    graph.goals.push(Goal::new(&name, outputs));
    Ok(name)
}

pub(crate) fn inputs(session: &Session, options: &Options, goals: &[String]) -> Result<(), Error> {
    let (files, is_whole) = session.plan(options)?.inputs(goals)?;
    if !is_whole {
        tell!("warning: it is not known what the tools have read, so no header is listed");
    }
    files.iter().for_each(|file| say!("{file}"));
    Ok(())
}

pub(crate) fn install(session: &Session, install: &Install) -> Result<(), Error> {
    let Install { targets, prefix, lib_dir, options } = install;
    options.require_machine_code("install")?;
    let build = Build::planned_by(session, options, |mut loaded| {
        (loaded.options.export_device_links, loaded.options.describe_links) = (true, true);
        loaded.options.installed_lib_dir.clone_from(lib_dir);
        loaded.plan().map(with_budget_actions)
    })?;
    let plan = &build.plan;
    last_choices::difference(plan).iter().for_each(|text| tell!("warning: {text}"));
    let goals = plan.goals_to_install(targets)?;
    if goals.is_empty() {
        return Err(Error::NothingToInstall);
    }
    build.run(&goals)?;
    if matches!(plan.loaded.found.toolchain.gpus, cubuild::arch::Gpus::Found(_)) {
        tell!(
            "warning: this build is for the GPUs of this machine, and may run on no other; name the architectures to make it portable"
        );
    }
    let prefix = std::path::absolute(prefix).map_err(Error::Prefix)?;
    let below_root = prefix.components().skip_while(|part| !matches!(part, Component::Normal(_)));
    let below_root: PathBuf = below_root.collect();
    let staged = session.env.get_os("DESTDIR").map(|stage| Path::new(stage).join(below_root));
    for path in plan.install_targets(&staged.unwrap_or(prefix), targets)? {
        match options.json() {
            true => emit("installed", json!({ "path": path })),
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
        let plan = session.plan(options)?;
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

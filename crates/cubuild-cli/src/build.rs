//! `build`, `install` and `clean`.

use std::path::Path;

use backend_make::Make;
use backend_ninja::Ninja;
use cubuild::model::{Backend, Event};
use cubuild::{Config, Error, Plan};

use crate::args::{BackendName, Options};
use crate::generate::tool_options;
use crate::report::Report;
use crate::session::Session;

pub(crate) fn build(session: &Session, options: &Options, goals: &[String]) -> Result<(), Error> {
    let (config, loaded) = session.load_to_build(options)?;
    let plan = loaded.plan()?;
    let result = execute(session, options, &config, &plan, goals);
    // Freeing a large graph piece by piece would be a good part of a build that has nothing to do.
    std::mem::forget(plan);
    result
}

/// Builds `goals` with the backend that the options name, and reports on the way.
pub(crate) fn execute(
    session: &Session,
    options: &Options,
    config: &Config,
    plan: &Plan,
    goals: &[String],
) -> Result<(), Error> {
    if options.backend != BackendName::Direct && (options.verify || options.timings) {
        return Err(Error::Request(
            "--verify and --timings are for the direct backend; leave out --backend".to_owned(),
        ));
    }
    if options.backend != BackendName::Direct && (options.keep_warm || !options.without.is_empty())
    {
        return Err(Error::Request(
            "--keep-warm and --without are for the direct backend; leave out --backend".to_owned(),
        ));
    }
    let backend: Box<dyn Backend> = match options.backend {
        BackendName::Direct => Box::new(session.direct(config, options)?),
        BackendName::Ninja => Box::new(Ninja::new(tool_options(session, options, plan, "ninja"))),
        BackendName::Make => Box::new(Make::new(tool_options(session, options, plan, "make"))),
    };
    goals.iter().try_for_each(|name| plan.goal(name).map(drop))?;
    let mut report = Report::new(plan, options, session.started);
    let result = plan.build(&*backend, goals, &mut |event| report.event(event));
    report.finish(result.as_ref().ok(), goals)?;
    result.map(drop)
}

pub(crate) fn install(session: &Session, options: &Options, prefix: &Path) -> Result<(), Error> {
    let (config, mut loaded) = session.load_to_build(options)?;
    (loaded.options.export_device_links, loaded.options.describe_links) = (true, true);
    let plan = loaded.plan()?;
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

pub(crate) fn clean(session: &Session, options: &Options) -> Result<(), Error> {
    // A manifest that is broken is no reason to keep what it built.
    let start = std::env::current_dir().unwrap_or_default();
    let root = match session.manifest() {
        Ok(manifest) => manifest.root().to_owned(),
        Err(error) => start
            .ancestors()
            .find(|dir| dir.join(cubuild::Manifest::FILE_NAME).is_file())
            .ok_or(error)?
            .to_owned(),
    };
    let top = session.config(options)?.top_build_dir(&root);
    let mut notice = |event| {
        if let Event::Notice(text) = event {
            tell!("note: {text}");
        }
    };
    let cleaned =
        cubuild::clean(&top, options.profile.as_deref(), &session.cancel_on_signal(), &mut notice)?;
    tell!("removed {} files", cleaned.removed);
    cleaned.kept.iter().for_each(|dir| {
        tell!("note: {} stays, since it holds files that cubuild did not make", dir.display())
    });
    Ok(())
}

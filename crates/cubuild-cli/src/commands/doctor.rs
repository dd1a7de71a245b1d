//! `doctor`: what this machine has, whether it works, and the fix for what does not.

use cubuild::arch::{Gpus, Version};
use cubuild::direct::Direct;
use cubuild::model::{Project, Target};
use cubuild::toolchain::{Found, Query};
use cubuild::{CompileCommands, Config};
use cubuild_remote::RemoteCache;

use crate::error::Error;
use crate::options::Options;
use crate::session::{Session, given};

pub(crate) fn doctor(session: &Session, options: &Options) -> Result<u8, Error> {
    let config = session.config(options)?;
    let mut problems = Vec::new();
    let project = session
        .manifest()
        .ok()
        .map(|manifest| config.load(&manifest).and_then(|loaded| loaded.plan()));
    let versions =
        project.as_ref().and_then(|plan| plan.as_ref().ok()?.loaded.project.cuda.clone());
    let config = config.toolchain(|query| given(query, versions, Query::requirement));

    say!("Toolkits, in search order");
    crate::commands::toolkit::list(config.query())?;
    let mut found = config.query().find()?;
    found.skipped.iter().for_each(|line| say!("  passed over {line}"));
    say!("  The one with a star is the first that fits. It comes from {}.", found.origin);
    let host = &found.toolchain.host;
    say!("\nHost compiler\n  {} {}", host.cxx, host.version);
    found.notices.iter().for_each(|notice| say!("  {notice}"));

    say!("\nDriver and GPUs");
    found.probe_gpus();
    let driver = found.driver();
    say!(
        "  {}",
        driver.as_ref().map_or(
            "no driver was found: programs build here, but cannot run kernels on a GPU".to_owned(),
            |driver| format!("driver {}, for CUDA up to {}", driver.version, driver.cuda.release())
        )
    );
    let gpus = match &found.toolchain.gpus {
        Gpus::Found(gpus) => gpus.clone(),
        _ => Vec::new(),
    };
    say!(
        "  GPUs: {}",
        if gpus.is_empty() {
            "none".to_owned()
        } else {
            gpus.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        }
    );
    problems.extend(
        driver.and_then(|driver| driver_problem(driver.cuda, found.toolchain.toolkit.version())),
    );
    problems.extend(
        found
            .toolchain
            .toolkit
            .support
            .check(gpus.iter().copied())
            .err()
            .map(|error| format!("for a local GPU, {error}")),
    );

    let (present, absent): (Vec<String>, Vec<String>) = Found::library_names()
        .into_iter()
        .partition(|name| found.library(name).is_some_and(|library| library.is_ok()));
    say!("\nLibraries, as cuda::NAME\n{}\n{}", wrap("found:", &present), wrap("absent:", &absent));

    say!("\nKernels on the CPU, with --emulate");
    match found.check_emulation() {
        Ok(()) => say!("  this toolchain can run them"),
        Err(error) => say!("  {error}"),
    }

    say!("\nRemote cache");
    problems.extend(remote_cache(session).err());

    say!("\nTrial build");
    match trial(session, &config) {
        Ok(()) => say!("  a kernel compiles and links"),
        Err(error) => problems.push(format!("the trial build failed: {error}")),
    }
    match &project {
        Some(Ok(plan)) => {
            let sources = || {
                plan.graph
                    .products
                    .iter()
                    .flat_map(|product| &product.sources)
                    .filter(|source| !source.architectures.is_empty() && !source.restricted)
            };
            for gpu in gpus {
                let unfit = sources().find(|source| !source.architectures.runs_on(gpu));
                problems.extend(unfit.map(|source| format!("{} is built for {}, which does not run on the local GPU; add {gpu} to `architectures`", source.path, source.architectures)));
            }
        }
        Some(Err(error)) => problems.push(format!("the project cannot be planned: {error}")),
        None => {}
    }
    say!();
    problems.iter().for_each(|problem| say!("problem: {problem}"));
    if problems.is_empty() {
        say!("No problem was found.");
    }
    Ok(u8::from(!problems.is_empty()))
}

/// Says whether the remote cache can be read and written. The error is the problem with it.
fn remote_cache(session: &Session) -> Result<(), String> {
    let Some(dir) = cubuild::toolchain::cache_dir(&session.env) else {
        say!("  none, since there is no local cache; set HOME or CUBUILD_CACHE_DIR");
        return Ok(());
    };
    let remote =
        RemoteCache::from_env(&session.env.revealed(), &dir).map_err(|error| error.to_string())?;
    let Some(remote) = remote else {
        say!("  none; CUBUILD_REMOTE_CACHE can name one");
        return Ok(());
    };
    say!("  {}", remote.address());
    remote.check(&session.cancel_on_signal())?;
    match remote.writes() {
        true => say!("  it can be read and written"),
        false => say!("  it can be read; nothing is uploaded without CUBUILD_REMOTE_WRITE=1"),
    }
    Ok(())
}

fn driver_problem(driver: Version, toolkit: Version) -> Option<String> {
    let (newest, release) = (driver.release(), toolkit.release());
    if driver.major() < toolkit.major() {
        return Some(format!(
            "the driver runs CUDA up to {newest}, so no program of CUDA {release} starts; update it, or build with `--cuda {}.x`",
            driver.major()
        ));
    }
    (driver.major() == toolkit.major() && driver.minor() < toolkit.minor()).then(|| {
        format!("the PTX of CUDA {release} is newer than the driver, which compiles that of {newest}; build machine code for your GPU (`--arch native`), or update the driver")
    })
}

fn trial(session: &Session, config: &Config) -> Result<(), Error> {
    let dir = std::env::temp_dir().join(format!("cubuild-doctor-{}", std::process::id()));
    let io = Error::unusable("write in", &dir);
    std::fs::create_dir(&dir).map_err(io)?;
    let config = config
        .clone()
        .build_dir(dir.join("build"))
        .profile("release")
        .compile_commands(CompileCommands::None);
    let project = Project::new("trial").target(Target::executable("trial").sources(["main.cu"]));
    let result = std::fs::write(dir.join("main.cu"), crate::commands::new::MAIN)
        .map_err(io)
        .and_then(|()| {
            let backend = Direct::new(session.env.clone()).cancel(session.cancel_on_signal());
            Ok(config.load_project(project, &dir)?.plan()?.build(&backend, &[], &mut |_| {})?)
        });
    drop(std::fs::remove_dir_all(&dir));
    result.map(drop)
}

fn wrap(label: &str, names: &[String]) -> String {
    let mut lines = vec![format!("  {label}")];
    for name in names.iter().map(|name| name.trim_start_matches("cuda::")) {
        match lines.last_mut().filter(|line| line.len() + name.len() < 100) {
            Some(line) => line.extend([" ", name]),
            None => lines.push(format!("    {name}")),
        }
    }
    lines.join("\n")
}

//! `toolkit` and `cache`: what cubuild keeps for the user, outside any project.

use clap::Subcommand;
use cubuild::Config;
use cubuild::launch::Tally;
use cubuild::model::{BuildError, Platform};
use cubuild::toolchain::{Install, Query, Selection, save_default, saved_default};

use crate::error::Error;
use crate::session::{Session, given};

#[derive(Subcommand)]
pub(crate) enum ToolkitCommand {
    /// List the toolkits in search order
    #[command(after_help = "Example: cubuild toolkit list")]
    List,
    /// Install NVIDIA's wheels through pip into the user's cache
    #[command(after_help = "Example: cubuild toolkit install 13.0 --with cublas,curand")]
    Install {
        /// A release, such as 13.0
        version: String,
        /// Libraries besides the runtime, such as cublas,curand
        #[arg(long, value_delimiter = ',', value_name = "NAMES")]
        with: Vec<String>,
        /// Also install the libraries for cross builds to this platform
        #[arg(long, value_name = "TRIPLE")]
        target: Option<String>,
    },
    /// Show the saved default, or save one
    #[command(after_help = "Example: cubuild toolkit default 13.0")]
    Default {
        /// A path or a version, or `auto` to forget the default
        toolkit: Option<String>,
    },
}

#[derive(Subcommand, Clone, Copy)]
pub(crate) enum CacheCommand {
    /// Show its place and size, and what `launch` and `exec` have done
    #[command(after_help = "Example: cubuild cache stats")]
    Stats,
    /// Remove every entry, and reset those counts. Installed toolkits stay
    #[command(after_help = "Example: cubuild cache clean")]
    Clean,
    /// End the front ends that --keep-warm has left running
    #[command(after_help = "Example: cubuild cache stop")]
    Stop,
}

pub(crate) fn toolkit(session: &Session, command: ToolkitCommand) -> Result<(), Error> {
    let query = Query::new(session.env.clone());
    match command {
        ToolkitCommand::List => list(&query)?,
        ToolkitCommand::Install { version, with, target } => {
            let install = Install::new(&version).with(with).cancel(session.cancel_on_signal());
            let install = given(install, target.as_deref().map(Platform::new), Install::target);
            let root = install.run(&session.env, &mut |line| tell!("  {line}"))?;
            say!("CUDA {version} is in {}", root.display());
            let other =
                query.find().ok().map(|found| found.toolchain.toolkit.root).filter(|other| {
                    root.canonicalize().is_ok_and(|root| cubuild_os::path_text(root) != *other)
                });
            if let Some(other) = other {
                tell!(
                    "note: builds still take {other}; use `--cuda {version}`, or `cubuild toolkit default {version}`"
                );
            }
        }
        ToolkitCommand::Default { toolkit: None } => {
            say!("{}", saved_default(&session.env).as_deref().unwrap_or("auto"))
        }
        ToolkitCommand::Default { toolkit: Some(text) } => {
            let selection = Selection::from(text.as_str());
            let chosen = (selection != Selection::Auto)
                .then(|| query.cuda(selection).allow_unsupported_host().find())
                .transpose()?
                .map(|found| found.toolchain.toolkit);
            save_default(&session.env, chosen.as_ref().map(|toolkit| toolkit.nvcc.as_str()))?;
            say!(
                "{}",
                chosen.map_or("there is no saved default now".to_owned(), |toolkit| format!(
                    "the default is CUDA {} in {}",
                    toolkit.version(),
                    toolkit.root
                ))
            );
        }
    }
    Ok(())
}

/// Lists the toolkits, with a star at the one that `query` takes.
pub(crate) fn list(query: &Query) -> Result<(), Error> {
    let toolkits = query.toolkits()?;
    let chosen = query.find().ok().map(|found| found.toolchain.toolkit.nvcc);
    for (candidate, toolkit) in &toolkits {
        match toolkit {
            Ok(toolkit) => {
                let star = if Some(&toolkit.nvcc) == chosen.as_ref() { '*' } else { ' ' };
                say!(
                    "{star} {:<9} {} ({})",
                    toolkit.version().to_string(),
                    toolkit.root,
                    candidate.origin
                );
            }
            Err(why) => say!(
                "  {:<9} {} ({}): {why}",
                "unusable",
                candidate.path.display(),
                candidate.origin
            ),
        }
    }
    if toolkits.is_empty() {
        say!("  no toolkit was found; run `cubuild toolkit install 13.0`");
    }
    Ok(())
}

pub(crate) fn cache(session: &Session, command: CacheCommand) -> Result<(), Error> {
    let find = || {
        let missing = cubuild::RequestError::NoCacheDir { need: "there is no cache" };
        let cache = Config::new(session.env.clone()).cache()?.ok_or(missing)?;
        Ok::<_, Error>((cache.stats(), cache))
    };
    let mib = |bytes: u64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    match command {
        CacheCommand::Stats => {
            let (stats, cache) = find()?;
            let (dir, size, limit) = (cache.dir().display(), mib(stats.bytes), mib(stats.limit));
            say!("directory: {dir}\nentries: {}\nsize: {size}\nlimit: {limit}", stats.entries);
            let tally =
                Tally::path(&session.env).map(|path| Tally::read(&path)).unwrap_or_default();
            say!("launched compiles: {}", tally.hits.saturating_add(tally.misses));
            say!("hits: {}\nremote hits: {}", tally.hits, tally.remote_hits);
            say!("compiler time saved: {}", tally.saved());
            say!("passed through: {}", tally.passed_count());
            tally.reasons().iter().for_each(|reason| say!("  {reason}"));
        }
        CacheCommand::Stop => {
            say!("stopped {} warm front ends", cubuild::direct::stop_warm_front_ends(&session.env))
        }
        CacheCommand::Clean => {
            let (stats, cache) = find()?;
            cache.clean().map_err(BuildError::io("empty", cache.dir()))?;
            crate::single_file::directory(&session.env)
                .iter()
                .for_each(|dir| drop(std::fs::remove_dir_all(dir)));
            if let Some(path) = Tally::path(&session.env) {
                cubuild_os::remove_file(&path).map_err(BuildError::io("remove", &path))?;
            }
            say!("removed {} entries, {}", stats.entries, mib(stats.bytes));
        }
    }
    Ok(())
}

//! Building the emulator, for a toolchain whose kernels are to run on the CPU.

use cuda_model::Environment;
use cuda_model::internal::Emulator;
use cuda_toolchain::Found;

use crate::early_builds::EarlyBuilds;
use crate::error::{Error, RequestError};
use crate::watched::Watched;

/// The folder for emulated builds, in the directory that holds the profiles.
pub(crate) const EMULATED_DIR: &str = "emulated";

/// Builds the emulator in the user's cache, unless it is up to date.
#[cfg(feature = "emulate")]
pub(crate) fn build_emulator(
    found: &Found,
    env: &Environment,
    early: &EarlyBuilds,
    watched: &mut Watched,
) -> Result<Emulator, Error> {
    use cubuild_os::path_text;
    use cuda_emulator::{BUILD_DIR, DEVICE_CHOICE, RUNTIME, Support, TRANSLATOR};
    use cuda_model::{Layout, PlanOptions};

    use crate::events::LoadEvent;

    found.check_emulation()?;
    let mut found = found.clone();
    found.find_libraries(["threads"]);
    let support = Support::new(&found.toolchain);
    let no_cache = RequestError::NoCacheDir { need: "the emulator is built in the cache" };
    let cache = cuda_toolchain::cache_dir(env).ok_or(no_cache)?;
    let root = cubuild_os::CacheFolder::EMULATOR.path_in(cache).join(support.identity());
    std::fs::create_dir_all(&root).map_err(Error::io("create", &root))?;
    let root = root.canonicalize().map_err(Error::io("find", &root))?;
    for (name, text) in support.files(&path_text(&root)) {
        let path = root.join(name);
        cubuild_os::write_if_changed(&path, text.as_bytes()).map_err(Error::io("write", &path))?;
    }
    let translator = root.join(TRANSLATOR);
    copy_this_program(&translator).map_err(Error::io("write", &translator))?;

    let layout = Layout::new(&path_text(&root), &path_text(root.join(BUILD_DIR)));
    let graph = cuda_model::plan(&support.project(), &found.toolchain, &PlanOptions::new(layout))?;
    let mut notice =
        Some("building the emulator for this compiler and toolkit; that is needed once");
    early.run(&graph, env, &mut Watched::default(), &mut |_| {
        notice
            .take()
            .into_iter()
            .for_each(|text| early.listener.tell(LoadEvent::Notice(text.to_owned())));
    })?;

    let [runtime, device_choice] = [RUNTIME, DEVICE_CHOICE].map(|file| path_text(root.join(file)));
    watched.files.extend([runtime.clone(), path_text(translator)]);
    watched.files.extend(support.headers().into_iter().filter(|it| it.exists()).map(path_text));
    Ok(Emulator { runtime, device_choice })
}

/// Emulated programs then go on working when this one is moved or replaced.
#[cfg(feature = "emulate")]
fn copy_this_program(target: &std::path::Path) -> std::io::Result<()> {
    if target.exists() {
        return Ok(());
    }
    let (copy, _) = cubuild_os::Scratch::file_beside(target)?;
    std::fs::copy(std::env::current_exe()?, copy.path())?;
    copy.persist(target)
}

#[cfg(not(feature = "emulate"))]
pub(crate) fn build_emulator(
    _: &Found,
    _: &Environment,
    _: &EarlyBuilds,
    _: &mut Watched,
) -> Result<Emulator, Error> {
    let consequence = "kernels cannot be emulated".to_owned();
    Err(RequestError::MissingFeature { feature: "emulate", consequence }.into())
}

//! Turning a toolchain into one whose kernels run on the CPU.

use cuda_toolchain::Found;

use crate::early_builds::EarlyBuilds;
use crate::error::{Error, RequestError};
use crate::watched::Watched;

/// The folder for emulated builds, in the directory that holds the profiles.
pub(crate) const EMULATED_DIR: &str = "emulated";

/// Builds the emulator in the user's cache unless it is up to date, and makes `found` use it.
#[cfg(feature = "emulate")]
pub(crate) fn switch_to_emulator(
    found: &mut Found,
    env: &cuda_model::Environment,
    early: &EarlyBuilds,
    watched: &mut Watched,
) -> Result<(), Error> {
    use cubuild_os::path_text;
    use cuda_emulator::{BUILD_DIR, INCLUDE_DIR, PLUGIN, RUNTIME, Support};
    use cuda_model::internal::Emulator;
    use cuda_model::{Layout, PlanOptions};

    use crate::events::LoadEvent;

    let llvm = found.llvm()?;
    let nvcc_host = std::mem::replace(&mut found.toolchain.host, llvm.clang).cxx;
    found.toolchain.nvcc_host = Some(nvcc_host);

    // The emulator's own build needs the toolkit's real libraries.
    let mut native = found.clone();
    native.find_libraries(["threads"]);
    let support = Support { llvm_prefix: &llvm.prefix, toolkit: &native.toolchain.toolkit };
    let no_cache = RequestError::NoCacheDir { need: "the emulator is built in the cache" };
    let cache = cuda_toolchain::cache_dir(env).ok_or(no_cache)?;
    let root = cubuild_os::CacheFolder::EMULATOR.path_in(cache).join(support.identity());
    for (name, text) in support.files() {
        let path = root.join(name);
        cubuild_os::write_if_changed(&path, text.as_bytes()).map_err(Error::io("write", &path))?;
    }
    let root = root.canonicalize().map_err(Error::io("find", &root))?;
    let options =
        PlanOptions::new(Layout::new(&path_text(&root), &path_text(root.join(BUILD_DIR))));
    let graph = cuda_model::plan(
        &support.project(&native.toolchain.platform),
        &native.toolchain,
        &options,
    )?;
    let mut notice = Some("building the emulator for this clang and toolkit; that is needed once");
    early.run(&graph, env, &mut Watched::default(), &mut |_| {
        notice
            .take()
            .into_iter()
            .for_each(|text| early.listener.tell(LoadEvent::Notice(text.to_owned())));
    })?;

    let file_of = |target: &str| {
        let file = graph.product(target).and_then(|product| product.file.as_ref());
        file.map(|file| graph.layout.absolute(file)).unwrap_or_default()
    };
    let emulator = Emulator {
        plugin: file_of(PLUGIN),
        runtime: file_of(RUNTIME),
        include_dir: path_text(root.join(INCLUDE_DIR)),
    };
    watched.files.extend([emulator.plugin.clone(), emulator.runtime.clone()]);
    watched.files.extend(support.copied_headers().into_iter().map(path_text));
    found.toolchain.emulator = Some(emulator);
    Ok(())
}

#[cfg(not(feature = "emulate"))]
pub(crate) fn switch_to_emulator(
    _: &mut Found,
    _: &cuda_model::Environment,
    _: &EarlyBuilds,
    _: &mut Watched,
) -> Result<(), Error> {
    let consequence = "kernels cannot be emulated".to_owned();
    Err(RequestError::MissingFeature { feature: "emulate", consequence }.into())
}

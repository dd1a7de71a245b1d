//! The variables with which CMake, Make and setuptools find a toolkit, and can link with its libraries.
//!
//! NVIDIA's wheels lack the names that `-lcublas` looks for, and their nvcc looks in a `lib64` that
//! they do not have. A directory of links in the user's cache makes up for that.

use std::path::{Path, PathBuf};

use cubuild_os::{Digest, path_text};
use cuda_model::{Environment, Toolkit};

use crate::dirs::{cache_dir, expand, no_home, path_list, system_root, wheels_dir};
use crate::driver_stub::LINK_NAME;
use crate::error::Error;
use crate::found::Found;

/// The libraries that come with the driver. A classic toolkit has stubs of them to link with.
const OF_DRIVER: [&str; 2] = ["libcuda.so.1", "libnvidia-ml.so.1"];

/// Where drivers are installed, below the system's root.
const DRIVER_DIRS: [&str; 4] =
    ["usr/lib/*", "usr/lib64", "usr/lib/wsl/lib", "usr/local/nvidia/lib64"];

/// The variable that names the folder of the driver's stub, if the machine has no driver.
const DRIVER_STUBS_VARIABLE: &str = "CUBUILD_DRIVER_STUBS";

/// `env` for a linker. It checks the libraries that a program's libraries need, and so may need the driver's stub.
pub fn with_driver_stubs(env: &Environment) -> Environment {
    match env.get_os(DRIVER_STUBS_VARIABLE) {
        Some(stubs) => with_list(env, "LD_LIBRARY_PATH", [], [stubs.into()]),
        None => env.clone(),
    }
}

/// The variable that lists the folders of the wheels' libraries, of which no loader knows.
const RUN_PATH_VARIABLE: &str = "CUBUILD_RUN_PATH";

/// The flags that a link needs if it has a run path of its own, since the linker then ignores `LD_RUN_PATH`.
pub fn run_path_flags(env: &Environment) -> Vec<String> {
    let dirs = path_list(env, RUN_PATH_VARIABLE).into_iter();
    dirs.flat_map(|dir| ["-Xlinker".to_owned(), format!("-rpath={}", path_text(dir))]).collect()
}

impl Found {
    /// `env` with the variables that lead other build tools to this toolkit.
    ///
    /// If they would find an nvcc by themselves, that stays their choice, unless `insist` is set.
    pub fn for_other_tools(&self, env: &Environment, insist: bool) -> Result<Environment, Error> {
        let (toolkit, mut env) = (&self.toolchain.toolkit, env.clone());
        let on_path = cubuild_os::which("nvcc", env.get_os("PATH"));
        if insist || on_path.is_none() {
            env = with_list(&env, "PATH", [bin_dir(toolkit)], []);
            let root = toolkit.root.as_str();
            for (name, value) in
                [("CUDA_HOME", root), ("CUDA_PATH", root), ("CUDACXX", &toolkit.nvcc)]
            {
                if insist || (name == "CUDA_HOME" && env.get_os(name).is_none()) {
                    env = env.with(name, value);
                }
            }
        }
        if wheels_dir(&toolkit.root).is_none() {
            return Ok(env);
        }
        let links = links_dir(toolkit, &env)?;
        let lib = links.join("lib64");
        // Most builds need no driver, so one for which no stub can be made goes on without it.
        if of_driver(&env, OF_DRIVER[0]).is_none()
            && let Ok(stubs) = self.driver_stubs()
        {
            let (stub, path) = (stubs.join(LINK_NAME), lib.join(LINK_NAME));
            // The toolkit may have been upgraded in its place.
            if path.read_link().is_ok_and(|old| old != stub) {
                drop(std::fs::remove_file(&path));
            }
            link(&stub, &path)?;
            env = env.with(DRIVER_STUBS_VARIABLE, stubs);
        }
        env = with_list(&env, "LIBRARY_PATH", [], [lib.clone()]);
        env = with_list(&env, "CMAKE_LIBRARY_PATH", [], [lib]);
        // No loader knows of the wheels' directory, so a program must be told when it is linked.
        for name in ["LD_RUN_PATH", RUN_PATH_VARIABLE] {
            env = with_list(&env, name, [], toolkit.lib_dirs.iter().map(PathBuf::from));
        }
        Ok(env)
    }

    /// The flags and the variables that a link with device LTO needs, if nvlink would not find libnvvm.
    ///
    /// It looks beside the libdevice directory, which only nvcc without its profile can be told.
    pub fn with_optimizer_for_nvlink(
        &self,
        env: &Environment,
    ) -> Result<Option<(Vec<String>, Environment)>, Error> {
        let toolkit = &self.toolchain.toolkit;
        let Some(nvvm) = &toolkit.misplaced_nvvm else { return Ok(None) };
        let links = links_dir(toolkit, env)?;
        link(Path::new(nvvm), &links.join("lib64/libnvvm.so"))?;
        let libdevice = path_text(links.join("libdevice"));
        let mut flags =
            ["--dont-use-profile", "--libdevice-directory", &libdevice].map(str::to_owned).to_vec();
        flags.extend(toolkit.include_dirs.iter().map(|dir| format!("-I{dir}")));
        flags.extend(toolkit.lib_dirs.iter().map(|dir| format!("-L{dir}")));
        Ok(Some((flags, with_list(env, "PATH", [bin_dir(toolkit)], []))))
    }
}

fn bin_dir(toolkit: &Toolkit) -> PathBuf {
    Path::new(&toolkit.nvcc).with_file_name("").components().collect()
}

/// `env` with more directories at the start and at the end of a variable's list.
fn with_list(
    env: &Environment,
    name: &str,
    first: impl IntoIterator<Item = PathBuf>,
    last: impl IntoIterator<Item = PathBuf>,
) -> Environment {
    let listed = path_list(env, name);
    let last = last.into_iter().filter(|dir| !listed.contains(dir));
    let all: Vec<PathBuf> = first.into_iter().chain(listed.iter().cloned()).chain(last).collect();
    std::env::join_paths(all).map_or_else(|_| env.clone(), |list| env.clone().with(name, list))
}

/// A directory whose `lib64` has a link to each of the toolkit's libraries, under each usual name.
///
/// It stays in its place, since CMake remembers it and puts it into the run paths of programs.
fn links_dir(toolkit: &Toolkit, env: &Environment) -> Result<PathBuf, Error> {
    let name = format!("{:.16}", Digest::of(toolkit.root.as_bytes()).to_string());
    let dir =
        cubuild_os::CacheFolder::LINKS.path_in(cache_dir(env).ok_or_else(no_home)?).join(name);
    let lib = dir.join("lib64");
    std::fs::create_dir_all(&lib).map_err(Error::io("create", &lib))?;
    let in_toolkit = |pattern: String| {
        toolkit.lib_dirs.iter().flat_map(move |dir| expand(Path::new(dir), &pattern))
    };
    for library in in_toolkit("lib*".to_owned()).filter(|path| path.is_file()) {
        let name = path_text(library.file_name().unwrap_or_default());
        link(&library, &lib.join(&name))?;
        link(&library, &lib.join(name_for_linker(&name)))?;
    }
    // A stub must never be loaded, so the driver's libraries get no name that a loader looks for.
    for name in OF_DRIVER {
        let short = name_for_linker(name);
        if let Some(library) =
            in_toolkit(format!("stubs/{short}")).next().or_else(|| of_driver(env, name))
        {
            link(&library, &lib.join(short))?;
        }
    }
    Ok(dir)
}

/// The installed driver's library with this name.
fn of_driver(env: &Environment, name: &str) -> Option<PathBuf> {
    let mut found =
        DRIVER_DIRS.iter().flat_map(|dir| expand(system_root(env), &format!("{dir}/{name}")));
    found.find(|path| path.components().all(|part| part.as_os_str() != "i386-linux-gnu"))
}

/// `libcublas.so` for `libcublas.so.13`.
fn name_for_linker(name: &str) -> &str {
    name.find(".so.").map_or(name, |at| &name[..at + ".so".len()])
}

/// Makes `path` lead to `target`, unless it leads to a file already. Others may do so at once.
fn link(target: &Path, path: &Path) -> Result<(), Error> {
    if path.exists() {
        return Ok(());
    }
    drop(std::fs::remove_file(path));
    #[cfg(unix)]
    let made = std::os::unix::fs::symlink(target, path);
    #[cfg(not(unix))]
    let made = std::fs::hard_link(target, path);
    made.or_else(|error| if path.exists() { Ok(()) } else { Err(error) })
        .map_err(Error::io("create", path))
}

//! The user's directories, and small helpers for walking others.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use cuda_model::internal::unique;
use cuda_model::{Environment, HostCompiler};

use crate::error::Error;

/// Where probes, compile results and installed toolkits are kept. `CUBUILD_CACHE_DIR` moves it.
pub fn cache_dir(env: &Environment) -> Option<PathBuf> {
    env.get_os("CUBUILD_CACHE_DIR")
        .and_then(|dir| std::path::absolute(dir).ok())
        .or_else(|| usual_cache_dir(env))
}

pub(crate) fn usual_cache_dir(env: &Environment) -> Option<PathBuf> {
    user_dir(env, "XDG_CACHE_HOME", "LOCALAPPDATA", ".cache")
}

/// The toolkit that the user has saved as the default: a path or a version.
pub fn saved_default(env: &Environment) -> Option<String> {
    let text = std::fs::read_to_string(default_file(env)?).ok()?;
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Saves the default toolkit, or forgets it.
pub fn save_default(env: &Environment, toolkit: Option<&str>) -> Result<(), Error> {
    let path = default_file(env).ok_or_else(no_home)?;
    match toolkit {
        Some(toolkit) => cubuild_os::write_atomically(&path, format!("{toolkit}\n").as_bytes()),
        None => cubuild_os::remove_file(&path),
    }
    .map_err(Error::io("write", &path))
}

pub(crate) fn no_home() -> Error {
    Error::Variable {
        name: "HOME",
        reason: "it is not set, so there is no place for the user's files".to_owned(),
    }
}

/// The file that holds the saved default.
pub fn default_file(env: &Environment) -> Option<PathBuf> {
    Some(user_dir(env, "XDG_CONFIG_HOME", "APPDATA", ".config")?.join("default-toolkit"))
}

fn user_dir(env: &Environment, xdg: &str, windows: &str, in_home: &str) -> Option<PathBuf> {
    let named = env.get_os(xdg).or(env.get_os(windows)).map(PathBuf::from);
    Some(named.or_else(|| Some(Path::new(env.get_os("HOME")?).join(in_home)))?.join("cubuild"))
}

/// What `pattern` matches below `base`, the highest version first. A component may end in `*`.
pub(crate) fn expand(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let step = |dirs: Vec<PathBuf>, component: &str| -> Vec<PathBuf> {
        let Some(prefix) = component.strip_suffix('*') else {
            return dirs.iter().map(|dir| dir.join(component)).collect();
        };
        let entries =
            dirs.iter().flat_map(|dir| std::fs::read_dir(dir).into_iter().flatten().flatten());
        let mut found: Vec<PathBuf> = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path())
            .collect();
        found.sort_by_cached_key(|path| (Reverse(numbers_in(path)), path.clone()));
        found
    };
    let mut found = pattern.split('/').fold(vec![base.to_owned()], step);
    found.retain(|path| path.exists());
    found
}

fn numbers_in(path: &Path) -> Vec<u32> {
    path.to_string_lossy().split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect()
}

/// The first of `dirs` that has the file `name`.
pub(crate) fn dir_with<'d>(dirs: &'d [String], name: &str) -> Option<&'d String> {
    dirs.iter().find(|dir| Path::new(dir).join(name).is_file())
}

/// The directory in which a program is installed, which is the one above its `bin`.
pub(crate) fn prefix_of(program: PathBuf) -> Option<PathBuf> {
    Some(program.parent()?.parent()?.to_owned())
}

/// The folder `nvidia` that holds the toolkit at `root`, if that has come from NVIDIA's wheels.
pub(crate) fn wheels_dir(root: &str) -> Option<&Path> {
    Path::new(root).parent().filter(|dir| dir.ends_with("nvidia"))
}

/// The top of the file system. Tests of discovery put a whole machine into a directory.
pub(crate) fn system_root(env: &Environment) -> &Path {
    env.get_os("CUBUILD_SYSTEM_ROOT").map_or(Path::new("/"), Path::new)
}

/// Whether the loader finds the libraries in `dir` without a run path.
pub(crate) fn is_searched_by_loader(dir: &String, host: &HostCompiler) -> bool {
    ["/usr/lib", "/lib"].iter().any(|top| dir.starts_with(top)) && host.lib_dirs.contains(dir)
}

/// The real paths of those of `paths` that are directories, each once.
pub(crate) fn real_dirs(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<String> {
    let real = paths.into_iter().flat_map(std::fs::canonicalize);
    unique(real.filter(|path| path.is_dir()).map(cubuild_os::path_text))
}

/// The directories in a variable such as `PATH`.
pub(crate) fn path_list(env: &Environment, name: &str) -> Vec<PathBuf> {
    let dirs = env.get_os(name).into_iter().flat_map(std::env::split_paths);
    dirs.filter(|dir| !dir.as_os_str().is_empty()).collect()
}

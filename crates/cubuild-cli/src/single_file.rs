//! One source as a project of its own, which is built in the user's cache and leaves nothing beside it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cubuild::model::internal::identifier;
use cubuild::model::{Environment, FilePath, Language, Project, Target, TargetKind};
use cubuild::{CompileCommands, Config, Loaded};
use cubuild_os::{Digest, path_text};

use crate::error::Error;

/// A build directory that has not been built in for this long is removed when another is made.
const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// A source that is built without a manifest.
#[derive(Clone)]
pub(crate) struct SingleFile {
    pub(crate) path: PathBuf,
    /// A program, or only an object.
    pub(crate) kind: TargetKind,
}

/// Whether a word on the command line is named as a source is.
pub(crate) fn is_source(word: &str) -> bool {
    Language::of(&FilePath::new(word)).is_some()
}

/// The directory that holds all their build directories.
pub(crate) fn directory(env: &Environment) -> Option<PathBuf> {
    Some(cubuild_os::CacheFolder::SINGLE_FILES.path_in(cubuild::toolchain::cache_dir(env)?))
}

impl SingleFile {
    /// With `has_build_dir`, the user has named one.
    pub(crate) fn load(
        &self,
        config: Config,
        deps: &[String],
        has_build_dir: bool,
    ) -> Result<(Config, Loaded), Error> {
        let missing = Error::unusable("read", &self.path);
        let path = std::fs::metadata(&self.path)
            .and_then(|_| std::path::absolute(&self.path))
            .map_err(missing)?;
        let root = path.parent().unwrap_or(Path::new("/")).canonicalize().map_err(missing)?;
        let source = FilePath::new(&path_text(path.file_name().unwrap_or_default()));
        let mut config = config.compile_commands(CompileCommands::None);
        if !has_build_dir {
            let dir = build_dir(config.query().env(), &root.join(source.as_str()))?;
            config = config.build_dir(dir);
        }
        // Some names are taken by the goals of Ninja and Make.
        let name = Some(identifier(source.stem()))
            .filter(|name| !["all", "clean", "Makefile"].contains(&name.as_str()));
        let name = name.unwrap_or_else(|| "program".to_owned());
        let target = Target::new(&name, self.kind).sources([source]).deps(deps);
        let loaded = config.load_project(Project::new(name).target(target), &root)?;
        Ok((config, loaded))
    }
}

fn build_dir(env: &Environment, source: &Path) -> Result<PathBuf, Error> {
    let all = directory(env).ok_or(Error::NoDirForSingleFile)?;
    let build_dir =
        all.join(format!("{:.16}", Digest::of(path_text(source).as_bytes()).to_string()));
    if !build_dir.exists() {
        let is_old = |dir: &PathBuf| {
            let used = dir.join("used").metadata().and_then(|metadata| metadata.modified());
            used.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
        };
        let others =
            std::fs::read_dir(&all).into_iter().flatten().flatten().map(|entry| entry.path());
        others.filter(is_old).for_each(|dir| drop(std::fs::remove_dir_all(dir)));
    }
    // If this fails, so does the build, and says why.
    drop(cubuild_os::write_atomically(&build_dir.join("used"), b""));
    Ok(build_dir)
}

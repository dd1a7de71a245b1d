//! What Cargo tells a build script, turned into settings.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use cuda_arch::{MsvcRuntime, Version};
use cuda_model::{Environment, Platform, Project, Target, TargetKind};
use cuda_toolchain::Query;
use cuda_toolchain::internal::EnvFlags;

use crate::compile_commands::CompileCommands;
use crate::config::Config;
use crate::error::{CargoError, Error};

/// The variables that only build scripts read.
pub(super) const VARIABLES: [&str; 8] = [
    crate::config::LAZY_VARIABLE,
    crate::config::EMULATE_VARIABLE,
    "CUDA_COMPUTE_CAP",
    "CUBUILD_CUDA",
    "CUBUILD_LAUNCHER",
    "CUBUILD_ARM",
    "CUBUILD_SYSROOT",
    "CUBUILD_COMPILE_COMMANDS",
];

pub(super) struct Cargo {
    pub(super) env: Environment,
    pub(super) out_dir: PathBuf,
    pub(super) crate_dir: PathBuf,
}

impl Cargo {
    pub(super) fn new(env: Environment) -> Result<Self, Error> {
        let dir = |variable| {
            let path = env.get_os(variable).ok_or(CargoError::NoBuildScript { variable })?;
            std::fs::canonicalize(path).map_err(Error::io("find", path))
        };
        Ok(Self { out_dir: dir("OUT_DIR")?, crate_dir: dir("CARGO_MANIFEST_DIR")?, env })
    }

    pub(super) fn is_docs_rs(&self) -> bool {
        self.env.get("DOCS_RS").is_some()
    }

    /// Cargo refuses `cargo::KEY` from a crate that claims to build with a Rust from before it.
    pub(super) fn takes_two_colons(&self) -> bool {
        let oldest = self.env.get("CARGO_PKG_RUST_VERSION").and_then(|text| text.parse().ok());
        oldest.is_none_or(|oldest: Version| oldest >= Version::new(1, 77, 0))
    }

    pub(super) fn jobs(&self) -> usize {
        self.env.get("NUM_JOBS").and_then(|jobs| jobs.parse().ok()).unwrap_or(1)
    }

    pub(super) fn crt_static(&self) -> bool {
        self.env
            .get("CARGO_CFG_TARGET_FEATURE")
            .is_some_and(|features| features.split(',').any(|feature| feature == "crt-static"))
    }

    /// A path below `OUT_DIR` with the links in it that Cargo has, which compares the spellings.
    pub(super) fn as_cargo_names(&self, path: &str) -> String {
        let below =
            Path::new(path).strip_prefix(&self.out_dir).ok().zip(self.env.get_os("OUT_DIR"));
        below
            .map_or(path.to_owned(), |(rest, dir)| cubuild_os::path_text(Path::new(dir).join(rest)))
    }

    /// For the build that has this name among those of the script.
    pub(super) fn config(&self, name: &str) -> Result<Config, Error> {
        let env = &self.env;
        let mut config = Config::new(env.clone());
        config.build_dir = Some(self.out_dir.join("cubuild").join(name));
        config.compile_commands = CompileCommands::None;
        config.emulates = env.switch(crate::config::EMULATE_VARIABLE).unwrap_or(false);
        config.profile = env.get("PROFILE").unwrap_or("release").to_owned();
        let query = config.query.cuda(env.get("CUBUILD_CUDA").map(Into::into).unwrap_or_default());
        let query = env.get("TARGET").map(Platform::new).into_iter().fold(query, Query::target);
        let query = env.get("CUBUILD_SYSROOT").into_iter().fold(query, Query::sysroot);
        config.query =
            env.get("CUBUILD_ARM").map(str::parse).transpose()?.into_iter().fold(query, Query::arm);
        if let Some(launcher) = env.get("CUBUILD_LAUNCHER") {
            let unclosed = || CargoError::LauncherQuote { value: launcher.to_owned() };
            config.launcher = shlex::split(launcher).ok_or_else(unclosed)?;
        }
        if env.get("CUDAARCHS").is_none() {
            config.architectures = EnvFlags::architectures(env, "CUDA_COMPUTE_CAP")?
                .map(|request| (request, "CUDA_COMPUTE_CAP".to_owned()));
        }
        Ok(config)
    }

    /// Cargo's profile takes the place of the built-in defaults. What the project says itself stays.
    pub(super) fn apply_profile(&self, project: &mut Project, profile: &str) {
        let settings = &mut project.settings;
        if Some(profile) == self.env.get("PROFILE") {
            let debug = self.env.get("DEBUG").map(|level| !matches!(level, "false" | "0" | "none"));
            settings.opt_level = settings
                .opt_level
                .or(self.env.get("OPT_LEVEL").and_then(|level| level.parse().ok()));
            (settings.debug, settings.lineinfo) =
                (settings.debug.or(debug), settings.lineinfo.or(debug));
        }
        // As with the cc crate, no profile of Cargo's defines NDEBUG.
        settings.assertions = settings.assertions.or(Some(true));
        // rustc links the release runtime in every profile.
        settings.msvc_runtime =
            Some(if self.crt_static() { MsvcRuntime::Static } else { MsvcRuntime::Dynamic });
    }
}

/// Adds one archive that holds every static library with their device link, and returns its name.
///
/// The device link and its objects refer to each other, which a linker resolves within one archive only.
pub(super) fn gather_libraries(project: &mut Project) -> Option<String> {
    let is_library = |target: &&Target| {
        matches!(
            target.kind,
            TargetKind::Static | TargetKind::Object | TargetKind::Shared | TargetKind::Interface
        )
    };
    let of_project = project.targets.iter().filter(|target| target.dependency().is_none());
    let libraries: Vec<&Target> = of_project.filter(is_library).collect();
    let used: HashSet<&String> = libraries
        .iter()
        .flat_map(|other| other.settings.usage.deps.iter().chain(&other.public.deps))
        .collect();
    let roots: Vec<String> = libraries
        .iter()
        .map(|target| target.name.clone())
        .filter(|name| !used.contains(name))
        .collect();
    if roots.is_empty() {
        return None;
    }
    let name = format!("{}-for-cargo", project.name.replace(' ', "-"));
    let mut archive = Target::static_library(&name).public_deps(roots);
    archive.settings.device_link = Some(true);
    for target in project.targets.iter_mut().filter(|target| target.kind == TargetKind::Static) {
        archive.whole_archive |= std::mem::take(&mut target.whole_archive);
        target.kind = TargetKind::Object;
    }
    project.targets.push(archive);
    Some(name)
}

//! Choosing one toolkit and one host compiler that fit the request and each other.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cuda_arch::{Arch, Support, Version, VersionReq};
use cuda_model::{CudaCompiler, Environment, Platform, Toolchain, Toolkit};

use crate::candidates::{Source, discovered, from_variables};
use crate::host_choice::Host;
use crate::nvcc::Nvcc;
use crate::probe::Prober;
use crate::variables::{self, CompilerCommand, EnvFlags, is_clang};
use crate::{ArmFlavor, Candidate, Error, Python, Selection, host_limits, toolkit};

/// What toolchain is wanted.
#[derive(Debug, Clone, PartialEq)]
pub struct Query {
    pub(crate) env: Environment,
    pub(crate) cuda: Selection,
    pub(crate) requirement: Option<VersionReq>,
    pub(crate) host_compiler: Option<String>,
    pub(crate) cuda_compiler: CudaCompiler,
    pub(crate) allow_unsupported_host: bool,
    pub(crate) target: Option<Platform>,
    pub(crate) arm: Option<ArmFlavor>,
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) python: Option<String>,
}

/// A toolchain, and how it was chosen. It has no libraries or GPUs until they are asked for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Found {
    /// The toolchain.
    pub toolchain: Toolchain,
    /// Who named the toolkit, such as `CUDA_HOME` or `PATH`.
    pub origin: String,
    /// Each toolkit that stood before it, and why it was passed over.
    pub skipped: Vec<String>,
    /// What the user should know of the choice.
    pub notices: Vec<String>,
    /// Whether the build is for another processor than this machine's.
    pub cross: bool,
    /// Whether an option or a variable led to the toolkit, so that `PATH` had no say.
    #[doc(hidden)]
    pub named: bool,
    /// The system that was asked for.
    target: Option<Platform>,
    pub(crate) prober: Prober,
    pub(crate) python: Option<String>,
    /// Its answer, once it has been asked.
    pub(crate) interpreter: Arc<OnceLock<Result<Python, String>>>,
    /// Likewise, the program behind it and the folders from which it imports.
    pub(crate) import_places: Arc<OnceLock<Result<Vec<String>, String>>>,
}

/// The toolkit that was taken, and the candidates that stood before it.
struct Choice {
    toolkit: Toolkit,
    candidate: Candidate,
    skipped: Vec<String>,
    notices: Vec<String>,
}

type Examined = (Candidate, Result<Toolkit, String>);

const OLDEST: Version = Version::new(11, 8, 0);

impl Found {
    /// Whether there is a toolkit. Only [`Query::find_without_toolkit`] gives a toolchain without one.
    pub fn has_toolkit(&self) -> bool {
        !self.toolchain.toolkit.nvcc.is_empty()
    }

    /// Refuses a target whose C library the toolkit is not made for. Device code alone suits any.
    #[doc(hidden)]
    pub fn check_host_code(&self) -> Result<(), Error> {
        match self.target.as_ref().filter(|target| !has_cuda(target)) {
            Some(target) => Err(Error::Host(format!(
                "cannot build host code for `{}`, since CUDA's libraries are for Linux with glibc and for Windows; \
                 build for `{}-unknown-linux-gnu`, or make device code only",
                target.triple(),
                target.cpu()
            ))),
            None => Ok(()),
        }
    }
}

/// Whether CUDA's libraries exist for the platform's system and C library.
fn has_cuda(platform: &Platform) -> bool {
    let has = |part: &str| platform.triple().split('-').any(|own| own.starts_with(part));
    let other_libc = ["musl", "android", "uclibc", "ohos", "gnux32"].into_iter().any(has);
    platform.is_windows() || (has("linux") && !other_libc)
}

impl Query {
    /// The first toolkit that the environment leads to, for this machine.
    pub fn new(env: Environment) -> Self {
        let (cuda, requirement, host_compiler, cuda_compiler, target, arm, sysroot, python) =
            Default::default();
        Self {
            env,
            cuda,
            requirement,
            host_compiler,
            cuda_compiler,
            allow_unsupported_host: false,
            target,
            arm,
            sysroot,
            python,
        }
    }

    /// Takes the user's choice of toolkit.
    #[must_use]
    pub fn cuda(mut self, selection: Selection) -> Self {
        self.cuda = selection;
        self
    }

    /// Takes only a toolkit that the project accepts.
    #[must_use]
    pub fn requirement(mut self, versions: VersionReq) -> Self {
        self.requirement = Some(versions);
        self
    }

    /// Takes this host compiler, by its path or its name.
    #[must_use]
    pub fn host_compiler(mut self, program: impl Into<String>) -> Self {
        self.host_compiler = Some(program.into());
        self
    }

    /// Sets what compiles CUDA sources. It is clang also when `CUDACXX` names clang.
    #[must_use]
    pub fn cuda_compiler(mut self, compiler: CudaCompiler) -> Self {
        self.cuda_compiler = compiler;
        self
    }

    /// Takes a host compiler that the toolkit refuses too, as when nvcc is told to.
    #[must_use]
    pub fn allow_unsupported_host(mut self) -> Self {
        self.allow_unsupported_host = true;
        self
    }

    /// Sets the system to build for.
    #[must_use]
    pub fn target(mut self, platform: Platform) -> Self {
        self.target = Some(platform);
        self
    }

    /// Chooses the aarch64 libraries of a cross build, where the toolkit has both kinds.
    #[must_use]
    pub fn arm(mut self, flavor: ArmFlavor) -> Self {
        self.arm = Some(flavor);
        self
    }

    /// Sets the root of the target's headers and libraries.
    #[must_use]
    pub fn sysroot(mut self, dir: impl Into<PathBuf>) -> Self {
        self.sysroot = Some(dir.into());
        self
    }

    /// Sets the interpreter that the dependencies `python` and `torch` are asked of.
    #[must_use]
    pub fn python(mut self, program: impl Into<String>) -> Self {
        self.python = Some(program.into());
        self
    }

    /// The variables that it goes by.
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// Finds the toolchain. Probes are cached, and redone when a tool changes.
    pub fn find(&self) -> Result<Found, Error> {
        let prober = Prober::new(&self.env);
        let env_flags = EnvFlags::read(&self.env)?;
        let mut hosts = self.hosts(&prober, &env_flags)?;
        let first = hosts.next().ok_or_else(|| self.no_host(&[]))??;
        let Choice { toolkit, candidate, skipped, mut notices } = self.toolkit(&prober, &first)?;

        let nvcc_flags =
            [env_flags.flags.cuda, env_flags.nvcc_prepend, env_flags.nvcc_append].concat();
        let any_host = self.allow_unsupported_host
            || self.clang()
            || nvcc_flags.iter().any(|flag| flag.ends_with("-allow-unsupported-compiler"));
        let mut objections = Vec::new();
        for (host, platform, env) in [first].into_iter().chain(hosts.flatten()) {
            let ask =
                || host_limits::objection(&Prober::new(&self.env.changed(&env)), &toolkit, &host);
            if let Some(objection) = (!any_host).then(ask).flatten() {
                objections.push(objection);
                continue;
            }
            notices.extend(objections.first().map(|objection| {
                format!("the host compiler is `{}`, because {objection}", host.cxx)
            }));
            return Ok(Found {
                origin: candidate.origin,
                named: matches!(candidate.source, Source::Named | Source::Overruled),
                skipped,
                notices,
                ..self.found(&prober, toolkit, (host, platform, env))
            });
        }
        Err(self.no_host(&objections))
    }

    /// The host compiler alone, for a project without CUDA code on a machine where `find` fails.
    ///
    /// There is none if the user or the project has asked for a toolkit, whose fault then counts.
    #[doc(hidden)]
    pub fn find_without_toolkit(&self) -> Option<Found> {
        let is_named = self.candidates().iter().any(|own| own.source == Source::Named);
        if is_named || self.cuda != Selection::Auto || self.requirement.is_some() {
            return None;
        }
        let prober = Prober::new(&self.env);
        let host = self.hosts(&prober, &EnvFlags::read(&self.env).ok()?).ok()?.next()?.ok()?;
        let nothing = Support::new(Version::default(), [], Arch::new(75));
        Some(self.found(&prober, Toolkit::new("", "", nothing), host))
    }

    fn found(&self, prober: &Prober, toolkit: Toolkit, (host, platform, env): Host) -> Found {
        let mut toolchain =
            Toolchain::new(self.cross().cloned().unwrap_or(platform), toolkit, host);
        toolchain.env = [variables::pinned(&self.env), env].concat();
        toolchain.cuda_compiler =
            if self.clang() { CudaCompiler::Clang } else { CudaCompiler::Nvcc };
        Found {
            toolchain,
            origin: String::new(),
            named: false,
            target: self.target.clone(),
            skipped: Vec::new(),
            notices: Vec::new(),
            cross: self.cross().is_some(),
            prober: prober.clone(),
            python: self.python.clone(),
            interpreter: Arc::default(),
            import_places: Arc::default(),
        }
    }

    /// Every place that holds an nvcc or was named as one, in search order, with its toolkit or its fault.
    pub fn toolkits(&self) -> Result<Vec<Examined>, Error> {
        let prober = Prober::new(&self.env);
        let host = self
            .hosts(&prober, &EnvFlags::read(&self.env)?)?
            .next()
            .ok_or_else(|| self.no_host(&[]))??;
        Ok(self
            .candidates()
            .into_iter()
            .map(|candidate| (candidate.clone(), self.examine(&prober, &candidate, &host)))
            .collect())
    }

    /// The target, if it is another processor or system than this machine's. For a system without
    /// CUDA only device code can be built, and this machine's own tools do that.
    pub fn cross(&self) -> Option<&Platform> {
        self.target.as_ref().filter(|target| has_cuda(target)).filter(|target| {
            target.cpu() != std::env::consts::ARCH || target.is_windows() != cfg!(windows)
        })
    }

    pub(crate) fn clang_in_env(&self) -> Option<String> {
        let command = CompilerCommand::read(&self.env, "CUDACXX").ok()??;
        is_clang(Path::new(&command.program)).then_some(command.program)
    }

    pub(crate) fn clang(&self) -> bool {
        self.cuda_compiler == CudaCompiler::Clang || self.clang_in_env().is_some()
    }

    fn candidates(&self) -> Vec<Candidate> {
        let mut all = Vec::new();
        if let Selection::Path(path) = &self.cuda {
            all.push(Candidate::new(path, "--cuda", Source::Named));
        }
        // A version on the command line overrules the variables, which then only say where to look.
        let source = if self.cuda == Selection::Auto { Source::Named } else { Source::Overruled };
        all.extend(from_variables(&self.env).map(|candidate| Candidate { source, ..candidate }));
        all.extend(
            crate::saved_default(&self.env)
                .map(|path| Candidate::new(path, "the saved default", Source::SavedDefault)),
        );
        let named = all.len();
        all.extend(discovered(&self.env));
        let mut seen = Vec::new();
        let mut is_new = |index: usize, candidate: &Candidate| match candidate.nvcc(&self.env) {
            Some(nvcc) if seen.contains(&nvcc) => false,
            Some(nvcc) => {
                seen.push(nvcc);
                true
            }
            None => index < named,
        };
        all.into_iter()
            .enumerate()
            .filter(|(index, candidate)| is_new(*index, candidate))
            .map(|(_, candidate)| candidate)
            .collect()
    }

    fn toolkit(&self, prober: &Prober, host: &Host) -> Result<Choice, Error> {
        let chosen = match &self.cuda {
            Selection::Version(version) => Some((version, "--cuda")),
            _ => None,
        };
        let wanted: Vec<(&VersionReq, &str)> = chosen
            .into_iter()
            .chain(self.requirement.iter().map(|version| (version, "the project")))
            .collect();
        let (mut skipped, mut notices) = (Vec::new(), Vec::new());
        for candidate in self.candidates() {
            let fits = |toolkit: Toolkit| match wanted
                .iter()
                .find(|(version, _)| !version.matches(toolkit.version()))
            {
                Some((version, who)) => Err(format!(
                    "it is CUDA {}, and {who} asks for {version}",
                    toolkit.version().release()
                )),
                None => Ok(toolkit),
            };
            let (path, origin) = (candidate.path.display(), &candidate.origin);
            match self.examine(prober, &candidate, host).and_then(fits) {
                Ok(toolkit) => return Ok(Choice { toolkit, candidate, skipped, notices }),
                Err(why) if candidate.source == Source::Named => {
                    return Err(Error::Toolkit(format!(
                        "{origin} names `{path}`, but {why}\n  Point it at a toolkit's root or its nvcc, or leave it out. `cubuild toolkit list` shows the toolkits here."
                    )));
                }
                Err(why) => {
                    let line = format!("{path} ({origin}): {why}");
                    if candidate.source == Source::SavedDefault {
                        notices.push(format!("passed over {line}"));
                    }
                    skipped.push(line);
                }
            }
        }
        let asked: String =
            wanted.iter().map(|(version, who)| format!(" ({who} asks for {version})")).collect();
        let tried: String = skipped.iter().map(|line| format!("\n  {line}")).collect();
        let fits_all =
            |version: &Version| wanted.iter().all(|(wanted, _)| wanted.matches(*version));
        let releases = (0..10)
            .map(|minor| Version::new(13, minor, 0))
            .chain((0..10).rev().map(|minor| Version::new(12, minor, 0)));
        let get = match releases.into_iter().find(fits_all) {
            Some(version) if version.major() == 13 => {
                format!("Run `cubuild toolkit install {}`", version.release())
            }
            Some(version) => format!(
                "Install one, as by `micromamba create -n cuda cuda-version={} cuda-nvcc-impl cuda-cudart-dev`, and activate it",
                version.release()
            ),
            None => "Install one".to_owned(),
        };
        Err(Error::Toolkit(format!(
            "no CUDA toolkit was found that fits{asked}{tried}\n  {get}, or name one with `--cuda PATH` or CUDA_HOME."
        )))
    }

    fn examine(
        &self,
        prober: &Prober,
        candidate: &Candidate,
        (host, platform, env): &Host,
    ) -> Result<Toolkit, String> {
        let missing =
            if candidate.path.exists() { "it holds no nvcc" } else { "it does not exist" };
        let path = cubuild_os::path_text(candidate.nvcc(&self.env).ok_or(missing)?);
        let prober = Prober::new(&prober.env.changed(env));
        let mut nvcc = Nvcc::probe(&prober, &path, &host.cxx, &[])?;
        if nvcc.support.version() < OLDEST {
            return Err(format!(
                "it is CUDA {}, and cubuild needs {} or newer",
                nvcc.support.version().release(),
                OLDEST.release()
            ));
        }
        let target = self
            .cross()
            .map(|platform| toolkit::target_dir(&toolkit::root(&nvcc), platform, self.arm))
            .transpose()?;
        let flags: Vec<String> =
            target.iter().flat_map(|dir| ["-target-dir".to_owned(), dir.clone()]).collect();
        if target.is_some() {
            nvcc = Nvcc::probe(&prober, &path, &host.cxx, &flags)?;
        }
        let mut toolkit =
            toolkit::describe(&nvcc, self.cross().unwrap_or(platform), target.as_deref(), host)?;
        toolkit.nvcc_flags = flags;
        Ok(toolkit)
    }
}

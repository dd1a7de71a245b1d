//! Choosing one toolkit and one host compiler that fit the request and each other.

use std::path::{Path, PathBuf};

use cuda_arch::{HostFamily, Version, VersionReq};
use cuda_model::{CudaCompiler, Environment, HostCompiler, Platform, Toolchain, Toolkit};

use crate::candidates::{discovered, from_variables};
use crate::nvcc::Nvcc;
use crate::probe::Prober;
use crate::{
    ArmFlavor, Candidate, EnvFlags, Error, Selection, host, host_limits, msvc, toolkit, variables,
};

/// What toolchain is wanted.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Query {
    /// The variables to go by.
    pub env: Environment,
    /// The user's choice of toolkit.
    pub cuda: Selection,
    /// The versions that the project accepts.
    pub requirement: Option<VersionReq>,
    /// The user's choice of host compiler.
    pub host_compiler: Option<String>,
    /// What compiles CUDA sources. It is clang also when `CUDACXX` names clang.
    pub cuda_compiler: CudaCompiler,
    /// Whether the project tells nvcc to take any host compiler.
    pub allow_unsupported_host: bool,
    /// The system to build for, if not this one.
    pub target: Option<Platform>,
    /// Which aarch64 libraries a cross build takes, where the toolkit has both.
    pub arm: Option<ArmFlavor>,
    /// The root of the target's headers and libraries.
    pub sysroot: Option<PathBuf>,
    /// The interpreter that the dependencies `python` and `torch` are asked of.
    pub python: Option<String>,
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
    pub(crate) prober: Prober,
    pub(crate) python: Option<String>,
}

/// A place, with its toolkit or its fault.
pub type Examined = (Candidate, Result<Toolkit, String>);

/// A host compiler with its platform and the variables that it needs.
type Host = (HostCompiler, Platform, Vec<(String, Option<String>)>);

const OLDEST: Version = Version::new(11, 8, 0);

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

    /// Finds the toolchain. Probes are cached, and redone when a tool changes.
    pub fn find(&self) -> Result<Found, Error> {
        let prober = Prober::new(&self.env);
        let mut hosts = self.hosts(&prober)?;
        let first = hosts.next().ok_or_else(|| self.no_host(&[]))??;
        let (toolkit, origin, skipped) = self.toolkit(&prober, &first)?;

        let env_flags = EnvFlags::read(&self.env)?;
        let nvcc_flags =
            [env_flags.flags.cuda, env_flags.nvcc_prepend, env_flags.nvcc_append].concat();
        let any_host = self.allow_unsupported_host
            || self.clang()
            || nvcc_flags.iter().any(|flag| flag.ends_with("-allow-unsupported-compiler"));
        let mut objections = Vec::new();
        for (host, platform, env) in [first].into_iter().chain(hosts.flatten()) {
            if let Some(objection) = host_limits::objection(&toolkit, &host).filter(|_| !any_host) {
                objections.push(objection);
                continue;
            }
            let notices = objections.first().map(|objection| {
                format!("the host compiler is `{}`, because {objection}", host.cxx)
            });
            let mut toolchain =
                Toolchain::new(self.cross().cloned().unwrap_or(platform), toolkit, host);
            toolchain.env = [variables::pinned(&self.env), env].concat();
            toolchain.cuda_compiler =
                if self.clang() { CudaCompiler::Clang } else { CudaCompiler::Nvcc };
            let (cross, python) = (self.cross().is_some(), self.python.clone());
            return Ok(Found {
                toolchain,
                origin,
                skipped,
                notices: notices.into_iter().collect(),
                cross,
                prober: prober.clone(),
                python,
            });
        }
        Err(self.no_host(&objections))
    }

    /// Every place that holds an nvcc or was named as one, in search order.
    pub fn toolkits(&self) -> Result<Vec<Examined>, Error> {
        let prober = Prober::new(&self.env);
        let host = self.hosts(&prober)?.next().ok_or_else(|| self.no_host(&[]))??;
        Ok(self
            .candidates()
            .into_iter()
            .map(|candidate| (candidate.clone(), self.examine(&prober, &candidate, &host)))
            .collect())
    }

    /// The target, if it is another processor or system than this machine's.
    pub fn cross(&self) -> Option<&Platform> {
        self.target.as_ref().filter(|target| {
            target.cpu() != std::env::consts::ARCH || target.is_windows() != cfg!(windows)
        })
    }

    fn clang_in_env(&self) -> Option<&str> {
        self.env.get("CUDACXX").filter(|path| {
            Path::new(path)
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with("clang"))
        })
    }

    fn clang(&self) -> bool {
        self.cuda_compiler == CudaCompiler::Clang || self.clang_in_env().is_some()
    }

    fn candidates(&self) -> Vec<Candidate> {
        let mut all = Vec::new();
        if let Selection::Path(path) = &self.cuda {
            all.push(Candidate::new(path, "--cuda", true));
        }
        // A version on the command line overrules the variables, which then only say where to look.
        let overruled = self.cuda != Selection::Auto;
        all.extend(
            from_variables(&self.env)
                .map(|candidate| Candidate { binding: !overruled, ..candidate }),
        );
        all.extend(
            crate::saved_default(&self.env)
                .map(|path| Candidate::new(path, "the saved default", false)),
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

    fn toolkit(
        &self,
        prober: &Prober,
        host: &Host,
    ) -> Result<(Toolkit, String, Vec<String>), Error> {
        let chosen = match &self.cuda {
            Selection::Version(version) => Some((version, "--cuda")),
            _ => None,
        };
        let wanted: Vec<(&VersionReq, &str)> = chosen
            .into_iter()
            .chain(self.requirement.iter().map(|version| (version, "the project")))
            .collect();
        let mut skipped = Vec::new();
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
                Ok(toolkit) => return Ok((toolkit, candidate.origin, skipped)),
                Err(why) if candidate.binding => {
                    return Err(Error::Toolkit(format!(
                        "{origin} names `{path}`, but {why}\n  Point it at a toolkit's root or its nvcc, or leave it out. `cubuild toolkit list` shows the toolkits here."
                    )));
                }
                Err(why) => skipped.push(format!("{path} ({origin}): {why}")),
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
                "Install one, as by `micromamba create -n cuda cuda-version={} cuda-nvcc-impl cuda-cudart-dev`",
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

    /// The host compilers to try. If the user has named one, it is the only one.
    fn hosts<'a>(
        &'a self,
        prober: &'a Prober,
    ) -> Result<Box<dyn Iterator<Item = Result<Host, Error>> + 'a>, Error> {
        if self.cross().is_some_and(|target| {
            target.is_windows() != cfg!(windows) || !matches!(target.cpu(), "x86_64" | "aarch64")
        }) {
            let triple = self.cross().map_or("", Platform::triple);
            return Err(Error::Host(format!(
                "cannot build for `{triple}` here; cross builds go from Linux to `aarch64-unknown-linux-gnu`"
            )));
        }
        let variable = |name: &'static str| Some((self.env.get(name)?.to_owned(), name));
        let named = (self.host_compiler.clone().map(|name| (name, "--host-compiler")))
            .or_else(|| Some((self.clang_in_env()?.to_owned(), "CUDACXX")))
            .or_else(|| variable("CUDAHOSTCXX"))
            .or(EnvFlags::read(&self.env)?.host_compiler)
            .or_else(|| variable("NVCC_CCBIN"));
        if cfg!(windows) {
            let platform = Platform::new(&format!("{}-pc-windows-msvc", std::env::consts::ARCH));
            let found = msvc::probe(prober, named.as_ref().map(|(name, _)| name.as_str()));
            return Ok(Box::new(
                [found.map(|(host, env)| (host, platform, env)).map_err(Error::Host)].into_iter(),
            ));
        }
        let sysroot = self.sysroot.iter().map(|dir| {
            dir.canonicalize().map_err(|error| {
                Error::Host(format!("the sysroot `{}` cannot be used: {error}", dir.display()))
            })
        });
        let sysroot: Vec<String> = sysroot
            .map(|dir| Ok(format!("--sysroot={}", dir?.display())))
            .collect::<Result<_, Error>>()?;
        let probe = move |name: &str, flags: &[String]| {
            let (host, platform) =
                host::probe(prober, name, [&sysroot[..], flags].concat(), self.cross())?;
            if self.clang() && host.family != HostFamily::Clang {
                return Err(format!("`{name}` is not clang, which is to compile the CUDA sources"));
            }
            Ok((host, platform, Vec::new()))
        };
        if let Some((name, origin)) = named {
            let found = probe(&name, &[]).map_err(|why| {
                Error::Host(format!(
                    "{origin} names the host compiler, but {why}; correct it or leave it out"
                ))
            });
            return Ok(Box::new([found].into_iter()));
        }
        // CXX is meant for all kinds of builds, so one that nvcc refuses is passed over.
        let mut words = variables::words(&self.env, "CXX")?;
        words.retain(|word| !word.ends_with("ccache") && !word.ends_with("distcc"));
        let preferred = match words.split_first().map(|(name, flags)| probe(name, flags)) {
            Some(Err(why)) if self.cross().is_none() && !self.clang() => {
                return Err(Error::Variable { name: "CXX", reason: why });
            }
            Some(Ok((mut host, platform, env))) => {
                host.cc = self
                    .env
                    .get("CC")
                    .and_then(|name| prober.locate(name))
                    .filter(|_| self.cross().is_none())
                    .or(host.cc);
                Some((host, platform, env))
            }
            _ => None,
        };
        let installed = host::installed(prober, self.cross(), self.clang())
            .filter_map(move |name| probe(&name, &[]).ok());
        Ok(Box::new(preferred.into_iter().chain(installed).map(Ok)))
    }

    fn no_host(&self, objections: &[String]) -> Error {
        let package = match self.cross() {
            _ if self.clang() => "clang".to_owned(),
            Some(target) => format!("g++-{}-linux-gnu", target.cpu()),
            None => "g++".to_owned(),
        };
        Error::Host(match objections.first() {
            Some(objection) => format!(
                "{objection}; install an older one, name one with `--host-compiler`, or use a newer toolkit"
            ),
            None => format!(
                "no C++ compiler was found on PATH; install {package}, or name one with `--host-compiler`"
            ),
        })
    }
}

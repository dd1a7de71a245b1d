//! Choosing one toolkit and one host compiler that fit a query and each other.

use std::collections::HashSet;
use std::sync::Arc;

use cuda_arch::{Arch, Support, Version, VersionReq};
use cuda_model::{CudaCompiler, Toolchain, Toolkit};

use crate::candidates::{Candidate, Selection, Source, discovered, from_variables};
use crate::dirs::saved_default;
use crate::error::Error;
use crate::found::Found;
use crate::host_choice::Host;
use crate::nvcc::Nvcc;
use crate::probe::Prober;
use crate::query::Query;
use crate::variables::{self, EnvFlags};
use crate::{host_limits, toolkit};

/// The toolkit that was taken, and the candidates that stood before it.
struct Choice {
    toolkit: Toolkit,
    candidate: Candidate,
    skipped: Vec<String>,
    notices: Vec<String>,
}

type Examined = (Candidate, Result<Toolkit, String>);

const OLDEST: Version = Version::new(11, 8, 0);

impl Query {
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
    pub fn find_without_toolkit(&self) -> Option<Found> {
        let is_named = self.candidates().iter().any(|candidate| candidate.source == Source::Named);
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
        let mut hosts = self.hosts(&prober, &EnvFlags::read(&self.env)?)?;
        let host = hosts.next().ok_or_else(|| self.no_host(&[]))??;
        let examine = |place: Candidate| (place.clone(), self.examine(&prober, &place, &host));
        Ok(self.candidates().into_iter().map(examine).collect())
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
            saved_default(&self.env)
                .map(|path| Candidate::new(path, "the saved default", Source::SavedDefault)),
        );
        all.extend(discovered(&self.env));
        // A place that was named stays without an nvcc too, so that its fault is reported.
        let mut seen = HashSet::new();
        all.retain(|candidate| match candidate.nvcc(&self.env) {
            Some(nvcc) => seen.insert(nvcc),
            None => candidate.source != Source::Search,
        });
        all
    }

    fn toolkit(&self, prober: &Prober, host: &Host) -> Result<Choice, Error> {
        let mut wanted: Vec<(&VersionReq, &str)> = Vec::new();
        if let Selection::Version(version) = &self.cuda {
            wanted.push((version, "--cuda"));
        }
        wanted.extend(self.requirement.iter().map(|version| (version, "the project")));
        let (mut skipped, mut notices) = (Vec::new(), Vec::new());
        let objection = |version: Version| wanted.iter().find(|(asked, _)| !asked.matches(version));
        let fits = |toolkit: Toolkit| match objection(toolkit.version()) {
            Some((asked, who)) => Err(format!(
                "it is CUDA {}, and {who} asks for {asked}",
                toolkit.version().release()
            )),
            None => Ok(toolkit),
        };
        for candidate in self.candidates() {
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
        let releases = (0..10)
            .map(|minor| Version::new(13, minor, 0))
            .chain((0..10).rev().map(|minor| Version::new(12, minor, 0)));
        let get = match releases.into_iter().find(|release| objection(*release).is_none()) {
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
        let (mut target, mut flags) = (None, Vec::new());
        if let Some(platform) = self.cross() {
            let dir = toolkit::target_dir(&toolkit::root(&nvcc), platform, self.arm)?;
            flags.extend(["-target-dir".to_owned(), dir.clone()]);
            (nvcc, target) = (Nvcc::probe(&prober, &path, &host.cxx, &flags)?, Some(dir));
        }
        let mut toolkit =
            toolkit::describe(&nvcc, self.cross().unwrap_or(platform), target.as_deref(), host)?;
        toolkit.nvcc_flags = flags;
        Ok(toolkit)
    }
}

//! Which host compilers a query may take, in the order in which they are tried.

use cuda_arch::HostFamily;
use cuda_model::{HostCompiler, Platform};

use crate::error::Error;
use crate::probe::Prober;
use crate::query::Query;
use crate::variables::{CompilerCommand, EnvFlags};
use crate::{host, msvc};

/// A host compiler with its platform and the variables that it needs.
pub(crate) type Host = (HostCompiler, Platform, Vec<(String, Option<String>)>);

impl Query {
    /// The host compilers to try. If the user has named one, it is the only one.
    pub(crate) fn hosts<'a>(
        &'a self,
        prober: &'a Prober,
        flags: &EnvFlags,
    ) -> Result<Box<dyn Iterator<Item = Result<Host, Error>> + 'a>, Error> {
        if let Some(target) = self.cross()
            && (target.is_windows() != cfg!(windows)
                || !matches!(target.cpu(), "x86_64" | "aarch64"))
        {
            let triple = target.triple();
            return Err(Error::Host(format!(
                "cannot build for `{triple}` here; cross builds go from Linux to `aarch64-unknown-linux-gnu`"
            )));
        }
        let variable = |name: &'static str| Some((self.env.get(name)?.to_owned(), name));
        let named = (self.host_compiler.clone().map(|name| (name, "--host-compiler")))
            .or_else(|| Some((self.clang_in_env()?, "CUDACXX")))
            .or_else(|| variable("CUDAHOSTCXX"))
            .or(flags.host_compiler.clone())
            .or_else(|| variable("NVCC_CCBIN"));
        if cfg!(windows) {
            let platform = Platform::new(&format!("{}-pc-windows-msvc", std::env::consts::ARCH));
            let name = named.as_ref().map(|(name, _)| name.as_str());
            let found = msvc::probe(prober, name, msvc::Installation::of_visual_studio);
            let found = found.map(|(host, env)| (host, platform, env)).map_err(Error::Host);
            return Ok(Box::new([found].into_iter()));
        }
        let mut sysroot = Vec::new();
        if let Some(dir) = &self.sysroot {
            let unusable =
                |error| format!("the sysroot `{}` cannot be used: {error}", dir.display());
            let real = dir.canonicalize().map_err(unusable).map_err(Error::Host)?;
            sysroot.push(format!("--sysroot={}", real.display()));
        }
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
        let (cxx, cc) =
            (CompilerCommand::read(&self.env, "CXX")?, CompilerCommand::read(&self.env, "CC")?);
        let preferred = match cxx.as_ref().map(|command| probe(&command.program, &command.flags)) {
            Some(Err(why)) if self.cross().is_none() && !self.clang() => {
                return Err(Error::Variable { name: "CXX", reason: why });
            }
            Some(Ok((mut host, platform, env))) => {
                // A launcher changes no result, so one that is not installed is done without.
                let located = |command: &CompilerCommand| {
                    command.launcher.iter().filter_map(|name| prober.locate(name)).collect()
                };
                host.cxx_launcher = cxx.as_ref().map(located).unwrap_or_default();
                if let Some(command) = cc.filter(|_| self.cross().is_none()) {
                    host.cc = prober.locate(&command.program).or(host.cc);
                    host.cc_launcher = located(&command);
                }
                Some((host, platform, env))
            }
            _ => None,
        };
        let installed = host::installed(prober, self.cross(), self.clang())
            .filter_map(move |name| probe(&name, &[]).ok());
        Ok(Box::new(preferred.into_iter().chain(installed).map(Ok)))
    }

    pub(crate) fn no_host(&self, objections: &[String]) -> Error {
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

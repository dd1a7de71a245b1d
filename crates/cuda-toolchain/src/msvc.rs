//! Microsoft's compiler, with the variables of its developer prompt.

use std::path::Path;

use cubuild_os::path_text;
use cuda_arch::{HostFamily, Version};
use cuda_model::HostCompiler;

use crate::probe::Prober;

type Variables = Vec<(String, Option<String>)>;

/// The first with `/sourceDependencies`. It came with Visual Studio 2019, version 16.7.
const OLDEST: Version = Version::new(19, 27, 0);

/// The number by which Windows knows the language.
const ENGLISH: &str = "1033";

/// A compiler, and the variables that lead it to its headers and libraries.
#[derive(Debug, Clone)]
pub(crate) struct Installation {
    cl: String,
    env: Variables,
}

impl Installation {
    /// That of the developer prompt. The one that opens by default is for 32 bits, which CUDA is not.
    fn of_prompt(prober: &Prober) -> Option<Self> {
        let cl = prober.locate("cl").filter(|cl| !is_for_32_bits(cl))?;
        Self::with_own_variables(prober, cl)
    }

    fn with_own_variables(prober: &Prober, cl: String) -> Option<Self> {
        prober.env.get("INCLUDE")?;
        let inherit = |name: &str| (name.to_owned(), prober.env.get(name).map(str::to_owned));
        Some(Self { cl, env: ["PATH", "INCLUDE", "LIB"].map(inherit).to_vec() })
    }

    /// The newest that the installer of Visual Studio knows.
    #[cfg(windows)]
    pub(crate) fn of_visual_studio() -> Option<Self> {
        let tool = cc::windows_registry::find_tool(std::env::consts::ARCH, "cl.exe")?;
        let text = |value: &std::ffi::OsStr| value.to_string_lossy().into_owned();
        let env = tool.get_envs().map(|(name, value)| (text(name), Some(text(value))));
        Some(Self { cl: path_text(tool.path()), env: env.collect() })
    }

    #[cfg(not(windows))]
    pub(crate) fn of_visual_studio() -> Option<Self> {
        None
    }

    /// Another compiler, with its own headers and libraries but the same Windows SDK.
    fn switched_to(mut self, cl: String) -> Self {
        if let Some((old, new)) = toolset_of(&self.cl).zip(toolset_of(&cl)) {
            for list in self.env.iter_mut().filter_map(|(_, value)| value.as_mut()) {
                let switch = |dir: &str| match path_text(dir).strip_prefix(old) {
                    Some(rest) if rest.starts_with('/') => format!("{new}{rest}"),
                    _ => dir.to_owned(),
                };
                *list = list.split(';').map(switch).collect::<Vec<_>>().join(";");
            }
        }
        Self { cl, ..self }
    }

    fn dirs(&self, variable: &str) -> Vec<String> {
        let lists = self.env.iter().filter(|(name, _)| name.eq_ignore_ascii_case(variable));
        let dirs = lists.flat_map(|(_, list)| list).flat_map(|list| list.split(';'));
        dirs.filter(|dir| !dir.is_empty()).map(path_text).collect()
    }

    fn beside(&self, name: &str) -> String {
        path_text(Path::new(&self.cl).with_file_name(name))
    }

    /// English if its language pack is installed, or else a language whose pack is.
    fn language(&self) -> String {
        let packs = crate::dirs::expand(Path::new(&self.beside("")), "*/clui.dll");
        let mut numbers = packs.iter().filter_map(|pack| pack.parent()?.file_name()?.to_str());
        let has_english = numbers.clone().any(|number| number == ENGLISH);
        numbers.next().filter(|_| !has_english).unwrap_or(ENGLISH).to_owned()
    }
}

/// The compiler that is named, or else the one of the developer prompt or of Visual Studio.
pub(crate) fn probe(
    prober: &Prober,
    named: Option<&str>,
    of_visual_studio: impl FnOnce() -> Option<Installation>,
) -> Result<(HostCompiler, Variables), String> {
    let usual = Installation::of_prompt(prober).or_else(of_visual_studio);
    let chosen = match (named.map(|name| locate(prober, name)).transpose()?, usual) {
        (Some(cl), Some(usual)) => Some(usual.switched_to(cl)),
        (Some(cl), None) => Installation::with_own_variables(prober, cl),
        (None, usual) => usual,
    };
    let msvc = chosen
        .ok_or("MSVC for 64 bits was not found; install the C++ build tools of Visual Studio")?;
    let cl = &msvc.cl;
    let mut host = HostCompiler::new(HostFamily::Msvc, cl, &msvc.beside("lib.exe"));
    // A `cl` without the compiler's own parts beside it is a wrapper, whose answer is not kept.
    let front_end = Some(msvc.beside("c1xx.dll")).filter(|path| Path::new(path).is_file());
    host.version = version(&prober.cached(&[cl], |_| front_end.clone().map(|path| vec![path]))?)
        .ok_or_else(|| format!("`{cl}` does not answer as MSVC does"))?;
    if host.version < OLDEST {
        return Err(format!(
            "`{cl}` is MSVC {}; install Visual Studio 2019, version 16.7, or a later one",
            host.version
        ));
    }
    (host.cc, host.linker) = (Some(cl.clone()), msvc.beside("link.exe"));
    (host.include_dirs, host.lib_dirs) = (msvc.dirs("INCLUDE"), msvc.dirs("LIB"));
    host.helpers = ["c1.dll", "c1xx.dll", "c2.dll"].map(|name| msvc.beside(name)).to_vec();

    let language = msvc.language();
    let mut env = msvc.env;
    // Ninja understands the notes of `/showIncludes` in English only.
    env.push(("VSLANG".to_owned(), Some(language)));
    // Under Visual Studio, the tools would send all that they print past cubuild, to its window.
    env.push(("VS_UNICODE_OUTPUT".to_owned(), None));
    for name in ["LINK", "_LINK_"] {
        env.push((name.to_owned(), prober.env.get(name).map(str::to_owned)));
    }
    Ok((host, env))
}

/// The compiler that a user means. As with nvcc's `-ccbin`, its directory will do.
fn locate(prober: &Prober, name: &str) -> Result<String, String> {
    let cl = prober.locate(name).or_else(|| prober.locate(&format!("{name}/cl.exe")));
    match cl {
        Some(cl) if is_for_32_bits(&cl) => Err(format!(
            "`{cl}` makes programs of 32 bits, which CUDA has not; name the one in `x64`"
        )),
        cl => cl.ok_or_else(|| format!("there is no program `{name}`")),
    }
}

/// A toolset has its compilers in `bin/Host<machine>/<target>`.
fn toolset_of(cl: &str) -> Option<&str> {
    let bin = Path::new(cl).ancestors().nth(3)?;
    bin.parent().filter(|_| bin.ends_with("bin"))?.to_str()
}

fn is_for_32_bits(cl: &str) -> bool {
    Path::new(cl).parent().is_some_and(|target| target.ends_with("x86"))
}

/// The first word like `19.44.35207` in the banner, whatever its language.
fn version(banner: &str) -> Option<Version> {
    banner
        .split_whitespace()
        .find_map(|word| word.split('.').collect::<Vec<_>>().get(..3)?.join(".").parse().ok())
}

#[cfg(all(test, unix))]
mod tests;

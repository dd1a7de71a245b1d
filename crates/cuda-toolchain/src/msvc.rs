//! Microsoft's compiler, with the variables of its developer prompt.

use std::path::Path;

use cuda_arch::{HostFamily, Version};
use cuda_model::HostCompiler;

use crate::probe::Prober;

type Variables = Vec<(String, Option<String>)>;

/// The compiler that is named, or else the one of the developer prompt or of Visual Studio.
pub(crate) fn probe(
    prober: &Prober,
    named: Option<&str>,
) -> Result<(HostCompiler, Variables), String> {
    let in_prompt =
        prober.locate(named.unwrap_or("cl")).filter(|_| prober.env.get("INCLUDE").is_some());
    let inherited = || {
        ["PATH", "INCLUDE", "LIB"]
            .map(|name| (name.to_owned(), prober.env.get(name).map(str::to_owned)))
            .to_vec()
    };
    let (found, mut env) = in_prompt
        .map(|path| (path, inherited()))
        .or_else(installed)
        .ok_or("MSVC was not found; install the C++ build tools of Visual Studio")?;
    let cl = named
        .map_or(Some(found), |name| prober.locate(name))
        .ok_or_else(|| format!("there is no program `{}`", named.unwrap_or_default()))?;
    // The notes of /showIncludes are recognised in English only.
    env.push(("VSLANG".to_owned(), Some("1033".to_owned())));

    let beside = |name: &str| cubuild_os::path_text(Path::new(&cl).with_file_name(name));
    let dirs = |name: &str| {
        let list = env
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(name))
            .and_then(|(_, value)| value.as_deref())
            .unwrap_or_default();
        list.split(';').filter(|dir| !dir.is_empty()).map(cubuild_os::path_text).collect()
    };
    let mut host = HostCompiler::new(HostFamily::Msvc, &cl, &beside("lib.exe"));
    host.version = version(&prober.cached(&[&cl], |_| Vec::new())?)
        .ok_or_else(|| format!("`{cl}` does not answer as MSVC does"))?;
    (host.cc, host.linker) = (Some(cl.clone()), beside("link.exe"));
    (host.include_dirs, host.lib_dirs) = (dirs("INCLUDE"), dirs("LIB"));
    host.helpers = ["c1xx.dll", "c2.dll"].map(beside).to_vec();
    Ok((host, env))
}

/// The first word like `19.44.35207` in the banner, whatever its language.
fn version(banner: &str) -> Option<Version> {
    banner
        .split_whitespace()
        .find_map(|word| word.split('.').collect::<Vec<_>>().get(..3)?.join(".").parse().ok())
}

#[cfg(windows)]
fn installed() -> Option<(String, Variables)> {
    let tool = cc::windows_registry::find_tool(std::env::consts::ARCH, "cl.exe")?;
    let text = |value: &std::ffi::OsStr| value.to_string_lossy().into_owned();
    Some((
        cubuild_os::path_text(tool.path()),
        tool.get_envs().map(|(name, value)| (text(name), Some(text(value)))).collect(),
    ))
}

#[cfg(not(windows))]
fn installed() -> Option<(String, Variables)> {
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_the_banner() {
        let banner = "Microsoft (R) C/C++-Optimierungscompiler Version 19.44.35207.1 für x64";
        assert_eq!(super::version(banner), Some(cuda_arch::Version::new(19, 44, 35207)));
    }
}

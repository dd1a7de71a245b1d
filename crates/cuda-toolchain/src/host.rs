//! GCC and clang: which ones to try, and what each says of itself.

use std::path::Path;

use cubuild_os::{is_same_file, path_text};
use cuda_arch::{HostFamily, Standard, Version};
use cuda_model::internal::unique;
use cuda_model::{HostCompiler, Platform};

use crate::dirs::{expand, path_list, real_dirs};
use crate::probe::{Prober, macro_value, macro_version};

/// The names or paths to try when the user has named no compiler, best first.
pub(crate) fn installed(
    prober: &Prober,
    cross: Option<&Platform>,
    only_clang: bool,
) -> impl Iterator<Item = String> {
    let systems = ["linux-gnu", "conda-linux-gnu", "buildroot-linux-gnu"];
    let prefixes = match cross {
        _ if only_clang => Vec::new(),
        Some(platform) => systems.map(|system| format!("{}-{system}-", platform.cpu())).to_vec(),
        None => vec![String::new()],
    };
    let gnu = prefixes
        .into_iter()
        .flat_map(|start| ["g++", "g++-*", "c++"].map(|end| start.clone() + end));
    let names = gnu.chain(["clang++", "clang++-*"].map(str::to_owned));
    let dirs = path_list(&prober.env, "PATH");
    let paths =
        names.flat_map(move |name| Vec::from_iter(dirs.iter().flat_map(|dir| expand(dir, &name))));
    paths.map(path_text).filter(|path| path.ends_with(|c: char| c == '+' || c.is_ascii_digit()))
}

/// The compiler that `name` means: a program, or as for nvcc's `-ccbin` a directory.
pub(crate) fn probe(
    prober: &Prober,
    name: &str,
    mut flags: Vec<String>,
    cross: Option<&Platform>,
) -> Result<(HostCompiler, Platform), String> {
    let is_dir = Path::new(name).is_dir() && name.contains('/');
    let name = if is_dir { format!("{name}/g++") } else { name.to_owned() };
    let named = prober.locate(&name).ok_or_else(|| format!("there is no program `{name}`"))?;
    // The C driver would not link the C++ library.
    let cxx = sibling(&named, [("gcc", "g++"), ("clang", "clang++"), ("cc", "c++")])
        .filter(|_| !file_name(&named).contains("++"))
        .unwrap_or(named);
    if let Some(platform) = cross.filter(|_| file_name(&cxx).starts_with("clang")) {
        flags.push(format!("--target={}", platform.triple()));
    }
    let start = || [cxx.as_str()].into_iter().chain(flags.iter().map(String::as_str));
    let describe: Vec<&str> =
        start().chain(["-E", "-v", "-dM", "-x", "c++", "/dev/null"]).collect();
    let answer = prober.cached(&describe, |answer| files_behind(&cxx, answer))?;
    let list_dirs: Vec<&str> = start().chain(["-print-search-dirs"]).collect();
    let search = prober.cached(&list_dirs, |_| files_behind(&cxx, &answer))?;
    let (family, version, cpu) =
        identify(&answer).ok_or_else(|| format!("`{cxx}` is neither GCC nor clang"))?;
    if let Some(wanted) = cross.filter(|wanted| wanted.cpu() != cpu) {
        return Err(format!("`{cxx}` compiles for {cpu}, not for {}", wanted.cpu()));
    }

    let listed = |label: &str| {
        let list = search.lines().find_map(|line| line.strip_prefix(label));
        list.unwrap_or_default().trim_start_matches([' ', '='])
    };
    let program = |name: &str| {
        let of_compiler =
            cubuild_os::which(name, Some(listed("programs:").as_ref())).map(path_text);
        let prefixed = || cross.and_then(|_| prober.locate(&format!("{cpu}-linux-gnu-{name}")));
        of_compiler.or_else(prefixed).or_else(|| prober.locate(name))
    };
    let archiver = match (prober.env.get("AR"), cross) {
        (Some(name), None) => prober.locate(name),
        _ => program("ar"),
    };
    let archiver =
        archiver.ok_or("there is no `ar`; install binutils, or correct the variable AR")?;
    let mut host = HostCompiler::new(family, &cxx, &archiver);
    host.version = version;
    host.default_std = default_standard(&answer);
    host.cc = sibling(&cxx, [("clang++", "clang"), ("g++", "gcc"), ("c++", "cc")]);
    host.include_dirs = include_dirs(&answer, prober);
    host.lib_dirs = real_dirs(listed("libraries:").split(':'));
    let with_that_of_c = |path: String| [path.trim_end_matches("plus").to_owned(), path];
    let proper = compiler_proper(&answer).into_iter().flat_map(with_that_of_c);
    let binutils = ["as", "ld"].into_iter().filter_map(program);
    host.helpers = unique(proper.filter(|path| Path::new(path).is_file()).chain(binutils));
    host.flags = flags;
    Ok((host, Platform::new(&format!("{cpu}-unknown-linux-gnu"))))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The program beside `path` that has the second of a pair in its name for the first.
fn sibling(path: &str, pairs: [(&str, &str); 3]) -> Option<String> {
    let name = file_name(path);
    let (at, (from, to)) = pairs.iter().find_map(|pair| Some((name.rfind(pair.0)?, pair)))?;
    let other =
        [&path[..path.len() - name.len()], &name[..at], to, &name[at + from.len()..]].concat();
    Path::new(&other).is_file().then_some(other)
}

/// The compiler's family, its version, and the processor that it compiles for.
fn identify(answer: &str) -> Option<(HostFamily, Version, &str)> {
    let clang = ["__clang_major__", "__clang_minor__", "__clang_patchlevel__"];
    let gnu = ["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"];
    let (family, version) = match macro_version(answer, clang) {
        Some(version) => (HostFamily::Clang, version),
        None => (HostFamily::Gnu, macro_version(answer, gnu)?),
    };
    let triple = answer.lines().find_map(|line| line.strip_prefix("Target: "))?;
    Some((family, version, triple.split('-').next()?))
}

/// The standard whose date is in `__cplusplus`, such as `201703L`.
fn default_standard(answer: &str) -> Option<Standard> {
    let year = macro_value(answer, "__cplusplus")? / 100;
    Standard::cxx(&if year < 2011 { "03".to_owned() } else { (year % 100).to_string() }).ok()
}

/// The program that the driver runs: cc1plus, or clang itself behind a wrapper.
fn compiler_proper(answer: &str) -> Option<String> {
    let line = answer.lines().find(|line| {
        line.starts_with(' ') && (line.contains("cc1plus ") || line.contains(" -cc1 "))
    })?;
    shlex::split(line)?.into_iter().next()
}

/// The files and folders that decide how the driver `cxx` works. They are not known of a wrapper,
/// such as ccache or a script of Nix, which may take another compiler or other flags at any time.
fn files_behind(cxx: &str, answer: &str) -> Option<Vec<String>> {
    let after =
        |label: &'static str| answer.lines().filter_map(move |line| line.strip_prefix(label));
    let proper = compiler_proper(answer)?;
    let driver = after("COLLECT_GCC=").next().unwrap_or(&proper);
    if cubuild_os::is_script(Path::new(cxx)) || !is_same_file(cxx, driver) {
        return None;
    }
    // A specs file, a configuration file of clang, or a newer GCC whose headers clang prefers would
    // show in one of these folders.
    let neighbours = after("COLLECT_LTO_WRAPPER=").chain(after("Selected GCC installation: "));
    let dirs =
        neighbours.chain([proper.as_str()]).filter_map(|path| Some(path.rsplit_once('/')?.0));
    let files = (after("Reading specs from ").chain(after("Configuration file: ")))
        .chain(after("System configuration file directory: "))
        .chain(after("User configuration file directory: "));
    Some(dirs.chain(files).chain([proper.as_str()]).map(str::to_owned).collect())
}

/// With those that do not exist yet, and those that only C sources get.
fn include_dirs(answer: &str, prober: &Prober) -> Vec<String> {
    let searched = answer
        .lines()
        .skip_while(|line| !line.starts_with("#include"))
        .take_while(|line| !line.starts_with("End of search"));
    let searched = real_dirs(searched.filter_map(|line| line.strip_prefix(' ')));
    let missing = answer.lines().filter_map(|line| {
        line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"')
    });
    let for_c = path_list(&prober.env, "C_INCLUDE_PATH").into_iter().map(path_text);
    unique(searched.into_iter().chain(missing.map(str::to_owned)).chain(for_c))
}

//! Reads a compiler's command, and looks up the tools behind it.

use std::path::{Path, PathBuf};

use cubuild_os::{FileKind, Process, Stamp, path_text};
use cuda_arch::nvcc::{self, Arguments};
use cuda_model::{ActionGraph, Environment, FilePath, Layout, Platform};
use cuda_toolchain::{Found, Query, Selection};
use nvcc_phases::Driver;

use crate::command_line::CommandLine;
use crate::compiles::Compiles;
use crate::variables::{self, NVCC_FLAG_VARIABLES};

/// With these GCC writes a dependency file that no option has asked for.
const DEPFILE_VARIABLES: [&str; 2] = ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"];

/// The names of private directories are made from that of the output, and have 255 bytes at most.
const LONGEST_OUTPUT_NAME: usize = 200;

/// A directory with one of these is the top of a checkout.
const REPOSITORY_MARKS: [&str; 3] = [".git", ".hg", ".jj"];

/// Without a repository, the outermost directory with one of these is taken for the top.
const BUILD_FILES: [&str; 6] =
    ["CMakeLists.txt", "Makefile", "meson.build", "configure", "setup.py", "pyproject.toml"];

/// The compiles of the command `args` in `dir`, or why it must run as it is. `dir` has no links in it.
pub(crate) fn read(args: &[String], dir: &Path, env: &Environment) -> Result<Compiles, String> {
    let (name, rest) = args.split_first().ok_or("the command is empty")?;
    let driver = Driver::of(name).filter(|_| cfg!(target_os = "linux"));
    let driver = driver.ok_or("the program is not nvcc, GCC or clang on Linux")?;
    let program = Process::locate(name, dir, env).ok_or("the program is missing")?;
    let real = program.canonicalize().map(path_text).unwrap_or_default();
    if Driver::of(&real).is_none() && !cubuild_os::is_script(&program) {
        return Err("the program only goes by the name of a compiler".to_owned());
    }
    let [prepend, append] = flags_in_variables(driver, env)?;
    let args = [&[path_text(&program)], &prepend[..], rest, &append].concat();
    let mut read = |file: &str| std::fs::read_to_string(dir.join(file)).ok();
    let line = CommandLine::parse(driver, &args, &mut read)?;
    check_files(&line, dir)?;

    // No build directory is cubuild's, so this one names nothing.
    let root = path_text(dir);
    let layout = Layout::new(&root, &format!("{root}/{}", cubuild_os::STATE_DIR));
    let source = layout.absolute(&FilePath::new(&line.compiles[0].source));
    let source_root = Some(top_of_sources(Path::new(&source))).filter(|top| !top.starts_with(dir));
    let graph = match driver {
        Driver::Nvcc => {
            let found = find_toolchain(&line.compiles[0].args, dir, env)?;
            ActionGraph::for_toolchain(layout, &found.toolchain)
        }
        Driver::Gcc | Driver::Clang => graph_for_host_compiler(&program, layout, env),
    };
    let variables = variables::pinned(driver, env, dir);
    Ok(Compiles::new(line, graph, source_root.map(path_text), variables))
}

/// The flags that the driver would add before its arguments, and those that it would add behind.
pub(crate) fn flags_in_variables(
    driver: Driver,
    env: &Environment,
) -> Result<[Vec<String>; 2], String> {
    if let Some(name) = DEPFILE_VARIABLES.into_iter().find(|name| env.get_os(name).is_some()) {
        return Err(format!("the variable {name} is set"));
    }
    let flags = NVCC_FLAG_VARIABLES
        .map(|name| env.get(name).filter(|_| driver == Driver::Nvcc).unwrap_or_default());
    // nvcc splits these variables by rules of its own, which agree with these for plain words.
    if flags.iter().any(|flags| flags.contains(['"', '\'', '\\'])) {
        return Err("nvcc's variables hold quoted flags".to_owned());
    }
    Ok(flags.map(|flags| flags.split_whitespace().map(str::to_owned).collect()))
}

/// Refuses a command whose files are not plain. The compiler itself knows best what to do or say.
fn check_files(line: &CommandLine, dir: &Path) -> Result<(), String> {
    // The engine takes `..` to undo the name before it, which is wrong if that is a link.
    let real = |path: &Path| path.canonicalize().ok();
    let is_plain = |path: &Path| {
        real(path).is_some_and(|found| {
            Some(found) == real(Path::new(FilePath::new(&path_text(path)).as_str()))
        })
    };
    let sources: Vec<PathBuf> =
        line.compiles.iter().map(|compile| dir.join(&compile.source)).collect();
    if !sources.iter().all(|source| source.is_file() && is_plain(source)) {
        return Err("a source is missing, or is no plain file".to_owned());
    }
    let outputs = match &line.link {
        Some(link) => vec![&link.output],
        None => line.compiles.iter().map(|compile| &compile.output).collect(),
    };
    for output in outputs.into_iter().map(|output| dir.join(output)) {
        if !output.parent().is_some_and(|parent| parent.is_dir() && is_plain(parent)) {
            return Err("the output's directory is missing".to_owned());
        }
        if output.file_name().is_none_or(|name| name.len() > LONGEST_OUTPUT_NAME) {
            return Err("the output's name is very long".to_owned());
        }
        let is_source = sources.iter().any(|source| real(source) == real(&output));
        if is_source || Stamp::of_link(&output).is_some_and(|stamp| stamp.kind != FileKind::File) {
            return Err("the output is a source, or is no plain file".to_owned());
        }
    }
    Ok(())
}

/// The directory that another checkout of this source would have elsewhere.
///
/// A wrong guess costs cache hits and nothing else, since a hit checks every file at its new place.
fn top_of_sources(source: &Path) -> &Path {
    let dirs = || source.ancestors().skip(1).filter(|dir| dir.parent().is_some());
    let has_any = |dir: &Path, names: &[&str]| names.iter().any(|name| dir.join(name).exists());
    (dirs().find(|dir| has_any(dir, &REPOSITORY_MARKS)))
        .or_else(|| dirs().filter(|dir| has_any(dir, &BUILD_FILES)).last())
        .or(source.parent())
        .unwrap_or(source)
}

/// The toolkit and the host compiler that the nvcc command `args` uses in `dir`.
pub(crate) fn find_toolchain(
    args: &[String],
    dir: &Path,
    env: &Environment,
) -> Result<Found, String> {
    let unrelated = ["CUDACXX", "CUDAFLAGS", "CXXFLAGS", "CFLAGS", "CPPFLAGS", "LDFLAGS", "AR"];
    let options = Arguments::from(nvcc::parse(&args[1..]));
    let named = options.value("-ccbin");
    let located = |name: &str| if name.contains('/') { dir.join(name) } else { name.into() };
    let query = Query::new(unrelated.into_iter().fold(env.clone(), Environment::without))
        .cuda(Selection::Path(located(&args[0])))
        .host_compiler(path_text(located(named.or(env.get("NVCC_CCBIN")).unwrap_or("gcc"))))
        .allow_unsupported_host();
    query.find().map_err(|error| error.to_string())
}

fn graph_for_host_compiler(program: &Path, layout: Layout, env: &Environment) -> ActionGraph {
    let platform = Platform::new(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH));
    let mut graph = ActionGraph::new(layout, platform);
    // GCC takes the assembler from `PATH` unless it has its own.
    graph.tools.extend(cubuild_os::which("as", env.get_os("PATH")).map(path_text));
    let bin = program.parent().filter(|dir| dir.ends_with("bin"));
    graph.host_root = bin.and_then(Path::parent).map(path_text);
    graph
}

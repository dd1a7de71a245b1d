//! Changes another build system's commands, so that its programs are built for the emulator.

use std::path::Path;

use cubuild_os::path_text;
use cuda_arch::nvcc::{Argument, Arguments, Artifact, Handling};
use cuda_arch::{Arch, DeviceCode};
use cuda_model::Environment;
use cuda_model::internal::Emulator;
use nvcc_phases::Driver;

use crate::reading::{find_toolchain, flags_in_variables};
use crate::variables::{EMULATOR_VARIABLE, NVCC_FLAG_VARIABLES};

/// The variables that tell launches of the emulator's header, and of the architecture that the user has chosen.
const DEVICE_CHOICE_VARIABLE: &str = "CUBUILD_EMULATOR_DEVICE_CHOICE";
const ARCH_VARIABLE: &str = "CUBUILD_EMULATOR_ARCH";

/// A link that names one of these needs the emulator.
const LIBRARIES: [&str; 4] = ["cudart", "cuda", "cublas", "cublasLt"];

/// With these, a driver of host code links nothing, or nothing that can load a library.
const WITHOUT_LINK: [&str; 8] = ["-c", "-S", "-E", "-M", "-MM", "-r", "-static", "-fsyntax-only"];

/// `env` as it is for launches that build for `emulator`, and for programs that load the driver by its name.
pub(crate) fn environment(
    env: Environment,
    emulator: &Emulator,
    arch: Option<Arch>,
) -> Environment {
    let libraries = search_path(emulator, &env, "LD_LIBRARY_PATH");
    let env = env.with("LD_LIBRARY_PATH", libraries).with(EMULATOR_VARIABLE, &emulator.runtime);
    let env = env.with(DEVICE_CHOICE_VARIABLE, &emulator.device_choice).without(ARCH_VARIABLE);
    arch.into_iter().fold(env, |env, arch| env.with(ARCH_VARIABLE, arch.to_string()))
}

/// The command that is to run in place of `args`, and its variables, if that is another.
pub fn for_emulator(
    args: &[String],
    dir: &Path,
    env: &Environment,
) -> Option<(Vec<String>, Environment)> {
    let emulator = Emulator {
        runtime: env.get(EMULATOR_VARIABLE)?.to_owned(),
        device_choice: env.get(DEVICE_CHOICE_VARIABLE)?.to_owned(),
    };
    let (program, rest) = args.split_first()?;
    let mut read = |file: &str| std::fs::read_to_string(dir.join(file)).ok();
    if Driver::of(program)? != Driver::Nvcc {
        let flags = links_to_cuda(rest, &mut read).then(|| linker_flags(&emulator, env))?;
        return Some(([&[program.clone(), format!("-Wl,{flags}")], rest].concat(), env.clone()));
    }
    let [prepend, append] = flags_in_variables(Driver::Nvcc, env).ok()?;
    let all = Arguments::exact(&[&prepend, rest, &append].concat(), &mut read).ok()?;
    // A command without files only asks nvcc something.
    all.iter().find(|argument| argument.is_file())?;
    let chosen = env.get(ARCH_VARIABLE).and_then(|arch| arch.parse().ok());
    let arch = chosen
        .or_else(|| oldest_supported(&all, args, dir, env))
        .unwrap_or(Emulator::DEFAULT_DEVICE);
    let words = [program.clone()].into_iter().chain(nvcc_words(&all, arch, &emulator, env));
    Some((words.collect(), NVCC_FLAG_VARIABLES.into_iter().fold(env.clone(), Environment::without)))
}

/// A project may name architectures that the toolkit has dropped, or that only a GPU could tell.
fn oldest_supported(
    all: &Arguments,
    args: &[String],
    dir: &Path,
    env: &Environment,
) -> Option<Arch> {
    all.architectures().next()?;
    let support = find_toolchain(args, dir, env).ok()?.toolchain.toolkit.support;
    all.architectures().filter(|arch| support.check([*arch]).is_ok()).min()
}

fn nvcc_words(all: &Arguments, arch: Arch, emulator: &Emulator, env: &Environment) -> Vec<String> {
    let makes =
        |artifact| all.iter().any(|argument| argument.handling() == Handling::Makes(artifact));
    let code = if makes(Artifact::Cubin) {
        format!("sm_{arch}")
    } else if makes(Artifact::Ptx) || all.has("-optix-ir") {
        format!("compute_{arch}")
    } else {
        format!("[sm_{arch},compute_{arch}]")
    };
    let mut words = vec![format!("-gencode=arch=compute_{arch},code={code}")];
    words.extend([
        format!("-D{}", Emulator::define(arch.generic())),
        "-include".to_owned(),
        emulator.device_choice.clone(),
    ]);
    words.extend((!all.has("-G") && !all.has("-lineinfo")).then(|| "-lineinfo".to_owned()));
    words.extend(Emulator::host_flags(all.has("-g")).map(|flag| format!("-Xcompiler={flag}")));
    // Code for link-time optimisation has no PTX.
    let lacks_rdc = all.device_code() == DeviceCode::Lto && !all.has("-rdc") && !all.has("-dc");
    words.extend(lacks_rdc.then(|| "-rdc=true".to_owned()));
    let stops_early = |argument: &Argument| {
        matches!(argument.handling(), Handling::Makes(_))
            && !["-link", "-run"].contains(&argument.name())
    };
    let links = !all.iter().any(stops_early) && !all.has("-dlink") && !all.has("-lib");
    words.extend(links.then(|| format!("-Xlinker={}", linker_flags(emulator, env))));
    for argument in all.iter().filter(|it| !it.chooses_architectures() && !it.asks_for_lto()) {
        // nvcc puts files before all options of the linker.
        let is_replaced = links && argument.is_file() && is_replaced_library(argument.name());
        words.extend(is_replaced.then(|| "-Xlinker".to_owned()));
        words.extend_from_slice(&argument.spelled);
    }
    words
}

/// The runtime comes before all else, so that no function of NVIDIA's own is taken. The stand-in for the
/// driver lies beside it.
fn linker_flags(emulator: &Emulator, env: &Environment) -> String {
    // The linker takes this variable only if it is given no run path.
    let run_path = search_path(emulator, env, "LD_RUN_PATH");
    format!("--push-state,--no-as-needed,{},--pop-state,-rpath,{run_path}", emulator.runtime)
}

/// The directory of the emulator's libraries, and then those that `variable` lists.
fn search_path(emulator: &Emulator, env: &Environment, variable: &str) -> String {
    let own = Path::new(&emulator.runtime).parent().map(path_text).unwrap_or_default();
    let others = env.get(variable).filter(|list| !list.is_empty());
    Vec::from_iter([&*own].into_iter().chain(others)).join(":")
}

fn links_to_cuda(args: &[String], read: &mut dyn FnMut(&str) -> Option<String>) -> bool {
    let in_files = Vec::from_iter(args.iter().filter_map(|arg| read(arg.strip_prefix('@')?)));
    let words = || {
        args.iter()
            .map(String::as_str)
            .chain(in_files.iter().flat_map(|text| text.split_whitespace()))
    };
    !words().any(|word| WITHOUT_LINK.contains(&word))
        && words().flat_map(|word| word.split(',')).any(is_replaced_library)
}

/// Whether a word names one of the libraries that the emulator stands in for, as a file or for `-l`.
fn is_replaced_library(word: &str) -> bool {
    let word = word.trim_matches(['"', '\'']);
    let file = word.rsplit(['/', ':']).next().unwrap_or_default();
    let (name, ending) = file.split_once('.').unwrap_or((file, ""));
    let name = match ending {
        "" => Some(word.trim_start_matches("-l")),
        _ if ending == "a" || ending.starts_with("so") => name.strip_prefix("lib"),
        _ => None,
    };
    name.is_some_and(|name| LIBRARIES.contains(&name.trim_end_matches("_static")))
}

//! What free-form flags for nvcc say: about things that the planner decides too, and to the links.
//!
//! Plain nvcc compiles and links in one command, so users give it all their flags in one list. Here
//! each flag goes to the steps that the table of nvcc's options names for it.

use std::collections::BTreeMap;

use cuda_arch::nvcc::{self, Argument, Handling, Steps};
use cuda_arch::{Arch, DeviceCode, Standard};

use crate::{Problem, Runtime};

/// Options files may name others, but not deeper than this.
const DEEPEST_OPTIONS_FILE: usize = 8;

const ARCHITECTURE_OPTIONS: [&str; 3] = ["-arch", "-code", "-gencode"];
const LTO_OPTIONS: [&str; 2] = ["-dlto", "-lto"];

/// Options of the device link that the planner gives it itself, or that it must not get. Warnings
/// of nvlink, such as one on the stack of a recursive function, cannot be mended in a source.
const NOT_FOR_THE_DEVICE_LINK: [&str; 7] =
    ["-o", "-optf", "-ccbin", "-l", "-L", "-cudadevrt", "-Werror"];

/// How the host compiler's flags start that its driver needs again when it links.
const NEEDED_TO_LINK: [&str; 20] = [
    "-Wl,",
    "-fopenmp",
    "-fopenacc",
    "-pthread",
    "-fsanitize=",
    "-fno-sanitize=",
    "--coverage",
    "-fprofile-arcs",
    "-fprofile-generate",
    "-fprofile-instr-generate",
    "-pg",
    "-rdynamic",
    "-no-pie",
    "-stdlib=",
    "-fuse-ld=",
    "-static-lib",
    "-shared-lib",
    "-fsplit-stack",
    "--sysroot=",
    "--gcc-toolchain=",
];

/// Options of nvcc's own link for which the planner's has no counterpart, with what to write instead.
const INSTEAD: [(&str, &str); 9] = [
    ("-shared", "set `kind = \"shared\"`"),
    ("-nodlink", "set `device-link = false`"),
    ("-cudadevrt", "the device runtime is linked with all `separable` code"),
    ("-arbin", "set the variable AR"),
    ("-Xarchive", "archives are made with fixed options"),
    ("-run-args", "set `args`"),
    ("-r", "set `kind = \"object\"`"),
    ("-hls", "name a linker's script in `link-flags`"),
    ("-aug-hls", "name a linker's script in `link-flags`"),
];

/// Each option with its value, however it was spelled, and with those of options files in their places.
pub(super) struct UserFlags(Vec<Argument>);

/// What one flag for nvcc asks of the host link.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum LinkRequest {
    /// A flag for the driver that links.
    Driver(String),
    /// A word for the linker itself.
    Linker(String),
    Dir(String),
    Library(String),
    Runtime(Runtime),
    /// The flag as written, and what to write instead.
    NoEffect(String, &'static str),
}

impl UserFlags {
    /// `options_files` has the words of each options file that is known, by the path as written.
    pub(super) fn new<'a>(
        flags: impl IntoIterator<Item = &'a String>,
        options_files: &BTreeMap<String, Vec<String>>,
    ) -> Self {
        let mut arguments = Vec::new();
        flatten(nvcc::parse(flags), options_files, 0, &mut arguments);
        Self(arguments)
    }

    /// The elements of the values of every option with this name.
    pub(super) fn values<'s>(&'s self, name: &'s str) -> impl Iterator<Item = String> + 's {
        self.0.iter().filter(move |flag| flag.name() == name).flat_map(Argument::elements)
    }

    /// The flags that choose architectures.
    pub(super) fn architectures(&self) -> Vec<String> {
        let chosen = self.0.iter().filter(|flag| ARCHITECTURE_OPTIONS.contains(&flag.name()));
        chosen.map(|flag| format!("{}={}", flag.name(), value(flag))).collect()
    }

    pub(super) fn device_code(&self) -> DeviceCode {
        let last = self.0.iter().rfind(|flag| ["-rdc", "-dc", "-dw"].contains(&flag.name()));
        if self.0.iter().any(|flag| LTO_OPTIONS.contains(&flag.name())) {
            DeviceCode::Lto
        } else if last.is_some_and(|flag| flag.name() == "-dc" || value(flag) == "true") {
            DeviceCode::Relocatable
        } else {
            DeviceCode::Whole
        }
    }

    /// Whether the option with this short name is among them.
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|flag| flag.name() == name)
    }

    pub(super) fn device_debug(&self) -> bool {
        self.has("-G")
    }

    /// The architectures that they name, such as the two in `arch=compute_80,code=sm_86`.
    pub(super) fn named_architectures(&self) -> Vec<Arch> {
        let values = ARCHITECTURE_OPTIONS.iter().flat_map(|option| self.values(option));
        values
            .filter_map(|value| value.rsplit_once('_')?.1.trim_matches([']', '"']).parse().ok())
            .collect()
    }

    /// The same flags for clang, as far as they say what a source means. Those that tune code for a
    /// GPU, or that are for nvcc's own steps and messages, have no counterpart.
    pub(super) fn for_clang(&self) -> Result<Vec<String>, Problem> {
        let mut flags = Vec::new();
        for flag in &self.0 {
            match flag.name() {
                name @ ("-D" | "-U" | "-I" | "-isystem" | "-include") => {
                    flags.extend(
                        flag.elements().into_iter().flat_map(|value| [name.to_owned(), value]),
                    );
                }
                name @ ("-std" | "-stdlib" | "-ftemplate-depth") => {
                    flags.push(format!("{name}={}", value(flag)))
                }
                "-O" => flags.push(format!("-O{}", value(flag))),
                name @ ("-g" | "-w" | "-pg") => flags.push(name.to_owned()),
                "-extended-lambda" | "-expt-extended-lambda" => {
                    flags.push("-D__CUDACC_EXTENDED_LAMBDA__".to_owned())
                }
                "-expt-relaxed-constexpr" => {
                    flags.push("-D__CUDACC_RELAXED_CONSTEXPR__".to_owned())
                }
                "-noeh" => flags.push("-fno-exceptions".to_owned()),
                name if flag.option.is_none() && self.for_host_compiler(flag).is_empty() => {
                    // A flag that nvcc has dropped has advice of its own.
                    cuda_arch::escape::check_flag(name)?;
                    let message = format!(
                        "`{name}` is no known option of nvcc, so it cannot be translated for `--emulate`; if it is for the host compiler, move it to `host-flags`"
                    );
                    return Err(Problem::about(name, message).under("cuda-flags"));
                }
                _ => flags.extend(self.for_host_compiler(flag)),
            }
        }
        Ok(flags)
    }

    /// Whether they say how far host code is optimised.
    pub(super) fn sets_level(&self) -> bool {
        self.has("-O") || self.host_flags().any(|flag| is_level(&flag))
    }

    pub(super) fn standard(&self) -> Option<Standard> {
        self.0.iter().rev().find_map(standard_of)
    }

    /// The flags that reach the host compiler.
    pub(super) fn host_flags(&self) -> impl Iterator<Item = String> + '_ {
        self.0.iter().flat_map(|flag| self.for_host_compiler(flag))
    }

    /// The flags for a device link, of the options whose steps are `wanted`.
    pub(super) fn for_device_link(&self, wanted: impl Fn(Steps) -> bool) -> Vec<String> {
        let is_for_link = |flag: &&Argument| {
            let planned = [&NOT_FOR_THE_DEVICE_LINK[..], &ARCHITECTURE_OPTIONS, &LTO_OPTIONS];
            flag.handling() == Handling::Keyed
                && flag.option.is_some_and(|option| wanted(option.steps))
                && !planned.iter().any(|names| names.contains(&flag.name()))
        };
        self.0.iter().filter(is_for_link).flat_map(|flag| flag.spelled.clone()).collect()
    }

    /// What they ask of the host link, in their order.
    pub(super) fn for_host_link(&self) -> Vec<LinkRequest> {
        let mut requests = Vec::new();
        for flag in &self.0 {
            let no_effect = |instead| LinkRequest::NoEffect(flag.spelled.join(" "), instead);
            match (flag.name(), value(flag)) {
                ("-Xlinker", _) => requests.extend(words(flag).map(LinkRequest::Linker)),
                ("-L", _) => requests.extend(flag.elements().into_iter().map(LinkRequest::Dir)),
                ("-l", _) => requests.extend(flag.elements().into_iter().map(LinkRequest::Library)),
                ("-pg", _) => requests.push(LinkRequest::Driver("-pg".to_owned())),
                ("-stdlib", name) => requests.push(LinkRequest::Driver(format!("-stdlib={name}"))),
                ("-cudart", "static") => requests.push(LinkRequest::Runtime(Runtime::Static)),
                ("-cudart", "shared") => requests.push(LinkRequest::Runtime(Runtime::Shared)),
                ("-cudart", "none") => requests.push(LinkRequest::Runtime(Runtime::None)),
                ("-cudart", _) => requests.push(no_effect("set `runtime`")),
                ("-cudadevrt", "static") => {}
                (name, _) => match INSTEAD.iter().find(|(option, _)| *option == name) {
                    Some((_, instead)) => requests.push(no_effect(instead)),
                    None => requests.extend(needed_to_link(&self.for_host_compiler(flag))),
                },
            }
        }
        requests
    }

    fn for_host_compiler(&self, flag: &Argument) -> Vec<String> {
        let forwards = || self.0.iter().any(|flag| flag.name().contains("-forward-unknown-"));
        match flag.name() {
            "-Xcompiler" => words(flag).collect(),
            _ if flag.option.is_none() && !flag.is_file() && forwards() => flag.spelled.clone(),
            _ => Vec::new(),
        }
    }
}

/// What the host link needs of the flags that a host compiler was given.
pub(super) fn needed_to_link(host_flags: &[String]) -> impl Iterator<Item = LinkRequest> + '_ {
    let is_needed = |flag: &&String| NEEDED_TO_LINK.iter().any(|start| flag.starts_with(start));
    host_flags.iter().filter(is_needed).cloned().map(LinkRequest::Driver)
}

/// Removes the options that ask for LTO, which nvcc refuses beside `-gencode`.
pub(super) fn remove_lto(flags: &mut Vec<String>) {
    remove(flags, |flag| LTO_OPTIONS.contains(&flag.name()));
}

/// Removes the options that choose a standard.
pub(super) fn remove_standards(flags: &mut Vec<String>) {
    remove(flags, |flag| standard_of(flag).is_some());
}

fn remove(flags: &mut Vec<String>, is_unwanted: impl Fn(&Argument) -> bool) {
    let kept = nvcc::parse(&*flags).into_iter().filter(|flag| !is_unwanted(flag));
    *flags = kept.flat_map(|flag| flag.spelled).collect();
}

/// Whether a flag for the host compiler says how far it optimises.
pub(super) fn is_level(flag: &str) -> bool {
    flag.starts_with("-O")
}

fn flatten(
    arguments: Vec<Argument>,
    options_files: &BTreeMap<String, Vec<String>>,
    depth: usize,
    flat: &mut Vec<Argument>,
) {
    for argument in arguments {
        let is_file = argument.name() == "-optf" && depth < DEEPEST_OPTIONS_FILE;
        let files = if is_file { argument.elements() } else { Vec::new() };
        flat.push(argument);
        for words in files.iter().filter_map(|file| options_files.get(file)) {
            flatten(nvcc::parse(words), options_files, depth + 1, flat);
        }
    }
}

fn standard_of(flag: &Argument) -> Option<Standard> {
    Standard::cxx(value(flag)).ok().filter(|_| flag.name() == "-std")
}

fn value(flag: &Argument) -> &str {
    flag.value.as_deref().unwrap_or_default()
}

/// The words that a tool gets from an option such as `-Xcompiler`, which nvcc pastes into a shell's command.
fn words(flag: &Argument) -> impl Iterator<Item = String> + use<> {
    shlex::split(&flag.elements().join(" ")).unwrap_or_default().into_iter()
}

//! The phases of one compile, joined by the names of their files.
//!
//! ```text
//! host:         preprocess ─ cudafe++ ──────────────────┐
//! each device:  preprocess ─ cicc ─ ptxas… ─ fatbinary ─┴─ host compile
//! ```

use cubuild_os::Digest;
use cuda_arch::{Arch, Variant};

use crate::decline::Decline;
use crate::dry_run::DryRun;
use crate::host_flags::unknown_host_flag;
use crate::invocation::Invocation;
use crate::module_id::module_id;
use crate::paths::PathUse;

/// All that nvcc would run for one command.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Phases {
    /// The variables that nvcc sets for every phase.
    pub env: Vec<(String, Option<String>)>,
    /// What nvcc itself prints.
    pub warnings: String,
    /// The file that must hold [`module_id`](Self::module_id) before any phase runs.
    pub module_id_file: String,
    /// The text from which names of internal symbols are made.
    pub module_id: String,
    /// The host half. Device code alone has none.
    pub host: Option<Host>,
    /// One chain for each virtual architecture.
    pub devices: Vec<Device>,
    /// Joins the chains' results. A lone PTX or cubin needs none.
    pub fatbinary: Option<Phase>,
    pub(crate) unknown_front_end_flag: Option<String>,
}

/// The host half of a compile.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Host {
    /// Preprocesses the source for the host.
    pub preprocess: Phase,
    /// Takes the device code out of it.
    pub front_end: Phase,
    /// Compiles what is left. It includes `included_stub` and `fatbin`.
    pub compile: Phase,
    /// The kernel stubs, which one device chain writes.
    pub stub: String,
    /// Where `stub` must be copied for the host compile.
    pub included_stub: String,
    /// The device code as a C array.
    pub fatbin: String,
}

/// The phases for one virtual architecture.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// The virtual architecture.
    pub arch: Arch,
    /// Preprocesses the source for it.
    pub preprocess: Phase,
    /// Compiles that to PTX.
    pub cicc: Phase,
    /// Each makes machine code of the PTX, or only checks it.
    pub ptxas: Vec<Phase>,
}

/// One process. Its paths are relative to the command's directory.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Phase {
    /// What it does.
    pub tool: Tool,
    /// The architecture that it is for.
    pub arch: Option<Arch>,
    /// How many phases nvcc runs before it.
    pub number: usize,
    /// The program and its arguments.
    pub args: Vec<String>,
    /// The outputs of other phases that its arguments name.
    pub inputs: Vec<String>,
    /// The files that it may write, the main one first.
    pub outputs: Vec<String>,
}

/// What a phase does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tool {
    /// The host compiler's preprocessor.
    Preprocess,
    /// `cudafe++`.
    FrontEnd,
    /// `cicc`.
    Cicc,
    /// `ptxas`.
    Ptxas,
    /// `fatbinary`.
    Fatbinary,
    /// The host compiler.
    HostCompile,
}

impl Tool {
    /// The name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Preprocess => "preprocess",
            Self::FrontEnd => "cudafe++",
            Self::Cicc => "cicc",
            Self::Ptxas => "ptxas",
            Self::Fatbinary => "fatbinary",
            Self::HostCompile => "host compile",
        }
    }
}

impl Phases {
    /// Reads the output of [`Invocation::dry_run`] for the directory `work`.
    ///
    /// nvcc derives the module id from the checkout's path, or from chance. Here it derives from
    /// `identity`, which no other object of a program may have. `source_name` replaces the source's
    /// path as the label inside the fatbin. `env` has the variables that nvcc has read.
    pub fn parse(
        text: &str,
        invocation: &Invocation,
        work: &str,
        identity: &str,
        source_name: &str,
        env: &[(String, Option<String>)],
    ) -> Result<Self, Decline> {
        let run = DryRun::parse(text)?;
        let mut all: Vec<Phase> = Vec::new();
        let mut id_files = Vec::new();
        for mut args in run.commands {
            args.retain(|arg| arg != "--gen_module_id_file");
            id_files.extend(value(&args, "--module_id_file_name").map(str::to_owned));
            for arg in args
                .iter_mut()
                .filter(|arg| arg.strip_prefix("--ident=") == Some(invocation.source()))
            {
                *arg = format!("--ident={source_name}");
            }
            all.push(Phase::new(args, &all, work)?);
        }
        id_files.dedup();
        let unexpected = |what: &str| Decline::new(format!("nvcc's dry run has {what}"));
        let [module_id_file] =
            <[String; 1]>::try_from(id_files).map_err(|_| unexpected("no single module id"))?;
        if !all.iter().any(|phase| phase.outputs.iter().any(|output| output == invocation.output()))
        {
            return Err(unexpected("no phase that writes the output"));
        }

        let mut take = |wanted: &dyn Fn(&Phase) -> bool| -> Vec<Phase> {
            all.extract_if(.., |phase| wanted(phase)).collect()
        };
        let one = |phases: Vec<Phase>, what| {
            <[Phase; 1]>::try_from(phases).map(|[phase]| phase).map_err(|_| unexpected(what))
        };
        let mut devices = Vec::new();
        for cicc in take(&|phase| phase.tool == Tool::Cicc) {
            let arch = cicc.arch.ok_or_else(|| unexpected("a cicc without an architecture"))?;
            let feeds =
                take(&|phase| phase.tool == Tool::Preprocess && phase.outputs == cicc.inputs);
            let preprocess = Phase {
                arch: Some(arch),
                ..one(feeds, "a cicc without a preprocessor of its own")?
            };
            let ptxas =
                take(&|phase| phase.tool == Tool::Ptxas && phase.inputs == cicc.outputs[..1]);
            devices.push(Device { arch, preprocess, cicc, ptxas });
        }
        devices.sort_by_key(|device| device.arch);
        let mut fatbinaries = take(&|phase| phase.tool == Tool::Fatbinary);
        let fatbinary = fatbinaries.pop();
        let mut host = None;
        if let Some(front_end) = take(&|phase| phase.tool == Tool::FrontEnd).pop() {
            let feeds =
                take(&|phase| phase.tool == Tool::Preprocess && phase.outputs == front_end.inputs);
            let compile =
                take(&|phase| phase.tool == Tool::HostCompile && phase.inputs == front_end.outputs);
            let stub =
                value(&front_end.args, "--stub_file_name").map(|name| format!("{work}/{name}"));
            let stub =
                stub.filter(|stub| devices.iter().any(|device| device.cicc.outputs.contains(stub)));
            let fatbin =
                fatbinary.as_ref().and_then(|phase| value(&phase.args, "--embedded-fatbin"));
            let stub = stub.ok_or_else(|| unexpected("no phase that writes the stubs"))?;
            let (mut front_end, mut compile) = (front_end, one(compile, "no single host compile")?);
            // nvcc names these files after the highest architecture, which would tie cudafe++'s result to it.
            let named = devices
                .iter()
                .find(|device| device.cicc.outputs.contains(&stub))
                .map(|device| format!(".{}.cudafe1.", device.name()));
            let neutral = |name: &String| {
                let name =
                    named.as_ref().map_or(name.clone(), |named| name.replace(named, ".cudafe1."));
                // The host compiler reads a copy of the stubs, since cicc may still be writing its own.
                name.replace(".cudafe1.stub.c", ".cudafe1.stubs.c")
            };
            for phase in [&mut front_end, &mut compile] {
                phase
                    .args
                    .iter_mut()
                    .chain(&mut phase.inputs)
                    .chain(&mut phase.outputs)
                    .for_each(|name| *name = neutral(name));
            }
            host = Some(Host {
                preprocess: one(feeds, "a cudafe++ without a preprocessor of its own")?,
                compile,
                included_stub: neutral(&stub),
                stub,
                fatbin: fatbin.ok_or_else(|| unexpected("no embedded fatbin"))?.to_owned(),
                front_end,
            });
        }
        if devices.is_empty() || !all.is_empty() || !fatbinaries.is_empty() {
            return Err(unexpected("phases in an unknown shape"));
        }
        // Debug information would name the stubs by a directory that is about to be removed.
        if let Some(host) = host.as_mut().filter(|host| {
            host.compile.args.iter().any(|arg| arg.starts_with("-g")) && !work.contains('=')
        }) {
            host.compile.args.push(format!("-fdebug-prefix-map={work}/="));
        }
        let module_id = module_id(identity, invocation.source());
        Ok(Self {
            unknown_front_end_flag: invocation.unknown_front_end_flag(&[env, &run.env].concat()),
            env: run.env,
            warnings: run.warnings,
            module_id_file,
            module_id,
            host,
            devices,
            fatbinary,
        })
    }

    /// A flag that is not known to be safe for the shortcuts of `tool`, if there is one.
    pub fn unknown_flag(&self, tool: Tool) -> Option<&str> {
        match tool {
            Tool::Preprocess => unknown_host_flag(&self.devices[0].preprocess.args),
            Tool::HostCompile => unknown_host_flag(&self.host.as_ref()?.compile.args),
            Tool::FrontEnd | Tool::Cicc => self.unknown_front_end_flag.as_deref(),
            // No flag of theirs has been judged yet, so not even their plain commands count as safe.
            Tool::Ptxas | Tool::Fatbinary => Some(tool.name()),
        }
    }

    /// A flag that makes the host code depend on line numbers and paths, if there is one.
    pub fn host_keeps_lines(&self) -> Option<&str> {
        self.host_flags().find(|(_, paths)| *paths != PathUse::None).map(|(flag, _)| flag)
    }

    /// A flag that makes any result depend on them, if there is one. cicc writes host code too.
    pub fn keeps_lines(&self) -> Option<&str> {
        self.flags().find(|(_, paths)| *paths != PathUse::None).map(|(flag, _)| flag)
    }

    /// Whether a flag makes the device code depend on them, or if that is no text in which a path can be found.
    pub fn may_hide_paths_in_device_code(&self) -> bool {
        let has_lines = |flag: &String| PathUse::of_cicc_flag(flag) != PathUse::None;
        self.unknown_front_end_flag.is_some()
            || !self.writes_ptx()
            || self.devices.iter().flat_map(|device| &device.cicc.args).any(has_lines)
    }

    /// Whether cicc writes PTX alone. What it writes for LTO or OptiX is no text.
    pub fn writes_ptx(&self) -> bool {
        self.devices
            .iter()
            .flat_map(|device| &device.cicc.outputs)
            .all(|path| !path.ends_with("ir"))
    }

    /// How far the flags let paths into the results.
    pub fn path_use(&self) -> PathUse {
        let paths = self.flags().map(|(_, paths)| paths).max().unwrap_or_default();
        if paths == PathUse::Debug && !self.writes_ptx() { PathUse::Any } else { paths }
    }

    fn host_flags(&self) -> impl Iterator<Item = (&str, PathUse)> {
        let flags = self.host.iter().flat_map(|host| &host.compile.args);
        let unknown = self.unknown_front_end_flag.iter().map(|flag| (flag.as_str(), PathUse::Any));
        flags.map(|flag| (flag.as_str(), PathUse::of_host_flag(flag))).chain(unknown)
    }

    fn flags(&self) -> impl Iterator<Item = (&str, PathUse)> {
        let of_cicc = self.devices.iter().flat_map(|chain| &chain.cicc.args);
        self.host_flags().chain(of_cicc.map(|flag| (flag.as_str(), PathUse::of_cicc_flag(flag))))
    }

    /// Two runs in place of fatbinary's. The first gives the host compile a fatbin with no code in
    /// it, and the second writes the real one to another file, which is the last of its outputs.
    pub fn fatbinary_apart(&self) -> Option<[Phase; 2]> {
        let (phase, fatbin) = (self.fatbinary.as_ref()?, &self.host.as_ref()?.fatbin);
        let mut empty = phase.clone();
        empty.args.retain(|arg| !arg.starts_with("--image") && !arg.starts_with("--create"));
        (empty.inputs, empty.outputs) = (Vec::new(), vec![fatbin.clone()]);
        Some([empty, phase.with_file(fatbin, &format!("{fatbin}.full"))])
    }
}

impl Host {
    /// Whether the host compiler is GCC, or poses as it, rather than clang.
    pub fn is_compiled_by_gcc(&self) -> bool {
        !self.front_end.args.iter().any(|arg| arg.starts_with("--clang"))
    }
}

impl Phase {
    /// The same phase with another path for one of its files.
    #[must_use]
    pub fn with_file(&self, old: &str, new: &str) -> Self {
        let mut phase = self.clone();
        for word in phase.args.iter_mut().chain(&mut phase.inputs).chain(&mut phase.outputs) {
            if let Some(option) =
                word.strip_suffix(old).filter(|option| option.is_empty() || option.ends_with('='))
            {
                *word = [option, new].concat();
            }
        }
        phase
    }

    fn new(args: Vec<String>, earlier: &[Phase], work: &str) -> Result<Self, Decline> {
        let program = args[0].rsplit('/').next().unwrap_or_default();
        let has = |flag: &str| args.iter().any(|arg| arg == flag);
        let (tool, written): (Tool, &[&str]) = match program {
            "cudafe++" => (Tool::FrontEnd, &["--gen_c_file_name"]),
            "cicc" => (
                Tool::Cicc,
                &["-o", "--stub_file_name", "--gen_device_file_name", "--gen_c_file_name", "-olto"],
            ),
            "ptxas" => (Tool::Ptxas, &["-o"]),
            "fatbinary" => (Tool::Fatbinary, &["--create", "--embedded-fatbin"]),
            _ if has("-E") && has("-D__CUDACC__") && !has("-P") && !has("-dM") => {
                (Tool::Preprocess, &["-o"])
            }
            _ if has("-c") && has("c++") && !has("-E") => (Tool::HostCompile, &["-o"]),
            _ => {
                return Err(Decline::new(format!(
                    "nvcc's dry run has the unknown phase `{program}`"
                )));
            }
        };
        let outputs: Vec<String> =
            written.iter().filter_map(|flag| value(&args, flag)).map(str::to_owned).collect();
        if tool != Tool::Ptxas
            && value(&args, written[0]).is_none()
            && (tool != Tool::Fatbinary || outputs.is_empty())
        {
            return Err(Decline::new(format!("`{program}` has no output in nvcc's dry run")));
        }
        let mut inputs = Vec::new();
        let inside = format!("{work}/");
        for file in args.iter().filter_map(|arg| Some(&arg[arg.find(&inside)?..])) {
            if earlier.iter().any(|phase| phase.outputs.iter().any(|output| output == file)) {
                inputs.push(file.to_owned());
            } else if !outputs.iter().any(|output| output == file)
                && value(&args, "--module_id_file_name") != Some(file)
            {
                return Err(Decline::new(format!(
                    "the part of `{file}` in `{program}` is not understood"
                )));
            }
        }
        let arch = value(&args, "-arch")
            .filter(|_| matches!(tool, Tool::Cicc | Tool::Ptxas))
            .and_then(|name| name.parse().ok());
        Ok(Self { tool, arch, number: earlier.len(), args, inputs, outputs })
    }
}

impl Device {
    /// A key that two chains have in common if one cicc run could serve both, given equal text.
    ///
    /// There is none below 80, for `a` and `f` targets, or with debugging, LTO or tile code.
    pub fn sharing_key(&self) -> Option<Digest> {
        let special = |arg: &String| {
            arg == "-g"
                || (arg.starts_with('-')
                    && ["lto", "tile", "debug", "optix"].iter().any(|word| arg.contains(word)))
        };
        let plain = self.arch.number() >= 80
            && self.arch.variant() == Variant::Generic
            && !self.cicc.args.iter().any(special);
        let own = self.name();
        (plain && self.reachable_code().is_some())
            .then(|| Digest::of_parts(self.cicc.args.iter().map(|arg| arg.replace(&own, ""))))
    }

    /// A run of cicc that reads `text`, and stops at the intermediate code that LTO would use.
    ///
    /// Its outputs are named after `text`. There is none where cicc writes anything but PTX.
    pub fn up_to_optimizer(&self, text: &str) -> Option<Phase> {
        self.reachable_code().filter(|_| self.ptx().ends_with(".ptx"))?;
        let mut phase = self.cicc.with_file(self.cicc.inputs.first()?, text);
        for (number, output) in self.cicc.outputs.iter().enumerate() {
            phase = phase.with_file(output, &format!("{text}.{number}"));
        }
        phase.args.push("-lto".to_owned());
        (!self.cicc.args.iter().any(|arg| arg.starts_with('-') && arg.contains("lto")))
            .then_some(phase)
    }

    /// The file in which cicc lists the device code that the source reaches.
    pub fn reachable_code(&self) -> Option<&str> {
        value(&self.cicc.args, "--gen_device_file_name")
    }

    /// The PTX.
    pub fn ptx(&self) -> &str {
        &self.cicc.outputs[0]
    }

    /// What this chain's cicc would write as output number `index`, given what `leader`'s wrote.
    pub fn derive_output(&self, leader: &Device, index: usize, text: &str) -> Option<String> {
        let theirs = leader.cicc.outputs.get(index)?;
        if index > 0 {
            // The stubs name their own file in line markers.
            let marker = |file: &str| format!(" \"{file}\"\n");
            return Some(text.replace(&marker(theirs), &marker(self.cicc.outputs.get(index)?)));
        }
        let target = |arch: Arch| format!("\n.target sm_{arch}\n");
        let (head, rest) = text.split_once(&target(leader.arch))?;
        (!rest.contains(&format!(".{}.", leader.name())))
            .then(|| [head, &target(self.arch), rest].concat())
    }

    pub(crate) fn name(&self) -> String {
        format!("compute_{}", self.arch)
    }
}

/// The value of an option that is written `name value` or `name=value`.
pub(crate) fn value<'a>(args: &'a [String], name: &str) -> Option<&'a str> {
    args.iter().enumerate().rev().find_map(|(index, arg)| match arg.strip_prefix(name)? {
        "" => args.get(index + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    })
}

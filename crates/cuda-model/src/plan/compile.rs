//! The one place where a compile's command is assembled.

use std::rc::Rc;

use cuda_arch::{ArchSet, DeviceCode, escape};

use super::device_link::Relocatable;
use super::emulation::Half;
use super::recipe::Recipes;
use super::sources::Source;
use super::{Object, Planner, files, strings};
use crate::{
    Action, ActionKind, CompileHints, CudaCompiler, Dependencies, FilePath, Language, Problem,
    TargetKind,
};

/// What a compile makes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Object,
    Device(TargetKind),
    Emulated(Half),
}

impl Planner<'_> {
    /// Plans an object for each source.
    pub(super) fn objects(&mut self, index: usize, sources: &[Source<'_>]) {
        let mut recipes = self.recipes(index);
        for source in sources.iter().filter(|source| !source.omitted()) {
            let instance = source.instance.map(files::instance_suffix).unwrap_or_default();
            let name = files::object_name(&source.path) + &instance + self.object_suffix();
            let path = self.intermediate(index, &name);
            let architectures = source.report.as_ref().map(|report| report.architectures.clone());
            let all = architectures.clone().unwrap_or_default();
            if source.language == Language::Cuda && self.emulator(index).is_some() {
                self.compile_emulated(&mut recipes, source, &all, &path);
            } else {
                self.compile(&mut recipes, source, all, Mode::Object, path.clone());
            }
            let relocatable = self.recipe(&mut recipes, source).zip(architectures).and_then(
                |(recipe, architectures)| {
                    (recipe.code != DeviceCode::Whole).then(|| {
                        let (flags, lto) =
                            (recipe.link_flags.clone(), recipe.code == DeviceCode::Lto);
                        Rc::new(Relocatable { architectures, flags, lto })
                    })
                },
            );
            self.planned[index].objects.push(Object { path, relocatable });
        }
    }

    pub(super) fn compile(
        &mut self,
        recipes: &mut Recipes,
        source: &Source<'_>,
        architectures: ArchSet,
        mode: Mode,
        output: FilePath,
    ) {
        let Some(recipe) = self.recipe(recipes, source) else { return };
        let cuda = source.language == Language::Cuda;
        let is_emulated = matches!(mode, Mode::Emulated(_));
        let nvcc = cuda && !is_emulated && self.toolchain.cuda_compiler == CudaCompiler::Nvcc;
        let (input, written) = (self.layout.absolute(&source.path), self.layout.argument(&output));
        let depfile = output.with_suffix(".d");

        let mut args = recipe.head.clone();
        if nvcc {
            for path in [&input, &written] {
                self.checked(escape::check_path(path));
            }
            let lto = recipe.code == DeviceCode::Lto;
            args.extend(if lto {
                architectures.lto_flags()
            } else {
                architectures.gencode_flags()
            });
            // Where no `-gencode` can say so, as beside the user's own `-arch`.
            let flags = &recipe.link_flags.architectures;
            let has_codes =
                flags.iter().any(|flag| !flag.starts_with("-arch=") || flag.contains("lto_"));
            args.extend(
                (lto && architectures.is_empty() && !has_codes).then(|| "-dlto".to_owned()),
            );
        } else if cuda && !is_emulated {
            let flags = clang_architectures(&architectures, mode);
            args.extend(self.checked(flags).unwrap_or_default());
        }
        let relative = source.settings.relative_debug_paths == Some(true)
            || (self.options.hide_paths
                && [source.settings.debug, source.settings.lineinfo].contains(&Some(true)));
        let debug_paths = self.debug_paths_flag().filter(|_| relative);
        args.extend(debug_paths.clone().and_then(|flag| match nvcc {
            true => self.checked(escape::host_flag(&flag, self.toolchain.platform.shell())),
            false => Some(flag),
        }));
        args.extend_from_slice(&recipe.tail);
        let mut inputs = vec![source.path.clone()];
        if let Mode::Emulated(half) = mode {
            let (flags, bitcode) = self.half_flags(half, &recipe, &architectures, &output);
            args.extend(flags);
            inputs.extend(bitcode);
        }
        let named = tells_language(&source.path, source.language);
        let dependencies = if self.msvc() && !nvcc {
            // sccache knows `/TP`, but not `/Tp`. That is only for a path that looks like an option.
            let language = if source.language == Language::C { "/TC" } else { "/TP" };
            args.extend(strings(["/showIncludes", "/c"]));
            match input.starts_with('/') {
                true => args.push(format!("/T{}{input}", language[2..].to_lowercase())),
                false => args.extend([language.to_owned(), input]),
            }
            args.push(format!("/Fo{written}"));
            Dependencies::Msvc
        } else {
            // The rule's name is relative to the build directory, where Ninja and Make run.
            args.extend(strings([
                "-MD",
                "-MP",
                "-MF",
                &self.layout.argument(&depfile),
                "-MT",
                output.as_str(),
            ]));
            match source.language {
                Language::Cuda if !named => {
                    args.extend(strings(["-x", if nvcc { "cu" } else { "cuda" }]))
                }
                Language::Assembly => args.extend(strings(["-x", "assembler-with-cpp"])),
                Language::Cxx if !named => args.extend(strings(["-x", "c++"])),
                Language::C if !named || self.toolchain.host.cc.is_none() => {
                    args.extend(strings(["-x", "c"]))
                }
                _ => {}
            }
            args.push(match mode {
                Mode::Device(kind) if nvcc => format!("-{}", kind.name()),
                Mode::Device(TargetKind::Ptx) => "-S".to_owned(),
                _ => "-c".to_owned(),
            });
            args.extend([input, "-o".to_owned(), written]);
            Dependencies::Gcc(depfile)
        };
        if nvcc {
            args.extend_from_slice(&self.options.nvcc_append);
        }

        let name = self.nodes[recipes.index].name;
        let description = match mode {
            Mode::Object | Mode::Emulated(Half::Host) => {
                format!("compile {} ({name})", source.description())
            }
            Mode::Emulated(Half::Device) => {
                format!("compile the kernels of {} ({name})", source.description())
            }
            Mode::Device(_) => {
                format!("compile {} to {} ({name})", source.description(), output.file_name())
            }
        };
        let identity = format!("{}/{output}", self.project.name);
        let mut action: Action =
            self.tool_action(ActionKind::Compile, description, args, output, cuda);
        action.inputs = inputs;
        action.optional_inputs.clone_from(&recipe.named_files);
        action.order_only.clone_from(&recipes.inherited.generated);
        action.dependencies = dependencies;
        action.compile = Some(CompileHints {
            source: source.path.clone(),
            language: source.language,
            nvcc,
            architectures,
            include_dirs: recipe.include_dirs.clone(),
            identity,
            share_ptx: source.settings.share_ptx.unwrap_or(true),
            relative_debug_paths: debug_paths.is_some(),
        });
        self.shorten_compile(&mut action, nvcc);
        let launcher = match source.language {
            _ if !self.options.launcher.is_empty() => &self.options.launcher[..],
            Language::Cxx => &self.toolchain.host.cxx_launcher,
            Language::C | Language::Assembly => &self.toolchain.host.cc_launcher,
            Language::Cuda => &[],
        };
        action.args.splice(0..0, launcher.iter().cloned());
        action.args.shrink_to_fit();
        self.graph.actions.push(action);
    }

    /// Makes the paths in the host's debug information relative to the root. MSVC has no such flag.
    fn debug_paths_flag(&self) -> Option<String> {
        let root = self.layout.root();
        (!self.msvc() && !root.contains('=') && root != "/")
            .then(|| format!("-fdebug-prefix-map={root}=."))
    }
}

/// Whether every compiler takes a file of this name for this language.
fn tells_language(path: &FilePath, language: Language) -> bool {
    let extension = path.file_name().rsplit('.').next().unwrap_or_default();
    Language::of(path) == Some(language)
        && (extension == "C" || !extension.contains(char::is_uppercase))
}

fn clang_architectures(architectures: &ArchSet, mode: Mode) -> Result<Vec<String>, Problem> {
    let mut flags = Vec::new();
    match mode {
        Mode::Device(TargetKind::Fatbin) => {
            return Err(Problem::new(
                "clang cannot write a fatbin by itself; use the kind `cubin` or `ptx`, or build with nvcc",
            ));
        }
        Mode::Device(TargetKind::OptixIr) => {
            return Err(Problem::new(
                "clang cannot write OptiX IR; use the kind `ptx`, or build with nvcc",
            ));
        }
        Mode::Device(_) => flags.push("--cuda-device-only".to_owned()),
        Mode::Object | Mode::Emulated(_) => {}
    }
    for (arch, emit) in architectures.iter() {
        if !emit.code() && mode == Mode::Object {
            return Err(Problem::new(format!(
                "clang cannot embed PTX without machine code; write `{arch}` for `{arch}-virtual`, or build with nvcc"
            )));
        }
        flags.push(format!("--cuda-gpu-arch=sm_{arch}"));
        if mode == Mode::Object {
            flags.push(format!(
                "--{}cuda-include-ptx=sm_{arch}",
                if emit.ptx() { "" } else { "no-" }
            ));
        }
    }
    Ok(flags)
}

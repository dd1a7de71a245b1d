//! The one place where a compile's command is assembled, from a recipe, architectures and files.

use cuda_arch::{ArchSet, Emit, escape};

use super::recipe::Recipe;
use super::sources::Source;
use crate::action::{Action, ActionKind, CompileHints, Dependencies};
use crate::error::Problem;
use crate::lists::strings;
use crate::path::FilePath;
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::long_lines::shorten_compile;
use crate::settings::Language;
use crate::target::TargetKind;
use crate::toolchain::CudaCompiler;

/// What a compile makes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Object,
    /// A file of device code, for a target of this kind.
    Device(TargetKind),
}

/// One run of a compiler.
pub(super) struct CompilerRun<'a> {
    pub(super) cx: &'a Context<'a>,
    pub(super) source: &'a Source<'a>,
    pub(super) recipe: &'a Recipe,
    pub(super) architectures: &'a ArchSet,
    pub(super) mode: Mode,
    pub(super) output: &'a FilePath,
}

impl CompilerRun<'_> {
    /// Its action, as a compile of the target `name`.
    pub(super) fn action(&self, name: &str, draft: &mut Draft) -> Action {
        let Self { cx, source, recipe, output, .. } = *self;
        let what = source.description();
        let description = match self.mode {
            Mode::Object => format!("compile {what} ({name})"),
            Mode::Device(_) => format!("compile {what} to {} ({name})", output.file_name()),
        };
        let action =
            Action::new(ActionKind::Compile, description, recipe.head.clone(), output.clone());
        let mut action = cx.with_tools(action, source.language == Language::Cuda);
        action.inputs.push(source.path.clone());
        action.optional_inputs.clone_from(&recipe.named_files);

        let debug_paths = self.debug_paths_flag();
        if self.is_nvcc() {
            for path in [cx.layout.absolute(&source.path), cx.layout.argument(output)] {
                draft.checked(escape::check_path(&path));
            }
            action.args.extend(self.nvcc_architectures());
            action
                .args
                .extend(draft.checked(cx.through_nvcc(debug_paths.as_slice())).unwrap_or_default());
        } else {
            if source.language == Language::Cuda {
                action.args.extend(draft.checked(self.clang_architectures()).unwrap_or_default());
            }
            action.args.extend(debug_paths.clone());
        }
        action.args.extend_from_slice(&recipe.tail);
        self.add_files(&mut action);
        shorten_compile(cx, &mut action, self.is_nvcc());
        let launcher = match source.language {
            _ if !cx.options.launcher.is_empty() => &cx.options.launcher[..],
            Language::Cxx => &cx.toolchain.host.cxx_launcher,
            Language::C | Language::Assembly => &cx.toolchain.host.cc_launcher,
            Language::Cuda => &[],
        };
        action.args.splice(0..0, launcher.iter().cloned());
        action.args.shrink_to_fit();
        action.compile = Some(CompileHints {
            source: source.path.clone(),
            language: source.language,
            nvcc: self.is_nvcc(),
            architectures: self.architectures.clone(),
            include_dirs: recipe.include_dirs.clone(),
            identity: format!("{}/{output}", cx.project.name),
            share_ptx: source.settings.share_ptx.unwrap_or(true),
            relative_debug_paths: debug_paths.is_some(),
        });
        action
    }

    fn is_nvcc(&self) -> bool {
        self.source.language == Language::Cuda
            && self.cx.toolchain.cuda_compiler == CudaCompiler::Nvcc
    }

    fn nvcc_architectures(&self) -> Vec<String> {
        let Some(flags) = self.recipe.device_link.as_ref().filter(|flags| flags.lto) else {
            return self.architectures.gencode_flags();
        };
        // LTO needs a flag of its own where no `-gencode` can ask for it, as beside the user's `-arch`.
        let names_code = |flag: &String| !flag.starts_with("-arch=") || flag.contains("lto_");
        if self.architectures.is_empty() && !flags.architectures.iter().any(names_code) {
            return strings(["-dlto"]);
        }
        self.architectures.lto_flags()
    }

    fn clang_architectures(&self) -> Result<Vec<String>, Problem> {
        let refusal =
            |what: &str| Err(Problem::new(format!("clang cannot {what}, or build with nvcc")));
        let mut flags = match self.mode {
            Mode::Device(TargetKind::Fatbin) => {
                return refusal("write a fatbin by itself; use the kind `cubin` or `ptx`");
            }
            Mode::Device(TargetKind::OptixIr) => {
                return refusal("write OptiX IR; use the kind `ptx`");
            }
            Mode::Device(_) => strings(["--cuda-device-only"]),
            _ => Vec::new(),
        };
        for (arch, emit) in self.architectures.iter() {
            flags.push(format!("--cuda-gpu-arch=sm_{arch}"));
            match emit {
                _ if self.mode != Mode::Object => {}
                Emit::Both => flags.push(format!("--cuda-include-ptx=sm_{arch}")),
                Emit::Code => flags.push(format!("--no-cuda-include-ptx=sm_{arch}")),
                Emit::Ptx => {
                    return refusal(&format!(
                        "embed PTX without machine code; write `{arch}` for `{arch}-virtual`"
                    ));
                }
            }
        }
        Ok(flags)
    }

    /// The flag that makes the paths in the host's debug information relative to the root, if that is
    /// wanted. MSVC has no such flag.
    fn debug_paths_flag(&self) -> Option<String> {
        let (settings, root) = (&self.source.settings, self.cx.layout.root());
        let is_wanted = settings.relative_debug_paths == Some(true)
            || (self.cx.options.hide_paths
                && [settings.debug, settings.lineinfo].contains(&Some(true)));
        (is_wanted && !self.cx.msvc && !root.contains('=') && root != "/")
            .then(|| format!("-fdebug-prefix-map={root}=."))
    }

    /// Ends the command with its source and its language, its output, and the report of its headers.
    fn add_files(&self, action: &mut Action) {
        let Self { cx, source, output, .. } = *self;
        let (nvcc, args) = (self.is_nvcc(), &mut action.args);
        let (input, written) = (cx.layout.absolute(&source.path), cx.layout.argument(output));
        if cx.msvc && !nvcc {
            // sccache knows `/TP`, but not `/Tp`. That is only for a path that looks like an option.
            let language = if source.language == Language::C { "/TC" } else { "/TP" };
            args.extend(strings(["/showIncludes", "/c"]));
            match input.starts_with('/') {
                true => args.push(format!("/T{}{input}", language[2..].to_lowercase())),
                false => args.extend([language.to_owned(), input]),
            }
            args.push(format!("/Fo{written}"));
            action.dependencies = Dependencies::Msvc;
            return;
        }
        // The rule's name is relative to the build directory, where Ninja and Make run.
        let (depfile, rule) = (output.with_suffix(".d"), output.as_str());
        args.extend(strings(["-MD", "-MP", "-MF", &cx.layout.argument(&depfile), "-MT", rule]));
        let is_named = tells_language(&source.path, source.language);
        let language = match source.language {
            Language::Cuda if !is_named => Some(if nvcc { "cu" } else { "cuda" }),
            Language::Cxx if !is_named => Some("c++"),
            Language::C if !is_named || cx.toolchain.host.cc.is_none() => Some("c"),
            Language::Assembly => Some("assembler-with-cpp"),
            _ => None,
        };
        args.extend(language.into_iter().flat_map(|name| strings(["-x", name])));
        args.push(match self.mode {
            Mode::Device(kind) if nvcc => format!("-{}", kind.name()),
            Mode::Device(TargetKind::Ptx) => "-S".to_owned(),
            _ => "-c".to_owned(),
        });
        args.extend([input, "-o".to_owned(), written]);
        args.extend(cx.options.nvcc_append.iter().filter(|_| nvcc).cloned());
        action.dependencies = Dependencies::Gcc(depfile);
    }
}

/// Whether every compiler takes a file of this name for this language.
fn tells_language(path: &FilePath, language: Language) -> bool {
    let extension = path.file_name().rsplit('.').next().unwrap_or_default();
    Language::of(path) == Some(language)
        && (extension == "C" || !extension.contains(char::is_uppercase))
}

//! The one place where a compile's command is assembled.

use std::rc::Rc;
use std::sync::Arc;

use cuda_arch::{ArchSet, DeviceCode, DeviceDebug, Error, Options, Version, escape};

use super::sources::Source;
use super::user_flags::{UserFlags, is_level};
use super::{Object, Planner, Relocatable, files, strings, unique};
use crate::{
    Action, ActionKind, CompileHints, CudaCompiler, Dependencies, FilePath, Language, Problem,
    Settings, TargetKind, Usage,
};

/// What the sources of one target share, worked out once.
pub(super) struct Recipes {
    index: usize,
    inherited: Usage,
    generated: Vec<FilePath>,
    known: Vec<(Rc<Settings>, Language, Option<Rc<Recipe>>)>,
}

/// A command without its architectures and its files.
struct Recipe {
    head: Vec<String>,
    tail: Vec<String>,
    named_files: Vec<FilePath>,
    include_dirs: Arc<[String]>,
    code: DeviceCode,
    architecture_flags: Vec<String>,
}

/// What a compile makes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Object,
    Device(TargetKind),
}

impl Planner<'_> {
    pub(super) fn recipes(&self, index: usize) -> Recipes {
        let (inherited, generated) = self.inherited(index, false);
        Recipes { index, inherited, generated, known: Vec::new() }
    }

    /// Plans an object for each source.
    pub(super) fn objects(&mut self, index: usize, sources: &[Source]) {
        let mut recipes = self.recipes(index);
        for source in sources.iter().filter(|source| !source.omitted()) {
            let name = files::object_name(&source.path) + self.object_suffix();
            let path = self.intermediate(index, &name);
            let architectures = source.report.as_ref().map(|report| report.architectures.clone());
            self.compile(
                &mut recipes,
                source,
                architectures.clone().unwrap_or_default(),
                Mode::Object,
                path.clone(),
            );
            let relocatable = self.recipe(&mut recipes, source).zip(architectures).and_then(
                |(recipe, architectures)| {
                    let (flags, lto) =
                        (recipe.architecture_flags.clone(), recipe.code == DeviceCode::Lto);
                    (recipe.code != DeviceCode::Whole).then_some(Relocatable {
                        architectures,
                        flags,
                        lto,
                    })
                },
            );
            self.planned[index].objects.push(Object { path, relocatable });
        }
    }

    pub(super) fn compile(
        &mut self,
        recipes: &mut Recipes,
        source: &Source,
        architectures: ArchSet,
        mode: Mode,
        output: FilePath,
    ) {
        let Some(recipe) = self.recipe(recipes, source) else { return };
        let cuda = source.language == Language::Cuda;
        let nvcc = cuda && self.toolchain.cuda_compiler == CudaCompiler::Nvcc;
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
        } else if cuda {
            let flags = clang_architectures(&architectures, mode);
            args.extend(self.checked(flags).unwrap_or_default());
        }
        args.extend_from_slice(&recipe.tail);
        let named = Language::of(&source.path) == Some(source.language);
        let dependencies = if self.msvc() && !nvcc {
            let input =
                format!("/T{}{input}", if source.language == Language::C { 'c' } else { 'p' });
            args.extend([
                "/showIncludes".to_owned(),
                "/c".to_owned(),
                input,
                format!("/Fo{written}"),
            ]);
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
            Mode::Object => format!("compile {} ({name})", source.path),
            Mode::Device(_) => {
                format!("compile {} to {} ({name})", source.path, output.file_name())
            }
        };
        let identity = format!("{}/{output}", self.project.name);
        let mut action: Action =
            self.tool_action(ActionKind::Compile, description, args, output, cuda);
        action.inputs = vec![source.path.clone()];
        action.optional_inputs.clone_from(&recipe.named_files);
        action.order_only.clone_from(&recipes.generated);
        action.dependencies = dependencies;
        action.compile = Some(CompileHints {
            source: source.path.clone(),
            language: source.language,
            nvcc,
            architectures,
            include_dirs: recipe.include_dirs.clone(),
            identity,
            share_ptx: source.settings.share_ptx.unwrap_or(true),
        });
        self.shorten_compile(&mut action, nvcc);
        action.args.splice(0..0, self.options.launcher.iter().cloned());
        self.graph.actions.push(action);
    }

    fn recipe(&mut self, recipes: &mut Recipes, source: &Source) -> Option<Rc<Recipe>> {
        let same = |(settings, language, _): &&(Rc<Settings>, Language, _)| {
            Rc::ptr_eq(settings, &source.settings) && *language == source.language
        };
        if let Some((.., recipe)) = recipes.known.iter().find(same) {
            return recipe.clone();
        }
        let mut usage = source.settings.usage.clone();
        usage.extend(&recipes.inherited);
        usage.flags.extend(&self.options.flags);
        let options = options(&source.settings, source.language);
        let recipe = match (source.language, self.toolchain.cuda_compiler) {
            (Language::Cuda, CudaCompiler::Nvcc) => {
                self.nvcc_recipe(&usage, options).map_err(Problem::from)
            }
            _ => self.host_recipe(
                &usage,
                &options,
                source.language,
                self.planned[recipes.index].uses_cuda,
            ),
        };
        let recipe = self.checked(recipe).map(Rc::new);
        recipes.known.push((source.settings.clone(), source.language, recipe.clone()));
        recipe
    }

    /// How every run of nvcc starts.
    pub(super) fn nvcc(&self) -> Result<Vec<String>, Error> {
        let (toolkit, host) = (&self.toolchain.toolkit, &self.toolchain.host);
        escape::check_path(&format!("{}/", self.layout.root()))?;
        let mut args = vec![toolkit.nvcc.clone()];
        args.extend_from_slice(&self.options.nvcc_prepend);
        args.extend(strings(["-ccbin", &host.cxx]));
        args.extend_from_slice(&toolkit.nvcc_flags);
        for flag in &host.flags {
            args.push(escape::host_flag(flag, self.toolchain.platform.shell())?);
        }
        self.options
            .nvcc_prepend
            .iter()
            .chain(&self.options.nvcc_append)
            .try_for_each(|flag| escape::check_flag(flag))?;
        Ok(args)
    }

    fn nvcc_recipe(&self, usage: &Usage, mut options: Options) -> Result<Recipe, Error> {
        let (shell, flags) = (self.toolchain.platform.shell(), &usage.flags);
        let mut head = self.nvcc()?;
        let user = UserFlags::new(self.nvcc_flags(&flags.cuda));
        // nvcc puts its own -O after the host flags, where it would win.
        if user.sets_level() || flags.host.iter().any(|flag| is_level(flag)) {
            options.opt_level = None;
        }
        if user.device_debug() {
            options.device_debug = DeviceDebug::None;
        }
        if user.relocatable() {
            options.device_code = options.device_code.max(DeviceCode::Relocatable);
        }
        head.extend(options.nvcc_flags(self.toolchain.host.family));
        // CCCL refuses MSVC's traditional preprocessor from CUDA 13.2 on.
        if self.msvc() && self.toolchain.toolkit.version() >= Version::new(13, 2, 0) {
            head.push("-Xcompiler=/Zc:preprocessor".to_owned());
        }

        let mut tail = Vec::new();
        if let Some(flag) = self.file_macro_flag() {
            tail.push(escape::host_flag(&flag, shell)?);
        }
        for define in unique(&usage.defines) {
            tail.push(escape::define(define, shell)?);
        }
        let (dirs, system_dirs) = self.include_dirs(usage, false);
        tail.extend(escape::include_dirs(&dirs, false, shell)?);
        tail.extend(escape::include_dirs(&system_dirs, true, shell)?);
        for flag in &flags.host {
            tail.push(escape::host_flag(flag, shell)?);
        }
        for flag in &flags.ptxas {
            tail.push(escape::ptxas_flag(flag)?);
        }
        flags.cuda.iter().try_for_each(|flag| escape::check_flag(flag))?;
        tail.extend_from_slice(&flags.cuda);
        Ok(Recipe {
            head,
            tail,
            include_dirs: [dirs, system_dirs].concat().into(),
            code: options.device_code,
            architecture_flags: user.architectures(),
            named_files: files::named_in(
                self.nvcc_flags(&flags.cuda).chain(&flags.host).chain(&flags.ptxas),
                self.layout,
            ),
        })
    }

    fn host_recipe(
        &self,
        usage: &Usage,
        options: &Options,
        language: Language,
        uses_cuda: bool,
    ) -> Result<Recipe, Problem> {
        let (host, toolkit) = (&self.toolchain.host, &self.toolchain.toolkit);
        let driver = host.cc.as_ref().filter(|_| language == Language::C).unwrap_or(&host.cxx);
        let mut head = vec![driver.clone()];
        head.extend(self.msvc().then(|| "/nologo".to_owned()));
        head.extend_from_slice(&host.flags);
        let mut own = match language {
            Language::C => usage.flags.c.clone(),
            Language::Cxx => usage.flags.cxx.clone(),
            Language::Cuda => [&usage.flags.host[..], &usage.flags.cuda].concat(),
        };
        if language == Language::Cuda {
            if options.device_code != DeviceCode::Whole {
                return Err(Problem::new(
                    "clang builds whole-program device code only; remove `separable` and `device-lto`, or build with nvcc",
                ));
            }
            head.extend([
                format!("--cuda-path={}", toolkit.clang_root),
                "-Wno-unknown-cuda-version".to_owned(),
            ]);
            head.extend(options.clang_cuda_flags());
            own.extend(usage.flags.ptxas.iter().flat_map(|flag| strings(["-Xcuda-ptxas", flag])));
        } else {
            head.extend(options.host_flags(host.family));
        }

        let mut tail: Vec<String> = self.file_macro_flag().into_iter().collect();
        tail.extend(unique(&usage.defines).into_iter().map(|define| format!("-D{define}")));
        let (dirs, system_dirs) = self.include_dirs(usage, uses_cuda);
        tail.extend(dirs.iter().map(|dir| format!("-I{dir}")));
        for dir in &system_dirs {
            tail.extend(strings([if self.msvc() { "/external:I" } else { "-isystem" }, dir]));
        }
        tail.extend((self.msvc() && !system_dirs.is_empty()).then(|| "/external:W0".to_owned()));
        tail.extend_from_slice(&own);
        Ok(Recipe {
            head,
            tail,
            include_dirs: [dirs, system_dirs].concat().into(),
            code: DeviceCode::Whole,
            architecture_flags: Vec::new(),
            named_files: files::named_in(&own, self.layout),
        })
    }

    /// Makes `__FILE__` relative to the root, so that objects do not depend on the checkout's path.
    fn file_macro_flag(&self) -> Option<String> {
        let (host, root) = (&self.toolchain.host, self.layout.root());
        let old = host.version != Version::default() && host.version.major() < 10;
        (!self.msvc() && !old && !root.contains('=') && root != "/")
            .then(|| format!("-fmacro-prefix-map={root}/="))
    }

    fn include_dirs(&self, usage: &Usage, with_toolkit: bool) -> (Vec<String>, Vec<String>) {
        let absolute = |dirs: &[FilePath]| {
            dirs.iter().map(|dir| self.layout.absolute(dir)).collect::<Vec<_>>()
        };
        let mut system = absolute(&usage.system_include_dirs);
        if with_toolkit {
            system.extend_from_slice(&self.toolchain.toolkit.include_dirs);
        }
        // Naming /usr/include would move it ahead of the C++ library, whose #include_next needs it.
        system.retain(|dir| !self.toolchain.host.include_dirs.contains(dir));
        (unique(absolute(&usage.include_dirs)), unique(system))
    }
}

/// The typed options that `settings` come to for one language.
pub(super) fn options(settings: &Settings, language: Language) -> Options {
    let on = |setting: Option<bool>| setting.unwrap_or(false);
    let mut options = Options::default();
    options.opt_level = settings.opt_level;
    options.debug = on(settings.debug);
    options.standard = if language == Language::C { settings.c_std } else { settings.std };
    options.pic = settings.pic.unwrap_or(true);
    options.fast_math = on(settings.fast_math);
    options.msvc_runtime = settings.msvc_runtime.unwrap_or_default();
    if on(settings.device_debug) {
        options.device_debug = DeviceDebug::Full;
    } else if on(settings.lineinfo) {
        options.device_debug = DeviceDebug::LineInfo;
    }
    // nvcc refuses to optimise code that is built for debugging, so that is only relocatable.
    if on(settings.device_lto) && !on(settings.device_debug) {
        options.device_code = DeviceCode::Lto;
    } else if on(settings.separable) || on(settings.device_lto) {
        options.device_code = DeviceCode::Relocatable;
    }
    options
}

fn clang_architectures(architectures: &ArchSet, mode: Mode) -> Result<Vec<String>, Problem> {
    let mut flags = Vec::new();
    match mode {
        Mode::Device(TargetKind::Fatbin) => {
            return Err(Problem::new(
                "clang cannot write a fatbin by itself; use the kind `cubin` or `ptx`, or build with nvcc",
            ));
        }
        Mode::Device(_) => flags.push("--cuda-device-only".to_owned()),
        Mode::Object => {}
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

//! The part of a compile's command that all sources with the same settings have in common.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use cuda_arch::{DeviceCode, DeviceDebug, Error, Options, Version, escape};

use super::device_link::LinkFlags;
use super::emulation::HalfFlags;
use super::inherited::Inherited;
use super::preprocessor::{Macro, Preprocessor};
use super::sources::Source;
use super::standard::drop_lower_c_standards;
use super::user_flags::{UserFlags, is_level, remove_lto};
use super::{Planner, files, strings};
use crate::{CudaCompiler, FilePath, Language, Problem, Settings, Usage};

/// What the sources of one target share, worked out once.
pub(super) struct Recipes {
    pub(super) index: usize,
    pub(super) inherited: Inherited,
    /// What replaces the usage in `inherited`, if a package has a part in that.
    by_language: HashMap<Language, Usage>,
    /// By the address of the settings, which the sources keep alive.
    known: HashMap<(*const Settings, Language), Option<Rc<Recipe>>>,
}

/// A command without its architectures and its files.
#[derive(Default)]
pub(super) struct Recipe {
    pub(super) head: Vec<String>,
    pub(super) tail: Vec<String>,
    pub(super) named_files: Vec<FilePath>,
    pub(super) include_dirs: Arc<[String]>,
    pub(super) code: DeviceCode,
    /// What the device link of its objects must be told.
    pub(super) link_flags: LinkFlags,
    /// What the two compiles of an emulated source add.
    pub(super) halves: HalfFlags,
}

impl Planner<'_> {
    pub(super) fn recipes(&self, index: usize) -> Recipes {
        let (by_language, known) = Default::default();
        Recipes { index, inherited: self.inherited(index), by_language, known }
    }

    pub(super) fn recipe(
        &mut self,
        recipes: &mut Recipes,
        source: &Source<'_>,
    ) -> Option<Rc<Recipe>> {
        let (settings, language) = (&*source.settings, source.language);
        let key = (Rc::as_ptr(&source.settings), language);
        if let Some(recipe) = recipes.known.get(&key) {
            return recipe.clone();
        }
        let mut inherited = match recipes.inherited.has_packages {
            true => (recipes.by_language.entry(language))
                .or_insert_with(|| self.inherited_by(recipes.index, language))
                .clone(),
            false => recipes.inherited.usage.clone(),
        };
        drop_lower_c_standards(&mut inherited.flags.c, settings.c_std);
        let mut usage = Usage::default();
        usage.defines.extend((settings.assertions == Some(false)).then(|| "NDEBUG".to_owned()));
        usage.extend(&settings.usage);
        usage.extend(&inherited);
        usage.flags.extend(&self.options.flags);
        let mut options = options(settings);
        options.standard = self.standard(settings, language, &mut usage);
        let recipe = match (language, self.toolchain.cuda_compiler, self.emulator(recipes.index)) {
            (Language::Cuda, _, Some(emulator)) => {
                self.emulated_recipe(recipes.index, emulator, usage, options)
            }
            (Language::Cuda, CudaCompiler::Nvcc, _) => {
                self.nvcc_recipe(usage, options).map_err(Problem::from)
            }
            _ => {
                self.host_recipe(&usage, &options, language, self.planned[recipes.index].uses_cuda)
            }
        };
        let recipe = self.checked(recipe).map(Rc::new);
        recipes.known.insert(key, recipe.clone());
        recipe
    }

    /// How every run of nvcc starts.
    pub(super) fn nvcc(&self) -> Result<Vec<String>, Error> {
        let (toolkit, host) = (&self.toolchain.toolkit, &self.toolchain.host);
        escape::check_path(&format!("{}/", self.layout.root()))?;
        let mut args = vec![toolkit.nvcc.clone()];
        args.extend_from_slice(&self.options.nvcc_prepend);
        args.extend(strings(["-ccbin", self.toolchain.nvcc_host.as_ref().unwrap_or(&host.cxx)]));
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

    /// Keeps the host code that nvcc generates out of the host compiler's LTO. Each file's has a
    /// label `fatbinData`, and those collide once the files are merged.
    pub(super) fn no_host_lto(&self, host_flags: &[String], user: &UserFlags) -> Option<String> {
        let mut all =
            host_flags.iter().chain(&self.toolchain.host.flags).cloned().chain(user.host_flags());
        all.any(|flag| flag.starts_with("-flto")).then(|| "-Xcompiler=-fno-lto".to_owned())
    }

    fn nvcc_recipe(&self, mut usage: Usage, mut options: Options) -> Result<Recipe, Error> {
        let shell = self.toolchain.platform.shell();
        let user = self.user_flags(&usage.flags.cuda);
        let own_architectures = user.architectures();
        // nvcc puts its own -O after the host flags, where it would win.
        if user.sets_level() || usage.flags.host.iter().any(|flag| is_level(flag)) {
            options.opt_level = None;
        }
        let device_debug = user.device_debug() || options.device_debug == DeviceDebug::Full;
        if user.device_debug() {
            options.device_debug = DeviceDebug::None;
        }
        options.device_code = options.device_code.max(user.device_code());
        // nvcc refuses to optimise code that is built for debugging, so that is only relocatable.
        if device_debug {
            options.device_code = options.device_code.min(DeviceCode::Relocatable);
        }
        if own_architectures.is_empty() {
            remove_lto(&mut usage.flags.cuda);
        }
        let mut head = self.nvcc()?;
        head.extend(options.nvcc_flags(self.toolchain.host.family));
        // CCCL refuses MSVC's traditional preprocessor from CUDA 13.2 on.
        if self.msvc() && self.toolchain.toolkit.version() >= Version::new(13, 2, 0) {
            head.push("-Xcompiler=/Zc:preprocessor".to_owned());
        }

        let flags = &usage.flags;
        let (mut preprocessor, host_flags) = Preprocessor::new(&usage, &flags.host, self.layout);
        // nvcc names its own directory with -I, which would win over a system directory. The
        // compiler moves it behind those once it is named as one too.
        preprocessor.finish(self.toolchain, false);
        let has_system_dirs =
            !preprocessor.system_dirs.is_empty() || user.values("-isystem").next().is_some();
        let mut toolkit_dirs = Preprocessor::default();
        toolkit_dirs.finish(self.toolchain, has_system_dirs && !self.msvc());

        let mut tail = Vec::new();
        for flag in self.path_flags(&preprocessor, options.debug) {
            tail.push(escape::host_flag(&flag, shell)?);
        }
        for text in &preprocessor.macros {
            tail.push(match text {
                Macro::Define(text) => escape::define(text, shell)?,
                Macro::Undefine(name) => escape::check_flag(name).map(|()| format!("-U{name}"))?,
            });
        }
        tail.extend(escape::include_dirs(&preprocessor.dirs, false, shell)?);
        tail.extend(escape::include_dirs(&preprocessor.system_dirs, true, shell)?);
        tail.extend(preprocessor.forced.iter().flat_map(|file| strings(["-include", file])));
        for flag in &host_flags {
            tail.push(escape::host_flag(flag, shell)?);
        }
        let ptxas_flags: Vec<String> =
            flags.ptxas.iter().map(|flag| escape::ptxas_flag(flag)).collect::<Result<_, _>>()?;
        tail.extend_from_slice(&ptxas_flags);
        flags.cuda.iter().try_for_each(|flag| escape::check_flag(flag))?;
        tail.extend_from_slice(&flags.cuda);
        tail.extend(escape::include_dirs(&toolkit_dirs.system_dirs, true, shell)?);
        tail.extend(self.no_host_lto(&host_flags, &user));

        let named = self.nvcc_flags(&flags.cuda).chain(&flags.host).chain(&flags.ptxas);
        Ok(Recipe {
            head,
            tail,
            include_dirs: [preprocessor.dirs, preprocessor.system_dirs].concat().into(),
            code: options.device_code,
            link_flags: LinkFlags {
                architectures: own_architectures,
                device_debug,
                ..self.link_flags_of(&ptxas_flags, &flags.cuda)
            },
            named_files: files::read_by_compiler(named, self.layout),
            halves: HalfFlags::default(),
        })
    }

    pub(super) fn host_recipe(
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
            Language::Assembly if self.msvc() => {
                return Err(Problem::new(
                    "MSVC takes no assembly; put the source under `when` with `os = \"linux\"`",
                ));
            }
            Language::C | Language::Assembly => usage.flags.c.clone(),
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

        let (mut preprocessor, other_flags) = Preprocessor::new(usage, &own, self.layout);
        preprocessor.finish(self.toolchain, uses_cuda);
        let mut tail = self.path_flags(&preprocessor, options.debug);
        let Preprocessor { macros, dirs, system_dirs, forced } = preprocessor;
        let (system, force) =
            if self.msvc() { ("/external:I", "/FI") } else { ("-isystem", "-include") };
        tail.extend(macros.iter().map(|text| match text {
            Macro::Define(text) => format!("-D{text}"),
            Macro::Undefine(name) => format!("-U{name}"),
        }));
        tail.extend(dirs.iter().map(|dir| format!("-I{dir}")));
        tail.extend(system_dirs.iter().flat_map(|dir| strings([system, dir])));
        tail.extend((self.msvc() && !system_dirs.is_empty()).then(|| "/external:W0".to_owned()));
        tail.extend(forced.iter().flat_map(|file| strings([force, file])));
        tail.extend(other_flags);
        Ok(Recipe {
            head,
            tail,
            include_dirs: [dirs, system_dirs].concat().into(),
            named_files: files::read_by_compiler(&own, self.layout),
            ..Recipe::default()
        })
    }
}

/// The typed options that `settings` come to, the standard aside.
pub(super) fn options(settings: &Settings) -> Options {
    let on = |setting: Option<bool>| setting.unwrap_or(false);
    let mut options = Options::default();
    options.opt_level = settings.opt_level;
    options.debug = on(settings.debug);
    options.pic = settings.pic.unwrap_or(true);
    options.fast_math = on(settings.fast_math);
    options.msvc_runtime = settings.msvc_runtime.unwrap_or_default();
    if on(settings.device_debug) {
        options.device_debug = DeviceDebug::Full;
    } else if on(settings.lineinfo) {
        options.device_debug = DeviceDebug::LineInfo;
    }
    if on(settings.device_lto) {
        options.device_code = DeviceCode::Lto;
    } else if on(settings.separable) {
        options.device_code = DeviceCode::Relocatable;
    }
    options
}

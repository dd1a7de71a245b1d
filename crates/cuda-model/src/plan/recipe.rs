//! The part of a compile's command that all sources with the same settings have in common.

use std::rc::Rc;
use std::sync::Arc;

use cuda_arch::{DeviceCode, DeviceDebug, Error, Options, Version, escape};

use super::sources::Source;
use super::user_flags::{UserFlags, is_level};
use super::{Planner, files, strings, unique};
use crate::{CudaCompiler, FilePath, Language, Problem, Settings, Usage};

/// What the sources of one target share, worked out once.
pub(super) struct Recipes {
    pub(super) index: usize,
    inherited: Usage,
    pub(super) generated: Vec<FilePath>,
    known: Vec<(Rc<Settings>, Language, Option<Rc<Recipe>>)>,
}

/// A command without its architectures and its files.
pub(super) struct Recipe {
    pub(super) head: Vec<String>,
    pub(super) tail: Vec<String>,
    pub(super) named_files: Vec<FilePath>,
    pub(super) include_dirs: Arc<[String]>,
    pub(super) code: DeviceCode,
    pub(super) architecture_flags: Vec<String>,
}

impl Planner<'_> {
    pub(super) fn recipes(&self, index: usize) -> Recipes {
        let (inherited, generated) = self.inherited(index, false);
        Recipes { index, inherited, generated, known: Vec::new() }
    }

    pub(super) fn recipe(&mut self, recipes: &mut Recipes, source: &Source) -> Option<Rc<Recipe>> {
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
            named_files: files::read_by_compiler(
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
            named_files: files::read_by_compiler(&own, self.layout),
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
    options.standard = match language {
        Language::C => settings.c_std,
        Language::Assembly => None,
        _ => settings.std,
    };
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

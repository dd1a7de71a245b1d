//! The part of a compile's command that all sources with the same settings have in common.

use std::sync::Arc;

use cuda_arch::nvcc::Argument;
use cuda_arch::{DeviceCode, DeviceDebug, Error, Options, Version, escape};

use super::hidden_paths::path_flags;
use super::standard::remove_nvcc_flags;
use crate::error::Problem;
use crate::lists::{flag_if, strings};
use crate::path::FilePath;
use crate::plan::context::Context;
use crate::plan::named_files::read_by_compiler;
use crate::plan::preprocessor::Preprocessor;
use crate::plan::relocatable::{DeviceLinkFlags, ptxas_flags};
use crate::settings::{Language, Usage};
use crate::toolchain::Toolchain;

/// A command without its architectures and its files.
#[derive(Default)]
pub(super) struct Recipe {
    /// The words before the architectures.
    pub(super) head: Vec<String>,
    /// The words behind them.
    pub(super) tail: Vec<String>,
    pub(super) named_files: Vec<FilePath>,
    pub(super) include_dirs: Arc<[String]>,
    /// What the device link of its objects must be told, if they need one.
    pub(super) device_link: Option<DeviceLinkFlags>,
}

impl Recipe {
    pub(super) fn for_nvcc(
        cx: &Context<'_>,
        mut usage: Usage,
        mut options: Options,
    ) -> Result<Self, Error> {
        let user = cx.user_flags(&usage.flags.cuda);
        let architectures = user.architecture_flags();
        // nvcc puts its own -O after the host flags, where it would win.
        let mut all_host_flags = user.host_flags().chain(usage.flags.host.clone());
        if user.has("-O") || all_host_flags.any(|flag| flag.starts_with("-O")) {
            options.opt_level = None;
        }
        let device_debug = user.has("-G") || options.device_debug == DeviceDebug::Full;
        if user.has("-G") {
            options.device_debug = DeviceDebug::None;
        }
        options.device_code = options.device_code.max(user.device_code());
        // nvcc refuses to optimise code that is built for debugging, so that is only relocatable.
        if device_debug {
            options.device_code = options.device_code.min(DeviceCode::Relocatable);
        }
        // nvcc refuses the options for LTO beside the `-gencode` flags of the planner.
        if architectures.is_empty() {
            remove_nvcc_flags(&mut usage.flags.cuda, Argument::asks_for_lto);
        }
        let mut head = cx.nvcc(&options)?;
        // CCCL refuses MSVC's traditional preprocessor from CUDA 13.2 on.
        if cx.msvc && cx.toolchain.toolkit.version() >= Version::new(13, 2, 0) {
            head.push("-Xcompiler=/Zc:preprocessor".to_owned());
        }

        let flags = &usage.flags;
        let (mut preprocessor, host_flags) = Preprocessor::new(&usage, &flags.host, cx.layout);
        preprocessor.finish(cx.toolchain, false);
        let mut tail = cx.through_nvcc(&path_flags(cx, &preprocessor, options.debug))?;
        tail.extend(preprocessor.nvcc_flags(cx.shell)?);
        tail.extend(cx.through_nvcc(&host_flags)?);
        tail.extend(ptxas_flags(flags)?);
        flags.cuda.iter().try_for_each(|flag| escape::check_flag(flag))?;
        tail.extend_from_slice(&flags.cuda);
        // nvcc names its own directory with -I, which would win over a system directory. The
        // compiler moves it behind those once it is named as one too.
        let has_system_dirs =
            !preprocessor.system_dirs.is_empty() || !user.values("-isystem").is_empty();
        let mut toolkit_dirs = Preprocessor::default();
        toolkit_dirs.finish(cx.toolchain, has_system_dirs && !cx.msvc);
        tail.extend(toolkit_dirs.nvcc_flags(cx.shell)?);
        tail.extend(cx.no_host_lto(&host_flags, &user));

        let lto = options.device_code == DeviceCode::Lto;
        let for_link = DeviceLinkFlags {
            architectures,
            device_debug,
            lto,
            ..DeviceLinkFlags::new(cx.options, flags)?
        };
        let named = cx.nvcc_words(&flags.cuda).chain(&flags.host).chain(&flags.ptxas);
        Ok(Self {
            head,
            tail,
            named_files: read_by_compiler(named, cx.layout),
            include_dirs: preprocessor.all_dirs(),
            device_link: (options.device_code != DeviceCode::Whole).then_some(for_link),
        })
    }

    /// The recipe for the host compiler. That is clang if `language` is CUDA.
    pub(super) fn for_host(
        cx: &Context<'_>,
        usage: &Usage,
        options: &Options,
        language: Language,
        uses_cuda: bool,
    ) -> Result<Self, Problem> {
        let Toolchain { host, toolkit, .. } = cx.toolchain;
        let driver = host.cc.as_ref().filter(|_| language == Language::C).unwrap_or(&host.cxx);
        let mut head = vec![driver.clone()];
        head.extend(flag_if(cx.msvc, "/nologo"));
        head.extend_from_slice(&host.flags);
        let flags = match language {
            Language::Assembly if cx.msvc => {
                let message =
                    "MSVC takes no assembly; put the source under `when` with `os = \"linux\"`";
                return Err(Problem::new(message));
            }
            Language::Cuda if options.device_code != DeviceCode::Whole => {
                let message = "clang builds whole-program device code only; remove `separable` and `device-lto`, or build with nvcc";
                return Err(Problem::new(message));
            }
            Language::C | Language::Assembly => usage.flags.c.clone(),
            Language::Cxx => usage.flags.cxx.clone(),
            Language::Cuda => {
                let for_ptxas =
                    usage.flags.ptxas.iter().flat_map(|flag| strings(["-Xcuda-ptxas", flag]));
                usage.flags.host.iter().chain(&usage.flags.cuda).cloned().chain(for_ptxas).collect()
            }
        };
        if language == Language::Cuda {
            head.push(format!("--cuda-path={}", toolkit.clang_root));
            head.push("-Wno-unknown-cuda-version".to_owned());
            head.extend(options.clang_cuda_flags());
        } else {
            head.extend(options.host_flags(host.family));
        }
        let (mut preprocessor, other_flags) = Preprocessor::new(usage, &flags, cx.layout);
        preprocessor.finish(cx.toolchain, uses_cuda);
        let path_flags = path_flags(cx, &preprocessor, options.debug);
        Ok(Self {
            head,
            tail: [path_flags, preprocessor.host_flags(cx.msvc), other_flags].concat(),
            named_files: read_by_compiler(&flags, cx.layout),
            include_dirs: preprocessor.all_dirs(),
            ..Self::default()
        })
    }
}

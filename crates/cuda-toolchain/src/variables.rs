//! Every environment variable that a build depends on, and the flags among them.

use std::path::Path;

use cuda_arch::{Flags, Request, nvcc};
use cuda_model::Environment;

use crate::error::Error;

/// The variables that decide what is built, `PATH` and [`EnvFlags::tool_variables`] aside.
pub const VARIABLES: [&str; 33] = [
    "CUDACXX",
    "CUDA_PATH",
    "CUDA_HOME",
    "CUDAToolkit_ROOT",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    "CUDAHOSTCXX",
    "NVCC_CCBIN",
    "CXX",
    "CC",
    "AR",
    "CUDAARCHS",
    "CUDAFLAGS",
    "CPPFLAGS",
    "CXXFLAGS",
    "CFLAGS",
    "LDFLAGS",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CUBUILD_LIBRARY_PATH",
    "CUDNN_ROOT",
    "NCCL_ROOT",
    "PKG_CONFIG",
    "PKG_CONFIG_PATH",
    "PKG_CONFIG_LIBDIR",
    "PKG_CONFIG_SYSROOT_DIR",
    "CMAKE",
    "CMAKE_PREFIX_PATH",
    "MPICXX",
    "MPI_HOME",
    "PYTHON",
    "TORCH_CUDA_ARCH_LIST",
    "CUDA_VISIBLE_DEVICES",
];

/// The variables that nvcc and the host tools read by themselves. Actions get the values that the
/// plan saw, so a change rebuilds, and generated files do not depend on the shell that runs them.
pub(crate) const PINNED: [&str; 24] = [
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LD_RUN_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "SOURCE_DATE_EPOCH",
    "INCLUDES",
    "SYSTEM_INCLUDES",
    "LIBRARIES",
    "CUDAFE_FLAGS",
    "NVVM_FLAGS",
    "NV_NVVM_VERSION",
    "NVASM_FLAGS",
    "NVDISASM_FLAGS",
    "LLVMC_FLAGS",
    "LLVMDIS_FLAGS",
    "PTXAS_FLAGS",
    "OCG_FLAGS",
    "NVLINK_FLAGS",
    "CCC_OVERRIDE_OPTIONS",
    "CL",
    "_CL_",
];

/// The flags and architectures that the environment adds to a build.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct EnvFlags {
    /// From `CUDAFLAGS`, `CPPFLAGS`, `CXXFLAGS`, `CFLAGS` and `LDFLAGS`.
    pub flags: Flags,
    /// From `NVCC_PREPEND_FLAGS`, and those that follow nvcc in `CUDACXX`.
    pub nvcc_prepend: Vec<String>,
    /// From `NVCC_APPEND_FLAGS`.
    pub nvcc_append: Vec<String>,
    /// The compiler that a `-ccbin` among nvcc's flags names, with its variable. It is taken out of
    /// the flags, since it must link as well.
    pub host_compiler: Option<(String, &'static str)>,
}

impl EnvFlags {
    /// Splits the variables as a shell would.
    pub fn read(env: &Environment) -> Result<Self, Error> {
        let mut read = Self::default();
        let mut without_ccbin = |name: &'static str, words: Vec<String>| {
            let mut kept = Vec::new();
            for argument in nvcc::parse(&words) {
                match argument.name() {
                    "-ccbin" => read.host_compiler = argument.value.map(|path| (path, name)),
                    _ => kept.extend(argument.spelled),
                }
            }
            kept
        };
        let compiler = CompilerCommand::read(env, "CUDACXX")?.unwrap_or_default();
        let with_compiler = without_ccbin("CUDACXX", compiler.flags);
        let mut listed =
            |name: &'static str| words(env, name).map(|words| without_ccbin(name, words));
        (read.nvcc_prepend, read.flags.cuda, read.nvcc_append) =
            (listed("NVCC_PREPEND_FLAGS")?, listed("CUDAFLAGS")?, listed("NVCC_APPEND_FLAGS")?);
        let is_clang = is_clang(Path::new(&compiler.program));
        let first = if is_clang { &mut read.flags.cuda } else { &mut read.nvcc_prepend };
        first.splice(0..0, with_compiler);
        let common = words(env, "CPPFLAGS")?;
        read.flags.cxx = [common.clone(), words(env, "CXXFLAGS")?].concat();
        let with_c_compiler = CompilerCommand::read(env, "CC")?.unwrap_or_default().flags;
        read.flags.c = [with_c_compiler, common, words(env, "CFLAGS")?].concat();
        read.flags.link = words(env, "LDFLAGS")?;
        Ok(read)
    }

    /// The architectures in the variable `name`, if it is set.
    pub fn architectures(env: &Environment, name: &'static str) -> Result<Option<Request>, Error> {
        env.get(name)
            .map(str::parse)
            .transpose()
            .map_err(|error: cuda_arch::Error| Error::Variable { name, reason: error.to_string() })
    }

    /// The variables that the tools read by themselves, set or not.
    pub fn tool_variables() -> &'static [&'static str] {
        &PINNED
    }
}

/// A variable that names a compiler, as CMake reads it: `g++`, `g++ -m64` or `ccache g++`.
#[derive(Debug, Default)]
pub(crate) struct CompilerCommand {
    pub(crate) launcher: Vec<String>,
    pub(crate) program: String,
    pub(crate) flags: Vec<String>,
}

impl CompilerCommand {
    pub(crate) fn read(env: &Environment, name: &'static str) -> Result<Option<Self>, Error> {
        let Some(whole) = env.get(name) else { return Ok(None) };
        // A path with blanks needs no quotes.
        let is_path = whole.contains(['/', '\\']) && Path::new(whole).exists();
        let mut words = if is_path { vec![whole.to_owned()] } else { words(env, name)? };
        let launchers = words.iter().take_while(|word| is_launcher(Path::new(word))).count();
        let launcher = words.drain(..launchers).collect();
        let mut words = words.into_iter();
        Ok(words.next().map(|program| Self { launcher, program, flags: words.collect() }))
    }
}

/// Whether `program` only runs a compiler for its caller, as ccache does.
pub(crate) fn is_launcher(program: &Path) -> bool {
    const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "buildcache", "distcc", "icecc"];
    program.file_stem().is_some_and(|stem| LAUNCHERS.iter().any(|known| stem == *known))
}

pub(crate) fn is_clang(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("clang"))
}

fn words(env: &Environment, name: &'static str) -> Result<Vec<String>, Error> {
    // On Windows a backslash separates directories, and escapes nothing.
    let text =
        env.get(name).unwrap_or_default().replace('\\', if cfg!(windows) { "/" } else { "\\" });
    shlex::split(&text).ok_or_else(|| Error::Variable {
        name,
        reason: format!("a quote in `{text}` is not closed"),
    })
}

pub(crate) fn pinned(env: &Environment) -> Vec<(String, Option<String>)> {
    PINNED.iter().map(|name| ((*name).to_owned(), env.get(name).map(str::to_owned))).collect()
}

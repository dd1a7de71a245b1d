//! Every environment variable that a build depends on, and the flags among them.

use cuda_arch::{Flags, Request};
use cuda_model::Environment;

use crate::Error;

/// The variables that decide what is built, `PATH` and [`EnvFlags::tool_variables`] aside.
pub const VARIABLES: [&str; 27] = [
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
    "PYTHON",
    "TORCH_CUDA_ARCH_LIST",
    "CUDA_VISIBLE_DEVICES",
];

/// The variables that nvcc and the host tools read by themselves. Actions get the values that the
/// plan saw, so a change rebuilds, and generated files do not depend on the shell that runs them.
pub(crate) const PINNED: [&str; 21] = [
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
    /// From `NVCC_PREPEND_FLAGS`.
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
        let mut nvcc = |name: &'static str| {
            let (mut kept, mut words) = (Vec::new(), words(env, name)?.into_iter());
            while let Some(word) = words.next() {
                match word.split_once('=').map_or((word.as_str(), None), |(option, value)| {
                    (option, Some(value.to_owned()))
                }) {
                    ("-ccbin" | "--compiler-bindir", value) => {
                        read.host_compiler = value.or_else(|| words.next()).map(|path| (path, name))
                    }
                    _ => kept.push(word),
                }
            }
            Ok::<_, Error>(kept)
        };
        (read.nvcc_prepend, read.flags.cuda, read.nvcc_append) =
            (nvcc("NVCC_PREPEND_FLAGS")?, nvcc("CUDAFLAGS")?, nvcc("NVCC_APPEND_FLAGS")?);
        let common = words(env, "CPPFLAGS")?;
        read.flags.cxx = [common.clone(), words(env, "CXXFLAGS")?].concat();
        read.flags.c = [common, words(env, "CFLAGS")?].concat();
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

pub(crate) fn words(env: &Environment, name: &'static str) -> Result<Vec<String>, Error> {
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

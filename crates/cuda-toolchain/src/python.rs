//! The dependencies `python` and `torch`, as an interpreter describes them.

use std::path::Path;

use cuda_arch::{Standard, Version};
use cuda_model::{Library, LinkItem};

use crate::Found;
use crate::dirs::expand;

/// What an extension module needs to know of an interpreter.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Python {
    /// The interpreter.
    pub executable: String,
    /// The end of an extension's file name, such as `.cpython-312-x86_64-linux-gnu.so`.
    pub module_suffix: String,
    include_dir: String,
    /// The import library, which only Windows needs.
    import_library: String,
}

const ASK_PYTHON: &str = "import os, sys, sysconfig
print('=' + sys.executable)
print('=' + sysconfig.get_config_var('EXT_SUFFIX'))
print('=' + sysconfig.get_paths()['include'])
kind = 't' if sysconfig.get_config_var('Py_GIL_DISABLED') else ''
print('=' + os.path.join(sys.base_prefix, 'libs', 'python%d%d%s.lib' % (*sys.version_info[:2], kind)))";

/// torch names the standard that its headers need only in the code that builds its own extensions.
const ASK_TORCH: &str = "import os, re, torch
print('=' + os.path.dirname(torch.__file__))
print('=' + (torch.version.cuda or ''))
print('=%d' % torch._C._GLIBCXX_USE_CXX11_ABI)
with open(os.path.join(os.path.dirname(torch.__file__), 'utils', 'cpp_extension.py'), 'rb') as file:
    print('=' + max(re.findall(rb'-std=c[+][+]([0-9][0-9])', file.read()), default=b'17').decode())
for name in ('COMPILER_TYPE', 'STDLIB', 'BUILD_ABI'):
    value = getattr(torch._C, '_PYBIND11_' + name, None)
    if value: print('=PYBIND11_%s=\"%s\"' % (name, value))";

/// The lines that the script printed, without any warning that an import added.
pub(crate) fn answers(output: &str) -> Vec<String> {
    output.lines().filter_map(|line| line.strip_prefix('=')).map(cubuild_os::path_text).collect()
}

impl Python {
    /// A module takes Python's symbols from the process that loads it, and links none but on Windows.
    pub(crate) fn library(&self, windows: bool) -> Library {
        let mut library = Library::default();
        library.include_dirs.push(self.include_dir.clone());
        if windows {
            library.link.push(LinkItem::File(self.import_library.clone()));
            // Both kinds of Python share their headers there, so those cannot tell which is meant.
            let is_free_threaded = self.import_library.ends_with("t.lib");
            library.defines.extend(is_free_threaded.then(|| "Py_GIL_DISABLED=1".to_owned()));
        }
        library
    }
}

impl Found {
    /// The interpreter of the query, of `PYTHON`, or on `PATH`.
    pub fn python(&self) -> Result<Python, String> {
        self.interpreter.get_or_init(|| self.ask_python()).clone()
    }

    pub(crate) fn python_program(&self) -> Result<String, String> {
        let named = self.python.as_deref().or(self.prober.env.get("PYTHON"));
        let found = named.map_or_else(
            || self.prober.locate("python3").or_else(|| self.prober.locate("python")),
            |name| self.prober.locate(name),
        );
        found.ok_or_else(|| {
            format!(
                "there is no interpreter `{}`; name one with `--python`",
                named.unwrap_or("python3")
            )
        })
    }

    fn ask_python(&self) -> Result<Python, String> {
        let program = self.python_program()?;
        // Not kept between builds: a version manager's shim stays the same while the interpreter behind it changes.
        let Ok([executable, module_suffix, include_dir, import_library]) =
            <[String; 4]>::try_from(answers(&self.prober.run(&[&program, "-c", ASK_PYTHON])?))
        else {
            return Err(format!(
                "`{program}` does not answer as Python does; name another with `--python`"
            ));
        };
        if !Path::new(&include_dir).join("Python.h").is_file() {
            return Err(format!(
                "`{executable}` has no Python.h in {include_dir}; install its headers (Debian: python3-dev)"
            ));
        }
        Ok(Python { executable, module_suffix, include_dir, import_library })
    }

    pub(crate) fn torch(&self) -> Result<Library, String> {
        let (python, windows) = (self.python()?, self.toolchain.platform.is_windows());
        let watched = |output: &str| {
            answers(output).first().map(|dir| format!("{dir}/version.py")).into_iter().collect()
        };
        let output = self.prober.cached(&[&python.executable, "-c", ASK_TORCH], watched);
        let output = output.map_err(|why| format!("torch cannot be imported: {why}; install it, or name another interpreter with `--python`"))?;
        let [dir, cuda, abi, standard, pybind @ ..] = &answers(&output)[..] else {
            return Err("torch's answer is not understood".to_owned());
        };
        let own = self.toolchain.toolkit.version();
        match cuda.parse::<Version>() {
            Ok(theirs) if theirs.major() == own.major() => {}
            Ok(theirs) => {
                let (release, major) = (own.release(), theirs.major());
                return Err(format!(
                    "the torch in {dir} is built for CUDA {cuda}, and the toolkit is {release}; build with `--cuda {major}.x`, or install a torch for CUDA {}",
                    own.major()
                ));
            }
            Err(_) => {
                return Err(format!(
                    "the torch in {dir} is built without CUDA; install one for CUDA {}",
                    own.major()
                ));
            }
        }

        let mut library = python.library(windows);
        library.include_dirs.extend(
            ["include", "include/torch/csrc/api/include"].map(|below| format!("{dir}/{below}")),
        );
        library.defines.push("TORCH_API_INCLUDE_EXTENSION_H".to_owned());
        library.defines.push(format!("_GLIBCXX_USE_CXX11_ABI={abi}"));
        library.defines.extend_from_slice(pybind);
        // With these conversions on, torch's half types are ambiguous in device code.
        let conversions =
            ["HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS"];
        library.defines.extend(conversions.map(|name| format!("__CUDA_NO_{name}__")));
        library.cuda_flags.push("--expt-relaxed-constexpr".to_owned());
        for name in ["torch_python", "torch", "torch_cuda", "torch_cpu", "c10_cuda", "c10"] {
            let file = if windows { format!("{name}.lib") } else { format!("lib{name}.so") };
            let path = expand(Path::new(dir), &format!("lib/{file}"))
                .pop()
                .ok_or_else(|| format!("the torch in {dir} has no lib/{file}; install it again"))?;
            library.link.push(LinkItem::File(cubuild_os::path_text(path)));
        }
        library.min_std = Standard::cxx(standard).ok();
        library.shared_runtime = true;
        library.runtime_dirs.push(format!("{dir}/lib"));
        Ok(library)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What this machine's interpreter answers when it claims to be free-threaded, or not to be.
    fn python(is_free_threaded: bool) -> Python {
        let claim = format!(
            "import sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = {}\n{ASK_PYTHON}",
            u8::from(is_free_threaded)
        );
        let run = std::process::Command::new("python3").args(["-c", &claim]).output().unwrap();
        let [executable, module_suffix, include_dir, import_library] =
            answers(&String::from_utf8(run.stdout).unwrap()).try_into().unwrap();
        Python { executable, module_suffix, include_dir, import_library }
    }

    #[test]
    fn a_free_threaded_python_has_a_macro_and_a_library_of_its_own_on_windows() {
        let (usual, free) = (python(false), python(true));
        assert_eq!(free.import_library, usual.import_library.replace(".lib", "t.lib"));
        assert_eq!(free.library(true).link, [LinkItem::File(free.import_library.clone())]);
        assert_eq!(free.library(true).defines, ["Py_GIL_DISABLED=1"]);
        assert!(usual.library(true).defines.is_empty() && free.library(false).defines.is_empty());
    }
}

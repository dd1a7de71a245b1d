//! Asking a Python interpreter about itself and about its packages.

use std::path::Path;

use cubuild_os::Hasher;

use crate::found::Found;
use crate::interpreter::Python;
use crate::probe::Basis;

const ASK_PYTHON: &str = "import os, sys, sysconfig
print('=' + sys.executable)
print('=' + sysconfig.get_config_var('EXT_SUFFIX'))
print('=' + sysconfig.get_paths()['include'])
kind = 't' if sysconfig.get_config_var('Py_GIL_DISABLED') else ''
print('=' + os.path.join(sys.base_prefix, 'libs', 'python%d%d%s.lib' % (*sys.version_info[:2], kind)))";

/// Prints the interpreter, and the folders that change when a package is installed for it.
const ASK_PLACES: &str = "import sys
for path in [sys.executable, *filter(None, sys.path)]:
    print('=' + path)";

/// Lets an old interpreter skip a script's annotations, and keeps the script from importing what lies in
/// its working directory.
const SCRIPT_START: &str = "from __future__ import annotations
import sys
sys.path[:] = [path for path in sys.path if path]
";

/// Prints the file of each module that a script has imported.
const SCRIPT_END: &str = "
for module in list(sys.modules.values()):
    path = getattr(module, '__dict__', {}).get('__file__')
    if isinstance(path, str):
        print('<' + path)";

/// The lines that the script printed, without any warning that an import added.
fn answers(output: &str) -> Vec<String> {
    output.lines().filter_map(|line| line.strip_prefix('=')).map(cubuild_os::path_text).collect()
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

    /// The lines that a script prints behind `=`. Importing can take seconds, so they are kept until
    /// a variable changes, a module that it has imported, or a folder of packages or that it names.
    pub(crate) fn ask_interpreter(
        &self,
        script: &str,
        args: &[&str],
    ) -> Result<Vec<String>, String> {
        // A version manager's shim is slow, so it is passed over where its interpreter is known.
        let program = match self.interpreter.get() {
            Some(Ok(python)) => python.executable.clone(),
            _ => self.python_program()?,
        };
        // This is asked in every build, since a shim stays the same while its interpreter changes.
        let ask_places = || Ok(answers(&self.prober.run(&[&program, "-c", ASK_PLACES])?));
        let places = self.import_places.get_or_init(ask_places).clone()?;
        let script = [SCRIPT_START, script, SCRIPT_END].concat();
        let mut key = Hasher::default();
        key.add(&script).all(args).all(&places);
        let basis = |output: &str| {
            let named = output.lines().filter_map(|line| line.strip_prefix(['<', '=']));
            let paths = named.filter(|path| Path::new(path).is_absolute()).map(str::to_owned);
            Basis::FilesAndVariables(paths.chain(places.iter().cloned()).collect())
        };
        let command = [&[program.as_str(), "-c", &script], args].concat();
        let output = self.prober.remembered(key, basis, || self.prober.run(&command))?;
        Ok(output.lines().filter_map(|line| line.strip_prefix('=')).map(str::to_owned).collect())
    }
}

#[cfg(test)]
mod tests {
    use cuda_model::LinkItem;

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

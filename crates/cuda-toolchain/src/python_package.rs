//! The headers that an installed Python package holds, as pybind11, nanobind and NumPy do.

use crate::found::Found;

/// Prints the package's folder and then those of its headers, or nothing if it is not installed.
/// Importing can take seconds, so it comes last.
const ASK: &str = "import importlib, importlib.metadata, importlib.util, os, sys
name = sys.argv[1]
def folders():
    try:
        spec = importlib.util.find_spec(name)
        yield from (spec and spec.submodule_search_locations) or []
    except ImportError:
        pass
    try:
        package = importlib.metadata.distribution(name)
    except ImportError:
        return
    for top in sorted({file.parts[0] for file in package.files or []}):
        folder = str(package.locate_file(top))
        if top != '..' and '.' not in top and top != '__pycache__' and os.path.isdir(folder):
            yield folder
def main():
    first = None
    for folder in folders():
        first = first or folder
        for below in ('include', 'source/include'):
            if os.path.isdir(os.path.join(folder, below)):
                return [folder, os.path.join(folder, below)]
    if first and name.replace('.', '_').isidentifier():
        module = importlib.import_module(name)
        for function in ('get_include', 'include_dir'):
            if callable(getattr(module, function, None)):
                return [first, getattr(module, function)()]
    return [first] if first else []
for folder in main():
    print('=' + os.path.realpath(folder))";

/// Where an installed Python package is.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PythonPackage {
    /// Its folder.
    pub dir: String,
    /// The folder of its headers, if it has one in a usual place or says where.
    pub include_dir: Option<String>,
}

impl Found {
    /// A package of the chosen interpreter, by the name with which it is imported or installed.
    pub fn python_package(&self, name: &str) -> Result<PythonPackage, String> {
        let program = self.python_program()?;
        let mut dirs = self.ask_interpreter(ASK, &[name])?.into_iter().map(cubuild_os::path_text);
        let dir = dirs.next().ok_or_else(|| {
            format!(
                "`{program}` has no package `{name}`; run `{program} -m pip install {name}`, or name another interpreter with `--python`"
            )
        })?;
        Ok(PythonPackage { dir, include_dir: dirs.next() })
    }
}

//! `new`: a project that builds and runs as it is.

use std::path::Path;

use clap::ValueEnum;
use cubuild::Manifest;
use cubuild::model::BuildError;

use crate::error::Error;

#[derive(ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Template {
    /// A program that runs one kernel
    #[default]
    Program,
    /// A Python package with an extension module
    #[value(alias = "python-module")]
    Python,
    /// A Python package with a PyTorch operator
    #[value(alias = "torch-operator")]
    Torch,
}

pub(crate) const MAIN: &str = include_str!("../../templates/main.cu");

const IGNORE_FILE: &str = ".gitignore";

/// Python's keywords, the packages that a build imports, and the namespaces of torch's own operators.
const TAKEN_IN_PYTHON: &str = "and as assert async await break class continue def del elif else \
    except finally for from global if import in is lambda nonlocal not or pass raise return try \
    while with yield cubuild nvidia packaging torch aten prims";

/// A file of the new project.
struct File {
    path: String,
    text: String,
}

/// The texts of a template for a Python package. They call it `my-project` and `my_package`.
struct Package {
    pyproject: &'static str,
    manifest: &'static str,
    source: &'static str,
    init: &'static str,
    /// The path and the text of the file that only this template has.
    own_file: (&'static str, &'static str),
}

macro_rules! package {
    ($dir:literal, $folder:literal, $name:literal) => {
        Package {
            pyproject: include_str!(concat!("../../templates/", $dir, "/pyproject.toml")),
            manifest: include_str!(concat!("../../templates/", $dir, "/cubuild.toml")),
            source: include_str!(concat!("../../templates/", $dir, "/core.cu")),
            init: include_str!(concat!("../../templates/", $dir, "/__init__.py")),
            own_file: (
                concat!($folder, "/", $name),
                include_str!(concat!("../../templates/", $dir, "/", $name)),
            ),
        }
    };
}

pub(crate) fn new(dir: &Path, template: Template) -> Result<(), Error> {
    let absolute = dir.canonicalize().or_else(|_| std::path::absolute(dir)).unwrap_or_default();
    let name = absolute
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let name = name.trim_matches('-');
    let (files, kind) = match template {
        Template::Program => (program_files(name), "a program"),
        Template::Python => {
            (package!("python", "src/my_package", "_core.pyi").files(name), "a Python package")
        }
        Template::Torch => {
            (package!("torch", "csrc", "torch_api.h").files(name), "a Python package")
        }
    };
    let files = files.ok_or_else(|| Error::ProjectName { dir: dir.to_owned(), kind })?;

    let exists = |file: &&File| dir.join(&file.path).symlink_metadata().is_ok();
    if let Some(file) = files.iter().filter(exists).find(|file| file.path != IGNORE_FILE) {
        return Err(Error::Exists(dir.join(&file.path)));
    }
    for file in files.iter().filter(|file| !exists(file)) {
        let path = dir.join(&file.path);
        cubuild_os::write_atomically(&path, file.text.as_bytes())
            .map_err(BuildError::io("write", &path))?;
    }

    let word = |path: &Path| cubuild::arch::escape::posix(&cubuild_os::path_text(path));
    // pip takes a bare word for the name of a published package.
    let for_pip = word(&Path::new(".").join(dir));
    let next = match template {
        Template::Program => format!("build and run it with `cubuild run -C {}`", word(dir)),
        Template::Python => {
            format!("install it with `pip install --no-build-isolation -e {for_pip}`")
        }
        Template::Torch => format!(
            "run `pip install torch 'cubuild[cuda]'`, and then `pip install --no-build-isolation -e {for_pip}`"
        ),
    };
    tell!("created {}; {next}", dir.display());
    Ok(())
}

impl File {
    fn new(path: &str, text: &str) -> Self {
        Self { path: path.to_owned(), text: text.to_owned() }
    }
}

/// Returns `None` if a program cannot have this name.
fn program_files(name: &str) -> Option<Vec<File>> {
    if name.is_empty() || ["all", "clean", "Makefile"].contains(&name) {
        return None;
    }
    let key = if name.is_ascii() { name.to_owned() } else { format!("\"{name}\"") };
    let manifest = format!(
        "[project]\nname = \"{name}\"\nstd = \"c++17\"\n# Without this, the build is for the GPUs of this machine.\n# architectures = [\"80\", \"90\"]\n\n\
         [target.{key}]\nkind = \"executable\"\nsources = [\"src/**/*.cu\"]\n"
    );
    Some(vec![
        File::new(Manifest::FILE_NAME, &manifest),
        File::new("src/main.cu", MAIN),
        File::new(IGNORE_FILE, "/build/\n"),
    ])
}

impl Package {
    /// Returns `None` if Python could not import this name, or pip would refuse it.
    fn files(&self, name: &str) -> Option<Vec<File>> {
        let package = name.to_ascii_lowercase().replace('-', "_");
        let is_usable = name.is_ascii()
            && name.starts_with(char::is_alphabetic)
            && name.ends_with(char::is_alphanumeric)
            && !TAKEN_IN_PYTHON.split_whitespace().any(|taken| taken == package);
        if !is_usable {
            return None;
        }
        let files = [
            (Manifest::FILE_NAME, self.manifest),
            ("pyproject.toml", self.pyproject),
            ("csrc/core.cu", self.source),
            ("src/my_package/__init__.py", self.init),
            self.own_file,
            ("src/my_package/py.typed", ""),
            (IGNORE_FILE, "/build/\n/dist/\n__pycache__/\n"),
        ];
        let named = |text: &str| text.replace("my_package", &package).replace("my-project", name);
        Some(files.map(|(path, text)| File { path: named(path), text: named(text) }).into())
    }
}

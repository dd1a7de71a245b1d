//! `new`: a project that builds and runs as it is.

use std::path::Path;

use cubuild::Error;
use cubuild::model::BuildError;

pub(crate) const MAIN: &str = include_str!("../templates/main.cu");

pub(crate) fn new(dir: &Path) -> Result<(), Error> {
    let absolute = dir.canonicalize().or_else(|_| std::path::absolute(dir)).unwrap_or_default();
    let name = absolute
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let name = name.trim_matches('-');
    if name.is_empty() || ["all", "clean", "Makefile"].contains(&name) {
        return Err(Error::Request(format!(
            "`{}` cannot name a program; choose another",
            dir.display()
        )));
    }
    let key = if name.is_ascii() { name.to_owned() } else { format!("\"{name}\"") };
    let manifest = format!(
        "[project]\nname = \"{name}\"\nstd = \"c++17\"\n# Without this, the build is for the GPUs of this machine.\n# architectures = [\"80\", \"90\"]\n\n\
         [target.{key}]\nkind = \"executable\"\nsources = [\"src/**/*.cu\"]\n"
    );
    let files = [
        (cubuild::Manifest::FILE_NAME, manifest.as_str()),
        ("src/main.cu", MAIN),
        (".gitignore", "/build/\n"),
    ];
    if let Some(path) = files[..2]
        .iter()
        .map(|(file, _)| dir.join(file))
        .find(|path| path.symlink_metadata().is_ok())
    {
        return Err(Error::Request(format!(
            "`{}` exists already; choose another name",
            path.display()
        )));
    }
    for (path, text) in files
        .map(|(file, text)| (dir.join(file), text))
        .into_iter()
        .filter(|(path, _)| path.symlink_metadata().is_err())
    {
        cubuild_os::write_atomically(&path, text.as_bytes())
            .map_err(BuildError::io("write", &path))?;
    }
    let word = cubuild::arch::escape::posix(&cubuild_os::path_text(dir));
    tell!("created {}; build and run it with `cubuild run -C {word}`", dir.display());
    Ok(())
}

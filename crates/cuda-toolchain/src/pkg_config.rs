//! The dependencies `pkg::NAME`, as pkg-config describes them.

use std::io::{Read, Seek};
use std::path::Path;

use cubuild_os::Process;
use cuda_model::Library;

use crate::dirs::path_list;
use crate::flag_words::{add_compile_words, add_link_words};
use crate::found::Found;

impl Found {
    pub(crate) fn of_pkg_config(&self, package: &str) -> Result<Library, String> {
        let mut library = Library::default();
        add_compile_words(&mut library, self.ask_pkg_config("--cflags", package)?);
        add_link_words(&mut library, &self.ask_pkg_config("--libs", package)?);
        Ok(library)
    }

    /// The words of an answer. pkg-config escapes each byte of a character that is not ASCII, so
    /// its answer is text only once it is split.
    fn ask_pkg_config(&self, question: &str, package: &str) -> Result<Vec<String>, String> {
        let mut env = self.prober.env.clone();
        // The answer's paths follow from these, and must hold in any directory.
        for name in ["PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR"] {
            let dirs = path_list(&env, name).into_iter().flat_map(std::path::absolute);
            if let Some(list) = std::env::join_paths(dirs).ok().filter(|list| !list.is_empty()) {
                env = env.with(name, list);
            }
        }
        let multiarch = format!("lib/{}-linux-gnu", self.toolchain.platform.cpu());
        let of_prefixes = self.prefixes().into_iter().flat_map(|prefix| {
            [&multiarch, "lib64", "lib", "share"].map(|dir| prefix.join(dir).join("pkgconfig"))
        });
        let dirs = path_list(&env, "PKG_CONFIG_PATH").into_iter();
        if let Ok(list) = std::env::join_paths(dirs.chain(of_prefixes.filter(|dir| dir.is_dir()))) {
            env = env.with("PKG_CONFIG_PATH", list);
        }
        let program = env.get("PKG_CONFIG").unwrap_or("pkg-config");
        let run = || {
            let (mut file, mut answer) =
                (cubuild_os::scratch_file(&std::env::temp_dir())?, Vec::new());
            let process = Process::new(&[program, question, "--", package], Path::new("."), &env);
            let exit = process.stdout(Some(file.try_clone()?)).run()?;
            file.rewind()?;
            file.read_to_end(&mut answer).map(|_| (exit, answer))
        };
        let missing = |why: String| {
            format!(
                "`pkg::{package}` was not found: {why}; install it, or set PKG_CONFIG_PATH or CMAKE_PREFIX_PATH"
            )
        };
        let (exit, answer) =
            run().map_err(|error| missing(format!("cannot run `{program}`: {error}")))?;
        if !exit.success() {
            return Err(missing(crate::probe::failure(program, &exit)));
        }
        let words = shlex::bytes::split(&answer)
            .ok_or_else(|| format!("pkg-config's answer for `{package}` has an open quote"))?;
        let text = words.into_iter().map(String::from_utf8).collect::<Result<_, _>>();
        text.map_err(|_| {
            format!("pkg-config's answer for `{package}` is not UTF-8; rename its folder")
        })
    }
}

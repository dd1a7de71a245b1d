//! The dependencies `pkg::NAME`, as pkg-config describes them.

use std::io::{Read, Seek};
use std::path::Path;

use cubuild_os::Process;
use cuda_model::internal::self_contained_words;
use cuda_model::{Library, LinkItem};

use crate::Found;
use crate::dirs::path_list;

impl Found {
    pub(crate) fn of_pkg_config(&self, package: &str) -> Result<Library, String> {
        let mut library = Library::default();
        let mut words = self.ask_pkg_config("--cflags", package)?.into_iter();
        while let Some(word) = words.next() {
            let option = ["-I", "-isystem", "-D"].into_iter().find(|start| word.starts_with(start));
            let Some(option) = option else {
                // The word after an option such as `-Xpreprocessor` is for another tool.
                let value = if word.starts_with("-X") { words.next() } else { None };
                library.compile_flags.extend([word].into_iter().chain(value));
                continue;
            };
            let value = match &word[option.len()..] {
                "" => words.next(),
                joined => Some(joined.to_owned()),
            };
            let list =
                if option == "-D" { &mut library.defines } else { &mut library.include_dirs };
            list.extend(value);
        }
        for word in self_contained_words(&self.ask_pkg_config("--libs", package)?) {
            library.runtime_dirs.extend(word.strip_prefix("-L").map(str::to_owned));
            library.link.push(match (word.strip_prefix("-L"), word.strip_prefix("-l")) {
                (Some(dir), _) => LinkItem::Dir(dir.to_owned()),
                (_, Some(name)) => LinkItem::Name(name.to_owned()),
                _ if Path::new(&word).is_absolute() && Path::new(&word).is_file() => {
                    LinkItem::File(word)
                }
                _ => LinkItem::Flag(word),
            });
        }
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
        let program = env.get("PKG_CONFIG").unwrap_or("pkg-config");
        let run = || {
            let (mut file, mut answer) = (cubuild_os::scratch_file()?, Vec::new());
            let process = Process::new(&[program, question, "--", package], Path::new("."), &env);
            let exit = process.stdout(Some(file.try_clone()?)).run()?;
            file.rewind()?;
            file.read_to_end(&mut answer).map(|_| (exit, answer))
        };
        let missing = |why: String| {
            format!("`pkg::{package}` was not found: {why}; install it, or set PKG_CONFIG_PATH")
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

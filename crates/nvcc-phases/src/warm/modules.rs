//! One command of the preprocessor for all modules of a run-time compiler. Two things set theirs apart:
//!
//! - **A define with the module's name.** The server gets a stand-in, and the rest of the source begins with the
//!   real value. The caller checks that no file in the head spells the macro. Should pasting make its name, the
//!   stand-in is an error in a condition, and shows in the output anywhere else.
//! - **The source's folder,** in which the head seems to lie. It is replaced by one that does not exist. The caller
//!   checks that nothing was looked for there.

use cubuild_os::search;

use super::front_end::FrontEnd;
use super::rest::{HEAD, beside};
use crate::include_dirs::include_dirs;
use crate::phases::Tool;

/// The folder that stands for the source's.
pub const NO_FOLDER: &str = "/cubuildalias-folder/";

/// The macro in which torch names a module.
const MODULE_NAME: &str = "TORCH_EXTENSION_NAME";

impl FrontEnd {
    /// Whether a server of this command can serve another folder.
    pub fn is_movable(&self) -> bool {
        self.is_movable
    }

    /// What else the inputs of two compiles must agree in, for a cut of both to end the same head. A cut of the
    /// preprocessor's only has the names of headers, which mean other files in another search.
    pub fn search(&self) -> Vec<String> {
        let dirs = include_dirs(&self.args, "/".as_ref()).into_iter().chain([self.head.clone()]);
        dirs.filter(|_| self.tool == Tool::Preprocess).collect()
    }

    /// The macros that only the rest of the source gets, and that no file in a head may spell.
    pub fn deferred_macros(&self) -> impl Iterator<Item = &str> {
        self.deferred_defines.iter().map(|(name, _)| name.as_str())
    }

    /// This run of the preprocessor with a command that other modules have too, if it reads `input` in the folder `cwd`.
    #[must_use]
    pub fn for_any_module(mut self, input: &[u8], cwd: &str) -> Self {
        let directives: Vec<&[u8]> = input
            .split(|byte| *byte == b'\n')
            .filter(|line| line.trim_ascii_start().starts_with(b"#"))
            .collect();
        let has_directive = |words: &[&str]| {
            directives.iter().any(|line| words.iter().all(|word| search::contains(line, word)))
        };
        let folder = cwd.rsplit('/').next().unwrap_or_default();
        let old = self.args.clone();
        for (arg, option) in self.args.iter_mut().skip(1).zip(&old) {
            let start = if option == "-D" { "" } else { "-D" };
            let Some((name, value)) = arg.strip_prefix(start).and_then(|it| it.split_once('='))
            else {
                continue;
            };
            let is_word =
                |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let is_only_one = old.iter().filter(|other| other.contains(name)).count() == 1;
            if (name == MODULE_NAME || value == folder)
                && is_word(name)
                && is_word(value)
                && is_only_one
                && !has_directive(&[name])
            {
                self.deferred_defines.push((name.to_owned(), value.to_owned()));
                *arg = format!("{start}{name}=cubuildalias @");
            }
        }
        let is_in_own_folder = beside(&self.names.source, "") == format!("{cwd}/");
        if !self.deferred_defines.is_empty()
            && is_in_own_folder
            && !has_directive(&["include", "\""])
        {
            let head = std::mem::replace(&mut self.head, format!("{NO_FOLDER}{HEAD}"));
            self.args
                .iter_mut()
                .filter(|arg| **arg == head)
                .for_each(|arg| arg.clone_from(&self.head));
        }
        self
    }
}

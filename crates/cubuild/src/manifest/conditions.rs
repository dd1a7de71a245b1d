//! `when` blocks, and the conditions under their `if`.

use std::path::Path;

use cuda_arch::{HostFamily, VersionReq};
use cuda_model::FilePath;
use cuda_model::internal::near_miss;

use super::evaluator::Evaluator;
use super::option_value::OptionValue;
use super::tree::{Blocks, Node};
use crate::globs::join;

impl<'a> Evaluator<'a> {
    pub(super) fn blocks(&mut self, table: &'a Node) -> Blocks<'a> {
        let holds = |block: &&Node| block.get("if").is_some_and(|condition| self.holds(condition));
        Blocks([table].into_iter().chain(table.items_of("when").iter().filter(holds)).collect())
    }

    /// A condition that rests on something which is not known yet does not hold, even under `not`.
    pub(super) fn holds(&mut self, condition: &Node) -> bool {
        self.if_known(|this| this.all_hold(condition)).unwrap_or(false)
    }

    /// Every part is evaluated, so that a slip shows on any machine.
    fn all_hold(&mut self, condition: &Node) -> bool {
        let toolchain = self.context.found.map(|found| &found.toolchain);
        let platform = toolchain.map(|toolchain| &toolchain.platform);
        let cpu = platform.map(|platform| platform.cpu());
        let mut all = true;
        for (key, node) in condition.entries() {
            all &= match key.name() {
                "os" => {
                    let os = platform
                        .map(|platform| if platform.is_windows() { "windows" } else { "linux" });
                    self.any_is(node, "system", &["linux", "windows"], os)
                }
                "processor" => self.any_is(node, "processor", &["x86_64", "aarch64"], cpu),
                "host-compiler" => {
                    let family = toolchain.map(|toolchain| match toolchain.host.family {
                        HostFamily::Gnu => "gcc",
                        HostFamily::Clang => "clang",
                        _ => "msvc",
                    });
                    self.any_is(node, "host compiler", &["gcc", "clang", "msvc"], family)
                }
                "profile" => {
                    let declared = self.manifest.files[0].tree.entries_of("profile").iter();
                    let names = declared.map(|(key, _)| key.name());
                    let known: Vec<&str> = ["release", "debug"].into_iter().chain(names).collect();
                    self.any_is(node, "profile", &known, Some(&self.owner.profile.clone()))
                }
                "cuda" => self
                    .parsed(node, str::parse::<VersionReq>)
                    .zip(self.context.found.filter(|found| found.has_toolkit()))
                    .is_some_and(|(wanted, found)| {
                        wanted.matches(found.toolchain.toolkit.version())
                    }),
                "host-compiler-version" => self
                    .parsed(node, str::parse::<VersionReq>)
                    .zip(toolchain)
                    .is_some_and(|(wanted, toolchain)| wanted.matches(toolchain.host.version)),
                "check" => self.each(node, |this, text| negated(text, |name| this.answer(name))),
                "dependency" => {
                    self.each(node, |this, text| negated(text, |name| this.has_dependency(name)))
                }
                "file" => node.items().iter().fold(true, |all, item| self.file_holds(item) & all),
                "each" => self.each_file_matches(node),
                "main" => self.boolean(node) == Some(self.owner.name.is_none()),
                "emulate" => {
                    self.boolean(node) == Some(toolchain.is_some_and(|it| it.emulator.is_some()))
                }
                "option" => self.each(node, Self::option_holds),
                "library" => self.each(node, Self::library_holds),
                "any" => node.items().iter().fold(false, |any, item| self.all_hold(item) | any),
                "not" => !self.all_hold(node),
                _ => false,
            };
        }
        all
    }

    fn any_is(&mut self, node: &Node, what: &str, known: &[&str], actual: Option<&str>) -> bool {
        let choices: Vec<(&str, &str)> = known.iter().map(|name| (*name, *name)).collect();
        node.items().iter().fold(false, |any, item| {
            self.choice(item, what, &choices).is_some_and(|name| Some(name) == actual) | any
        })
    }

    fn each(&mut self, node: &Node, holds: fn(&mut Self, &str) -> Result<bool, String>) -> bool {
        node.items().iter().fold(true, |all, item| {
            let result = holds(self, item.name().trim());
            self.check(item, result).unwrap_or(false) & all
        })
    }

    fn option_holds(&mut self, text: &str) -> Result<bool, String> {
        if let Some((name, wanted)) = text.split_once('=') {
            let option = self.option(name.trim_end_matches('!').trim())?;
            let wanted = option
                .like(wanted.trim_start_matches('=').trim())
                .map_err(|why| format!("this never holds for the option: {why}"))?;
            return Ok((wanted == option) != name.ends_with('!'));
        }
        let name = text.trim_start_matches('!');
        match self.option(name)? {
            OptionValue::Bool(on) => Ok(on != text.starts_with('!')),
            _ => {
                Err(format!("the option `{name}` is no boolean; compare it, as in `{name}=VALUE`"))
            }
        }
    }

    fn file_holds(&mut self, node: &Node) -> bool {
        let Some(text) = self.text(node) else { return false };
        let layout = self.context.layout;
        let path = layout.classify(&join(&self.dir(node), text.trim_start_matches('!')));
        if matches!(path, FilePath::Build(_)) {
            self.error(
                node,
                "a condition cannot ask for a file of the build; ask for what makes it",
            );
            return false;
        }
        let (absolute, watched) = (layout.absolute(&path), &mut self.assembly.watched);
        let exists = Path::new(&absolute).exists();
        if exists { &mut watched.files } else { &mut watched.absent }.insert(absolute);
        exists != text.starts_with('!')
    }

    fn library_holds(&mut self, text: &str) -> Result<bool, String> {
        let (name, Some(found)) = (text.trim_start_matches('!'), self.context.found) else {
            return Ok(false);
        };
        let known = cuda_toolchain::Found::library_names();
        match found.library(name) {
            Some(Err(why)) if cuda_toolchain::Found::is_misspelled(name) => Err(why),
            Some(library) => Ok(library.is_ok() != text.starts_with('!')),
            None => {
                let fix = near_miss(&format!("cuda::{name}"), known.iter().map(String::as_str));
                Err(format!(
                    "`{name}` is no library's name; {}",
                    fix.as_deref()
                        .unwrap_or("write `cuda::NAME`, `pkg::NAME`, `mpi`, `python` or `torch`")
                ))
            }
        }
    }
}

/// The answer for a name, or with `!` before it the opposite.
fn negated(text: &str, answer: impl FnOnce(&str) -> Result<bool, String>) -> Result<bool, String> {
    Ok(answer(text.trim_start_matches('!').trim())? != text.starts_with('!'))
}

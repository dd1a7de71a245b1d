//! The keys that a project, a profile, a target and a `files` entry all take.

use cuda_arch::Standard;
use cuda_model::internal::{Form, SETTING_KEYS, SettingKey, USAGE_KEYS};
use cuda_model::{Settings, Usage};

use super::evaluator::Evaluator;
use super::flag_paths::anchor_paths;
use super::tree::Node;
use crate::globs::join;

impl Evaluator<'_> {
    /// Lays the settings in `table` over `settings`. Its other keys are not looked at.
    pub(super) fn settings(&mut self, table: &Node, settings: &mut Settings) {
        // Without a toolchain, as on docs.rs, the conditions are not those of any build.
        if let Some(node) = table.get("error").filter(|_| self.context.found.is_some())
            && let Some(message) = self.text(node)
        {
            self.error(node, message);
        }
        self.read_keys(table, SETTING_KEYS, settings);
        self.usage(table, &mut settings.usage);
    }

    pub(super) fn usage(&mut self, table: &Node, usage: &mut Usage) {
        self.read_keys(table, USAGE_KEYS, usage);
    }

    /// Usage requirements for dependents, where `std` is a minimum.
    pub(super) fn public_usage(&mut self, table: &Node, usage: &mut Usage) {
        self.usage(table, usage);
        if let Some(standard) = table.get("std").and_then(|node| self.parsed(node, Standard::cxx)) {
            usage.min_std =
                Some(usage.min_std.map_or(standard, |minimum| minimum.at_least(standard)));
        }
    }

    fn read_keys<T: Default>(&mut self, table: &Node, keys: &[SettingKey<T>], into: &mut T) {
        for (name, node) in table.entries() {
            match keys.iter().find(|key| key.name == name.name()) {
                Some(SettingKey { name: "deps", form: Form::Texts(list), .. }) => {
                    list(into).extend(self.dep_names(node));
                }
                Some(key) => drop(self.read_value(node, &key.form, into)),
                None => {}
            }
        }
    }

    /// A value that is wrong is left out, with its fault on record.
    fn read_value<T: Default>(&mut self, node: &Node, form: &Form<T>, into: &mut T) -> Option<()> {
        match *form {
            Form::Switch(set) => set(into, self.boolean(node)?),
            Form::Text(store) => self.parsed(node, |text| store(into, text))?,
            Form::Words(store) => self.joined(node, store, into)?,
            Form::Choice { what, names, set } => {
                let choices: Vec<(&str, usize)> = names.iter().copied().zip(0..).collect();
                set(into, self.choice(node, what, &choices)?);
            }
            Form::Paths(list) => list(into).extend(self.paths(node)),
            Form::Texts(list) => list(into).extend(self.texts(node)),
            Form::Libraries(list) => list(into).extend(self.libraries(node)),
            Form::Flags(append) => append(into, &self.flags(node)),
        }
        Some(())
    }

    /// Names stay as they are, and paths become absolute.
    fn libraries(&mut self, node: &Node) -> Vec<String> {
        let (dir, layout) = (self.dir(node), self.context.layout);
        let located = |lib: String| {
            let path = layout.absolute(&join(&dir, &lib));
            let is_file = lib.contains('.') && std::path::Path::new(&path).is_file();
            if lib.contains(['/', '\\']) || is_file { path } else { lib }
        };
        self.texts(node).into_iter().map(located).collect()
    }

    /// Several flags in one string would reach the tool as one, with an error that names no cause.
    fn flags(&mut self, node: &Node) -> Vec<String> {
        for item in node.items() {
            let words: Vec<&str> = item.name().split_whitespace().collect();
            let takes_text = |first: &str| {
                first.starts_with("-D")
                    || first.starts_with("-Xcompiler=")
                    || first.contains(['"', '\''])
            };
            let several = words.len() > 1 && words[0].starts_with('-') && !takes_text(words[0]);
            if several
                && (words[1..].iter().any(|word| word.len() > 1 && word.starts_with('-'))
                    || !words[0].contains(['=', '/', ','])
                        && !words[0].starts_with("-I")
                        && !words[0].starts_with("-L"))
            {
                self.error(
                    item,
                    format!(
                        "each list element is one argument; write [\"{}\"]",
                        words.join("\", \"")
                    ),
                );
            }
        }
        // A flag may belong to its neighbour, so none is of use while one is not known.
        let mut flags = self.if_known(|this| this.texts(node)).unwrap_or_default();
        if let Some(root) = self.foreign_root() {
            anchor_paths(&mut flags, &self.context.layout.absolute(&root));
        }
        flags
    }
}

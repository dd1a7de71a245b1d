//! The dependency file that a command asks for, in Make's syntax.

use std::collections::HashSet;
use std::path::Path;

use crate::decline::Decline;
use crate::driver::Driver;

/// One option about the dependency file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DepfileOption {
    /// `-MD`, which asks for the file.
    Write,
    /// The same, without system headers.
    WriteOwn,
    /// Its path.
    File(String),
    /// A target of its rule, as it is to be written.
    Target(String),
    /// A target that must still be quoted for Make.
    TargetToQuote(String),
    /// Each header gets a rule of its own, so that Make does not miss one that is removed.
    EmptyRules,
}

/// A dependency file without its list of files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Depfile {
    path: String,
    driver: Driver,
    targets: Vec<String>,
    has_system_headers: bool,
    has_empty_rules: bool,
    /// A file that the compiler would not list, and that need not exist.
    extra: Option<String>,
}

impl Depfile {
    /// The file that `options` ask for, if any, in a compile that writes `output`.
    pub fn new(
        driver: Driver,
        options: &[&DepfileOption],
        output: &str,
    ) -> Result<Option<Self>, Decline> {
        let [all, without_system] =
            [DepfileOption::Write, DepfileOption::WriteOwn].map(|kind| options.contains(&&kind));
        if all == without_system {
            return match options.is_empty() {
                true => Ok(None),
                false => Err(Decline::new("it describes a dependency file, but not of one kind")),
            };
        }
        let mut path = Path::new(output).with_extension("d").to_string_lossy().into_owned();
        let mut targets = Vec::new();
        for option in options {
            match option {
                DepfileOption::File(file) => path.clone_from(file),
                DepfileOption::Target(target) => targets.push(target.clone()),
                DepfileOption::TargetToQuote(target) => targets.push(quoted(target)),
                DepfileOption::Write | DepfileOption::WriteOwn | DepfileOption::EmptyRules => {}
            }
        }
        if path == "-" {
            return Err(Decline::new("it prints its dependencies"));
        }
        match driver {
            Driver::Nvcc => targets = vec![targets.pop().unwrap_or_else(|| output.to_owned())],
            Driver::Gcc if targets.is_empty() => {
                targets.push(quoted(output.trim_start_matches("./")))
            }
            _ if targets.is_empty() => targets.push(quoted(output)),
            _ => {}
        }
        let has_empty_rules = options.contains(&&DepfileOption::EmptyRules);
        Ok(Some(Self {
            path,
            driver,
            targets,
            has_system_headers: all,
            has_empty_rules,
            extra: None,
        }))
    }

    /// This file with one more prerequisite. While that is missing, the output is out of date.
    #[must_use]
    pub fn with_prerequisite(self, path: &str) -> Self {
        Self { extra: Some(quoted(path)), ..self }
    }

    /// The option that asks for its kind of list.
    pub fn flag(&self) -> &'static str {
        if self.has_system_headers { "-MD" } else { "-MMD" }
    }

    /// Its path, as the command names it.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its text as the compiler writes it. `files` start with the source, and each may be a system header.
    pub fn text<'f>(&self, files: impl Iterator<Item = (&'f str, bool)>) -> String {
        let mut seen = HashSet::new();
        let files = files.filter(|(path, is_system)| {
            (self.has_system_headers || !is_system) && seen.insert(*path)
        });
        let files: Vec<String> =
            files.map(|(path, _)| quoted(path)).chain(self.extra.clone()).collect();
        let mut text = match self.driver {
            Driver::Nvcc => format!("{} : {}\n", self.targets[0], files.join(" \\\n    ")),
            Driver::Gcc => self.filled_rule(&files, " ", 1),
            Driver::Clang => self.filled_rule(&files, "  ", 3),
        };
        let gap = if self.driver == Driver::Nvcc { "\n" } else { "" };
        let has_rule = |file: &&String| self.has_empty_rules || self.extra.as_ref() == Some(*file);
        let headers = files.iter().skip(1).filter(has_rule);
        text.extend(headers.map(|file| format!("{gap}{file}:\n")));
        text
    }

    /// The rule in filled lines. The later ones begin with `indent`, which the driver counts as `counted` columns.
    fn filled_rule(&self, files: &[String], indent: &str, counted: usize) -> String {
        const WIDTH: usize = 73;
        let mut text = self.targets.join(" ") + ":";
        let mut column = text.len();
        for file in files {
            match column + 1 + file.len() > WIDTH {
                true => (text, column) = (text + " \\\n" + indent, counted),
                false => (text, column) = (text + " ", column + 1),
            }
            (text, column) = (text + file, column + file.len());
        }
        text + "\n"
    }
}

fn quoted(path: &str) -> String {
    path.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$")
}

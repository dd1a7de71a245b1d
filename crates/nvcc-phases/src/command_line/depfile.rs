//! The dependency file that a command asks for, in Make's syntax.

use std::collections::HashSet;
use std::path::Path;

use super::driver::Driver;
use crate::decline::Decline;

/// One option about the dependency file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Request {
    Write,
    /// The same, without system headers.
    WriteOwn,
    File(String),
    Target(String),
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
}

impl Request {
    pub(super) fn names_a_file(&self) -> bool {
        !matches!(self, Self::Write | Self::WriteOwn | Self::EmptyRules)
    }
}

impl Depfile {
    /// The file that `requests` ask for, if any, in a compile that writes `output`.
    pub(super) fn new(
        driver: Driver,
        requests: &[&Request],
        output: &str,
    ) -> Result<Option<Self>, Decline> {
        let [all, own] = [Request::Write, Request::WriteOwn].map(|kind| requests.contains(&&kind));
        if all == own {
            return match requests.is_empty() {
                true => Ok(None),
                false => Err(Decline::new("it describes a dependency file, but not of one kind")),
            };
        }
        let mut path = Path::new(output).with_extension("d").to_string_lossy().into_owned();
        let mut targets = Vec::new();
        for request in requests {
            match request {
                Request::File(file) => path.clone_from(file),
                Request::Target(target) => targets.push(target.clone()),
                Request::TargetToQuote(target) => targets.push(quoted(target)),
                Request::Write | Request::WriteOwn | Request::EmptyRules => {}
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
        let has_empty_rules = requests.contains(&&Request::EmptyRules);
        Ok(Some(Self { path, driver, targets, has_system_headers: all, has_empty_rules }))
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
        let files: Vec<String> = files.map(|(path, _)| quoted(path)).collect();
        let mut text = match self.driver {
            Driver::Nvcc => format!("{} : {}\n", self.targets[0], files.join(" \\\n    ")),
            Driver::Gcc => self.filled_rule(&files, " ", 1),
            Driver::Clang => self.filled_rule(&files, "  ", 3),
        };
        let gap = if self.driver == Driver::Nvcc { "\n" } else { "" };
        let headers = files.iter().skip(1).filter(|_| self.has_empty_rules);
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

//! The dependency file that a command asks for, in Make's syntax.

use std::path::Path;

use super::Driver;
use crate::Decline;

/// One option about the dependency file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Request {
    Write,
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
    /// The targets and their colon.
    start: String,
    has_empty_rules: bool,
}

impl Request {
    pub(super) fn names_a_file(&self) -> bool {
        !matches!(self, Self::Write | Self::EmptyRules)
    }
}

impl Depfile {
    /// The file that `requests` ask for, if any, in a compile that writes `output`.
    pub(super) fn new(
        driver: Driver,
        requests: &[&Request],
        output: &str,
    ) -> Result<Option<Self>, Decline> {
        if !requests.contains(&&Request::Write) {
            return match requests.is_empty() {
                true => Ok(None),
                false => Err(Decline::new("it describes a dependency file, but asks for none")),
            };
        }
        let mut path = Path::new(output).with_extension("d").to_string_lossy().into_owned();
        let mut targets = Vec::new();
        for request in requests {
            match request {
                Request::File(file) => path.clone_from(file),
                Request::Target(target) => targets.push(target.clone()),
                Request::TargetToQuote(target) => targets.push(quoted(target)),
                Request::Write | Request::EmptyRules => {}
            }
        }
        if path == "-" {
            return Err(Decline::new("it prints its dependencies"));
        }
        let start = match driver {
            Driver::Nvcc => format!("{} :", targets.last().map_or(output, String::as_str)),
            _ if targets.is_empty() => format!("{}:", quoted(output)),
            _ => format!("{}:", targets.join(" ")),
        };
        Ok(Some(Self { path, start, has_empty_rules: requests.contains(&&Request::EmptyRules) }))
    }

    /// Its path, as the command names it.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its text, if the compile has read `files`, the source first. `-MMD` gets system headers too.
    pub fn text(&self, files: &[String]) -> String {
        let files: Vec<String> = files.iter().map(|file| quoted(file)).collect();
        let mut text = format!("{} {}\n", self.start, files.join(" \\\n    "));
        if self.has_empty_rules {
            text.extend(files.iter().skip(1).map(|file| format!("\n{file}:\n")));
        }
        text
    }
}

fn quoted(path: &str) -> String {
    path.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$")
}

//! The lines that a build script prints for Cargo.

use std::io::Write;

use super::host::Cargo;
use crate::error::{CargoError, Error};

#[derive(Default)]
pub(super) struct Directives {
    lines: Vec<(String, String)>,
}

impl Directives {
    pub(super) fn add(&mut self, key: &str, value: impl Into<String>) {
        self.lines.push((key.to_owned(), value.into()));
    }

    pub(super) fn rerun_if_changed(&mut self, path: &str) {
        self.add("rerun-if-changed", path);
    }

    pub(super) fn rerun_if_env_changed(&mut self, name: &str) {
        self.add("rerun-if-env-changed", name);
    }

    pub(super) fn warning(&mut self, text: &str) {
        text.split(['\n', '\r'])
            .filter(|line| !line.trim().is_empty())
            .for_each(|line| self.add("warning", line));
    }

    /// Prints them all, unless one would spill into a second line, which Cargo would obey too.
    pub(super) fn print(self, cargo: &Cargo) -> Result<Vec<String>, Error> {
        let mut seen = std::collections::HashSet::new();
        let once_is_enough = |key: &str| key.starts_with("rerun") || key == "rustc-link-search";
        let needed =
            self.lines.iter().filter(|line| !once_is_enough(&line.0) || seen.insert(*line));
        let spelled = |(key, value): &(String, String)| match key.as_str() {
            _ if cargo.takes_two_colons() => format!("cargo::{key}={value}"),
            "metadata" => format!("cargo:{value}"),
            _ => format!("cargo:{key}={value}"),
        };
        let lines: Vec<String> = needed.map(spelled).collect();
        if let Some(line) = lines.iter().find(|line| line.contains(['\n', '\r'])) {
            return Err(CargoError::LineBreak { line: line.clone() }.into());
        }
        writeln!(std::io::stdout(), "{}", lines.join("\n"))
            .map_err(Error::io("write to", "the standard output"))?;
        Ok(lines)
    }
}

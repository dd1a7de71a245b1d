//! The arguments of an nvcc command, with those of its options files in their places.
//!
//! The planner, the engine and the compilation database all ask this type what a command says.

use std::collections::BTreeMap;
use std::ops::Deref;

use super::argument::{Argument, parse};
use super::options_file::OptionsFile;
use super::table::Value;
use crate::arch::Arch;
use crate::options::DeviceCode;
use crate::standard::Standard;

/// Options files may name others, but not deeper than this.
const DEEPEST_OPTIONS_FILE: usize = 8;

/// Each option with its value, however it was spelled, and each input file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Arguments(Vec<Argument>);

/// Why the arguments of a command are not known for certain.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unclear {
    /// The command ends before the value of this option.
    #[error("`{0}` has no value")]
    NoValue(String),
    /// This options file is missing, is nested too deeply, or has quoting that follows no rule.
    #[error("the options file `{0}` is not understood")]
    OptionsFile(String),
}

impl Arguments {
    /// Reads as much as is known. `options_files` has the words of some options files, by their paths
    /// as written. The option that names a file stays in the list, before that file's arguments.
    pub fn new<'a>(
        words: impl IntoIterator<Item = &'a String>,
        options_files: &BTreeMap<String, Vec<String>>,
    ) -> Self {
        let mut flat = Self::default();
        let Ok(()) = flat.append(parse(words), 0, &mut |file, is_too_deep| {
            let words = options_files.get(file).filter(|_| !is_too_deep);
            Ok::<_, std::convert::Infallible>(parse(words.into_iter().flatten()))
        });
        flat
    }

    /// Reads exactly what nvcc will see, or says why that is unclear. `read` gives the text of an
    /// options file. The options that name such files are left out of the list.
    pub fn exact(
        words: &[String],
        read: &mut dyn FnMut(&str) -> Option<String>,
    ) -> Result<Self, Unclear> {
        let mut flat = Self::default();
        flat.append(parse(words), 0, &mut |file, is_too_deep| {
            let known = read(file).map(|text| OptionsFile::parse(&text));
            let known = known.filter(|known| known.is_exact && !is_too_deep);
            known.map(|known| parse(&known.words)).ok_or_else(|| Unclear::OptionsFile(file.into()))
        })?;
        let needs_value =
            |arg: &Argument| arg.option.is_some_and(|option| option.value != Value::None);
        if let Some(argument) = flat.iter().find(|arg| needs_value(arg) && arg.value.is_none()) {
            return Err(Unclear::NoValue(argument.spelled[0].clone()));
        }
        flat.0.retain(|argument| argument.name() != "-optf");
        Ok(flat)
    }

    /// `read` gives the arguments in an options file. It is told whether that is nested too deeply.
    fn append<E>(
        &mut self,
        arguments: Vec<Argument>,
        depth: usize,
        read: &mut impl FnMut(&str, bool) -> Result<Vec<Argument>, E>,
    ) -> Result<(), E> {
        for argument in arguments {
            let files = if argument.name() == "-optf" { argument.elements() } else { Vec::new() };
            self.0.push(argument);
            for file in files {
                self.append(read(&file, depth >= DEEPEST_OPTIONS_FILE)?, depth + 1, read)?;
            }
        }
        Ok(())
    }

    /// Whether the option with this short name is among them.
    pub fn has(&self, name: &str) -> bool {
        self.iter().any(|argument| argument.name() == name)
    }

    /// The value of the last option with this short name.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.iter().rfind(|argument| argument.name() == name)?.value.as_deref()
    }

    /// The elements of the values of every option with this short name.
    pub fn values(&self, name: &str) -> Vec<String> {
        let named = self.iter().filter(|argument| argument.name() == name);
        named.flat_map(Argument::elements).collect()
    }

    /// The options that choose architectures, each as one word.
    pub fn architecture_flags(&self) -> Vec<String> {
        let chosen = self.iter().filter(|argument| argument.chooses_architectures());
        chosen.map(|argument| format!("{}={}", argument.name(), argument.text())).collect()
    }

    /// The architectures that those options name, such as the two in `arch=compute_80,code=sm_86`.
    pub fn architectures(&self) -> impl Iterator<Item = Arch> {
        let chosen = self.iter().filter(|argument| argument.chooses_architectures());
        (chosen.flat_map(Argument::elements))
            .filter_map(|value| value.rsplit_once('_')?.1.trim_matches([']', '"']).parse().ok())
    }

    /// How they want device code to be linked.
    pub fn device_code(&self) -> DeviceCode {
        let last = self.iter().rfind(|argument| ["-rdc", "-dc", "-dw"].contains(&argument.name()));
        if self.iter().any(Argument::asks_for_lto) {
            DeviceCode::Lto
        } else if last.is_some_and(|last| last.name() == "-dc" || last.text() == "true") {
            DeviceCode::Relocatable
        } else {
            DeviceCode::Whole
        }
    }

    /// The standard of C++ that they choose.
    pub fn standard(&self) -> Option<Standard> {
        self.iter().rev().find_map(Argument::standard)
    }

    /// The flags that nvcc hands to the host compiler as they are.
    pub fn host_flags(&self) -> impl Iterator<Item = String> {
        self.iter().flat_map(|argument| self.host_flags_in(argument))
    }

    /// The part of [`host_flags`](Self::host_flags) that comes from one of the arguments.
    pub fn host_flags_in(&self, argument: &Argument) -> Vec<String> {
        match argument.name() {
            "-Xcompiler" => argument.shell_words(),
            _ if self.forwards(argument) && !argument.is_file() => argument.spelled.clone(),
            _ => Vec::new(),
        }
    }

    /// Whether nvcc does not know `argument`, and has been told to pass on what it does not know.
    pub(super) fn forwards(&self, argument: &Argument) -> bool {
        argument.option.is_none()
            && self.iter().any(|other| other.name().contains("-forward-unknown-"))
    }
}

impl Deref for Arguments {
    type Target = [Argument];

    fn deref(&self) -> &[Argument] {
        &self.0
    }
}

impl From<Vec<Argument>> for Arguments {
    fn from(arguments: Vec<Argument>) -> Self {
        Self(arguments)
    }
}

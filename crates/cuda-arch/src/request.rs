//! A list of architectures as users write it, in the spellings of CMake, nvcc, xmake and PyTorch.

use std::fmt;
use std::str::FromStr;

use crate::arch::Arch;
use crate::error::Error;
use crate::set::Emit;

/// What the user asked for, before it is checked against a toolkit. Parse one from text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    text: String,
    /// Empty for `OFF`.
    pub(crate) entries: Vec<Entry>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entry {
    One { arch: Arch, emit: Emit, optional: bool },
    Native,
    All,
    AllMajor,
}

/// PyTorch's names, with the meaning that they have there.
const NAMED: [(&str, &str); 15] = [
    ("kepler", "3.5+ptx"),
    ("kepler+tesla", "3.7"),
    ("maxwell", "5.0 5.2+ptx"),
    ("maxwell+tegra", "5.3"),
    ("pascal", "6.0 6.1+ptx"),
    ("volta", "7.0+ptx"),
    ("volta+tegra", "7.2"),
    ("turing", "7.5+ptx"),
    ("ampere", "8.0 8.6+ptx"),
    ("ampere+tegra", "8.7"),
    ("ada", "8.9+ptx"),
    ("hopper", "9.0+ptx"),
    ("blackwell", "10.0 10.3 12.0 12.1+ptx"),
    ("blackwell+tegra", "11.0"),
    ("rubin", "10.7+ptx"),
];

impl Request {
    /// The GPUs of the machine that builds.
    pub fn native() -> Self {
        Self { text: "native".to_owned(), entries: vec![Entry::Native] }
    }

    /// Whether resolving this request needs to know the local GPUs.
    pub fn needs_gpus(&self) -> bool {
        self.entries.contains(&Entry::Native)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = |fix| Error::syntax(text, "a list of GPU architectures", fix);
        let words: Vec<&str> = words(text).collect();
        if words.is_empty() {
            return Err(wrong("name one at least, such as `80` or `native`"));
        }
        if text.contains('=') {
            return Err(wrong("write `sm_80` for `code=sm_80`, and `compute_80` for its PTX"));
        }
        let mut entries = Vec::new();
        if !words.iter().any(|word| is_off(word)) {
            for word in &words {
                parse_word(word, false, &mut entries)?;
            }
        } else if words.len() > 1 {
            return Err(wrong("`OFF` passes no architecture flag, so it must stand alone"));
        }
        Ok(Self { text: words.join(";"), entries })
    }
}

/// Whether CMake takes `word` for false, which asks for no architecture flag.
fn is_off(word: &str) -> bool {
    ["off", "false", "no", "n", "0", "ignore"].iter().any(|off| word.eq_ignore_ascii_case(off))
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ';' || c == ',' || c.is_whitespace()).filter(|word| !word.is_empty())
}

fn parse_word(word: &str, optional: bool, entries: &mut Vec<Entry>) -> Result<(), Error> {
    let optional = optional || word.ends_with('?');
    let lower = word.strip_suffix('?').unwrap_or(word).to_ascii_lowercase();
    if let Some((_, list)) = NAMED.iter().find(|(name, _)| *name == lower) {
        return words(list).try_for_each(|word| parse_word(word, optional, entries));
    }
    entries.push(match lower.as_str() {
        "native" if !optional => Entry::Native,
        "all" => Entry::All,
        "all-major" => Entry::AllMajor,
        _ => {
            let (name, emit) = split_emit(&lower);
            let arch = name.parse().map_err(|error| match error {
                Error::Syntax { expected, fix, .. } => Error::syntax(word, expected, fix),
                other => other,
            })?;
            Entry::One { arch, emit, optional }
        }
    });
    Ok(())
}

/// Each spelling means what it means in the tool that it comes from.
fn split_emit(word: &str) -> (&str, Emit) {
    let suffixes = [("-real", Emit::Code), ("-virtual", Emit::Ptx), ("+ptx", Emit::Both)];
    let prefix = match word {
        _ if word.starts_with("compute_") => Some(Emit::Ptx),
        _ if word.starts_with("sm") => Some(Emit::Code),
        _ => None,
    };
    for (suffix, emit) in suffixes {
        if let Some(name) = word.strip_suffix(suffix)
            && (emit == Emit::Both || prefix.is_none_or(|said| said == emit))
        {
            return (name, emit);
        }
    }
    (word, prefix.unwrap_or(if word.contains('.') { Emit::Code } else { Emit::Both }))
}

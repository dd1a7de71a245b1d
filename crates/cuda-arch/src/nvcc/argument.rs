//! The one parser of nvcc's arguments.

use super::table::{Handling, NvccOption, OWN_WARNINGS, Value};
use crate::standard::Standard;

/// Options whose value may follow without a blank or an `=`, as in `-Idir`.
const JOIN_ANY_VALUE: [&str; 6] = ["-I", "-D", "-U", "-L", "-l", "-O"];

/// Options that join only a number. `-march` and `-tused` are something else.
const JOIN_NUMBER: [&str; 2] = ["-t", "-m"];

/// An option with its value, an unknown option, or a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Argument {
    /// The option, if the table has it.
    pub option: Option<&'static NvccOption>,
    /// Its value, with nvcc's escapes still in it. It has none if the command ends too early.
    pub value: Option<String>,
    /// The one or two words that it was written as.
    pub spelled: Vec<String>,
}

/// Reads the words that follow `nvcc`.
pub fn parse<'a>(words: impl IntoIterator<Item = &'a String>) -> Vec<Argument> {
    let (mut words, mut arguments) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let mut spelled = vec![word.clone()];
        let (option, mut value) = match recognize(word) {
            Some((option, value)) => (Some(option), value.map(str::to_owned)),
            None => (None, None),
        };
        if value.is_none() && option.is_some_and(|option| option.value != Value::None) {
            value = words.next().cloned();
            spelled.extend(value.clone());
        }
        arguments.push(Argument { option, value, spelled });
    }
    arguments
}

/// The option that `word` starts with, and the value within that word.
fn recognize(word: &str) -> Option<(&'static NvccOption, Option<&str>)> {
    if !word.starts_with('-') {
        return None;
    }
    let (name, value) =
        word.split_once('=').map_or((word, None), |(name, rest)| (name, Some(rest)));
    if let Some(option) = NvccOption::spelled(name) {
        return Some((option, value));
    }
    let (name, value) = word.split_at_checked(2)?;
    let joins = JOIN_ANY_VALUE.contains(&name)
        || (JOIN_NUMBER.contains(&name) && value.parse::<u32>().is_ok());
    NvccOption::spelled(name).filter(|_| joins).map(|option| (option, Some(value)))
}

impl Argument {
    /// The option's short name, or the word itself if it is no known option.
    pub fn name(&self) -> &str {
        self.option.map_or(&self.spelled[0], |option| option.name)
    }

    /// Whether it names an input file.
    pub fn is_file(&self) -> bool {
        !self.spelled[0].starts_with('-')
    }

    /// Whether it is an option of nvcc that a host compiler would not take as it is written.
    pub fn is_only_for_nvcc(&self) -> bool {
        let (Some(option), word) = (self.option, &self.spelled[0]) else { return false };
        match option.name {
            _ if word.starts_with("--") => option.name != "-std",
            "-Werror" => self.elements().iter().any(|kind| OWN_WARNINGS.contains(&kind.as_str())),
            "-Xlinker" | "-x" => word.contains('='),
            _ => !option.is_shared,
        }
    }

    /// What it means for splitting and caching.
    pub fn handling(&self) -> Handling {
        self.option.map_or(Handling::Keyed, |option| option.handling)
    }

    /// Whether it is `-arch`, `-code` or `-gencode`.
    pub fn chooses_architectures(&self) -> bool {
        ["-arch", "-code", "-gencode"].contains(&self.name())
    }

    /// Whether it asks for link-time optimisation of device code.
    pub fn asks_for_lto(&self) -> bool {
        ["-dlto", "-lto"].contains(&self.name())
    }

    /// The standard of C++ that it chooses, if it is `-std`.
    pub fn standard(&self) -> Option<Standard> {
        (self.name() == "-std").then(|| Standard::cxx(self.text()).ok())?
    }

    /// Its value, which is empty if it has none.
    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }

    /// The words that a tool gets from an option such as `-Xcompiler`, whose value nvcc pastes into
    /// a shell's command.
    pub fn shell_words(&self) -> Vec<String> {
        shlex::split(&self.elements().join(" ")).unwrap_or_default()
    }

    /// The elements of its value, which commas separate, without nvcc's escapes.
    pub fn elements(&self) -> Vec<String> {
        let (mut elements, mut element, mut quoted) = (Vec::new(), String::new(), false);
        let mut chars = self.text().chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => element.extend(chars.next()),
                ',' if !quoted => elements.push(std::mem::take(&mut element)),
                _ => {
                    quoted ^= c == '"';
                    element.push(c);
                }
            }
        }
        elements.extend((!element.is_empty()).then_some(element));
        elements
    }
}

#[cfg(test)]
mod tests {
    fn read(line: &str) -> String {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        let describe =
            |argument: &super::Argument| format!("{}{:?}", argument.name(), argument.elements());
        super::parse(&words).iter().map(describe).collect::<Vec<_>>().join(" ").replace('"', "")
    }

    #[test]
    fn every_spelling_gives_the_short_name_and_the_value() {
        assert_eq!(
            read("-Ia -I b -I=c --include-path d --include-path=e,f"),
            "-I[a] -I[b] -I[c] -I[d] -I[e, f]"
        );
        assert_eq!(
            read("-DN=1\\,2 -O3 -Ofc max -t4 -m64 -lm -lineinfo"),
            "-D[N=1,2] -O[3] -Ofc[max] -t[4] -m64[] -l[m] -lineinfo[]"
        );
        assert_eq!(
            read("-Xptxas -O1 -march=native --new k.cu -o"),
            "-Xptxas[-O1] -march=native[] --new[] k.cu[] -o[]"
        );
    }
}

//! Flags for the compiler driver that links: which words belong together, and which libraries a
//! flag such as `--whole-archive` acts on.

/// The driver's options that it hands to the linker together with the next word.
const LINKER_PAIRS: [&str; 4] = ["-z", "-u", "-e", "-T"];

/// The driver's options whose value is the next word, or is joined to them.
const JOINING: [&str; 3] = ["-L", "-l", "-B"];

/// The linker's options whose value is the next word.
const TAKE_A_VALUE: [&str; 16] = [
    "-z",
    "-u",
    "-e",
    "-T",
    "-R",
    "-rpath",
    "--rpath",
    "-rpath-link",
    "-soname",
    "-Map",
    "--undefined",
    "--require-defined",
    "--wrap",
    "--defsym",
    "--version-script",
    "--exclude-libs",
];

/// The linker's modes at one place of its command, as far as they act on the libraries that follow.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct LinkerState {
    mode: Mode,
    in_group: bool,
    /// The modes that `--push-state` has saved.
    saved: Vec<Mode>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Mode {
    whole_archive: bool,
    only_archives: bool,
    always_needed: bool,
}

impl LinkerState {
    /// Moves past one flag for the driver.
    pub fn pass(&mut self, flag: &str) {
        for word in flag.split(',') {
            match word.strip_prefix("--").or(word.strip_prefix('-')).unwrap_or_default() {
                "whole-archive" => self.mode.whole_archive = true,
                "no-whole-archive" => self.mode.whole_archive = false,
                "Bstatic" | "dn" | "non_shared" | "static" => self.mode.only_archives = true,
                "Bdynamic" | "dy" | "call_shared" => self.mode.only_archives = false,
                "no-as-needed" => self.mode.always_needed = true,
                "as-needed" => self.mode.always_needed = false,
                "start-group" | "(" => self.in_group = true,
                "end-group" | ")" => self.in_group = false,
                "push-state" => self.saved.push(self.mode),
                "pop-state" => self.mode = self.saved.pop().unwrap_or_default(),
                _ => {}
            }
        }
    }

    /// Whether no flag acts on a library here.
    pub fn is_neutral(&self) -> bool {
        *self == Self::default()
    }

    /// Whether `-lNAME` passes over shared libraries here.
    pub(crate) fn takes_only_archives(&self) -> bool {
        self.mode.only_archives
    }

    /// Whether every member of an archive is linked here.
    pub(crate) fn takes_whole_archives(&self) -> bool {
        self.mode.whole_archive
    }

    /// Whether the archives here are searched again and again, so that each must stay in its place.
    pub(crate) fn is_in_group(&self) -> bool {
        self.in_group
    }
}

/// `flags`, with each option and its value as one word: `-z now` becomes `-Wl,-z,now`.
///
/// CMake, pkg-config and rustc reorder the words of a link, and drop those that repeat.
pub fn self_contained_words(flags: &[String]) -> Vec<String> {
    let (mut words, mut rest) = (Vec::<String>::new(), flags.iter());
    while let Some(flag) = rest.next() {
        let word = match (flag.as_str(), rest.as_slice().first()) {
            ("-Xlinker", Some(value)) => for_linker(value),
            (option, Some(value)) if JOINING.contains(&option) => format!("{option}{value}"),
            (option, Some(value)) if LINKER_PAIRS.contains(&option) => {
                words.push(for_linker(option));
                for_linker(value)
            }
            _ => flag.clone(),
        };
        if word != *flag {
            rest.next();
        }
        match (words.last_mut(), word.strip_prefix("-Wl,")) {
            (Some(last), Some(value)) if awaits_value(last) => *last = format!("{last},{value}"),
            _ => words.push(word),
        }
    }
    words
}

/// The driver's word that hands `word` to the linker.
fn for_linker(word: &str) -> String {
    if word.contains(',') { format!("--for-linker={word}") } else { format!("-Wl,{word}") }
}

fn awaits_value(word: &str) -> bool {
    let last = word.strip_prefix("-Wl,").and_then(|list| list.rsplit(',').next());
    last.is_some_and(|option| TAKE_A_VALUE.contains(&option) || JOINING.contains(&option))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_option_and_its_value_become_one_word() {
        let flags = "-z now -u x -Xlinker -rpath -Xlinker /a -Wl,-rpath -Wl,/b -L /c -l m \
                     -Xlinker --gc-sections -Xlinker --a=b,c -pthread -z";
        let flags: Vec<String> = flags.split(' ').map(str::to_owned).collect();
        assert_eq!(
            super::self_contained_words(&flags).join(" "),
            "-Wl,-z,now -Wl,-u,x -Wl,-rpath,/a -Wl,-rpath,/b -L/c -lm -Wl,--gc-sections \
             --for-linker=--a=b,c -pthread -z"
        );
    }
}

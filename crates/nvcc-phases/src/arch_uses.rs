//! Which architectures the preprocessor cannot tell apart, shown from the text that it read.
//!
//! Suppose that the files of one run name `__CUDA_ARCH__` only in conditions, as the operand of
//! `defined`, `&&` or `||` or compared with a number, and hold no tokens that could be pasted into that name. Then
//! a value for which each comparison comes out the same takes the same branches, reads the same
//! files and prints the same text. Any other mention, even in a branch not taken, ends the argument.
//! Likewise, files that cannot spell `__CUDA_ARCH_LIST__` give the same text whatever its value.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use cubuild_os::search;

use crate::comments::Uncommented;
use crate::phases::{Device, Phase};

const NAME: &str = "__CUDA_ARCH__";
const LIST: &str = "__CUDA_ARCH_LIST__";

/// Each operator, with the orders of its operands for which it holds.
const COMPARISONS: [(&str, &[Ordering]); 6] = [
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
];

/// Directives in which no macro is expanded or defined.
const INERT: [&str; 6] = ["ifdef", "ifndef", "else", "endif", "error", "warning"];

/// cuda_device_runtime_api.h (12.0 to 13.5) has the name in the middle of this macro's message.
const PROSE: [&str; 2] =
    ["# define __CDPRT_DEPRECATED(", "you may guard them with __CUDA_ARCH__ macros"];

/// What some text does with the value of `__CUDA_ARCH__`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ArchUses {
    comparisons: BTreeSet<(u32, &'static [Ordering])>,
    name: Pieces,
    list: Pieces,
}

/// Which parts of a name occur as tokens: bit `end` of element `start` stands for `name[start..end]`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Pieces([u32; LIST.len()]);

impl Pieces {
    fn note(&mut self, name: &str, token: &[u8]) {
        for start in (0..name.len()).filter(|start| name.as_bytes()[*start..].starts_with(token)) {
            self.0[start] |= 1 << (start + token.len());
        }
    }

    fn extend(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, theirs)| *own |= theirs);
    }

    /// Whether the name is among the tokens, or can be pasted of them.
    fn spell(&self, name: &str) -> bool {
        let step = |reached: u32, start: usize| {
            if reached >> start & 1 == 1 { reached | self.0[start] } else { reached }
        };
        (0..name.len()).fold(1, step) >> name.len() == 1
    }
}

impl ArchUses {
    /// The uses in a source or a header.
    pub fn scan(text: &[u8]) -> Self {
        let mut uses = Self::default();
        let Some(Uncommented { lines, unsure }) = Uncommented::new(text) else {
            return Self::anything();
        };
        let mut from = 0;
        for at in search::find_all(&lines, NAME) {
            if at < from {
                continue;
            }
            let start = memchr::memrchr(b'\n', &lines[..at]).map_or(0, |newline| newline + 1);
            uses.note_tokens(&lines[from..start]);
            from = memchr::memchr(b'\n', &lines[at..]).map_or(lines.len(), |length| at + length);
            let mut line = String::from_utf8_lossy(&lines[start..from]);
            if line.starts_with(PROSE[0]) {
                line = line.replace(PROSE[1], "").into();
            }
            let rest = uses.after_directive(&line).unwrap_or(&line);
            uses.note_tokens(rest.as_bytes());
        }
        uses.note_tokens(&lines[from..]);
        uses.note_tokens(&unsure);
        uses
    }

    /// The uses in the arguments of `device`'s preprocessor.
    pub fn of_command(device: &Device) -> Self {
        Self::of_args(neutral_args(device))
    }

    fn of_args<'a>(args: impl Iterator<Item = &'a String>) -> Self {
        let mut uses = Self::default();
        for arg in args {
            let hidden = ["@", "-specs", "--specs", "-finput-charset", "-include-pch"];
            if arg.split(',').any(|part| hidden.iter().any(|start| part.starts_with(start))) {
                return Self::anything();
            }
            uses.note_tokens(arg.as_bytes());
            uses.note_tokens(arg.replace("-D", " ").replace("-U", " ").as_bytes());
        }
        uses
    }

    /// Adds those of another file of the same run.
    pub fn extend(&mut self, other: &Self) {
        self.comparisons.extend(&other.comparisons);
        self.name.extend(&other.name);
        self.list.extend(&other.list);
    }

    /// Whether preprocessing for `other` gives the text of `device`, if these are all its uses.
    pub fn alike(&self, device: &Device, other: &Device) -> bool {
        let values = [device, other].map(|device| u32::from(device.arch.number()) * 10);
        let defined = |device: &Device| device.preprocess.args.contains(&definition(device));
        defined(device)
            && defined(other)
            && neutral_args(device).eq(neutral_args(other))
            && self.same_for(values)
    }

    /// Whether the value may reach more than comparisons.
    pub fn escapes(&self) -> bool {
        self.name.spell(NAME)
    }

    /// Whether the text may depend on which other architectures are built.
    pub fn sees_list(&self) -> bool {
        self.list.spell(LIST)
    }

    /// All of a preprocessor's command that its text depends on, if no file sees the list.
    ///
    /// There is no answer if the command itself may see the list.
    pub fn args_without_list(preprocess: &Phase) -> Option<Vec<String>> {
        let defines_list =
            |arg: &&String| arg.strip_prefix("-D").is_some_and(|define| define.starts_with(LIST));
        let args = preprocess
            .args
            .iter()
            .filter(|arg| !defines_list(arg) && !preprocess.outputs.contains(arg));
        let own = preprocess.args.iter().filter(defines_list).count() == 1;
        (own && !Self::of_args(args.clone()).sees_list()).then(|| args.cloned().collect())
    }

    fn same_for(&self, values: [u32; 2]) -> bool {
        let agree = |(number, holds): &(u32, &[Ordering])| {
            let [one, other] = values.map(|value| holds.contains(&value.cmp(number)));
            one == other
        };
        !self.escapes() && self.comparisons.iter().all(agree)
    }

    fn anything() -> Self {
        let mut uses = Self::default();
        uses.note_tokens(format!("{NAME} {LIST}").as_bytes());
        uses
    }

    fn note_tokens(&mut self, text: &[u8]) {
        for token in text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_') {
            let within = |byte: &u8| {
                matches!(byte, b'_' | b'A' | b'C' | b'D' | b'H' | b'I' | b'L' | b'R'..=b'U')
            };
            if !token.is_empty() && token.iter().all(within) {
                self.name.note(NAME, token);
                self.list.note(LIST, token);
            }
        }
    }

    /// Reads a directive as far as no macro can have a part in it, and returns what is left.
    fn after_directive<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        let (directive, mut rest) = word(line.trim_ascii_start().strip_prefix('#')?);
        if !["if", "elif"].contains(&directive) {
            return INERT.contains(&directive).then_some("");
        }
        loop {
            let Some(after) = self.after_operand(rest) else { return Some(rest) };
            let after = after.trim_start_matches([')', ' ', '\t', '\r']);
            match after.strip_prefix("&&").or(after.strip_prefix("||")) {
                Some(next) => rest = next,
                None => return Some(after),
            }
        }
    }

    /// Reads `defined(X)`, `__CUDA_ARCH__` or `__CUDA_ARCH__ >= 800`, after any opening parentheses and negations.
    fn after_operand<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let operand = text.trim_start_matches(['(', '!', ' ', '\t']);
        let negated = text[..text.len() - operand.len()].trim_ascii_end().ends_with('!');
        match word(operand) {
            ("defined", rest) => Some(word(rest.trim_start_matches(['(', ' ', '\t'])).1),
            (NAME, rest) if ends_operand(rest) && !rest.trim_ascii_start().starts_with(')') => {
                Some(rest)
            }
            (NAME, rest) if !negated => {
                let rest = rest.trim_ascii_start();
                let (rest, holds) = COMPARISONS
                    .iter()
                    .find_map(|(operator, holds)| Some((rest.strip_prefix(operator)?, *holds)))?;
                let (digits, rest) = word(rest);
                let number =
                    digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'))?;
                ends_operand(rest).then(|| {
                    self.comparisons.insert((number, holds));
                    rest
                })
            }
            _ => None,
        }
    }
}

/// Whether `text` has the name of the architecture's macro, or of the list's.
pub(crate) fn names_macro(text: &[u8]) -> bool {
    search::find_all(text, "__CUDA_ARCH_")
        .any(|at| [NAME, LIST].iter().any(|name| text[at..].starts_with(name.as_bytes())))
}

/// Whether no operator follows that binds more tightly than a comparison.
fn ends_operand(rest: &str) -> bool {
    let next = rest.trim_ascii_start();
    next.is_empty() || [")", "&&", "||"].iter().any(|end| next.starts_with(end))
}

/// The first identifier or number of `text`, and what follows it.
fn word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    text.split_at(
        text.find(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"_$\\".contains(c))
            .unwrap_or(text.len()),
    )
}

fn definition(device: &Device) -> String {
    format!("-D{NAME}={}0", device.arch.number())
}

/// The preprocessor's arguments without the architecture and the output.
fn neutral_args(device: &Device) -> impl Iterator<Item = &String> {
    let Phase { args, outputs, .. } = &device.preprocess;
    let own = args.iter().position(|arg| *arg == definition(device));
    args.iter()
        .enumerate()
        .filter(move |(index, arg)| Some(*index) != own && !outputs.contains(arg))
        .map(|(_, arg)| arg)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::ArchUses;

    fn same(text: &str) -> bool {
        ArchUses::scan(text.as_bytes()).same_for([800, 860])
    }

    #[test]
    fn plain_conditions_are_understood() {
        for text in [
            "#if !defined(__CUDA_ARCH__) || (__CUDA_ARCH__ >= 700) // __CUDA_ARCH__\n#endif /* __CUDA_ARCH__ */",
            "\u{feff}# elif defined __CUDA_ARCH__ && \\\r\n !(__CUDA_ARCH__<900 /* a\n b */) && OTHER\r\n",
            "#ifdef __CUDA_ARCH__\n#error \"no __CUDA_ARCH__\"\n/*\n * __CUDA_ARCH__\n */ int __CUDA_ARCH__x;",
            "#if !__CUDA_ARCH__ || __CUDA_ARCH__ < 700 // old\n#include <a.h> /* it's\n __CUDA_ARCH__ */",
        ] {
            assert!(same(text), "{text}");
        }
        assert!(!same("#if __CUDA_ARCH__ > 800") && !same("#if __CUDA_ARCH__ == 860"));
    }

    #[test]
    fn the_list_is_seen_whole_or_pasted() {
        let sees = |text: &str| ArchUses::scan(text.as_bytes()).sees_list();
        assert!(
            sees("#if defined(__CUDA_ARCH__) && MAX(__CUDA_ARCH_LIST__) > 800")
                && sees("CAT(__CUDA_ARCH_, LIST__)")
        );
        assert!(!sees("int a = __CUDA_ARCH__; // __CUDA_ARCH_LIST__"));
    }

    /// Each gives a text that depends on the value, or hides one that does.
    const TRICKS: [&str; 23] = [
        "int a = __CUDA_ARCH__;",
        "#define V __CUDA_ARCH__\nV",
        "#define CAT(a, b) a##b\nCAT(__CUDA_, ARCH__)",
        "#define CAT(a, b, c) a##b##c\nCAT(_, _CUDA_ARCH_, _)",
        "__CUDA_\\\nARCH__",
        "__CUDA_\\ \nARCH__",
        "#if __CUDA_ARCH__ >= 800 + 50\nx\n#endif",
        "#if __CUDA_ARCH__ >= 800 /*\n*/ + 50\nx\n#endif",
        "#if 0 - 50 + __CUDA_ARCH__ >= 800\nx\n#endif",
        "#if (__CUDA_ARCH__) > 800\nx\n#endif",
        "#if __CUDA_ARCH__ >= 01500\nx\n#endif",
        "#if __CUDA_ARCH__ >= 8'50\nx\n#endif",
        "#if defined(A) - 50 + __CUDA_ARCH__ >= 800\nx\n#endif",
        "#define F(x) x + 50\n#if F(__CUDA_ARCH__ >= 800)\nx\n#endif",
        "#define F(x) 1 x + 50)\n#define M F(\n#if (M && __CUDA_ARCH__ >= 800 )\nx\n#endif",
        "\"//\" __CUDA_ARCH__",
        "\"/*\"\n__CUDA_ARCH__ // */",
        "'\"' /* \" \n // */ __CUDA_ARCH__",
        "R\"(\n/* )\" __CUDA_ARCH__ // */",
        "R\"x(\n#endif )x\" __CUDA_ARCH__",
        "// a\r__CUDA_ARCH__",
        "/* *??/\n/ __CUDA_ARCH__ /* */",
        "/* *\\\n/ __CUDA_ARCH__ /* */",
    ];

    fn preprocess(text: &str, value: u32) -> Vec<u8> {
        let mut child = Command::new("g++")
            .args([
                "-E",
                "-std=c++14",
                "-nostdinc",
                "-x",
                "c++",
                "-",
                &format!("-D__CUDA_ARCH__={value}"),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        child.wait_with_output().unwrap().stdout
    }

    #[test]
    fn no_way_to_show_the_value_is_missed() {
        for text in TRICKS {
            assert!(preprocess(text, 800) != preprocess(text, 860), "no trick: {text}");
            assert!(!same(text), "{text}");
        }
        // Compilers differ on whether a comment can open in a message or in a header's name.
        assert!(!same("#warning see old/*\n#if __CUDA_ARCH__ > 800\n#endif /* */"));
        assert!(!same("#if __has_include(<a/*b>) || __CUDA_ARCH__ > 800 // */"));
        assert!(!same("#if HAS(<a//b>) || __CUDA_ARCH__ > 800"));
    }
}

//! What a preprocessed file tells: the files that went into it, and when two are the same work.

use std::collections::HashMap;

use cubuild_os::{Digest, search};

use crate::markers::{Kind, Marker, lines};
use crate::{assertions, function_names};

/// The built-ins that tell a file's name, and those that tell only a place in it.
const TELL_FILE: [&str; 2] = ["__builtin_FILE", "__builtin_source_location"];
const TELL_LINE: [&str; 2] = ["__builtin_LINE", "__builtin_COLUMN"];

/// The summary of one preprocessed file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preprocessed {
    /// The digest of the whole file, with the names in its line markers as the caller has rewritten them.
    pub exact: Digest,
    /// The digest of the code without line numbers and file names. There is none if the code can see them.
    /// It has those of each assertion.
    ///
    /// It keeps all else that a marker tells, since warnings depend on it: which lines are of one file,
    /// whether that is the source or a system header, and whether a line goes on with the last one.
    pub loose: Option<Digest>,
    /// Whether the code can learn the path of any file that a line marker names.
    pub sees_file: bool,
    /// Whether an assertion may put such a path into the output as it is.
    pub has_assert: bool,
    /// Whether the host compiler could compute with the module id, as the name of a namespace.
    pub sees_module_id: bool,
    /// Whether it prints a macro that holds architectures, as it does under `-dD` or `-g3`.
    pub names_arch_macro: bool,
    /// The headers that were read, as the preprocessor named them, and whether each is a system header.
    pub headers: Vec<(String, bool)>,
    /// The code without its line markers. A path in it has come from `__FILE__` or a define.
    pub code: Vec<u8>,
}

impl Preprocessed {
    /// Reads the output of GCC's or clang's preprocessor, or generated code with line markers.
    ///
    /// `rename` gives what a file's name counts as in the exact digest.
    pub fn read(text: &[u8], rename: &dyn Fn(&str) -> String) -> Self {
        let (mut headers, mut names) = (Vec::new(), HashMap::new());
        // All that is no code, with its place in the code.
        let mut rest = Vec::new();
        let mut code = Vec::with_capacity(text.len());
        let (mut layout, mut is_by_clang) = (Layout::default(), false);
        let mut endings = search::find_all(text, assertions::ENDING).peekable();
        // The present file and line, and those of each assertion.
        let (mut place, mut places) = ((Digest::default(), 0), Vec::new());
        for line in lines(text) {
            while endings.next_if(|at| *at < line.start + line.bytes.len()).is_some() {
                places.extend(place.0.0.into_iter().chain(usize::to_le_bytes(place.1)));
            }
            place.1 += 1;
            // What seems to be a raw string may be none, and no header must be missed.
            let entered =
                Marker::parse(line.bytes).filter(|marker| marker.enters() && marker.names_file());
            headers
                .extend(entered.map(|marker| (marker.path(), !marker.system_flags().is_empty())));
            if !matches!(line.kind, Kind::Code | Kind::Quoted) {
                rest.extend_from_slice(&code.len().to_le_bytes());
            }
            match line.kind {
                Kind::Marker(marker) => {
                    let name = names.entry(marker.name).or_insert_with(|| {
                        match str::from_utf8(marker.name) {
                            Ok(name) => Digest::of(rename(name).as_bytes()),
                            Err(_) => Digest::of(marker.name),
                        }
                    });
                    place = (*name, marker.line);
                    rest.extend_from_slice(&name.0);
                    rest.extend_from_slice(&marker.line.to_le_bytes());
                    rest.extend_from_slice(marker.flags);
                    is_by_clang |= marker.name == b"<built-in>" && marker.enters();
                    layout.go_to(marker);
                }
                Kind::Blank => layout.line += 1,
                Kind::Number => {
                    let number = str::from_utf8(&line.bytes[1..]).ok();
                    place.1 = number.and_then(|it| it.trim().parse().ok()).unwrap_or(line.start);
                    rest.extend_from_slice(line.bytes)
                }
                Kind::Code | Kind::Quoted => {
                    layout.describe_next_line(&mut code);
                    code.extend_from_slice(line.bytes);
                }
            }
        }
        let is_any = |at: &usize, names: &[&str]| {
            names.iter().any(|name| code[*at..].starts_with(name.as_bytes()))
        };
        let built_ins = search::find_all(&code, b"__builtin_");
        let (asserts, others): (Vec<usize>, Vec<usize>) = built_ins
            .filter(|at| is_any(at, &TELL_FILE) || is_any(at, &TELL_LINE))
            .partition(|at| {
                let start = at.checked_sub(assertions::OFFSET_OF_LINE);
                start.into_iter().chain([*at]).any(|at| assertions::ends_at(&code, at))
            });
        let sees_file = others.iter().any(|at| is_any(at, &TELL_FILE));
        let measures_names = function_names::can_be_measured(&code);
        // clang names a lambda, and a class without a name, after its file and line.
        let sees_file = sees_file || (is_by_clang && measures_names);
        let sees_lines =
            sees_file || !others.is_empty() || (is_by_clang && function_names::are_used(&code));
        let of_code = Digest::of(&code);
        Self {
            exact: Digest::of_parts([of_code, Digest::of(&rest)]),
            loose: (!sees_lines).then(|| Digest::of_parts([of_code, Digest::of(&places)])),
            has_assert: !asserts.is_empty(),
            sees_file,
            sees_module_id: measures_names && function_names::has_anonymous_namespace(text),
            names_arch_macro: crate::arch_uses::names_macro(text),
            headers,
            code,
        }
    }

    /// Reads what cudafe++ leaves for the host compiler, less the device code in it.
    ///
    /// That stands between the lines `#if 0` and `#endif`. The host compiler skips it, markers and
    /// all, and only counts its lines.
    pub fn read_host_code(text: &[u8], rename: &dyn Fn(&str) -> String) -> Self {
        let mut live = Vec::with_capacity(text.len());
        // Where the skipped lines begin in `live`, and how many they are.
        let mut skipped: Option<(usize, usize)> = None;
        for line in lines(text) {
            let directive = line.bytes.trim_ascii().strip_prefix(b"#").map(<[u8]>::trim_ascii);
            let is_condition = |word: &[u8]| word.starts_with(b"if") || word.starts_with(b"e");
            match (directive, skipped) {
                _ if line.kind == Kind::Quoted => skipped = None,
                (Some(b"if 0"), None) => skipped = Some((live.len(), 0)),
                (Some(b"endif"), Some((start, count))) => {
                    live.truncate(start);
                    live.extend(std::iter::repeat_n(b'\n', count + 1));
                    skipped = None;
                    continue;
                }
                (Some(word), _) if is_condition(word) => skipped = None,
                _ => {}
            }
            skipped.iter_mut().for_each(|(_, count)| *count += 1);
            live.extend_from_slice(line.bytes);
        }
        Self::read(&live, rename)
    }

    /// Whether generated code has names that are made from positions in the preprocessed file.
    pub fn shows_positions(output: &[u8]) -> bool {
        search::contains(output, b"__cuda_local_var_")
    }
}

/// Where the reading of a text stands, with numbers in place of the files' names.
#[derive(Default)]
struct Layout<'t> {
    marker: Option<Marker<'t>>,
    line: usize,
    /// The source has the number 0, and the other files count up as their code comes.
    numbers: HashMap<&'t [u8], usize>,
    /// The marker and the number of the last line of code.
    last_code: Option<(Marker<'t>, usize)>,
}

impl<'t> Layout<'t> {
    fn go_to(&mut self, marker: Marker<'t>) {
        if self.marker.is_none() {
            self.numbers.insert(marker.name, 0);
        }
        (self.marker, self.line) = (Some(marker), marker.line);
    }

    /// Adds to `code` what sets its next line apart from the last one.
    fn describe_next_line(&mut self, code: &mut Vec<u8>) {
        let Some(marker) = self.marker else { return };
        let last = self.last_code.replace((marker, self.line));
        let last = last.filter(|(last, _)| last.name == marker.name);
        if last.is_none_or(|(last, _)| last.system_flags() != marker.system_flags()) {
            let count = self.numbers.len();
            let number = self.numbers.entry(marker.name).or_insert(count);
            code.extend(format!("\0{number}{}\0", marker.system_flags()).bytes());
        }
        if last.is_some_and(|(_, line)| line == self.line) {
            code.extend(b"\0+\0");
        }
        self.line += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::Preprocessed;

    #[test]
    fn the_loose_digest_has_all_of_a_marker_but_its_name_and_its_number() {
        let loose = |marker: &str| {
            let text = format!("# 0 \"k.cu\"\n# 1 \"a.h\" 1\nint a;\n{marker}\nstatic int b;\n");
            Preprocessed::read(text.as_bytes(), &str::to_owned).loose.unwrap()
        };
        assert_eq!(loose("# 9 \"a.h\""), loose("\n"));
        assert_eq!(loose("# 1 \"b.h\" 1"), loose("# 7 \"/c.h\" 1"));
        let markers = ["", "# 1 \"a.h\"", "# 2 \"a.h\" 3", "# 1 \"b.h\" 1", "# 2 \"k.cu\" 2"];
        let digests: std::collections::HashSet<_> = markers.map(loose).into();
        assert_eq!(digests.len(), markers.len());
    }

    #[test]
    fn the_exact_digest_has_every_line_and_each_name_as_it_is_rewritten() {
        let exact = |text: &str| {
            Preprocessed::read(text.as_bytes(), &|name| name.replace("/there", "/here")).exact
        };
        let text = "# 1 \"/here/k.cu\"\nint a;\n\nint b;\n";
        assert_eq!(exact(text), exact(&text.replace("/here", "/there")));
        for (old, new) in [
            ("k.cu", "l.cu"),
            ("# 1", "# 2"),
            ("\"\n", "\" 2\n"),
            ("\n\n", "\n"),
            ("a;\n\nint b;", "a;\nint b;\n"),
        ] {
            assert_ne!(exact(text), exact(&text.replace(old, new)), "{new}");
        }
    }

    #[test]
    fn an_assert_sees_only_its_own_line_and_cannot_compute_with_its_file() {
        let assert = "(static_cast <bool> (\n# 5 \"k.cu\"\nx\n# 5 \"k.cu\" 3 4\n) ? void (0) : __assert_fail (\n\
            # 5 \"k.cu\"\n\"f(\\\")\"\n# 5 \"k.cu\" 3 4\n\
            , __builtin_FILE (), __builtin_LINE (), __extension__ __PRETTY_FUNCTION__))";
        let read = |before: &str, assert: &str, after: &str| {
            let text = format!("# 1 \"k.cu\"\n{before}\n# 5 \"k.cu\" 3 4\n{assert}\n{after}\n");
            let text = Preprocessed::read(text.as_bytes(), &str::to_owned);
            (text.has_assert, text.sees_file, text.loose)
        };
        let plain = read("void f() {", assert, ";}");
        assert!(matches!(plain, (true, false, Some(_))));
        assert_eq!(read("\nvoid f() {", assert, "\n;}"), plain);
        assert_ne!(read("void f() {", &assert.replace("# 5", "# 6"), ";}"), plain);
        let sees_all = (false, true, None);
        assert_eq!(read("void f() {", &assert.replace("__assert_fail", "measure"), ";}"), sees_all);
        assert_eq!(read("void f(int = (", assert, ", 1));"), sees_all);
        assert_eq!(read("", "void f(const char *file = __builtin_FILE());", ""), sees_all);
    }

    #[test]
    fn host_code_is_the_same_whatever_the_device_code_in_it() {
        let read = |device: &str, host: &str| {
            let text =
                format!("# 1 \"k.cu\"\nvoid k();\n#if 0\n{device}\n#endif\n# 9 \"k.cu\"\n{host}\n");
            Preprocessed::read_host_code(text.as_bytes(), &str::to_owned).loose
        };
        assert_eq!(read("{ a(); }", "int h;"), read("{\n# 4 \"k.cu\"\nb(); }", "int h;"));
        assert_ne!(read("{ a(); }", "int h;"), read("{ a(); }", "int g;"));
        assert_ne!(read("a;\n#else\nint b;", ""), read("a;\n#else\nint c;", ""));
    }
}

//! What a preprocessed file tells: the files that went into it, and when two are the same work.

use std::collections::HashMap;

use cubuild_os::{Digest, search};

use crate::function_names;
use crate::markers::{Kind, Marker, lines};

/// How `assert` ends in C++ since glibc 2.38. There the built-in means just what `__FILE__` would.
const ASSERT: &[u8] = b"__builtin_FILE (), __builtin_LINE (), __extension__ __PRETTY_FUNCTION__)";

/// The summary of one preprocessed file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preprocessed {
    /// The digest of the whole file, line markers included.
    pub exact: Digest,
    /// The digest of the code without line numbers and file names. There is none if the code can see them.
    ///
    /// It keeps all else that a marker tells, since warnings depend on it: which lines are of one file,
    /// whether that is the source or a system header, and whether a line goes on with the last one.
    pub loose: Option<Digest>,
    /// Whether the code can learn the path of any file that a line marker names.
    pub sees_file: bool,
    /// Whether the host compiler could compute with the module id, as the name of a namespace.
    pub sees_module_id: bool,
    /// Whether it prints a macro that holds architectures, as it does under `-dD` or `-g3`.
    pub names_arch_macro: bool,
    /// The headers that were read, as the preprocessor named them, and whether each is a system header.
    pub headers: Vec<(String, bool)>,
    /// The code without its line markers. A path in it has come from `__FILE__`, `assert` or a define.
    pub code: Vec<u8>,
}

impl Preprocessed {
    /// Reads the output of GCC's or clang's preprocessor, or generated code with line markers.
    pub fn read(text: &[u8]) -> Self {
        let mut headers = Vec::new();
        let mut code = Vec::with_capacity(text.len());
        let (mut layout, mut is_by_clang) = (Layout::default(), false);
        let has_assert = search::contains(text, ASSERT);
        for line in lines(text) {
            // What seems to be a raw string may be none, and no header must be missed.
            let entered =
                Marker::parse(line.bytes).filter(|marker| marker.enters() && marker.names_file());
            headers
                .extend(entered.map(|marker| (marker.path(), !marker.system_flags().is_empty())));
            match line.kind {
                Kind::Marker(marker) => {
                    is_by_clang |= marker.name == b"<built-in>" && marker.enters();
                    layout.go_to(marker);
                }
                Kind::Blank => layout.line += 1,
                Kind::Number => {}
                Kind::Code | Kind::Quoted => {
                    layout.describe_next_line(&mut code);
                    code.extend_from_slice(line.bytes);
                    if has_assert && search::contains(line.bytes, ASSERT) {
                        code.extend(layout.marker.iter().flat_map(|file| file.path().into_bytes()));
                    }
                }
            }
        }
        let built_ins: Vec<usize> = search::find_all(&code, b"__builtin_").collect();
        let rests = || built_ins.iter().map(|at| &code[*at..]);
        let is_any = |rest: &[u8], names: [&str; 2]| {
            names.iter().any(|name| rest.starts_with(name.as_bytes()))
        };
        let sees_file = rests().any(|rest| {
            is_any(rest, ["__builtin_FILE", "__builtin_source_location"])
                && !rest.starts_with(ASSERT)
        });
        let measures_names = function_names::can_be_measured(&code);
        // clang names a lambda, and a class without a name, after its file and line.
        let sees_file = sees_file || (is_by_clang && measures_names);
        let sees_lines = sees_file
            || rests().any(|rest| is_any(rest, ["__builtin_LINE", "__builtin_COLUMN"]))
            || (is_by_clang && function_names::are_used(&code));
        Self {
            exact: Digest::of(text),
            loose: (!sees_lines).then(|| Digest::of(&code)),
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
    pub fn read_host_code(text: &[u8]) -> Self {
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
        Self::read(&live)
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
            Preprocessed::read(text.as_bytes()).loose.unwrap()
        };
        assert_eq!(loose("# 9 \"a.h\""), loose("\n"));
        assert_eq!(loose("# 1 \"b.h\" 1"), loose("# 7 \"/c.h\" 1"));
        let markers = ["", "# 1 \"a.h\"", "# 2 \"a.h\" 3", "# 1 \"b.h\" 1", "# 2 \"k.cu\" 2"];
        let digests: std::collections::HashSet<_> = markers.map(loose).into();
        assert_eq!(digests.len(), markers.len());
    }

    #[test]
    fn an_assert_names_its_own_file_and_no_other() {
        let assert = format!("__assert_fail (\"x\", {});", str::from_utf8(super::ASSERT).unwrap());
        let read = |line: &str| {
            Preprocessed::read(
                format!("# 1 \"/p/k.cu\"\nint k;\n# 1 \"/t/a.h\" 1\n{line}\n").as_bytes(),
            )
        };
        let text = read(&assert);
        let code = String::from_utf8(text.code).unwrap();
        assert!(code.contains("/t/a.h") && !code.contains("/p/k.cu"));
        assert_eq!((text.sees_file, text.loose), (false, None));
        assert!(read("void f(const char *file = __builtin_FILE());").sees_file);
    }

    #[test]
    fn host_code_is_the_same_whatever_the_device_code_in_it() {
        let read = |device: &str, host: &str| {
            let text =
                format!("# 1 \"k.cu\"\nvoid k();\n#if 0\n{device}\n#endif\n# 9 \"k.cu\"\n{host}\n");
            Preprocessed::read_host_code(text.as_bytes()).loose
        };
        assert_eq!(read("{ a(); }", "int h;"), read("{\n# 4 \"k.cu\"\nb(); }", "int h;"));
        assert_ne!(read("{ a(); }", "int h;"), read("{ a(); }", "int g;"));
        assert_ne!(read("a;\n#else\nint b;", ""), read("a;\n#else\nint c;", ""));
    }
}

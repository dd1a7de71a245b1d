//! What a preprocessed file tells: the files that went into it, and when two are the same work.

use cubuild_os::Digest;
use memchr::memmem;

use crate::markers::{Kind, Marker, lines};

/// The summary of one preprocessed file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preprocessed {
    /// The digest of the whole file, line markers included.
    pub exact: Digest,
    /// The digest of the code without line numbers and file names. There is none if the code can see them.
    pub loose: Option<Digest>,
    /// Whether the code can learn the path of a source file.
    pub sees_file: bool,
    /// Whether it prints a macro that holds architectures, as it does under `-dD` or `-g3`.
    pub names_arch_macro: bool,
    /// The headers that were read, as the preprocessor named them.
    pub headers: Vec<String>,
    /// The code without its line markers. A path in it has come from `__FILE__` or from a define.
    pub code: Vec<u8>,
}

impl Preprocessed {
    /// Reads the output of GCC's or clang's preprocessor, or generated code with line markers.
    pub fn read(text: &[u8]) -> Self {
        let mut headers = Vec::new();
        let mut code = Vec::with_capacity(text.len());
        let (mut system, mut noted) = ("", "");
        for line in lines(text) {
            // What seems to be a raw string may be none, and no header must be missed.
            let entered =
                Marker::parse(line.bytes).filter(|marker| marker.enters() && marker.names_file());
            headers.extend(entered.map(|marker| marker.path()));
            match line.kind {
                // Being a system header decides over warnings, and so over -Werror.
                Kind::Marker(marker) => system = marker.system_flags(),
                Kind::Blank | Kind::Number => {}
                Kind::Code | Kind::Quoted => {
                    if system != noted {
                        code.extend([b"\0", system.as_bytes(), b"\0"].concat());
                        noted = system;
                    }
                    code.extend_from_slice(line.bytes);
                }
            }
        }
        let built_ins: Vec<usize> = memmem::find_iter(&code, b"__builtin_").collect();
        let uses = |names: [&str; 2]| {
            built_ins
                .iter()
                .any(|at| names.iter().any(|name| code[*at..].starts_with(name.as_bytes())))
        };
        let sees_file = uses(["__builtin_FILE", "__builtin_source_location"]);
        let sees_lines = sees_file || uses(["__builtin_LINE", "__builtin_COLUMN"]);
        Self {
            exact: Digest::of(text),
            loose: (!sees_lines).then(|| Digest::of(&code)),
            sees_file,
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
        memmem::find(output, b"__cuda_local_var_").is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::Preprocessed;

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

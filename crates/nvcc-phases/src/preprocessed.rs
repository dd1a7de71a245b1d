//! What a preprocessed file tells: the files that went into it, and when two are the same work.

use cubuild_os::Digest;
use memchr::memmem;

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
}

impl Preprocessed {
    /// Reads the output of GCC's or clang's preprocessor, or generated code with line markers.
    pub fn read(text: &[u8]) -> Self {
        let mut headers = Vec::new();
        let mut code = Vec::with_capacity(text.len());
        let (mut system, mut noted) = (0, 0);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
            let line = &text[start..end];
            start = end + 1;
            if let Some((name, flags)) = marker(line) {
                if flags.starts_with(b" 1") && !name.starts_with(b"<") {
                    headers.push(unescape(name));
                }
                // Being a system header decides over warnings, and so over -Werror.
                system = u8::from(flags.contains(&b'3')) + 2 * u8::from(flags.contains(&b'4'));
            } else if !line.trim_ascii().is_empty() {
                if system != noted {
                    code.extend([0, system]);
                    noted = system;
                }
                code.extend_from_slice(line);
                code.push(b'\n');
            }
        }
        let built_ins: Vec<usize> = memmem::find_iter(&code, b"__builtin_").collect();
        let uses = |names: [&str; 2]| {
            built_ins
                .iter()
                .any(|at| names.iter().any(|name| code[*at..].starts_with(name.as_bytes())))
        };
        let sees_file = uses(["__builtin_FILE", "__builtin_source_location"]);
        let sees_lines = sees_file
            || uses(["__builtin_LINE", "__builtin_COLUMN"])
            || has_multiline_string(&code);
        Self {
            exact: Digest::of(text),
            loose: (!sees_lines).then(|| Digest::of(&code)),
            sees_file,
            names_arch_macro: crate::arch_uses::names_macro(text),
            headers,
        }
    }

    /// Whether generated code has names that are made from positions in the preprocessed file.
    pub fn shows_positions(output: &[u8]) -> bool {
        memmem::find(output, b"__cuda_local_var_").is_some()
    }
}

/// The file name and the flags of a line such as `# 12 "a.h" 1 3`.
fn marker(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = line.strip_prefix(b"# ")?;
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let rest = rest[digits..].strip_prefix(b" \"").filter(|_| digits > 0)?;
    let close = memchr::memrchr(b'"', rest)?;
    Some((&rest[..close], &rest[close + 1..]))
}

/// GCC escapes quotes and backslashes. clang also writes bytes outside ASCII in octal.
fn unescape(mut name: &[u8]) -> String {
    let mut bytes = Vec::with_capacity(name.len());
    loop {
        name = match name {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'));
                rest
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
    }
}

/// Inside a raw string, blank lines and lines like markers are text.
fn has_multiline_string(code: &[u8]) -> bool {
    memmem::find_iter(code, b"R\"").any(|at| {
        let rest = &code[at + 2..];
        let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
        let Some(open) = line.iter().take(17).position(|byte| *byte == b'(') else { return false };
        let delimiter = &line[..open];
        let valid = !delimiter.iter().any(|byte| b" )\\\t".contains(byte));
        valid && memmem::find(line, &[b")", delimiter, b"\""].concat()).is_none()
    })
}

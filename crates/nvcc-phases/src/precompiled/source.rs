//! The heads of plain C++ sources: the directives with which they begin.
//!
//! The source itself is compiled, after a header that holds those directives. So the compiler meets
//! them twice. Before that header is made, the preprocessor must show that the second time adds no
//! code and leaves each macro as it was. Its output does not show the stacks of saved macros or the
//! counter, so their names are made errors for the second time. So is `__INCLUDE_LEVEL__` for both,
//! since the header adds a level.

use std::collections::HashMap;

use cubuild_os::Digest;
use memchr::memmem;

use super::command::{HEADERS_DIR, LEAST_HEAD};
use super::pragmas::Pragmas;
use crate::cut::Cut;
use crate::decline::Decline;
use crate::markers::{Kind, lines};
use crate::preamble::Preamble;
use crate::warm::ALIAS;

/// The line of code that stands between the first time and the second.
const AGAIN: &str = "cubuild_again";

/// The directives before the first time, and before the second.
const BEFORE_FIRST: &str = "#undef __INCLUDE_LEVEL__\n#define __INCLUDE_LEVEL__ cubuildalias @\n";
const BEFORE_SECOND: &str = "#undef __COUNTER__\n#define __COUNTER__ cubuildalias @\n\
    #undef _Pragma\n#define _Pragma(words) cubuildalias\n#pragma GCC poison push_macro pop_macro\n";

/// The start of a C++ source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CxxSource {
    preamble: Preamble,
    dir: String,
}

impl CxxSource {
    /// Reads the source at `path`, if that is absolute and could stand in an `#include`.
    pub fn read(text: &str, path: &str) -> Option<Self> {
        let (dir, _) = path.rsplit_once('/').filter(|_| path.starts_with('/'))?;
        let is_plain = !dir.contains(|c: char| c.is_control() || "\"\\?".contains(c));
        is_plain.then(|| Self { preamble: Preamble::read(text.as_bytes()), dir: dir.to_owned() })
    }

    /// The places at which a head could end, the earliest first.
    pub fn cuts(&self) -> Vec<Cut> {
        self.preamble.cuts().into_iter().skip(1).map(|cut| self.placed(cut)).collect()
    }

    /// The header up to this cut, and the text whose preprocessed form [`judge`](Self::judge) needs.
    pub fn header(&self, cut: Digest) -> Option<[String; 2]> {
        let cut = self.preamble.cuts().into_iter().find(|own| self.placed(*own).digest == cut)?;
        let line = |text: &str| match text
            .strip_prefix("#include")
            .and_then(|name| name.trim_start().strip_prefix('"'))
        {
            // A name in quotes is looked for beside the source first.
            Some(name) if !name.starts_with('/') => {
                let beside = format!("\"{}/{name}", self.dir);
                format!("#if __has_include({beside})\n#include {beside}\n#else\n{text}\n#endif\n")
            }
            _ => format!("{text}\n"),
        };
        let head = self.preamble.clone().up_to(cut.digest)?;
        let header: String =
            head.directives.iter().map(|directive| line(&directive.text)).collect();
        let twice = format!("{BEFORE_FIRST}{header}{BEFORE_SECOND}{AGAIN}\n{header}");
        Some([header, twice])
    }

    /// Whether a header is safe to precompile, given its second text as preprocessed.
    ///
    /// A small one is declined too, unless `however_small` it is wanted.
    pub fn judge(twice: &[u8], however_small: bool) -> Result<(), Decline> {
        let (mut macros, mut pragmas, mut size) = (HashMap::new(), Pragmas::default(), 0);
        let mut after_once = None;
        let repeats = || Decline::new("a header does something each time that it is included");
        for line in lines(twice).filter(|line| matches!(line.kind, Kind::Code | Kind::Quoted)) {
            let code = line.bytes.trim_ascii();
            let directive = code.strip_prefix(b"#").filter(|_| line.kind == Kind::Code);
            let mut words = directive.unwrap_or_default().split(|byte| b" (".contains(byte));
            match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
                (b"define", b"__clang__") => return Err(Decline::new("the compiler is not GCC")),
                (b"define", name) => drop(macros.insert(name, code)),
                (b"undef", name) => drop(macros.remove(name)),
                (b"include_next", name) if name.starts_with(b"\"") => {
                    return Err(Decline::new("a header goes on in the next one of its name"));
                }
                (b"include" | b"include_next", _) => {}
                (b"pragma", _) if code.ends_with(b"poison push_macro pop_macro") => {}
                (b"pragma", _) => pragmas.read(&code["#pragma".len()..]),
                _ if code == AGAIN.as_bytes() && pragmas.are_settled() => {
                    after_once = Some(macros.clone())
                }
                _ if after_once.is_some() => return Err(repeats()),
                _ if [HEADERS_DIR, ALIAS]
                    .iter()
                    .any(|own| memmem::find(code, own.as_bytes()).is_some()) =>
                {
                    return Err(Decline::new("a header asks how it was included"));
                }
                _ => size += code.len(),
            }
        }
        match after_once.filter(|_| pragmas.are_settled()) {
            None => Err(Decline::new("a pragma reaches past the headers")),
            Some(once) if once != macros => Err(repeats()),
            Some(_) if size < LEAST_HEAD && !however_small => {
                Err(Decline::new("the headers are too small"))
            }
            Some(_) => Ok(()),
        }
    }

    /// A head with a name in quotes means something else in each directory.
    fn placed(&self, cut: Cut) -> Cut {
        let dir = if cut.is_stable { "" } else { &self.dir };
        Cut { digest: Digest::of_parts([cut.digest.as_ref(), dir.as_bytes()]), ..cut }
    }
}

#[cfg(test)]
mod tests {
    use super::{AGAIN, CxxSource, LEAST_HEAD};

    #[test]
    fn a_name_in_quotes_is_shared_within_its_directory() {
        let [one, other] = ["/one/a.cpp", "/other/a.cpp"]
            .map(|path| CxxSource::read("#include <a>\n#include \"b\"\n", path).unwrap());
        assert!(one.cuts()[0] == other.cuts()[0] && one.cuts()[1] != other.cuts()[1]);
        assert_eq!(
            one.header(one.cuts()[1].digest).unwrap()[0],
            "#include <a>\n#if __has_include(\"/one/b\")\n#include \"/one/b\"\n#else\n#include \"b\"\n#endif\n"
        );
    }

    #[test]
    fn the_second_time_must_change_nothing() {
        let first = format!("#define A(x) 1\nint {};\n", "i".repeat(LEAST_HEAD));
        let judge = |once: &str, again: &str| {
            CxxSource::judge(format!("{first}{once}\n{AGAIN}\n{again}\n").as_bytes(), false).is_ok()
        };
        assert!(judge("", "#include <a>\n# 1 \"a\" 1\n#undef A\n#define A(x) 1"));
        assert!(!judge("", "int j;") && !judge("", "#undef A") && !judge("", "#define B"));
        assert!(!judge("#pragma pack(1)", "") && !judge("#define __clang__ 1", ""));
    }
}

//! The heads of what cudafe++ leaves for the host compiler.
//!
//! Those of two sources differ in their first line, and in the module id from which cudafe++ names
//! anonymous namespaces. The head has a stand-in of the same length for the id, and a macro gives
//! that name to the rest too. The real id is then put into the object's symbols.
//!
//! This is not for code that could compute with that name (`Preprocessed::sees_module_id`). Other
//! code can only copy it, as into an assertion's message, and such an object is not used.

use cubuild_os::{Digest, Hasher};
use memchr::memmem;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use super::command::LEAST_HEAD;
use super::pragmas::Pragmas;
use crate::cut::Cut;
use crate::decline::Decline;
use crate::markers::{Kind, lines, replace};
use crate::module_id::ANONYMOUS;

/// Cuts are at least this many bytes apart.
const SPACING: usize = 16 << 10;

/// The host code of the source with this module id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostCode {
    id: String,
    stand_in: String,
}

/// A cut, with the offset at which the rest begins and the warnings that are switched off there.
struct Place<'p> {
    cut: Cut,
    offset: usize,
    ignored: &'p [u8],
}

impl HostCode {
    /// For the source with this module id.
    pub fn new(module_id: &str) -> Self {
        let stand_in = format!("{:_<1$}", "_cubuildalias", module_id.len());
        Self { id: module_id.to_owned(), stand_in }
    }

    /// The places in `text` at which a head could end, the earliest first.
    pub fn cuts(&self, text: &[u8]) -> Vec<Cut> {
        let mut cuts = Vec::new();
        self.walk(text, |place| {
            cuts.push(place.cut);
            None::<()>
        });
        cuts
    }

    /// The head up to this cut, and the rest.
    pub fn divide(&self, text: &[u8], cut: Digest) -> Option<[Vec<u8>; 2]> {
        let (start, [real, alias]) = (memchr::memchr(b'\n', text)? + 1, self.namespaces());
        // The lines that cudafe++ adds at the start rely on pragmas that switch warnings off.
        let system = b"# 1 \"cubuildalias\" 3\n";
        self.walk(text, |place| {
            (place.cut.digest == cut).then(|| {
                let head =
                    [system, &replace(&text[start..place.offset], &real, &alias)[..]].concat();
                let renaming = format!("#define {real} {alias}\n");
                [head, [system, place.ignored, renaming.as_bytes(), &text[place.offset..]].concat()]
            })
        })
    }

    /// The object of the whole text, given that of the rest.
    pub fn restore(&self, object: &[u8]) -> Result<Vec<u8>, Decline> {
        let file = ElfFile64::<LittleEndian>::parse(object)
            .map_err(|_| Decline::new("its object is not understood"))?;
        let names = |bytes: &[u8]| memmem::find(bytes, b"cubuildalias").is_some();
        let mut contents = file
            .sections()
            .filter(|section| !matches!(section.name(), Ok(".strtab" | ".shstrtab")));
        let restored = replace(object, &self.stand_in, &self.id);
        match names(&restored) || contents.any(|section| section.data().is_ok_and(names)) {
            true => {
                Err(Decline::new("its code uses the name of something in an anonymous namespace"))
            }
            false => Ok(restored),
        }
    }

    fn namespaces(&self) -> [String; 2] {
        [&self.id, &self.stand_in].map(|id| format!("{ANONYMOUS}{id}"))
    }

    /// Shows `visit` each place between two declarations of the global scope, until it gives an answer.
    fn walk<T>(&self, text: &[u8], mut visit: impl FnMut(Place<'_>) -> Option<T>) -> Option<T> {
        let [real, alias] = self.namespaces();
        let start = memchr::memchr(b'\n', text)? + 1;
        let (mut digest, mut hashed) = (Digest::of(alias.as_bytes()), start);
        let (mut pragmas, mut conditions, mut braces, mut has_ended) =
            (Pragmas::default(), 0, 0, false);
        for line in lines(text) {
            let code = line.bytes.trim_ascii();
            match (line.kind, code.strip_prefix(b"#").map(<[u8]>::trim_ascii)) {
                (Kind::Quoted, _) => return None,
                (Kind::Marker(_), _) => {
                    let is_due = line.start >= (start + LEAST_HEAD).max(hashed + SPACING);
                    if is_due
                        && has_ended
                        && (conditions, braces) == (0, 0)
                        && pragmas.are_settled()
                    {
                        let piece = replace(&text[hashed..line.start], &real, &alias);
                        (digest, hashed) =
                            (Hasher::default().add(digest).add(piece).finish(), line.start);
                        let cut = Cut { digest, size: line.start - start, is_stable: false };
                        if let Some(answer) =
                            visit(Place { cut, offset: line.start, ignored: &pragmas.ignored })
                        {
                            return Some(answer);
                        }
                    }
                }
                (_, Some(words)) if words.starts_with(b"if") => conditions += 1,
                (_, Some(b"endif")) => conditions -= 1,
                _ if conditions > 0 => {}
                // The other file that is included has the source's own stubs.
                (_, Some(b"include \"crt/host_runtime.h\"")) => {}
                (_, Some(words)) if words.starts_with(b"include") => return None,
                (_, Some(words)) => {
                    words.strip_prefix(b"pragma").into_iter().for_each(|words| pragmas.read(words))
                }
                (Kind::Code, None) => {
                    braces += opened_braces(code);
                    has_ended = code.ends_with(b";") || code.ends_with(b"}");
                }
                _ => {}
            }
        }
        None
    }
}

/// How many more braces a line opens than it closes. A wrong count only fails the header's compile.
fn opened_braces(code: &[u8]) -> i32 {
    let (mut count, mut quote, mut bytes) = (0, None, code.iter());
    while let Some(&byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => drop(bytes.next()),
            (b'"' | b'\'', None) => quote = Some(byte),
            (b'{', None) => count += 1,
            (b'}', None) => count -= 1,
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::{HostCode, LEAST_HEAD};

    fn text(id: &str, end_of_header: &str) -> String {
        format!(
            "# 1 \"{id}.cu\"\n#pragma GCC diagnostic ignored \"-Wa\"\n# 1 \"h\"\nnamespace _GLOBAL__N_{id} {{ char c = '{{'; }}{}\n\
             #if 0\n{{\n#endif\n{end_of_header}\n# 2 \"{id}.cu\"\nint own;\n",
            " ".repeat(LEAST_HEAD)
        )
    }

    #[test]
    fn two_sources_have_one_head_whatever_their_ids() {
        let [one, other] = ["_id_of_the_first", "_id_of_a_second_"].map(|id| {
            let (code, text) = (HostCode::new(id), text(id, ""));
            let cut = code.cuts(text.as_bytes())[0].digest;
            (cut, code.divide(text.as_bytes(), cut).unwrap())
        });
        assert!(one.0 == other.0 && one.1[0] == other.1[0]);
        assert_eq!(
            String::from_utf8_lossy(&one.1[1]),
            "# 1 \"cubuildalias\" 3\n#pragma GCC diagnostic ignored \"-Wa\"\n\
             #define _GLOBAL__N__id_of_the_first _GLOBAL__N__cubuildalias___\n# 2 \"_id_of_the_first.cu\"\nint own;\n"
        );
    }

    #[test]
    fn a_head_ends_between_declarations_only() {
        for open in ["namespace n { int i;", "template <class T>", "#pragma pack(1)", "#if 0"] {
            assert_eq!(HostCode::new("_id").cuts(text("_id", open).as_bytes()), [], "{open}");
        }
    }
}

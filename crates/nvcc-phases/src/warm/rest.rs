//! A source as its preamble and the rest, for GCC's preprocessor, which pauses between the two.
//!
//! GCC reads a whole file at once. So its main file holds just those directives, and then includes
//! the rest of the source. Both files seem to lie beside the source, for the sake of includes in
//! quotes. Whatever can tell a main file from an included one is ruled out: some words in the
//! source leave it without cuts, `__INCLUDE_LEVEL__` is made an error, and `__BASE_FILE__` leaves an
//! alias in the output. That output is then given the markers that GCC would have written.

use cubuild_os::search;

use crate::markers::{Kind, Marker, lines};
use crate::preamble::Preamble;

pub(super) const HEAD: &str = "cubuildalias-head.cu";
pub(super) const REST: &str = "cubuildalias-rest.cu";
const GUARD: &str = "cubuildalias-guard.h";

const GUARD_TEXT: &str = "#pragma GCC system_header\n#undef __INCLUDE_LEVEL__\n#define __INCLUDE_LEVEL__ cubuildalias @\n";

/// Across fewer lines than this, GCC moves by newlines instead of a marker.
const SHORT_MOVE: usize = 8;

/// The files that stand for `source`, which has the name `name`. Its rest begins with the `defines`.
pub(super) fn files(
    preamble: &Preamble,
    source: &[u8],
    name: &str,
    defines: &[(String, String)],
) -> Vec<(String, Vec<u8>)> {
    let directives: String = preamble.directives.iter().flat_map(|own| [&own.text, "\n"]).collect();
    let head = format!("{directives}#include \"{GUARD}\"\n#include \"{REST}\"\n");
    let rest = preamble.rest_of(source);
    let defines =
        defines.iter().map(|(name, value)| format!("#undef {name}\n#define {name} {value}\n"));
    let start = format!(
        "{}#line {} \"{name}\"\n",
        String::from_iter(defines),
        preamble.first_line_of_rest()
    );
    let rest = [start.as_bytes(), rest].concat();
    let files = [(HEAD, head.into_bytes()), (GUARD, GUARD_TEXT.into()), (REST, rest)];
    files.map(|(name, bytes)| (name.to_owned(), bytes)).into()
}

/// What GCC writes for the source `name`, if it wrote `output` for the files that stand for it.
///
/// `head` is the path of the main file among those.
pub(super) fn restore(
    preamble: &Preamble,
    output: &[u8],
    name: &str,
    head: &str,
) -> Option<Vec<u8>> {
    let markers = lines(output).filter_map(|line| match line.kind {
        Kind::Marker(marker) if marker.name == head.as_bytes() => {
            Some((marker, line.start..line.start + line.bytes.len()))
        }
        _ => None,
    });
    let mut restored = Restored { text: Vec::with_capacity(output.len()), name, line: 1 };
    let (mut from, mut has_rest) = (0, false);
    for (number, (marker, place)) in markers.enumerate() {
        let before = &output[std::mem::replace(&mut from, place.end)..place.start];
        let included = marker.line.checked_sub(2).filter(|_| marker.returns());
        match included.map(|index| (index, preamble.directives.get(index))) {
            // The main file is named before and after the forced includes.
            None if number < 2 => {
                restored.text.extend_from_slice(before);
                restored.mark(marker.line, "");
            }
            Some((_, Some(directive))) => {
                restored.move_to(directive.line);
                restored.text.extend_from_slice(before.trim_ascii_start());
                restored.mark(directive.line + 1, " 2");
            }
            Some((index, None)) if index > preamble.directives.len() => {
                restored.add_rest(before, preamble.first_line_of_rest())?;
                has_rest = true;
            }
            _ => {}
        }
    }
    (has_rest && from == output.len()).then_some(restored.text)
}

/// The output for a source, as far as it has been put together.
struct Restored<'n> {
    text: Vec<u8>,
    name: &'n str,
    /// The line of the source that the next line of `text` counts as.
    line: usize,
}

impl Restored<'_> {
    fn mark(&mut self, line: usize, flags: &str) {
        self.text.extend(format!("# {line} \"{}\"{flags}\n", self.name).bytes());
        self.line = line;
    }

    fn move_to(&mut self, line: usize) {
        match line.checked_sub(self.line) {
            Some(count @ ..SHORT_MOVE) => self.text.extend(std::iter::repeat_n(b'\n', count)),
            _ => self.mark(line, ""),
        }
    }

    /// Adds what GCC wrote for the rest. Its first move starts from `first_line`, and is made anew.
    fn add_rest(&mut self, output: &[u8], first_line: usize) -> Option<()> {
        let start = format!("\n# {first_line} \"{}\"\n", self.name);
        let rest = &output[search::find(output, &start)? + start.len()..];
        let newlines = rest.iter().take_while(|byte| **byte == b'\n').count();
        let next = rest[newlines..].split(|byte| *byte == b'\n').next().and_then(Marker::parse);
        let moved = match next.filter(|marker| marker.name == self.name.as_bytes()) {
            _ if rest.is_empty() => None,
            Some(marker) if marker.line >= first_line + newlines + SHORT_MOVE && newlines == 0 => {
                None
            }
            // One newline ends the line on which a marker has to come first.
            Some(marker) if newlines > 0 && marker.line + 1 == first_line + newlines => {
                Some(newlines - 1)
            }
            _ => Some(newlines),
        };
        if let Some(count) = moved.filter(|_| self.line != first_line) {
            self.move_to(first_line + count);
            self.text.extend_from_slice(&rest[count..]);
        } else {
            self.text.extend_from_slice(rest);
        }
        Some(())
    }
}

/// The path of `file` in the directory of `source`, as GCC would spell it.
pub(super) fn beside(source: &str, file: &str) -> String {
    [&source[..source.rfind('/').map_or(0, |slash| slash + 1)], file].concat()
}

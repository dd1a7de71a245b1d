//! Bodies of host functions that go around cudafe++, which would only parse them and write them out again.
//!
//! cudafe++ reads a numbered label in the place of each. The body takes that label's place in its output,
//! as the host compiler would read it in a C++ source. The caller must know that it names nothing of the
//! device's and instantiates nothing that has an effect. Here the bodies are left in which cudafe++ would
//! rewrite something else, and those whose lines could not be put back as they were.

use std::ops::Range;

use cubuild_os::search;

use crate::decline::Decline;
use crate::markers::{Kind, Line, Marker, lines};

/// How each label starts. The number of its body follows.
const LABEL: &str = "__cubuild_body_";

/// A launch, CUDA's attribute for host code, a raw string, and the byte that parts the bodies.
const FOR_CUDAFE: [&[u8]; 4] = [b"<<<", b"((host))", b"R\"", b"\0"];

/// With these, code could tell its own columns from those that cudafe++ gives it.
const SEES_COLUMNS: [&[u8]; 2] = [b"__builtin_COLUMN", b"__builtin_source_location"];

/// A preprocessed text that has been divided.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WithoutBodies {
    /// The text for cudafe++. All else in it has kept its line.
    pub text: Vec<u8>,
    /// What [`put_bodies_back`] needs.
    pub bodies: Vec<u8>,
}

/// The file and the line that a reader of a text has come to.
#[derive(Default)]
struct Place<'t> {
    marker: Option<Marker<'t>>,
    line: usize,
}

impl<'t> Place<'t> {
    /// Goes on over `text`, which begins and ends outside of any directive.
    fn advance(&mut self, text: &'t [u8]) {
        for line in lines(text) {
            match line.kind {
                Kind::Marker(marker) => (self.marker, self.line) = (Some(marker), marker.line),
                Kind::Number => {
                    let digits = String::from_utf8_lossy(line.bytes[1..].trim_ascii());
                    self.line = digits.parse().unwrap_or(self.line);
                }
                _ => self.line += usize::from(line.bytes.ends_with(b"\n")),
            }
        }
    }

    /// Begins a new line in `text`, which goes on from here.
    fn resume_in(&self, text: &mut Vec<u8>, flags: Option<&str>) {
        let (name, own_flags) =
            self.marker.map_or((&b""[..], ""), |at| (at.name, at.system_flags()));
        let (start, flags) = (format!("\n# {} \"", self.line), flags.unwrap_or(own_flags));
        text.extend([start.as_bytes(), name, b"\"", flags.as_bytes(), b"\n"].concat());
    }
}

/// Takes the `bodies` out of a preprocessed text. They are in order, and each has its braces.
pub fn take_bodies_out(text: &[u8], bodies: &[Range<usize>]) -> WithoutBodies {
    let has_any =
        |text: &[u8], words: &[&[u8]]| words.iter().any(|word| search::contains(text, word));
    let is_possible = !has_any(text, &SEES_COLUMNS) && !has_any(text, &[LABEL.as_bytes()]);
    let is_plain = |range: &&Range<usize>| {
        let body = &text[range.start..range.end];
        let is_plain_line = |line: Line<'_>| match line.kind {
            Kind::Marker(marker) => !marker.enters() && !marker.returns(),
            _ => !line.bytes.starts_with(b"#"),
        };
        is_possible && !has_any(body, &FOR_CUDAFE) && lines(body).all(is_plain_line)
    };
    let (mut divided, mut place, mut done) = (WithoutBodies::default(), Place::default(), 0);
    for (number, range) in bodies.iter().filter(is_plain).enumerate() {
        let (before, body) = (&text[done..range.start], &text[range.clone()]);
        place.advance(before);
        divided.text.extend_from_slice(before);
        divided.text.extend(format!("{{{LABEL}{number}:goto {LABEL}{number};}}").bytes());
        // As a system header's, it gives no warning that cudafe++'s spelling would have spared it.
        place.resume_in(&mut divided.bodies, Some(" 3"));
        for line in lines(body) {
            place.advance(line.bytes);
            match line.kind {
                Kind::Marker(_) => place.resume_in(&mut divided.bodies, Some(" 3")),
                _ => divided.bodies.extend_from_slice(line.bytes),
            }
        }
        divided.bodies.push(0);
        if body.contains(&b'\n') {
            place.resume_in(&mut divided.text, None);
        }
        done = range.end;
    }
    divided.text.extend_from_slice(&text[done..]);
    divided
}

/// What cudafe++ has made of [`WithoutBodies::text`], with the `bodies` in the place of their labels.
pub fn put_bodies_back(output: &[u8], bodies: &[u8]) -> Result<Vec<u8>, Decline> {
    let bodies: Vec<&[u8]> = bodies.split(|byte| *byte == 0).collect();
    let (mut whole, mut place, mut done) = (Vec::new(), Place::default(), 0);
    while let Some(label) = search::find(&output[done..], LABEL) {
        let (braces, body) = stand_in_at(output, done..done + label)
            .and_then(|(braces, number)| Some((braces, *bodies.get(number)?)))
            .ok_or_else(|| Decline::new("cudafe++ has changed the stand-in of a body"))?;
        whole.extend([&output[done..braces.start], body].concat());
        place.advance(&output[done..braces.end]);
        place.resume_in(&mut whole, None);
        done = braces.end;
    }
    whole.extend_from_slice(&output[done..]);
    Ok(whole)
}

/// The braces around the label that follows the bytes `before`, if they hold only its loop, and its number.
fn stand_in_at(output: &[u8], before: Range<usize>) -> Option<(Range<usize>, usize)> {
    let start = before.start + memchr::memrchr(b'{', &output[before.clone()])?;
    let end = before.end + memchr::memchr(b'}', &output[before.end..])? + 1;
    let code = lines(&output[start..end]).filter(|line| line.kind == Kind::Code);
    let bytes = code.flat_map(|line| line.bytes).filter(|byte| !byte.is_ascii_whitespace());
    let code = String::from_utf8(bytes.copied().collect()).ok()?;
    let number = code.strip_prefix('{')?.strip_prefix(LABEL)?.split_once(':')?.0;
    let is_alone = code == format!("{{{LABEL}{number}:;goto{LABEL}{number};}}");
    Some((start..end, number.parse().ok().filter(|_| is_alone)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divided(text: &str) -> WithoutBodies {
        let starts = text.match_indices(") {").map(|(at, _)| at + 2);
        let bodies = starts.map(|start| start..start + text[start..].find('}').unwrap() + 1);
        take_bodies_out(text.as_bytes(), &Vec::from_iter(bodies))
    }

    #[test]
    fn a_body_comes_back_at_its_lines_and_the_rest_keeps_its_own() {
        let taken = divided("# 5 \"a.h\"\nint f() {\n# 9 \"a.h\"\n  return 1;\n} int g;\n");
        assert_eq!(
            str::from_utf8(&taken.text).unwrap(),
            "# 5 \"a.h\"\nint f() {__cubuild_body_0:goto __cubuild_body_0;}\n# 10 \"a.h\"\n int g;\n"
        );
        let output =
            "# 5 \"a.h\"\nint f() { __cubuild_body_0:; \n# 5\ngoto __cubuild_body_0; } int g;\n";
        assert_eq!(
            String::from_utf8(put_bodies_back(output.as_bytes(), &taken.bodies).unwrap()).unwrap(),
            "# 5 \"a.h\"\nint f() \n# 5 \"a.h\" 3\n{\n\n# 9 \"a.h\" 3\n  return 1;\n}\n# 5 \"a.h\"\n int g;\n"
        );
    }

    #[test]
    fn what_cudafe_would_rewrite_stays_in_its_text() {
        for body in ["k<<<1, 1>>>();", "\n#pragma unroll\n", "__builtin_COLUMN();"] {
            let text = format!("void f() {{{body}}}");
            assert_eq!(divided(&text).text, text.as_bytes());
        }
    }

    #[test]
    fn a_label_in_any_other_company_is_refused() {
        let bodies = divided("void f() { g(); }").bodies;
        for output in ["{ int a; __cubuild_body_0:; goto __cubuild_body_0; }", "__cubuild_body_0"] {
            assert!(put_bodies_back(output.as_bytes(), &bodies).is_err());
        }
    }
}

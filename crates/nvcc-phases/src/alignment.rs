//! Two versions of a preprocessed text, laid out so that their common lines have the same positions.
//!
//! cicc names local variables after their positions, so its intermediate code changes with every
//! line that is added above them. Here each version has blank lines where the other has more code,
//! and every marker names the first line of its file. They still say which code is a system header's,
//! and which the source's own, since cicc's warnings depend on that.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::decline::Decline;
use crate::markers::{Kind, Marker, lines};

/// After this long, the search for common lines makes do with those that it has.
const PATIENCE: Duration = Duration::from_secs(1);

/// A line of code, with its file and the flags that make that a system header.
///
/// If a raw string goes on behind the line's end, all of its lines belong to the first, byte for byte.
type Code<'t> = (&'t [u8], &'t [u8], &'static str);

/// The name of a file, and the number of a line in it.
type Place<'t> = (&'t [u8], usize);

/// The two versions, unless the edit lies in the code that cicc has listed as reachable from `old`.
pub fn align(old: &[u8], new: &[u8], reachable: &[u8]) -> Result<[Vec<u8>; 2], Decline> {
    // The first marker tells cicc which file is the source.
    let start = new.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
    let ((old, places), (new, _)) = (code_of(old)?, code_of(new)?);
    let reached: HashSet<Place<'_>> = lines(reachable)
        .filter_map(|line| match line.kind {
            Kind::Marker(marker) => Some((marker.name, marker.line)),
            _ => None,
        })
        .collect();
    let is_reached = |index: usize| places.get(index).is_some_and(|place| reached.contains(place));

    let deadline = Some(Instant::now() + PATIENCE);
    let mut texts = [start.to_vec(), start.to_vec()];
    for change in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (tag, removed, added) = change.as_tag_tuple();
        // This only saves time: an indented line between two that are reached is a new statement.
        let is_in_device_code = match tag {
            DiffTag::Equal => false,
            DiffTag::Insert => {
                new[added.start].0.starts_with(b" ")
                    && is_reached(removed.start)
                    && is_reached(removed.start.saturating_sub(1))
            }
            _ => removed.clone().any(is_reached),
        };
        if is_in_device_code {
            return Err(Decline::new("the edit is in device code"));
        }
        let versions = [&old[removed], &new[added]];
        let longer = if versions[0].len() > versions[1].len() { versions[0] } else { versions[1] };
        for (text, code) in texts.iter_mut().zip(versions) {
            for (index, (line, file, flags)) in code.iter().chain(&longer[code.len()..]).enumerate()
            {
                text.extend([b"# 1 \"", *file, b"\"", flags.as_bytes(), b"\n"].concat());
                match index < code.len() {
                    true => text.extend_from_slice(line),
                    false => text.extend(line.iter().filter(|byte| **byte == b'\n')),
                }
                text.push(b'\n');
            }
        }
    }
    Ok(texts)
}

/// The lines of code in a preprocessed text, and where each comes from.
fn code_of(text: &[u8]) -> Result<(Vec<Code<'_>>, Vec<Place<'_>>), Decline> {
    let (mut code, mut places): (Vec<Code<'_>>, Vec<Place<'_>>) = Default::default();
    let (mut place, mut flags): (Place<'_>, _) = ((b"", 0), "");
    // Where the last line of code begins, unless a marker has come since.
    let mut code_start = None;
    for line in lines(text) {
        match line.kind {
            Kind::Marker(marker) => {
                code_start = None;
                (place, flags) = ((marker.name, marker.line), marker.system_flags());
                continue;
            }
            Kind::Blank => {}
            Kind::Code => {
                code.push((line.bytes.trim_ascii_end(), place.0, flags));
                places.push(place);
                code_start = Some(line.start);
            }
            // What seems to be a raw string may be none, and then a marker in it would count.
            Kind::Quoted => match code_start.zip(code.last_mut()) {
                Some((start, last)) if Marker::parse(line.bytes).is_none() => {
                    last.0 = text[start..line.start + line.bytes.len()].trim_ascii_end();
                }
                _ => return Err(Decline::new("a line marker may be part of a raw string")),
            },
            Kind::Number => return Err(Decline::new("a line marker names no file")),
        }
        place.1 += 1;
    }
    Ok((code, places))
}

#[cfg(test)]
mod tests {
    const OLD: &str = "# 0 \"k\"\n# 1 \"h\" 1 3\nint a;\n\n# 1 \"k\" 2\nvoid k() {\n  work();\n}\n";
    const REACHED: &str = "# 1 \"k\"\nvoid k() {\n# 2 \"k\"\nwork();\n# 3 \"k\"\n}\n";

    fn align(new: &str) -> Option<[String; 2]> {
        let texts = super::align(OLD.as_bytes(), new.as_bytes(), REACHED.as_bytes()).ok()?;
        Some(texts.map(|text| {
            String::from_utf8(text)
                .unwrap()
                .replace("# 1 ", "#")
                .replace('"', "")
                .replace('\n', "|")
        }))
    }

    #[test]
    fn common_lines_keep_their_positions() {
        let [old, new] = align(&OLD.replace("int a;", "int a;\nint b;")).unwrap();
        assert_eq!(old, "# 0 k|#h 3|int a;|#h 3||#k|void k() {|#k|  work();|#k|}|");
        assert_eq!(new, "# 0 k|#h 3|int a;|#h 3|int b;|#k|void k() {|#k|  work();|#k|}|");
    }

    #[test]
    fn a_raw_string_keeps_its_blank_lines_and_spaces() {
        let [old, new] = align(&OLD.replace("int a;", "int a;\nf(R\"(x \n\n y)\"); ")).unwrap();
        assert_eq!(old, "# 0 k|#h 3|int a;|#h 3||||#k|void k() {|#k|  work();|#k|}|");
        assert_eq!(new, "# 0 k|#h 3|int a;|#h 3|f(R(x || y));|#k|void k() {|#k|  work();|#k|}|");
        assert_eq!(align(&OLD.replace("int a;", "int a;\nf(R\"(\n# 7 \"j\"\n)\");")), None);
    }

    #[test]
    fn an_edit_of_reachable_code_is_not_worth_a_try() {
        assert_eq!(align(&OLD.replace("work", "rest")), None);
        assert_eq!(align(&OLD.replace("}", "  more();\n}")), None);
    }
}

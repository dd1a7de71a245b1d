//! The heads of preprocessed text, for cudafe++ and cicc.
//!
//! Two sources that include the same headers still differ in the markers of the files that lead
//! there. So a head has a normal form: of the markers and blank lines between two lines of code,
//! only the last marker and what follows it remain. Each line of code keeps its file and number.
//!
//! Code can ask for the name in its marker, as `assert` does. So all code keeps its own marker, and a
//! head ends before the source's first line of code. Only a pragma, which can ask nothing, may stand
//! in a head under an alias. The first line, which names the main file, holds a placeholder.

use cubuild_os::{Digest, Hasher};

use crate::cut::Cut;
use crate::markers::{Kind, Marker, lines};

/// Cuts are at least this many bytes apart. Each is at the end of a header's code.
const SPACING: usize = 16 << 10;

/// A head as far as it has been read.
#[derive(Default)]
struct Head<'t> {
    /// All of it but the first line, which names the source.
    text: Vec<u8>,
    /// The markers that stand before its code.
    markers: Vec<Marker<'t>>,
    digest: Digest,
    /// How much of `text` is in `digest`.
    hashed: usize,
}

pub(super) fn cuts(text: &[u8], alias: &str, is_own: &dyn Fn(&str) -> bool) -> Vec<Cut> {
    let (mut cuts, mut is_stable, mut judged) = (Vec::new(), true, 0);
    walk(text, alias, |head, _| {
        let mut new = head.markers[judged..].to_vec();
        new.dedup_by_key(|marker| marker.name);
        is_stable = is_stable && !new.iter().any(|marker| is_own(&marker.path()));
        judged = head.markers.len();
        cuts.push(Cut { digest: head.digest, size: head.text.len(), is_stable });
        None::<()>
    });
    cuts
}

/// The text with its head in the normal form, the length of that head, and the headers in it.
pub(super) fn divide(
    text: &[u8],
    cut: Digest,
    alias: &str,
    placeholder: &str,
) -> Option<(Vec<u8>, usize, Vec<String>)> {
    let source = first_marker(text)?;
    let first = format!("# {} \"{placeholder}\"\n", source.line);
    walk(text, alias, |head, rest| {
        (head.digest == cut).then(|| {
            let mut headers = head.markers.clone();
            headers.sort_unstable_by_key(|marker| marker.name);
            headers.dedup_by_key(|marker| marker.name);
            headers.retain(|marker| marker.names_file() && marker.name != source.name);
            let whole = [first.as_bytes(), &head.text, rest].concat();
            (whole, first.len() + head.text.len(), headers.iter().map(Marker::path).collect())
        })
    })
}

/// Shows `visit` the head and the rest at each cut, until it gives an answer.
fn walk<'t, T>(
    text: &'t [u8],
    alias: &str,
    mut visit: impl FnMut(&Head<'t>, &'t [u8]) -> Option<T>,
) -> Option<T> {
    let mut head = Head { text: Vec::with_capacity(text.len()), ..Head::default() };
    let source = first_marker(text)?;
    // Where the last line of code ends, and the last marker since then with its line.
    let (mut end_of_code, mut last_marker) = (0, None);
    for line in lines(text) {
        match line.kind {
            Kind::Marker(marker) => {
                if marker.returns() && head.text.len() - head.hashed >= SPACING {
                    head.digest =
                        Hasher::default().add(head.digest).add(&head.text[head.hashed..]).finish();
                    head.hashed = head.text.len();
                    if let Some(answer) = visit(&head, &text[end_of_code..]) {
                        return Some(answer);
                    }
                }
                last_marker = Some((marker, line));
            }
            Kind::Blank => {}
            Kind::Code | Kind::Quoted | Kind::Number => {
                let mut start = end_of_code;
                if let Some((marker, its_line)) = last_marker.take() {
                    head.markers.push(marker);
                    match marker.name == source.name {
                        true => head.text.extend(marker.naming(alias)),
                        false => head.text.extend_from_slice(its_line.bytes),
                    }
                    start = its_line.start + its_line.bytes.len();
                }
                let is_in_source = head.markers.last()?.name == source.name;
                if is_in_source && !line.bytes.starts_with(b"#pragma ") {
                    return None;
                }
                end_of_code = line.start + line.bytes.len();
                head.text.extend_from_slice(&text[start..end_of_code]);
            }
        }
    }
    None
}

/// The marker that names the source.
pub(super) fn first_marker(text: &[u8]) -> Option<Marker<'_>> {
    Marker::parse(&text[..memchr::memchr(b'\n', text)?])
}

#[cfg(test)]
mod tests {
    use super::{SPACING, cuts, divide};

    #[test]
    fn the_files_that_only_lead_to_a_header_leave_no_trace_in_the_head() {
        let header = format!("# 1 \"/usr/h\" 1 3\n\nint h;{}\n", " ".repeat(SPACING));
        let direct = format!("# 0 \"a.cu\"\n# 1 \"a.cu\"\n\n\n{header}# 4 \"a.cu\" 2\nint a;\n");
        let rest = "# 2 \"b.h\" 2\n# 2 \"b.cu\" 2\nint b;\n";
        let nested = format!("# 0 \"b.cu\"\n# 1 \"b.h\" 1\n{header}{rest}");
        let [found, same] = [&direct, &nested]
            .map(|text| cuts(text.as_bytes(), "alias", &|path| !path.starts_with('/')));
        assert!(found == same && found.len() == 1 && found[0].is_stable);

        let (text, offset, headers) =
            divide(nested.as_bytes(), found[0].digest, "alias", "place").unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), format!("# 0 \"place\"\n{header}{rest}"));
        assert_eq!((offset, headers), (header.len() + 12, vec!["/usr/h".to_owned()]));

        let moved = direct.replace("3\n\n", "3\n");
        assert_eq!(divide(moved.as_bytes(), found[0].digest, "alias", "place"), None);
    }

    #[test]
    fn a_head_holds_none_of_the_sources_own_code() {
        let count = |own: &str| {
            let header = format!("# 1 \"/usr/h\" 1\nint h;{}\n", " ".repeat(SPACING));
            let text = format!("# 0 \"a.cu\"\n{own}\n{header}# 3 \"a.cu\" 2\n");
            cuts(text.as_bytes(), "alias", &|_| false).len()
        };
        assert_eq!([count("#pragma nv_diag_suppress 177"), count("int i;")], [1, 0]);
    }
}

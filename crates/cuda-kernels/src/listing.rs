//! One kernel's code as lines, each with the place in the source that it comes from.

use std::collections::HashMap;

use crate::names::demangle;

/// An instruction, a label or a declaration.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The offset of a machine instruction, in hexadecimal digits.
    pub address: Option<String>,
    /// The text, without indentation.
    pub text: String,
    /// The file and the line, if the code has line information.
    pub origin: Option<(String, u32)>,
}

/// The code of the function `symbol` in what `nvdisasm -c -g` has printed.
///
/// Labels are numbered anew, since nvdisasm counts them through the whole file.
pub fn sass_listing(printed: &str, symbol: &str) -> Vec<Line> {
    let (start, mut origin, mut lines) = (format!(".text.{symbol}:"), None, Vec::new());
    let body = printed.lines().map(str::trim).skip_while(|line| *line != start).skip(1);
    let mut labels: HashMap<String, usize> = HashMap::new();
    for line in body.take_while(|line| !line.starts_with(".section")) {
        if let Some((file, rest)) =
            line.strip_prefix("//## File \"").and_then(|rest| rest.split_once("\", line "))
        {
            origin = rest
                .split([' ', ','])
                .next()
                .and_then(|digits| digits.parse().ok())
                .map(|number| (file.to_owned(), number));
            continue;
        }
        let (address, text) = match line.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
            Some((address, text)) => {
                (Some(address.to_owned()), text.trim().trim_end_matches([';', ' ']))
            }
            None if line.ends_with(':') => (None, line),
            None => continue,
        };
        let mut pieces = text.split(".L_x_");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            let next = labels.len();
            text += &format!(
                ".L{}{rest}",
                labels.entry(piece[..piece.len() - rest.len()].to_owned()).or_insert(next)
            );
        }
        lines.push(Line { address, text, origin: origin.clone() });
    }
    // The code is padded to a round size.
    while lines.last().is_some_and(|line| line.text == "NOP" || line.address.is_none()) {
        lines.pop();
    }
    lines
}

/// The symbol of the kernel in a text of PTX whose demangled name is `name`.
pub fn entry_named(ptx: &str, name: &str) -> Option<String> {
    entries(ptx).find(|symbol| demangle(symbol) == name).map(str::to_owned)
}

/// The symbols of the kernels that a text of PTX defines. It may declare others too.
pub(crate) fn entries(ptx: &str) -> impl Iterator<Item = &str> {
    let definitions = ptx.split(".entry ").skip(1).filter(|rest| has_body(rest));
    definitions.filter_map(|rest| rest.split(['(', '\n', ' ']).next())
}

/// Whether the function that `text` starts with is defined there, and not only declared.
fn has_body(text: &str) -> bool {
    text.find(['{', ';']).is_some_and(|at| text[at..].starts_with('{'))
}

/// The kernel `symbol` in a text of PTX, if it is defined there.
pub fn ptx_listing(ptx: &str, symbol: &str) -> Option<Vec<Line>> {
    let files: HashMap<&str, &str> = (ptx.lines())
        .filter_map(|line| {
            let (number, rest) =
                line.trim().strip_prefix(".file")?.trim().split_once([' ', '\t'])?;
            Some((number, rest.split('"').nth(1)?))
        })
        .collect();
    let head = format!(".entry {symbol}");
    let is_definition =
        |rest: &&str| rest[head.len()..].starts_with(['(', '\n', ' ']) && has_body(rest);
    let text = ptx.match_indices(&head).map(|(at, _)| &ptx[at..]).find(is_definition)?;
    let (mut lines, mut origin, mut depth) = (Vec::new(), None, 0);
    for line in text
        .lines()
        .map(|line| line.split("//").next().unwrap_or_default().trim())
        .filter(|line| !line.is_empty())
    {
        let mut words = line.split_whitespace();
        if words.next() == Some(".loc") {
            let (file, number) = (
                words.next().and_then(|word| files.get(word)),
                words.next().and_then(|word| word.parse().ok()),
            );
            origin = file
                .zip(number)
                .filter(|(_, number)| *number > 0)
                .map(|(file, number)| ((*file).to_owned(), number))
                .or(origin);
            continue;
        }
        // Labels have the number of their function, which changes when another is added.
        let mut pieces = line.split("$L__BB");
        let first = pieces.next().unwrap_or_default().to_owned();
        let text = pieces.fold(first, |text, piece| {
            text + "$L__BB" + piece.trim_start_matches(|c: char| c.is_ascii_digit())
        });
        lines.push(Line {
            address: None,
            text: text.split_whitespace().collect::<Vec<_>>().join(" "),
            origin: origin.clone(),
        });
        depth += line.matches('{').count() as i64 - line.matches('}').count() as i64;
        if depth == 0 && line.ends_with('}') {
            break;
        }
    }
    Some(lines)
}

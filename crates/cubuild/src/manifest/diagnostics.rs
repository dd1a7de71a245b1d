//! Faults of a manifest, shown with a caret.

use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{Level, Renderer, Snippet};

use super::tree::{File, Node, Place};
use crate::error::{Fault, ManifestError, Position};

/// More than these would hide the first, which is often the cause of the rest.
const MAX_SHOWN: usize = 50;

/// A longer line is named, and not shown.
const MAX_LINE: usize = 400;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Diagnostic {
    pub(super) place: Option<Place>,
    pub(super) message: String,
}

impl From<(Place, String)> for Diagnostic {
    fn from((place, message): (Place, String)) -> Self {
        Self { place: Some(place), message }
    }
}

impl Diagnostic {
    pub(super) fn at(node: &Node, message: impl ToString) -> Self {
        Self { place: Some(node.place.clone()), message: message.to_string() }
    }
}

/// All diagnostics in the order of their places. The first lacks its `error:`, as any error's text does.
pub(super) fn report(mut diagnostics: Vec<Diagnostic>, files: &[Arc<File>]) -> ManifestError {
    diagnostics.sort_by_key(|diagnostic| {
        (
            diagnostic.place.as_ref().map(|(file, span)| (*file, span.start)),
            diagnostic.message.clone(),
        )
    });
    diagnostics.dedup();
    let shown = diagnostics.iter().take(MAX_SHOWN).map(|Diagnostic { place, message }| {
        let located = place.as_ref().map(|(file, span)| render(message, &files[*file], span));
        let (position, text) = located.unzip();
        (Fault { message: message.clone(), position }, text.unwrap_or(format!("error: {message}")))
    });
    let (faults, mut parts): (Vec<Fault>, Vec<String>) = shown.unzip();
    if diagnostics.len() > MAX_SHOWN {
        parts.push(format!("{} more errors are not shown", diagnostics.len() - MAX_SHOWN));
    }
    ManifestError { faults, text: parts.join("\n\n").trim_start_matches("error: ").to_owned() }
}

/// The position of `span` in `file`, and `message` with a caret there.
fn render(message: &str, file: &File, span: &Range<usize>) -> (Position, String) {
    let File { path, text, .. } = file;
    let start =
        (0..=span.start.min(text.len())).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    let number = text[..line_start].matches('\n').count() + 1;
    let from = (start - line_start).min(line.len());
    let to = (span.end.saturating_sub(line_start).clamp(from, line.len())..=line.len())
        .find(|at| line.is_char_boundary(*at))
        .unwrap_or(from);
    let column = line[..from].chars().count() + 1;
    let position = Position { file: path.to_string(), line: number, column };
    // The renderer panics when it cuts a long line or its indentation in the wrong place.
    let indentation = &line[..line.len() - line.trim_start().len()];
    let cut =
        indentation.len() > 20 && (from < indentation.len() || indentation.contains(|c| c != ' '));
    if line.is_empty() || line.len() > MAX_LINE || cut {
        return (position, format!("error: {message}\n --> {path}:{number}:{column}"));
    }
    let snippet = Snippet::source(line)
        .line_start(number)
        .origin(path.as_str())
        .annotation(Level::Error.span(from..to));
    let renderer = Renderer::plain().term_width(MAX_LINE * 5);
    let shown = renderer.render(Level::Error.title(message).snippet(snippet)).to_string();
    (position, shown.trim_end_matches([' ', '|', '\n']).to_owned())
}

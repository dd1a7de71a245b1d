//! Faults of a manifest, shown with a caret.

use std::sync::Arc;

use annotate_snippets::{Level, Renderer, Snippet};

use super::tree::{File, Node, Place};

/// More than these would hide the first, which is often the cause of the rest.
const MAX_SHOWN: usize = 50;

/// A longer line is named, and not shown.
const MAX_LINE: usize = 400;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Diagnostic {
    pub(super) place: Option<Place>,
    pub(super) message: String,
}

impl Diagnostic {
    pub(super) fn at(node: &Node, message: impl ToString) -> Self {
        Self { place: Some(node.place.clone()), message: message.to_string() }
    }
}

/// All diagnostics in the order of their places. The first lacks its `error:`, as any error's text does.
pub(super) fn render(mut diagnostics: Vec<Diagnostic>, files: &[Arc<File>]) -> String {
    diagnostics.sort_by_key(|diagnostic| {
        (
            diagnostic.place.as_ref().map(|(file, span)| (*file, span.start)),
            diagnostic.message.clone(),
        )
    });
    diagnostics.dedup();
    let mut parts: Vec<String> = diagnostics
        .iter()
        .take(MAX_SHOWN)
        .map(|diagnostic| render_one(diagnostic, files))
        .collect();
    parts.extend(
        (diagnostics.len() > MAX_SHOWN)
            .then(|| format!("{} more errors are not shown", diagnostics.len() - MAX_SHOWN)),
    );
    parts.join("\n\n").trim_start_matches("error: ").to_owned()
}

fn render_one(Diagnostic { place, message }: &Diagnostic, files: &[Arc<File>]) -> String {
    let Some((file, span)) = place else { return format!("error: {message}") };
    let File { path, text, .. } = &*files[*file];
    let start =
        (0..=span.start.min(text.len())).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
    let line = text[line_start..].lines().next().unwrap_or_default();
    let number = text[..line_start].matches('\n').count() + 1;
    let from = (start - line_start).min(line.len());
    let to = (span.end.saturating_sub(line_start).clamp(from, line.len())..=line.len())
        .find(|at| line.is_char_boundary(*at))
        .unwrap_or(from);
    // The renderer panics when it cuts a long line or its indentation in the wrong place.
    let indentation = &line[..line.len() - line.trim_start().len()];
    let cut =
        indentation.len() > 20 && (from < indentation.len() || indentation.contains(|c| c != ' '));
    if line.is_empty() || line.len() > MAX_LINE || cut {
        return format!(
            "error: {message}\n --> {path}:{number}:{}",
            line[..from].chars().count() + 1
        );
    }
    let snippet = Snippet::source(line)
        .line_start(number)
        .origin(path.as_str())
        .annotation(Level::Error.span(from..to));
    Renderer::plain()
        .term_width(MAX_LINE * 5)
        .render(Level::Error.title(message).snippet(snippet))
        .to_string()
        .trim_end_matches([' ', '|', '\n'])
        .to_owned()
}

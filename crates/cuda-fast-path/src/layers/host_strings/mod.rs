//! Keys for cicc without the paths that only host code prints, as `__FILE__` in a check.
//!
//! cicc reads the host code too, so such a path makes its text differ between checkouts. `cxx-prune` finds
//! the literals on which no type and no constant can depend, and the text's digests get the names of the
//! roots in those. cicc itself reads the text as it is. If device code prints such a literal, the PTX holds
//! the whole path. That is seen, and ties the result to its root.

#[cfg(test)]
mod tests;

use cubuild_engine::{OutputFormat, Roots, Summary, Workplace};
use nvcc_phases::Phase;

use crate::format::{Format, Mark};
use crate::pipeline::Pipeline;

/// The summary by which cicc's result is to be cached, if `preprocess` has written a text with this one.
pub(crate) async fn leave_out(
    pipeline: &Pipeline<'_>,
    preprocess: &Phase,
    text: Summary,
) -> Summary {
    let is_of_use = pipeline.use_cache
        && preprocess.arch.is_some()
        && !text.roots_in_code.is_empty()
        && !Mark::SeesPaths.is_on(text)
        && !pipeline.phases.may_hide_paths_in_device_code();
    if !is_of_use {
        return text;
    }
    let path = preprocess.outputs[0].clone();
    let summarize = move |place: &Workplace<'_>| {
        let hidden = with_names_of_roots(&place.read(&path)?, &place.roots);
        Ok(hidden.map(|hidden| Format::Source.summarize(&hidden, &place.roots).0))
    };
    match pipeline.context.compute("leave out the host's strings", summarize).await {
        Some(hidden) => Summary { marks: text.marks, roots: text.roots, ..hidden },
        None => text,
    }
}

/// `text` with names for the roots in those literals. There is none if that would change nothing.
fn with_names_of_roots(text: &[u8], roots: &Roots) -> Option<Vec<u8>> {
    let has_path =
        |literal: &[u8]| literal.contains(&b'/') && !roots.mentioned_in(literal).is_empty();
    let literals = cxx_prune::run_time_strings(text, has_path).ok()?;
    let (mut hidden, mut from) = (Vec::with_capacity(text.len()), 0);
    for literal in literals {
        hidden.extend_from_slice(&text[from..literal.start]);
        from = literal.end;
        hidden.extend(roots.hide_absolute_paths(str::from_utf8(&text[literal]).ok()?).bytes());
    }
    (from > 0).then(|| [&hidden, &text[from..]].concat())
}

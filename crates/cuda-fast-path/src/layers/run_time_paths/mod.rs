//! Summaries of preprocessed text without the paths that no compiler can compute with.
//!
//! `cxx-prune` finds the literals and the built-ins on which no type and no constant can depend. The tools
//! read the text as it is, and only its summary changes:
//!
//! - A built-in that nothing evaluates is left out.
//! - cicc has no use for what host code only hands on, as `__FILE__` in a check. So for cicc such a built-in is
//!   left out, and such a literal gets the names of the roots. If device code prints the literal, the PTX holds the
//!   whole path. That is seen, and ties the result to its root.
//! - The host compiler alone evaluates such a built-in, and applies its prefix maps. A mark says so.

#[cfg(test)]
mod tests;

use std::ops::Range;

use cubuild_engine::{OutputFormat, Roots, Summary, Workplace};
use cxx_prune::Reader;
use nvcc_phases::Phase;

use crate::format::{Format, Mark};
use crate::layers::pruning::host_bodies;
use crate::pipeline::Pipeline;

/// Who reads a text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Half {
    Host,
    Device,
    /// The device's half, if a path in its output could go unseen.
    OpaqueDevice,
}

/// The summary by which results are to be cached, if `preprocess` has written a text with this one.
pub(crate) async fn leave_out(
    pipeline: &Pipeline<'_>,
    preprocess: &Phase,
    text: Summary,
) -> Summary {
    let half = match preprocess.arch {
        None => Half::Host,
        Some(_) if pipeline.phases.may_hide_paths_in_device_code() => Half::OpaqueDevice,
        Some(_) => Half::Device,
    };
    if !pipeline.use_cache || !may_change(text, half) {
        return text;
    }
    let path = preprocess.outputs[0].clone();
    let is_divided = half == Half::Host && Mark::IsPruned.is_on(text);
    let summarize = move |place: &Workplace<'_>| {
        let whole =
            if is_divided { host_bodies::read_whole(place, &path)? } else { place.read(&path)? };
        Ok(summarize(&whole, text, half, &place.roots))
    };
    pipeline.context.compute("leave out paths", summarize).await
}

fn may_change(text: Summary, half: Half) -> bool {
    Mark::SeesPaths.is_on(text) || half == Half::Device && !text.roots_in_code.is_empty()
}

/// What becomes of the `plain` summary of `text`.
pub(crate) fn summarize(text: &[u8], plain: Summary, half: Half, roots: &Roots) -> Summary {
    let has_path = |literal: &[u8]| {
        half == Half::Device && literal.contains(&b'/') && !roots.mentioned_in(literal).is_empty()
    };
    let reader = if half == Half::Host { Reader::CudaHost } else { Reader::CudaDevice };
    let found = may_change(plain, half)
        .then(|| cxx_prune::run_time_paths(text, reader, has_path).ok())
        .flatten();
    let Some(cxx_prune::RunTimePaths { literals, built_ins }) = found else { return plain };
    let is_evaluated = half == Half::Host && !built_ins.for_running.is_empty();
    let hide = |range: Range<usize>| {
        Some((range.clone(), roots.hide_absolute_paths(str::from_utf8(&text[range]).ok()?)))
    };
    let blanks = built_ins.unused.into_iter().chain(built_ins.for_running).map(|range| {
        // The rest of its name tells it from the others.
        (range.start..range.start + "__".len(), String::new())
    });
    let mut edits: Vec<(Range<usize>, String)> =
        blanks.chain(literals.into_iter().filter_map(hide)).collect();
    edits.sort_unstable_by_key(|(range, _)| range.start);
    if edits.is_empty() {
        return plain;
    }
    let (mut edited, mut from) = (Vec::with_capacity(text.len()), 0);
    for (range, new) in edits {
        edited.extend_from_slice(&text[from..range.start]);
        edited.extend(b"\x01".iter().chain(new.as_bytes()));
        from = range.end;
    }
    edited.extend_from_slice(&text[from..]);
    let (summary, _) = Format::Source.summarize(&edited, roots);
    Summary {
        roots: plain.roots,
        loose_digest: summary.loose_digest.filter(|_| !is_evaluated),
        marks: summary.marks
            | Mark::IsPruned.bit_if(Mark::IsPruned.is_on(plain))
            | Mark::HostSeesPaths.bit_if(is_evaluated),
        ..summary
    }
}

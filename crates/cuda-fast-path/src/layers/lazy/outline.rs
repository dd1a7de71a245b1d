//! What the layers for ordinary objects do otherwise for a lazy one.

use cubuild_engine::{OutputFormat, Summary, Workplace};
use cxx_prune::{Gate, Reader};
use nvcc_phases::{Host, Phase};

use crate::format::Format;
use crate::layers::pruning::origins::Origins;
use crate::pipeline::{PhaseFailed, Pipeline};

/// To a check, the error in a kernel is an answer.
pub(super) const MAY_BE_A_CHECK: &str = "it may be a configure check";

/// Takes the device's statements out of the text that a preprocessor has written, and returns its new summary.
pub(crate) async fn of_phase(
    pipeline: &Pipeline<'_>,
    phase: &Phase,
) -> Result<Summary, PhaseFailed> {
    let (context, path) = (pipeline.context, phase.outputs[0].clone());
    let has_ids = phase.arch.is_some() && pipeline.phases.has_constexpr_if();
    let gate = if has_ids { Gate::ById } else { Gate::None };
    let may_be_a_check = context.options.has_new_sources;
    let mut origins = Origins::new(context.request.graph.toolkit_root.clone(), Reader::CudaHost);
    let outline = move |place: &Workplace<'_>| {
        let origin_of =
            |name: &[u8], is_system| origins.of(place, &String::from_utf8_lossy(name), is_system);
        let text = match cxx_prune::outline(&place.read(&path)?, gate, origin_of) {
            Ok(outline) if outline.is_like_a_check && may_be_a_check => {
                Err(MAY_BE_A_CHECK.to_owned())
            }
            outline => outline.map(|outline| outline.text).map_err(|why| why.to_string()),
        };
        text.iter().try_for_each(|text| place.write(&path, text))?;
        Ok(text.map(|text| Format::Source.summarize(&text, &place.roots).0))
    };
    context.compute("outline", outline).await.map_err(|why| give_up(pipeline, &why))
}

/// Has the stubs register nothing, and returns the new summary of the empty fatbin that they include.
pub(crate) async fn override_stubs(
    pipeline: &Pipeline<'_>,
    host: &Host,
) -> Result<Summary, PhaseFailed> {
    let path = host.fatbin.clone();
    let rewrite = move |place: &Workplace<'_>| {
        let text = nvcc_phases::with_stub_overrides(&String::from_utf8_lossy(&place.read(&path)?));
        text.iter().try_for_each(|text| place.write(&path, text.as_bytes()))?;
        Ok(text.map(|text| Format::Any.summarize(text.as_bytes(), &place.roots).0))
    };
    let summary = pipeline.context.compute("override the stubs", rewrite).await;
    summary.ok_or_else(|| give_up(pipeline, "fatbinary's output is not understood"))
}

/// Notes why the object cannot be lazy.
pub(super) fn give_up(pipeline: &Pipeline<'_>, why: &str) -> PhaseFailed {
    pipeline.log.borrow_mut().why_not_lazy = Some(why.to_owned());
    PhaseFailed
}

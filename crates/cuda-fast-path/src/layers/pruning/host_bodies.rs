//! The bodies that cudafe++ is spared. They wait in a file beside its text, until it has run.

use std::ops::Range;

use cubuild_engine::{OutputFormat, RunResult, Summary, Workplace};
use cuda_model::BuildError;
use nvcc_phases::Host;

use crate::format::Mark;
use crate::pipeline::{PhaseFailed, Pipeline};

fn file_beside(text: &str) -> String {
    format!("{text}.bodies")
}

/// Writes a pruned text for cudafe++ to `path`, without the `bodies` in it.
pub(super) fn write_apart(
    place: &Workplace<'_>,
    path: &str,
    text: &[u8],
    bodies: &[Range<usize>],
) -> Result<(), BuildError> {
    let divided = nvcc_phases::take_bodies_out(text, bodies);
    place.write(&format!("{path}.whole"), text)?;
    place.write(&file_beside(path), &divided.bodies)?;
    place.write(path, &divided.text)
}

/// The pruned text that has been written to `path` in that way, with its bodies.
pub(crate) fn read_whole(place: &Workplace<'_>, path: &str) -> Result<Vec<u8>, BuildError> {
    place.read(&format!("{path}.whole"))
}

/// Completes what cudafe++ has just made of `text`. A failure is entered in the log as its own.
pub(crate) async fn put_back(
    pipeline: &Pipeline<'_>,
    host: &Host,
    text: Summary,
    result: RunResult,
) -> Result<RunResult, PhaseFailed> {
    if !Mark::IsPruned.is_on(text) {
        return Ok(result);
    }
    let bodies = file_beside(&host.preprocess.outputs[0]);
    let (code, format) = (host.front_end.outputs[0].clone(), pipeline.format_of_host_code());
    let put_back = move |place: &Workplace<'_>| {
        let whole = nvcc_phases::put_bodies_back(&place.read(&code)?, &place.read(&bodies)?);
        whole.iter().try_for_each(|bytes| place.write(&code, bytes))?;
        Ok(whole.map(|bytes| format.summarize(&bytes, &place.roots).0))
    };
    match pipeline.context.compute("put the bodies back", put_back).await {
        Ok(summary) => Ok(RunResult { summaries: vec![summary], ..result }),
        Err(why) => {
            let failed = RunResult { code: 1, printed: why.to_string(), ..result };
            pipeline.record_and_check(&host.front_end, failed)
        }
    }
}

//! What a compile promises the others when it starts: that it will show them the heads of its inputs.
//!
//! Compiles can share a head only if they know of each other, so each waits for the promises of those
//! that started before it. A promise is handed down to the code that can keep it, and ends when it is
//! dropped. So a cache hit or a failure lets the others go on, with nothing to remember.

use nvcc_phases::Tool;

use crate::context::CompileContext;
use crate::layers::warm_front_ends::choice::Promise;

/// The promises of one compile. The default is none.
#[derive(Default)]
pub(crate) struct Promises {
    pub(crate) preprocess: Promise,
    pub(crate) front_end: Promise,
    pub(crate) cicc: Promise,
}

impl Promises {
    pub(crate) fn make(context: &CompileContext<'_>) -> Self {
        let promise =
            |tool| context.member.as_ref().map(|member| member.promise(tool)).unwrap_or_default();
        Self {
            preprocess: promise(Tool::Preprocess),
            front_end: promise(Tool::FrontEnd),
            cicc: promise(Tool::Cicc),
        }
    }
}

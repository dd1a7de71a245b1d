//! What lets the result of a launched command serve in another directory or checkout.
//!
//! A planned compile has a name that is the same in every checkout, and flags that keep paths out of
//! its object. A launched one has neither, so both must be dealt with here.
//!
//! **Paths.** A result is tied to each root whose path may have reached it. Without debug or line
//! information, a path gets in through `__FILE__` and its kin alone, and the preprocessed text shows
//! which did. For a host compile that text is made only if the command spells out a root that holds
//! code which was read. With such information, or with a built-in that tells a file's name, every
//! root counts that holds such code. The host's debug information names the working directory too.
//!
//! **The module id.** It derives from the absolute paths of the source and the output, so that no
//! two objects of a program share one. A hit has the id of another place, which goes on using it.
//! So the names in the object's host half get this place's id, and nothing else of it is seen by a
//! linker. That does not do for relocatable device code, whose names are compressed. Such a result
//! serves elsewhere only if its id derives from its contents as well, so that no other code ever
//! has it, and if two copies of it could not be linked anyway. The id of a first build is made so.
//! After an edit the id is the place's again, since phases are cached by it.

use std::sync::Arc;

use cubuild_os::{Digest, Hasher};
use cuda_arch::nvcc::Artifact;
use cuda_model::CompileHints;
use nvcc_phases::{Driver, Invocation, PathUse, Phases, Tool};

use crate::expand::context::Context;
use crate::expand::phases::Pipeline;
use crate::footprint::Footprint;
use crate::options::Launching;
use crate::roots::{Root, RootSet};
use crate::step::{Format, HeaderList, Outcome, Output, Role, Step};

/// What a compile has shown of the ways by which paths get into its output.
#[derive(Debug, Clone, Copy)]
pub(in crate::expand) struct Exposure {
    pub(in crate::expand) paths: PathUse,
    /// Whether the output may name the working directory although no file in it was read.
    pub(in crate::expand) names_working_dir: bool,
    /// The roots whose paths stand in the preprocessed code, if that has been seen.
    pub(in crate::expand) in_code: Option<RootSet>,
}

/// What it takes for another place to use a compile's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::expand) enum Transfer {
    /// Nothing. It has no module id, or is never linked.
    AsItIs,
    /// The module id in its host half must be replaced.
    Renamed,
    /// Its module id must derive from its contents.
    ByContents,
    Impossible,
}

impl Transfer {
    pub(in crate::expand) fn of(invocation: Option<&Invocation>, host_flags: &[String]) -> Self {
        let Some(invocation) = invocation else { return Self::AsItIs };
        match (invocation.artifact() == Artifact::Object, invocation.is_separable()) {
            // The host's LTO keeps its names in a format of its own.
            (true, _) if host_flags.iter().any(|flag| flag.starts_with("-flto")) => {
                Self::Impossible
            }
            (true, false) => Self::Renamed,
            (true, true) => Self::ByContents,
            (false, false) => Self::AsItIs,
            (false, true) => Self::Impossible,
        }
    }
}

/// The roots of the user's own files that the result of a launched compile is tied to.
///
/// It is tied to those in `known` anyway. What else the answer rests on is added to `footprint`.
pub(super) async fn ties(
    context: &Context<'_>,
    launching: &Launching,
    footprint: &mut Arc<Footprint>,
    exposure: Exposure,
    known: RootSet,
) -> RootSet {
    let own = RootSet::of(&[Root::Checkout, Root::Sources]);
    if exposure.paths != PathUse::None {
        let roots = context.find_roots_of_code(footprint).await;
        return if exposure.names_working_dir {
            roots | RootSet::of(&[Root::Checkout])
        } else {
            roots
        };
    }
    if let Some(roots) = exposure.in_code {
        return roots & own;
    }
    let dirs = [
        (Root::Checkout, Some(context.layout.root())),
        (Root::Sources, launching.source_root.as_deref()),
    ];
    let is_spelled = |dir: &str| context.action.args.iter().any(|word| word.contains(dir));
    let spelled = dirs.into_iter().filter(|(_, dir)| dir.is_some_and(is_spelled));
    let spelled = RootSet::of(&spelled.map(|(root, _)| root).collect::<Vec<_>>());
    let suspects = context.find_roots_of_code(footprint).await & spelled;
    if suspects & known == suspects {
        return suspects;
    }
    match preprocess_host_source(context).await {
        Some(text) if !text.summary(0).sees_paths => {
            *footprint = context.join(vec![footprint.clone(), text.footprint.clone()]).await;
            text.summary(0).roots_in_code & own
        }
        _ => suspects,
    }
}

/// Runs the preprocessor of a compile by GCC or clang once more, to see its text.
async fn preprocess_host_source(context: &Context<'_>) -> Option<Outcome> {
    let args = &context.action.args;
    Driver::of(args.first()?).filter(|driver| *driver != Driver::Nvcc)?;
    let (text, output) = (context.private("text.ii"), args.iter().rposition(|word| word == "-o")?);
    let words = args[..output].iter().map(|word| if word == "-c" { "-E" } else { word });
    let args: Vec<String> = words.chain(["-o", &text]).map(str::to_owned).collect();
    let step = Step {
        outputs: vec![Output::new(text, Format::Source).summarized()],
        header_list: HeaderList::LineMarkers,
        ..Step::new(Role::Phase(Tool::Preprocess), args, context.action)
    };
    context.run(step).await.into_result().ok()
}

/// An identity that derives from all that the source includes, as well as from its place.
///
/// There is none if the preprocessor fails, which the compile itself will then report.
pub(in crate::expand) async fn identity_by_contents(
    context: &Context<'_>,
    hints: &CompileHints,
    phases: &Phases,
) -> Option<String> {
    let preprocess = &phases.host.as_ref()?.preprocess;
    let pipeline = Pipeline::new(context, phases, Output::new("", Format::Any), false, false);
    let outcome = context.run(pipeline.step(preprocess)).await.into_result().ok()?;
    let mut files: Vec<Digest> = outcome.footprint.files_read().map(|(_, digest)| digest).collect();
    files.sort_unstable();
    let mut contents = Hasher::default();
    contents.all(&context.action.args).add(outcome.summary(0).digest).all(files);
    Some(format!("{}\n{}", hints.identity, contents.finish()))
}

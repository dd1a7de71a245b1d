//! Front ends that read the preprocessed text without the declarations of libraries that it cannot reach.
//!
//! The argument that the program stays the same is in the crate `cxx-prune`. This layer adds the rest:
//!
//! - A pruned text takes the place of the preprocessor's, so all later keys are made of what the tools
//!   really read. Whether a text is pruned depends only on itself and on the flags, so an object is the
//!   same in every build by one program.
//! - cudafe++ reads that text without the bodies that only the host compiler needs (`host_bodies`).
//! - A source is not pruned under a flag that makes unused code count, nor if it may be a build system's
//!   check, for which an error in a header is an answer.
//! - If a pruned compile fails, or calls something in a library unused, the whole text is compiled, and
//!   only its messages are shown.

mod flags;
pub(crate) mod host_bodies;
pub(crate) mod origins;
pub(crate) mod source;
#[cfg(test)]
mod tests;

use cubuild_engine::{OutputFormat, Summary, Workplace};
use cubuild_os::IS_OPTIMIZED;
use cuda_model::BuildError;
use cxx_prune::{Decline, Options, Pruned, Reader};
use nvcc_phases::{Phase, Tool};

use self::origins::Origins;
use crate::context::CompileContext;
use crate::format::{Format, Mark};
use crate::pipeline::Pipeline;
use crate::shortcut::Shortcut;

/// The tokens that must go from a CUDA source, to make up for a shorter head in common with others.
const LEAST_LOSS_OF_CUDA: usize = 100_000;

/// No text has more tokens than one for so many of its bytes, or hardly so.
const BYTES_PER_TOKEN: usize = 4;

/// Unless cubuild itself is optimised, pruning takes so long that only a text like torch's makes up for it.
const FEWEST_BYTES_UNOPTIMIZED: usize = 15_000_000;

/// What is in the paths of the programs with which CMake, Meson and Autoconf try a compiler.
const PATHS_OF_CHECKS: [&str; 4] = ["/CMakeScratch/", "/CMakeTmp/", "/meson-private/", "conftest."];

/// What is in a warning of GCC, clang or nvcc about a declaration that nothing uses or defines.
const WARNINGS_OF_DISUSE: [&str; 7] = [
    "-Wunused",
    "-Wunneeded",
    "-Wundefined-in",
    "never referenced",
    "never used",
    "never defined",
    "not defined",
];

/// What has come of the attempt to prune a text.
#[derive(Debug, Clone)]
pub(crate) enum Outcome {
    /// The file holds the pruned text now.
    Pruned {
        summary: Summary,
        percent_lost: usize,
    },
    TooShort,
    Declined(String),
}

/// How one text is to be pruned. It goes to a worker.
struct Task {
    path: String,
    options: Options,
    origins: Origins,
    /// Whether short programs are pruned too.
    is_eager: bool,
}

/// Prunes the text that a preprocessor has just written, and returns its new summary.
pub(crate) async fn of_phase(pipeline: &Pipeline<'_>, phase: &Phase) -> Option<Summary> {
    let context = pipeline.context;
    let text =
        phase.arch.map_or("the host's text".to_owned(), |arch| format!("the text for {arch}"));
    let outcome = match options(pipeline, phase) {
        Ok(options) => {
            let task = Task::new(context, &phase.outputs[0], options);
            context.compute("prune", move |place| task.run(place, |_| None)).await
        }
        Err(why) => Outcome::Declined(why?),
    };
    outcome.explained(context, &text)
}

/// All that decides over the pruning of a preprocessor's text, besides that text.
pub(crate) fn setting(pipeline: &Pipeline<'_>, phase: &Phase) -> String {
    format!("{:?} {IS_OPTIMIZED}", options(pipeline, phase).ok())
}

/// Why the results and the messages of a compile cannot stand, if it was pruned.
pub(crate) async fn objection(pipeline: &Pipeline<'_>) -> Option<&'static str> {
    let paths = {
        let log = pipeline.log.borrow();
        let reads_text = |tool| matches!(tool, Tool::FrontEnd | Tool::Cicc | Tool::HostCompile);
        let readers = log.entries.iter().filter(|entry| log.is_pruned && reads_text(entry.tool));
        if readers.clone().any(|entry| entry.code != 0) {
            return Some("it has failed");
        }
        let lines = readers.flat_map(|entry| entry.printed.lines());
        lines.filter_map(place_of_disuse).collect::<Vec<_>>()
    };
    if paths.is_empty() {
        return None;
    }
    let source = pipeline.context.layout.absolute(&pipeline.context.hints.source);
    let are_own = move |place: &Workplace<'_>| {
        Ok(paths.iter().all(|path| place.is_projects_own(path) || place.path(path) == source))
    };
    let are_own = pipeline.context.compute("place the warnings", are_own).await;
    (!are_own).then_some("a library's declaration is called unused")
}

/// The file that a line of messages is about, if it says that something there is unused.
fn place_of_disuse(line: &str) -> Option<String> {
    let is_one =
        !line.starts_with(' ') && WARNINGS_OF_DISUSE.iter().any(|sign| line.contains(sign));
    // Each code of a colour ends with a letter.
    let mut pieces = line.split('\x1b');
    let first = pieces.next().filter(|_| is_one)?;
    let plain = pieces.filter_map(|piece| Some(piece.split_once(['m', 'K'])?.1));
    let line: String = std::iter::once(first).chain(plain).collect();
    line.split([':', '(']).next().map(str::to_owned)
}

/// How a preprocessor's text is to be pruned. The error has the reason if the user needs one.
fn options(pipeline: &Pipeline<'_>, phase: &Phase) -> Result<Options, Option<String>> {
    let (context, phases) = (pipeline.context, pipeline.phases);
    if !pipeline.may_prune {
        return Err(None);
    }
    check_compile(context)?;
    let host_flags = phases.host.as_ref().map_or(&phase.args, |host| &host.compile.args);
    let mut device_flags = phases.devices.iter().flat_map(|device| &device.cicc.args);
    let unknown =
        [Tool::Preprocess, Tool::Cicc, Tool::HostCompile].map(|tool| phases.unknown_flag(tool));
    let needs_all = (host_flags.iter().find(|flag| flags::needs_whole_text(flag)))
        .or_else(|| device_flags.find(|flag| flags::cicc_needs_whole_text(flag)));
    if let Some(flag) = unknown.into_iter().flatten().chain(needs_all.map(String::as_str)).next() {
        return Err(Some(because_of(flag)));
    }
    Ok(Options {
        reader: if phase.arch.is_some() { Reader::CudaDevice } else { Reader::CudaHost },
        has_debug_information: phase.arch.is_none() && flags::has_debug_information(host_flags),
        lists_device_names: phase.arch.is_none()
            && phases
                .host
                .as_ref()
                .is_some_and(|host| flags::has_device_link(&host.front_end.args)),
        least_loss: if context.options.eager { 1 } else { LEAST_LOSS_OF_CUDA },
    })
}

fn because_of(flag: &str) -> String {
    format!("under `{flag}`, unused code may count")
}

/// Fails if pruning is switched off, or with a reason if the compile may be a check.
fn check_compile(context: &CompileContext<'_>) -> Result<(), Option<String>> {
    if !context.options.allows(Shortcut::Pruning) {
        Err(None)
    } else if may_be_a_check(context) {
        Err(Some("it may be a configure check".to_owned()))
    } else {
        Ok(())
    }
}

/// Whether the compile is one of cubuild's checks, or has the paths of another build system's.
pub(crate) fn may_be_a_check(context: &CompileContext<'_>) -> bool {
    let paths =
        [&context.hints.source, &context.action.outputs[0]].map(|it| context.layout.absolute(it));
    context.action.asks
        || PATHS_OF_CHECKS.iter().any(|part| paths.iter().any(|it| it.contains(part)))
}

impl Task {
    fn new(context: &CompileContext<'_>, path: &str, options: Options) -> Self {
        let origins = Origins::new(context.request.graph.toolkit_root.clone(), options.reader);
        Self { path: path.to_owned(), options, origins, is_eager: context.options.eager }
    }

    /// Replaces the text by the pruned one, unless there is an `objection` to that.
    fn run(
        mut self,
        place: &Workplace<'_>,
        objection: impl FnOnce(&Pruned) -> Option<&'static str>,
    ) -> Result<Outcome, BuildError> {
        let text = place.read(&self.path)?;
        let is_too_slow = !IS_OPTIMIZED && !self.is_eager && text.len() < FEWEST_BYTES_UNOPTIMIZED;
        if is_too_slow || text.len() / BYTES_PER_TOKEN < self.options.least_loss {
            return Ok(Outcome::TooShort);
        }
        let origin_of = |name: &[u8], is_system| {
            self.origins.of(place, &String::from_utf8_lossy(name), is_system)
        };
        let pruned = match cxx_prune::prune(&text, self.options, origin_of) {
            Ok(pruned) => pruned,
            Err(Decline::TooLittle) => return Ok(Outcome::TooShort),
            Err(why) => return Ok(Outcome::Declined(why.to_string())),
        };
        let as_check = (pruned.is_like_a_check && !self.is_eager)
            .then_some("its own code is as short as a configure check");
        if let Some(why) = as_check.or_else(|| objection(&pruned)) {
            return Ok(Outcome::Declined(why.to_owned()));
        }
        match self.options.reader {
            Reader::CudaHost => {
                host_bodies::write_apart(place, &self.path, &pruned.text, &pruned.host_bodies)?
            }
            _ => place.write(&self.path, &pruned.text)?,
        }
        let (mut summary, _) = Format::Source.summarize(&pruned.text, &place.roots);
        summary.marks |= Mark::IsPruned.bit_if(true);
        Ok(Outcome::Pruned { summary, percent_lost: pruned.lost * 100 / pruned.tokens })
    }
}

impl Outcome {
    /// Tells of itself under `--explain`, and gives the summary of the pruned text if there is one.
    fn explained(self, context: &CompileContext<'_>, text: &str) -> Option<Summary> {
        match self {
            Self::Pruned { summary, percent_lost } => {
                context.explain(format!("{text} is pruned by {percent_lost}%"));
                return Some(summary);
            }
            Self::Declined(why) => context.explain(format!("{text} is not pruned: {why}")),
            Self::TooShort => context.explain(format!("{text} is not pruned: too little would go")),
        }
        None
    }
}

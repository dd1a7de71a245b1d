//! A C++ source, compiled in two runs of GCC with pruning between them.
//!
//! GCC's messages for preprocessed text are not quite those for the source, since macros, comments and
//! columns are gone. So a result counts only if both runs were silent, and if neither of the two warnings
//! is in question that GCC gives only for a source. Code that can see its columns is not pruned.

use cubuild_engine::{Command, HeaderList, Output, RunResult};
use cubuild_os::search;
use cuda_model::Language;
use cxx_prune::{Options, Pruned, Reader};
use nvcc_phases::{Driver, PathUse, path_use};

use super::{Outcome, Task, because_of, check_compile, flags};
use crate::context::CompileContext;

/// The tokens that must go, for two runs to be faster than one.
const LEAST_LOSS: usize = 60_000;

/// What a text has if its code can ask for a column.
const SEES_COLUMNS: [&str; 2] = ["__builtin_COLUMN", "__builtin_source_location"];

/// The line marker that only clang writes.
const OF_CLANG: &str = "# 1 \"<built-in>\" 1";

/// The two commands that stand for a compile. The text between them is pruned.
pub(crate) struct Steps {
    pub(crate) preprocess: Command,
    pub(crate) compile: Command,
}

/// Does the work of `command`, which compiles a source, if that can be pruned and has no messages.
pub(crate) async fn compile(
    context: &CompileContext<'_>,
    command: &Command,
) -> Option<(RunResult, Steps)> {
    let source = source_argument(context, command)?;
    let text = context.private("pruned.ii");
    let steps = Steps {
        preprocess: preprocessing(command, &text),
        compile: compiling(command, source, &text),
    };
    let preprocessed = context.run(steps.preprocess.clone()).await;
    if !is_silent(&preprocessed) {
        return None;
    }
    context.host_text.set(Some((text.clone(), preprocessed.footprint.clone())));
    let options = Options {
        reader: Reader::Cxx,
        has_debug_information: flags::has_debug_information(&command.args),
        lists_device_names: false,
        least_loss: if context.options.eager { 1 } else { LEAST_LOSS },
    };
    let (task, warns) =
        (Task::new(context, &text, options), flags::warn_of_indentation(&command.args));
    let outcome =
        context.compute("prune", move |place| task.run(place, |pruned| objection(pruned, warns)));
    outcome.await.explained(context, "its text")?;

    let result = context.run(steps.compile.clone()).await;
    if !is_silent(&result) {
        context.explain("it is compiled again without pruning: it has messages");
        return None;
    }
    let footprint = context.join(vec![preprocessed.footprint, result.footprint.clone()]).await;
    let duration = preprocessed.duration + result.duration;
    Some((RunResult { footprint, duration, headers: preprocessed.headers, ..result }, steps))
}

/// The number of the argument that names the source, if the command is one that may be pruned.
fn source_argument(context: &CompileContext<'_>, command: &Command) -> Option<usize> {
    let source = context.layout.absolute(&context.hints.source);
    let is_source = |arg: &String| *arg == source || arg == context.hints.source.as_str();
    let at = command.args.iter().position(is_source)?;
    let has = |flag: &str| command.args.iter().any(|arg| arg == flag);
    let is_possible = context.hints.language == Language::Cxx
        && !context.options.no_split
        && !context.request.graph.platform.is_windows()
        && Driver::of(command.program()) == Some(Driver::Gcc)
        && has("-c")
        && has(&command.outputs[0].path)
        && (has("-MF") || !has("-MD") && !has("-MMD"));
    is_possible.then_some(())?;
    // Sanitizers and LTO record columns, and the pragmas of OpenMP may name anything.
    let needs_all = |flag: &&String| {
        flags::needs_whole_text(flag)
            || *flag == "-fopenmp"
            || path_use(flag).is_none_or(|paths| paths == PathUse::Any)
    };
    let check_flags =
        |()| command.args.iter().find(needs_all).map_or(Ok(()), |flag| Err(Some(because_of(flag))));
    match check_compile(context).and_then(check_flags) {
        Ok(()) => Some(at),
        Err(why) => Outcome::Declined(why?).explained(context, "its text").and(None),
    }
}

fn preprocessing(compile: &Command, text: &str) -> Command {
    let mut command = Command { outputs: vec![Output::new(text)], ..compile.clone() };
    command.replace_argument("-c", "-E");
    command.replace_argument(&compile.outputs[0].path, text);
    // Otherwise what a system header's macro expands to counts as that header's, and gives no warning.
    command.args.push("-ftrack-macro-expansion=0".to_owned());
    command.kind.name = "preprocess";
    command
}

fn compiling(compile: &Command, source: usize, text: &str) -> Command {
    let mut command = Command { header_list: HeaderList::None, ..compile.clone() };
    command.args.splice(source..=source, ["-x", "c++-cpp-output", text].map(str::to_owned));
    // After its first message the run is in vain.
    command.args.extend(["-Werror", "-Wfatal-errors"].map(str::to_owned));
    command.kind.preprocesses = false;
    command
}

fn objection(pruned: &Pruned, warns_of_indentation: bool) -> Option<&'static str> {
    let has = |word: &str| search::contains(&pruned.text, word);
    if has(OF_CLANG) {
        Some("its compiler is not GCC")
    } else if SEES_COLUMNS.into_iter().any(has) {
        Some("its code can see its columns")
    } else {
        let by_pragma = || flags::PRAGMAS_OF_INDENTATION.into_iter().any(has);
        (pruned.may_mislead && (warns_of_indentation || by_pragma()))
            .then_some("GCC may have to warn of its indentation")
    }
}

fn is_silent(result: &RunResult) -> bool {
    result.succeeded() && result.printed.is_empty()
}

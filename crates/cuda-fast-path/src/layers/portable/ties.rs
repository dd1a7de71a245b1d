//! The roots that a whole compile's result is tied to, because their paths may have reached it.
//!
//! A path that stands in the output is found there. But code can also compute with a path, and debug
//! information may be compressed. So the two ways in are judged too, for each root that holds a file with code:
//!
//! - Debug and line information name the root, unless a prefix map replaces all of its path. The host's names
//!   the working directory too.
//! - `__FILE__` and its kin spell a path as the preprocessor has it, so the preprocessed text shows which
//!   roots they name. For a host compile, that text is only looked at if some root is in doubt.
//!
//! If a prefix map replaces only the start of a root's path, no search finds the rest, so that root is a tie.
//! A path in a define is part of the key.

use std::sync::Arc;

use cubuild_engine::{
    Command, Footprint, OutputFormat, Root, RootSet, RunResult, Workplace, is_within,
};
use cuda_model::FilePath;
use nvcc_phases::{Driver, PathUse, PrefixMaps, Tool};

use crate::context::CompileContext;
use crate::format::{Format, Mark};
use crate::layers::run_time_paths::{self, Half};
use crate::role::Role;

/// What a compile has shown of the ways by which paths get into its output.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Exposure {
    /// What its flags let in.
    pub(crate) paths: PathUse,
    /// Whether its code is known to evaluate a built-in that tells a file's name.
    pub(crate) sees_paths: bool,
    /// Whether the output may name the working directory although no file in it was read.
    pub(crate) names_working_dir: bool,
    /// Whether its code could compute with the module id.
    pub(crate) sees_module_id: bool,
    /// The roots whose paths the preprocessed code holds or can learn, if that has been seen.
    pub(crate) in_code: Option<RootSet>,
    /// Those that its host code can learn from a built-in, unless a prefix map replaces them.
    pub(crate) in_built_ins: RootSet,
    /// Whether cicc itself may have put a path into the device code, which no prefix map replaces.
    pub(crate) names_paths_on_device: bool,
}

/// What the roots have to do with one compile.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Survey {
    /// Those of the user's files and of libraries' headers from which a file with code was read.
    pub(crate) with_code: RootSet,
    /// Those whose absolute path is in the command.
    pub(crate) spelled: RootSet,
    pub(crate) with_source: RootSet,
    /// Those whose whole path is replaced in `__FILE__`, and those for which it is in debug information.
    pub(crate) mapped_in_code: RootSet,
    pub(crate) mapped_in_debug_information: RootSet,
    pub(crate) partly_mapped: RootSet,
}

impl Exposure {
    /// Whether prefix maps for the host compiler would keep every path out of the output.
    pub(crate) fn can_be_hidden(self) -> bool {
        self.paths != PathUse::Any && !self.sees_paths && !self.names_paths_on_device
    }
}

/// The ties of `result`. What else the answer rests on is added to its footprint.
pub(crate) async fn find(
    context: &CompileContext<'_>,
    result: &mut RunResult,
    mut exposure: Exposure,
    maps: &PrefixMaps,
) -> RootSet {
    let survey = survey(context, result.footprint.clone(), maps.clone()).await;
    exposure.in_code =
        exposure.in_code.map(|roots| roots | (exposure.in_built_ins - survey.mapped_in_code));
    let (users, tools) = (users_roots(), RootSet::of(&[Root::Toolkit, Root::HostCompiler]));
    let mut ties = result.summary(0).roots | (survey.partly_mapped & (users | survey.with_code));
    let (mut judged, mut recorded) = (survey.with_code, survey.with_code | tools);
    if !context.has_given_paths() {
        ties |= of_project(context, result, exposure, survey);
        (judged, recorded) = (judged - users, recorded - users);
    } else if exposure.names_working_dir {
        recorded |= RootSet::of(&[Root::Checkout]);
    }
    match exposure.paths {
        PathUse::None => {}
        PathUse::Debug => ties |= recorded - survey.mapped_in_debug_information,
        PathUse::Any => ties |= recorded,
    }
    if exposure.sees_paths {
        ties |= tools;
    }
    if exposure.sees_module_id && context.has_given_paths() && !context.options.hide_paths {
        ties |= survey.with_source & users;
    }
    if let Some(in_code) = exposure.in_code {
        return ties | (judged & in_code);
    }
    let in_doubt = (judged & survey.spelled) - survey.mapped_in_code - ties;
    if in_doubt.is_empty() {
        return ties;
    }
    let Some((in_code, footprint)) = roots_in_host_code(context).await else {
        return ties | in_doubt;
    };
    result.footprint = context.join(vec![result.footprint.clone(), footprint]).await;
    ties | (in_doubt & in_code)
}

fn users_roots() -> RootSet {
    RootSet::of(&[Root::Checkout, Root::Sources])
}

/// The project's own roots that a planned compile's result is tied to.
fn of_project(
    context: &CompileContext<'_>,
    result: &RunResult,
    exposure: Exposure,
    survey: Survey,
) -> RootSet {
    let paths = if exposure.sees_paths { PathUse::Any } else { exposure.paths };
    let harmless = if context.hints.relative_debug_paths { PathUse::Debug } else { PathUse::None };
    let own = RootSet::of(&[Root::Checkout, Root::Build]);
    let mut ties = exposure.in_code.unwrap_or_default() & own;
    if paths > harmless || !survey.mapped_in_code.contains(Root::Checkout) {
        ties |= RootSet::of(&[Root::Checkout]);
    }
    let is_generated = |path: &str| is_within(path, context.layout.build_dir());
    if paths != PathUse::None && result.footprint.files_read().any(|(path, _)| is_generated(&path))
    {
        ties |= RootSet::of(&[Root::Build]);
    }
    ties
}

async fn survey(
    context: &CompileContext<'_>,
    footprint: Arc<Footprint>,
    maps: PrefixMaps,
) -> Survey {
    let (source, words) =
        (context.layout.absolute(&context.hints.source), context.action.args.join(" "));
    let survey = move |place: &Workplace<'_>| {
        let such_that = |test: &dyn Fn(&str) -> bool| -> RootSet {
            place.roots.dirs().filter(|(_, dir)| test(dir)).map(|(root, _)| root).collect()
        };
        // Of the maps that match a path, the last one counts.
        let is_whole = |starts: &[String], dir: &str| {
            let start = starts.iter().rfind(|start| format!("{dir}/").starts_with(*start));
            start.map(|start| start.trim_end_matches('/') == dir)
        };
        let kinds = [&maps.in_code, &maps.in_debug_information];
        let [mapped_in_code, mapped_in_debug_information] =
            kinds.map(|starts| such_that(&|dir| is_whole(starts, dir) == Some(true)));
        Ok(Survey {
            with_code: roots_with_code(place, &footprint),
            spelled: such_that(&|dir| words.contains(dir)) | RootSet::HEADERS,
            with_source: such_that(&|dir| is_within(&source, dir)),
            mapped_in_code,
            mapped_in_debug_information,
            partly_mapped: such_that(&|dir| {
                kinds.iter().any(|starts| is_whole(starts, dir) == Some(false))
            }),
        })
    };
    context.compute("survey the roots", survey).await
}

/// The roots that hold files with code, of those in `footprint`, whichever way their paths lead there.
fn roots_with_code(place: &Workplace<'_>, footprint: &Footprint) -> RootSet {
    let mut found = RootSet::default();
    for (path, digest) in footprint.files_read() {
        let plain = FilePath::new(&path);
        let holds_it =
            |(_, dir): &(Root, &str)| is_within(&path, dir) || is_within(plain.as_str(), dir);
        // A toolkit or a build directory in the checkout is not the user's code, but headers there may be.
        let holders = place.roots.dirs().filter(holds_it).map(|(root, _)| root);
        let judged = users_roots() | RootSet::HEADERS;
        let new: RootSet = holders.take_while(|root| judged.contains(*root)).collect();
        if found | new != found && place.may_show_own_path(&path, digest) {
            found |= new;
        }
    }
    found
}

/// The roots in the text of a compile by GCC or clang. Unless pruning has made that, the preprocessor runs again.
async fn roots_in_host_code(context: &CompileContext<'_>) -> Option<(RootSet, Arc<Footprint>)> {
    let (path, footprint) = match context.host_text.take() {
        Some(text) => text,
        None => preprocess(context).await?,
    };
    let read = move |place: &Workplace<'_>| {
        let text = place.read(&path)?;
        let (plain, _) = Format::Source.summarize(&text, &place.roots);
        let summary = run_time_paths::summarize(&text, plain, Half::Host, &place.roots);
        Ok(if Mark::HostSeesPaths.is_on(summary) { summary.roots } else { summary.roots_in_code })
    };
    Some((context.compute("find the roots in the text", read).await, footprint))
}

/// The file to which the preprocessor has written that text, and what it rests on.
async fn preprocess(context: &CompileContext<'_>) -> Option<(String, Arc<Footprint>)> {
    let (mut args, text) = (context.action.args.clone(), context.private("text.ii"));
    Driver::of(args.first()?).filter(|driver| *driver != Driver::Nvcc)?;
    let output = args.iter().rposition(|word| word == "-o")?;
    args.get_mut(output + 1)?.clone_from(&text);
    let outputs = vec![Format::Source.output(&text)];
    let mut command = Command { outputs, ..context.command(Role::Phase(Tool::Preprocess), args) };
    command.replace_argument("-c", "-E");
    Some((text, context.run(command).await.into_success().ok()?.footprint))
}

//! What lets the result of a launched command serve in another directory or checkout.
//!
//! A planned compile has a name that is the same in every checkout, and flags that keep paths out of
//! its object. A launched one has neither, so both must be dealt with here.
//!
//! **Paths.** A result is tied to each root whose path may have reached it. That takes a file with code
//! in that root. Debug and line information then name the root, and the host's names the working
//! directory too. Without them a path gets in through `__FILE__` and its kin alone, spelled as the
//! preprocessor has it, so the preprocessed text shows which can. For a host compile that text is
//! made only if the command spells such a root out. A path in a define is part of the key.
//!
//! **The module id.** No two objects of a process may share one, but results are cached by theirs.
//! So a compile is done with an id that is the same in every checkout. The names in the object's host
//! half then get one that derives from its identity and its bytes, and a linker sees nothing else of
//! the id. A launch's identity has the absolute paths of the source and the output, and the defines.
//! A planned compile is renamed too, since two projects, or two versions of one, may have one name.
//!
//! Host code can also compute with the id, through the names of its functions. Where it could, its
//! anonymous namespaces get a name of their own before it is compiled, which ties it to its source's path.
//!
//! The names in relocatable device code are compressed, and keep the first id. They meet those of
//! other objects in a device link, so two objects may share that id only if they cannot be linked
//! together. It therefore derives from the object's identity and contents, or else from a symbol that
//! the object is then seen to define. That symbol is taken from the object which is being replaced,
//! so that one edit finds the phases of the last.

use std::sync::Arc;

use cubuild_os::{Digest, Hasher};
use cuda_arch::nvcc::Artifact;
use cuda_model::CompileHints;
use nvcc_phases::{Driver, Invocation, PathUse, Phases, Tool};

use crate::expand::context::Context;
use crate::expand::phases::Pipeline;
use crate::footprint::Footprint;
use crate::roots::{Root, RootSet, is_within};
use crate::step::{Format, HeaderList, Outcome, Output, Role, Step};

/// What a compile has shown of the ways by which paths get into its output.
#[derive(Debug, Clone, Copy)]
pub(in crate::expand) struct Exposure {
    /// What its flags let in.
    pub(in crate::expand) paths: PathUse,
    /// Whether its code is known to have a built-in that tells a file's name.
    pub(in crate::expand) sees_paths: bool,
    /// Whether the output may name the working directory although no file in it was read.
    pub(in crate::expand) names_working_dir: bool,
    /// Whether its code could compute with the module id.
    pub(in crate::expand) sees_module_id: bool,
    /// The roots whose paths the preprocessed code holds or can learn, if that has been seen.
    pub(in crate::expand) in_code: Option<RootSet>,
}

/// What it takes for another place to use a compile's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::expand) enum Transfer {
    /// Nothing. It has no module id, or is never linked.
    AsItIs,
    /// The module id in its host half must be replaced.
    Renamed,
    /// The same, and it must define a symbol that keeps a second copy out of its device link.
    Relocatable,
    Impossible,
}

/// What a compile's module id derives from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::expand) enum IdSource {
    /// The identity of its object.
    Own,
    /// The source's place in its checkout.
    Relative,
    /// Its identity and its contents.
    Contents,
    /// The source's place in its checkout, and this symbol, which the object must define.
    Symbol(String),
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
            (true, true) => Self::Relocatable,
            (false, false) => Self::AsItIs,
            (false, true) => Self::Impossible,
        }
    }

    pub(in crate::expand) async fn id_source(self, context: &Context<'_>) -> IdSource {
        match self {
            Self::Impossible => IdSource::Contents,
            _ if context.request.launching.is_none() => IdSource::Own,
            Self::AsItIs | Self::Renamed => IdSource::Relative,
            Self::Relocatable => {
                let old = context.layout.argument(&context.action.outputs[0]);
                let first = context.list_exclusive_symbols(&old).await.into_iter().next();
                first.map_or(IdSource::Contents, IdSource::Symbol)
            }
        }
    }

    /// Whether another place may use this `object`.
    pub(super) async fn is_possible(self, context: &Context<'_>, object: &str) -> bool {
        match self {
            Self::AsItIs | Self::Renamed => true,
            Self::Relocatable => !context.list_exclusive_symbols(object).await.is_empty(),
            Self::Impossible => false,
        }
    }

    /// Makes the `object` of an `outcome`, which was compiled with `module_id`, fit to be linked here.
    pub(in crate::expand) async fn take_over(
        self,
        context: &Context<'_>,
        object: &str,
        outcome: &Outcome,
        module_id: &str,
    ) -> Result<(), String> {
        let is_renamed = matches!(self, Self::Renamed | Self::Relocatable);
        let Some(hints) = context.action.compile.as_ref().filter(|_| is_renamed) else {
            return Ok(());
        };
        let identity = format!("{}\n{}", hints.identity, outcome.summary(0).digest);
        let own = nvcc_phases::module_id(&identity, hints.source.as_str());
        let renamed = context.rename_module(object, [module_id.to_owned(), own]).await;
        renamed.map_err(|why| why.to_string())
    }
}

/// The roots of the user's own files that the result of a launched compile is tied to.
///
/// It is tied to those in `known` anyway. What else the answer rests on is added to `footprint`.
pub(super) async fn ties(
    context: &Context<'_>,
    footprint: &mut Arc<Footprint>,
    exposure: Exposure,
    known: RootSet,
) -> RootSet {
    let with_code = context.find_roots_of_code(footprint).await;
    if exposure.names_working_dir {
        return with_code | RootSet::of(&[Root::Checkout]);
    }
    if exposure.paths != PathUse::None {
        return with_code;
    }
    if exposure.sees_module_id {
        let source = context.action.inputs.first().map(|path| context.layout.absolute(path));
        let holds_source = |dir: &str| source.as_ref().is_some_and(|path| is_within(path, dir));
        return (with_code & exposure.in_code.unwrap_or(with_code))
            | users_roots(context, holds_source);
    }
    if let Some(in_code) = exposure.in_code {
        return with_code & in_code;
    }
    let is_spelled = |dir: &str| context.action.args.iter().any(|word| word.contains(dir));
    let suspects = with_code & users_roots(context, is_spelled);
    if suspects & known == suspects {
        return suspects;
    }
    let Some(text) = preprocess_host_source(context).await else { return suspects };
    *footprint = context.join(vec![footprint.clone(), text.footprint.clone()]).await;
    suspects & text.summary(0).roots_in_code
}

/// Those roots of the user's own files whose paths pass `test`.
pub(super) fn users_roots(context: &Context<'_>, test: impl Fn(&str) -> bool) -> RootSet {
    let sources = context.request.launching.and_then(|own| own.source_root.as_deref());
    let dirs = [(Root::Checkout, Some(context.layout.root())), (Root::Sources, sources)];
    let roots = dirs.into_iter().filter(|(_, dir)| dir.is_some_and(&test));
    RootSet::of(&roots.map(|(root, _)| root).collect::<Vec<_>>())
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

/// The text from which the module id is to derive. There is none if the preprocessor has failed.
pub(in crate::expand) async fn identity(
    context: &Context<'_>,
    hints: &CompileHints,
    phases: &Phases,
    source: &IdSource,
) -> Option<String> {
    let path = context.layout.absolute(&hints.source);
    let top = context.request.launching.and_then(|own| own.source_root.as_deref());
    let relative = path.strip_prefix(top.unwrap_or(context.layout.root())).unwrap_or(&path);
    match source {
        IdSource::Own => Some(hints.identity.clone()),
        IdSource::Contents => identity_by_contents(context, hints, phases).await,
        IdSource::Relative => Some(relative.to_owned()),
        IdSource::Symbol(symbol) => Some(format!("{relative}\n{symbol}")),
    }
}

async fn identity_by_contents(
    context: &Context<'_>,
    hints: &CompileHints,
    phases: &Phases,
) -> Option<String> {
    let preprocess =
        phases.host.as_ref().map_or(&phases.devices[0].preprocess, |host| &host.preprocess);
    let pipeline = Pipeline::new(context, phases, Output::new("", Format::Any), false, false);
    let outcome = context.run(pipeline.step(preprocess)).await.into_result().ok()?;
    let mut files: Vec<Digest> = outcome.footprint.files_read().map(|(_, digest)| digest).collect();
    files.sort_unstable();
    let mut contents = Hasher::default();
    contents.all(&context.action.args).add(outcome.summary(0).digest).all(files);
    Some(format!("{}\n{}", hints.identity, contents.finish()))
}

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

#[cfg(test)]
mod tests;

use std::sync::Arc;

use cubuild_engine::{
    Command, Footprint, HeaderList, Output, Root, RootSet, RunResult, Workplace, is_within,
};
use cubuild_os::{Digest, Hasher};
use cuda_arch::nvcc::Artifact;
use cuda_model::FilePath;
use nvcc_phases::{Driver, Invocation, PathUse, Phases, Tool};

use crate::context::CompileContext;
use crate::format::Format;
use crate::pipeline::Pipeline;
use crate::role::Role;

/// What a compile has shown of the ways by which paths get into its output.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Exposure {
    /// What its flags let in.
    pub(crate) paths: PathUse,
    /// Whether its code is known to have a built-in that tells a file's name.
    pub(crate) sees_paths: bool,
    /// Whether the output may name the working directory although no file in it was read.
    pub(crate) names_working_dir: bool,
    /// Whether its code could compute with the module id.
    pub(crate) sees_module_id: bool,
    /// The roots whose paths the preprocessed code holds or can learn, if that has been seen.
    pub(crate) in_code: Option<RootSet>,
}

/// What it takes for another place to use a compile's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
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
pub(crate) enum IdSource {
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
    pub(crate) fn of(invocation: Option<&Invocation>, host_flags: &[String]) -> Self {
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

    pub(crate) async fn id_source(self, context: &CompileContext<'_>) -> IdSource {
        match self {
            Self::Impossible => IdSource::Contents,
            _ if !context.has_given_paths() => IdSource::Own,
            Self::AsItIs | Self::Renamed => IdSource::Relative,
            Self::Relocatable => {
                let first =
                    exclusive_symbols(context, &context.output_path()).await.into_iter().next();
                first.map_or(IdSource::Contents, IdSource::Symbol)
            }
        }
    }

    /// Whether another place may use this `object`.
    pub(crate) async fn is_possible(self, context: &CompileContext<'_>, object: &str) -> bool {
        match self {
            Self::AsItIs | Self::Renamed => true,
            Self::Relocatable => !exclusive_symbols(context, object).await.is_empty(),
            Self::Impossible => false,
        }
    }

    /// Makes the `object` of an `result`, which was compiled with `module_id`, fit to be linked here.
    pub(crate) async fn take_over(
        self,
        context: &CompileContext<'_>,
        object: &str,
        result: &RunResult,
        module_id: &str,
    ) -> Result<(), String> {
        if !matches!(self, Self::Renamed | Self::Relocatable) {
            return Ok(());
        }
        let identity = format!("{}\n{}", context.hints.identity, result.summary(0).digest);
        let (old, new) = (
            module_id.to_owned(),
            nvcc_phases::module_id(&identity, context.hints.source.as_str()),
        );
        let rename = move |bytes: Vec<u8>, _: &Workplace<'_>| {
            Ok(nvcc_phases::with_host_module_id(&bytes, &old, &new))
        };
        context
            .rewrite_object("rename the module", object, rename)
            .await
            .map(drop)
            .map_err(|why| why.to_string())
    }
}

/// The roots of the user's own files that the result of a launched compile is tied to.
///
/// It is tied to those in `known` anyway. What else the answer rests on is added to `footprint`.
pub(crate) async fn ties(
    context: &CompileContext<'_>,
    footprint: &mut Arc<Footprint>,
    exposure: Exposure,
    known: RootSet,
) -> RootSet {
    let with_code = roots_of_code(context, footprint).await;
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

/// The symbols that an object defines, and no other in its device link may.
pub(crate) async fn exclusive_symbols(context: &CompileContext<'_>, object: &str) -> Vec<String> {
    let object = object.to_owned();
    let list = move |place: &Workplace<'_>| {
        Ok(nvcc_phases::exclusive_symbols(&place.read(&object).unwrap_or_default()))
    };
    context.compute("list symbols", list).await
}

/// The user's roots that hold files with code, of those in `footprint`, whichever way their paths lead there.
async fn roots_of_code(context: &CompileContext<'_>, footprint: &Arc<Footprint>) -> RootSet {
    let footprint = footprint.clone();
    let find = move |place: &Workplace<'_>| {
        let mut found = RootSet::default();
        for (path, digest) in footprint.files_read() {
            let holders =
                [&path, FilePath::new(&path).as_str()].map(|path| place.roots.holding(path));
            let is_users = |root: &Root| matches!(root, Root::Checkout | Root::Sources);
            let new =
                RootSet::of(&holders.into_iter().flatten().filter(is_users).collect::<Vec<_>>());
            if found | new != found && place.may_show_own_path(&path, digest) {
                found |= new;
            }
        }
        Ok(found)
    };
    context.compute("find the roots of code", find).await
}

/// Those roots of the user's own files whose paths pass `test`.
pub(crate) fn users_roots(context: &CompileContext<'_>, test: impl Fn(&str) -> bool) -> RootSet {
    let sources = context.request.settings.source_root.as_deref();
    let dirs = [(Root::Checkout, Some(context.layout.root())), (Root::Sources, sources)];
    let roots = dirs.into_iter().filter(|(_, dir)| dir.is_some_and(&test));
    RootSet::of(&roots.map(|(root, _)| root).collect::<Vec<_>>())
}

/// Runs the preprocessor of a compile by GCC or clang once more, to see its text.
async fn preprocess_host_source(context: &CompileContext<'_>) -> Option<RunResult> {
    let args = &context.action.args;
    Driver::of(args.first()?).filter(|driver| *driver != Driver::Nvcc)?;
    let (text, output) = (context.private("text.ii"), args.iter().rposition(|word| word == "-o")?);
    let words = args[..output].iter().map(|word| if word == "-c" { "-E" } else { word });
    let args: Vec<String> = words.chain(["-o", &text]).map(str::to_owned).collect();
    let command = Command {
        outputs: vec![Format::Source.output(text).summarized()],
        header_list: HeaderList::InOutput,
        ..context.command(Role::Phase(Tool::Preprocess), args)
    };
    context.run(command).await.into_success().ok()
}

/// The text from which the module id is to derive. There is none if the preprocessor has failed.
pub(crate) async fn identity(
    context: &CompileContext<'_>,
    phases: &Phases,
    source: &IdSource,
) -> Option<String> {
    let path = context.layout.absolute(&context.hints.source);
    let top = context.request.settings.source_root.as_deref();
    let relative = path.strip_prefix(top.unwrap_or(context.layout.root())).unwrap_or(&path);
    match source {
        IdSource::Own => Some(context.hints.identity.clone()),
        IdSource::Contents => identity_by_contents(context, phases).await,
        IdSource::Relative => Some(relative.to_owned()),
        IdSource::Symbol(symbol) => Some(format!("{relative}\n{symbol}")),
    }
}

async fn identity_by_contents(context: &CompileContext<'_>, phases: &Phases) -> Option<String> {
    let preprocess =
        phases.host.as_ref().map_or(&phases.devices[0].preprocess, |host| &host.preprocess);
    let pipeline = Pipeline::new(context, phases, Output::new(""), false, false);
    let result = context.run(pipeline.command(preprocess)).await.into_success().ok()?;
    let mut files: Vec<Digest> = result.footprint.files_read().map(|(_, digest)| digest).collect();
    files.sort_unstable();
    let mut contents = Hasher::default();
    contents.all(&context.action.args).add(result.summary(0).digest).all(files);
    Some(format!("{}\n{}", context.hints.identity, contents.finish()))
}

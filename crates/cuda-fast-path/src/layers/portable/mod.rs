//! What lets the result of a compile serve in another directory, checkout or environment.
//!
//! A planned compile has a name that is the same in every checkout, and flags that keep the project's paths
//! out of its object. A launched one has neither.
//!
//! **Paths.** A result is tied to each root whose path may have reached it. The argument is in `ties`.
//! That for headers with other times is in `twins`.
//!
//! **The module id.** No two objects of a process may share one, but results are cached by theirs.
//! So a compile is done with an id that is the same in every checkout. The names in the object's host
//! half then get one that derives from its identity and its bytes, and a linker sees nothing else of
//! the id. A launch's identity has the absolute paths of the source and the output, and the defines.
//! A planned compile is renamed too, since two projects, or two versions of one, may have one name.
//!
//! Host code can also compute with the id, through the names of its functions. Where it could, its
//! anonymous namespaces get a name of their own before it is compiled, which ties it to its source's path.
//! Only a user who asks for hidden paths gets a name without that.
//!
//! The names in relocatable device code are compressed, and keep the first id. They meet those of
//! other objects in a device link, so two objects may share that id only if they cannot be linked
//! together. It therefore derives from the object's identity and contents, or else from a symbol that
//! the object is then seen to define. That symbol is taken from the object which is being replaced,
//! so that one edit finds the phases of the last. Another checkout of the same source takes over the id of the
//! first together with its symbol, and so finds its phases too.

#[cfg(test)]
mod tests;
pub(crate) mod ties;
pub(crate) mod twins;

use cubuild_engine::{Memo, Output, RunResult, Workplace};
use cubuild_os::{Digest, Hasher};
use cuda_arch::nvcc::Artifact;
use nvcc_phases::{Invocation, Phases};

use crate::context::CompileContext;
use crate::pipeline::Pipeline;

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
    /// Nothing. It is the id of the same compile elsewhere, and the object must define the same symbol.
    Adopted(SharedId),
}

/// A module id that all objects may have which define one symbol.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SharedId {
    module_id: String,
    symbol: String,
}

cubuild_os::stored!(SharedId { module_id, symbol });

impl IdSource {
    /// The symbol that an object with such an id must define.
    pub(crate) fn symbol(&self) -> Option<&String> {
        match self {
            Self::Symbol(symbol) | Self::Adopted(SharedId { symbol, .. }) => Some(symbol),
            Self::Own | Self::Relative | Self::Contents => None,
        }
    }

    /// Lets the same compile elsewhere adopt the `module_id` that `object` has got from this source.
    pub(crate) async fn share(
        &self,
        context: &CompileContext<'_>,
        memo: &Memo<SharedId>,
        object: &str,
        module_id: &str,
    ) {
        let symbol = match self {
            Self::Symbol(symbol) => Some(symbol.clone()),
            Self::Contents => exclusive_symbols(context, object).await.into_iter().next(),
            Self::Own | Self::Relative | Self::Adopted(_) => None,
        };
        if let Some(symbol) = symbol {
            let shared = SharedId { module_id: module_id.to_owned(), symbol };
            memo.put(context, &shared, Default::default()).await;
        }
    }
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

    /// `memo` may have the id of the same compile elsewhere.
    pub(crate) async fn id_source(
        self,
        context: &CompileContext<'_>,
        memo: Option<&Memo<SharedId>>,
    ) -> IdSource {
        match self {
            Self::Impossible => IdSource::Contents,
            _ if !context.has_given_paths() => IdSource::Own,
            Self::AsItIs | Self::Renamed => IdSource::Relative,
            Self::Relocatable => {
                if let Some(memo) = memo
                    && let Some(shared) = memo.get(context).await
                    && nvcc_phases::is_module_id(&shared.module_id)
                {
                    return IdSource::Adopted(shared);
                }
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

/// The symbols that an object defines, and no other in its device link may.
pub(crate) async fn exclusive_symbols(context: &CompileContext<'_>, object: &str) -> Vec<String> {
    let object = object.to_owned();
    let list = move |place: &Workplace<'_>| {
        Ok(nvcc_phases::exclusive_symbols(&place.read(&object).unwrap_or_default()))
    };
    context.compute("list symbols", list).await
}

/// The compile's module id. There is none if the preprocessor has failed.
pub(crate) async fn module_id(
    context: &CompileContext<'_>,
    phases: &Phases,
    source: &IdSource,
) -> Option<String> {
    let path = context.layout.absolute(&context.hints.source);
    let top = context.request.settings.source_root.as_deref();
    let relative = path.strip_prefix(top.unwrap_or(context.layout.root())).unwrap_or(&path);
    let identity = match source {
        IdSource::Own => context.hints.identity.clone(),
        IdSource::Contents => identity_by_contents(context, phases).await?,
        IdSource::Relative => relative.to_owned(),
        IdSource::Symbol(symbol) => format!("{relative}\n{symbol}"),
        IdSource::Adopted(shared) => return Some(shared.module_id.clone()),
    };
    Some(nvcc_phases::module_id(&identity, &path))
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

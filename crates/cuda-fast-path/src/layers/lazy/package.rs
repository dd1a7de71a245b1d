//! What a lazy object holds in place of its device code.
//!
//! The bytes are a mark, their own number, the path of the `cubuild` program as a C string, and the rest
//! as Borsh stores it. `library.c` reads the first three, and hands all to that program.

use std::sync::OnceLock;

use cubuild_os::{Digest, path_text, search};
use nvcc_phases::Phases;
use rustc_hash::FxHashMap;

use crate::context::CompileContext;

/// The first bytes of a package. Raise the number whenever the rest changes.
pub(crate) const MARK: &str = "cubuild1";

/// The directory that the stored phases have their files in.
const WORK: &str = "/cubuild-work";

/// All that the compile of a file's kernels needs.
#[derive(Debug)]
pub(super) struct Package {
    pub(super) origin: Origin,
    /// The device half of the compile.
    pub(super) phases: Phases,
    /// The comment with which the cicc of the build opens its PTX.
    pub(super) compiler: String,
    /// The symbol of each kernel, with its id if it has one.
    pub(super) kernels: Vec<(String, Option<u64>)>,
    pub(super) texts: Texts,
    digest: OnceLock<Digest>,
}

/// The circumstances of the build. With the same ones, a kernel's first use finds that build's results.
#[derive(Debug, Default)]
pub(super) struct Origin {
    program: String,
    pub(super) cache: Option<String>,
    /// The absolute path of the source.
    pub(super) source: String,
    /// The flags that tell two compiles of that source apart.
    pub(super) defines: Vec<String>,
    pub(super) root: String,
    pub(super) build_dir: String,
    pub(super) source_root: Option<String>,
    pub(super) toolkit_root: Option<String>,
    pub(super) host_root: Option<String>,
    pub(super) tools: Vec<String>,
    pub(super) env: Vec<(String, Option<String>)>,
    pub(super) relative_debug_paths: bool,
}

/// The preprocessed text of each architecture. What they have in common is there once.
#[derive(Debug, Default)]
pub(super) struct Texts {
    /// All pieces, compressed.
    pieces: Vec<u8>,
    /// For each text, where its pieces start and end.
    ranges: Vec<Vec<(usize, usize)>>,
}

/// What a program asks for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Wanted {
    /// The kernel with this symbol.
    Kernel(String),
    /// All kernels, and the variables.
    File,
}

cubuild_os::stored!(Texts { pieces, ranges });
cubuild_os::stored!(Origin {
    program,
    cache,
    source,
    defines,
    root,
    build_dir,
    source_root,
    toolkit_root,
    host_root,
    tools,
    env,
    relative_debug_paths
});

impl Package {
    pub(super) fn new(
        origin: Origin,
        phases: Phases,
        compiler: String,
        kernels: Vec<(String, Option<u64>)>,
        texts: Texts,
    ) -> Self {
        let (phases, digest) = (phases.moved_to(WORK), OnceLock::new());
        Self { origin, phases, compiler, kernels, texts, digest }
    }

    /// Reads the bytes of one. Those of another format give none.
    pub(super) fn read(bytes: &[u8]) -> Option<Self> {
        let rest = bytes.strip_prefix(MARK.as_bytes())?.get(size_of::<u64>()..)?;
        let rest = &rest[search::find(rest, b"\0")? + 1..];
        let (origin, phases, compiler, kernels, texts) = borsh::from_slice(rest).ok()?;
        Some(Self { origin, phases, compiler, kernels, texts, digest: Digest::of(bytes).into() })
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        let Self { origin, phases, compiler, kernels, texts, .. } = self;
        let rest = borsh::to_vec(&(origin, phases, compiler, kernels, texts)).unwrap_or_default();
        let length = MARK.len() + size_of::<u64>() + origin.program.len() + 1 + rest.len();
        let length = (length as u64).to_ne_bytes();
        [MARK.as_bytes(), &length, origin.program.as_bytes(), b"\0", &rest].concat()
    }

    pub(super) fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of(&self.bytes()))
    }

    pub(super) fn id_of(&self, symbol: &str) -> Option<u64> {
        self.kernels.iter().find(|(other, _)| other == symbol)?.1
    }
}

impl Origin {
    pub(super) fn of(context: &CompileContext<'_>) -> Self {
        let (graph, settings) = (context.request.graph, context.request.settings);
        let flags = nvcc_phases::flags_for_host_source(&context.action.args[1..]);
        Self {
            program: context.options.lazy.clone().unwrap_or_default(),
            cache: settings.cache.as_ref().and_then(|cache| cache.dir().parent()).map(path_text),
            source: context.layout.absolute(&context.hints.source),
            defines: flags.into_iter().filter(|flag| flag.starts_with("-D")).collect(),
            root: context.layout.root().to_owned(),
            build_dir: context.layout.build_dir().to_owned(),
            source_root: settings.source_root.clone(),
            toolkit_root: graph.toolkit_root.clone(),
            host_root: graph.host_root.clone(),
            tools: context.action.tools.to_vec(),
            env: context.action.env.to_vec(),
            relative_debug_paths: context.hints.relative_debug_paths,
        }
    }
}

impl Texts {
    /// A piece ends where a header begins.
    pub(super) fn pack(texts: &[Vec<u8>]) -> Self {
        let (mut pieces, mut known) = (Vec::new(), FxHashMap::default());
        let mut ranges = vec![Vec::new(); texts.len()];
        for (text, ranges) in texts.iter().zip(&mut ranges) {
            let mut start = 0;
            for end in search::find_all(text, b"\n# 1 \"").chain([text.len()]) {
                let piece = &text[std::mem::replace(&mut start, end)..end];
                ranges.push(*known.entry(piece).or_insert_with(|| {
                    pieces.extend_from_slice(piece);
                    (pieces.len() - piece.len(), pieces.len())
                }));
            }
        }
        Self { pieces: lz4_flex::block::compress_prepend_size(&pieces), ranges }
    }

    /// The text with this number, unless it is damaged.
    pub(super) fn unpack(&self, number: usize) -> Option<Vec<u8>> {
        let pieces = lz4_flex::block::decompress_size_prepended(&self.pieces).ok()?;
        let parts = self.ranges.get(number)?.iter().map(|(start, end)| pieces.get(*start..*end));
        Some(parts.collect::<Option<Vec<_>>>()?.concat())
    }
}

//! The sources of a target, each with its language, architectures and merged settings.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::architectures::omitted_define;
use super::deps::{Dep, closure};
use super::{Planner, unique};
use crate::{
    FilePath, Language, Library, Problem, Product, Settings, SourceReport, TargetKind, Usage,
};

/// Files that users list for their editors, and that no compiler is run on.
const HEADERS: [&str; 9] = ["h", "hpp", "hh", "hxx", "cuh", "inl", "inc", "tpp", "ipp"];

pub(super) struct Source {
    pub(super) path: FilePath,
    pub(super) language: Language,
    /// Shared by the sources that the same `files` entries match.
    pub(super) settings: Rc<Settings>,
    /// For a CUDA source.
    pub(super) report: Option<SourceReport>,
}

impl Source {
    pub(super) fn omitted(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.omitted)
    }
}

impl Planner<'_> {
    pub(super) fn sources(&mut self, index: usize) -> Vec<Source> {
        let target = &self.project.targets[index];
        let mut merged: BTreeMap<Vec<usize>, Rc<Settings>> = BTreeMap::new();
        let mut seen = HashSet::new();
        let mut sources = Vec::new();
        for written in &target.sources {
            let path = self.layout.classify(written);
            let entries: Vec<usize> = (0..target.files.len())
                .filter(|entry| target.files[*entry].paths.contains(written))
                .collect();
            let settings = merged.entry(entries).or_insert_with_key(|entries| {
                let mut settings = self.planned[index].settings.clone();
                entries.iter().for_each(|entry| settings.merge(&target.files[*entry].settings));
                Rc::new(settings)
            });
            let extension =
                path.file_name().rsplit_once('.').map_or("", |(_, extension)| extension);
            if HEADERS.contains(&extension) || !seen.insert(path.clone()) {
                continue;
            }
            let Some(language) = settings.language.or(Language::of(&path)) else {
                let message = format!(
                    "the language of `{path}` is unknown; exclude it, or set `language` for it in a `files` entry"
                );
                self.problems.push(Problem::about(&path, message));
                continue;
            };
            let settings = settings.clone();
            let report = (language == Language::Cuda).then(|| self.architectures(&path, &settings));
            sources.push(Source { path, language, settings, report });
        }
        let omitted = sources
            .iter()
            .filter_map(|source| source.report.as_ref())
            .filter(|report| report.omitted);
        self.planned[index].exports.defines = omitted.map(omitted_define).collect();
        if sources.is_empty()
            && target.kind != TargetKind::Interface
            && self.nodes[index].edges.is_empty()
        {
            self.problems.push(Problem::about(
                &target.name,
                "the target has no source to compile; list some in `sources`",
            ));
        }
        sources
    }

    /// What a target's compiles get from its dependencies, and the files that must exist for them.
    ///
    /// With `public_only`, what the target passes on instead.
    pub(super) fn inherited(&self, index: usize, public_only: bool) -> (Usage, Vec<FilePath>) {
        let follow = |from: usize, edge: &super::deps::Edge<'_>| {
            (edge.public || (from == index && !public_only))
                && edge.dep.node().is_none_or(|to| self.nodes[to].passes_usage())
        };
        let mut usage = self.planned[index].exports.clone();
        let mut generated = Vec::new();
        // Sources that a command makes may include its other outputs.
        for maker in self.nodes[index].makers.iter().filter(|_| !public_only) {
            generated.extend_from_slice(&self.planned[*maker].generated);
        }
        for dep in closure(self.nodes, index, follow) {
            match dep {
                Dep::Node(other) => {
                    self.add_public(other, &mut usage);
                    usage.extend(&self.planned[other].exports);
                    generated.extend_from_slice(&self.planned[other].generated);
                }
                Dep::Library(_, library) => self.add_library(library, &mut usage),
            }
        }
        (usage, unique(generated))
    }

    fn add_public(&self, index: usize, usage: &mut Usage) {
        if let Some(target) = self.nodes[index].target {
            usage.extend(&target.public);
            if target.kind == TargetKind::Interface {
                usage.extend(&target.settings.usage);
            }
        }
    }

    fn add_library(&self, library: &Library, usage: &mut Usage) {
        let implicit = |dir: &&String| self.toolchain.toolkit.include_dirs.contains(dir);
        usage.system_include_dirs.extend(
            library.include_dirs.iter().filter(|dir| !implicit(dir)).map(|dir| FilePath::new(dir)),
        );
        usage.defines.extend_from_slice(&library.defines);
        if self.toolchain.cuda_compiler == crate::CudaCompiler::Nvcc {
            usage.flags.cuda.extend_from_slice(&library.cuda_flags);
        }
        for channel in [&mut usage.flags.host, &mut usage.flags.cxx, &mut usage.flags.c] {
            channel.extend_from_slice(&library.compile_flags);
        }
    }

    /// Records what a user outside the project needs to compile against a target.
    pub(super) fn describe_usage(&self, index: usize, product: &mut Product) {
        let mut usage = Usage::default();
        self.add_public(index, &mut usage);
        usage.extend(&self.inherited(index, true).0);
        if self.planned[index].uses_cuda {
            usage
                .system_include_dirs
                .extend(self.toolchain.toolkit.include_dirs.iter().map(|dir| FilePath::new(dir)));
        }
        product.include_dirs = unique(usage.include_dirs);
        product.system_include_dirs = unique(usage.system_include_dirs);
        product.defines = unique(usage.defines);
    }
}

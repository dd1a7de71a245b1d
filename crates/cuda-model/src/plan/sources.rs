//! The sources of a target, each with its language, architectures and merged settings.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::Planner;
use crate::{FilePath, Instance, Language, Problem, Settings, SourceReport, TargetKind};

/// Files that users list for their editors, and that no compiler is run on.
const HEADERS: [&str; 9] = ["h", "hpp", "hh", "hxx", "cuh", "inl", "inc", "tpp", "ipp"];

pub(super) struct Source<'a> {
    pub(super) instance: Option<&'a Instance>,
    pub(super) path: FilePath,
    pub(super) language: Language,
    /// Shared by the sources that the same `files` entries match.
    pub(super) settings: Rc<Settings>,
    /// For a CUDA source.
    pub(super) report: Option<SourceReport>,
}

impl Source<'_> {
    /// The source as a user knows it, such as `attention.cu [DTYPE=float HEAD=64]`.
    pub(super) fn description(&self) -> String {
        match self.instance {
            Some(instance) => format!("{} [{}]", self.path, instance.description()),
            None => self.path.to_string(),
        }
    }

    pub(super) fn omitted(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.omitted)
    }
}

pub(super) fn is_header(path: &FilePath) -> bool {
    let extension = path.file_name().rsplit_once('.').map_or("", |(_, extension)| extension);
    HEADERS.iter().any(|header| header.eq_ignore_ascii_case(extension))
}

impl<'a> Planner<'a> {
    pub(super) fn sources(&mut self, index: usize) -> Vec<Source<'a>> {
        let target = &self.project.targets[index];
        let mut entries_of: HashMap<&FilePath, Vec<usize>> = HashMap::new();
        for (entry, files) in target.files.iter().enumerate() {
            files.paths.iter().for_each(|path| entries_of.entry(path).or_default().push(entry));
        }
        let mut merged: BTreeMap<&[usize], Rc<Settings>> = BTreeMap::new();
        let instantiated: HashSet<&FilePath> =
            target.instances.iter().map(|instance| &instance.source).collect();
        let plain = target.sources.iter().filter(|path| !instantiated.contains(path));
        let instances = target.instances.iter().map(|instance| (&instance.source, Some(instance)));
        let mut seen = HashSet::new();
        let mut sources = Vec::new();
        for (written, instance) in plain.map(|path| (path, None)).chain(instances) {
            let path = self.layout.classify(written);
            let entries = entries_of.get(written).map_or(&[][..], Vec::as_slice);
            let settings = merged.entry(entries).or_insert_with(|| {
                let mut settings = self.planned[index].settings.clone();
                entries.iter().for_each(|entry| settings.merge(&target.files[*entry].settings));
                Rc::new(settings)
            });
            let mut settings = settings.clone();
            if let Some(instance) = instance {
                let own = Rc::make_mut(&mut settings);
                own.merge(&instance.settings);
                own.usage.defines.retain(|define| !instance.sets(define));
                own.usage.defines.extend(instance.defines());
            } else if is_header(&path) || !seen.insert(path.clone()) {
                continue;
            }
            let Some(language) = settings.language.or(Language::of(&path)) else {
                let message = format!(
                    "the language of `{path}` is unknown; exclude it, or set `language` for it in a `files` entry"
                );
                self.problems.push(Problem::about(&path, message).under("sources"));
                continue;
            };
            let mut source = Source { instance, path, language, settings, report: None };
            source.report =
                (language == Language::Cuda).then(|| self.architectures(index, &source));
            sources.push(source);
        }
        let reports = sources.iter().filter_map(|source| source.report.as_ref());
        let omitted = reports.filter(|report| report.omitted);
        self.planned[index].exports.defines =
            omitted.map(|report| self.omitted_define(index, report)).collect();
        if sources.is_empty()
            && target.kind != TargetKind::Interface
            && self.nodes[index].edges.is_empty()
        {
            self.problems.push(
                Problem::new("the target has no source to compile; list some in `sources`")
                    .under("sources"),
            );
        }
        sources
    }
}

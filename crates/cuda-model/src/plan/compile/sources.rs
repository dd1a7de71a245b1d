//! The sources of a target, each with its language, architectures and merged settings.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter::repeat;
use std::rc::Rc;

use cuda_arch::{Arch, ArchSet, Emit};

use super::pass::CompilePass;
use crate::error::Problem;
use crate::graph::NoticeKind;
use crate::instances::Instance;
use crate::names::dependency_of;
use crate::path::FilePath;
use crate::plan::architectures::{emulated_device, requested_architectures};
use crate::plan::draft::Draft;
use crate::product::SourceReport;
use crate::settings::{Language, Settings};
use crate::target::{Target, TargetKind};

pub(super) struct Source<'a> {
    pub(super) path: FilePath,
    pub(super) instance: Option<&'a Instance>,
    pub(super) language: Language,
    pub(super) settings: Rc<Settings>,
    pub(super) settings_id: SettingsId,
    /// What it is built for, if it is a CUDA source.
    pub(super) report: Option<SourceReport>,
}

/// Sources of one target that have the same id have the same settings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum SettingsId {
    /// The settings of all sources that the same `files` entries match.
    Shared(usize),
    Instance(usize),
}

impl Source<'_> {
    /// The source as a user knows it, such as `attention.cu [DTYPE=float HEAD=64]`.
    pub(super) fn description(&self) -> String {
        match self.instance {
            Some(instance) => format!("{} [{}]", self.path, instance.description()),
            None => self.path.to_string(),
        }
    }

    /// Whether it is left out, because it serves no requested architecture.
    pub(super) fn is_omitted(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.omitted)
    }
}

pub(super) fn sources_of<'a>(
    pass: CompilePass<'_>,
    target: &'a Target,
    draft: &mut Draft,
) -> Vec<Source<'a>> {
    let mut entries_of: HashMap<&FilePath, Vec<usize>> = HashMap::new();
    for (entry, files) in target.files.iter().enumerate() {
        files.paths.iter().for_each(|path| entries_of.entry(path).or_default().push(entry));
    }
    let instantiated: HashSet<&FilePath> =
        target.instances.iter().map(|instance| &instance.source).collect();
    let plain = target.sources.iter().filter(|path| !instantiated.contains(path));
    let instances = target.instances.iter().map(|instance| (&instance.source, Some(instance)));
    let (mut merged, mut seen, mut sources) = (BTreeMap::new(), HashSet::new(), Vec::new());
    let all = plain.zip(repeat(None)).chain(instances);
    for (number, (written, instance)) in all.enumerate() {
        let path = pass.cx.layout.classify(written);
        let entries = entries_of.get(written).map_or(&[][..], Vec::as_slice);
        let shared = merged.entry(entries).or_insert_with(|| {
            let mut settings = pass.node.settings.clone();
            entries.iter().for_each(|entry| settings.merge(&target.files[*entry].settings));
            (Rc::new(settings), SettingsId::Shared(number))
        });
        let (settings, settings_id) = match instance {
            Some(instance) => {
                (Rc::new(instance.settings_over(&shared.0)), SettingsId::Instance(number))
            }
            None if path.is_header() || !seen.insert(path.clone()) => continue,
            None => shared.clone(),
        };
        let Some(language) = settings.language.or(Language::of(&path)) else {
            let message = format!(
                "the language of `{path}` is unknown; exclude it, or set `language` for it in a `files` entry"
            );
            draft.problems.push(Problem::about(&path, message).under("sources"));
            continue;
        };
        let mut source = Source { path, instance, language, settings, settings_id, report: None };
        source.report = (language == Language::Cuda).then(|| report_on(pass, &source, draft));
        sources.push(source);
    }
    if sources.is_empty() && target.kind != TargetKind::Interface && pass.node.edges.is_empty() {
        let message = "the target has no source to compile; list some in `sources`";
        draft.problems.push(Problem::new(message).under("sources"));
    }
    sources
}

/// Chooses the architectures of a CUDA source, and tells the user where they differ from the build's.
fn report_on(pass: CompilePass<'_>, source: &Source<'_>, draft: &mut Draft) -> SourceReport {
    let Settings { supports, prefer_specific, .. } = &*source.settings;
    let requested = requested_architectures(pass.cx, &source.settings, draft);
    let mut architectures =
        supports.as_ref().map_or_else(|| requested.clone(), |list| list.restrict(&requested));
    if let Some(preferred) = prefer_specific {
        architectures = preferred.prefer_specific(&architectures);
    }
    let restricted = architectures != requested;
    let omitted = restricted && architectures.is_empty();
    if restricted {
        let support = &pass.cx.toolchain.toolkit.support;
        draft.checked(support.check(architectures.iter().map(|(arch, _)| arch)));
    }
    if !omitted && pass.emulator().is_some() {
        let device = emulated_device(pass.cx, &pass.node.settings, draft);
        architectures = [(best_for(device, &architectures), Emit::Both)].into_iter().collect();
    }
    let (path, instance) = (source.path.clone(), source.instance.map(Instance::label));
    let report = SourceReport { path, architectures, restricted, omitted, instance };
    if let Some(supports) = supports.as_ref().filter(|_| omitted) {
        let (path, define) = (source.description(), omitted_define(pass, &report));
        draft.graph.notify(NoticeKind::Chosen, format!("{path} is left out: it supports {supports}, and the build is for {requested} ({define} is defined)"));
    } else if restricted {
        let notice = format!("{} is built for {}", source.description(), report.architectures);
        draft.graph.notify(NoticeKind::Requested, notice);
    }
    report
}

/// The one of `architectures` that `device` would take. If none runs there, it is the oldest, whose
/// kernels then fail to launch as they would on a GPU.
fn best_for(device: Arch, architectures: &ArchSet) -> Arch {
    let all = || architectures.iter().map(|(arch, _)| arch);
    all().rfind(|arch| arch.number() <= device.number()).or(all().next()).unwrap_or(device)
}

/// The macro that tells a program of a source that was left out. In a dependency it has the name
/// that it would have if that were built alone.
pub(super) fn omitted_define(pass: CompilePass<'_>, report: &SourceReport) -> String {
    let root =
        dependency_of(pass.node.name).and_then(|name| pass.cx.project.dependencies.get(name));
    format!("CUBUILD_OMITTED_{}", report.symbol(root).to_ascii_uppercase())
}

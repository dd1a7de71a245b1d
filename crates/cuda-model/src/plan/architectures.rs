//! Which architectures a source gets, and telling the user why.

use cuda_arch::{ArchSet, Emit, Gpus, Request};

use super::Planner;
use super::sources::Source;
use crate::toolchain::Emulator;
use crate::{Instance, NoticeKind, Problem, Settings, SourceReport};

impl Planner<'_> {
    /// What a source of the target `index` is built for.
    pub(super) fn architectures(&mut self, index: usize, source: &Source<'_>) -> SourceReport {
        let settings = &*source.settings;
        let requested = self.requested(settings);
        let mut architectures = requested.clone();
        if let Some(supports) = &settings.supports {
            architectures = supports.restrict(&architectures);
        }
        if let Some(prefer) = &settings.prefer_specific {
            architectures = prefer.prefer_specific(&architectures);
        }
        let restricted = architectures != requested;
        let omitted = restricted && architectures.is_empty();
        if restricted {
            let check =
                self.toolchain.toolkit.support.check(architectures.iter().map(|(arch, _)| arch));
            self.checked(check);
        }
        if !omitted && self.emulator(index).is_some() {
            architectures = self.emulated_architecture(index, &architectures);
        }
        let (path, instance) = (source.path.clone(), source.instance.map(Instance::label));
        let report = SourceReport { path, architectures, restricted, omitted, instance };
        let path = source.description();
        if let Some(supports) = settings.supports.as_ref().filter(|_| omitted) {
            let define = self.omitted_define(index, &report);
            self.graph.notify(NoticeKind::Chosen, format!("{path} is left out: it supports {supports}, and the build is for {requested} ({define} is defined)"));
        } else if restricted {
            self.graph.notify(
                NoticeKind::Requested,
                format!("{path} is built for {}", report.architectures),
            );
        }
        report
    }

    /// The architectures that `settings` ask for, before any file restricts them.
    pub(super) fn requested(&mut self, settings: &Settings) -> ArchSet {
        let request = &settings.architectures;
        let flags = [&settings.usage.flags.cuda[..], &self.options.flags.cuda].concat();
        let named = self.user_flags(&flags).architectures().join(" ");
        if !named.is_empty() {
            let effect =
                if request.is_none() { "choose the architectures" } else { "add architectures" };
            self.graph.notify(NoticeKind::Requested, format!("flags {effect} (from `{named}`)"));
            if request.is_none() {
                return ArchSet::default();
            }
        }
        if let Some((_, known)) = self.resolved.iter().find(|(other, _)| other == request) {
            return known.clone().unwrap_or_default();
        }
        let set = self.resolve(request.as_ref());
        self.resolved.push((request.clone(), set.clone()));
        set.unwrap_or_default()
    }

    fn resolve(&mut self, request: Option<&Request>) -> Option<ArchSet> {
        let (support, gpus) = (&self.toolchain.toolkit.support, &self.toolchain.gpus);
        let native = Request::native();
        let given = self.options.architectures.as_ref().filter(|(given, _)| Some(given) == request);
        let was_chosen = request.is_none_or(|own| {
            given.is_none() && (own.needs_gpus() || self.options.architectures.is_some())
        });
        let kind = if was_chosen { NoticeKind::Chosen } else { NoticeKind::Requested };
        let (request, why) = match (request, given, gpus) {
            (Some(request), Some((_, origin)), _) => (request, format!("from {origin}")),
            (Some(request), ..) if request.needs_gpus() => {
                (request, format!("`{request}` on this machine"))
            }
            (Some(request), ..) => match &self.options.architectures {
                Some((_, origin)) => {
                    (request, format!("a target's own, which {origin} does not replace"))
                }
                None => (request, "as the project asks".to_owned()),
            },
            (None, ..) if self.toolchain.emulator.is_some() => {
                return Some([(Emulator::DEFAULT_DEVICE, Emit::Both)].into_iter().collect());
            }
            (None, _, Gpus::Found(_)) => {
                (&native, "none were asked for, so those of the local GPUs".to_owned())
            }
            (None, ..) => {
                let set: ArchSet = [(support.default_arch(), Emit::Both)].into_iter().collect();
                let why = "none were asked for and there is no local GPU, so the toolkit's default";
                self.graph.notify(kind, format!("architectures {set} ({why})"));
                return Some(set);
            }
        };
        let resolved = request.resolve(support, gpus).map_err(|error| match given {
            Some((_, origin)) => Problem::new(format!("{origin}: {error}")),
            None => Problem::about(request, error).under("architectures"),
        });
        let resolved = self.checked(resolved)?;
        self.graph.notify(kind, format!("architectures {} ({why})", resolved.set));
        for notice in resolved.notices {
            self.graph.notify(NoticeKind::Chosen, notice);
        }
        Some(resolved.set)
    }

    /// The macro that tells a program of a source that was left out. A dependency knows it by
    /// the name that it has when that is built alone.
    pub(super) fn omitted_define(&self, index: usize, report: &SourceReport) -> String {
        let dependency = self.project.targets[index].dependency();
        let root = dependency.and_then(|name| self.project.dependencies.get(name));
        format!("CUBUILD_OMITTED_{}", report.symbol(root).to_ascii_uppercase())
    }
}

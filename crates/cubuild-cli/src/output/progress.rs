//! What the user sees of a build: a progress bar on a terminal, plain lines elsewhere, or JSON.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use cubuild::Plan;
use cubuild::model::internal::shell_line;
use cubuild::model::{Event, Failure, NoticeKind, Outcome, Summary};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::json::{artifacts, emit, event as json_of};
use super::ranking::Record;
use super::timings;
use crate::error::Error;
use crate::options::Options;

pub(crate) struct Progress<'a> {
    plan: &'a Plan,
    options: &'a Options,
    started: Instant,
    bar: Option<ProgressBar>,
    progress: (usize, usize),
    running: BTreeSet<usize>,
    timings: Record,
}

/// Says which tools were chosen, and what the planner has to tell.
pub(crate) fn introduce(plan: &Plan, options: &Options) {
    let found = &plan.loaded.found;
    let (toolkit, host) = (&found.toolchain.toolkit, &found.toolchain.host);
    let cuda = match found.has_toolkit() {
        true => format!("CUDA {} in {} (from {})", toolkit.version(), toolkit.root, found.origin),
        false => "no CUDA toolkit was found, and the project needs none; building".to_owned(),
    };
    let tools = format!(
        "{cuda}{} with {} {}",
        if found.has_toolkit() { "," } else { "" },
        host.cxx,
        host.version
    );
    let skipped =
        found.skipped.iter().filter(|_| options.explain).map(|line| format!("passed over {line}"));
    for text in skipped.chain([tools]).chain(plan.graph.notices.iter().cloned()) {
        match options.json() {
            true => say!("{}", json_of(&plan.graph, &Event::Notice(text))),
            false if plan.graph.notice_kind(&text) == NoticeKind::Warning => {
                tell!("warning: {text}")
            }
            false => tell!("note: {text}"),
        }
    }
}

pub(crate) fn error(error: &Error, json: bool) {
    // What the tools printed has been shown as they ended.
    let messages = match error.failures() {
        Some(failures) => failures.iter().map(Failure::summary).collect(),
        None => vec![error.to_string()],
    };
    for message in messages {
        tell!("error: {message}");
        if json {
            emit("error", json!({ "status": error.exit_status(), "text": message }));
        }
    }
}

impl<'a> Progress<'a> {
    pub(crate) fn new(plan: &'a Plan, options: &'a Options, started: Instant) -> Self {
        introduce(plan, options);
        Self {
            plan,
            options,
            started,
            bar: None,
            progress: (0, 0),
            running: BTreeSet::new(),
            timings: Record::default(),
        }
    }

    pub(crate) fn event(&mut self, event: Event) {
        let graph = &self.plan.graph;
        if self.options.timings {
            self.timings.add(&event);
        }
        if self.options.json() {
            return say!("{}", json_of(graph, &event));
        }
        let name = |action: usize| &graph.actions[action].description;
        match event {
            Event::Progress { done, total } => self.progress = (done, total),
            Event::Started { action, reason } => {
                self.running.insert(action);
                if self.options.explain {
                    self.line(&format!("explain: {}: {reason}", name(action)));
                }
                if self.options.verbose {
                    self.line(&shell_line(&graph.actions[action].args, graph.layout.root()));
                }
            }
            Event::Explained { action, text } if self.options.explain => {
                self.line(&format!("explain: {}: {text}", name(action)))
            }
            Event::MissedForPaths { action }
                if self.options.explain && !self.options.hide_paths =>
            {
                self.line(&format!("explain: {}: {}", name(action), super::json::HIDING_WOULD_HELP))
            }
            Event::Finished { action, outcome, output } => {
                self.running.remove(&action);
                let (done, total) = self.progress;
                match outcome {
                    Outcome::Failed => self.line(&format!("FAILED: {}", name(action))),
                    _ if self.bar.is_some() && output.is_empty() => {}
                    Outcome::Cached => {
                        self.line(&format!("[{done}/{total}] {} (from the cache)", name(action)))
                    }
                    _ => self.line(&format!("[{done}/{total}] {}", name(action))),
                }
                if !output.is_empty() {
                    self.line(output.trim_end());
                }
            }
            Event::Output(text) => self.line(&text),
            Event::Notice(text) => self.line(&format!("note: {text}")),
            _ => {}
        }
        self.draw();
    }

    pub(crate) fn finish(self, summary: Option<&Summary>, goals: &[String]) -> Result<(), Error> {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        if self.options.timings {
            timings::report(&self.plan.graph, &self.timings)?;
        }
        let Some(Summary { ran, cached, .. }) = summary else { return Ok(()) };
        let seconds = self.started.elapsed().as_secs_f64();
        if self.options.json() {
            artifacts(self.plan, goals).iter().for_each(|artifact| say!("{artifact}"));
            emit("done", json!({ "ran": ran, "cached": cached, "seconds": seconds }));
        } else if *ran == 0 {
            tell!("up to date");
        } else {
            let cached =
                if *cached == 0 { String::new() } else { format!(", {cached} from the cache") };
            tell!("done in {seconds:.2} s: {ran} step{}{cached}", if *ran == 1 { "" } else { "s" });
        }
        Ok(())
    }

    fn line(&self, text: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| tell!("{text}")),
            None => tell!("{text}"),
        }
    }

    fn draw(&mut self) {
        if self.bar.is_none() && !self.running.is_empty() && std::io::stderr().is_terminal() {
            let style =
                ProgressStyle::with_template("{elapsed:>4} [{bar:24}] {pos}/{len} {wide_msg}")
                    .map(|style| style.progress_chars("=> "));
            self.bar = style
                .ok()
                .map(|style| ProgressBar::new(0).with_style(style))
                .filter(|bar| !bar.is_hidden());
            self.bar.iter().for_each(|bar| bar.enable_steady_tick(Duration::from_millis(200)));
        }
        let Some(bar) = &self.bar else { return };
        let actions = self.running.iter().map(|action| &self.plan.graph.actions[*action]);
        let names: Vec<&str> = actions
            .map(|action| {
                action
                    .compile
                    .as_ref()
                    .map_or(action.description.as_str(), |hints| hints.source.file_name())
            })
            .collect();
        bar.set_length(self.progress.1 as u64);
        bar.set_position(self.progress.0 as u64);
        bar.set_message(names.join(", "));
    }
}

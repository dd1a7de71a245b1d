//! What the user sees of the work before a plan: fetches, checks, and commands with `folder`.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::Duration;

use cubuild::{FetchProgress, LoadEvent};
use indicatif::{HumanBytes, ProgressBar};
use serde_json::json;

use crate::options::Options;
use crate::output::json::emit;

pub(crate) struct Loading {
    json: bool,
    explain: bool,
    /// The line that shows how far a fetch is, on a terminal.
    status: Mutex<Option<ProgressBar>>,
}

impl Loading {
    pub(crate) fn new(options: &Options) -> Self {
        Self { json: options.json(), explain: options.explain, status: Mutex::default() }
    }

    pub(crate) fn show(&self, event: LoadEvent) {
        match event {
            _ if self.json => as_json(event),
            LoadEvent::Fetch(progress) => self.show_fetch(progress),
            LoadEvent::Checked { name, holds, ran, reason, .. } => {
                if ran || self.explain {
                    tell!("check {name}: {}", if holds { "yes" } else { "no" });
                }
                for line in reason.lines().filter(|_| self.explain) {
                    tell!("explain: check {name}: {line}");
                }
            }
            LoadEvent::Generated { name, files, .. } => {
                tell!("generated {name}: {files} file{}", if files == 1 { "" } else { "s" })
            }
            LoadEvent::Output(text) => tell!("{}", text.trim_end()),
            LoadEvent::Notice(text) => tell!("note: {text}"),
            _ => {}
        }
    }

    fn show_fetch(&self, progress: FetchProgress) {
        let Ok(mut status) = self.status.lock() else { return };
        let text = match progress {
            FetchProgress::Restoring { name, damage } => {
                return tell!("note: {}", restoring(&name, &damage));
            }
            FetchProgress::Started { name, url } => {
                tell!("fetching {name} from {url}");
                *status = std::io::stderr().is_terminal().then(|| {
                    ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear)
                });
                return status
                    .iter()
                    .for_each(|bar| bar.enable_steady_tick(Duration::from_millis(200)));
            }
            FetchProgress::Received { bytes, total: Some(total), .. } => {
                format!("{} of {}", HumanBytes(bytes), HumanBytes(total))
            }
            FetchProgress::Received { bytes, .. } => HumanBytes(bytes).to_string(),
            FetchProgress::Message { text, .. } => text,
            _ => return *status = None,
        };
        status.iter().for_each(|bar| bar.set_message(text.clone()));
    }
}

fn restoring(name: &str, damage: &str) -> String {
    format!("the cache's copy of `{name}` is damaged ({damage}), and is being restored")
}

fn as_json(event: LoadEvent) {
    match event {
        LoadEvent::Fetch(FetchProgress::Started { name, url }) => {
            emit("fetch", json!({ "dependency": name, "url": url }))
        }
        LoadEvent::Fetch(FetchProgress::Restoring { name, damage }) => {
            emit("notice", json!({ "text": restoring(&name, &damage) }))
        }
        LoadEvent::Checked { name, holds, ran, reason, .. } => {
            emit("check", json!({ "name": name, "holds": holds, "ran": ran, "output": reason }))
        }
        LoadEvent::Output(text) => emit("output", json!({ "text": text })),
        LoadEvent::Notice(text) => emit("notice", json!({ "text": text })),
        _ => {}
    }
}

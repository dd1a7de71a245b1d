//! Where the time of a build went: by step, by phase and by header, the most costly first.

use std::collections::BTreeMap;

use cubuild::model::{ActionGraph, Event, Span};

/// A header that is more than this share of a step's time is worth a word of advice.
const MOST_OF_IT: f64 = 0.5;

/// Advice is given only on steps that took longer than this many seconds.
const NOTICEABLE: f64 = 2.0;

/// What a build has told of its time.
#[derive(Default)]
pub(crate) struct Record {
    pub(crate) spans: Vec<Span>,
    /// For each CUDA compile, the share of each header in its code.
    includes: BTreeMap<usize, Vec<(String, f64)>>,
}

/// The seconds of all processes that go under one name.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) seconds: f64,
    /// How many processes or, for a header, sources they were spent in.
    pub(crate) count: usize,
}

pub(crate) struct Ranking {
    pub(crate) total: f64,
    /// Each table with its title.
    pub(crate) tables: [(&'static str, Vec<Row>); 3],
    /// A sentence for each header that is most of some sources' time.
    pub(crate) advice: Vec<String>,
}

impl Record {
    pub(crate) fn add(&mut self, event: &Event) {
        match event {
            Event::Span(span) => self.spans.push(span.clone()),
            Event::Parsed { action, includes } => {
                drop(self.includes.insert(*action, includes.clone()))
            }
            _ => {}
        }
    }

    pub(crate) fn ranking(&self, graph: &ActionGraph) -> Ranking {
        let seconds = |span: &Span| span.duration.as_secs_f64();
        let mut by_action: BTreeMap<usize, Vec<&Span>> = BTreeMap::new();
        self.spans.iter().for_each(|span| by_action.entry(span.action).or_default().push(span));

        let (mut headers, mut dominated) = (Vec::new(), BTreeMap::<&str, Vec<(usize, f64)>>::new());
        for (action, includes) in &self.includes {
            let spans = by_action.get(action).map_or(&[][..], Vec::as_slice);
            let (parsing, whole) =
                (parsing_seconds(spans), spans.iter().copied().map(seconds).sum::<f64>());
            for (path, share) in includes {
                headers.push((short_name(path, graph), parsing * share));
                if parsing * share > whole * MOST_OF_IT && whole > NOTICEABLE {
                    dominated
                        .entry(short_name(path, graph))
                        .or_default()
                        .push((*action, parsing * share / whole));
                }
            }
        }
        let advise = |(header, sources): (&str, Vec<(usize, f64)>)| {
            let (action, share) = sources[0];
            let others = match sources.len() - 1 {
                0 => String::new(),
                1 => ", and most of that of 1 other step".to_owned(),
                count => format!(", and most of that of {count} other steps"),
            };
            format!(
                "{header} is about {:.0}% of the time of `{}`{others}; include only the parts that are used, \
                 or move the code that needs it to a source of its own",
                100.0 * share,
                graph.actions[action].description
            )
        };
        let steps = self
            .spans
            .iter()
            .map(|span| (graph.actions[span.action].description.as_str(), seconds(span)));
        let phases = self.spans.iter().map(|span| (span.phase.as_str(), seconds(span)));
        Ranking {
            total: self.spans.iter().map(seconds).sum(),
            tables: [
                ("Steps", ranked(steps)),
                ("Phases", ranked(phases)),
                ("Headers, estimated", ranked(headers)),
            ],
            advice: dominated.into_iter().map(advise).collect(),
        }
    }
}

impl Ranking {
    /// The first few rows of each table, as lines for a terminal.
    pub(crate) fn lines(&self) -> Vec<String> {
        const MOST_ROWS: usize = 5;
        let mut lines = Vec::new();
        for (title, rows) in self.tables.iter().filter(|(_, rows)| !rows.is_empty()) {
            lines.push(format!("{title}:"));
            lines.extend(rows.iter().take(MOST_ROWS).map(|Row { name, seconds, .. }| {
                format!("{seconds:8.2} s {:3.0}%  {name}", 100.0 * seconds / self.total)
            }));
        }
        lines.extend(self.advice.iter().map(|text| format!("note: {text}")));
        lines
    }
}

/// The seconds that a compile spent on reading its code, as opposed to optimising it.
///
/// cudafe++ does little else. cicc and the host compiler read the same code in about the same time.
fn parsing_seconds(spans: &[&Span]) -> f64 {
    let front_end = spans.iter().filter(|span| span.phase.starts_with("cudafe++"));
    let front_end: f64 = front_end.map(|span| span.duration.as_secs_f64()).sum();
    let part = |span: &&Span| match span.phase.as_str() {
        "cicc" | "host compile" => span.duration.as_secs_f64().min(front_end),
        "preprocess" | "preprocess headers" | "cicc headers" => span.duration.as_secs_f64(),
        _ => 0.0,
    };
    front_end + spans.iter().map(part).sum::<f64>()
}

/// A header as an `#include` would probably name it.
fn short_name<'p>(path: &'p str, graph: &ActionGraph) -> &'p str {
    let installed =
        ["/include/cccl/", "/include/"].iter().find_map(|dir| Some(path.rsplit_once(dir)?.1));
    let in_project = path.strip_prefix(graph.layout.root()).and_then(|rest| rest.strip_prefix('/'));
    installed.or(in_project).unwrap_or(path)
}

fn ranked<'n>(items: impl IntoIterator<Item = (&'n str, f64)>) -> Vec<Row> {
    let mut by_name: BTreeMap<&str, (f64, usize)> = BTreeMap::new();
    for (name, seconds) in items {
        let (sum, count) = by_name.entry(name).or_default();
        (*sum, *count) = (*sum + seconds, *count + 1);
    }
    let row = |(name, (seconds, count)): (&str, _)| Row { name: name.to_owned(), seconds, count };
    let mut rows: Vec<Row> = by_name.into_iter().map(row).collect();
    rows.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    rows
}

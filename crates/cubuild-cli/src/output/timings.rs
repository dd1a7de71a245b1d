//! `--timings`: where the time went, on the terminal, as an HTML page and as a Chrome trace.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use cubuild::model::{ActionGraph, BuildError, Span};
use serde_json::json;

use super::ranking::{Ranking, Record, Row};
use crate::error::Error;

const STYLE: &str = include_str!("../../templates/timings.css");

/// More rows than this are left out of a table of the page.
const MOST_ROWS: usize = 30;

/// Prints the ranking, and writes both files into the build directory, where `clean` knows them.
pub(crate) fn report(graph: &ActionGraph, record: &Record) -> Result<(), Error> {
    let paths = cubuild::TIMING_FILES.map(|name| Path::new(graph.layout.build_dir()).join(name));
    if record.spans.is_empty() && paths.iter().all(|path| path.is_file()) {
        tell!("note: nothing ran, so {} still shows an earlier build", paths[0].display());
        return Ok(());
    }
    let (mut spans, ranking) = (Vec::from_iter(&record.spans), record.ranking(graph));
    spans.sort_by_key(|span| span.start);
    ranking.lines().iter().for_each(|line| tell!("{line}"));
    for (path, text) in paths.iter().zip([html(graph, &spans, &ranking), trace(graph, &spans)]) {
        cubuild_os::write_atomically(path, text.as_bytes())
            .map_err(BuildError::io("write", path))?;
        tell!("note: wrote {}", path.display());
    }
    Ok(())
}

fn end(span: &Span) -> Duration {
    span.start + span.duration
}

/// For each span the first row in which it overlaps no other.
fn lanes(spans: &[&Span]) -> Vec<usize> {
    let mut free_from: Vec<Duration> = Vec::new();
    let place = |span: &&Span| {
        let lane = free_from.iter().position(|free| *free <= span.start).unwrap_or(free_from.len());
        free_from.resize(free_from.len().max(lane + 1), Duration::ZERO);
        free_from[lane] = end(span);
        lane
    };
    spans.iter().map(place).collect()
}

fn label(span: &Span) -> String {
    span.arch.as_ref().map_or(span.phase.clone(), |arch| format!("{} {arch}", span.phase))
}

fn trace(graph: &ActionGraph, spans: &[&Span]) -> String {
    let events = spans.iter().zip(lanes(spans)).map(|(span, lane)| {
        let step = &graph.actions[span.action].description;
        let (start, length) = (span.start.as_micros() as u64, span.duration.as_micros() as u64);
        json!({ "name": format!("{}: {step}", label(span)), "cat": span.phase, "ph": "X", "pid": 1, "tid": lane, "ts": start, "dur": length, "args": { "peak_memory": span.peak_memory } })
    });
    json!({ "traceEvents": events.collect::<Vec<_>>() }).to_string()
}

/// The chain of actions that ended last, each after the one that it waited for longest.
fn critical_path(graph: &ActionGraph, by_action: &BTreeMap<usize, Vec<&Span>>) -> Vec<usize> {
    let prerequisites = graph.prerequisites();
    let last_of = |actions: &mut dyn Iterator<Item = usize>| {
        actions
            .filter_map(|action| {
                Some((by_action.get(&action)?.iter().map(|span| end(span)).max(), action))
            })
            .max()
            .map(|(_, action)| action)
    };
    std::iter::successors(last_of(&mut by_action.keys().copied()), |action| {
        last_of(&mut prerequisites[*action].iter().copied())
    })
    .collect()
}

fn html(graph: &ActionGraph, spans: &[&Span], ranking: &Ranking) -> String {
    let total =
        spans.iter().map(|span| end(span)).max().unwrap_or_default().as_secs_f64().max(0.001);
    let mib = |bytes: u64| bytes >> 20;
    let class = |phase: &str| phase.replace(|c: char| !c.is_ascii_alphabetic(), "");
    let mut by_action: BTreeMap<usize, Vec<&Span>> = BTreeMap::new();
    spans.iter().for_each(|span| by_action.entry(span.action).or_default().push(span));
    let at_once = |moment: Duration| {
        spans
            .iter()
            .filter(|span| span.start <= moment && moment < end(span))
            .map(|span| span.peak_memory)
            .sum::<u64>()
    };
    let peak = spans.iter().map(|span| at_once(span.start)).max().unwrap_or(0);
    let busy = ranking.total;

    let mut page = format!(
        "<!doctype html>\n<meta charset=\"utf-8\">\n<title>Build timings</title>\n<style>\n{STYLE}</style>\n<h1>Build timings</h1>\n"
    );
    page += &format!(
        "<p>{total:.2} s in all. {} processes ran for {busy:.2} s, {:.1} at once on average, in {} MiB at most.</p>\n",
        spans.len(),
        busy / total,
        mib(peak)
    );
    page.extend(ranking.advice.iter().map(|text| format!("<p>{}.</p>\n", escape(text))));
    for (title, rows) in ranking.tables.iter().filter(|(_, rows)| !rows.is_empty()) {
        page += &format!("<table>\n<tr><th>{title}<th>Count<th>Seconds<th>Share<th>Peak MiB\n");
        for Row { name, seconds, count } in rows.iter().take(MOST_ROWS) {
            let is_named = |span: &&&Span| {
                [&span.phase, &graph.actions[span.action].description].contains(&name)
            };
            let peak = spans.iter().filter(is_named).map(|span| mib(span.peak_memory)).max();
            let is_phase = spans.iter().any(|span| span.phase == *name);
            page += &format!(
                "<tr><td>{}{}<td>{count}<td>{seconds:.2}<td>{:.0}%<td>{}\n",
                if is_phase { format!("<i class=\"{}\"></i>", class(name)) } else { String::new() },
                escape(name),
                100.0 * seconds / busy,
                peak.map(|peak| peak.to_string()).unwrap_or_default()
            );
        }
        page += "</table>\n";
    }
    let ticks: String = (0..5)
        .map(|tick| {
            format!("<b style=\"left:{}%\">{:.1} s</b>", tick * 20, total * f64::from(tick) / 5.0)
        })
        .collect();
    page += &format!(
        "<p>Steps on the critical path are <strong>bold</strong>. A bar's number is its architecture.</p>\n<div class=\"step\"><span></span><div class=\"axis\">{ticks}</div></div>\n"
    );
    let critical = critical_path(graph, &by_action);
    let mut rows: Vec<(&usize, &Vec<&Span>)> = by_action.iter().collect();
    rows.sort_by_key(|(_, spans)| spans[0].start);
    for (action, spans) in rows {
        let lanes = lanes(spans);
        let (name, height) = (
            escape(&graph.actions[*action].description),
            18 * (lanes.iter().max().unwrap_or(&0) + 1),
        );
        page += &format!(
            "<div class=\"step{}\"><span>{name}</span><div style=\"height:{height}px\">",
            if critical.contains(action) { " critical" } else { "" }
        );
        for (span, lane) in spans.iter().zip(lanes) {
            let seconds = span.duration.as_secs_f64();
            let place = format!(
                "left:{:.3}%;width:{:.3}%;top:{}px",
                100.0 * span.start.as_secs_f64() / total,
                100.0 * seconds / total,
                18 * lane
            );
            let title =
                escape(&format!("{}: {seconds:.2} s, {} MiB", label(span), mib(span.peak_memory)));
            page += &format!(
                "<a class=\"{}\" style=\"{place}\" title=\"{title}\">{}</a>",
                class(&span.phase),
                span.arch.map(|arch| arch.to_string()).unwrap_or_default()
            );
        }
        page += "</div></div>\n";
    }
    page
}

pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

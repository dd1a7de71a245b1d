//! The report as one HTML page that needs no other file. Names stay text, so that they can be searched and copied.

use cubuild::kernels::{Figures, Launch};

use super::rows::{Report, Row};
use crate::output::timings::escape;

const STYLE: &str = include_str!("../../../templates/kernels.css");
const SCRIPT: &str = include_str!("../../../templates/kernels.js");

/// How many kernels a chart of bars has.
const MOST_BARS: usize = 12;

pub(super) fn html(report: &Report, title: &str) -> String {
    let title = format!("Kernels of {}", escape(title));
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta name=\"viewport\" content=\"width=device-width\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n<h1>{title}</h1>\n<p>{}.</p>\n<div class=\"charts\">\n",
        escape(&report.summary())
    );
    page += &bars(report, "Most registers for each thread", |row| row.figures.registers);
    page += &bars(report, "Most bytes spilled", |row| row.figures.spill_bytes);
    page += &bars(report, "Most static shared memory, in bytes", |row| row.figures.shared_bytes);
    page += &occupancies(report);
    page += "</div>\n<input type=\"search\" placeholder=\"Filter by name, architecture or target\" aria-label=\"Filter\">\n";
    page += "<table>\n<thead><tr><th class=\"text\">kernel<th class=\"text\">target<th>arch";
    page.extend(
        Figures::TITLES.iter().chain(&["block", "occupancy"]).map(|title| format!("<th>{title}")),
    );
    page += "<th class=\"text\">limited by<th class=\"text\">occupancy for blocks of 32 to 1024\n<tbody>\n";
    page.extend(report.rows.iter().map(table_row));
    page += "</table>\n";
    page.extend(report.gone.iter().map(|kernel| {
        format!(
            "<p>Gone: <code>{}</code> for sm_{}</p>\n",
            escape(&kernel.name),
            escape(&kernel.architecture)
        )
    }));
    page + "<p class=\"hint\">Sizes are in bytes. A heading sorts, and a name unfolds.</p>\n<script>\n"
        + SCRIPT
        + "</script>\n"
}

/// A chart of the kernels with the highest figures. There is none if all are 0.
fn bars(report: &Report, title: &str, figure: fn(&Row) -> u64) -> String {
    let mut rows: Vec<&Row> = report.rows.iter().filter(|row| figure(row) > 0).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(figure(row)));
    let label = |row: &Row| {
        format!(
            "<small>sm_{}</small> <code title=\"{1}\">{1}</code>",
            row.figures.architecture,
            escape(row.name())
        )
    };
    chart(
        title,
        &rows.iter().take(MOST_BARS).map(|row| (label(row), figure(row))).collect::<Vec<_>>(),
    )
}

fn occupancies(report: &Report) -> String {
    let in_quarter = |quarter: u32| {
        let fractions = report.rows.iter().filter_map(|row| Some(row.occupancy.as_ref()?.fraction));
        fractions.filter(|fraction| (fraction * 4.0).ceil() as u32 == quarter).count() as u64
    };
    let labels = ["cannot be launched", "up to 25%", "26% to 50%", "51% to 75%", "over 75%"];
    let counts: Vec<(String, u64)> = (0..5)
        .rev()
        .map(|quarter| (labels[quarter as usize].to_owned(), in_quarter(quarter)))
        .collect();
    chart("How many kernels have each occupancy", &counts)
}

/// Each bar has a label in HTML, and a value.
fn chart(title: &str, bars: &[(String, u64)]) -> String {
    let Some(most) = bars.iter().map(|(_, value)| *value).max().filter(|most| *most > 0) else {
        return String::new();
    };
    let lines = bars.iter().map(|(label, value)| {
        format!(
            "<span>{label}</span><div><i style=\"width:{:.1}%\"></i>{value}</div>\n",
            80.0 * *value as f64 / most as f64
        )
    });
    format!("<figure><figcaption>{title}</figcaption>\n{}</figure>\n", lines.collect::<String>())
}

fn table_row(row: &Row) -> String {
    let remarks: String =
        row.remarks().iter().map(|remark| format!("<em>{remark}</em> ")).collect();
    let mut text = format!(
        "<tr><td class=\"text name\">{remarks}<code>{}</code><td class=\"text\">{}<td>sm_{}",
        escape(row.name()),
        escape(&row.entry.owners.join(", ")),
        row.figures.architecture
    );
    for (value, growth) in row.cells() {
        let class = if growth > 0 { "more" } else { "less" };
        let mark = if growth == 0 {
            String::new()
        } else {
            format!(" <b class=\"{class}\">{growth:+}</b>")
        };
        text += &format!("<td>{}{mark}", escape(&value));
    }
    text + &format!(
        "<td>{}<td>{}<td class=\"text\">{}<td class=\"text\">{}\n",
        row.launch.block_size,
        row.percent(),
        row.limits().join(", "),
        curve(row)
    )
}

/// The occupancy for each size of a block, with a dot at the row's own.
fn curve(row: &Row) -> String {
    let point = |block_size: u32| {
        let occupancy = row.entry.kernel.occupancy(Launch { block_size, ..row.launch })?;
        Some((block_size.min(1024) / 8, 26.0 - 24.0 * occupancy.fraction))
    };
    let Some((x, y)) = point(row.launch.block_size) else { return String::new() };
    let points: String = (32..=row.entry.kernel.max_threads.unwrap_or(1024).min(1024))
        .step_by(32)
        .filter_map(point)
        .map(|(x, y)| format!("{x},{y:.0} "))
        .collect();
    format!(
        "<svg viewBox=\"0 0 132 28\"><polyline points=\"{points}\"/><circle cx=\"{x}\" cy=\"{y:.0}\" r=\"2.5\"/></svg>"
    )
}

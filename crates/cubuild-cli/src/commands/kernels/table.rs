//! The report for a terminal. A name can be very long, so it stands last.

use cubuild::kernels::Figures;

use super::rows::{Report, Row};

/// A longer name is cut, unless `-v` is given.
const LONGEST_NAME: usize = 120;

pub(super) fn text(report: &Report, whole_names: bool) -> String {
    let owners = |row: &Row| match &row.entry.owners[..] {
        [first, others @ ..] if !others.is_empty() => format!("{first} +{}", others.len()),
        all => all.concat(),
    };
    let has_owners = report.rows.iter().any(|row| owners(row) != owners(&report.rows[0]));
    let head =
        ["arch"].into_iter().chain(Figures::TITLES).chain(["block", "occupancy", "limited by"]);
    let head = head.chain(has_owners.then_some("target")).chain(["kernel"]);
    let mut lines: Vec<Vec<String>> = vec![head.map(str::to_owned).collect()];
    for row in &report.rows {
        let figures = row
            .cells()
            .map(|(text, growth)| if growth == 0 { text } else { format!("({growth:+}) {text}") });
        let remarks: String = row.remarks().iter().map(|remark| format!("  [{remark}]")).collect();
        let cells = [format!("sm_{}", row.figures.architecture)].into_iter().chain(figures);
        let cells = cells.chain([
            row.launch.block_size.to_string(),
            row.percent(),
            row.limits().join(", "),
        ]);
        let name = shortened(row.name(), whole_names) + &remarks;
        lines.push(cells.chain(has_owners.then(|| owners(row))).chain([name]).collect());
    }
    let last = lines[0].len() - 1;
    let width =
        |column: usize| lines.iter().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..last).map(width).collect();
    let numbers = 1..=Figures::TITLES.len() + 2;
    let mut text = String::new();
    for cells in &lines {
        for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
            text += &if numbers.contains(&column) {
                format!("{cell:>width$}  ")
            } else {
                format!("{cell:width$}  ")
            };
        }
        text.extend([cells[last].as_str(), "\n"]);
    }
    for gone in &report.gone {
        text +=
            &format!("gone: {} for sm_{}\n", shortened(&gone.name, whole_names), gone.architecture);
    }
    text + &report.summary()
}

/// A binary from elsewhere may have anything in a name, which a terminal must not act on.
pub(crate) fn shortened(name: &str, whole: bool) -> String {
    let name = name.replace(char::is_control, "?");
    match name.char_indices().nth(LONGEST_NAME).filter(|_| !whole) {
        Some((at, _)) => format!("{}…", &name[..at]),
        None => name,
    }
}

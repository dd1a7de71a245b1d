//! One kernel as every form of the report has it.

use cubuild::kernels::{Change, Figures, FoundKernel, Launch, Occupancy};
use serde_json::{Value, json};

pub(super) struct Row {
    pub(super) entry: FoundKernel,
    pub(super) figures: Figures,
    pub(super) change: Change,
    pub(super) launch: Launch,
    pub(super) occupancy: Option<Occupancy>,
}

/// All that is shown.
pub(super) struct Report {
    pub(super) rows: Vec<Row>,
    /// The kernels that were there before.
    pub(super) gone: Vec<Figures>,
    /// What the changes are measured from, as in "the build before".
    pub(super) reference: Option<String>,
}

impl Row {
    /// Its name without the return type, which is `void` for every kernel.
    pub(super) fn name(&self) -> &str {
        self.figures.name.strip_prefix("void ").unwrap_or(&self.figures.name)
    }

    /// Each figure as text, with how much it has grown.
    pub(super) fn cells(&self) -> [(String, i128); 6] {
        let now = self.figures.numbers();
        let then = if let Change::From(earlier) = &self.change { earlier.numbers() } else { now };
        std::array::from_fn(|column| {
            let is_open = Figures::TITLES[column] == "stack" && self.entry.kernel.stack_is_open;
            (
                format!("{}{}", if is_open { ">=" } else { "" }, now[column]),
                i128::from(now[column]) - i128::from(then[column]),
            )
        })
    }

    pub(super) fn percent(&self) -> String {
        self.occupancy
            .as_ref()
            .map_or("?".to_owned(), |occupancy| format!("{:.0}%", 100.0 * occupancy.fraction))
    }

    /// The resources that limit the occupancy. There are none if it is full.
    pub(super) fn limits(&self) -> Vec<&'static str> {
        let below_full = self.occupancy.iter().filter(|occupancy| occupancy.fraction < 1.0);
        below_full.flat_map(|occupancy| &occupancy.limits).map(|limit| limit.name()).collect()
    }

    pub(super) fn remarks(&self) -> Vec<String> {
        let kernel = &self.entry.kernel;
        let in_callees = format!("its callees spill {} bytes", kernel.called_spill_bytes);
        let all = [
            (self.change == Change::New, "new"),
            (kernel.called_spill_bytes > 0, &in_callees),
            (kernel.is_relocatable, "before its device link"),
            (
                kernel.max_threads.is_some_and(|most| self.launch.block_size > most),
                "its launch bounds allow no such block",
            ),
        ];
        all.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned()).collect()
    }

    pub(super) fn json(&self) -> Value {
        let (kernel, occupancy) = (&self.entry.kernel, self.occupancy.as_ref());
        let (change, before) = match &self.change {
            Change::None => (None, None),
            Change::New => (Some("new"), None),
            Change::From(earlier) => (Some("changed"), Some(earlier)),
        };
        json!({
            "name": kernel.name,
            "symbol": kernel.symbol,
            "architecture": self.figures.architecture,
            "targets": self.entry.owners,
            "path": self.entry.path.to_string_lossy(),
            "registers": kernel.registers,
            "spill_bytes": kernel.spill_bytes,
            "spill_load_bytes": kernel.spill_load_bytes,
            "called_spill_bytes": kernel.called_spill_bytes,
            "stack_bytes": kernel.stack_bytes,
            "stack_is_open": kernel.stack_is_open,
            "shared_bytes": kernel.shared_bytes,
            "constant_bytes": kernel.constant_bytes,
            "module_constant_bytes": kernel.module_constant_bytes,
            "code_bytes": kernel.code_bytes,
            "relocatable": kernel.is_relocatable,
            "barriers": kernel.barriers,
            "max_threads": kernel.max_threads,
            "block_size": self.launch.block_size,
            "blocks": occupancy.map(|occupancy| occupancy.blocks),
            "occupancy": occupancy.map(|occupancy| occupancy.fraction),
            "limits": self.limits(),
            "change": change,
            "before": before,
        })
    }
}

impl Report {
    /// The closing line, which counts the kernels and the changes.
    pub(super) fn summary(&self) -> String {
        let count = |holds: fn(&Row) -> bool| self.rows.iter().filter(|row| holds(row)).count();
        let (all, spilling) = (
            self.rows.len(),
            count(|row| row.figures.spill_bytes + row.entry.kernel.called_spill_bytes > 0),
        );
        let mut text =
            format!("{all} kernel{}, {spilling} with spills", if all == 1 { "" } else { "s" });
        if let Some(reference) = &self.reference {
            let (changed, new) = (
                count(|row| matches!(row.change, Change::From(_))),
                count(|row| row.change == Change::New),
            );
            text += &format!(
                "; since {reference}: {changed} changed, {new} new, {} gone",
                self.gone.len()
            );
        }
        text
    }
}

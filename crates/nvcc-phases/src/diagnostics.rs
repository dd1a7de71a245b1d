//! One copy of each diagnostic, where nvcc gives one for the host and one for each architecture.

use std::collections::BTreeSet;

/// The outputs of a compile's phases, without the messages that an earlier phase gave too.
pub fn merge_diagnostics<'a>(outputs: impl IntoIterator<Item = &'a str>) -> String {
    let mut seen = BTreeSet::new();
    let mut merged = String::new();
    for output in outputs {
        let own = messages(output);
        merged.extend(
            own.iter()
                .filter(|message| !seen.contains(message.trim_end()) || !is_diagnostic(message))
                .copied(),
        );
        seen.extend(own.into_iter().map(str::trim_end));
    }
    merged
}

/// The output of a whole nvcc run, with each diagnostic once.
pub fn without_repeats(output: &str) -> String {
    merge_diagnostics(messages(output))
}

/// Reports such as ptxas's register counts are for one architecture each, however alike they read.
fn is_diagnostic(message: &str) -> bool {
    !message.starts_with("ptxas info")
        && ["warning", "error", "remark", "Remark", "note:", "compilation terminated"]
            .iter()
            .any(|word| message.contains(word))
}

/// A message is an unindented line, the lines that lead up to it, and the indented ones after it.
fn messages(output: &str) -> Vec<&str> {
    let mut messages = Vec::new();
    let (mut start, mut offset, mut leads_on) = (0, 0, true);
    for line in output.split_inclusive('\n') {
        if !leads_on && !line.starts_with(char::is_whitespace) && !line.contains(": note: ") {
            messages.push(&output[start..offset]);
            start = offset;
        }
        let quotes_source = line.starts_with(' ') && !line.trim_start().starts_with("from ");
        leads_on = !quotes_source
            && (line.trim_end().ends_with([':', ',']) || line.contains("   required "));
        offset += line.len();
    }
    messages.extend((start < offset).then(|| &output[start..]));
    messages
}

//! The flags with which a compiler must write its output in its place, since it names files after it.

use cubuild_engine::Placement;

/// This list only saves time: a tool that is found to do so with another flag is run again in place.
const NAME_FILES_AFTER_OUTPUT: [&str; 14] = [
    "--coverage",
    "-coverage",
    "-ftest-coverage",
    "-fprofile",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-gsplit-dwarf",
    "-save-temps",
    "--save-temps",
    "-fstack-usage",
    "-fdump",
    "-fcallgraph-info",
    "-fsave-optimization-record",
    "-ftime-trace",
];

/// The first of `flags` with which GCC or clang names files after its output.
pub(crate) fn flag_that_needs_place(flags: &[String]) -> Option<&String> {
    flags.iter().find(|flag| NAME_FILES_AFTER_OUTPUT.iter().any(|start| flag.starts_with(start)))
}

pub(crate) fn placement_for(flags: &[String]) -> Placement {
    flag_that_needs_place(flags).map_or(Placement::Aside, |_| Placement::InPlace)
}

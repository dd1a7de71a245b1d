//! This crate's parsers, each with the rule that it must keep for any input.

use crate::files::Files;
use crate::footprint::Checked;
use crate::{depfile, includes, state};

/// What is read from a dependency file is read again from one that lists it.
pub fn depfile(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    drop(depfile::shown_includes(&text, "a.cpp"));
    let Some(paths) = depfile::prerequisites(&text) else { return };
    if !paths.iter().any(|path| path.contains(['\\', '\r'])) {
        let escape =
            |path: &String| path.replace('$', "$$").replace(' ', "\\ ").replace('\t', "\\\t");
        let again =
            format!("a.o: {}\n", paths.iter().map(escape).collect::<Vec<_>>().join(" \\\n "));
        assert_eq!(depfile::prerequisites(&again), Some(paths));
    }
}

/// A state that passes its checksum can be checked against the file system, and stored again.
pub fn state(payload: &[u8]) {
    let (records, stamps) = state::decode(payload);
    let files = Files::new("/no such directory", Vec::new());
    for record in records.values().filter(|record| record.footprint.paths().next().is_none()) {
        drop(record.footprint.difference(&files, &mut Checked::default()));
    }
    let again = state::encode(&records, stamps).unwrap_or_default();
    assert_eq!(state::decode(&again).0.len(), records.len());
}

/// Any text can be scanned.
pub fn includes(text: &[u8]) {
    for name in includes::Includes::scan(text).asked_macros {
        drop(includes::definitions(text, &name));
    }
}
